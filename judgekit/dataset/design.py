"""Deciding how the labelled items were drawn. `agree`, `gate` and `estimate` all read the result.

`decide_design` takes three steps:

1. It reads the clusters, strata and weights that the user or a gold set declares.
2. It asks whether only a detector's flags were checked, which no weights can make up for.
3. It tests whether the labels were drawn by verdict, and if so weights them back to the pool.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.agreement.selection import FAILED, MAX_CLASSES, UNASKED, VerdictCells, verdict_classes
from judgekit.data.arrays import Floats, Ints, Mask, Texts, first, sum_by
from judgekit.data.design import SamplingDesign, constant_within, purpose
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Ratings
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.heuristics import cluster_rank
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.layout import normalise_ids
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.pool import take_census
from judgekit.formats.read import read
from judgekit.formats.table import Table, map_distinct, normalise_name, text_array

NO_VERDICT = "(no verdict)"
#: How near the sum of the weights must come to the number of rows, for the rows to be the pool.
_SAME_SIZE = 0.02
#: How seldom a random sample would hold only flagged items, for a sample to be called flags alone.
_BY_CHANCE = 1e-3
#: A sample of which nothing else is known is all flags, if more than this is truly positive.
_ALL_FLAGS = 0.9
_OF_A_DETECTOR = re.compile("detect|flag", re.IGNORECASE)
_DESIGN_COLUMNS = {
    "weight": ("weight", "sampleweight", "samplingweight", "w"),
    "stratum": ("stratum", "strata"),
}
_BY_ROWS = (
    "Each stratum is weighted by its number of rows, labelled or not. "
    "If it stands for more than that, pass --weight."
)


def decide_design(dataset: Dataset, own_tables: Collection[Table], *, by_verdict: bool) -> Dataset:
    """Return the dataset with its design, and with notes on whatever was inferred.

    ``own_tables`` are those that are not a judge's, and ``by_verdict`` is ``--stratum verdict``.
    """
    folder = dataset.files.folder
    dataset = _with_declared_design(dataset)
    if dataset.ratings.rated_by("reference", "adjudicated").any():
        is_counted = folder is not None and folder.census is not None
        dataset = _with_unchecked(dataset) if is_counted else _with_only_flags(dataset)
        if not dataset.design.flagged_by:
            dataset = _tested_against_pool(dataset, own_tables, by_verdict=by_verdict)
        if not is_counted and dataset.ratings.scale.has_positive:
            return replace(dataset, census=_census_of_rows(dataset))
    return replace(dataset, census=folder.census if folder else None)


def _noted(dataset: Dataset, *, note: str = "", warning: str = "", **design: object) -> Dataset:
    """The dataset with these changes to its design, and a note or a warning on them."""
    return replace(
        dataset,
        design=replace(dataset.design, **design),  # type: ignore[arg-type]
        notes=[*dataset.notes, *filter(None, [note])],
        warnings=[*filter(None, [warning]), *dataset.warnings],
    )


# Step 1: what is declared


def _with_declared_design(dataset: Dataset) -> Dataset:
    joined, options, sampled = dataset.joined, dataset.files.options, dataset.design.in_sample
    columns = {"cluster": options.cluster, "stratum": options.stratum}
    columns["weight"] = _weight_column(dataset)
    dataset = _noted(dataset, columns={part: name for part, name in columns.items() if name})
    if cluster := options.cluster:
        ids = set(joined.required(cluster, "--cluster", sampled))
        note = f"Some values of {cluster} differ only in case; they count apart."
        dataset = _noted(
            dataset,
            note=note if len({name.casefold() for name in ids}) < len(ids) else "",
            clusters=_codes(_clusters_of_pool(joined, cluster, sampled)),
            clusters_are_people=cluster_rank(cluster) == 0 and "cluster" not in cluster,
        )
    weights = _declared_weights(dataset)
    strata = _declared_strata(joined, options.stratum, sampled) if options.stratum else None
    if strata is not None and weights is None:
        per_label = np.bincount(strata[strata >= 0]) / np.bincount(strata[sampled])
        dataset, weights = _noted(dataset, note=_BY_ROWS), per_label[strata] * sampled
    elif weights is not None and (sizes := _pool_weights(dataset)) is not None:
        # The labelled rows are a second phase: a random part of each stratum of a weighted sample.
        phase = np.zeros(len(sizes), np.intp) if strata is None or (strata < 0).any() else strata
        weights = weights * (sum_by(phase, sizes) / sum_by(phase, weights))[phase]
        note = (
            f"Every row has a {options.weight}, so the rows were taken as a weighted sample, and "
            "the labelled ones as a random part of it. If it is for labels alone, blank the rest."
        )
        dataset = _noted(dataset, note=note, pool_weights=sizes)
    if weights is not None and np.ptp(weights[sampled]) == 0:
        weights = None
    return _noted(dataset, strata=strata, weights=weights)


def _weight_column(dataset: Dataset) -> str | None:
    folder = dataset.files.folder
    return dataset.files.options.weight or (folder.inclusion if folder else None)


def _declared_weights(dataset: Dataset) -> Floats | None:
    """The weights in the user's column, or those that a gold set's chances of inclusion give."""
    if not (name := _weight_column(dataset)):
        return None
    joined, sampled = dataset.joined, dataset.design.in_sample
    are_chances = not dataset.files.options.weight
    cells = joined.required(name, "weighting", sampled)
    values, most = map_distinct(parse_number, cells, float), 1 if are_chances else np.inf
    if (at := first(np.flatnonzero(~((values > 0) & (values <= most))))) is not None:
        raise InputError(
            f"the {name} {quote(cells[at])} is not a number above 0"
            + (" and at most 1" if are_chances else ""),
            "Mend it (with no thousands separator), or remove the item",
            where=joined.column(name, "weighting").where(np.flatnonzero(sampled)[at]),
        )
    weights = np.zeros(len(sampled))
    weights[sampled] = 1 / values if are_chances else values
    return weights


def population_size(dataset: Dataset) -> float | None:
    """How many items the declared weights stand for, if there are any."""
    weights = _declared_weights(dataset)
    return None if weights is None else float(weights.sum())


def stands_for(dataset: Dataset, items: int) -> bool:
    """Whether the declared weights are those of a sample from so many unweighted items."""
    population = population_size(dataset)
    if population is None or dataset.design.pool_weights is not None:
        return False
    return abs(population - items) <= _SAME_SIZE * items


def _pool_weights(dataset: Dataset) -> Floats | None:
    """Every row's weight, if the weights are those of the rows and not of the labelled sample."""
    name, sampled = dataset.files.options.weight, dataset.design.in_sample
    if not name or sampled.all():
        return None
    cells = dataset.joined.column(name, "weighting").values
    weights: Floats = map_distinct(parse_number, cells, float)
    if not (weights > 0).all() or np.ptp(weights) == 0:
        return None
    if abs(weights[sampled].sum() / len(weights) - 1) < _SAME_SIZE:
        return None
    chances = 1 / weights  # The log-likelihood ratio of being drawn by these, against at random.
    return weights if np.log(chances[sampled] / chances.mean()).sum() < 0 else None


def _declared_strata(joined: JoinedTables, name: str, sampled: Mask) -> Ints | None:
    """Each item's stratum, unless there is only one."""
    joined.required(name, "--stratum", sampled)
    column = joined.column(name, "--stratum")
    strata = _codes(column.values)
    unlabelled = (strata >= 0) & np.isin(strata, strata[sampled], invert=True)
    if (item := first(np.flatnonzero(unlabelled))) is not None:
        raise InputError(
            f"the stratum {quote(column.values[item])} has no labelled item to speak for it",
            "Label some of its items. If only flagged items were checked, leave out --stratum",
            where=column.where(item),
        )
    return strata if strata.max() > 0 else None


def _clusters_of_pool(joined: JoinedTables, name: str, sampled: Mask) -> Texts:
    """Each item's cluster, even if a gold set and its pool have different names for the column.

    The pool's column is the one that agrees with the gold set's on every labelled item.
    """
    clusters = joined.column(name, "--cluster").values
    for table, items in () if clusters.astype(bool).all() else joined.item_of.items():
        rows = np.flatnonzero((items >= 0) & sampled[items])
        for cells in table.columns.values() if 0 < len(rows) < len(items) else ():
            if (normalise_ids(cells[rows]) == clusters[items[rows]]).all():
                lacking = np.flatnonzero((items >= 0) & ~clusters[items].astype(bool))
                clusters[items[lacking]] = normalise_ids(cells[lacking])
    return clusters


def _codes(values: Texts) -> Ints:
    """Number the values in sorted order. A blank is -1."""
    codes: Ints = pd.factorize(np.where(values.astype(bool), values, np.array(None)), sort=True)[0]
    return codes


# Step 2: a sample of only the items that a detector flagged


def _with_unchecked(dataset: Dataset) -> Dataset:
    """Allow for a gold set whose rounds could not draw some items, such as a judge's negatives."""
    files, folder = dataset.files, dataset.files.folder
    if not (folder and folder.unchecked):
        return dataset
    for name, path in files.recorded.items() if folder.card.scale == "binary" else ():
        columns = read(path).columns
        if set(columns.get("label", ())) == {folder.card.levels[1]}:
            fingerprint = columns.get("fingerprint", [""])[0] or None
            return _noted(dataset, flagged_by=name, flagged_by_fingerprint=fingerprint)
    lost = f"the {folder.unchecked:,} items that had no chance of a label"
    return _noted(dataset, warning=f"No figure speaks for {lost}.")


def _with_only_flags(dataset: Dataset) -> Dataset:
    judge, warning = _only_flags_of(
        dataset.ratings, dataset.design.in_sample, dataset.files.options.only_flagged
    )
    dataset = _noted(dataset, warning=warning, flagged_by=judge)
    return replace(dataset, stratum_names=_in_words(dataset.ratings, [judge])) if judge else dataset


def _only_flags_of(
    ratings: Ratings, labelled: Mask, declared: bool | None
) -> tuple[str | None, str]:
    """The judge whose positive verdicts are all that was checked, if any; and any doubt of that."""
    judges = ratings.having("judge") if ratings.scale.has_positive else {}
    for name, judge in judges.items() if declared is not False else ():
        checked, verdicts = judge.codes[labelled[judge.items] & judge.ok], judge.codes[judge.ok]
        if not (len(checked) and checked.all()):
            continue
        if declared or verdicts.mean() ** len(checked) < _BY_CHANCE:
            return name, ""
        if len(judges) > 1 or not verdicts.all():
            continue
        constant = f"{name} says {ratings.scale.levels[1]} on every item."
        labels = [
            r.codes[labelled[r.items] & r.ok] for r in ratings.raters.values() if r is not judge
        ]
        if _OF_A_DETECTOR.search(name) or _ALL_FLAGS < np.concatenate(labels).mean() < 1:
            return name, (
                f"{constant} It was taken that only its flags were checked. If it says so of "
                "everything, pass --not-only-flagged."
            )
        return None, (
            f"{constant} If only its flags were checked, recall is unknown: pass --only-flagged."
        )
    if declared:
        raise InputError(
            "--only-flagged needs a judge that gave every labelled item the positive level",
            "Name the judge with --judge and the level with --positive, or leave the flag out",
        )
    return None, ""


# Step 3: a sample drawn by verdict


def _tested_against_pool(
    dataset: Dataset, own_tables: Collection[Table], *, by_verdict: bool
) -> Dataset:
    if not (judges := _judges_of_pool(dataset)):
        return dataset
    classes = _classes(dataset.ratings, judges)
    cells = VerdictCells(classes, dataset.design, _groups(dataset, classes))
    if population := population_size(dataset):
        # Declared weights are believed. Only those that stand for this very pool can be tested.
        is_of_pool = abs(population / cells.pool.sum() - 1) <= _SAME_SIZE
        if (is_of_pool or dataset.design.pool_weights is not None) and cells.is_unlike_pool():
            dataset = _weighted_unasked(dataset, cells, judges)
    elif by_verdict:
        dataset = _weighted(dataset, cells, judges)
    elif dataset.files.options.stratum:
        dataset = _with_strata_checked(dataset, cells, judges)
    elif cells.is_unlike_pool():
        listed = np.concatenate(
            [np.arange(0), *map(dataset.joined.item_of.__getitem__, own_tables)]
        )
        is_listed = np.isin(np.flatnonzero(cells.pool), listed).all()
        dataset = _weighted_unasked(dataset, cells, judges, is_pool=bool(is_listed))
    return _noted(dataset, by_cluster=replace(cells, design=dataset.design).is_cluster_sampled())


def _with_strata_checked(dataset: Dataset, cells: VerdictCells, judges: list[str]) -> Dataset:
    """Check that each declared stratum's number of rows can stand for its size in the pool."""
    design, name = dataset.design, dataset.files.options.stratum or ""
    has_unnamed = (cells.pool & ~dataset.joined.column(name, "").values.astype(bool)).any()
    if _strata_are_verdicts(design, cells):
        if has_unnamed:
            dataset = replace(dataset, notes=[note for note in dataset.notes if note != _BY_ROWS])
            undeclared = replace(design, strata=None, weights=None)
            return _weighted(dataset, replace(cells, design=undeclared), judges)
        if design.in_sample.all():
            return _noted(
                dataset,
                unresolved="the strata follow the verdicts, and their sizes in the pool are not "
                "known; pass --weight, or if these are all the items leave out --stratum",
            )
    if not cells.is_unlike_pool():
        return dataset
    if not has_unnamed:
        return _weighted_unasked(dataset, cells, judges)
    return _noted(
        dataset,
        unresolved=f"some items have no {name}, so the strata's sizes are not known; give every "
        "item one, or pass --weight",
    )


def _strata_are_verdicts(design: SamplingDesign, cells: VerdictCells) -> bool:
    """Whether the declared strata are the verdicts under another name."""
    sampled = cells.cell[design.in_sample]
    judged = design.in_sample & cells.judged
    if design.strata is None or len(sampled) < 4 * len(set(sampled)) or not judged.any():
        return False
    return bool(constant_within(cells.cell[judged], design.strata[judged]).all())


def _weighted(dataset: Dataset, cells: VerdictCells, judges: list[str]) -> Dataset:
    if not cells.covers_pool():
        cells = _by_mean_verdict(dataset, cells) or cells
    names = _in_words(dataset.ratings, judges) if cells.design.strata is None else None
    dataset = replace(dataset, design=cells.post_stratified(), stratum_names=names)
    if cells.covers_pool():
        return dataset
    return _noted(
        dataset,
        unresolved="the labelled items were chosen by verdict, and some verdicts have no label to "
        "speak for them; label some items of every kind",
    )


def _weighted_unasked(
    dataset: Dataset, cells: VerdictCells, judges: list[str], *, is_pool: bool = True
) -> Dataset:
    """Post-stratify by verdict though no flag asked for that, and warn of it.

    Unlabelled rows in the table of labels are plainly the pool. Rows that only a judge's own file
    has may not be (``is_pool`` is false), and then no decision is made.
    """
    dataset = _weighted(dataset, cells, judges)
    if dataset.design.unresolved:
        return dataset
    warning = (
        "The labelled items have other verdicts than a random sample would, so they were weighted "
        f"back to all {cells.pool.sum():,} items by verdict."
    )
    if is_pool:
        return _noted(dataset, warning=f"{warning} If that is wrong, pass --stratum or --weight.")
    return _noted(
        dataset,
        warning=warning,
        unresolved="it is not known whether the labelled items were drawn by verdict from all that "
        "were judged; if so pass --stratum verdict, and if not remove the other items' verdicts",
    )


def _by_mean_verdict(dataset: Dataset, cells: VerdictCells) -> VerdictCells | None:
    """Coarser cells for many judges or repeated runs, if those account for the whole sample."""
    scale = dataset.ratings.scale
    if len(cells.classes) == 1 or not (scale.graded or scale.has_positive):
        return None
    mean = np.where(cells.classes >= 0, cells.classes, 0).sum(axis=0) / len(cells.classes)
    classes = np.where(cells.judged, np.rint(mean).astype(np.intp), cells.classes.min(axis=0))
    coarse = replace(
        cells, classes=np.where(cells.pool, np.maximum(classes, FAILED), UNASKED)[None]
    )
    fits = not replace(cells, design=coarse.post_stratified()).is_unlike_pool()
    return coarse if fits and coarse.covers_pool() else None


def _judges_of_pool(dataset: Dataset) -> list[str]:
    """The judges that judged the unlabelled items or, if none did, all of them."""
    judges, sampled = dataset.ratings.having("judge"), dataset.design.in_sample
    beyond = {name: int((~sampled[judge.items]).sum()) for name, judge in judges.items()}
    return [name for name in judges if 2 * beyond[name] >= max(beyond.values())]


def _classes(ratings: Ratings, judges: list[str]) -> Ints:
    classes = np.full((len(judges), len(ratings.items)), UNASKED)
    for row, name in zip(classes, judges, strict=True):
        judge = ratings.raters[name]
        row[judge.items] = np.maximum(judge.codes, FAILED)
        if _is_banded(ratings):
            row[judge.items] = verdict_classes(np.where(judge.ok, judge.codes, np.nan))
    return classes


def _is_banded(ratings: Ratings) -> bool:
    """Whether there are too many grades for each to be a class of its own."""
    return ratings.scale.graded and len(ratings.values) > MAX_CLASSES


def _groups(dataset: Dataset, classes: Ints) -> Ints | None:
    """The groups that are reported apart: by --by, and by system or pair of systems.

    Each way of dividing the items counts only if those that have no label are divided too.
    """
    unlabelled = (classes != UNASKED).any(axis=0) & ~dataset.design.in_sample
    divisions = []
    if by := dataset.files.options.by:
        values = dataset.joined.column(by, "--by").values
        if not pd.isna(values[unlabelled]).any() and values[unlabelled].astype(bool).any():
            divisions.append(_codes(values))
    if dataset.systems and (dataset.systems.codes[0, unlabelled] >= 0).any():
        divisions += list(dataset.systems.codes)
    groups = np.zeros(len(unlabelled), dtype=np.intp)
    for codes in divisions:
        groups = pd.factorize(groups * (codes.max() + 2) + codes + 1)[0]
    return groups if divisions else None


def _in_words(ratings: Ratings, judges: list[str]) -> Texts:
    """Each item's verdicts, as the name of a stratum."""
    classes = np.maximum(_classes(ratings, judges), FAILED)
    name = "band {}".format if _is_banded(ratings) else ratings.label
    words = text_array([*map(name, range(classes.max() + 1)), NO_VERDICT])
    parts = (f"{judge}=" + words[own] for judge, own in zip(judges, classes, strict=True))
    return text_array(map(", ".join, zip(*parts, strict=True)))


# What else the columns say of the pool


def _census_of_rows(dataset: Dataset) -> pd.DataFrame | None:
    """The census of the rows, if they are the pool and a figure may need it."""
    joined, design, cluster = dataset.joined, dataset.design, dataset.files.options.cluster
    session, unchecked = sessions(joined), np.zeros(design.size, dtype=bool)
    if design.flagged_by:
        judge = dataset.ratings.raters[design.flagged_by]
        unchecked = ~np.isin(np.arange(design.size), judge.items[judge.codes == 1])
        if not unchecked.any():
            return None
    elif session is None and design.weights is None:
        return None
    population = population_size(dataset)
    if population and abs(population / (~unchecked).sum() - 1) > _SAME_SIZE:
        return None
    people: Texts | str = ""
    if cluster:
        people = joined.column(cluster, "--cluster").values
    elif session is not None and (suspect := person_column(joined, np.ones_like(unchecked), ())):
        people = suspect[1]  # Each person's sessions may be numbered from one.
    return take_census(pd.DataFrame({"unchecked": unchecked, "person": people, "session": session}))


def sessions(joined: JoinedTables) -> Texts | None:
    """Each item's session, if a column gives one for all of them."""
    for name in filter(joined.has, ("session", "session_id")):
        try:
            values = joined.column(name, "").values
        except InputError:  # It varies within an item, so it is the rater's session.
            continue
        if values.astype(bool).all():
            return values
    return None


def person_column(
    joined: JoinedTables, items: Mask, taken: Collection[str]
) -> tuple[str, Texts] | None:
    """A column that seems to say whose item each is, and that groups them; with its values."""
    ranks = {name: cluster_rank(name) for name in joined.column_names() if name not in taken}
    for name in sorted((n for n in ranks if ranks[n] is not None), key=lambda n: ranks[n] or 0):
        try:
            values = joined.column(name, "").values[items]
        except InputError:  # It varies within an item, so it describes the rater instead.
            continue
        if 1 < len(set(filter(None, values))) < np.count_nonzero(values):
            return name, values
    return None


def unused_design_columns(joined: JoinedTables, options: TableOptions) -> list[str]:
    """A warning for each column that looks like part of the design and was not used."""
    return [
        f"The column {quote(name)} was not used. If it is part of the design, pass --{flag} {name}."
        for flag, spellings in _DESIGN_COLUMNS.items()
        for name in joined.column_names()
        if normalise_name(name) in spellings and not getattr(options, flag)
    ]


def purposive_strata(joined: JoinedTables, options: TableOptions) -> dict[str, Mask]:
    """The strata that were gathered on purpose: those that --apart names, or whose names say so."""
    column = options.stratum or "stratum"
    if not (options.stratum or options.apart or _names_a_purpose(joined, column)):
        return {}
    strata = joined.column(column, "--stratum").values
    which, values = pd.factorize(strata, use_na_sentinel=False)
    names = [value if isinstance(value, str) else "" for value in values]
    if unknown := [name for name in options.apart if fold(name) not in map(fold, names)]:
        raise InputError(
            f"--apart names {quote(unknown[0])}, which is no stratum",
            choose_from(unknown[0], names),
        )
    groups = np.array([purposive_name(name, options) for name in names])
    return {str(name): (groups == name)[which] for name in sorted(set(groups) - {""})}


def purposive_name(stratum: str, options: TableOptions) -> str:
    """The name under which a stratum is reported apart, or "" for one that was sampled."""
    return stratum if fold(stratum) in map(fold, options.apart) else purpose(stratum) or ""


def _names_a_purpose(joined: JoinedTables, column: str) -> bool:
    tables = (table for table in joined.item_of if table.find(column))
    return any(purpose(cell) for t in tables for cell in set(t.cells(column)))
