"""The first screen of a report: the decisions, and the few figures behind them."""

from collections.abc import Mapping

from judgekit.agreement.decisions import CONVENTIONAL_KAPPA
from judgekit.agreement.estimate import Estimate
from judgekit.errors import listing
from judgekit.report.blocks import Badge, Block, Note, Table, Title
from judgekit.workflows.analysis.analyse import Analysis
from judgekit.workflows.telling.phrases import (
    AGREEMENT,
    RATES,
    RATES_QUESTION,
    Voice,
    cell,
    percent,
    plural,
    why_undefined,
)
from judgekit.workflows.telling.reasons import agreement_verdict, rates_verdict

_MOST_IN_MATRIX = 3


def shown_name(analysis: Analysis, name: str) -> str:
    """A baseline is called one, whatever its file was named."""
    unsaid = analysis.judges[name]["baseline"] and "baseline" not in name
    return f"{name} (baseline)" if unsaid else name


def kappa_name(analysis: Analysis) -> str:
    return "quadratic κ" if analysis.study.scale.graded else "κ"


def title(analysis: Analysis) -> Title:
    gold, voice, judges = analysis.study.gold, Voice.of(analysis.study.gold), list(analysis.judges)
    who = shown_name(analysis, judges[0]) if len(judges) == 1 else plural(len(judges), "judge")
    if not judges:
        text = f"Agreement among {plural(len(analysis.study.references), 'rater')}"
    else:
        text = f"{who} against {voice.counted}" if analysis.study.references else who
    facts = [plural(gold.design.size, "item")]
    if clusters := gold.design.cluster_count:
        facts[0] += f" from {clusters:,} {voice.clusters}"
    if gold.design.strata is not None:
        facts.append(f"stratified by {gold.design_columns['stratum']}")
    if gold.design.weights is not None:
        facts.append("weighted")
    if gold.labelled_by == "model" and not judges:
        facts.append("model-labelled")
    return Title(text, ", ".join(facts))


def first_screen(analysis: Analysis) -> list[Block]:
    names, references = list(analysis.judges), len(analysis.study.references)
    if not names:
        return _raters_alone(analysis)
    if len(names) > 1:
        return _side_by_side(analysis)
    found = analysis.judges[names[0]]
    blocks: list[Block] = [agreement_verdict(analysis, names[0]), rates_verdict(analysis, names[0])]
    if references <= _MOST_IN_MATRIX:
        blocks.append(_matrix(analysis))
    said = [
        f"{label} {cell(found[key], form)}"
        for key, label, form in (
            ("precision", "precision", "share"),
            ("recall", "recall", "share"),
            ("auroc", "AUROC", ""),
        )
        if key in found and found[key].value is not None
    ]
    if said and found["ties"]:
        said[-1] += f" ({plural(found['ties'], 'tie')} left out)"
    if (passed := found["alt_test"]["passed"]) is not None:
        said.append(f"alt-test {'passed' if passed else 'not passed'}")
    text = ", ".join(said)
    return blocks + ([Note(f"{text[0].upper()}{text[1:]}.")] if said else [])


def _level(analysis: Analysis, name: str) -> tuple[str, str]:
    """A heading and a cell for how high a rater's labels run."""
    scale, found = analysis.study.scale, analysis.raters[name]
    if scale.has_positive:
        return f"rate of {scale.levels[1]}", cell(found["rate"], "share")
    return ("mean", cell(found["mean"])) if scale.graded else ("labels", f"{found['rated']:,}")


def _matrix(analysis: Analysis) -> Table:
    """Each rater's rate, and kappa with each of the reference's raters."""
    key = "kappa_quadratic" if analysis.study.scale.graded else "kappa"
    kappas: dict[tuple[str, str], Estimate] = {(p["a"], p["b"]): p[key] for p in analysis.pairs}
    names = [*analysis.study.references, *analysis.judges]
    others = [name for name in analysis.study.references if name != names[-1]]
    return Table(
        "",
        [
            f"[{100 * analysis.study.precision.confidence:g}% intervals]",
            _level(analysis, names[0])[0],
            *(f"{kappa_name(analysis)} with {other}" for other in others),
        ],
        [
            [name, _level(analysis, name)[1]]
            + [cell(kappas[other, name]) if (other, name) in kappas else "" for other in others]
            for name in names
        ],
        why_undefined(*kappas.values()),
    )


def _raters_alone(analysis: Analysis) -> list[Block]:
    found, scale = analysis.reference, analysis.study.scale
    blocks: list[Block] = []
    if found["items"]:
        level = "nominal" if scale.kind == "binary" else scale.kind
        figures = {
            f"{kappa_name(analysis)} ({found['kappa_method']})": (found["kappa"], ""),
            f"Krippendorff's α ({level})": (found["alpha"], ""),
        }
        if not scale.continuous:
            figures["Fleiss' κ"] = found["fleiss"], ""
            figures["Gwet's AC1"] = found["ac1"], ""
            figures["raw agreement"] = found["agreement"], "share"
        if scale.kind == "binary":
            figures |= {f"agreement on {k}": (e, "share") for k, e in found["per_level"].items()}
        confidence = f"[{100 * analysis.study.precision.confidence:g}% interval]"
        blocks.append(
            Table(
                "",
                [
                    f"over {plural(found['items'], 'item')} labelled twice or more",
                    f"value {confidence}",
                ],
                [[label, cell(*figure)] for label, figure in figures.items()],
                why_undefined(*(estimate for estimate, _ in figures.values())),
            )
        )
    else:
        blocks.append(
            Note("No item has labels from two raters, so agreement is undefined.", "warning")
        )
    return blocks + (
        [_matrix(analysis)] if len(analysis.study.references) <= _MOST_IN_MATRIX + 1 else []
    )


def _filled(title: str, header: list[str], rows: list[list[str | Badge]], caption: str) -> Table:
    """A table without the columns that are empty."""
    used = [at for at in range(len(header)) if any(row[at] for row in rows)]
    kept = [[row[at] for at in used] for row in rows]
    return Table(title, [header[at] for at in used], kept, caption.strip())


def _agreement_cells(analysis: Analysis, name: str) -> list[str | Badge]:
    found, outcome = analysis.judges[name], analysis.decisions[name].agreement.outcome
    gap = cell(found["gap"], "difference") if "gap_basis" in found else ""
    return [AGREEMENT[outcome], cell(found["kappa"]), gap]


def _rule(analysis: Analysis) -> str:
    voice, criteria = Voice.of(analysis.study.gold), analysis.criteria
    if not analysis.study.references:
        return "There are no reference labels to compare them with; name those with --raters."
    if any(decided.agreement.checks[0].name == "gap" for decided in analysis.decisions.values()):
        return (
            f"To pass, a judge must be shown to be within {criteria.margin:.2f} of the ceiling, "
            f"{cell(analysis.reference['kappa'])} ({voice.ceiling})."
        )
    if criteria.min_kappa is None:
        return f"To pass, κ must be shown to exceed {CONVENTIONAL_KAPPA}, which is a convention."
    return f"To pass, κ must be shown to exceed {criteria.min_kappa:g}."


def _side_by_side(analysis: Analysis) -> list[Block]:
    scale, voice, judges = analysis.study.scale, Voice.of(analysis.study.gold), analysis.judges
    first = f"[{100 * analysis.study.precision.confidence:g}% intervals]"
    agreement = _filled(
        voice.question,
        [first, "decision", kappa_name(analysis), "gap to ceiling"],
        [[shown_name(analysis, name), *_agreement_cells(analysis, name)] for name in judges],
        f"{_rule(analysis)} {why_undefined(*(found['kappa'] for found in judges.values()))}",
    )
    key, form = ("mean_gap", "difference") if scale.graded else ("rate_gap", "points")
    rates = _filled(
        RATES_QUESTION,
        [
            "",
            "decision",
            _level(analysis, next(iter(judges)))[0],
            "gap" + ", points" * (not scale.graded),
        ],
        [
            [
                shown_name(analysis, name),
                RATES[analysis.decisions[name].rates.outcome],
                _level(analysis, name)[1],
                "" if found[key].value is None else cell(found[key], form),
            ]
            for name, found in judges.items()
        ],
        "",
    )
    return [agreement, rates, *filter(None, (_remarks(analysis, name) for name in judges))]


def _remarks(analysis: Analysis, name: str) -> Note | None:
    found, decided, said = analysis.judges[name], analysis.decisions[name], []
    if decided.failed:
        failed = f"failed on {plural(decided.failed, 'item')} ({percent(decided.failed_share)})"
        said.append(failed + ", which is too many" * decided.broken)
    if doubt := decided.agreement.doubt:
        said.append(f"is within the limit, but on too little evidence ({doubt})")
    said += [
        f"misses the floor on {c.name}" for c in decided.agreement.checks[1:] if c.outcome == "fail"
    ]
    if (lead := found.get("over_baseline")) and lead["kappa"].low is not None:
        verb = "beats" if lead["kappa"].low > 0 else "is not shown to beat"
        verb = "is worse than" if lead["kappa"].high < 0 else verb
        said.append(f"{verb} the best baseline (κ {cell(lead['kappa'], 'difference')})")
    if needed := decided.agreement.needed:
        said.append(f"needs about {needed.labels:,} more labels to settle its agreement")
    return Note(f"{shown_name(analysis, name)} {'; '.join(said)}.") if said else None


def slice_table(column: str, whole: Analysis, slices: Mapping[str, Analysis]) -> Table:
    rows: list[list[str | Badge]]
    if whole.judges:
        header = [
            column,
            "judge",
            "items",
            "agrees?",
            kappa_name(whole),
            "gap to ceiling",
            "rates?",
        ]
        rows = [
            [
                value,
                name if len(whole.judges) > 1 else "",
                f"{part.judges[name]['items']:,}",
                *_agreement_cells(part, name),
                RATES[part.decisions[name].rates.outcome],
            ]
            for value, part in slices.items()
            for name in whole.judges
        ]
        judged = [found for part in slices.values() for found in part.judges.values()]
        shown = [found["kappa"] for found in judged] + [
            f["gap"] for f in judged if "gap_basis" in f
        ]
    else:
        header = [column, "items", kappa_name(whole), "α"]
        rows = [
            [
                value,
                f"{part.reference['items']:,}",
                *(cell(part.reference[key]) for key in ("kappa", "alpha")),
            ]
            for value, part in slices.items()
        ]
        shown = [part.reference["kappa"] for part in slices.values()]
    caption = "Each slice is measured on its own, so among many, one may stand out by chance."
    return _filled(f"By {column}", header, rows, f"{caption} {why_undefined(*shown)}")


def next_step(analysis: Analysis) -> str:
    """What to do now, in a few words."""
    decided = analysis.decisions
    if not decided:
        return "name a judge with --judge to get a decision on it"
    if broken := [name for name in decided if decided[name].broken]:
        return f"mend the failed judgements of {listing(broken)} and run this again"
    outcomes = {decision.agreement.outcome for decision in decided.values()}
    if "pass" in outcomes:
        return "check that it holds in each part of your data with --by COLUMN"
    if "inconclusive" in outcomes:
        return "label more items and run this again"
    return "mend the rubric or try another model"
