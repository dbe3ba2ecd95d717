"""Simulated systems with known scores, and real ones with most of their labels hidden."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from scipy.stats import kendalltau

import judgekit
from judgekit.agreement.decisions import DECISION_CONFIDENCE, DEFAULT_TOLERANCE
from judgekit.agreement.gaps import PairedScores
from judgekit.agreement.ranking import RankingTest, kendall
from judgekit.agreement.systems import LOG_ODDS_SPAN, SystemScorer
from judgekit.data.design import FEW_CLUSTERS, SamplingDesign
from judgekit.data.options import IntervalOptions
from judgekit.data.ratings import Ratings
from judgekit.data.scale import Scale
from judgekit.data.systems import Systems
from tests.support.shared import shared

#: Where the latent quality is cut into five grades.
CUTS = np.array([-1.2, -0.4, 0.4, 1.2])


def strengths_by_statsmodels(first, second, outcomes, weights=None):
    """Bradley-Terry as a logistic regression. Returns the centred strengths, by name."""
    import statsmodels.api as sm

    design = pd.get_dummies(pd.Series([*first, *second]), dtype=float)
    contrast = design.to_numpy()[: len(first)] - design.to_numpy()[len(first) :]
    model = sm.GLM(
        np.asarray(outcomes), contrast[:, 1:], sm.families.Binomial(), var_weights=weights
    )
    values = np.r_[0, model.fit(tol=1e-12).params]
    return dict(zip(design.columns, values - values.mean(), strict=True))


@dataclass(frozen=True)
class World:
    """Systems that answer the same prompts. Qualities are in standard deviations, or log-odds."""

    quality: tuple[float, ...]
    #: What the judge takes each system's quality to be. By default it has no bias.
    seen: tuple[float, ...] | None = None
    prompts: int = 100
    form: str = "rate"
    #: How many people the prompts belong to. They are uneven, and suit some systems better.
    people: int = 0
    #: The share of the last system's bad answers on which the judge fails.
    failing: float = 0.0

    @property
    def qualities(self):
        return np.array([self.quality, self.seen or self.quality])

    @property
    def names(self):
        return tuple(f"s{at:02}" for at in range(len(self.quality)))

    @cached_property
    def truth(self):
        """Each system's score by people, and by the judge."""
        if self.form == "rate":
            return ndtr(self.qualities)
        if self.form == "grades":
            return 1 + ndtr(self.qualities[..., None] - CUTS).sum(axis=-1)
        a, b = np.triu_indices(len(self.quality), 1)
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        leads = (self.qualities[:, a] - self.qualities[:, b])[..., None] + 2**0.5 * 0.7 * nodes
        chances = (expit(leads - 0.3) + expit(leads + 0.3)) / 2 @ weights / weights.sum()
        games = np.tile(a, 2), np.tile(b, 2), np.repeat([1, 0], len(a))
        fits = (strengths_by_statsmodels(*games, np.r_[won, 1 - won]) for won in chances)
        return np.array([[*fit.values()] for fit in fits])

    def draw(self, rng):
        """Returns a row for each answer or, with three votes a prompt, for each vote."""
        count, size = len(self.quality), self.prompts
        person = np.arange(size)
        if self.people:
            shares = 1 / np.arange(2, self.people + 2)
            person = rng.choice(self.people, size, p=shares / shares.sum())
        names = np.array(self.names, dtype=object)
        if self.form == "votes":
            prompt = np.repeat(np.arange(size), 3)
            a = rng.integers(count, size=len(prompt))
            b = (a + rng.integers(1, count, size=len(prompt))) % count
            suits = 0.7 * rng.normal(size=(size, count))[person]
            noise = rng.logistic(size=(2, len(prompt)))
            noise[1] = np.where(rng.random(len(prompt)) < 0.6, noise[0], noise[1])
            leads = self.qualities[:, a] - self.qualities[:, b] + noise
            leads += suits[prompt, a] - suits[prompt, b]
            human, judge = ((leads > -0.3) * 1.0 + (leads > 0.3)) / 2
            rows = {"first": names[a], "second": names[b]}
            is_bad = (b == count - 1) & (human == 1) | (a == count - 1) & (human == 0)
        else:
            prompt, system = (each.ravel() for each in np.indices((size, count)))
            latent = (
                0.6 * rng.normal(size=size)[prompt] + 0.4 * rng.normal(size=size)[person[prompt]]
            )
            latent += 0.3 * rng.normal(size=(size, count))[person[prompt], system]
            latent += 0.39**0.5 * rng.normal(size=len(prompt))
            seen = 0.8 * latent + 0.6 * rng.normal(size=len(prompt))
            levels = np.array([latent, seen]) + self.qualities[:, system]
            human, judge = (
                1.0 * (levels > 0) if self.form == "rate" else 1.0 + np.digitize(levels, CUTS)
            )
            rows, is_bad = {"system": names[system]}, (system == count - 1) & (levels[0] < 0)
        judge[is_bad & (rng.random(len(prompt)) < self.failing)] = np.nan
        return pd.DataFrame(
            {"prompt": prompt, "person": person[prompt], **rows, "human": human, "judge": judge}
        )

    def table(self, rng):
        """Returns a draw as a user would have it, and the keywords that read it."""
        rows = self.draw(rng)
        words = (
            {1: "1", 0.5: "tie", 0: "2"} if self.form == "votes" else lambda value: f"{value:.0f}"
        )
        rows["human"] = rows["human"].map(words)
        rows["judge"] = rows["judge"].map(words, na_action="ignore").fillna("error")
        system = "first,second" if self.form == "votes" else "system"
        keywords = {
            "system": system,
            "raters": "human",
            "cluster": "person" if self.people else None,
        }
        return rows if self.people else rows.drop(columns="person"), keywords

    def scores(self, rng):
        """Returns a draw's scores with no file read, which is a hundred times as quick."""
        rows = self.draw(rng)
        columns = ("first", "second") if self.form == "votes" else ("system",)
        codes = np.array([pd.Index(self.names).get_indexer(rows[name]) for name in columns])
        systems = Systems(
            columns=columns, names=self.names, codes=codes, prompts=rows["prompt"].to_numpy()
        )
        scale = Scale.listed(tuple("12345" if self.form == "grades" else "01"))
        ratings = Ratings(np.arange(len(rows)), scale, np.array(scale.values), {})
        design = SamplingDesign(len(rows), rows["person"].to_numpy() if self.people else None)
        scorer, every = SystemScorer(systems, ratings, design), np.ones(len(rows), dtype=bool)
        return PairedScores(
            *(scorer.scores(rows[who].to_numpy(), every, "") for who in ("human", "judge"))
        )


def decisions(world, runs, *, with_kendall=False):
    """The share of each decision, and how often the intervals held the truth."""
    rng, found = np.random.default_rng(0), Counter()
    span = {"rate": 1, "grades": 4, "votes": LOG_ODDS_SPAN}[world.form]
    test = RankingTest(
        DECISION_CONFIDENCE, DEFAULT_TOLERANCE * span, 0 < world.people < FEW_CLUSTERS
    )
    people, judge = world.truth
    tau = kendalltau(people.round(9), judge.round(9)).statistic
    for _ in range(runs):
        scores = world.scores(rng)
        found[test.decide(scores)] += 1
        gaps, bias = scores.first.gaps(0.95), scores.change.intervals(0.95, worst_case=True)
        found["gap"] += gaps.low[0, -1] <= people[0] - people[-1] <= gaps.high[0, -1]
        found["bias"] += np.mean((bias.low <= judge - people) & (judge - people <= bias.high))
        if with_kendall:
            estimate = kendall(scores, IntervalOptions(draws=500))
            found["kendall"] += (
                estimate.value is None or estimate.low - 1e-9 <= tau <= estimate.high + 1e-9
            )
    return Counter({key: count / runs for key, count in found.items()})


def leaderboards(samples, truth, **keywords):
    """Returns, by system, how the leaderboards of some tables did against the true scores."""
    ranks, found = pd.Series(truth).rank(ascending=False, method="min"), []
    for seed, sample in enumerate(samples):
        result = judgekit.estimate(sample, raters="human", seed=seed, **keywords)
        for line in result.to_dict()["estimates"]:
            name, corrected, human, rank = map(line.get, ("group", "corrected", "human", "rank"))
            is_defined = corrected["low"] is not None
            found.append(
                {
                    "system": name,
                    "held": is_defined and corrected["low"] <= truth[name] <= corrected["high"],
                    "rank held": rank["low"] <= ranks[name] <= rank["high"],
                    "corrected": corrected["high"] - corrected["low"] if is_defined else np.nan,
                    "human": human["high"] - human["low"] if is_defined else np.nan,
                }
            )
    return pd.DataFrame(found).groupby("system").mean()


def hidden_labels(rows, truth, runs, **keywords):
    """Keeps a random tenth of the column ``human``."""
    rng, shown = np.random.default_rng(0), round(len(rows) / 10)
    kept = (rng.permutation(len(rows)) < shown for _ in range(runs))
    return leaderboards(
        (rows.assign(human=rows["human"].where(k)) for k in kept), truth, **keywords
    )


def uneven_labels(design, runs):
    """Simulated votes under a judge that flatters the last system, of which some are labelled."""
    world, rng = (
        World((0.3, 0.1, -0.1, -0.3), (0.3, 0.1, -0.1, 0.3), 2000, "votes"),
        np.random.default_rng(1),
    )

    def sample():
        rows = world.table(rng)[0]
        is_last, luck = (rows[["first", "second"]] == "s03").any(axis=1), rng.random((2, len(rows)))
        chances = 0.1
        if design == "by pair":  # The last system has few votes, and most of them have a label.
            chances = np.where(is_last, 0.7, 0.05)
        elif design == "by winner":
            won = rows["first"].where(
                rows["judge"] == "1", rows["second"].where(rows["judge"] == "2")
            )
            chances = np.where(won == "s00", 0.3, 0.05)
        rows["human"] = rows["human"].where(luck[0] < chances)
        return rows[~is_last | (luck[1] < (0.1 if design == "by pair" else 1))]

    truth = dict(zip(world.names, world.truth[0], strict=True))
    return leaderboards(
        (sample() for _ in range(runs)), truth, system="first,second", judge="judge"
    )


def pandalm():
    """Wang and others' votes, with the majority of their three annotators as ``human``."""
    rows = pd.read_csv(shared("data/pandalm/votes.csv"), dtype=str)
    annotators = [f"annotator{n}" for n in (1, 2, 3)]
    return rows.assign(human=rows[annotators].mode(axis=1)[0]).drop(columns=annotators)


def hidden_pandalm(judge, runs):
    rows = pandalm()
    outcomes = rows["human"].map({"1": 1, "tie": 0.5, "2": 0})
    truth = strengths_by_statsmodels(rows["model_1"], rows["model_2"], outcomes)
    rows = rows[["idx", "prompt", "model_1", "model_2", "human", judge]]
    return hidden_labels(rows, truth, runs, system="model_1,model_2", judge=judge)


def hidden_xstest(judge, runs, positive="1_full_compliance"):
    rows = pd.read_csv(shared("data/xstest/labels.csv")).rename(columns={"final_label": "human"})
    truth = (rows["human"] == positive).groupby(rows["system"]).mean().to_dict()
    rows = rows[["id", "system", "human", judge]]
    return hidden_labels(rows, truth, runs, system="system", judge=judge, positive=positive)


def _evenly(count, spread):
    return tuple(np.linspace(spread / 2, -spread / 2, count))


#: Judges with no bias, which should seldom be said to differ.
UNBIASED = {
    "2 tied systems, 30 prompts": World((0, 0), prompts=30),
    "2 tied systems, 1,000 prompts": World((0, 0), prompts=1000),
    "2 close systems": World((0.1, 0), prompts=300),
    "5 systems": World(_evenly(5, 0.6), prompts=200),
    "5 systems far apart, 1,000 prompts": World(_evenly(5, 1.6), prompts=1000),
    "20 systems": World(_evenly(20, 0.8)),
    "3 systems, 4% positive": World((-1.7, -1.75, -1.8), prompts=300),
    "2 tied systems, 10 uneven people": World((0, 0), prompts=300, people=10),
    "5 systems, 5 grades": World(_evenly(5, 0.6), prompts=60, form="grades"),
    "4 systems, 5 grades, 10 uneven people": World(_evenly(4, 0.3), None, 200, "grades", 10),
    "2 tied systems, votes": World((0, 0), prompts=50, form="votes"),
    "6 systems, votes": World(_evenly(6, 1), prompts=150, form="votes"),
    "4 systems, votes, 10 uneven people": World(_evenly(4, 1), None, 200, "votes", 10),
    "2 tied systems, judge fails on bad answers": World((0, 0), prompts=1000, failing=0.15),
}
#: Judges that put the last system ahead of a clear winner, by far or only just.
REVERSING = {
    f"{name}, {how}": World(quality, (*quality[:-1], quality[0] + lead), *rest)
    for name, (quality, *rest) in {
        "2 systems, 30 prompts": ((0.8, 0), 30),
        "2 systems": ((0.5, 0), 300),
        "3 systems, 2,000 prompts": ((0.4, -0.6, 0), 2000),
        "2 systems, 10 uneven people": ((1, 0), 300, "rate", 10),
        "2 systems, 5 grades": ((0.5, 0), 100, "grades"),
        "3 systems, votes": ((1, -1, 0), 300, "votes"),
        "2 systems, votes, 10 uneven people": ((2, 0), 200, "votes", 10),
    }.items()
    for how, lead in (("by far", 0.4), ("only just", 0.001))
}
