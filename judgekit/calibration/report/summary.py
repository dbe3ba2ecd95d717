"""The first screen of a report: the decisions, and the few figures behind them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.judges import JudgeFigures
from judgekit.calibration.raters import ReferenceFigures, measurement_level
from judgekit.calibration.report.verdicts import (
    agreement_verdict,
    differing_levels,
    look_note,
    rates_verdict,
    rule,
    shown_loss,
)
from judgekit.data.estimate import Estimate
from judgekit.errors import plural
from judgekit.report.blocks import Badge, Block, Note, Table, Title
from judgekit.report.numbers import cell, decimal, percent, why_undefined
from judgekit.report.wording import AGREEMENT, RATES, RATES_QUESTION, Wording, forecast

if TYPE_CHECKING:  # It loads scikit-learn and krippendorff.
    from judgekit.calibration.verify import Recomputed

#: With more reference raters than this, there is no room for a column of kappas for each.
_MAX_MATRIX_COLUMNS = 3

#: Why the alt-test need not come out as the decision does.
_ALT_TEST_PASSED = (
    "The decision above is the answer, though the alt-test is passed: that test counts ties as "
    "wins, and takes no account of chance or of how large an error is."
)
_ALT_TEST_NOT_PASSED = (
    "The decision above is the answer, though the alt-test is not passed: that test takes each "
    "rater apart, and counts an item as lost if the judge is the further from the others at all."
)


class Figure(NamedTuple):
    """An estimate with its label, and the form in which `cell` writes it."""

    label: str
    #: None where the figure does not apply.
    estimate: Estimate | None
    form: str = "coefficient"

    def text(self) -> str:
        return cell(self.estimate, self.form) if self.estimate else ""

    @property
    def is_defined(self) -> bool:
        return self.estimate is not None and self.estimate.value is not None


def undefined_caption(figures: Iterable[Figure]) -> str:
    """Say why any of these figures, or its interval, is undefined."""
    return why_undefined(*(figure.estimate for figure in figures if figure.estimate))


def compact_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str | Badge]], caption: str
) -> Table:
    """Make a table without the columns that are empty."""
    used = [at for at in range(len(header)) if any(row[at] for row in rows)]
    kept = [[row[at] for at in used] for row in rows]
    return Table(title, [header[at] for at in used], kept, caption.strip())


def judge_label(analysis: Analysis, name: str) -> str:
    """Return a judge's name, marked as a baseline if it is one and the name does not say so."""
    unmarked = analysis.judges[name].baseline and "baseline" not in name
    return f"{name} (baseline)" if unmarked else name


def kappa_label(analysis: Analysis) -> str:
    """Return the name of the headline kappa."""
    return "quadratic κ" if analysis.study.scale.graded else "κ"


def auroc_label(judge: JudgeFigures) -> str:
    """Return the name of the AUROC, with how many items it is on if some have no score."""
    if not (judge.unscored and judge.scored):
        return "AUROC"
    return f"AUROC on {judge.scored:,} of {judge.scored + judge.unscored:,} items"


def confidence_label(analysis: Analysis) -> str:
    """Return the confidence level of the figures' intervals, such as "95%"."""
    return analysis.study.intervals.percent


def title(analysis: Analysis) -> Title:
    """Say who is compared with whom, on what sample."""
    gold, judges = analysis.study.gold, list(analysis.judges)
    wording, design = Wording.of(gold), gold.design
    who = judge_label(analysis, judges[0]) if len(judges) == 1 else plural(len(judges), "judge")
    if not judges:
        text = f"Agreement among {plural(len(analysis.study.references), 'rater')}"
    elif analysis.among_judges:
        text = f"Agreement among {who}"
    else:
        text = f"{who} against {wording.counted}" if analysis.study.references else who
    facts = [plural(design.size, "item")]
    if design.cluster_count:
        facts[0] += f" from {design.cluster_count:,} {wording.clusters}"
    if design.flagged_by:
        facts.append(f"all flagged by {design.flagged_by}")
    if design.strata is not None:
        by = design.columns.get("stratum", "verdict")
        facts.append("stratified" if by == "stratum" else f"stratified by {by}")
    if design.weights is not None:
        facts.append("weighted")
    if gold.labelled_by == "model" and not judges:
        facts.append("model-labelled")
    return Title(text, ", ".join(facts))


def first_screen(analysis: Analysis) -> list[Block]:
    """Give the decisions and the main figures, laid out for no judge, one, or several."""
    if not analysis.judges:
        return _agreement_within(analysis, analysis.reference, len(analysis.study.references))
    if analysis.among_judges:
        return _only_judges(analysis, analysis.among_judges)
    if len(analysis.judges) == 1:
        return _one_judge(analysis, *analysis.judges)
    return _several_judges(analysis)


def _only_judges(analysis: Analysis, figures: ReferenceFigures) -> list[Block]:
    caveat = Note(
        "No rater is a person, so this does not say whether a judge can be trusted: judges can "
        "agree and all be wrong. If some are people, name them with --raters."
    )
    remarks = filter(None, (judge_remarks(analysis, name) for name in analysis.judges))
    return [caveat, *_agreement_within(analysis, figures, len(analysis.judges)), *remarks]


def _agreement_within(analysis: Analysis, reference: ReferenceFigures, raters: int) -> list[Block]:
    """Tabulate how well some raters agree with each other."""
    scale, fits = analysis.study.scale, raters <= _MAX_MATRIX_COLUMNS + 1
    matrix = [_matrix(analysis)] if fits else []
    if not reference.items:
        warning = "No item has labels from two raters, so agreement is undefined."
        return [Note(warning, "warning"), *matrix]
    figures = [
        Figure(f"{kappa_label(analysis)} ({reference.kappa_method})", reference.kappa),
        Figure(f"Krippendorff's α ({measurement_level(scale)})", reference.alpha),
    ]
    if not scale.continuous:
        figures += [
            Figure("Fleiss' κ", reference.fleiss),
            Figure("Gwet's AC1", reference.ac1),
            Figure("raw agreement", reference.agreement, "share"),
        ]
    if scale.kind == "binary" and reference.per_level:
        figures += [
            Figure(f"agreement on {level}", agreement, "share")
            for level, agreement in reference.per_level.items()
        ]
    header = [
        f"over {plural(reference.items, 'item')} labelled twice or more",
        f"value [{confidence_label(analysis)} interval]",
    ]
    rows = [[figure.label, figure.text()] for figure in figures]
    return [Table("", header, rows, undefined_caption(figures)), *matrix]


def _one_judge(analysis: Analysis, name: str) -> list[Block]:
    judge, agreement = analysis.judges[name], agreement_verdict(analysis, name)
    if analysis.study.gold.design.flagged_by:
        return [agreement]
    blocks: list[Block] = [agreement, rates_verdict(analysis, name)]
    if len(analysis.study.references) <= _MAX_MATRIX_COLUMNS:
        blocks.append(_matrix(analysis))
    figures = (
        Figure("precision", judge.precision, "share"),
        Figure("recall", judge.recall, "share"),
        Figure(auroc_label(judge), judge.auroc),
    )
    phrases = [f"{figure.label} {figure.text()}" for figure in figures if figure.is_defined]
    if phrases and judge.ties:
        phrases[-1] += f" ({plural(judge.ties, 'tie')} left out)"
    passed = None if analysis.is_audit else judge.alt_test.passed
    alt_test_agrees = passed == (analysis.decisions[name].agreement.outcome == "pass")
    if alt_test_agrees:
        phrases.append(f"alt-test {'passed' if passed else 'not passed'}")
    if text := ", ".join(phrases):
        blocks.append(Note(f"{text[0].upper()}{text[1:]}."))
    if passed is not None and not alt_test_agrees:
        blocks.append(Note(_ALT_TEST_PASSED if passed else _ALT_TEST_NOT_PASSED))
    if (own := judge.correlation) and own.kendall.value is not None:
        blocks.append(
            Note(
                f"Its {own.of} against the mean of {Wording.of(analysis.study.gold).reference}: "
                f"Kendall τ-b {cell(own.kendall)}, Spearman {cell(own.spearman)}, "
                f"Pearson {cell(own.pearson)}."
            )
        )
    return blocks


def _correlations(analysis: Analysis) -> list[Block]:
    """Tabulate each judge's correlations with the reference's mean, if the scale is graded."""
    judges = {name: c for name, judge in analysis.judges.items() if (c := judge.correlation)}
    if not judges:
        return []
    reference = Wording.of(analysis.study.gold).reference
    figures = {name: (c.kendall, c.spearman, c.pearson) for name, c in judges.items()}
    rows = [
        [name + " (scores)" * (judges[name].of == "scores"), *map(cell, figures[name])]
        for name in judges
    ]
    header = [f"[{confidence_label(analysis)} intervals]", "Kendall τ-b", "Spearman", "Pearson"]
    caption = why_undefined(*(figure for own in figures.values() for figure in own))
    return [Table(f"Correlation with the mean of {reference}", header, rows, caption)]


def _matrix(analysis: Analysis) -> Table:
    """Tabulate each rater's rate, and its kappa with each of the reference's raters, if any."""
    scale, references = analysis.study.scale, analysis.study.references
    kappas = {(pair.a, pair.b): pair.headline_kappa(scale) for pair in analysis.pairs}
    names = [*references, *analysis.judges]
    others = [name for name in references or names if name != names[-1]]
    return Table(
        "",
        [
            f"[{confidence_label(analysis)} intervals]",
            _average_heading(analysis),
            *(f"{kappa_label(analysis)} with {other}" for other in others),
        ],
        [
            [name, _average_cell(analysis, name)]
            + [cell(kappas[other, name]) if (other, name) in kappas else "" for other in others]
            for name in names
        ],
        why_undefined(*kappas.values()),
    )


def _average_heading(analysis: Analysis) -> str:
    scale = analysis.study.scale
    if scale.has_positive:
        return f"rate of {scale.levels[1]}"
    return "mean" if scale.graded else "labels"


def _average_cell(analysis: Analysis, name: str) -> str:
    """Give a rater's rate or mean or, on a scale that has neither, its number of labels."""
    rater = analysis.raters[name]
    if analysis.study.scale.has_positive:
        return cell(rater.rate, "share")
    return cell(rater.mean) if rater.mean else f"{rater.rated:,}"


def agreement_table(analysis: Analysis) -> Table:
    """Tabulate each judge's decision on agreement, with the rule in the caption."""
    judges, intervals = analysis.judges, f"[{confidence_label(analysis)} intervals]"
    undefined = why_undefined(*(judge.kappa for judge in judges.values()))
    caption = rule(analysis), look_note(analysis), gap_note(analysis), undefined
    return compact_table(
        Wording.of(analysis.study.gold).question,
        [intervals, "decision", kappa_label(analysis), "gap to ceiling"],
        [[judge_label(analysis, name), *_agreement_cells(analysis, name)] for name in judges],
        " ".join(filter(None, caption)),
    )


def gap_note(analysis: Analysis) -> str:
    """Say why a table's gap is not its kappa minus its ceiling, wherever that is so."""
    differences = [
        f"for {name}, {decimal(kappa, 3)} less {decimal(ceiling, 3)} on {basis.items:,} items"
        for name, judge in analysis.judges.items()
        if (basis := judge.gap_basis)
        and not basis.items == judge.items == analysis.reference.items
        and (kappa := basis.kappa.value) is not None
        and (ceiling := basis.ceiling.value) is not None
    ]
    opening = "The gap is taken on just the items that have a verdict and two labels"
    return f"{opening}: {'; '.join(differences)}." if differences else ""


def _several_judges(analysis: Analysis) -> list[Block]:
    graded, judges = analysis.study.scale.graded, analysis.judges
    gap_heading, rows = "gap in mean" if graded else "gap, points", list[list[str | Badge]]()
    for name, judge in judges.items():
        estimate, form = (judge.mean_gap, "difference") if graded else (judge.rate_gap, "points")
        gap = Figure(gap_heading, estimate, form)
        rows.append(
            [
                judge_label(analysis, name),
                RATES[analysis.decisions[name].rates.outcome],
                _average_cell(analysis, name),
                gap.text() if gap.is_defined else "",
                differing_levels(analysis, name),
            ]
        )
    header = ["", "decision", _average_heading(analysis), gap_heading, "differs in"]
    rates = compact_table(RATES_QUESTION, header, rows, "")
    remarks = filter(None, (judge_remarks(analysis, name) for name in judges))
    return [agreement_table(analysis), rates, *_correlations(analysis), *remarks]


def _agreement_cells(analysis: Analysis, name: str) -> list[str | Badge]:
    judge, outcome = analysis.judges[name], analysis.decisions[name].agreement.outcome
    gap = cell(judge.gap, "difference") if judge.gap_basis else ""
    return [AGREEMENT[outcome], cell(judge.kappa), gap]


def judge_remarks(analysis: Analysis, name: str) -> Note | None:
    """Say of one judge among several whatever the tables leave out."""
    decided, phrases = analysis.decisions[name], []
    if decided.failed:
        failed = f"failed on {plural(decided.failed, 'item')} ({percent(decided.failed_share)})"
        phrases.append(f"{failed}, which is too many" if decided.broken else failed)
    if loss := shown_loss(analysis, name):
        phrases.append(f"passes, but is {loss}")
    if why := decided.agreement.withheld_because:
        phrases.append(f"is within the limit, but on too little evidence ({why})")
    for decision, verb in ((decided.agreement, "passes"), (decided.rates, "matches the rates")):
        if reading := decision.overturned_by:
            phrases.append(f"{verb} as the columns were read, but would not if {reading.change}")
    floors = decided.agreement.checks[1:]
    phrases += [f"misses the floor on {check.name}" for check in floors if check.outcome == "fail"]
    comparison = analysis.judges[name].over_baseline
    if comparison and (lead := comparison.kappa).low is not None and lead.high is not None:
        verb = "beats" if lead.low > 0 else "is not shown to beat"
        verb = "is worse than" if lead.high < 0 else verb
        phrases.append(f"{verb} the best baseline (κ {cell(lead, 'difference')})")
    if needed := decided.agreement.needed:
        phrases.append(
            f"needs {forecast(*needed.labels_range)} more labels to settle its agreement"
        )
    elif decided.agreement.is_beyond_pool:
        phrases.append("needs more items than the pool has to settle its agreement")
    here = analysis.this_pool.get(name)
    if here and here.agreement.outcome not in (decided.agreement.outcome, "inconclusive"):
        verb = "passes" if here.agreement.outcome == "pass" else "fails"
        clusters = Wording.of(analysis.study.gold).clusters
        phrases.append(f"{verb} for this pool alone, which says nothing of new {clusters}")
    reading = decided.agreement.overturned_by or decided.rates.overturned_by
    remedy = f" {reading.remedy}" if reading else ""
    return Note(f"{judge_label(analysis, name)} {'; '.join(phrases)}.{remedy}") if phrases else None


def slice_table(column: str, whole: Analysis, slices: Mapping[str, Analysis]) -> Table:
    """Set side by side the slices that the values of a column make."""
    rows: list[list[str | Badge]]
    kappa = kappa_label(whole)
    if whole.is_audit:
        header = [column, "judge", "items", "precision", "recall"]
        pairs = [(value, *pair) for value, part in slices.items() for pair in part.judges.items()]
        rows = [
            [
                *(value, name if len(whole.judges) > 1 else "", f"{judge.items:,}"),
                *(cell(judge.precision, "share"), cell(judge.recall, "share")),
            ]
            for value, name, judge in pairs
        ]
        shown = [figure for *_, judge in pairs for figure in (judge.precision, judge.recall)]
    elif whole.judges:
        header = [column, "judge", "items", "agrees?", kappa, "gap to ceiling", "rates?"]
        rows = [
            [
                value,
                name if len(whole.judges) > 1 else "",
                f"{part.judges[name].items:,}",
                *_agreement_cells(part, name),
                RATES[part.decisions[name].rates.outcome],
            ]
            for value, part in slices.items()
            for name in whole.judges
        ]
        judges = [judge for part in slices.values() for judge in part.judges.values()]
        shown = [judge.kappa for judge in judges]
        shown += [judge.gap for judge in judges if judge.gap_basis]
    else:
        header = [column, "items", kappa, "α"]
        references = {value: part.reference for value, part in slices.items()}
        rows = [
            [value, f"{reference.items:,}", cell(reference.kappa), cell(reference.alpha)]
            for value, reference in references.items()
        ]
        shown = [reference.kappa for reference in references.values()]
    caption = "Each slice is measured on its own, so among many, one may stand out by chance."
    return compact_table(f"By {column}", header, rows, f"{caption} {why_undefined(*shown)}")


def verification(recomputed: "Sequence[Recomputed]") -> Block:
    """List the figures that other libraries did not confirm, or else say how many they did."""
    if wrong := [each for each in recomputed if each.differs]:
        rows = [[each.figure, str(each.ours), f"{each.theirs} ({each.library})"] for each in wrong]
        header = ["figure", "judgekit", "other"]
        return Table("Not verified: do not use these figures", header, rows)
    confirmed = [each for each in recomputed if not each.skipped]
    libraries = " and ".join(dict.fromkeys(each.library for each in confirmed))
    skipped = dict.fromkeys(
        f"{each.library} was skipped where {each.skipped}" for each in recomputed if each.skipped
    )
    outcome = (
        f"Verified: {plural(len(confirmed), 'point estimate')} match {libraries}"
        if confirmed
        else "Nothing could be verified"
    )
    return Note("; ".join([outcome, *skipped]) + ".")
