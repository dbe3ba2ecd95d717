"""What `estimate` works on: one judge's verdicts on a whole pool, and labels on a sample of it.

`load_pool` reads them as a `Dataset`, and `group_pool` turns that into numbers, group by group.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.agreement.gaps import RATE
from judgekit.agreement.ppi import Pool
from judgekit.agreement.systems import SystemScorer
from judgekit.data.arrays import Floats, Ints, Mask, Texts, first, positions_by
from judgekit.data.option_group import names_in
from judgekit.data.options import JudgeSpec
from judgekit.data.ratings import Ratings, Status
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.design import population_size
from judgekit.dataset.files import Data, DataFiles, open_data
from judgekit.dataset.heuristics import run_stem
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.systems import shared_prompts
from judgekit.errors import InputError, listing, plural, quote
from judgekit.estimation.options import EstimateOptions
from judgekit.formats.table import Table, text_array
from judgekit.formats.verdicts import holds_verdicts, turns_beside
from judgekit.judge.sources import JudgeSource, load_with_judges, resolve_judge

MAX_GROUPS = 500
#: A pool is taken for the one that the labels were drawn from if their sizes are this close.
_SIZE_TOLERANCE = 0.05
#: The share of the sample on which the judge may be wrong about whether the question applies. It is
#: about the most bias, as a share of the scale, that this can put in a corrected figure.
_APPLICABILITY_TOLERANCE = 0.01


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """The items that have one value of --by, or, with no name, all the items."""

    name: str | None
    pool: Pool
    #: A number for each item, which it shares with the same item in other groups.
    pairing: Ints
    #: For each item, the share of the judge's runs that gave a verdict.
    answered: Floats


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgementCounts:
    """How many judgements there should be, and how many of them gave no verdict."""

    expected: int
    #: By status.
    failures: Mapping[Status, int]
    #: Those that were never made.
    missing: int = 0

    @property
    def failed(self) -> int:
        return sum(self.failures.values())


@dataclass(frozen=True, slots=True, eq=False)
class GroupedPool:
    """A pool in groups, with any warnings about how its labels were drawn."""

    groups: Sequence[Group]
    judgements: JudgementCounts
    warnings: Sequence[str]
    #: For pairwise votes, which are all in one group, the scorer of those votes.
    votes: SystemScorer | None = None


def open_pool(data: Data, options: EstimateOptions) -> tuple[DataFiles, list[JudgeSource]]:
    """Read the files, and find the runs of the judge that was named."""
    files = open_data(data, replace(options.table, whole_pool=True))
    if len(systems := files.options.systems) == 1:  # The systems are the groups.
        files = files.with_options(by=systems[0])
    runs = [resolve_judge(run, files) for spec in options.judge for run in _run_names(files, spec)]
    if any(run.judge for run in runs):
        raise InputError(
            "estimate reads verdicts, and does not run a judge",
            "Write them with judgekit judge ITEMS --judge JUDGE.toml -o OUT.jsonl, and pass "
            "--judge OUT.jsonl",
        )
    if files.folder and (unchecked := files.folder.unchecked):
        raise _cannot_correct(
            f"{plural(unchecked, 'item')} of the gold set's pool had no chance of a label",
            "Draw a round from those too",
        )
    if not runs and any(map(holds_verdicts, files.tables)):
        files = replace(files, recorded={})
    return _with_turns(files, [run.table for run in runs if run.table]), runs


def load_pool(files: DataFiles, runs: Sequence[JudgeSource]) -> Dataset:
    """Load one judge's verdicts on a whole pool, with whatever labels there are."""
    dataset = load_with_judges(
        _with_gold_set_design(files.without_picked(), has_judge=bool(runs)), runs
    )
    _check_one_judge(list(dataset.ratings.having("judge")), named=len(runs))
    _check_design(dataset)
    if not (apart := sum(len(part.kept) for part in dataset.apart.values())):
        return dataset
    note = f"Left out, as gathered on purpose: {plural(apart, 'item')}."
    return replace(dataset, notes=[*dataset.notes, note])


def _run_names(files: DataFiles, spec: JudgeSpec) -> Sequence[JudgeSpec]:
    """``a,b,c`` names a judge's runs, and so does ``verdict`` for verdict_1 to verdict_3."""
    if not isinstance(spec, str):
        return [spec]
    if os.path.exists(spec) or spec in files.nameable or files.has_column(spec):
        return [spec]
    columns = dict.fromkeys(name for table in files.tables for name in table.columns)
    return [name for name in columns if run_stem(name) == spec.casefold()] or names_in(spec)


def _with_turns(files: DataFiles, judge_tables: Sequence[Table]) -> DataFiles:
    """Add the turns that `detect` leaves beside its verdicts, which say whose each item is."""
    for verdicts in filter(holds_verdicts, [*files.tables, *judge_tables]):
        if not (path := turns_beside(verdicts.path)).is_file():
            continue
        turns = files.read(path)
        others = [table for table in files.tables if table is not turns]
        files = replace(files, tables=(*others, replace(turns, holds_labels=False)))
        people = set(turns.columns.get("person", ()))
        if not files.options.cluster and len(people) > 1 and "" not in people:
            note = f"Inferred --cluster person, from {path.name}."
            files = replace(files, notes=(*files.notes, note)).with_options(cluster="person")
    return files


def _with_gold_set_design(files: DataFiles, *, has_judge: bool) -> DataFiles:
    """Keep to a gold set's own raters and strata, and add the items that its labels stand for.

    Labels in the pool's own file were not drawn by the gold set's design, so they are ignored. So
    is any column of strata there, since the gold set's strata give the chances of selection.
    """
    if not (folder := files.folder):
        return files
    tables = []
    for table in files.tables:
        if table.path == folder.path / "ratings.csv" and "rater_role" in table.columns:
            roles = dict(zip(table.columns["rater"], table.columns["rater_role"], strict=True))
            raters = tuple(name for name, role in roles.items() if role in ("human", "reference"))
            if has_judge and not files.options.raters:
                files = files.with_options(raters=raters)
        if table.path.name != "design.csv" and (own := table.find("stratum")):
            table = replace(table, columns={n: c for n, c in table.columns.items() if n != own})
        tables.append(table)
    for path, frame in folder.frames.items():
        items = {"item": text_array(frame.index[frame["chance"] > 0])}
        tables.append(Table(path=path, columns=items, place=str, key=("item",), holds_labels=False))
    return replace(files, tables=tuple(tables))


def _check_design(dataset: Dataset) -> None:
    """Refuse a pool that holds only flagged items, or whose strata have unknown sizes."""
    design, options = dataset.design, dataset.files.options
    if (judge := design.flagged_by) and not (dataset.ratings.raters[judge].codes == 0).any():
        raise _cannot_correct(
            f"there are only items that {judge} flagged",
            "Add the others, with some labels (or pass --not-only-flagged if there are none)",
        )
    if options.cluster and options.systems[1:] and design.clusters is not None:
        dataset.joined.required(options.cluster, "a leaderboard of votes", design.clusters < 0)
    sized_by_rows = "weight" not in design.columns and dataset.stratum_names is None
    strata = design.strata
    if options.stratum and sized_by_rows and strata is not None and (strata < 0).any():
        item = int(np.argmin(strata))
        raise InputError(
            f"item {quote(dataset.joined.items[item])} has no {options.stratum}, so the strata's "
            "sizes are not known",
            f"Give every item its {options.stratum}, or pass --weight",
            where=dataset.joined.column(options.stratum, "--stratum").where(item),
        )


def _cannot_correct(problem: str, remedy: str) -> InputError:
    return InputError(
        f"{problem}, so no rate can be corrected", f"{remedy}. Until then, agree gives precision"
    )


def _check_one_judge(judges: Sequence[str], *, named: int) -> None:
    if not judges:
        raise InputError("no judge was recognised", "Name its column or file with --judge")
    if len(judges) > named and len(set(map(run_stem, judges))) > 1:
        raise InputError(
            f"there are several judges ({listing(judges)})",
            "Choose one with --judge, or list one judge's repeated runs as --judge A,B,C",
        )


def group_pool(dataset: Dataset) -> GroupedPool:
    """Give each item its mean verdict and its label, and divide the items by --by."""
    options, ratings, design = dataset.files.options, _numeric_ratings(dataset), dataset.design
    systems, runs = dataset.systems, list(ratings.having("judge").values())
    scorer = SystemScorer(systems, ratings, design) if systems else None
    if scorer:
        ratings, design = scorer.numeric, scorer.design
    verdicts, answers = ratings.mean_of(runs)
    if design.in_sample.all():
        design = replace(design, pool_weights=design.weights)
    pool = Pool.of(
        ratings, verdicts, scorer.labels if scorer else ratings.reference_labels(), design
    )
    if systems and systems.is_pairwise:  # Each vote is a grade: a loss, a tie or a win.
        pool = replace(pool, form="grades", span=RATE)
    pool, kept, warnings = _check_population(pool, dataset)
    if dataset.not_applicable():
        pool, kept, warning = _where_applicable(pool, kept, dataset)
        warnings += warning
    if options.split != "all":
        pool, kept = _in_split(pool, kept, dataset, options.split)
    members: Iterable[tuple[str | None, Ints]] = [(None, np.flatnonzero(kept))]
    prompts = None
    if options.by:
        names = _group_names(dataset.joined, options.by, design.in_sample, kept)
        members = _members(names, kept)
        prompts = (
            systems.prompts
            if systems
            else shared_prompts(dataset.joined.items, [np.where(kept, names, "")])
        )
    pairing = np.arange(pool.size) if prompts is None else prompts
    groups = [
        Group(name, pool.domain(items), pairing[items], answers[items] / len(runs))
        for name, items in members
    ]
    failures: Counter[Status] = Counter()
    for run in ratings.take(kept).having("judge").values():
        failures.update(run.failures())
    expected = int(kept.sum()) * len(runs)
    missing = expected - int(answers[kept].sum()) - failures.total()
    expected -= failures.pop("not_applicable", 0)
    judgements = JudgementCounts(expected=expected, failures=dict(failures), missing=missing)
    votes = None
    if systems and systems.is_pairwise:
        votes = SystemScorer(systems.take(kept), dataset.ratings.take(kept), groups[0].pool.design)
    return GroupedPool(groups, judgements, [*dataset.warnings, *warnings], votes)


def _numeric_ratings(dataset: Dataset) -> Ratings:
    """Return the ratings on a scale that has a mean: a graded one, or one with a positive level."""
    ratings = dataset.ratings
    if dataset.systems and dataset.systems.is_pairwise:
        return ratings
    if dataset.positive:
        return ratings.binary(dataset.positive)
    if not (ratings.scale.has_positive or ratings.scale.graded):
        if not ratings.scale.levels:
            raise InputError("every judgement failed", "Mend the judge, and run it again")
        raise InputError(
            f"it is not known which of the levels ({listing(ratings.scale.levels)}) to count",
            "Name it with --positive, or for a mean pass --scale ordinal and --levels in order",
        )
    return ratings


def _check_population(pool: Pool, dataset: Dataset) -> tuple[Pool, Mask, list[str]]:
    """Return the pool, the items of it that count, and a warning if the labels are of another.

    If the judge saw only the labelled items, then those, as weighted, stand for the population.
    """
    labelled, is_weighted = pool.labelled, bool(dataset.files.options.weight)
    drawn_from = 0 if is_weighted else population_size(dataset) or 0
    kept, warnings = np.ones(pool.size, dtype=bool), []
    declined = dataset.ratings.not_applicable_for("reference", "adjudicated")
    if labelled.any() and not dataset.ratings.rated_by("judge")[~(labelled | declined)].any():
        if not (labelled | declined).all() or is_weighted or drawn_from > pool.size:
            warnings.append(
                "The judge has verdicts only on labelled items, so it adds nothing to the labels. "
                "Pass its verdicts on the whole pool as --judge FILE."
            )
        kept = labelled
        pool = replace(pool, design=replace(pool.design, pool_weights=pool.label_weights))
    elif drawn_from and abs(drawn_from / pool.size - 1) > _SIZE_TOLERANCE:
        warnings.append(
            f"The labels were drawn from {drawn_from:,.0f} items, and there are "
            f"{pool.size:,} here. The correction holds only if the judge errs alike on both."
        )
    elif "weight" in pool.design.columns and pool.cells.is_unlike_pool():
        warnings.append(
            "The labelled items, weighted as declared, have other verdicts than these items. The "
            "labels' own figure is for the population that the weights stand for."
        )
    return pool, kept, warnings


def _where_applicable(pool: Pool, kept: Mask, dataset: Dataset) -> tuple[Pool, Mask, list[str]]:
    """Keep to the items to which the question applies: the reference says which, or else the judge.

    Where the two often differ on that, the judge's items are of another population than the labels,
    and would bias the correction. The labelled items then stand alone.
    """
    ratings = dataset.ratings
    by_judge = ratings.not_applicable_for("judge") & ~pool.judged
    by_reference = ratings.not_applicable_for("reference", "adjudicated") & ~pool.labelled
    differ = int((by_reference & pool.judged).sum() + (by_judge & pool.labelled).sum())
    sampled = int((by_reference | pool.labelled).sum())
    if differ <= _APPLICABILITY_TOLERANCE * sampled:
        applies = kept & ~by_reference & (pool.labelled | ~by_judge)
        if not applies.any():
            raise InputError("the question applies to no item", "Leave it out with --criteria")
        return pool, applies, []
    warning = (
        f"On {differ:,} of {plural(sampled, 'item')}, the judge and the labels differ on whether "
        "the question applies. So these figures are from the labelled items alone."
    )
    design = replace(pool.design, pool_weights=pool.label_weights)
    return replace(pool, design=design), kept & pool.labelled, [warning]


def _in_split(pool: Pool, kept: Mask, dataset: Dataset, split: str) -> tuple[Pool, Mask]:
    """Keep to a split. If only labelled items have one, it chooses labels and the pool stays."""
    has_split = dataset.joined.column("split", "--split").values.astype(bool) & kept
    inside = np.zeros(pool.size, dtype=bool)
    inside[has_split] = replace(dataset, kept=has_split).in_split(split)
    if has_split[kept].all():
        return pool, inside
    design = replace(pool.design, strata=None)
    return replace(pool, labels=np.where(inside, pool.labels, np.nan), design=design), kept


def _group_names(joined: JoinedTables, by: str, sampled: Mask, kept: Mask) -> Texts:
    """Return each item's group. Blank is one, unless just the unlabelled items are blank."""
    column = joined.column(by, "--by")
    blank = ~column.values.astype(bool)
    only_in_sample = blank[~sampled].all() and not blank[sampled].any()
    unknown = blank if only_in_sample else pd.isna(column.values)
    if (item := first(np.flatnonzero(kept & unknown))) is not None:
        raise InputError(
            f"item {quote(joined.items[item])} has no {by}, which --by needs",
            "Add a file that gives it for every item, labelled or not",
            where=column.where(item),
        )
    return np.where(blank, "(blank)", column.values)


def _members(names: Texts, kept: Mask) -> Iterator[tuple[str, Ints]]:
    """Yield each group's name and the positions of its items, in order of first appearance."""
    items = np.flatnonzero(kept)
    codes, distinct = pd.factorize(names[kept])
    if len(distinct) > MAX_GROUPS:
        raise InputError(
            f"--by makes {len(distinct):,} groups, and the limit is {MAX_GROUPS}",
            "Choose a column with fewer values",
        )
    for name, positions in zip(distinct, positions_by(codes, len(distinct)), strict=True):
        yield name, items[positions]
