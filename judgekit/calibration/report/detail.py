"""The rest of a report: its plots, every figure, and the items to read."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import TypeAlias

from judgekit.agreement.alt_test import AltTest
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.judges import Disagreements, JudgeFigures, LevelFigures
from judgekit.calibration.raters import PairFigures, RaterFigures, ReferenceFigures
from judgekit.calibration.report.summary import (
    Figure,
    auroc_label,
    confidence_label,
    judge_label,
    kappa_label,
    undefined_caption,
)
from judgekit.calibration.report.verdicts import agreement_verdict, rates_verdict
from judgekit.data.estimate import Estimate
from judgekit.errors import plural
from judgekit.report.blocks import (
    Block,
    Case,
    Cases,
    Curve,
    Grid,
    IntervalPlot,
    Note,
    Section,
    Table,
)
from judgekit.report.numbers import cell, decimal, marks, percent
from judgekit.report.wording import Wording

#: For each item whose text may be shown, its texts by column.
ItemTexts: TypeAlias = Mapping[str, Mapping[str, str]]

MAX_CASES = 100
_MAX_PAIR_GRIDS = 10
_MAX_PLOTTED_RATERS = 12
_MAX_PLOTTED_LEVELS = 21
#: With more levels than this, a table has no room for a column for each.
_MAX_LEVEL_COLUMNS = 5


def plots(analysis: Analysis) -> list[Block]:
    """Plot the kappas, and the rates or means, leaving out a plot with nothing to show."""
    return [plot for plot in (_kappa_plot(analysis), _average_plot(analysis)) if plot.marks]


def _with_interval(analysis: Analysis) -> str:
    return f"with its {confidence_label(analysis)} interval"


def _kappa_plot(analysis: Analysis) -> IntervalPlot:
    wording, ceiling, lines = Wording.of(analysis.study.gold), analysis.reference.kappa, {}
    if ceiling.value is not None and analysis.judges:
        margin = analysis.acceptance.kappa_margin
        lines["ceiling"] = ceiling.value
        lines["ceiling less the margin"] = ceiling.value - margin.of(ceiling.value)
    for decided in analysis.decisions.values():
        for check in decided.agreement.checks:
            if check.name == "kappa":
                lines["floor"] = check.lower
    judges = {judge_label(analysis, name): judge.kappa for name, judge in analysis.judges.items()}
    against = "ceiling" if ceiling.value is not None else "floor"
    return IntervalPlot(
        title=f"Agreement, against the {against}" if judges else "Agreement",
        axis=f"{kappa_label(analysis)}, {_with_interval(analysis)}",
        marks=marks({wording.ceiling: ceiling}, is_reference=True) + marks(judges),
        lines=lines,
    )


def _average_plot(analysis: Analysis) -> IntervalPlot:
    """Plot each rater's rate or mean or, on a scale that has neither, its share of each level."""
    scale, references, raters = analysis.study.scale, analysis.study.references, analysis.raters
    if not scale.has_positive and not scale.graded:
        shares = [
            mark
            for level in scale.levels[:_MAX_PLOTTED_LEVELS]
            for name, rater in [(name, raters[name]) for name in (*references, *analysis.judges)][
                -4:
            ]
            if rater.shares
            for mark in marks(
                {f"{level}: {name}": rater.shares[level]}, is_reference=name in references
            )
        ]
        axis = f"share of items, {_with_interval(analysis)}"
        return IntervalPlot(title="Rates", axis=axis, marks=shares, percent=True)

    def average(figures: RaterFigures | ReferenceFigures) -> Estimate:
        estimate = figures.rate if scale.has_positive else figures.mean
        assert estimate is not None
        return estimate

    reference = {name: average(raters[name]) for name in references}
    if len(references) > _MAX_PLOTTED_RATERS:
        reference = {Wording.of(analysis.study.gold).reference: average(analysis.reference)}
    judges = {judge_label(analysis, name): average(raters[name]) for name in analysis.judges}
    quantity = f"share of items labelled {scale.levels[1]}" if scale.has_positive else "mean grade"
    return IntervalPlot(
        title="Rates" if scale.has_positive else "Means",
        axis=f"{quantity}, {_with_interval(analysis)}",
        marks=marks(reference, is_reference=True) + marks(judges),
        percent=scale.has_positive,
    )


def sections(analysis: Analysis, texts: ItemTexts) -> list[Block]:
    """Give a section to each judge, and one to all the raters together."""
    judges = [
        Section(judge_label(analysis, name), _judge(analysis, name, texts))
        for name in analysis.judges
    ]
    raters = [Section("Each rater", [_raters(analysis)], "folded")]
    if analysis.pairs:
        raters.append(Section("Each pair of raters", _pairs(analysis), "folded"))
    if analysis.reference.items:
        raters.append(Section("The reference raters together", [_reference(analysis)], "folded"))
    return [*judges, Section("All raters", raters)]


def _wide_table(title: str, heading: str, rows: Sequence[tuple[str, Sequence[Figure]]]) -> Table:
    """Tabulate labelled rows of the same figures, leaving out any that applies to no row."""
    columns = zip(*(figures for _, figures in rows), strict=True)
    used = [at for at, column in enumerate(columns) if any(figure.estimate for figure in column)]
    return Table(
        title,
        [heading, *(rows[0][1][at].label for at in used)],
        [[label, *(figures[at].text() for at in used)] for label, figures in rows],
        undefined_caption(figure for _, figures in rows for figure in figures),
    )


def _long_table(title: str, figures: Sequence[Figure], analysis: Analysis) -> Table:
    """Give a row to each figure that applies. With clusters, a rate has two populations."""
    header = ["figure", "value and interval"]
    if has_corpus := any(figure.estimate and figure.estimate.corpus for figure in figures):
        gold = analysis.study.gold
        clusters = "items" if gold.design.clusters is None else Wording.of(gold).clusters
        header = ["figure", f"for new {clusters}", "for this corpus alone"]
    rows = []
    for label, estimate, form in figures:
        if estimate:
            populations = (estimate, estimate.corpus) if has_corpus else (estimate,)
            rows.append([label, *(cell(each, form) if each else "" for each in populations)])
    return Table(title, header, rows, undefined_caption(figures))


def _judge(analysis: Analysis, name: str, texts: ItemTexts) -> list[Block]:
    judge, blocks = analysis.judges[name], list[Block]()
    if (
        len(analysis.judges) > 1 and not analysis.is_audit
    ):  # The first screen has a sole judge's reasons.
        blocks += [agreement_verdict(analysis, name), rates_verdict(analysis, name)]
    blocks += _judge_plots(analysis, judge)
    cases = judge.disagreements
    if analysis.is_audit:  # Its false alarms are listed by type.
        cases = cases.without_verdict(analysis.study.scale.levels[1])
    if cases:
        blocks.append(_disagreements(analysis, cases, texts))
    return [*blocks, Section("Its figures", _judge_tables(analysis, judge), "folded")]


def _judge_plots(analysis: Analysis, judge: JudgeFigures) -> list[Block]:
    levels, blocks = analysis.study.scale.levels, list[Block]()
    reference = Wording.of(analysis.study.gold).reference
    if judge.confusion is not None and len(levels) <= _MAX_PLOTTED_LEVELS and judge.items:
        left_out = f", less {plural(judge.ties, 'tie')}" if judge.ties else ""
        unweighted = ", unweighted" if judge.confusion_weighted is not None else ""
        title = f"Confusion: items{left_out}{unweighted}"
        blocks.append(Grid(title, reference, "the judge", levels, judge.confusion))
    if judge.reliability:
        blocks.append(
            Curve(
                title="Reliability of its scores",
                x_axis="mean score of a bin of items",
                y_axis=f"share labelled {levels[1]} by {reference}, {_with_interval(analysis)}",
                points=[
                    (point.score, mark)
                    for point in judge.reliability
                    for mark in marks({plural(point.items, "item"): point.rate})
                ],
            )
        )
    return blocks


def _disagreements(analysis: Analysis, differing: Disagreements, texts: ItemTexts) -> Cases:
    reference, count = Wording.of(analysis.study.gold).reference, len(differing)
    cases = [
        Case(item, f"the judge said {verdict}, {reference} {label}", texts.get(item, {}))
        for item, label, verdict in islice(differing, MAX_CASES)
    ]
    whom = f"{reference}, who were unanimous" if analysis.reference.items else reference
    caption = f"The first {len(cases)}; --json lists all." if len(cases) < count else ""
    what = "that it missed" if analysis.is_audit else f"where it differs from {whom}"
    return Cases(f"{plural(count, 'item')} {what}", cases, caption)


def _judge_tables(analysis: Analysis, judge: JudgeFigures) -> list[Block]:
    figures = [
        Figure(kappa_label(analysis), judge.kappa),
        Figure("gap to the ceiling", judge.gap, "difference"),
        Figure("its rate", judge.judge_rate, "share"),
        Figure(
            f"rate of {Wording.of(analysis.study.gold).reference}", judge.reference_rate, "share"
        ),
        Figure("gap in rate, in points", judge.rate_gap, "points"),
        Figure("gap in mean", judge.mean_gap, "difference"),
        *_retrieval(judge),
        Figure(auroc_label(judge), judge.auroc),
    ]
    if own := judge.correlation:
        figures += [
            Figure("Kendall τ-b with the mean label", own.kendall),
            Figure("Spearman with the mean label", own.spearman),
            Figure("Pearson with the mean label", own.pearson),
        ]
    blocks: list[Block] = [_long_table("", figures, analysis)]
    if judge.per_level is not None:
        by_level = [
            (name, [Figure("gap in share, in points", own.share_gap, "points"), *_retrieval(own)])
            for name, own in judge.per_level.items()
        ]
        blocks.append(_wide_table("By level", "level", by_level))
    if judge.reliability:
        rows = [
            [f"{point.score:.3g}", f"{point.items:,}", cell(point.rate, "share")]
            for point in judge.reliability
        ]
        blocks.append(Table("Reliability", ["mean score", "items", "share positive"], rows))
    if not analysis.is_audit:  # With rare positives, a judge that never flagged would pass it.
        blocks.append(_alt_test(judge.alt_test))
    if judge.fingerprints:
        blocks.append(Note(f"Fingerprint: {', '.join(judge.fingerprints)}.", "aside"))
    return blocks


def _retrieval(figures: JudgeFigures | LevelFigures) -> list[Figure]:
    return [
        Figure("precision", figures.precision, "share"),
        Figure("recall", figures.recall, "share"),
        Figure("F1", figures.f1, "share"),
    ]


def _alt_test(test: AltTest) -> Block:
    if test.raters is None or test.winning_rate is None or test.advantage_interval is None:
        return Note(f"The alt-test is undefined: {test.reason}.", "aside")
    few = " Its authors advise three or more raters." if len(test.raters) < 3 else ""
    return Table(
        f"Alt-test: {'passed' if test.passed else 'not passed'} at ε = {test.epsilon:g}",
        ["rater left out", "items", "judge at least as good", "p", "judge wins"],
        [
            [
                name,
                f"{comparison.items:,}",
                percent(comparison.advantage),
                f"{comparison.p:.2g}",
                "yes" if comparison.won else "no",
            ]
            for name, comparison in test.raters.items()
        ],
        f"Winning rate {decimal(test.winning_rate)} (0.5 passes); advantage "
        f"{cell(test.advantage_interval, 'share')}.{few}",
    )


def _raters(analysis: Analysis) -> Table:
    scale, rows = analysis.study.scale, []
    levels = scale.levels if len(scale.levels) <= _MAX_LEVEL_COLUMNS else ()
    for name, rater in analysis.raters.items():
        figures = []
        if scale.has_positive:
            figures.append(Figure(f"rate of {scale.levels[1]}", rater.rate, "share"))
        figures.append(Figure("mean", rater.mean))
        shares = rater.shares or {}
        figures += [Figure(f"share of {level}", shares.get(level), "share") for level in levels]
        failed = f", {rater.failed:,} failed" if rater.failed else ""
        rows.append((f"{name} ({rater.role}, {plural(rater.rated, 'label')}{failed})", figures))
    return _wide_table("", "rater", rows)


def _pairs(analysis: Analysis) -> list[Block]:
    scale, pairs = analysis.study.scale, analysis.pairs

    def table(title: str, figures: Callable[[PairFigures], Sequence[Figure]]) -> Table:
        rows = [(f"{pair.a} with {pair.b} ({pair.items:,})", figures(pair)) for pair in pairs]
        return _wide_table(title, "pair (items)", rows)

    blocks: list[Block] = [table("Exact matches", _exact_matches)]
    if scale.graded:
        blocks.append(table("With credit for near misses", _near_misses))
        blocks.append(table("Correlation", _correlations))
    if 0 < len(scale.levels) <= _MAX_LEVEL_COLUMNS:
        blocks.append(table("Agreement on each level", _specific_agreement))
    if len(pairs) <= _MAX_PAIR_GRIDS and len(scale.levels) <= _MAX_PLOTTED_LEVELS:
        blocks += [
            Grid("Confusion", pair.a, pair.b, scale.levels, pair.confusion)
            for pair in pairs
            if pair.confusion
        ]
    if analysis.unlisted_pairs:
        blocks.append(Note(f"{analysis.unlisted_pairs:,} more pairs share fewer items.", "aside"))
    return blocks


def _exact_matches(pair: PairFigures) -> list[Figure]:
    return [
        Figure("agreement", pair.agreement, "share"),
        Figure("κ", pair.kappa),
        Figure("AC1", pair.ac1),
        Figure("α", pair.alpha),
    ]


def _near_misses(pair: PairFigures) -> list[Figure]:
    return [
        Figure("linear κ", pair.kappa_linear),
        Figure("quadratic κ", pair.kappa_quadratic),
        Figure("AC2", pair.ac2),
    ]


def _correlations(pair: PairFigures) -> list[Figure]:
    return [
        Figure("Spearman", pair.spearman),
        Figure("Kendall", pair.kendall),
        Figure("ICC(2,1)", pair.icc),
    ]


def _specific_agreement(pair: PairFigures) -> list[Figure]:
    return [Figure(level, each, "share") for level, each in (pair.per_level or {}).items()]


def _reference(analysis: Analysis) -> Table:
    reference = analysis.reference
    alphas, per_level, iccs = reference.alphas or {}, reference.per_level or {}, reference.icc or {}
    figures = [
        Figure(f"{kappa_label(analysis)} ({reference.kappa_method}): the ceiling", reference.kappa),
        *(Figure(f"Krippendorff's α, {level}", alpha) for level, alpha in alphas.items()),
        Figure("Fleiss' κ (shares averaged per item)", reference.fleiss),
        Figure("Gwet's AC1", reference.ac1),
        Figure("Gwet's AC2 (quadratic)", reference.ac2),
        Figure("raw agreement", reference.agreement, "share"),
        *(Figure(f"agreement on {level}", each, "share") for level, each in per_level.items()),
        *(Figure(f"ICC({form})", icc) for form, icc in iccs.items()),
    ]
    title = f"Over {plural(reference.items, 'item')} labelled twice or more"
    return _long_table(title, figures, analysis)
