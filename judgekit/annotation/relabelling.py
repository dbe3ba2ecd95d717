"""A round that takes the items of earlier rounds again, as after a change of guidance.

It draws nothing from the pool, and so keeps the earlier rounds' chances. It takes whole rounds, or
a random part of them: relabelling only the disputed items would raise agreement by itself.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.annotation.gold.gold_set import DRAW_COLUMNS, GoldSet, is_gold_set, wording
from judgekit.annotation.labels import RoundLabels
from judgekit.annotation.open_rounds import open_rounds, read_round
from judgekit.annotation.options import SampleOptions
from judgekit.annotation.pool import Pool
from judgekit.annotation.rounds import Item, Round, is_round, questions_of, stored_path
from judgekit.annotation.sampling import Sample, allocate, draw
from judgekit.annotation.weights import merge_frames
from judgekit.data.options import TableOptions
from judgekit.data.rubric import Rubric
from judgekit.dataset.files import DataFiles
from judgekit.dataset.label_history import Row
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.pool import distinct_draws
from judgekit.formats.rubric_file import read_rubric
from judgekit.formats.table import Table, text_array
from judgekit.formats.text import read_lines

#: The columns that every kind of round has in its frame. A queue has more.
_FRAME_COLUMNS = ("person", "session", "text", "stratum", "chance")


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierRound:
    """What relabelling needs of a round, whether from its own folder or from a gold set."""

    id: str
    name: str
    #: The ids of the rounds that it relabelled in its turn.
    relabels: tuple[str, ...]
    drawn_at: datetime | None
    rubric: Rubric | None
    #: The folder that has the verdicts on which it was drawn.
    folder: Path
    frame: pd.DataFrame
    #: Each sampled item's columns, and each annotator's independent label by item and criterion.
    rows: Mapping[str, Row]
    labels: Mapping[tuple[str, str], Mapping[str, str]]
    #: The titles of its context, and the folders of the open rounds whose items it left out.
    context: tuple[str, ...] = ()
    after: Mapping[str, Path] = field(default_factory=dict)

    @staticmethod
    def of(round_: Round, gold: Path) -> "EarlierRound":
        """Take a round's sample and the labels pulled so far, to be relabelled for a gold set."""
        if round_.plan.queue:
            raise InputError(
                "how much of a queue is its sample is settled only when it is closed",
                "Close it, and name its gold set in place of the items",
                where=round_.folder,
            )
        sampled, is_same_set = round_.sampled, round_.gold.resolve() == gold.resolve()
        after = round_.plan.after if is_same_set else {}
        return EarlierRound(
            id=round_.id,
            name=round_.name,
            relabels=round_.plan.relabels,
            drawn_at=round_.plan.drawn_at,
            rubric=round_.rubric,
            folder=round_.folder,
            frame=round_.frame,
            rows={name: _row(item) for name, item in round_.items.items() if name in sampled},
            labels={
                (item, criterion): {by: str(answer.label) for by, answer in answers.items()}
                for criterion, part in RoundLabels(round_).questions.items()
                for item, answers in part.independent.items()
            },
            context=round_.plan.presentation.context,
            after={other: round_.resolve_path(path) for other, path in after.items()},
        )

    @staticmethod
    def all_in(gold: GoldSet) -> Iterator["EarlierRound"]:
        """Yield the rounds that a gold set holds, retired ones too."""
        for added in gold.rounds:
            labels = defaultdict[tuple[str, str], dict[str, str]](dict)
            for record in gold.history.records:
                if (
                    record.round == added.name
                    and record.kind == "independent"
                    and not record.picked
                ):
                    labels[record.item, record.criterion][record.rater] = record.label
            versions = (g for g in gold.required_card().guidance if g.id == added.guidance)
            rubrics = (read_rubric(gold.folder / guidance.file) for guidance in versions)
            yield EarlierRound(
                id=added.id,
                name=added.name,
                relabels=added.relabels,
                drawn_at=added.drawn_at,
                rubric=next(rubrics, None) or gold.current_rubric(),
                folder=gold.folder,
                frame=gold.frames[added.id].filter(_FRAME_COLUMNS),
                rows={item: _gold_row(gold, item) for item, _ in labels},
                labels=labels,
                context=added.context,
            )


def _row(item: Item) -> Row:
    person = {"person": item.person} if item.person else {}
    return {**item.columns, **item.context, **item.slots, **person, "item": item.item}


def _gold_row(gold: GoldSet, item: str) -> Row:
    design = {name: cell for name, cell in gold.design[item].items() if name not in DRAW_COLUMNS}
    return design | gold.items.get(item, {})


class Relabelling:
    """The earlier rounds whose items a new round takes again."""

    def __init__(self, rounds: Sequence[EarlierRound], where: object) -> None:
        if not any(each.labels for each in rounds):
            raise InputError(
                "there are no labels here yet, so there is nothing to relabel",
                "Pull the earlier round's, and name its folder in place of the items",
                where=where,
            )
        self._where = where
        #: Oldest first.
        self.rounds = sorted(rounds, key=lambda r: r.drawn_at.timestamp() if r.drawn_at else 0)

    @staticmethod
    def find(folder: Path, items: Sequence[str], gold: GoldSet) -> "Relabelling":
        """Take the rounds that ``items`` names or, failing that, all those of a gold set.

        That is the one which ``items`` names, or else the new round's own.
        """
        if items and all(map(is_round, items)):
            rounds = (read_round(Path(each)) for each in dict.fromkeys(items))
            return Relabelling([EarlierRound.of(each, gold.folder) for each in rounds], items[0])
        source = GoldSet(Path(items[0])) if items and is_gold_set(items[0]) else gold
        unclosed = (EarlierRound.of(each, gold.folder) for each in open_rounds(source, folder))
        begun = (each for each in unclosed if each.labels)
        return Relabelling([*EarlierRound.all_in(source), *begun], source.folder)

    @cached_property
    def _rows(self) -> dict[str, Row]:
        rows = defaultdict[str, Row](dict)
        for each in self.rounds:
            for item, row in each.rows.items():
                rows[item] |= row
        return dict(rows)

    def files(self, options: TableOptions) -> DataFiles:
        """Return the items as the earlier rounds kept them, which can serve as the pool."""
        rows = list(self._rows.values())
        names = dict.fromkeys(["item", *(name for row in rows for name in row)])
        table = Table(
            path=Path(str(self._where)),
            columns={name: text_array(row.get(name, "") for row in rows) for name in names},
            place=lambda at: f"item {quote(rows[at]['item'])}",
            key=("item",),
        )
        cluster = "person" if any("person" in each.frame for each in self.rounds) else None
        return DataFiles(tables=(table,), options=replace(options, item=("item",), cluster=cluster))

    @property
    def context(self) -> tuple[str, ...]:
        """The titles of the last round's context, as far as its text was kept."""
        kept = {name for row in self._rows.values() for name in row}
        return tuple(title for title in self.rounds[-1].context if title in kept)

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids of the rounds that drew the items in the first place."""
        return tuple(dict.fromkeys(root for r in self.rounds for root in r.relabels or [r.id]))

    def after(self, folder: Path) -> dict[str, str]:
        """Return the other open rounds that its weights need, as the new round stores them."""
        paths = {other: path for each in self.rounds for other, path in each.after.items()}
        return {
            other: stored_path(paths[other], folder) for other in paths if other not in self.ids
        }

    def within(self, pool: Pool) -> "Relabelling":
        """Keep the rounds whose items a pool has, and refuse a pool that has only some of one's."""
        held, kept = set(pool.joined.items), []
        for each in self.rounds:
            if each.rows.keys() <= held:
                kept.append(each)
            elif some := len(each.rows.keys() & held):
                raise InputError(
                    f"this has only {some:,} of the {plural(len(each.rows), 'item')} of "
                    f"{each.name}, and relabelling a chosen few would bias the agreement",
                    "Name the round in place of the items, with --size for a random part. For more "
                    "labels of chosen items, use judgekit round assign --items",
                    where=pool.joined.layouts[0].table.path,
                )
        if not kept:
            raise InputError(
                f"none of these items was labelled for {self._where}",
                "Use the same ids, or name the earlier round in place of the items",
                where=pool.joined.layouts[0].table.path,
            )
        return Relabelling(kept, self._where)

    def sample(self, pool: Pool, sampling: SampleOptions) -> Sample:
        """Take all the items or, for a smaller size, the same share of each stratum at random."""
        frame = merge_frames({each.name: each.frame for each in distinct_draws(self.rounds)})
        is_earlier = np.asarray(pd.Index(pool.joined.items).isin(self._rows))
        items, rows = list(pool.joined.items[is_earlier]), np.flatnonzero(is_earlier)
        self._check_texts(pool, rows.tolist())
        if "text" in frame and (frame["text"].loc[items] != pool.digests[rows]).any():
            frame = frame.drop(columns="text")  # The rubric has other slots than it had.
        strata, names = pd.factorize(frame["stratum"].loc[items], sort=True)
        chosen, counts = np.ones(len(items), dtype=bool), np.bincount(strata)
        if sampling.size and sampling.size < len(items):
            part = allocate(counts, counts.astype(float), sampling.size)
            rng = np.random.default_rng([sampling.seed, 3])
            chosen, _ = draw(strata, np.zeros_like(strata), chosen, part, None, rng)
            frame["chance"] *= frame["stratum"].map(pd.Series(part / counts, names)).fillna(1)
        held_by = frame.get("held_by", pd.Series("", frame.index))
        drawn = np.zeros_like(is_earlier)
        drawn[rows[chosen]] = True
        which = (
            "the" if chosen.all() else f"{chosen.sum():,} at random (seed {sampling.seed}) of the"
        )
        return Sample(
            frame=frame.assign(held_by=held_by.mask(held_by.isin(self.ids), "")),
            drawn=drawn,
            strata=strata[chosen],
            description=f"{which} {plural(len(items), 'item')} of "
            f"{listing(each.name for each in distinct_draws(self.rounds))}, labelled again",
            warnings=[],
        )

    def _check_texts(self, pool: Pool, rows: Sequence[int]) -> None:
        for slot, texts in pool.slots.items():
            for at in rows:
                known = self._rows[pool.joined.items[at]].get(slot)
                if known and known != texts[at] and self._had_slot(slot):
                    raise InputError(
                        f"the item {quote(pool.joined.items[at])} has another {slot} than when it "
                        "was labelled",
                        "Name the earlier round in place of the items",
                        where=pool.joined.layouts[0].table.path,
                    )

    def _had_slot(self, slot: str) -> bool:
        return any(each.rubric and slot in each.rubric.slots for each in self.rounds)

    def add_earlier_labels(self, items: Sequence[Item], rubric: Rubric) -> None:
        """Give each item its latest labels, for each question whose scale has stayed the same."""
        questions, latest = questions_of(rubric), dict[tuple[str, str], Mapping[str, str]]()
        for each in self.rounds:
            asked = questions_of(each.rubric or rubric)
            same = {name for name in asked if name in questions}
            same = {name for name in same if asked[name].scale == questions[name].scale}
            latest |= {key: labels for key, labels in each.labels.items() if key[1] in same}
        for item in items:
            known = (name for name in questions if (item.item, name) in latest)
            item.earlier = {name: dict(latest[item.item, name]) for name in known}

    def verdicts(self, gold: GoldSet) -> dict[str, str]:
        """Return the verdicts that the rounds were drawn on, by judge, unless a set has them."""
        files = defaultdict[str, str](str)
        for folder in dict.fromkeys(each.folder for each in self.rounds if not gold.holds(each.id)):
            for path in sorted(folder.glob("verdicts/*.jsonl")):
                files[path.stem] += "".join(line.rstrip("\n") + "\n" for line in read_lines(path))
        return dict(files)

    def warnings(
        self, rubric: Rubric, context: Collection[str], unused: Collection[str]
    ) -> Iterator[str]:
        """Yield warnings, given the flags for drawing a sample that were passed all the same."""
        last = self.rounds[-1]
        if last.rubric and wording(last.rubric) == wording(rubric):
            yield (
                f"The guidance is the same as in {last.name}, so this round will show only how "
                "well its labels repeat. Pass --rubric for new guidance."
            )
        if lost := [title for title in last.context if title not in context]:
            yield (
                f"The annotators of {last.name} could also read {listing(lost)}, and these cannot. "
                "To keep that, name that round's folder in place of the items."
            )
        if unused:
            yield f"--relabel keeps the earlier sample, so {listing(unused)} had no effect."
