"""Scoring candidates: the objective, the calls that a search may make, and the making of them."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from judgekit.data.arrays import Floats, Ints
from judgekit.data.gold import Gold
from judgekit.data.judge import Judge
from judgekit.data.ratings import ANSWERED, Verdict
from judgekit.data.rubric import Example
from judgekit.errors import InputError, JudgeError, plural
from judgekit.judge.outcome import valid_unicode
from judgekit.judge.progress import print_status
from judgekit.judge.retry import OutOfCalls
from judgekit.judge.run import Run, as_rater
from judgekit.judge.runner import TextGenerator
from judgekit.judge.scheduler import CALL_FAILED, RESUME_REMEDY
from judgekit.judge.session import Session
from judgekit.report.numbers import decimal
from judgekit.tuning.options import MIN_CANDIDATES, Optimiser
from judgekit.tuning.split import TuningSplit

#: The worked examples that a candidate may add.
MAX_EXAMPLES = 4
#: GEPA reflects on so many items at once.
REFLECTION_BATCH = 4
#: MIPROv2 describes the data so many items at a time.
DESCRIPTION_BATCH = 10
#: dspy asks again, in another format, for a reply that it cannot read.
_CALLS_PER_PROPOSAL = 2
#: If more than this share of one run's calls get no reply, the server is taken to be down.
_MAX_UNANSWERED = 0.5


def distances(values: Floats, *, graded: bool) -> Floats:
    """Return kappa's disagreement weights from 0 to 1: quadratic if graded, and else nominal."""
    gaps = values[:, None] - values[None, :]
    weights: Floats = (gaps / gaps.max()) ** 2 if graded else (gaps != 0).astype(float)
    return weights


@dataclass(frozen=True, slots=True, eq=False)
class Objective:
    """Weighted kappa (Cohen, 1968) as a mean of items' scores, which is what dspy maximises."""

    distance: Floats
    #: For each item, the share of its reference labels that is at each level.
    labels: Floats
    weights: Floats

    def scores(self, codes: Ints) -> Floats:
        """Return one minus each item's disagreement, over what these codes' rates give by chance.

        An item scores 1 - w * d / D, for its weight w (with mean 1), its disagreement d with the
        reference, and the disagreement D by chance. The mean of those scores is kappa.

        A negative code is a failed judgement, and counts as the item's worst answer.

        >>> rare = Objective(1 - np.eye(2), np.eye(2)[[0, 0, 0, 1]], np.ones(4))
        >>> [float(rare.scores(np.array(codes)).mean()) for codes in ([0, 0, 0, 0], [0, 0, 1, 1])]
        [0.0, 0.5]
        """
        shares, disagreement = self.weights / self.weights.sum(), self.labels @ self.distance
        by_chance = shares @ disagreement
        worst = (disagreement - 1e-9 * by_chance).argmax(axis=1)
        codes = np.where(codes < 0, worst, codes)
        observed = disagreement[np.arange(len(codes)), codes]
        scores: Floats = 1 - len(codes) * shares * observed / (shares @ by_chance[codes])
        return scores


@dataclass(frozen=True, slots=True)
class Budget:
    """The most calls that a search of so many candidates makes, if none has to be retried.

    It counts the questions that are asked, cached or not, so that a rerun makes the same search.
    """

    optimiser: Optimiser
    candidates: int
    split: TuningSplit
    calls_per_verdict: int
    #: The further items that the gate must ask about, for the sake of the judge's other criteria.
    other_test_items: int = 0

    @property
    def proposals(self) -> int:
        """How many instructions, and sets of examples, MIPROv2 combines."""
        return max(3, self.candidates // 2)

    @property
    def calls_per_candidate(self) -> int:
        scoring = len(self.split.scoring) * self.calls_per_verdict
        reflecting = 2 * REFLECTION_BATCH * self.calls_per_verdict + _CALLS_PER_PROPOSAL
        return scoring + reflecting if self.optimiser == "gepa" else scoring

    @property
    def search_calls(self) -> int:
        learning = len(self.split.learning)
        untuned = len(self.split.scoring) + (0 if self.optimiser == "gepa" else learning)
        calls = untuned * self.calls_per_verdict + self.candidates * self.calls_per_candidate
        if self.optimiser == "mipro":
            descriptions = math.ceil(learning / DESCRIPTION_BATCH) + 1
            calls += _CALLS_PER_PROPOSAL * (descriptions + self.proposals)
        return calls

    @property
    def gate_calls(self) -> int:
        return 2 * (len(self.split.test) + self.other_test_items) * self.calls_per_verdict

    @property
    def reserved_calls(self) -> int:
        """What the search must leave for the gate, with room for retries."""
        return _allowing_retries(self.gate_calls)

    def within(self, max_calls: int | None) -> "Budget":
        """Return the budget with as many of its candidates as ``max_calls`` allows."""
        for count in range(self.candidates, MIN_CANDIDATES - 1, -1):
            smaller = replace(self, candidates=count)
            needed = _allowing_retries(smaller.search_calls) + self.reserved_calls
            if max_calls is None or needed <= max_calls:
                return smaller
        raise InputError(
            f"--max-calls {max_calls} is too few: the smallest search needs {needed:,}, of which "
            f"{self.reserved_calls:,} are kept for the gate",
            "Raise it; --dry-run shows what a search would spend",
        )


def _allowing_retries(calls: int) -> int:
    return calls + calls // 10 + 4


class Candidate(NamedTuple):
    """What a search may change in the rubric."""

    guidance: str
    #: The positions of the items that it adds as worked examples.
    examples: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation:
    """How a candidate did on the scoring items."""

    scores: Floats
    failures: Sequence[Verdict]

    @property
    def kappa(self) -> float:
        return round(float(self.scores.mean()), 9)


class Evaluator:
    """Runs each candidate as the very judge that would be shipped, and keeps its verdicts.

    It raises `OutOfCalls` or `JudgeError` rather than let a spent budget or a failing server lower
    a candidate's score.
    """

    def __init__(self, session: Session, gold: Gold, judge: Judge, split: TuningSplit) -> None:
        self.judge, self.split = judge, split
        self.untuned = Candidate(judge.rubric.guidance)
        #: A choice between two texts is asked in both orders.
        self.calls_per_verdict = judge.repeats * (2 if judge.rubric.candidates else 1)
        self.verdicts: dict[Candidate, dict[int, Verdict]] = {}
        self.evaluations: dict[Candidate, Evaluation] = {}
        #: Questions put to the judge or the proposer, whether or not the cache had the answers.
        self.questions = 0
        self.proposals = 0
        self._session, self._gold, self._calls_at_last_run = session, gold, 0
        distance = distances(split.level_values, graded=gold.ratings.scale.graded)
        self._objective = Objective(distance, split.scoring_labels, split.scoring_weights)

    def judge_of(self, candidate: Candidate) -> Judge:
        """Return the judge with a candidate's guidance and examples."""
        rubric = self.judge.rubric
        if candidate == self.untuned:
            return self.judge
        added = map(self._example, candidate.examples)
        rubric = replace(rubric, guidance=candidate.guidance, examples=(*rubric.examples, *added))
        return replace(self.judge, rubric=rubric)

    def true_label(self, at: int) -> str:
        return self.judge.rubric.scale.levels[int(self.split.truth[at])]

    def run(self, judge: Judge, items: Sequence[int]) -> dict[int, Verdict]:
        """Return a judge's verdicts on the items at these positions."""
        return self.run_on(self._gold, judge, {at: self.split.slots[at] for at in items})

    def run_on(
        self, gold: Gold, judge: Judge, items: Mapping[int, Mapping[str, str]]
    ) -> dict[int, Verdict]:
        """As `run`, on the items of any criterion, given as their slots by their position."""
        self._keep_to_rate_limit()
        run = Run.of(self._session, gold, judge, items)
        if self._session.usage.unasked:
            raise OutOfCalls
        verdicts = run.verdicts(np.isin(np.arange(gold.design.size), [*items]))
        self._check_server([*verdicts.values()], _MAX_UNANSWERED)
        return verdicts

    def evaluate(self, candidate: Candidate, items: Sequence[int]) -> None:
        """Get a candidate's verdicts on these items, and score it once it has all that it needs."""
        known = self.verdicts.setdefault(candidate, {})
        if unjudged := sorted({*items} - known.keys()):
            known |= self.run(self.judge_of(candidate), unjudged)
            self.questions += len(unjudged) * self.calls_per_verdict
        if candidate in self.evaluations or not known.keys() >= {*self.split.scoring}:
            return
        verdicts = {at: known[at] for at in self.split.scoring}
        scores = self._objective.scores(as_rater(self.judge.rubric.scale, verdicts).codes)
        name = f"Candidate {len(self.evaluations)}" if self.evaluations else "Untuned"
        failures = [verdict for verdict in verdicts.values() if verdict.status not in ANSWERED]
        self.evaluations[candidate] = evaluation = Evaluation(scores, failures)
        print_status(f"{name}: kappa {decimal(evaluation.kappa)} on dev")

    def propose(self, proposer: TextGenerator, system: str, prompt: str) -> str:
        """Return the proposer's reply, and count it against the budget."""
        self._keep_to_rate_limit()
        self.questions += 1
        self.proposals += 1
        return proposer.write(system, prompt)

    def score(self, candidate: Candidate, at: int) -> float:
        """Return a candidate's score on one item that it has judged.

        The items to learn from are balanced already, so there a miss just costs its distance.
        """
        if at in self.split.scoring:
            return float(self.evaluations[candidate].scores[self.split.scoring.index(at)])
        if (label := self.verdicts[candidate][at].label) is None:
            return 0.0
        code = self.judge.rubric.scale.levels.index(label)
        return 1 - float(self._objective.distance[self.split.truth[at], code])

    def best(self, max_failed: float) -> Candidate:
        """Return the first with the highest kappa, if that beats the untuned judge and chance."""
        every_verdict = [v for verdicts in self.verdicts.values() for v in verdicts.values()]
        self._check_server(every_verdict, max_failed)
        max_failures, untuned = max_failed * len(self.split.scoring), self.evaluations[self.untuned]
        better = {
            candidate: evaluation.kappa
            for candidate, evaluation in self.evaluations.items()
            if evaluation.kappa > max(untuned.kappa, 0) and len(evaluation.failures) <= max_failures
        }
        if not better and len(failures := untuned.failures) > max_failures:
            raise JudgeError(
                f"{self.judge.model} failed on {len(failures):,} of {len(untuned.scores):,} dev "
                f"items ({failures[0].problem}), and no candidate mended that",
                "See its replies with judgekit judge --show-text, or raise --max-failed",
            )
        return max(better, key=better.__getitem__, default=self.untuned)

    def _example(self, at: int) -> Example:
        texts = self.split.slots[at]
        slots = {slot: valid_unicode(texts[slot]) for slot in self.judge.rubric.slots}
        return Example(slots=slots, label=self.true_label(at))

    def _check_server(self, verdicts: Sequence[Verdict], max_share: float) -> None:
        """Raise if too many calls got no reply. These runs are too short for the runner to tell."""
        lost = [v.problem for v in verdicts if v.problem and v.problem.startswith(CALL_FAILED)]
        if len(lost) > max(max_share * len(verdicts), 1):
            raise JudgeError(
                f"{self.judge.model} gave no reply on {len(lost):,} of "
                f"{plural(len(verdicts), 'item')} ({lost[0].removeprefix(CALL_FAILED)})",
                RESUME_REMEDY,
            )

    def _keep_to_rate_limit(self) -> None:
        """Wait between runs, since the runner keeps to --rpm only within one."""
        rpm, calls = self._session.limits.rpm, self._session.usage.calls
        if rpm and calls > self._calls_at_last_run:
            time.sleep(60 / rpm)
        self._calls_at_last_run = calls
