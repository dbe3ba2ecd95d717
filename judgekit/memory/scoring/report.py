"""The badges, sentences, tables and plots in which the instruments report their means."""

from collections.abc import Mapping
from dataclasses import replace

from judgekit.agreement.gaps import Span
from judgekit.agreement.means import ClusteredMean, direction
from judgekit.report.blocks import Badge, IntervalPlot, Table
from judgekit.report.numbers import cell, decimal, marks, percent, points, why_undefined

NOT_SHOWN = Badge("NOT SHOWN", "open")
#: The badge of each `Direction`, for a comparison and for a question of yes or no.
DIRECTIONS = {
    "higher": Badge("HIGHER", "good"),
    "lower": Badge("LOWER", "bad"),
    "not_shown": NOT_SHOWN,
}
YES_IF_HIGHER = {
    "higher": Badge("YES", "good"),
    "lower": Badge("NO", "bad"),
    "not_shown": NOT_SHOWN,
}
#: For a decision that a gold set was given for, and does not correct.
UNCORRECTED = "That is by the uncorrected judge: the gold set does not correct it."


def missing_caveat(mean: ClusteredMean, level: float = 0.0) -> list[str]:
    """Return a sentence if only the missing values keep `direction` from an answer."""
    if direction(mean, level) == direction(replace(mean, bounds=None), level):
        return []
    return ["The verdicts that are lacking could undo that."]


def bonferroni_note(comparisons: int) -> list[str]:
    """Return a sentence if the intervals were widened for several comparisons."""
    note = f"The intervals of differences allow for {comparisons} comparisons."
    return [note] if comparisons > 1 else []


def means_table(
    title: str, means: Mapping[str, ClusteredMean], form: str = "share", *, caption: str = ""
) -> Table:
    """Return a table with a row for each mean. ``form`` is one of those of `cell`."""
    has_people = any(mean.people > 1 for mean in means.values())
    has_missing = any(mean.lacking for mean in means.values())
    header = ["", "items", "pooled by item"]
    header += ["averaged by person"] if has_people else []
    header += ["lacking", "at worst and best"] if has_missing else []
    rows = []
    for label, mean in means.items():
        row = [label, f"{mean.items:,}", cell(mean.pooled, form)]
        row += [cell(mean.by_person, form)] if has_people else []
        row += [f"{mean.lacking:,}", _bounds_cell(mean.bounds, form)] if has_missing else []
        rows.append(row)
    sentences = [caption, why_undefined(*(mean.pooled for mean in means.values()))]
    if any(mean.people == 1 for mean in means.values()):
        sentences.append("Where the items are one person's, the interval is for that person alone.")
    return Table(title, header, rows, " ".join(filter(None, sentences)))


def _bounds_cell(bounds: Span | None, form: str) -> str:
    show = {"share": percent, "points": points}.get(form, decimal)
    return " to ".join(show(end) for end in bounds or ())


def means_plot(
    title: str,
    axis: str,
    means: Mapping[str, ClusteredMean],
    *,
    percent: bool = True,
    lines: Mapping[str, float] | None = None,
) -> IntervalPlot:
    """Return a plot of the pooled means and their intervals."""
    pooled = marks({label: mean.pooled for label, mean in means.items()})
    axis = f"{axis}, pooled by item, with its interval"
    return IntervalPlot(title=title, axis=axis, marks=pooled, lines=lines or {}, percent=percent)
