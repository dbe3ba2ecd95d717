"""The command that settles an inconclusive decision: a round that is labelled until decided."""

import os
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.data.option_group import CommandOptions, as_names, options_of
from judgekit.data.options import JudgeSettings, TableOptions
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.queue import RULES, Labelling
from judgekit.formats.paths import unused_name
from judgekit.report.blocks import Block, Note
from judgekit.report.result import Result, command

#: These stand in a command for files that the user has yet to name.
_DATA, _POOL, BASELINE_PLACEHOLDER = "DATA", "UNLABELLED_ITEMS", "BASELINE_VERDICTS"
_PLACEHOLDERS = {
    _DATA: "the DataFrame, saved to a file",
    _POOL: "a file of new items that can be judged",
    BASELINE_PLACEHOLDER: "a file of the accepted baseline's verdicts on every criterion",
}
FOLLOW_QUEUE = "have more of the queue labelled, from its first gap on"
#: The options that the round needs in order to read the data and run the judges as was done here.
_CARRIED = [
    *(name for name in options_of(TableOptions) if name not in ("split", "score", *RULES)),
    *options_of(JudgeSettings),
    "encoding",
    "look",
]
#: A rater whose name is like this can be an annotator under that name.
_NAME = re.compile(r"\w[\w .-]*")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Settling(Result):
    """A calibration's result, with the queue that it was decided on or the one that would."""

    labelling: Labelling | None = None
    #: The command that would start one, and that step in words.
    commands: Sequence[str] = ()
    advice: str = ""

    @property
    @abstractmethod
    def usual_step(self) -> str:
        """What to do now, unless that is to label a queue."""

    @property
    def next_step(self) -> str:
        if self.labelling and self.labelling.next_look:
            return FOLLOW_QUEUE
        return self.advice or self.usual_step

    def next_commands(self) -> Sequence[str]:
        return self.commands

    def settling_json(self) -> dict[str, Any]:
        return {"commands": self.commands} | (
            {"labelling": self.labelling} if self.labelling else {}
        )

    def queue_blocks(self) -> list[Block]:
        if not (labelling := self.labelling):
            return []
        forecast = "" if labelling.decided_at else f" {labelling.forecast()}"
        return [Note(labelling.describe() + forecast)]


def data_arguments(data: Sequence[Any]) -> list[str]:
    """Return the data as words of a command, with a placeholder for what was not a file."""
    return [str(part) if isinstance(part, str | os.PathLike) else _DATA for part in data]


def until_decided_command(
    dataset: Dataset,
    options: CommandOptions,
    data: Sequence[Any],
    aim: Sequence[object],
    *,
    rules: bool = True,
) -> str:
    """Return the ``round new`` that labels this data's pool until the decision is made.

    ``data`` is as the user gave it, and ``aim`` has the flags that name the judges. The labels so
    far go along, and so do the ``rules`` of the decision.
    """
    paths, references = data_arguments(data), list(dataset.gold.ratings.having("reference"))
    gold = next(filter(os.path.isdir, paths), None)
    if dataset.systems and not gold:  # A round reads tables as if there were no --system.
        inferred = {"item": dataset.joined.layouts[0].key, "raters": references}
        inferred |= {"levels": dataset.ratings.scale.levels} if dataset.systems.is_pairwise else {}
        options = options.parse({**options.given, **{k: v for k, v in inferred.items() if v}})
    tables = [path for path in paths if path != gold]
    earlier, carried = [], [*_CARRIED, *(RULES if rules else ())]
    if gold:
        earlier = ["--gold", gold]
        carried.remove("raters")
    elif references:
        earlier = [word for path in paths for word in ("--labels", path)]
        earlier += ["--gold", unused_name("gold")]
    is_by_model = dataset.gold.labelled_by == "model" and "labelled_by" not in options.given
    names = [
        name if _NAME.fullmatch(name) else stand_in
        for name, stand_in in zip(references, "AB", strict=False)
    ]
    return command(
        *("round", "new", unused_name("round", first="round-1")),
        *(tables if tables and _has_new_items(dataset) else [_POOL]),
        *("--until-decided", *aim, *earlier, *options.as_flags(carried)),
        *(["--labelled-by", "model"] if is_by_model else []),
        *("--annotators", as_names(names or "AB")),
    )


def until_decided_advice(command: str, *, has_rubric: bool, pool_is_short: bool) -> str:
    """Return that command as a next step, with whatever the user has yet to put into it."""
    remarks = [
        f"{word} is {what}" for word, what in _PLACEHOLDERS.items() if f" {word} " in command
    ]
    if not has_rubric:
        remarks.append("add --rubric FILE to show annotators the question")
    advice = "label until it is decided, with the round below"
    if pool_is_short:
        advice = f"settle for the bound above; or add items to the pool, and {advice}"
    return f"{advice} ({'; '.join(remarks)})" if remarks else advice


def _has_new_items(dataset: Dataset) -> bool:
    """Say whether the data's own tables have unlabelled items, and not only a judge's file."""
    is_new = ~dataset.ratings.rated_by("reference")
    own = [
        items
        for table, items in dataset.joined.item_of.items()
        if any(table.path == each.path for each in dataset.files.tables)
    ]
    return any(is_new[items[items >= 0]].any() for items in own)
