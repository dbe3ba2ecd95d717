"""The baseline and the candidate, and the labelled items on which they are compared."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judgekit.data.arrays import Texts
from judgekit.data.judge import Judge
from judgekit.data.ratings import Rater, Verdict
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import Table, texts
from judgekit.formats.verdicts import holds_verdicts
from judgekit.intake import names
from judgekit.intake.guess import Column
from judgekit.intake.layout import find_layouts
from judgekit.intake.load import Loaded
from judgekit.intake.sheet import Sheet
from judgekit.judge.backends import registry
from judgekit.workflows.gating.options import Asked
from judgekit.workflows.inputs import Inputs, JudgeSource
from judgekit.workflows.judging import as_run

ROLES = ("baseline", "candidate")


@dataclass(frozen=True, eq=False, kw_only=True)
class Side:
    """A judge file, a verdict file or, with neither, a column or rater of the data."""

    name: str
    #: What names it on a command line.
    source: str
    judge: Judge | None = None
    table: Table | None = None
    #: The rest is known once the data is loaded. The rater's name there may differ from ``name``.
    rater: str = ""
    fingerprints: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    #: What a judge file gave, by the position of the item.
    verdicts: Mapping[int, Verdict] | None = None

    @staticmethod
    def of(source: JudgeSource, role: str, inputs: Inputs, asked: Asked) -> "Side":
        if isinstance(source, list | tuple | set):
            raise InputError(f"the {role} is a list", "Name one column, verdict file or judge file")
        name, found = inputs.identify(source)
        typed = str(source) if isinstance(source, str | int | os.PathLike) else role.upper()
        if not isinstance(found, Judge):
            return Side(name=name, source=typed, table=found)
        judge = as_run(asked.running.applied(found), inputs.reading)
        registry.check(judge)
        if judge.is_baseline and judge.thresholds is None:
            raise InputError(
                f"{judge.model} gives only a score, and needs a threshold to give a verdict",
                f"Fit one with judgekit calibrate --save JUDGE.toml, and pass --{role} JUDGE.toml",
            )
        return Side(name=name, source=typed, judge=judge)

    @property
    def fingerprint(self) -> str | None:
        return self.fingerprints[0] if len(self.fingerprints) == 1 else None

    def having(self, verdicts: Mapping[int, Verdict]) -> "Side":
        versions = dict.fromkeys(filter(None, (v.model_version for v in verdicts.values())))
        return replace(self, verdicts=verdicts, versions=tuple(versions))


def load_sides(
    inputs: Inputs, sides: Sequence[Side], *, needs_text: bool = True
) -> tuple[Loaded, list[Side]]:
    """The data, with the verdicts of every side that is not a judge file."""
    for role, side in zip(ROLES, sides, strict=False):
        inputs.add(side.name if not side.judge else role, side.judge or side.table)
    if not (inputs.named or inputs.verdicts):
        inputs.verdicts += _stand_in(inputs)
        inputs = replace(inputs, recorded={})
    try:
        loaded = inputs.load(needs_text=needs_text)
    except InputError as error:
        said = str(error).replace(" for --judge", " for --baseline or --candidate")
        raise InputError(said.removesuffix(".")) from None
    raters = loaded.gold.ratings.having("judge")
    # The raters come in the order in which `load` declares them: named ones, and then files.
    files = [t for t in dict.fromkeys([*inputs.tables, *inputs.verdicts]) if t in inputs.verdicts]
    declared: list[str | Table] = [*dict.fromkeys(inputs.named), *files]
    if declared and len(raters) != len(declared):
        raise InputError(
            f"the baseline and the candidate cannot be told apart among {listing(raters)}",
            "Give each a column, or a file that holds one judge and is not named like a column",
        )
    found, described = dict(zip(declared, raters, strict=False)), []
    for role, side in zip(ROLES, sides, strict=False):
        if judge := side.judge:
            side = replace(side, fingerprints=(judge.fingerprint,), models=(judge.model,))
            described.append(replace(side, rater=f"({role})"))
        else:
            name = found[side.table or side.name]
            described.append(_described(side, name, raters[name], inputs))
    return loaded, _told_apart(described)


def _described(side: Side, name: str, rater: Rater, inputs: Inputs) -> Side:
    table = side.table or next((t for t in inputs.tables if t.path.stem == name), None)
    columns = table.columns if table and holds_verdicts(table) else {}
    models, versions = (
        tuple(filter(None, dict.fromkeys(columns.get(key, ()))))
        for key in ("model", "model_version")
    )
    return replace(
        side, rater=name, fingerprints=rater.fingerprints, models=models, versions=versions
    )


def _told_apart(sides: list[Side]) -> list[Side]:
    if len({side.rater for side in sides}) < len(sides) and not sides[0].fingerprint:
        raise InputError(
            f"{quote(sides[0].source)} is both the baseline and the candidate",
            "Name the changed judge with --candidate",
        )
    if len({side.name for side in sides}) == len(sides):
        return sides
    return [
        replace(side, name=f"{side.name} ({role})") for role, side in zip(ROLES, sides, strict=True)
    ]


def _stand_in(inputs: Inputs) -> list[Table]:
    """Items with no labels at all load only beside some verdicts, so these keep their place."""
    reading, judges = inputs.reading, inputs.to_run.values()
    slots = (*reading.slots, *(column for judge in judges for column in judge.columns.values()))
    reading, levels = replace(reading, slots=slots), next(iter(judges)).rubric.scale.levels
    like = Column.of(replace(inputs.tables[0], columns={"label": texts(levels)}), "label")
    others = [
        Column.of(table, name)
        for table in inputs.tables
        for name in table.columns
        if table.holds_labels and name not in map(table.find, reading.other_columns)
    ]
    labels = (
        column
        for column in others
        if column.could_be_labels and (column.resembles(like) or names.suggests_rater(column.name))
    )
    if reading.raters or any(c.shares and not names.suggests_model(c.name) for c in labels):
        return []
    items = Sheet(find_layouts(dict.fromkeys(inputs.tables, ()), reading)).items
    return [_placeholder(items, label=levels[0], status="ok", fingerprint="")]


def load_unlabelled_too(inputs: Inputs, loaded: Loaded) -> Loaded:
    """The same data with every item kept, labelled or not, and with only the judges' verdicts."""
    ratings, name = loaded.gold.ratings, "(every item)"
    reading = replace(
        inputs.reading,
        raters=(name,),
        adjudicated=None,
        scale=ratings.scale.kind,
        levels=ratings.scale.levels,
        stratum=None,
        weight=None,
    )
    tables = [*inputs.tables, _placeholder(loaded.sheet.items, **{name: ratings.label(0)})]
    whole = replace(inputs, reading=reading, tables=tables, inclusion=None, to_run={}).load()
    judged = replace(
        whole.gold.ratings, scale=ratings.scale, raters=whole.gold.ratings.having("judge")
    )
    return replace(whole, gold=replace(whole.gold, ratings=judged))


def _placeholder(items: Texts, **cells: str) -> Table:
    columns = {"item": items} | {name: texts([cell] * len(items)) for name, cell in cells.items()}
    return Table(path=Path("(items)"), columns=columns, place=str, key=("item",))
