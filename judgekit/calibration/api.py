"""The public functions: `agree` reports on labels, and `calibrate` first runs judges over them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from judgekit.calibration.analysis import analyse, analyse_slices
from judgekit.calibration.audit import audit
from judgekit.calibration.cost import judge_costs
from judgekit.calibration.criteria import CriteriaAgreement
from judgekit.calibration.decisions import Look
from judgekit.calibration.options import AgreeOptions, CalibrateOptions
from judgekit.calibration.queue import at_last_look, queue_for, with_next_round
from judgekit.calibration.remainder import Remainder
from judgekit.calibration.report.cost import unused_prices
from judgekit.calibration.report.verdicts import warnings
from judgekit.calibration.result import Agreement
from judgekit.calibration.systems import analyse_systems
from judgekit.calibration.thresholds import offering_to_fit
from judgekit.data.option_group import several
from judgekit.dataset.criteria import naming_criterion
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import Data, DataFiles, open_data
from judgekit.dataset.methods import LabelSource
from judgekit.dataset.other_judges import for_other_judges
from judgekit.errors import InputError
from judgekit.formats.writing import check_writable
from judgekit.judge.holdout import counted_items
from judgekit.judge.sources import (
    JudgeSource,
    by_question,
    load_with_judges,
    resolve_judges,
    runnable,
)
from judgekit.report.entry_point import entry_point
from judgekit.report.result import Result

# The modules that run judges and verify figures are slow to import, so they load when needed.
if TYPE_CHECKING:
    from judgekit.calibration.judging import RunRecord

OptionsT = TypeVar("OptionsT", bound=AgreeOptions)


@entry_point(AgreeOptions)
def agree(data: Data, **keywords: Any) -> Agreement | CriteriaAgreement:
    """Report the agreement in a table of labels, with two decisions about each judge.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Tables of labels, which are joined on item, or a gold set's folder or name.
    **keywords
        The fields of `AgreeOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    Agreement
        Each rater's figures, and for each judge whether it agrees like a human and whether its
        rates can be quoted uncorrected; with ``system``, also whether it ranks systems as people
        do. With several criteria, there is such a report on each.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge file cannot be run.

    Examples
    --------
    >>> import pandas as pd
    >>> labels = pd.DataFrame({"ann": list("yyyn"), "bo": list("yynn"), "gpt": list("yyyy")})
    >>> agree(labels, judges=["gpt"]).to_dict()["humans"]["kappa"]["value"]
    0.5
    """
    files, sources, options = _open(data, AgreeOptions.parse(keywords))
    with offering_to_fit(data, options):
        return _report(data, files, sources, options)


@entry_point(CalibrateOptions)
def calibrate(data: Data, **keywords: Any) -> Result:
    """Run judges over labelled items, and report on them as `agree` does.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Tables with the items' text and labels, or a gold set's folder or name.
    **keywords
        The fields of `CalibrateOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    Agreement
        As from `agree`. With ``dry_run``, it is what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.

    Examples
    --------
    >>> result = calibrate("natural-integration", models=["baseline/overlap"])
    >>> result.to_dict()["judges"]["baseline/overlap"]["decision"]
    'fail'
    """
    files, sources, options = _open(data, CalibrateOptions.parse(keywords))
    _check_run(options, len(runnable(sources)))
    if options.limits.dry_run:
        from judgekit.calibration.run import CalibrationRun

        return CalibrationRun(files, sources, options).preview()
    with offering_to_fit(data, options):
        return _report(data, files, sources, options, fit=options.fit_threshold)


def _open(data: Data, options: OptionsT) -> tuple[DataFiles, list[JudgeSource], OptionsT]:
    """Open the data and find the judges. A queue's own rules take the place of the defaults."""
    files = open_data(data, options.table)
    sources = resolve_judges(options.choice, files, options.settings)
    if recorded := queue_for(files, sources):
        options = recorded.options(options)
        table = options.table
        files = files.with_options(by=table.by, positive=table.positive, systems=table.systems)
    return files, sources, options


def _check_run(options: CalibrateOptions, judges_to_run: int) -> None:
    """Refuse options that do not suit this many judges, and outputs that cannot be written."""
    save, verdicts, panel = options.save, options.verdicts, options.panel
    needs_run = save or verdicts or panel or options.limits.dry_run
    if not judges_to_run and (needs_run or not (options.choice.judges or options.table.score)):
        raise InputError("there is no judge to run", "Pass --model, or --judge with a judge file")
    if panel and judges_to_run < 2:
        raise InputError("a panel needs two or more judges to run", "Repeat --model")
    if save:
        if judges_to_run > 1 or save.suffix != ".toml":
            raise InputError(
                "--save writes one judge, to a .toml file", "Run one model, and name such a file"
            )
        check_writable(save)
    if verdicts:
        check_writable(verdicts / "verdicts.jsonl")


def _report(
    data: Data,
    files: DataFiles,
    sources: Sequence[JudgeSource],
    options: AgreeOptions,
    *,
    fit: bool = False,
) -> Agreement | CriteriaAgreement:
    """Run whichever judges have no verdicts yet, and report on each criterion."""
    datasets, runs = {}, {}
    if runnable(sources) or fit:
        from judgekit.calibration.run import CalibrationRun

        for criterion, judged in CalibrationRun(files, sources, options).run().items():
            datasets[criterion], runs[criterion] = judged.dataset, judged.records
    else:
        parts = by_question(files, sources)
        for criterion, part in parts.items():
            with naming_criterion(criterion):
                dataset = load_with_judges(*part)
                counted, notes = counted_items(dataset, (), options.table.split, fitted={})
                dataset = replace(dataset, notes=[*notes, *dataset.notes], held_out=notes)
                datasets[criterion] = dataset.take(counted)

    def report(datasets: Mapping[str, Dataset], look: Look) -> Agreement | CriteriaAgreement:
        results = {}
        for name, dataset in datasets.items():
            with naming_criterion(name):
                results[name] = _agreement(dataset, runs.get(name, {}), options, look)
        if "" in results:
            return results[""]
        results = {name: replace(each, is_criterion=True) for name, each in results.items()}
        return CriteriaAgreement(results=results)

    if (recorded := queue_for(files, sources)) and (
        last := at_last_look(recorded, datasets, report)
    ):
        return last
    datasets = {name: for_other_judges(dataset) for name, dataset in datasets.items()}
    result = report(datasets, Look.of(options.sequence))
    return with_next_round(result, next(iter(datasets.values())), sources, options, several(data))


def _agreement(
    dataset: Dataset, runs: "Mapping[str, RunRecord]", options: AgreeOptions, look: Look
) -> Agreement:
    gold, by, roles = dataset.counted(), options.table.by, dataset.roles
    remainder = Remainder.of(dataset)
    settings = options.acceptance, options.intervals, roles.readings, look, remainder
    slices = analyse_slices(gold, by, *settings) if by else {}
    analysis = analyse(gold, *settings)
    audited = audit(dataset, analysis.study, remainder)
    if audited.detectors:
        analysis = replace(analysis, is_audit=True)
        slices = {value: replace(part, is_audit=True) for value, part in slices.items()}
    costs = judge_costs(gold.ratings.having("judge"), runs, options.limits)
    recomputed = None
    if options.verify:
        from judgekit.calibration.verify import verify

        recomputed = verify(analysis)
    return Agreement(
        analysis=analysis,
        roles=roles,
        source=LabelSource.of(dataset),
        audit=audited,
        systems=analyse_systems(analysis, roles.readings),
        by=by,
        slices=slices,
        text_columns=dataset.text,
        not_applicable=dataset.not_applicable(),
        notes=dataset.notes,
        warnings=[
            *dataset.warnings,
            *roles.warnings,
            *warnings(analysis, were_run=runs),
            *unused_prices(costs, options.limits),
        ],
        runs=runs,
        costs=costs,
        recomputed=recomputed,
    )
