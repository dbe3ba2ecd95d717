"""The report of `plan`: its answer, curve and assumptions, and the command that starts on it."""

import math
from collections.abc import Iterator
from string import ascii_uppercase
from typing import TYPE_CHECKING

from judgekit.agreement.decisions import TARGET_POWER
from judgekit.agreement.power import MAX_ITEMS
from judgekit.data.option_group import flag_of
from judgekit.errors import plural
from judgekit.report.blocks import Badge, Block, Lines, Note, Table, Title, Verdict
from judgekit.report.numbers import cell, decimal, margin_text, percent, points
from judgekit.report.paper import Paper
from judgekit.report.result import command
from judgekit.report.wording import forecast

if TYPE_CHECKING:
    from judgekit.planning.result import PlanResult

_SCHEMES = {"random": "at random", "disagreement": "on disagreement"}
#: How each aim's figure is written, where that is not as a share.
_NUMBER_FORMS = {"gate": "difference", "rates": "points", "kappa": "coefficient"}
_MAX_ANNOTATORS_NAMED = 12


def blocks(plan: "PlanResult") -> list[Block]:
    """Return the report, from its title on."""
    return [
        Title("Plan", goal(plan)),
        answer(plan),
        *_curve(plan),
        *(Note(warning, "warning") for warning in plan.basis.warnings),
        *(Note(note, "aside") for note in (*_assumptions(plan), *plan.basis.notes)),
    ]


def paper(plan: "PlanResult") -> Paper:
    """Return the methods paragraph and the table, for a paper."""
    _, table = _curve(plan)
    method = f"The sample was planned by simulation, for {goal(plan)}."
    return Paper([method, *reasons(plan)], table)


def reasons(plan: "PlanResult") -> Iterator[str]:
    """Say what the best sampling scheme would take, and what a random sample would."""
    basis, sizes = plan.basis, plan.sizes
    if sizes.more_people and sizes.people and sizes.present_people:
        yield (
            f"It takes items from about {sizes.people.count:,} {basis.clusters}, not "
            f"{sizes.present_people.count:,}: further items from the same ones add little."
        )
    for scheme in dict.fromkeys((sizes.best_scheme or "random", "random")):
        start = _SCHEMES[scheme].capitalize()
        if (effort := sizes.efforts.get(scheme)) is None:
            yield f"{start}, even {MAX_ITEMS:,} items would not do."
            continue
        labels = f" ({effort.labels:,} labels)" if basis.overlap > 1 else ""
        pool = f", from {effort.pool:,} or more unlabelled items" if effort.pool else ""
        team = plural(effort.annotators, "annotator")
        yield f"{start}: {effort.items:,} items{labels} and {team}{pool}."
    if sizes.best_scheme and (items := sizes.efforts[sizes.best_scheme].items_range):
        yield f"A pilot is only a sample, so the true need is probably {forecast(*items)} items."
    if plan.exceeds_pool:
        yield from _without_more_items(plan)
    if (hypothesis := sizes.hypothesis) and sizes.best_scheme:
        holds = hypothesis.lower < hypothesis.truth < hypothesis.upper
        if plan.options.aim == "gate":
            yield f"The candidate would then {'pass' if holds else 'fail'} four times in five."
        else:
            yield f"Four studies in five would show that they {'match' if holds else 'differ'}."


def _without_more_items(plan: "PlanResult") -> Iterator[str]:
    """Say what the pilot's pool could give, where that is less than the aim."""
    available, reach = plan.basis.unlabelled or 0, plan.sizes.with_whole_pool
    yield f"But the pilot's pool has only {plural(available, 'unlabelled item')}."
    if reach is not None:
        is_power = plan.sizes.hypothesis is not None
        gives = (
            f"the right answer with a chance of {_power(reach)}"
            if is_power
            else f"±{decimal(reach, 3)}"
        )
        yield f"All of them would give {gives}."


def next_step(plan: "PlanResult") -> str:
    """Return what to do now."""
    if plan.sizes.best_scheme is None:
        limit = {"gate": "--margin", "rates": "--tolerance"}.get(plan.options.aim, "--within")
        return f"ask for less, with a wider {limit}"
    draw = f"draw the {'first round' if plan.options.looks > 1 else 'sample'}"
    if plan.exceeds_pool:
        return f"add items to the pool; or settle for less, and {draw}"
    if plan.sizes.more_people:
        return f"find items from more {plan.basis.clusters}, then {draw}"
    return draw


def round_command(plan: "PlanResult") -> str | None:
    """Return the command that draws the sample. Capitals stand for what a plan does not know."""
    if (scheme := plan.sizes.best_scheme) is None:
        return None
    effort, basis = plan.sizes.efforts[scheme], plan.basis
    names = [name for name in basis.annotators if not set(name) & set(',"=')]
    names = names if len(names) >= effort.annotators else list(ascii_uppercase)
    team = "NAMES"
    if effort.annotators <= _MAX_ANNOTATORS_NAMED:
        team = ",".join(names[: effort.annotators])
    items = min(effort.items, basis.unlabelled or effort.items)
    size, overlap = math.ceil(items / plan.options.looks), math.ceil(basis.overlap)
    flags = ["--rubric", basis.rubric or "RUBRIC", "--annotators", team]
    flags += ["--size", str(size), "--overlap", str(overlap)]
    if overlap != basis.overlap:
        flags += ["--overlap-share", f"{(basis.overlap - 1) / (overlap - 1):.2f}"]
    if plan.sizes.people:
        flags += ["--cluster", basis.cluster_column or "PERSON"]
    if scheme == "disagreement":
        baseline, candidate = plan.judge_arguments
        flags += ["--baseline", baseline, "--candidate", candidate]
    return command("round", "new", "ROUND", "ITEMS", *flags)


def number_form(plan: "PlanResult") -> str:
    """Return the form in which `cell` writes the figure that is planned for."""
    return _NUMBER_FORMS.get(plan.options.aim, "share")


def goal(plan: "PlanResult") -> str:
    """Say what is planned for, and from what."""
    options, basis, hypothesis = plan.options, plan.basis, plan.sizes.hypothesis
    if hypothesis is None:
        aim = f"{basis.figure} to ±{options.within:g} at {options.intervals.percent}"
    elif options.aim == "rates":
        aim = f"whether the rates match to {decimal(100 * hypothesis.upper, 1)} points"
    else:
        looks = f" within {options.looks} looks" if options.looks > 1 else ""
        margin = margin_text(options.acceptance.kappa_margin, -hypothesis.lower, "the baseline's κ")
        aim = f"a conclusive gate{looks} at a margin of {margin}"
    source = f"a pilot of {plural(basis.items, 'item')}" if basis.items else "guesses"
    return f"{aim}, from {source}"


def answer(plan: "PlanResult") -> Verdict:
    """Say what it would take."""
    sizes, scheme = plan.sizes, plan.sizes.best_scheme
    if scheme is None:
        badge, gloss = Badge("OUT OF REACH", "bad"), ""
    elif sizes.more_people:
        badge, gloss = Badge(f"MORE {plan.basis.clusters.upper()}", "open"), "not just more items"
    else:
        badge = Badge(f"ABOUT {sizes.efforts[scheme].labels:,} LABELS", "good")
        gloss = f"drawn {_SCHEMES[scheme]}"
        if labels := sizes.efforts[scheme].labels_range:
            gloss += f"; probably {forecast(*labels)}"
    return Verdict("What would it take?", badge, gloss, list(reasons(plan)))


def _curve(plan: "PlanResult") -> tuple[Lines, Table]:
    """Return the power or the half-width as the sample doubles, as a plot and as a table."""
    sizes, names = plan.sizes, dict(_SCHEMES)
    if sizes.people and sizes.present_people:
        people = f"{sizes.people.count:,} {plan.basis.clusters}"
        names = {scheme: f"{name}, {people}" for scheme, name in names.items()}
        names["present"] = f"at random, the present {sizes.present_people.count:,}"
    series = {names[scheme]: values for scheme, values in sizes.curves.items()}
    is_power = sizes.hypothesis is not None
    measure = "chance of the right answer" if is_power else "half-width of the interval"
    steps = [f"{items:,}" for items in sizes.curve_items]
    rows = [
        [step, *(_power(value) if is_power else f"±{decimal(value, 3)}" for value in row)]
        for step, *row in zip(steps, *series.values(), strict=True)
    ]
    plot = Lines(
        title="As the sample doubles",
        x_axis="items",
        y_axis=measure,
        steps=steps,
        series=dict(list(series.items())[:2]),
        target=TARGET_POWER if is_power else plan.options.within,
        percent=is_power,
    )
    return plot, Table(measure.capitalize(), ["items", *series], rows)


def _power(power: float) -> str:
    return "over 99%" if power > 0.99 else f"{power:.0%}"


def _assumptions(plan: "PlanResult") -> Iterator[str]:
    options, basis, sizes = plan.options, plan.basis, plan.sizes
    if basis.estimate:
        figure = cell(basis.estimate, number_form(plan))
        if options.aim == "gate":
            figure += f", with {percent(basis.population.flip_rate)} flips"
        yield f"In the pilot, {basis.figure} is {figure}. The plan is for a fresh sample."
    else:
        guessed = " ".join(f"{flag_of(name)} {value:g}" for name, value in basis.guesses.items())
        yield f"Guessed, for binary labels: {guessed} --overlap {options.overlap}."
    if sizes.hypothesis:
        gap = sizes.hypothesis.truth
        truth = f"{points(gap)} points" if options.aim == "rates" else decimal(gap, signed=True)
        yield f"The true difference is taken to be {truth}; --difference tries another."
    if sizes.people:
        flag = f"--correlation {round(sizes.people.correlation, 3):g}"
        yield f"The {basis.clusters} are taken to differ, with {flag} between the items of each."
    else:
        yield "Items are taken to be independent; if they come from few people, give --people."
    if options.looks > 1:
        yield f"Label {options.looks} equal rounds, and gate each with --looks {options.looks}."
    yield f"An annotator gives at most {plural(options.per_annotator, 'label')} (--per-annotator)."
