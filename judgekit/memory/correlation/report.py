"""What `correlate` returns, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from judgekit.data.scale import fold
from judgekit.errors import listing, plural, quote
from judgekit.memory.correlation.analysis import MetricTest
from judgekit.memory.correlation.sessions import SessionRatings, SessionTable
from judgekit.memory.options import Correction
from judgekit.memory.scoring.report import DIRECTIONS
from judgekit.report.blocks import Badge, Block, IntervalPlot, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, decimal, marks, why_undefined
from judgekit.report.result import StandardResult

_METHODS = (
    "Ratings were standardised within each person, over all of that person's rated sessions. The "
    "effect within person is a weighted mean of each person's own slope. Its interval and p-value "
    "are the more cautious of two: a jackknife over people with Student's t, and one that takes "
    "sessions as independent. The p-values are corrected together, and the intervals are not. The "
    "mixed model (statsmodels, REML) has a random intercept and slope for each person."
)
_UNITS = (
    "Effects are in SDs of a person's ratings: for yes against no, or for one SD of a graded "
    "metric. They are associations, and show no cause."
)
_DECISIONS = DIRECTIONS | {"untested": Badge("UNTESTED", "open")}
_FITS = {
    "ok": "converged",
    "singular": "singular",
    "not_converged": "did not converge",
    "not_fitted": "not fitted",
}
_MAX_REASONS = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CorrelationResult(StandardResult):
    """How users' ratings move with each metric, and with each condition against the baseline."""

    ratings: SessionRatings
    metrics: Sequence[MetricTest]
    baseline: str | None
    conditions: Sequence[MetricTest]
    #: The sessions that have a metric and no rating.
    unjoined: Sequence[str]
    min_sd: float
    correction: Correction
    confidence: float

    @property
    def tests(self) -> int:
        """The number of p-values that were adjusted together."""
        return sum(test.p_adjusted is not None for test in (*self.metrics, *self.conditions))

    def figures(self) -> dict[str, object]:
        return {
            "sessions": len(self.ratings.kept),
            "people": self.ratings.people,
            "dropped": [{"person": name, "sd": sd} for name, sd in self.ratings.dropped.items()],
            "unrated": self.ratings.unrated,
            "metrics": [
                {"name": t.metric.name, "condition": t.metric.condition, "unit": t.unit}
                | t.to_dict()
                for t in self.metrics
            ],
            "baseline": self.baseline,
            "conditions": [{"name": t.metric.name} | t.to_dict() for t in self.conditions],
            "unjoined": self.unjoined,
            "min_sd": self.min_sd,
            "correction": self.correction,
            "tests": self.tests,
            "confidence": self.confidence,
        }

    def findings(self) -> list[Block]:
        metrics, conditions, baseline = self.metrics, self.conditions, self.baseline
        verdicts, tables = [], []
        if metrics:
            verdicts.append(_verdict("Does a metric track the ratings?", metrics))
            tables.append(_effects_table("Metrics", metrics, _UNITS, spearman=True))
        if conditions:
            verdicts.append(_verdict("Are the conditions rated differently?", conditions, baseline))
            tables.append(_effects_table(f"Conditions, against {baseline}", conditions))
        tests = {_label(test): test for test in metrics}
        tests |= {f"{_label(test)} against {baseline}": test for test in conditions}
        sessions = plural(len(self.ratings.kept), "rated session")
        return [
            Title("Metrics and ratings", f"{sessions} of {plural(self.ratings.people, 'person')}"),
            *verdicts,
            *tables,
            _mixed_table(tests),
            IntervalPlot(
                title="Effect within person",
                axis="SDs of a person's ratings",
                marks=marks({name: test.within_person.estimate for name, test in tests.items()}),
                lines={"no effect": 0.0},
            ),
            Section("Pooled and by person", [_pooled_table(tests)]),
        ]

    def methods(self) -> str:
        return _METHODS

    @property
    def next_step(self) -> str:
        if _significant(self.metrics):
            return (
                "check the judge behind the metric against people's labels: judgekit calibrate GOLD"
            )
        if _significant(self.conditions):
            return "quote the difference with its interval, if conditions were assigned at random"
        return "gather ratings from more people, or name fewer metrics in advance with --metric"


def notes_on(
    result: CorrelationResult, tables: Sequence[SessionTable], metric_notes: Sequence[str]
) -> Iterator[str]:
    """Say what was left out, how the tables were read, and how the p-values were adjusted."""
    if dropped := result.ratings.dropped:
        yield (
            f"Dropped {plural(len(dropped), 'person')} whose ratings have an SD of "
            f"{result.min_sd:g} or less: {listing(dropped, 5)}."
        )
    if result.ratings.unrated:
        yield f"Left out {plural(result.ratings.unrated, 'session')} with no rating."
    for each in tables:
        columns = ", ".join(f"{part}={column}" for part, column in each.parts.items())
        rows = "" if "session" in each.parts else " Each row was taken as a session."
        yield from (*each.table.notes, f"{each.table.path.name}: read {columns}.{rows}")
    yield from metric_notes
    method = result.correction.title()
    yield f"p-values have {method}'s correction for {plural(result.tests, 'test')}."


def warnings_on(result: CorrelationResult, tables: Sequence[SessionTable]) -> Iterator[str]:
    """Warn of ids that may be one, of sessions that did not join, and of confounding by person."""
    for part in ("person", "condition"):
        first: dict[str, str] = {}
        names = sorted({name for each in tables for name in each.keys[part].unique()})
        if variant := next((n for n in names if first.setdefault(fold(n), n) != n), None):
            yield (
                f"{quote(first[fold(variant)])} and {quote(variant)} differ only in spelling, and "
                f"were kept apart. If they are one {part}, spell them alike."
            )
    if result.unjoined:
        yield (
            f"No rating was found for {plural(len(result.unjoined), 'session')} with a metric: "
            f"{listing(result.unjoined, 5)}."
        )
    for test in filter(_is_only_pooled, result.metrics):
        yield (
            f"The pooled Spearman of {_label(test)} is clear of zero, but the same link is not "
            f"shown within its {plural(test.association.people, 'person')}. It may come from "
            "differences between people."
        )


def _is_only_pooled(test: MetricTest) -> bool:
    """Return whether the pooled figures show a link that people's own sessions do not."""
    pooled, within = test.association.spearman, test.within_person.estimate
    if pooled.low is None or pooled.high is None or within.low is None or within.high is None:
        return False
    return within.low <= 0 < pooled.low or pooled.high < 0 <= within.high


def _label(test: MetricTest) -> str:
    name, condition = test.metric.name, test.metric.condition
    return name if condition is None else f"{name} ({condition})"


def _significant(tests: Sequence[MetricTest]) -> list[MetricTest]:
    return [test for test in tests if test.decision in ("higher", "lower")]


def _verdict(question: str, tests: Sequence[MetricTest], baseline: str | None = None) -> Verdict:
    """Answer with the strongest of the significant effects, or else the one that came nearest."""
    ranked = sorted(tests, key=lambda test: (test.p_adjusted is None, test.within_person.p or 0))
    significant = _significant(ranked)
    reasons = [_reason(test, baseline) for test in significant[:_MAX_REASONS] or ranked[:1]]
    if significant:
        count = f"{len(significant)} of {len(tests)}"
        return Verdict(question, Badge("YES", "good"), count, reasons)
    tested = any(test.decision != "untested" for test in tests)
    return Verdict(question, _DECISIONS["not_shown" if tested else "untested"], "", reasons)


def _reason(test: MetricTest, baseline: str | None) -> str:
    effect, label = test.within_person.estimate, _label(test)
    if effect.value is None or effect.low is None or effect.high is None:
        why = effect.reason if test.sessions else "none of its sessions has a usable rating"
        return f"Nothing can be said of {label}: {why}."
    if test.decision != "not_shown":
        step = "with" if test.metric.is_binary else "for each SD of"
        where = f"in {label} than {baseline}" if baseline else f"{step} {label}"
        return f"People's ratings are {decimal(abs(effect.value))} SD {test.decision} {where}."
    if effect.low > 0 or effect.high < 0:
        return f"The effect of {label} does not survive the correction for several tests."
    low, high = (decimal(end, signed=True) for end in (effect.low, effect.high))
    return f"The nearest is {label}, whose effect lies between {low} and {high} SD."


def _effects_table(
    title: str, tests: Sequence[MetricTest], caption: str = "", *, spearman: bool = False
) -> Table:
    optional = ["Spearman"] if spearman else []
    header = ["", "sessions", *optional, "effect within person", "adj. p", "ratings"]
    rows: list[list[str | Badge]] = [
        [
            _label(test),
            f"{test.sessions:,}",
            *([cell(test.association.spearman, "difference")] if spearman else []),
            cell(test.within_person.estimate, "difference"),
            _format_p(test.p_adjusted),
            _DECISIONS[test.decision],
        ]
        for test in tests
    ]
    undefined = why_undefined(*(test.within_person.estimate for test in tests))
    return Table(title, header, rows, f"{caption} {undefined}".strip())


def _mixed_table(tests: Mapping[str, MetricTest]) -> Table:
    rows = []
    for name, test in tests.items():
        effect, p = cell(test.mixed.slope, "difference"), _format_p(test.mixed_p_adjusted)
        rows.append([name, effect, p, _FITS[test.mixed.status]])
    caption = [why_undefined(*(test.mixed.slope for test in tests.values()))]
    if any(t.mixed.status == "singular" and t.mixed.p is not None for t in tests.values()):
        caption.insert(0, "A singular fit found no variance in slopes, so it gives all one slope.")
    return Table("Mixed model", ["", "effect", "adj. p", "fit"], rows, " ".join(caption).strip())


def _pooled_table(tests: Mapping[str, MetricTest]) -> Table:
    rows = [
        [
            name,
            f"{test.association.people:,}",
            cell(test.association.effect, "difference"),
            cell(test.association.spearman_by_person, "difference"),
            _format_p(test.within_person.p),
        ]
        for name, test in tests.items()
    ]
    header = ["", "people", "effect, pooled", "Spearman by person", "unadjusted p"]
    return Table("", header, rows, "People are those within whom it varies.")


def _format_p(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
