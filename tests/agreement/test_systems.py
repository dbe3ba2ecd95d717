"""Gaps, strengths and ranks, against other libraries and against known truth."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import kendalltau, ttest_rel

from judgekit.agreement.bradley_terry import Votes, corrected_strengths, strengths
from judgekit.agreement.gaps import RATE, mean_scores
from judgekit.agreement.ranking import confidence_for_pairs, kendall, rank_bounds
from judgekit.data.options import IntervalOptions
from tests.support import system_worlds as worlds


def random_votes(size=3000, count=6, seed=0, **changes):
    rng = np.random.default_rng(seed)
    a = rng.integers(count, size=size)
    b = (a + rng.integers(1, count, size=size)) % count
    outcomes = np.digitize((b - a) / count + rng.logistic(size=size), [-0.3, 0.3]) / 2
    fields = {
        "pairs": np.array([a, b]),
        "outcomes": outcomes,
        "weights": np.ones(size),
        "units": None,
    }
    return Votes(names=[*map(str, range(count))], **fields | changes)


def test_weighted_strengths_are_those_of_a_logistic_regression():
    votes = random_votes(weights=np.random.default_rng(1).uniform(1, 9, 3000))
    theirs = worlds.strengths_by_statsmodels(*votes.pairs, votes.outcomes, votes.weights)
    assert strengths(votes, "").values == pytest.approx([*theirs.values()], abs=1e-8)


@pytest.mark.parametrize("clusters", [None, 300, 2500], ids=["votes", "dense", "sparse"])
def test_the_errors_of_strengths_are_the_sandwich_estimators(clusters):
    count = 40 if clusters == 2500 else 6
    units = clusters and np.random.default_rng(1).integers(clusters, size=9000)
    votes = random_votes(9000, count, units=units)
    contrast = np.eye(count)[votes.pairs[0]] - np.eye(count)[votes.pairs[1]]
    kind = (
        {"cov_type": "cluster", "cov_kwds": {"groups": units}} if clusters else {"cov_type": "HC0"}
    )
    theirs = sm.GLM(votes.outcomes, contrast[:, 1:], sm.families.Binomial()).fit(**kind).bse
    gaps = strengths(votes, "").gaps(0.95)
    assert (gaps.high - gaps.value)[1:, 0] == pytest.approx(1.96 * theirs, rel=0.025)


def test_a_lopsided_chain_converges():
    """Each of 30 systems beats the next 999 times to 1, so each lead is log(999)."""
    pairs = np.repeat([np.arange(29), np.arange(1, 30)], 2, axis=1)
    outcomes, weights = np.tile([1.0, 0], 29), np.tile([999.0, 1], 29)
    votes = Votes(names=["s"] * 30, pairs=pairs, outcomes=outcomes, weights=weights, units=None)
    assert -np.diff(strengths(votes, "").values) == pytest.approx(np.log(999))


def test_the_bounds_for_failed_votes_hold_however_those_went():
    votes, rng = random_votes(400, 4), np.random.default_rng(2)
    failed = rng.random(400) < 0.08
    scores = strengths(random_votes(400, 4, outcomes=np.where(failed, np.nan, votes.outcomes)), "")
    for system in range(4):
        for side, bound in ((0, -scores.slack[0]), (1, scores.slack[1])):
            its_way = np.where(votes.pairs[0] == system, side, 1 - side)
            moved = strengths(
                random_votes(400, 4, outcomes=np.where(failed, its_way, votes.outcomes)), ""
            )
            assert 0.5 < (moved.values - scores.values)[system] / bound[system] <= 1


def test_with_every_vote_labelled_the_judge_corrects_nothing():
    labelled = random_votes()
    judged = random_votes(outcomes=np.where(np.arange(3000) % 3, labelled.outcomes, 1))
    human, judge, corrected = corrected_strengths(labelled, judged, ("", ""))
    assert corrected.values == pytest.approx(human.values, abs=1e-9)
    assert corrected.covariance == pytest.approx(human.covariance, rel=0.002)
    assert np.abs(judge.values - human.values).max() > 0.05


def test_a_paired_gap_is_the_paired_t_interval():
    rng = np.random.default_rng(0)
    values = (rng.random(5000) < [[0.6], [0.5]]) ^ (rng.random((2, 5000)) < 0.1)
    flat = (
        1.0 * values.ravel(),
        np.repeat([0, 1], 5000),
        np.tile(np.arange(5000), 2),
        np.ones(10_000),
    )
    gap = mean_scores(*flat, names="ab", span=RATE, if_none="").gaps(0.95).at(0, 1)
    assert (gap.low, gap.high) == pytest.approx(
        ttest_rel(*1.0 * values).confidence_interval(), abs=2e-5
    )


@pytest.mark.parametrize("seed", range(5))
def test_kendalls_tau_keeps_ties_as_scipy_does(seed):
    scores = worlds.World((0.0,) * 9, prompts=6).scores(np.random.default_rng(seed))
    sides = [each.values.round(9) for each in (scores.first, scores.second)]
    assert len(set(sides[0])) < 9
    assert kendall(scores, IntervalOptions()).value == pytest.approx(kendalltau(*sides).statistic)


@pytest.mark.slow
def test_all_the_ranks_lie_in_their_intervals_at_once():
    world, rng = (
        worlds.World((0.02, 0.01, 0, -0.01, -0.02, -1.5), prompts=150),
        np.random.default_rng(0),
    )
    held, ranks = [], np.arange(1, 7)
    for _ in range(300):
        best, worst = rank_bounds(world.scores(rng).first.gaps(confidence_for_pairs(0.95, 6)))
        held.append(((best <= ranks) & (ranks <= worst)).all() and best[-1] == 6)
    assert np.mean(held) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("name", [*worlds.UNBIASED][::3])
def test_a_judge_with_no_bias_is_seldom_said_to_differ(name):
    found = worlds.decisions(worlds.UNBIASED[name], 200)
    assert found["differs"] <= 0.07
    assert min(found["gap"], found["bias"]) >= 0.92


@pytest.mark.slow
@pytest.mark.parametrize("name", [*worlds.REVERSING][::3])
def test_a_judge_that_reverses_a_clear_winner_is_seldom_said_to_be_the_same(name):
    found = worlds.decisions(worlds.REVERSING[name], 300)
    assert found["same"] <= 0.07
    assert found["differs"] > 0.3
