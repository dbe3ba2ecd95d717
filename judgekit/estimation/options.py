"""The options of `estimate`."""

from dataclasses import dataclass

from judgekit.data.option_group import CommandOptions, group, option
from judgekit.data.options import (
    AcceptanceOptions,
    IntervalOptions,
    Judges,
    SystemColumns,
    TableOptions,
)
from judgekit.errors import InputError


@dataclass(frozen=True, kw_only=True)
class EstimateOptions(CommandOptions):
    """The options of `estimate`."""

    judge: Judges = option(
        (),
        "The judge: a column or rater, or a verdict file. A,B,C are its repeated runs.",
        "NAME_OR_FILE",
    )
    system: SystemColumns = option(
        None, "Make a leaderboard of these systems. Pairwise votes have two.", "COL[,COL]"
    )
    table: TableOptions = group(
        TableOptions,
        without="score",
        adjudicated="Settled labels, which replace the raters' own.",
        weight="How many items a labelled one stands for.",
        by="Estimate for each value of this column, and compare them.",
    )
    acceptance: AcceptanceOptions = group(AcceptanceOptions, only="max_failed")
    intervals: IntervalOptions = group(IntervalOptions)

    def __post_init__(self) -> None:
        table = self.table.with_systems(self.system)
        if table.systems and table.by and table.systems != (table.by,):
            raise InputError(
                "a leaderboard cannot also be divided with --by", "Leave out --by or --system"
            )
        object.__setattr__(self, "table", table)
