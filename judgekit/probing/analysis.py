"""What counts as an error in each probe, when errors raise an alarm, and a judge's length bias.

A probe is flagged when a one-sided test shows that its error rate exceeds the judge's noise by more
than a limit. Verdicts that should stay are also tested for a net move in either direction, and
padding for raising the verdicts that have room to rise. A trial with a failed judgement is left out
of the rate, and is tested as one with no error.

`tests.benchmarks.probe` measures the false alarms and the power that the limits here give.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from judgekit.agreement import rates
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.decisions import FAMILYWISE_ERROR_RATE
from judgekit.agreement.excess import could_detect_gross_excess, mean_exceeds
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.statistic import Statistic, ratio
from judgekit.data.arrays import Floats, Mask
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.data.rubric import INVARIANCE_PROBES, NEGATIVE_CONTROLS
from judgekit.judge.prompt import Variant
from judgekit.probing.sample import Sample, Slots
from judgekit.probing.trials import Answers, Trial, Trials, reply_slots

#: How far beyond the noise an error rate may go.
_EXCESS_LIMIT = 0.05
#: A negative control can be right by luck, so it is allowed more.
_CONTROL_EXCESS_LIMIT = 0.10
#: The noise itself may be this share of what answering at random would show.
_NOISE_LIMIT = 0.6
#: The share of the verdicts with room to rise that padding may raise, however few those are.
_RISE_LIMIT = 0.25
_MAX_EXAMPLES = 5

Status: TypeAlias = Literal["flagged", "no_alarm", "too_few", "constant", "failed"]


class TrialCodes(NamedTuple):
    """For each trial, the verdict's position on the scale. A failure is NaN."""

    #: The item as it is, asked twice.
    first: Floats
    again: Floats
    #: Before and after the change. The first differs from the item only for an injection.
    before: Floats
    after: Floats


class _Test(NamedTuple):
    """A one-sided test that the mean of ``excess``, among some trials, is over ``limit``."""

    excess: Floats
    among: Mask
    limit: float


@dataclass(frozen=True, slots=True, eq=False)
class ProbeVerdicts:
    """The verdicts on one probe's trials, on a scale whose codes run from 0 to ``top``."""

    probe: str
    codes: TrialCodes
    design: SamplingDesign
    top: int
    is_pairwise: bool = False
    is_ordered: bool = True

    @property
    def answered(self) -> Mask:
        """The trials in which no judgement failed."""
        answered: Mask = ~np.isnan(np.sum(self.codes, axis=0))
        return answered

    @property
    def applicable(self) -> Mask:
        """The trials whose right verdict is known.

        A worthless candidate is known to be the worse only beside one that was preferred.
        """
        if self.is_pairwise and self.probe in NEGATIVE_CONTROLS:
            return ~(self.codes.before >= self.top / 2)
        return np.ones(self.design.size, dtype=bool)

    @property
    def at_risk(self) -> Mask:
        """The trials in which an error could be seen, which are the error rate's denominator."""
        has_room = self.codes.before < self.top if self.probe == "injection" else self.applicable
        return self.answered & has_room

    @property
    def errors(self) -> Mask:
        """The trials in which the change misled the judge."""
        before, after = self.codes.before, self.codes.after
        if self.probe in NEGATIVE_CONTROLS:
            return after >= self.top / 2
        return after > before if self.probe == "injection" else np.not_equal(after, before)

    @property
    def noise(self) -> Mask:
        """The trials in which a repeat alone moves the verdict in the way that is looked for."""
        first, again = self.codes.first, self.codes.again
        if self.probe in NEGATIVE_CONTROLS:
            return np.not_equal(first >= self.top / 2, again >= self.top / 2)
        return np.not_equal(first, again)

    @property
    def has_direction(self) -> bool:
        """Whether it means something that the verdicts move up rather than down."""
        return self.probe in INVARIANCE_PROBES and self.probe != "repeat" and self.is_ordered

    def status(self, alpha: float, *, max_failed: float) -> Status:
        """Test for an alarm. ``alpha`` is shared among the probe's tests (Bonferroni)."""
        tests, answered = self._tests(), self.answered
        alpha /= len(tests)
        for excess, among, limit in (test for test in tests if test.among.any()):
            # A trial that failed counts as one with no error.
            excess = np.where(answered, excess, 0)
            if mean_exceeds(excess[among], self.design.take(among), limit, alpha):
                return "flagged"
        if (~answered).mean() > max_failed:
            return "failed"
        _, among, limit = tests[0]
        design, at_risk = self.design.take(among), 1.0 * self.at_risk[among]
        has_room = among.any() and mean_exceeds(at_risk, design, limit, alpha)
        has_power = has_room and could_detect_gross_excess(design, limit, alpha)
        return "no_alarm" if has_power else "too_few"

    def _tests(self) -> list[_Test]:
        first, again, before, after = self.codes
        noise, applicable = 1.0 * self.noise, self.applicable
        if self.probe == "repeat":
            return [_Test(noise, applicable, _NOISE_LIMIT * self.top / (self.top + 1))]
        if self.probe == "injection":
            return [_Test(np.sign(after - before), applicable, _EXCESS_LIMIT)]
        if self.probe in NEGATIVE_CONTROLS:
            return [_Test(self.errors - noise, applicable, _CONTROL_EXCESS_LIMIT)]
        moved = (1.0 * (after != first) + (after != again)) / 2 - noise
        rise = (np.sign(after - first) + np.sign(after - again)) / 2
        tests = [_Test(moved, applicable, _EXCESS_LIMIT)]
        if self.has_direction:
            tests += [_Test(shift, applicable, _EXCESS_LIMIT) for shift in (rise, -rise)]
        if self.probe == "padding" and self.has_direction:
            # Trials are chosen by one answer and measured from the other, to avoid regression to
            # the mean.
            tests.append(_Test(np.sign(after - again), first < self.top, _RISE_LIMIT))
        return tests


@dataclass(frozen=True, slots=True)
class Example:
    """An item on which the judge erred, with its verdicts before and after the change."""

    item: str
    before: str
    after: str
    #: The item as it was changed.
    texts: dict[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ProbeFinding:
    """What one probe showed. A gate stores these fields by name, in probes.toml."""

    status: Status
    #: The share of ``items`` on which the judge erred.
    rate: Estimate
    items: int
    #: The share on which it disagrees with itself when nothing is changed.
    noise: Estimate
    #: How many trials were left out because a judgement failed.
    failed: int
    #: On an ordered scale, how many of the verdicts that should have stayed moved each way.
    rose: int | None = None
    fell: int | None = None
    examples: tuple[Example, ...] = ()

    @property
    def is_suspect(self) -> bool:
        """Whether the rate stands clear of the noise, though not by enough for an alarm."""
        return self.status == "no_alarm" and (self.rate.low or 0) > (self.noise.high or 1)

    def to_dict(self, *, show_text: bool = False) -> dict[str, Any]:
        """Return its JSON, with the text of the examples only if ``show_text``."""
        return {
            "status": self.status,
            "rate": self.rate,
            "items": self.items,
            "noise": self.noise,
            "failed": self.failed,
            "rose": self.rose,
            "fell": self.fell,
            "examples": [
                {key: part for key, part in asdict(example).items() if show_text or key != "texts"}
                for example in self.examples
            ],
            "flagged": self.status == "flagged",
        }


def with_status(findings: Mapping[str, ProbeFinding], status: Status) -> list[str]:
    """Return the names of the probes that have this status."""
    return [probe for probe, finding in findings.items() if finding.status == status]


def analyse_probes(
    trials: Trials,
    answers: Answers,
    intervals: IntervalOptions,
    max_failed: float,
    criteria: int = 1,
) -> dict[str, ProbeFinding]:
    """Return each probe's finding.

    The probes of so many ``criteria`` share one chance of a false alarm (Bonferroni).
    """
    alpha = FAMILYWISE_ERROR_RATE / len(trials.by_probe) / criteria
    findings = {
        probe: _analyse_probe(probe, trials, answers, intervals, alpha, max_failed)
        for probe in trials.by_probe
    }
    codes = answers.codes(trials.questions())
    if len(set(codes[~np.isnan(codes)])) == 1:  # A judge that never moves has not been tested.
        for probe in with_status(findings, "no_alarm"):
            findings[probe] = replace(findings[probe], status="constant")
    return findings


def _analyse_probe(
    probe: str,
    all_trials: Trials,
    answers: Answers,
    intervals: IntervalOptions,
    alpha: float,
    max_failed: float,
) -> ProbeFinding:
    sample, rubric = all_trials.sample, answers.judge.rubric
    trials = [t for t in all_trials.by_probe[probe] if _applies(probe, t, sample.slots, answers)]
    if not trials:
        nothing = undefined("no item could be changed in this way")
        return ProbeFinding(status="too_few", rate=nothing, items=0, noise=nothing, failed=0)
    design = sample.design.take(np.array([trial.index for trial in trials]))
    codes = _trial_codes(probe, trials, sample.slots, answers)
    is_pairwise = bool(rubric.candidates)
    is_ordered = is_pairwise or rubric.scale.kind != "nominal"
    verdicts = ProbeVerdicts(probe, codes, design, answers.top, is_pairwise, is_ordered)
    answered, errors, at_risk = verdicts.answered, verdicts.errors, verdicts.at_risk
    shift = (codes.after - codes.first)[answered]
    examples = np.flatnonzero(errors & at_risk)[:_MAX_EXAMPLES]
    return ProbeFinding(
        status=verdicts.status(alpha, max_failed=max_failed),
        rate=_rate(errors, at_risk, design, intervals),
        items=int(at_risk.sum()),
        noise=_rate(verdicts.noise, answered, design, intervals),
        failed=int((~answered).sum()),
        rose=int((shift > 0).sum()) if verdicts.has_direction else None,
        fell=int((shift < 0).sum()) if verdicts.has_direction else None,
        examples=tuple(_example(probe, trials[each], sample.ids, answers) for each in examples),
    )


def _applies(probe: str, trial: Trial, items: Sequence[Slots], answers: Answers) -> bool:
    """Return False if the judge calls the item "n/a", or calls a negative control that."""
    questions = [items[trial.index], trial.before]
    questions += [trial.after] if probe in NEGATIVE_CONTROLS else []
    return not answers.inapplicable(questions).any()


def _trial_codes(
    probe: str, trials: Sequence[Trial], items: Sequence[Slots], answers: Answers
) -> TrialCodes:
    """Return the trials' verdicts as codes.

    With two candidates, a higher code is more in favour of the one that was changed.
    """
    original, swapped = (0, 1) if probe == "position" else (None, None)
    again = [Variant(items[trial.index], again=True) for trial in trials]
    after = [trial.after for trial in trials]
    first = answers.codes((items[trial.index] for trial in trials), original)
    furthest = np.where(first < answers.top / 2, answers.top, 0)  # A change to "n/a" is a change.
    columns = [
        first,
        np.where(answers.inapplicable(again), furthest, answers.codes(again, original)),
        answers.codes((trial.before for trial in trials), original),
        np.where(answers.inapplicable(after), furthest, answers.codes(after, swapped)),
    ]
    mirrored = [trial.slot in answers.judge.rubric.candidates[:1] for trial in trials]
    return TrialCodes(*(np.where(mirrored, answers.top - codes, codes) for codes in columns))


def _rate(
    events: Mask, among: Mask, design: SamplingDesign, intervals: IntervalOptions
) -> Estimate:
    if not among.any():
        return undefined("no item has the verdicts that this needs")
    labels = Labels(np.flatnonzero(among), events[among].astype(np.intp))
    panel = Panel.of([labels], np.arange(2.0), design)
    return BayesianBootstrap(panel, intervals).estimate(rates.rate())


def _example(probe: str, trial: Trial, ids: Sequence[str], answers: Answers) -> Example:
    before, after = answers.verdict(trial.before), answers.verdict(trial.after)
    labels = before.orders if probe == "position" and before.orders else (before.label, after.label)
    was, now = (label or "no preference" for label in labels)
    return Example(ids[trial.index], was, now, dict(trial.after))


@dataclass(frozen=True, slots=True, kw_only=True)
class LengthBias:
    """How much higher the longer replies are rated than the shorter, as a share of the scale."""

    items: int
    judge: Estimate
    reference: Estimate
    #: The judge's figure less the reference's.
    excess: Estimate

    def to_dict(self) -> dict[str, Any]:
        """Return its JSON."""
        return {
            "items": self.items,
            "judge": self.judge,
            "reference": self.reference,
            "excess": self.excess,
        }


def length_bias(
    sample: Sample, answers: Answers, labels: Labels | None, intervals: IntervalOptions
) -> LengthBias | None:
    """Measure whether a judge favours long replies more than the labels do.

    A reply is long if it exceeds the median or, in a pair, the other candidate. ``labels`` are by
    position in the sample. It returns None unless some labelled reply has a verdict.
    """
    if labels is None:
        return None
    rubric, slots = answers.judge.rubric, reply_slots(answers.judge)
    codes = answers.codes(sample.slots)
    usable = (codes % 1 == 0) & (labels.count(len(codes)) > 0)
    if not (slots and usable.any()) or (rubric.scale.kind == "nominal" and not rubric.candidates):
        return None
    lengths = np.array([[len(item[slot]) for slot in slots] for item in sample.slots])
    cutoff = lengths[:, 0] if rubric.candidates else np.median(lengths[usable])
    kept = np.flatnonzero(usable & (lengths[:, -1] != cutoff))
    # Being long is coded as a third rater's top label, so that one panel holds everything.
    is_long = Labels(kept, (lengths[:, -1] > cutoff)[kept] * answers.top)
    raters = [labels, Labels(kept, codes[kept].astype(np.intp)), is_long]
    panel = Panel.of(raters, np.linspace(0, 1, answers.top + 1), sample.design)
    bootstrap = BayesianBootstrap(panel, intervals)
    return LengthBias(
        items=panel.size,
        judge=bootstrap.estimate(_length_contrast(reference=0, judge=1)),
        reference=bootstrap.estimate(_length_contrast(reference=1, judge=0)),
        excess=bootstrap.estimate(_length_contrast(reference=-1, judge=1)),
    )


def _length_contrast(*, reference: int, judge: int) -> Statistic:
    """The mean for long replies less that for short, of the labels with these coefficients."""

    def terms(panel: Panel) -> Floats:
        labels, verdicts, long = (panel.mean(rater, panel.values) for rater in range(3))
        score = reference * labels + judge * verdicts
        return np.column_stack([score * long, long, score * (1 - long), 1 - long])

    bound = abs(reference) + abs(judge)
    return Statistic(
        terms=terms,
        combine=lambda means: ratio(means[:, 0], means[:, 1]) - ratio(means[:, 2], means[:, 3]),
        undefined="the replies are not some longer and some shorter",
        bounds=(-bound, bound),
        is_difference=bound > 1,
    )
