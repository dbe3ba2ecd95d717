"""What a plan rests on: the population of labels that a pilot shows, or that guesses describe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product

import numpy as np

from judgekit.agreement import coefficients, rates
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.coefficients import Distance, nominal_distance
from judgekit.agreement.paired import PairedBootstrap
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.population import Population
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.study import Study
from judgekit.agreement.verdict_strata import flip_indicator
from judgekit.calibration.remainder import Remainder
from judgekit.data.arrays import Floats
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles
from judgekit.errors import InputError, listing
from judgekit.judge.sources import (
    JudgeSource,
    load_with_judges,
    locate_sources,
    runnable,
)
from judgekit.planning.options import Aim, Guesses, PlanOptions
from judgekit.report.wording import Wording

_FIGURES = {
    "kappa": "the judge's κ",
    "precision": "precision",
    "recall": "recall",
    "rates": "the gap between the judge's rate and the reference's",
    "gate": "the candidate's κ minus the baseline's",
}
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True, slots=True, kw_only=True)
class Basis:
    """The population that a plan assumes, and where it came from."""

    population: Population
    #: The mean number of labels an item.
    overlap: float
    #: The figure that is planned for, as in "the judge's κ".
    figure: str
    #: For a gate, the kappa of which a margin may be a share.
    baseline_kappa: float = 0.0
    #: The guesses that were used, by name.
    guesses: Mapping[str, float] = field(default_factory=dict)
    #: The remaining fields describe a pilot, if there is one.
    items: int = 0
    estimate: Estimate | None = None
    #: The standard error of the logarithm of the population's variance.
    variance_error: float = 0.0
    #: How many more items its pool has, if that is known.
    unlabelled: int | None = None
    annotators: Sequence[str] = ()
    rubric: str | None = None
    #: What the report calls the clusters.
    clusters: str = "people"
    cluster_column: str | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def from_pilot(files: DataFiles, sources: Sequence[JudgeSource], options: PlanOptions) -> Basis:
    """Take a pilot's labels and these judges' recorded verdicts as the population."""
    aim = options.aim
    if to_run := runnable(sources):
        raise InputError(
            f"a plan runs no judge, and {listing(to_run)} has no verdicts yet",
            "Write them with judgekit calibrate --verdicts FOLDER, and name that file",
        )
    dataset = load_with_judges(files, sources)
    gold = dataset.take(dataset.in_split(options.table.split)).counted()
    study, wording = Study(gold, options.intervals), Wording.of(gold)
    names = _judge_names(dataset, sources, aim)
    verdicts = [study.labels[name] for name in names]
    panel, statistic = _pilot_statistic(study, verdicts, aim)
    population, baseline_kappa = _with_margin(panel, statistic, study.headline_distance, options)
    labels_per_item = study.reference_counts[study.reference_counts >= (1 if verdicts else 2)]
    bootstrap = PairedBootstrap if aim == "gate" else BayesianBootstrap
    return Basis(
        population=population,
        baseline_kappa=baseline_kappa,
        overlap=round(float(labels_per_item.mean()), 2),
        figure=_FIGURES[aim] if verdicts else f"the κ of {wording.ceiling}",
        items=panel.size,
        estimate=bootstrap(panel, study.intervals).estimate(statistic),
        unlabelled=Remainder.of(dataset).items,
        variance_error=_variance_error(panel, population),
        annotators=list(study.references) if gold.labelled_by == "human" else (),
        rubric=files.rubric,
        clusters=wording.clusters if gold.design.clusters is not None else "people",
        cluster_column=gold.design.columns.get("cluster"),
        notes=dataset.notes,
        warnings=[*dataset.warnings, *_missing_verdicts(study, names), *_inapplicable(dataset)],
    )


def _variance_error(panel: Panel, population: Population) -> float:
    """Return the standard error of the log variance, by the delta method on the influence."""
    squares = population.influence[panel.patterns()[0]] ** 2
    deviations = panel.design.shares() * (squares - population.variance)
    error = float(np.sqrt(deviations @ deviations)) / (population.variance or 1)
    return max(error, (2 / panel.size) ** 0.5)


def _inapplicable(dataset: Dataset) -> Iterator[str]:
    """Warn that the plan counts only the items to which the question applies."""
    if (drawn := int(dataset.design.in_sample.sum())) > (applies := int(dataset.kept.sum())):
        yield (
            f"The question applied to {applies:,} of the pilot's {drawn:,} items, and the plan "
            f"counts only such items: draw {drawn / applies:.2f} times as many."
        )


def _missing_verdicts(study: Study, judges: Sequence[str]) -> Iterator[str]:
    """Warn of missing verdicts. A decision counts each at its worst, however many labels it has."""
    labelled = study.reference_counts > 0
    for name in judges:
        if missing := int(labelled.sum() - labelled[study.labels[name].items].sum()):
            yield (
                f"{name} has no verdict on {missing:,} of the {labelled.sum():,} labelled items. "
                "The plan holds only if it judges them all: decisions count gaps at their worst."
            )


def _judge_names(dataset: Dataset, sources: Sequence[JudgeSource], aim: Aim) -> list[str]:
    """Return the rater that is the judge, or the baseline and then the candidate."""
    judges = list(dataset.ratings.having("judge"))
    if aim == "gate":
        if len(judges) != 2 or not (located := locate_sources(dataset, sources)):
            raise InputError(
                "the baseline and the candidate must be two judges",
                "Give each a column, or a file that holds one judge",
            )
        return [source.rater for source in located]
    if len(judges) > 1:
        raise InputError(
            f"the pilot has several judges: {listing(judges)}", "Pick one with --judge"
        )
    if not judges and aim != "kappa":
        raise InputError(f"a plan for {aim} needs a judge's verdicts", "Name them with --judge")
    return judges


def _pilot_statistic(study: Study, judges: Sequence[Labels], aim: Aim) -> tuple[Panel, Statistic]:
    """Return the raters and the statistic to plan for. With no judge, it is the humans' kappa."""
    if not len(study.pool.items):
        remedy = "Name them with --raters, or leave the pilot out and plan from guesses"
        if aim == "gate" and (both := study.panel(*judges)).size:
            remedy += f", with --flips {both.design.shares() @ flip_indicator(both):.3g} as here"
        raise InputError("the pilot has no reference labels", remedy)
    if aim in ("kappa", "gate"):
        panel = study.with_reference(*judges, at_least=1 if judges else 2)
        if not judges:
            return panel, coefficients.mean_kappa(study.headline_distance(panel), panel.raters)
    elif not study.scale.has_positive:
        raise InputError(f"a plan for {aim} needs a positive level", "Name it with --positive")
    else:
        panel = study.panel(study.pool if aim == "rates" else study.truth[0], *judges)
    return panel, _statistic(aim, panel, study.headline_distance(panel))


def _statistic(aim: Aim, panel: Panel, distance: Distance) -> Statistic:
    if aim == "gate":
        return coefficients.kappa_difference(distance, panel.raters - 2, count_items_once=True)
    if aim == "kappa":
        return coefficients.judge_kappa(distance, panel.raters - 1)
    if aim == "rates":
        return rates.mean_gap(panel)
    return rates.precision() if aim == "precision" else rates.recall()


def _population(panel: Panel, statistic: Statistic, aim: Aim) -> Population:
    if population := Population.from_panel(panel, statistic, paired=aim == "gate"):
        return population
    reason = statistic.undefined if panel.size else "no item has the labels that this needs"
    raise InputError(
        f"the pilot says nothing of {aim}: {reason}", "Leave it out, and plan from guesses"
    )


def _with_margin(
    panel: Panel, statistic: Statistic, distance: Callable[[Panel], Distance], options: PlanOptions
) -> tuple[Population, float]:
    """Return the population of what is tested, and the baseline's kappa if the margin needs it.

    A margin that is a share varies with the sample too. The statistic allows for that, and is
    shifted so that its true value stays the plain difference.
    """
    population, margin = _population(panel, statistic, options.aim), options.acceptance.kappa_margin
    if not margin.share:
        return population, 0.0
    tested = coefficients.kappa_difference(
        distance(panel), panel.raters - 2, count_items_once=True, retained=margin.retained
    )
    amount = _population(panel, tested, "gate").value - population.value
    shifted = replace(tested, combine=lambda means: tested.combine(means) - amount)
    return _population(panel, shifted, "gate"), amount / margin.share


def from_guesses(options: PlanOptions) -> Basis:
    """Build a population of binary labels that has the guessed rates and agreement."""
    _check_guesses(options)
    guesses, aim = options.guesses, options.aim
    joint = _joint_with_judge(guesses)
    if aim == "gate":
        joint = _joint_with_candidate(joint, guesses, options.difference or 0)
    # Precision and recall are against one settled label, however many people made it.
    humans = 1 if aim in ("precision", "recall") else options.overlap
    panel = _pattern_panel(joint, humans, guesses.ceiling, pooled=aim == "rates")
    used = ["prevalence", *(("precision", "recall") if guesses.recall else ("kappa",))]
    if aim == "gate":
        used.append("flips")
    if humans > 1:
        used.append("ceiling")
    statistic = _statistic(aim, panel, nominal_distance(panel))
    population, baseline_kappa = _with_margin(panel, statistic, nominal_distance, options)
    return Basis(
        population=population,
        baseline_kappa=baseline_kappa,
        overlap=options.overlap,
        figure=_FIGURES[aim],
        guesses={name: getattr(guesses, name) for name in used},
    )


def _check_guesses(options: PlanOptions) -> None:
    if "kappa" in options.given and "precision" in options.given:
        raise InputError("--kappa and --precision both describe the judge", "Give one of them")
    for name, value in asdict(options.guesses).items():
        if value is not None and not (0 < value < 1 or (value == 1 and name != "prevalence")):
            raise InputError(
                f"--{name} cannot be {value:g}", "Give a fraction between 0 and 1, such as 0.2"
            )
    if (options.guesses.precision is None) != (options.guesses.recall is None):
        raise InputError("--precision and --recall go together", "Give both, or --kappa")


def _joint_with_judge(guesses: Guesses) -> Floats:
    """Return the joint distribution of a human's label and the judge's.

    A judge that is guessed by its kappa has the human's rate.
    """
    positive = guesses.prevalence
    misses = false_alarms = positive * (1 - positive) * (1 - guesses.kappa)
    if guesses.precision and guesses.recall:
        misses = positive * (1 - guesses.recall)
        false_alarms = positive * guesses.recall * (1 / guesses.precision - 1)
    if false_alarms > 1 - positive:
        raise InputError(
            "that precision would take more false alarms than there are negatives",
            "Raise --precision, or lower --prevalence",
        )
    return np.array([[1 - positive - false_alarms, false_alarms], [misses, positive - misses]])


def _joint_with_candidate(baseline: Floats, guesses: Guesses, difference: float) -> Floats:
    """Add a candidate's label to the joint distribution of a human's and the baseline's.

    The two judges have the same rate, and the candidate's kappa is higher by ``difference``.
    """
    rate, positive = baseline[:, 1].sum(), guesses.prevalence
    net_loss = -difference * (rate * (1 - positive) + positive * (1 - rate)) / 2
    broken, mended = (guesses.flips / 2 + net_loss) / 2, (guesses.flips / 2 - net_loss) / 2
    flipped = np.array([[broken, mended], [mended, broken]])
    if flipped.min() < -_ROUNDING_ERROR:
        raise InputError(
            f"a difference of {difference:g} takes flips of at least {2 * abs(net_loss):.3g}",
            "Raise --flips, or bring --difference nearer to 0",
        )
    if (flipped > baseline + _ROUNDING_ERROR).any():
        raise InputError(
            f"judges this good cannot differ on {100 * guesses.flips:g}% of these items",
            "Lower --flips, or guess a worse baseline with --kappa",
        )
    by_candidate = [np.where(np.eye(2)[new], baseline - flipped, flipped) for new in (0, 1)]
    return np.stack(by_candidate, axis=-1)


def _pattern_panel(joint: Floats, humans: int, ceiling: float, *, pooled: bool) -> Panel:
    """Return a panel with an item for each pattern of labels, weighted by its share.

    ``joint`` is the distribution of any one human's label and the judges'. Each of several humans
    gives an item's true label or else one at random, so that their kappa is the ``ceiling``.
    """
    reliability = ceiling**0.5 if humans > 1 else 1
    base_rates = joint.reshape(2, -1).sum(axis=1)
    independent = np.multiply.outer(base_rates, joint.sum(axis=0))
    latent = (joint - (1 - reliability) * independent) / reliability
    if latent.min() < -_ROUNDING_ERROR:
        raise InputError(
            f"humans who agree at only {ceiling:g} cannot agree this well with a judge",
            "Raise --ceiling, or guess a worse judge",
        )
    label_given_truth = reliability * np.eye(2) + (1 - reliability) * base_rates
    labels = np.array(list(product((0, 1), repeat=humans + joint.ndim - 1)))
    with_verdicts = latent[(slice(None), *labels[:, humans:].T)]
    shares = (label_given_truth[:, labels[:, :humans]].prod(axis=2) * with_verdicts).sum(axis=0)
    labels, shares = labels[shares > _ROUNDING_ERROR], shares[shares > _ROUNDING_ERROR]
    items = np.arange(len(labels))
    raters = [Labels(items, codes) for codes in labels.T]
    if pooled:
        raters[:humans] = [Labels.pool(raters[:humans])]
    return Panel.of(raters, np.arange(2.0), SamplingDesign(len(items), weights=shares))
