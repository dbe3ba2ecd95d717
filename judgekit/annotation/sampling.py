"""Stratified sampling with known inclusion probabilities, and assignment to annotators."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.agreement.verdict_strata import DISAGREEMENT_SHARE
from judgekit.annotation.options import SampleOptions, TeamOptions
from judgekit.annotation.pool import Pool
from judgekit.annotation.rounds import Item, Round
from judgekit.annotation.verdicts import PoolJudge, PoolVerdicts
from judgekit.data.arrays import Floats, Ints, Mask, Texts, sum_by
from judgekit.data.design import purpose
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.data.scale import Scale, fold
from judgekit.dataset.design import NO_VERDICT
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.table import text_array

#: The share of a judge's negatives, those with the highest scores, that form their own stratum.
_NEAR_MISSES = 0.1
DEFAULT_SIZE = 100
#: A stratum's variance cannot be estimated from fewer items.
MIN_PER_STRATUM = 2
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True, eq=False)
class Stratifier:
    """A stratification variable, with its value for every item of the pool."""

    name: str
    values: Texts
    #: Suffixes that subdivide some values. The bands of a value share its allocation.
    bands: Texts | None = None


def by_verdict(judge: PoolVerdicts, items: Texts, scale: Scale, *, by_score: bool) -> Stratifier:
    """Stratify by a judge's verdict.

    With ``by_score``, the negatives that score highest form a band of their own, since false
    negatives are concentrated there.
    """
    verdicts = [judge.by_item.get(item) for item in items]
    labels = text_array((verdict and verdict.label) or NO_VERDICT for verdict in verdicts)
    scores = np.array([verdict and verdict.score for verdict in verdicts], dtype=float)
    negative = (labels == scale.levels[0]) & ~np.isnan(scores)
    if not (by_score and scale.has_positive and negative.any()):
        return Stratifier(judge.name, labels)
    near = negative & (scores > np.quantile(scores[negative], 1 - _NEAR_MISSES))
    return Stratifier(judge.name, labels, np.where(near, " (high score)", "").astype(object))


def by_change(
    baseline: Stratifier, candidate: Stratifier, scale: Scale
) -> tuple[list[Stratifier], Mask]:
    """Stratify by how two judges differ. Also return the items on which they disagree."""
    old, new = (
        pd.Index(scale.levels).get_indexer(pd.Index(j.values)) for j in (baseline, candidate)
    )
    judged = (old >= 0) & (new >= 0)
    if len(scale.levels) == 2:
        return [
            Stratifier(each.name, np.where(judged, each.values, NO_VERDICT))
            for each in (baseline, candidate)
        ], judged & (old != new)
    words = text_array(["same", "higher", "lower"] if scale.graded else ["same", "other", "other"])
    change = np.where(judged, words[np.sign(new - old)], NO_VERDICT)
    return [Stratifier(candidate.name, change)], judged & (old != new)


def by_criterion_changed(
    baseline: PoolJudge, candidate: PoolJudge, items: Texts
) -> tuple[list[Stratifier], Mask]:
    """Stratify by the criterion on which two judges differ. Also mark the items that differ.

    An item on which they differ in several goes to the criterion with the fewest differences, so
    that every criterion's differences are sampled.
    """
    differing, failed = {}, np.zeros(len(items), dtype=bool)
    for name in baseline.questions:
        old, new = (_answers(judge.questions[name], items) for judge in (baseline, candidate))
        judged = (old != NO_VERDICT) & (new != NO_VERDICT)
        differing[name], failed = judged & (old != new), failed | ~judged
    change = np.where(failed, NO_VERDICT, "same").astype(object)
    for name in sorted(differing, key=lambda name: -differing[name].sum()):
        change[differing[name]] = f"differs on {name}"
    return [Stratifier(candidate.name, change)], np.logical_or.reduce(list(differing.values()))


def _answers(judge: PoolVerdicts, items: Texts) -> Texts:
    answers = {
        item: NOT_APPLICABLE if verdict.status == "not_applicable" else verdict.label
        for item, verdict in judge.by_item.items()
    }
    return text_array(answers.get(item) or NO_VERDICT for item in items)


class Strata:
    """The cross-classification of the sampling frame by several stratifiers."""

    def __init__(self, stratifiers: Sequence[Stratifier], in_frame: Mask) -> None:
        names = groups = np.full(in_frame.sum(), "" if stratifiers else "all", dtype=object)
        for at, stratifier in enumerate(stratifiers):
            part = (", " if at else "") + stratifier.name + "=" + stratifier.values[in_frame]
            groups = groups + part
            names = names + part + ("" if stratifier.bands is None else stratifier.bands[in_frame])
        self.codes, self.names = pd.factorize(names, sort=True)
        first = np.unique(self.codes, return_index=True)[1]
        self._groups = pd.factorize(groups[first])[0]
        self._parts = [
            (stratifier.name, stratifier.values[in_frame][first]) for stratifier in stratifiers
        ]

    def equal(self, capacity: Ints, size: int) -> Floats:
        """Return one share for each value, split evenly among its bands as capacity allows."""
        shares, bands = np.ones(len(capacity)), np.bincount(self._groups)
        for group in np.flatnonzero(bands > 1):
            own = self._groups == group
            part = min(
                max(size // len(bands) // own.sum(), MIN_PER_STRATUM) * own.sum(),
                capacity[own].sum(),
            )
            shares[own] = allocate(capacity[own], shares[own], part) / max(part, 1)
        return shares

    def proportional(self) -> Floats:
        """Return shares in proportion to the sizes of the strata."""
        return np.bincount(self.codes).astype(float)

    def favouring(self, favoured: Mask) -> Floats:
        """Return shares that give the favoured items' strata `DISAGREEMENT_SHARE` in all.

        Within the favoured strata, and within the rest, the shares are proportional to size.
        """
        side, sizes = (np.bincount(self.codes, favoured) > 0).astype(np.intp), self.proportional()
        shares: Floats = sizes / np.bincount(side, sizes)[side]
        return shares * np.where(side, DISAGREEMENT_SHARE, 1 - DISAGREEMENT_SHARE)

    def requested_counts(self, wanted: Mapping[str, int], capacity: Ints) -> Ints:
        """Return the counts that ``--take`` asks for. A key is a stratum or one value in it."""
        counts, named = np.zeros_like(capacity), np.zeros_like(capacity)
        for key, size in wanted.items():
            matches = self._named_by(fold(key))
            if not matches.any():
                raise InputError(
                    f"--take names {quote(key)}, which is no stratum",
                    f"The strata are: {listing(self.names, between='; ')}",
                )
            if size := min(size, capacity[matches].sum()):
                counts[matches] = allocate(capacity[matches], np.ones(matches.sum()), size)
            named += matches
        if (misnamed := self.names[(named != 1) & (capacity > 0)]).size:
            raise InputError(
                f"--take must name the stratum {quote(misnamed[0])} once",
                "Give it a number, or 0 to leave it unchecked",
            )
        if not counts.any():
            raise InputError("--take asks for no item that is left to draw", "Raise its numbers")
        return counts

    def _named_by(self, key: str) -> Mask:
        matches = np.array([fold(name) == key for name in self.names])
        if not matches.any():
            for name, values in self._parts:
                matches |= [key in (fold(value), fold(f"{name}={value}")) for value in values]
        return matches


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Sample:
    """A drawn sample, with the sampling frame that it represents."""

    #: The sampling frame: each item with its ``stratum`` and inclusion probability (``chance``).
    frame: pd.DataFrame
    #: Which of the pool's items were drawn, and the stratum of each of those.
    drawn: Mask
    strata: Ints
    description: str
    warnings: list[str]


def draw_sample(
    pool: Pool,
    sampling: SampleOptions,
    scales: Mapping[str, Scale],
    *,
    in_frame: Mask,
    available: Mask,
    judges: Sequence[PoolJudge],
    compared: Sequence[PoolJudge],
) -> Sample:
    """Draw a stratified sample of the ``available`` items that represents the whole frame.

    The strata cross the columns that ``sampling`` names, the verdicts of ``judges`` on every
    question, and the changes between the two ``compared`` judges.
    """
    items, cap = pool.joined.items, sampling.per_person
    if cap and pool.people is None:
        raise InputError("--per-person needs to know whose each item is", "Pass --cluster COLUMN")
    stratifiers = [
        Stratifier(name, _stratum_values(pool, name))
        for name in sampling.stratum or _purposive_column(pool)
    ]
    for judge in judges:
        for name, verdicts in judge.questions.items():
            stratifier = by_verdict(verdicts, items, scales[name], by_score=not name)
            stratifiers.append(replace(stratifier, name=judge.name + (name and f".{name}")))
    disputed = None
    if compared:
        if scale := scales.get(""):
            old, new = (by_verdict(j.questions[""], items, scale, by_score=False) for j in compared)
            changes, disputed = by_change(old, new, scale)
        else:
            changes, disputed = by_criterion_changed(compared[0], compared[1], items)
        stratifiers += changes
    strata, free = Strata(stratifiers, in_frame), available[in_frame]
    people = pd.factorize((items if pool.people is None else pool.people)[in_frame])[0]
    capacity = stratum_capacity(strata.codes, people, free, cap)
    max_size = int(stratum_capacity(np.zeros_like(people), people, free, cap)[0])
    requested = sum(sampling.take.values()) or sampling.size or min(DEFAULT_SIZE, max_size)
    if sampling.take:
        counts = strata.requested_counts(sampling.take, capacity)
    else:
        if sampling.proportional:
            shares = strata.proportional()
        elif disputed is None:
            shares = strata.equal(capacity, requested)
        else:
            shares = strata.favouring(disputed[in_frame])
        counts = allocate(capacity, shares, min(requested, max_size))
    rng = np.random.default_rng([sampling.seed, int(free.sum())])
    chosen, inclusion = draw(strata.codes, people, free, counts, cap, rng)

    drawn, warnings = np.zeros_like(in_frame), []
    drawn[in_frame] = chosen
    if counts.sum() < requested:
        warnings.append(
            f"{requested:,} items were asked for, and only {counts.sum():,} could be drawn."
        )
    for name in strata.names[(counts == 0) & (capacity > 0)]:
        warnings.append(f"No item of {name} is checked, so no figure will speak for that stratum.")
    if disputed is not None and not (disputed & available).any():
        warnings.append("The two judges disagree on no item that is left to draw.")
    method = (
        f"stratified by {listing(stratifier.name for stratifier in stratifiers)}"
        if stratifiers
        else "at random"
    )
    if compared and not (sampling.proportional or sampling.take):
        method = f"mostly where {compared[0].name} and {compared[1].name} disagree"
    limit = f", at most {cap:,} a person" if cap else ""
    return Sample(
        frame=pool.frame(in_frame).assign(stratum=strata.names[strata.codes], chance=inclusion),
        drawn=drawn,
        strata=strata.codes[chosen],
        description=f"{plural(int(chosen.sum()), 'item')} of {len(free):,}, {method}{limit} "
        f"(seed {sampling.seed})",
        warnings=warnings,
    )


def _purposive_column(pool: Pool) -> list[str]:
    """Return the stratum column if it marks purposive items, which must stay in their own."""
    names = set(_stratum_values(pool, "stratum")) if pool.joined.has("stratum") else set()
    return ["stratum"] if any(map(purpose, names)) else []


def _stratum_values(pool: Pool, name: str) -> Texts:
    return text_array(value or "(blank)" for value in pool.joined.column(name, "--stratum").values)


def allocate(capacity: Ints, shares: Floats, size: int) -> Ints:
    """Divide ``size`` among strata in proportion to their shares.

    Each gets at least `MIN_PER_STRATUM` and at most its ``capacity``. The constant of
    proportionality is found by bisection, and the counts are rounded by largest remainder.

    >>> allocate(np.array([5, 100, 100]), np.array([2.0, 1.0, 1.0]), 25).tolist()
    [5, 10, 10]
    """
    minimum = np.minimum(capacity, MIN_PER_STRATUM)
    if size < minimum.sum():
        raise InputError(
            f"{np.count_nonzero(capacity):,} strata need at least {minimum.sum():,} items",
            "Raise --size, or use fewer strata",
        )
    low, high = 0.0, float(size / shares[shares > 0].min(initial=1))
    for _ in range(100):
        middle = (low + high) / 2
        if np.clip(middle * shares, minimum, capacity).sum() < size:
            low = middle
        else:
            high = middle
    exact = np.clip(high * shares, minimum, capacity)
    counts: Ints = np.floor(exact + 1e-9).astype(np.intp)
    counts[np.argsort(counts - exact, kind="stable")[: size - counts.sum()]] += 1
    return counts


def stratum_capacity(strata: Ints, people: Ints, available: Mask, cap: int | None) -> Ints:
    """Return the most items that each stratum could supply, if it were the only one."""
    cells, sizes = np.unique((people * (strata.max() + 1) + strata)[available], return_counts=True)
    most = sizes if cap is None else np.minimum(sizes, cap)
    return np.bincount(cells % (strata.max() + 1), most, strata.max() + 1).astype(np.intp)


def draw(
    strata: Ints,
    people: Ints,
    available: Mask,
    counts: Ints,
    cap: int | None,
    rng: np.random.Generator,
) -> tuple[Mask, Floats]:
    """Draw ``counts[s]`` available items from each stratum, and at most ``cap`` from a person.

    Returns the sample and each item's inclusion probability. An unavailable item gets the
    probability of an available one of the same stratum and person.
    """
    people = people if cap else np.zeros_like(people)
    cell, keys = pd.factorize(people * len(counts) + strata, sort=True)
    person, stratum = np.divmod(keys, len(counts))
    sizes = sum_by(cell, available.astype(float))
    inclusion: Floats = (counts / np.maximum(np.bincount(stratum, sizes), 1))[stratum]
    if cap:
        inclusion = _capped_inclusion(person, stratum, sizes, inclusion, counts, cap)
    quota = round_table(person, stratum, inclusion * sizes, rng)
    order = np.lexsort((rng.random(len(cell)), ~available, cell))
    rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    drawn = np.zeros(len(cell), dtype=bool)
    drawn[order] = rank < quota[cell[order]]
    return drawn, inclusion[cell]


def _capped_inclusion(
    person: Ints, stratum: Ints, sizes: Floats, uncapped: Floats, counts: Ints, cap: int
) -> Floats:
    """Return the inclusion probability in each cell of people by strata, under the cap.

    This is iterative proportional fitting with bounds: each pass scales down the people who exceed
    the cap, and scales up the strata that fall short of their counts.
    """
    raised, lowered = np.ones(len(counts)), np.ones(person.max() + 1)
    for _ in range(1000):
        wanted = uncapped * raised[stratum] * lowered[person]
        inclusion = np.minimum(wanted, 1)
        excess = np.maximum(np.bincount(person, inclusion * sizes), 1e-300) / cap
        lowered = np.minimum(lowered / excess, 1)
        inclusion /= np.maximum(excess, 1)[person]
        filled = np.bincount(stratum, inclusion * sizes, len(counts))
        if (shortfall := np.abs(counts - filled).max()) < 1e-10:
            break
        raised = np.minimum(raised * counts / np.maximum(filled, 1e-300), 1e12)
    # One stratum may use up a person's cap, and leave their other items almost no probability.
    kept = np.bincount(person, inclusion * sizes) / np.maximum(
        np.bincount(person, uncapped * sizes), 1e-300
    )
    if shortfall > 0.01 or ((inclusion < uncapped * kept[person] / 50) & (sizes > 0)).any():
        raise InputError(
            f"the strata cannot be filled fairly with at most {cap:,} from each person",
            "Raise --per-person, or lower --size",
        )
    return inclusion


def round_table(rows: Ints, columns: Ints, values: Floats, rng: np.random.Generator) -> Ints:
    """Round a two-way table by unbiased controlled rounding (Cox, 1987).

    Each cell goes up or down at random, so that its expected value is unchanged. Every row and
    column total also goes to an adjacent whole number.
    """
    # One more row and column make every total whole. Then cells that are not whole form cycles.
    spare_row, spare_column = rows.max() + 1, columns.max() + 1
    row_slack, column_slack = (-np.bincount(side, values) % 1 for side in (rows, columns))
    every_row = np.r_[rows, np.arange(spare_row), np.full(spare_column + 1, spare_row)]
    every_column = np.r_[columns, np.full(spare_row, spare_column), np.arange(spare_column + 1)]
    cells = _CellGraph(
        list(zip(every_row.tolist(), (-1 - every_column).tolist(), strict=True)),
        np.r_[values, row_slack, column_slack, -row_slack.sum() % 1].tolist(),
    )
    for cell in range(len(values)):
        while not cells.is_whole(cell):
            cells.shift(cells.cycle_from(cell), rng.random())
    return np.rint(cells.values[: len(values)]).astype(np.intp)


class _CellGraph:
    """A graph in which each cell is an edge between its row and its column."""

    def __init__(self, ends: list[tuple[int, int]], values: list[float]) -> None:
        self._ends, self.values = ends, values
        self._open: dict[int, list[int]] = defaultdict(list)
        for cell, lines in enumerate(ends):
            for line in lines:
                self._open[line].append(cell)

    def is_whole(self, cell: int) -> bool:
        return not _ROUNDING_TOLERANCE < self.values[cell] % 1 < 1 - _ROUNDING_TOLERANCE

    def cycle_from(self, cell: int) -> list[int]:
        """Return a cycle of fractional cells that is reached from this one.

        A dead end, which only floating-point error causes, is returned as a cycle of one.
        """
        first, line = self._ends[cell]
        path, reached = [cell], {first: 0}
        while line not in reached:
            reached[line] = len(path)
            if (cell_after := self._another(line, path[-1])) is None:
                return path[-1:]
            path.append(cell_after)
            line = sum(self._ends[cell_after]) - line
        return path[reached[line] :]

    def shift(self, cycle: list[int], uniform: float) -> None:
        """Add to alternate cells what is taken from the others, until one of them is whole."""
        parts = [(self.values[cell] * (-1) ** at) % 1 for at, cell in enumerate(cycle)]
        up, down = 1 - max(parts), min(parts)
        step = up if uniform * (up + down) < down else -down
        for at, cell in enumerate(cycle):
            self.values[cell] += step * (-1) ** at

    def _another(self, line: int, cell: int) -> int | None:
        """Return another fractional cell in this row or column, if there is one."""
        stack, held = self._open[line], []
        while stack and (stack[-1] == cell or self.is_whole(stack[-1])):
            if stack.pop() == cell:
                held = [cell]
        other = stack[-1] if stack else None
        stack += held
        return other


def assign(
    strata: Ints, annotators: int, overlap: int, share: float, rng: np.random.Generator
) -> list[list[int]]:
    """Return each annotator's items. A ``share`` go to ``overlap`` annotators, the rest to one.

    Workloads differ by at most one, pairs of annotators share about equally many items, and every
    stratum is spread alike.
    """
    order = np.lexsort((rng.random(len(strata)), strata))
    steps = np.floor(np.arange(len(order) + 1) * share + rng.random())
    shared = np.diff(steps) > 0
    queues: list[list[int]] = [[] for _ in range(annotators)]
    load, met = np.zeros(annotators), np.zeros((annotators, annotators))
    for items, depth in ((order[shared], overlap), (order[~shared], 1)):
        for item in items.tolist():
            team: list[int] = []
            for _ in range(depth):
                taken = np.isin(np.arange(annotators), team)
                keys = (rng.random(annotators), met[team].sum(axis=0), load, taken)
                team.append(int(np.lexsort(keys)[0]))
                queues[team[-1]].append(item)
            load[team] += 1
            met[np.ix_(team, team)] += 1
    return queues


def assign_tasks(
    round_: Round, drawn: Sequence[Item], strata: Ints, checks: Sequence[Item], team: TeamOptions
) -> list[Item]:
    """Give a new round its tasks. Return the check items used, which everyone gets.

    In a queue, ``strata`` are the items' positions. Each annotator gets their items in that order,
    and neighbouring items go to different annotators, so that few gaps open while they label.
    """
    names, rng = list(round_.plan.annotators), np.random.default_rng([round_.plan.seed, 1])
    queues = assign(strata, len(names), team.overlap or min(2, len(names)), team.overlap_share, rng)
    count = team.check_count or max(5, max(map(len, queues)) // 10)
    checks = [checks[at] for at in rng.permutation(len(checks))[:count]]
    for name, queue in zip(names, queues, strict=True):
        in_order = sorted(queue, key=lambda at: strata[at]) if round_.plan.queue else queue
        tasks = [round_.task(name, drawn[at].item, "label") for at in in_order]
        tasks += [round_.task(name, check.item, "check") for check in checks]
        order = rng.permutation(len(tasks))
        if round_.plan.queue:  # Only the check items are left where chance put them.
            order[order < len(queue)] = np.arange(len(queue))
        round_.tasks += [tasks[at] for at in order]
    return checks
