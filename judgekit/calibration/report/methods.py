"""The methods paragraph and the table of an agreement study, for a paper."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.report.summary import (
    compact_table,
    confidence_label,
    gap_note,
    kappa_label,
)
from judgekit.calibration.report.verdicts import look_note, rule
from judgekit.data.estimate import Estimate
from judgekit.data.gold import Gold
from judgekit.data.options import IntervalOptions
from judgekit.dataset.methods import LabelSource
from judgekit.errors import plural
from judgekit.report.blocks import Badge, Table
from judgekit.report.numbers import cell, level_text
from judgekit.report.paper import Paper, fingerprinted, scale_of
from judgekit.report.wording import AGREEMENT, Wording


def for_paper(analysis: Analysis, source: LabelSource, stopping: Sequence[str] = ()) -> Paper:
    """Describe the sample, the statistics, the intervals and the rule, and tabulate the figures."""
    study = analysis.study
    sentences = [
        sample(study.gold),
        *source.methods(),
        *_statistics(analysis),
        intervals_sentence(study.gold, study.intervals),
    ]
    if analysis.judges and study.references:
        used = f"Decisions used {level_text(analysis.look.confidence)} intervals."
        sentences += filter(None, (rule(analysis), used, look_note(analysis), *stopping))
    return Paper(sentences, _table(analysis))


def sample(gold: Gold) -> str:
    """Say how many items there were, and who labelled them on what scale."""
    wording, items = Wording.of(gold), plural(gold.design.size, "item")
    if count := gold.design.cluster_count:
        items += f" from {count:,} {wording.clusters}"
    opening = f"The study had {items}"
    if gold.design.flagged_by:
        opening += f", all flagged by {gold.design.flagged_by}"
    if not (raters := gold.ratings.having("reference")):
        return f"{opening}, with no reference labels."
    who = "a model" if gold.labelled_by == "model" else wording.counted
    labels = plural(sum(int(rater.ok.sum()) for rater in raters.values()), "label")
    labelled = plural(int(gold.ratings.rated_by("reference").sum()), "item")
    return f"{opening}. In all, {who} gave {labels} to {labelled}, on {scale_of(gold)}."


def intervals_sentence(gold: Gold, intervals: IntervalOptions) -> str:
    """Say how the intervals were made, and which parts of the design they allow for."""
    design = gold.design
    allowed = [
        part
        for part, applies in (
            (f"differences between {Wording.of(gold).clusters}", design.clusters is not None),
            ("strata", design.strata is not None),
            ("sampling weights", design.weights is not None),
        )
        if applies
    ]
    how = f"allowing for {' and '.join(allowed)}" if allowed else "taking items as independent"
    return (
        f"Intervals ({intervals.percent}) come from a Bayesian bootstrap with a weak "
        f"prior (seed {intervals.seed}), {how}; the raters were taken as fixed."
    )


def _statistics(analysis: Analysis) -> Iterator[str]:
    study, reference = analysis.study, Wording.of(analysis.study.gold).reference
    kappa = "quadratically weighted Cohen's κ" if study.scale.graded else "Cohen's κ"
    if analysis.reference.items:
        how = analysis.reference.kappa_method
        yield f"Agreement among the raters was measured by {kappa} ({how}) and Krippendorff's α."
    if not analysis.judges or not study.references:
        return
    for name, judge in analysis.judges.items():
        failed = analysis.decisions[name].failed
        yield (
            f"The judge {fingerprinted(name, judge.fingerprints)} was compared with "
            f"{reference} by {kappa} on {plural(judge.items, 'item')}"
        ) + (f"; {failed:,} more had no verdict, and were bounded in decisions." if failed else ".")
    if any(rater.unrounded is not None for rater in study.gold.ratings.raters.values()):
        yield "Scores between two levels were rounded for κ, but not for means or correlations."
    if study.scale.graded:
        yield "Kendall's τ-b was taken against each item's mean reference label."
    if study.scale.has_positive:
        settled = "adjudicated or else " if study.gold.ratings.having("adjudicated") else ""
        ties = f", leaving out {plural(study.truth[1], 'tie')}" if study.truth[1] else ""
        yield f"Precision and recall were taken against the {settled}majority label{ties}."


def _table(analysis: Analysis) -> Table | None:
    reference, has_rate = analysis.reference, analysis.study.scale.has_positive
    average, form = ("rate", "share") if has_rate else ("mean", "coefficient")
    kappa = kappa_label(analysis)
    columns = ["rater", "items", kappa, "α", "gap to ceiling", average, "precision", "recall"]
    columns += ["τ-b", "decision"]
    rows: list[dict[str, str | Badge]] = []
    if reference.items:
        rows.append(
            {
                "rater": Wording.of(analysis.study.gold).ceiling,
                "items": f"{reference.items:,}",
                kappa: _cell(reference.kappa),
                "α": _cell(reference.alpha),
                average: _cell(reference.rate if has_rate else reference.mean, form),
            }
        )
    for name, judge in analysis.judges.items():
        rater = analysis.raters[name]
        rows.append(
            {
                "rater": name,
                "items": f"{judge.items:,}",
                kappa: _cell(judge.kappa),
                "gap to ceiling": _cell(judge.gap, "difference"),
                average: _cell(rater.rate if has_rate else rater.mean, form),
                "precision": _cell(judge.precision, "share"),
                "recall": _cell(judge.recall, "share"),
                "τ-b": _cell(judge.correlation.kendall) if judge.correlation else "",
                "decision": AGREEMENT[analysis.decisions[name].agreement.outcome],
            }
        )
    cells = [[row.get(column, "") for column in columns] for row in rows]
    caption = f"Brackets hold {confidence_label(analysis)} intervals. {gap_note(analysis)}"
    return compact_table("Agreement", columns, cells, caption) if rows else None


def _cell(estimate: Estimate | None, form: str = "coefficient") -> str:
    return cell(estimate, form) if estimate and estimate.value is not None else ""
