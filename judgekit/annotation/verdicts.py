"""A judge's verdicts on a pool: read from a column or a file, or got by running the judge."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from judgekit.annotation.rounds import questions_of
from judgekit.data.judge import Judge
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Ratings, Verdict
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Scale
from judgekit.dataset.criteria import criteria_in, table_for
from judgekit.dataset.files import DataFiles
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.load import load_dataset
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.json import as_json_lines
from judgekit.formats.paths import file_stem
from judgekit.formats.read import read
from judgekit.formats.table import Table
from judgekit.formats.verdicts import holds_verdicts, verdict_line
from judgekit.formats.writing import write_text
from judgekit.judge.sources import JudgeSource


@dataclass(frozen=True, slots=True)
class PoolVerdicts:
    """One judge's verdicts on a pool for one question, as a gold set keeps them."""

    name: str
    by_item: dict[str, Verdict]

    @staticmethod
    def of(
        ratings: Ratings, name: str, tables: Iterable[Table] = (), criterion: str = ""
    ) -> "PoolVerdicts":
        """Take a rater's labels. ``tables`` may hold the verdict file that they came from."""
        rater, model, types = ratings.raters[name], "", {}
        for table in (t for t in tables if t.path.stem == name and holds_verdicts(t)):
            model = table.columns.get("model", [""])[0]
            types = dict(
                zip(*(table.columns.get(key, ()) for key in ("item", "type")), strict=False)
            )
        fingerprint = rater.fingerprints[0] if len(rater.fingerprints) == 1 else ""
        scores = [math.nan] * len(rater.items) if rater.scores is None else rater.scores.tolist()
        verdicts = (
            Verdict(
                item,
                label,
                status,
                None if math.isnan(score) else score,
                re.sub(r"\W", "", fingerprint),
                model,
                None,
                type=types.get(item) or None,
                criterion=criterion or None,
            )
            for (item, label, status), score in zip(ratings.judgements(name), scores, strict=True)
        )
        return PoolVerdicts(file_stem(name), {v.item: v for v in verdicts})

    @property
    def identity(self) -> str:
        """The judge's fingerprint, or its name if it has none."""
        return next(iter(self.by_item.values())).fingerprint or self.name

    def lines(self, items: Iterable[str]) -> list[str]:
        """Return the verdicts on these items as lines of a verdict file."""
        return [verdict_line(self.by_item[item]) for item in items if item in self.by_item]


@dataclass(frozen=True, slots=True)
class PoolJudge:
    """One judge's verdicts on a pool, for each of a round's questions."""

    questions: Mapping[str, PoolVerdicts]

    @property
    def name(self) -> str:
        return next(iter(self.questions.values())).name

    @property
    def identities(self) -> list[str]:
        """Its fingerprint for each question, or its name if it has none."""
        return [verdicts.identity for verdicts in self.questions.values()]

    def text(self, items: Collection[str]) -> str:
        """Return its verdicts on these items as a verdict file."""
        return "".join(line for own in self.questions.values() for line in own.lines(items))


def find_verdicts(
    source: JudgeSource, files: DataFiles, joined: JoinedTables, rubric: Rubric
) -> PoolJudge:
    """Read a judge's verdicts from a column or a file, or run it if it is a judge file.

    Of verdicts on several criteria, those are taken whose criterion the round asks.
    """
    judge = source.judge
    if judge and not rubric.criteria:
        judge = judge.on_scale(rubric.scale)
    table = _run_judge(source.name, judge, joined) if judge else source.table
    alone = DataFiles(options=TableOptions())
    if rubric.criteria and not (table and criteria_in(alone, [table])):
        raise InputError(
            f"{source.name} answers one question, and the round has several criteria",
            "Give verdicts on all of them, or draw by a column with --stratum",
        )
    parts = {}
    for name, question in questions_of(rubric).items():
        own = table_for(table, alone, question.name) if table else None
        parts[name] = _read_verdicts(source.name, own, files, joined, question.scale, name)
    return PoolJudge(parts)


def _read_verdicts(
    judge: str,
    table: Table | None,
    files: DataFiles,
    joined: JoinedTables,
    scale: Scale,
    criterion: str,
) -> PoolVerdicts:
    """Read one question's verdicts from a table or, with none, from the judge's column."""
    options = TableOptions(scale=scale.kind, levels=scale.levels)
    if table:
        key = files.options.item if all(map(table.find, files.options.item)) else ()
        own = DataFiles(tables=(table,), options=replace(options, item=key))
        dataset = load_dataset(own, judge_tables=[table])
    else:
        table = _judge_column(joined, judge)
        dataset = load_dataset(DataFiles(tables=(table,), options=options), [judge])
    name, *others = dataset.gold.ratings.raters
    if others:
        raise InputError(
            f"there are several judges here ({listing([name, *others])})",
            "Give a file of one judge, or join it to the items and name a column",
            where=table.path,
        )
    verdicts = PoolVerdicts.of(dataset.gold.ratings, name, [table], criterion)
    if not any(verdicts.by_item[item].label for item in joined.items if item in verdicts.by_item):
        first = next(iter(verdicts.by_item.values()))
        raise InputError(
            f"{name} gives none of the items a level of {criterion or 'the rubric'} "
            f"({listing(scale.levels)})",
            f"Check its labels, and that its ids (such as {quote(first.item)}) are the items'",
            where=table.path,
        )
    return verdicts


def _judge_column(joined: JoinedTables, name: str) -> Table:
    """Return a table of one judge's column, with its status and score, and no other labels."""
    layout = next((each for each in joined.layouts if each.table.find(name)), None)
    if layout is None:
        raise InputError(
            f"there is no column or file {quote(name)} for a judge",
            choose_from(name, joined.column_names()),
            where=joined.layouts[0].table.path,
        )
    table = layout.table
    own = filter(None, map(table.find, (name, f"{name}_status", f"{name}_score")))
    columns = {"item": layout.item_ids()} | {each: table.columns[each] for each in own}
    return Table(path=table.path, columns=columns, place=table.place, key=("item",))


def _run_judge(name: str, judge: Judge, joined: JoinedTables) -> Table:
    from judgekit.judge.api import judge_items

    layout = max(
        joined.layouts,
        key=lambda each: sum(map(bool, map(each.table.find, judge.columns.values()))),
    )
    with TemporaryDirectory() as folder:
        path, items, key = Path(folder, f"{file_stem(name)}.jsonl"), layout.table.path, layout.key
        if (joined.item_of[layout.table] < 0).any():  # Only some of its rows are wanted.
            items, key = Path(folder, "wanted", "items.jsonl"), ("item",)
            read_columns = filter(joined.has, judge.columns.values())
            cells = {c: joined.column(c, "", verbatim=True).values for c in read_columns}
            cells["item"] = joined.items
            rows = zip(*cells.values(), strict=True)
            write_text(items, as_json_lines(dict(zip(cells, row, strict=True)) for row in rows))
        judge_items(items, output=path, judges=[judge], item=key)
        return read(path)
