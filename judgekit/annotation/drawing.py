"""Drawing a new round: the function behind ``round new``."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.annotation.check_items import read_checks
from judgekit.annotation.context import choose_context, context_warnings
from judgekit.annotation.gold.gold_set import GoldSet, is_gold_set
from judgekit.annotation.open_rounds import list_round, read_round, turn_to_draw
from judgekit.annotation.options import NewRoundOptions
from judgekit.annotation.pool import Eligibility, Pool, find_eligible, slot_columns
from judgekit.annotation.presentation import presentation_notes
from judgekit.annotation.queue.drawing import draw_until_decided, prepared
from judgekit.annotation.queue.report import new_queue_note
from judgekit.annotation.relabelling import Relabelling
from judgekit.annotation.results import NewRoundResult, StratumSize, Workload
from judgekit.annotation.rounds import (
    FRAME_FILE,
    PLAN_FILE,
    Item,
    Plan,
    PoolSource,
    Presentation,
    Round,
    is_round,
    parse_annotators,
    questions_of,
    stored_path,
)
from judgekit.annotation.sampling import Sample, assign_tasks, draw_sample
from judgekit.annotation.verdicts import PoolJudge, find_verdicts
from judgekit.data.arrays import Mask
from judgekit.data.option_group import options_of, several
from judgekit.data.rubric import Rubric
from judgekit.dataset.files import DataFiles, open_data
from judgekit.errors import InputError, listing
from judgekit.formats.folder import is_vacant, lock_folder
from judgekit.formats.gold_set import QueueRecord
from judgekit.formats.opening import exists
from judgekit.formats.paths import bundled_gold_sets, bundled_rubrics
from judgekit.formats.pool import frame_text
from judgekit.formats.read import read_pieces
from judgekit.formats.rubric_file import resolve_rubric, rubric_copy
from judgekit.formats.toml import as_records
from judgekit.formats.verdicts import UNJUDGED, is_turns_file, turns_beside
from judgekit.formats.writing import check_writable
from judgekit.judge.sources import resolve_judge
from judgekit.report.entry_point import entry_point

#: The columns of a turns file that describe the file, not the turn.
_TURN_FILE_COLUMNS = ("rubric", "format", UNJUDGED)
#: The options that shape a sample, and so mean nothing to a round that keeps an earlier one.
_DRAWING_OPTIONS = (
    *("judges", "stratum", "proportional", "take", "per_person"),
    *("baseline", "candidate", "exclude", "raters"),
)


@entry_point(NewRoundOptions)
def new_round(folder: Path, items: Sequence[str], **keywords: Any) -> NewRoundResult:
    """Draw a sample from a pool, and share it among annotators.

    Rounds for one gold set are drawn one at a time, so they never get the same items by accident.

    Parameters
    ----------
    folder : Path
        A new folder for the round.
    items : sequence of str
        The pool: tables with a column for each of the rubric's slots, which are joined on item.
        With ``relabel``, the folder of an earlier round or of a gold set may stand for it.
    **keywords
        The fields of `NewRoundOptions`.

    Returns
    -------
    NewRoundResult

    Raises
    ------
    InputError
        If the folder exists, the pool cannot supply the sample, or the round could not be combined
        with its gold set.
    """
    options = NewRoundOptions.parse(keywords)
    _check_vacant(folder)
    if not (items or options.relabel):
        raise InputError("there are no items", "Name a table of them after the new round's folder")
    is_queue = options.queue.until_decided
    ready = prepared(folder, items, options) if is_queue else nullcontext((options, list[str]()))
    with ready as (options, notes):
        inputs = _Inputs.of(folder, items, options)
        with turn_to_draw(inputs.gold):
            result = _draw(folder, inputs, options)
    return replace(result, notes=list(dict.fromkeys([*notes, *result.notes])))


@dataclass(frozen=True, kw_only=True)
class _Inputs:
    """What a round is made from and for, with whatever was left to be inferred."""

    items: Sequence[str]
    #: Any baseline and candidate come last.
    judges: Sequence[str]
    rubrics: Sequence[str]
    #: The file name and the text of the round's own copy of them.
    rubric_name: str
    rubric_text: str
    gold: Path
    annotators: dict[str, str]

    @staticmethod
    def of(folder: Path, items: Sequence[str], options: NewRoundOptions) -> "_Inputs":
        gold, rubrics = options.gold, several(options.choice.rubric or None)
        judges = [str(judge) for judge in options.choice.judges]
        if not (items or gold or rubrics):
            raise InputError("there are no items", "Name the round to relabel after the new one")
        first = items[0] if items else ""
        if turns := _turns_file(first):
            if first not in (*judges, *options.sample.compared):
                judges = [*judges, first]
            items = [str(turns), *items[1:]]
            named = next(read_pieces(turns)).columns.get("rubric", [""])[0]
            rubrics = rubrics or several(named or None)
        elif first and is_round(first):
            if not options.relabel:
                raise InputError(
                    "this is a round, not a pool",
                    "Name a table of items, or pass --relabel to label its items again",
                    where=first,
                )
            earlier = read_round(Path(first))
            gold, rubrics = gold or earlier.gold, rubrics or earlier.original_rubrics()
        elif first and options.relabel and is_gold_set(first):
            gold = gold or Path(first)
        rubrics = rubrics or [_default_rubric(gold, items)]
        rubric_name, rubric_text = rubric_copy(rubrics)
        return _Inputs(
            items=items,
            judges=[*judges, *options.sample.compared],
            rubrics=rubrics,
            rubric_name=rubric_name,
            rubric_text=rubric_text,
            gold=gold or folder.parent / f"{Path(rubric_name).stem}-gold",
            annotators=parse_annotators(options.team.annotators),
        )

    @property
    def are_tables(self) -> bool:
        """Whether the items are a pool's, and not those of a round or a gold set to relabel."""
        return bool(self.items) and not (is_round(self.items[0]) or is_gold_set(self.items[0]))


@dataclass(frozen=True, kw_only=True)
class _Source:
    """Those inputs, read and checked against each other."""

    rubric: Rubric
    gold: GoldSet
    files: DataFiles
    pool: Pool
    #: The pool's files, or none if it is only the items that earlier rounds kept.
    paths: Sequence[str]
    context: tuple[str, ...]
    checks: Sequence[Item]
    earlier: Relabelling | None
    warnings: Sequence[str]

    @staticmethod
    def read(folder: Path, inputs: _Inputs, options: NewRoundOptions) -> "_Source":
        rubric, gold = resolve_rubric(inputs.rubrics), GoldSet(inputs.gold)
        if folder.resolve().is_relative_to(gold.folder.resolve()):
            raise InputError(
                "a round cannot be inside its gold set", "Keep them apart", where=folder
            )
        team, shown, paths = options.team, options.shown.context, inputs.items
        columns = slot_columns(rubric, options.settings.map)
        earlier = Relabelling.find(folder, paths, gold) if options.relabel else None
        read = (*columns.values(), *options.sample.stratum, *inputs.judges, *options.table.raters)
        table = replace(options.table, raters=(), slots=(*read, *shown))
        if earlier and not inputs.are_tables:
            files, shown, paths = earlier.files(table), shown or earlier.context, ()
            pool = Pool.of(files, columns, find_people=False)
        else:
            files = open_data(paths, table, labelled=False)
            pool = Pool.of(files, columns, find_people=gold.has_people or not gold.card)
        on_guidance = gold.check_fit(rubric, team.labelled_by, has_people=pool.people is not None)
        empty = (column for slot, column in columns.items() if not any(pool.slots[slot]))
        context = choose_context(shown, pool.joined, columns.values(), inputs.judges)
        return _Source(
            rubric=rubric,
            gold=gold,
            files=files,
            pool=pool,
            paths=paths,
            context=context,
            checks=read_checks(team.checks, rubric, columns, context) if team.checks else [],
            earlier=earlier and earlier.within(pool),
            warnings=[
                *(() if earlier else on_guidance),
                *(f"{column} is empty for every item." for column in empty),
            ],
        )

    def items(self, chosen: Mask, judges: Iterable[str]) -> list[Item]:
        """Return the chosen items, without the columns that a round keeps in another way."""
        hidden = list(judges)
        if self.earlier and not self.paths:
            hidden += self.earlier.context
        elif is_turns_file(Path(self.paths[0])):
            hidden += _TURN_FILE_COLUMNS
        items = self.pool.items(chosen, without=hidden, context=self.context)
        if self.earlier:
            self.earlier.add_earlier_labels(items, self.rubric)
        return items


def _draw(folder: Path, inputs: _Inputs, options: NewRoundOptions) -> NewRoundResult:
    source = _Source.read(folder, inputs, options)
    if source.earlier:
        selection = _select_again(folder, source.earlier, source, options)
    else:
        selection = _select(folder, inputs.judges, source, options)
    round_ = Round(folder, _plan(folder, inputs, source, selection, options), [], [])
    sample = selection.sample
    drawn = source.items(sample.drawn, selection.verdicts)
    checks = assign_tasks(round_, drawn, sample.strata, source.checks, options.team)
    on_context = context_warnings(source.context, drawn, checks, options.sample.stratum)
    with lock_folder(folder):
        _check_vacant(folder)
        list_round(folder, inputs.gold)
        round_.save(
            {
                round_.rubric_file.relative_to(folder).as_posix(): inputs.rubric_text,
                "items.jsonl": as_records([*drawn, *checks]),
                FRAME_FILE: frame_text(sample.frame),
                **{f"verdicts/{name}.jsonl": text for name, text in selection.verdicts.items()},
            }
        )
    notes = [*selection.notes, *source.pool.notes, *presentation_notes(round_)]
    notes += [new_queue_note(round_.queue)] if round_.queue else []
    notes += [f"Its labels will go to the gold set {round_.gold}."]
    return NewRoundResult(
        round=round_,
        description=sample.description,
        items=len(drawn),
        strata=_stratum_sizes(sample, drawn),
        annotators=_workloads(round_),
        notes=notes,
        warnings=[*source.warnings, *on_context, *sample.warnings],
    )


@dataclass(frozen=True, kw_only=True)
class _Selection:
    """The items that a round takes, and what it must keep of how they were chosen."""

    #: Its frame also says which open round holds each item (``held_by``).
    sample: Sample
    #: The ids and folders of those rounds.
    after: dict[str, str]
    #: The text of each judge's file of verdicts, by the judge's name.
    verdicts: dict[str, str]
    judges: Sequence[PoolJudge] = ()
    queue: QueueRecord | None = None
    notes: Sequence[str] = ()

    @staticmethod
    def of(
        pool: Pool,
        eligible: Eligibility,
        sample: Sample,
        judges: Sequence[PoolJudge],
        queue: QueueRecord | None = None,
    ) -> "_Selection":
        """Complete a sample that was drawn from a pool, on the verdicts of these judges."""
        if len({judge.name for judge in judges}) < len(judges):
            raise InputError("two judges have one name", "Rename a file, or name each judge once")
        items = pool.joined.items
        judged = items[sample.drawn | (eligible.in_frame & ~eligible.available)].tolist()
        frame = sample.frame.assign(held_by=pd.Series(eligible.held_by, items))
        return _Selection(
            sample=replace(sample, frame=frame),
            after=eligible.after,
            verdicts={judge.name: judge.text(judged) for judge in judges},
            judges=judges,
            queue=queue,
            notes=eligible.notes,
        )


def _select(
    folder: Path, judges: Sequence[str], source: _Source, options: NewRoundOptions
) -> _Selection:
    """Draw a sample or a queue from the pool."""
    pool, rubric, sampling = source.pool, source.rubric, options.sample
    eligible = find_eligible(
        pool,
        folder,
        source.gold,
        checks=source.checks,
        exclude=sampling.exclude,
        raters=options.table.raters,
        is_queue=options.queue.until_decided,
    )
    if options.queue.until_decided:
        queued = draw_until_decided(pool, rubric, source.gold, eligible, source.paths, options)
        return _Selection.of(pool, eligible, *queued)
    found = [resolve_judge(judge, source.files) for judge in judges]
    verdicts = [find_verdicts(each, source.files, pool.joined, rubric) for each in found]
    first_compared = len(verdicts) - len(sampling.compared)
    sample = draw_sample(
        pool,
        sampling,
        {name: question.scale for name, question in questions_of(rubric).items()},
        in_frame=eligible.in_frame,
        available=eligible.available,
        judges=verdicts[:first_compared],
        compared=verdicts[first_compared:],
    )
    return _Selection.of(pool, eligible, sample, verdicts)


def _select_again(
    folder: Path, earlier: Relabelling, source: _Source, options: NewRoundOptions
) -> _Selection:
    sample, declared = earlier.sample(source.pool, options.sample), options_of(NewRoundOptions)
    unused = [declared[name].flag for name in _DRAWING_OPTIONS if options.given.get(name)]
    warnings = earlier.warnings(source.rubric, source.context, unused)
    return _Selection(
        sample=replace(sample, warnings=list(warnings)),
        after=earlier.after(folder),
        verdicts=earlier.verdicts(source.gold),
    )


def _plan(
    folder: Path, inputs: _Inputs, source: _Source, selection: _Selection, options: NewRoundOptions
) -> Plan:
    sides = selection.judges[-2:] if options.sample.compared else ()
    stored = [r if r in bundled_rubrics() else stored_path(Path(r), folder) for r in inputs.rubrics]
    return Plan(
        secret=secrets.token_hex(16),
        gold=stored_path(inputs.gold, folder),
        rubric=f"rubric/{inputs.rubric_name}" if stored[1:] else stored[0],
        combined=tuple(stored) if stored[1:] else None,
        labelled_by=options.team.labelled_by,
        seed=options.sample.seed,
        pool=PoolSource(
            files=tuple(
                stored_path(Path(each), folder) if exists(each) else each for each in source.paths
            ),
            item=options.table.item,
            cluster=options.table.cluster,
            columns=dict(source.pool.columns),
        ),
        drawn=selection.sample.description,
        drawn_at=datetime.now(UTC),
        compared={judge.name: judge.identities[0] for judge in sides},
        compared_on_criteria=tuple(each for j in sides for each in j.identities[1:]) or None,
        after=selection.after,
        queue=selection.queue,
        relabels=source.earlier.ids if source.earlier else (),
        annotators=inputs.annotators,
        presentation=Presentation(
            context=source.context,
            random_order=bool(source.rubric.candidates) and not options.shown.fixed_order,
            asks_type=True,
        ),
    )


def _check_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise InputError(
            "this already exists", "Name a new folder for the round, before the items", where=folder
        )
    check_writable(folder / PLAN_FILE)


def _turns_file(source: str) -> Path | None:
    """Return the turns beside a verdict file of `detect`, which are then the pool."""
    turns = turns_beside(Path(source)) if Path(source).is_file() else None
    return turns if turns and turns.is_file() else None


def _default_rubric(gold: Path | None, items: Sequence[str]) -> str:
    """Return the gold set's rubric, or else the pool's own."""
    for folder in (gold, *(bundled_gold_sets().get(first, Path(first)) for first in items[:1])):
        if folder and folder.is_dir() and (card := GoldSet(folder).card) and card.rubric:
            return card.rubric
    raise InputError(
        "a round needs a rubric",
        f"Pass --rubric with a file, or one of: {listing(bundled_rubrics())}",
    )


def _stratum_sizes(sample: Sample, drawn: Sequence[Item]) -> dict[str, StratumSize]:
    frame = sample.frame.assign(drawn=sample.frame.index.isin([item.item for item in drawn]))
    return {
        str(name): StratumSize(pool=len(stratum), drawn=int(stratum["drawn"].sum()))
        for name, stratum in frame.groupby("stratum")
    }


def _workloads(round_: Round) -> dict[str, Workload]:
    counts = Counter((task.annotator, task.purpose) for task in round_.tasks)
    return {
        name: Workload(items=counts[name, "label"], checks=counts[name, "check"])
        for name in round_.plan.annotators
    }
