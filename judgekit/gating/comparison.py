"""What a gate compares: the baseline, the candidate, the items, and both judges' verdicts.

The two judges are the comparison's sides, and are always in the order of `ROLES`.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.agreement.study import Study
from judgekit.data.arrays import Mask
from judgekit.data.judge import Judge
from judgekit.data.options import JudgeSpec, RunLimits
from judgekit.data.ratings import Verdict
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.design import stands_for
from judgekit.dataset.files import DataFiles
from judgekit.dataset.layout import label_column
from judgekit.dataset.other_judges import is_by_other_flips
from judgekit.dataset.queue import Labelling
from judgekit.dataset.roles import Reading, Roles
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.paths import file_stem
from judgekit.gating.options import GateOptions
from judgekit.gating.pair import (
    NO_VERDICT,
    JudgePair,
    codes_of,
    penalise_inapplicable,
    unrounded_of,
)
from judgekit.judge import holdout
from judgekit.judge.backends import registry
from judgekit.judge.outcome import verdict
from judgekit.judge.run import Run, as_rater, slots_of
from judgekit.judge.session import Session
from judgekit.judge.sources import JudgeSource, load_with_judges, locate_sources, resolve_judge
from judgekit.judge.tally import VerdictCounts

ROLES = ("baseline", "candidate")
#: What goes before the name of a policy's baseline.
ACCEPTED = "the accepted "
_FLAGS = "--baseline or --candidate"


@dataclass(frozen=True, eq=False, kw_only=True)
class Question:
    """A gate's only question, or one of its criteria, as it was loaded."""

    options: GateOptions
    sides: Sequence[JudgeSource]
    dataset: Dataset
    #: An advisory criterion is reported, and has no part in the decision.
    is_advisory: bool = False
    #: How many criteria share one chance of a false alarm.
    family_size: int = 1
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison(Question):
    """Everything that a gate decides one question on. Its dataset has only the items that count."""

    #: Both judges' verdicts on those items. It is None if the judge is unchanged.
    pair: JudgePair | None
    #: The verdicts on those and on the data's unlabelled items, if both judges judged these too.
    pool: JudgePair | None = None
    #: The labelled items on which the candidate's "n/a" stands in ``pair`` as the worst answer.
    declined: Collection[int] = ()
    #: If this is a look at a queue, the confidence level that all its looks share. The weights of
    #: ``pair`` are then one over each item's chance of a label.
    boundary: float | None = None
    #: Whether the decision is for the pool's own items, and not for new ones like them.
    for_this_pool: bool = False
    notes: Sequence[str] = ()
    #: If it is a look at a queue, how far that was followed.
    labelling: Labelling | None = None
    #: If some drawn items got no label, the comparison again with the labels imputed that are worst
    #: for the candidate, and with those that are best.
    completions: Sequence["Comparison"] = ()

    @cached_property
    def roles(self) -> Roles:
        """The dataset's roles, with any judge that was run, and both sides under their names."""
        ratings = (self.pair.study.gold if self.pair else self.dataset.gold).ratings
        names = {side.rater: side.name for side in self.sides if side.name not in ratings.raters}
        raters = {names.get(name, name): rater for name, rater in ratings.raters.items()}
        return self.dataset.roles_in(replace(ratings, raters=raters))

    def read_as(self, reading: Reading) -> "Comparison":
        """Return the comparison of the same verdicts with other people as the reference."""
        assert self.pair is not None
        ratings = reading.of(self.pair.study.gold.ratings)
        return replace(self, pair=self.pair.with_gold(ratings=ratings))

    @property
    def look(self) -> int:
        """Which look at the data this is. ``--look`` can raise a gold set's count, not lower it."""
        return max(self.recorded_look, self.options.rules.look)

    @property
    def recorded_look(self) -> int:
        """Which look it is by the rounds that a gold set has drawn for these two judges."""
        names = [{s.fingerprint} if s.fingerprint else {s.rater, s.spec} for s in self.sides]
        card = self.dataset.files.card
        return card.look_at(names) if card else 1


# Finding the two judges


def resolve_side(spec: JudgeSpec, role: str, files: DataFiles, options: GateOptions) -> JudgeSource:
    """Find the baseline or the candidate, which must give verdicts with no threshold to fit."""
    if isinstance(spec, list | tuple | set):
        raise InputError(f"the {role} is a list", "Name one column, verdict file or judge file")
    side = resolve_judge(spec, files, options.settings)
    if side.judge:
        registry.check_gives_verdicts(side.judge, f"--{role}")
    return replace(side, spec=side.spec or role.upper())


def load_sides(
    files: DataFiles, sides: Sequence[JudgeSource], *, needs_text: bool = True
) -> tuple[Dataset, list[JudgeSource]]:
    """Load the data with the verdicts that exist, and give each side its rater there."""
    _check_columns(files, [side.name for side in sides if not (side.judge or side.table)])
    by_role = [
        replace(side, name=role) if side.judge else side
        for role, side in zip(ROLES, sides, strict=False)
    ]
    try:
        dataset = load_with_judges(files, by_role, needs_text=needs_text, needs_labels=False)
    except InputError as error:
        message = str(error).replace(" for --judge", f" for {_FLAGS}")
        raise InputError(message.removesuffix(".")) from None
    if (located := locate_sources(dataset, sides)) is None:
        raters = listing(dataset.ratings.having("judge"))
        raise InputError(
            f"the baseline and the candidate cannot be told apart among {raters}",
            "Give each a column, or a file that holds one judge and is not named like a column",
        )
    with_raters = [
        replace(side, rater=side.rater or f"({role})")
        for role, side in zip(ROLES, located, strict=False)
    ]
    return dataset, _with_distinct_names(with_raters)


def _check_columns(files: DataFiles, names: Sequence[str]) -> None:
    """Refuse a misspelt or repeated column now, as loading would blame the one that was meant."""
    table, *others = files.tables
    for name in () if others else names:
        if table.find(name) and names.count(name) > 1:
            raise _same_judge_error(name)
        is_wide = not label_column(table, files.options)
        if is_wide and not table.find(name) and get_close_matches(name, table.columns):
            raise InputError(
                f"there is no column, rater or file {quote(name)} for {_FLAGS}",
                choose_from(name, table.columns),
                where=table.path,
            )


def _same_judge_error(spec: str | None) -> InputError:
    return InputError(
        f"{quote(spec)} is both the baseline and the candidate",
        "Name the changed judge with --candidate",
    )


def _with_distinct_names(sides: list[JudgeSource]) -> list[JudgeSource]:
    if len({side.rater for side in sides}) < len(sides) and not sides[0].fingerprint:
        raise _same_judge_error(sides[0].spec)
    if len({side.name for side in sides}) == len(sides):
        return sides
    return [
        replace(side, name=f"{side.name} ({role})") for role, side in zip(ROLES, sides, strict=True)
    ]


# Getting their verdicts


def compare(questions: Mapping[str, Question]) -> dict[str, Comparison]:
    """Pair the two sides' verdicts on each question, after running any judge that has none yet.

    Two judges with one fingerprint are not run. If their verdicts exist, they count as unchanged
    only if those are alike and few enough have failed.
    """
    counted = {name: counted_items(q.dataset, q.sides, q.options) for name, q in questions.items()}
    work = {
        (name, side): (question.dataset, side.judge, np.flatnonzero(counted[name][0]).tolist())
        for name, question in questions.items()
        for side in question.sides
        if side.judge and side.verdicts is None and not _have_same_setup(question.sides)
    }
    limits = next(iter(questions.values())).options.limits
    verdicts = dict(zip(work, run_judges([*work.values()], limits), strict=True))
    comparisons = {}
    for name, question in questions.items():
        sides = [
            side.with_verdicts(verdicts[name, side]) if (name, side) in verdicts else side
            for side in question.sides
        ]
        comparisons[name] = _comparison(replace(question, sides=sides), *counted[name])
    return comparisons


def _have_same_setup(sides: Sequence[JudgeSource]) -> bool:
    return sides[0].fingerprint is not None and sides[0].fingerprint == sides[1].fingerprint


def _comparison(question: Question, counted: Mask, notes: Sequence[str]) -> Comparison:
    """Pair the verdicts on the counted items. An unchanged judge's comparison has no pair."""
    sides, options = question.sides, question.options
    dataset = replace(question.dataset, held_out=notes)
    comparison = Comparison(
        **vars(replace(question, dataset=dataset.take(counted))),
        pair=None,
        notes=[*notes, *dataset.notes],
    )
    same_setup = _have_same_setup(sides)
    if same_setup and any(side.judge and side.verdicts is None for side in sides):
        return comparison

    pair = _with_design_checked(_pair(dataset, sides, options), question).slice(counted)
    pool = _pool(dataset, sides, options) if counted.all() else None
    same_verdicts = all((p.baseline == p.candidate).all() for p in filter(None, (pair, pool)))
    if same_setup and same_verdicts and (~pair.answered).mean() <= options.acceptance.max_failed:
        return comparison

    warnings = [*question.warnings, *verdict_warnings(dataset, sides), *dataset.warnings]
    if same_setup and not same_verdicts:
        warnings.insert(0, "The fingerprints are the same but the verdicts are not.")
    if _is_drawn_on_unknown_flips(pair, dataset):
        caution = (
            "The weights are taken to come from a draw on these two judges' disagreements. If it "
            "was on another pair's, a worse candidate can pass: add the unlabelled rows to check."
        )
        comparison = replace(comparison, notes=[*comparison.notes, caution])
    if not options.table.raters:
        warnings += _raters_named_like_judges(pair, sides)
    return _with_pair(replace(comparison, pool=pool, warnings=warnings), pair)


def _with_design_checked(pair: JudgePair, question: Question) -> JudgePair:
    """Return the pair, with its design marked if the labels were drawn on other judges' flips."""
    dataset, sides, gold, pool = question.dataset, question.sides, pair.study.gold, pair
    if gold.design.weights is None:
        return pair
    if not (dataset.kept.all() or any(side.judge for side in sides)):
        pool = _pair(dataset.judged_pool(), sides, question.options)
    judges: list[set[str | None]] = [
        {side.fingerprint}
        if side.fingerprint
        else {side.rater, side.spec, file_stem(side.name.removeprefix(ACCEPTED))}
        for side in sides
    ]
    if not is_by_other_flips(dataset, judges, pair.flips_by_id, pool.flips_by_id):
        return pair
    return pair.with_gold(design=replace(gold.design, by_other_flips=True))


def _is_drawn_on_unknown_flips(pair: JudgePair, dataset: Dataset) -> bool:
    """Say whether the labels lean to flips, and neither a gold set nor a pool shows whose."""
    if dataset.files.folder or not dataset.kept.all() or not pair.flipped.any():
        return False
    flipped = pair.flipped
    return pair.study.gold.design.oversampled_flips(flipped, flipped.astype(np.intp)) is not None


def on_items(comparison: Comparison, dataset: Dataset) -> Comparison:
    """Return the comparison on another sample of its data, which has both sides' verdicts."""
    sides = [replace(side, verdicts=None) for side in comparison.sides]
    pair = _pair(dataset, sides, comparison.options)
    return _with_pair(replace(comparison, dataset=dataset), pair)


def _with_pair(comparison: Comparison, pair: JudgePair) -> Comparison:
    pair, is_declined = penalise_inapplicable(pair)
    return replace(comparison, pair=pair, declined=set(np.flatnonzero(is_declined).tolist()))


def counted_items(
    dataset: Dataset, sides: Sequence[JudgeSource], options: GateOptions
) -> tuple[Mask, list[str]]:
    """Return the split's items, less those that a judge has seen, and notes on that."""
    by_fit = {side.judge.fitted: (side.name, side.judge) for side in sides if side.judge}
    judges, fitted = [side.judge for side in sides if side.judge], dict(by_fit.values())
    return holdout.counted_items(dataset, judges, options.table.split, fitted=fitted)


def run_judges(
    work: Sequence[tuple[Dataset, Judge, Sequence[int]]],
    limits: RunLimits,
    session: Session | None = None,
) -> list[Mapping[int, Verdict]]:
    """Return each judge's verdicts on a dataset's items at some positions. All are checked first.

    They run in one session, so that all of a judge's criteria cost one call an item. A caller who
    passes a ``session`` must log its spending.
    """
    is_own = session is None
    session = session or Session(limits, "gate", [judge.fingerprint for _, judge, _ in work])
    slots = [slots_of(dataset, judge) if positions else [] for dataset, judge, positions in work]
    session.check(*(judge for _, judge, positions in work if positions))
    firsts = zip(work, slots, strict=True)
    session.try_functions([(judge, [texts[at[0]]]) for (_, judge, at), texts in firsts if at])
    verdicts = list[Mapping[int, Verdict]]()
    for (dataset, judge, positions), texts in zip(work, slots, strict=True):
        ids, items = dataset.gold.ratings.items, {at: texts[at] for at in positions}
        outcomes = Run.of(session, dataset.gold, judge, items).outcomes if items else {}
        verdicts.append({at: verdict(judge, ids[at], outcome) for at, outcome in outcomes.items()})
    if any(verdicts):
        session.close()
    if is_own:
        session.log_spending()
    return verdicts


def _pair(dataset: Dataset, sides: Sequence[JudgeSource], options: GateOptions) -> JudgePair:
    gold = dataset.gold
    raters = dict(gold.ratings.raters)
    for side in sides:
        if side.verdicts is not None:
            raters[side.rater] = as_rater(gold.ratings.scale, side.verdicts)
    ratings = replace(gold.ratings, raters={n: r for n, r in raters.items() if len(r.items)})
    ratings = ratings.binary(dataset.positive) if dataset.positive else ratings
    judges, size = [ratings.raters.get(side.rater) for side in sides], gold.design.size
    old, new = (codes_of(judge, size) for judge in judges)
    unrounded = [unrounded_of(judge, size) for judge in judges]
    return JudgePair(Study(replace(gold, ratings=ratings), options.intervals), old, new, unrounded)


def _pool(dataset: Dataset, sides: Sequence[JudgeSource], options: GateOptions) -> JudgePair | None:
    """Return the verdicts on labelled and unlabelled items together.

    A weighted table's rows are taken for the pool only if the weights add up to their number. For
    a gold set, the sampling frames give the pool's items and their clusters.
    """
    if dataset.kept.all() or any(side.judge for side in sides):
        return None
    dataset, in_pool = _within_frames(dataset)
    design = dataset.design
    if design.clusters is not None and (design.clusters < 0).any():
        return None
    pool = _pair(dataset.judged_pool(), sides, options)
    in_pool &= (pool.baseline != NO_VERDICT) | (pool.candidate != NO_VERDICT)
    if "weight" in design.columns and not stands_for(dataset, int(in_pool.sum())):
        return None
    return pool.slice(in_pool) if pool.answered[in_pool].sum() > dataset.kept.sum() else None


def _within_frames(dataset: Dataset) -> tuple[Dataset, Mask]:
    """Mark the items that a gold set's rounds could have drawn, and give them their clusters."""
    folder, design = dataset.files.folder, dataset.design
    if not (folder and folder.frames):
        return dataset, np.ones(design.size, dtype=bool)
    frame = pd.concat(each[each["chance"] > 0] for each in folder.frames.values())
    frame = frame[~frame.index.duplicated()].reindex(dataset.ratings.items)
    in_pool = frame["chance"].notna().to_numpy(copy=True)
    if design.columns.get("cluster") == "person" and "person" in frame:
        people = pd.factorize(frame["person"].fillna(""))[0]
        dataset = replace(dataset, design=replace(design, clusters=people))
    return dataset, in_pool


def verdict_warnings(dataset: Dataset, sides: Sequence[JudgeSource]) -> Iterator[str]:
    """Warn of each side's failed judgements, and of verdicts that come from several set-ups."""
    for side in sides:
        counts = VerdictCounts.of(dataset.gold.ratings.scale, (side.verdicts or {}).values())
        yield from counts.problems(side.name)
        if len(side.fingerprints) > 1:
            yield f"{side.name} mixes the verdicts of {len(side.fingerprints):,} set-ups."


def _raters_named_like_judges(pair: JudgePair, sides: Sequence[JudgeSource]) -> Iterator[str]:
    """Warn if, say, a column v3 was inferred to be a person's while v1 and v2 are compared."""
    stems = {re.sub(r"\d+", "", side.name) for side in sides if not side.judge}
    if alike := [name for name in pair.study.references if re.sub(r"\d+", "", name) in stems]:
        yield (
            f"{listing(alike)} counted as the reference, but is named like the judges. "
            "Name the reference with --raters."
        )
