"""The options of `gate`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal

from judgekit.data.option_group import CommandOptions, FilePath, Names, Syntax, group, option
from judgekit.data.options import (
    MOST_LABELS,
    AcceptanceOptions,
    IntervalOptions,
    JudgeSettings,
    LookOptions,
    OneJudge,
    RunLimits,
    SystemColumns,
    TableOptions,
)
from judgekit.data.rubric import probe_names
from judgekit.errors import InputError

DEFAULT_POLICY = Path("judgekit-gate.toml")
#: Stands for every probe that the candidate's rubric applies.
ALL_PROBES = ("all",)


@dataclass(frozen=True, kw_only=True)
class GateRules(LookOptions):
    """What only a gate decides by, beside the margins and floors that calibration has too."""

    max_shift: float | None = option(
        None, "How far the rate may move, either way. It can decide with no labels."
    )
    require_rate_match: bool = option(False, "Demand proof that the rate has not moved away.")
    require_probes: Names = option((), "Probes that must not flag the candidate, or: all.", "A,B")
    system: SystemColumns = option(
        None, "Check the scores and ranking of these systems. Votes have two.", "COL[,COL]"
    )
    inconclusive: Literal["block", "warn"] = option(
        "block", "Whether an inconclusive gate exits with 3 or 0."
    )

    def __post_init__(self) -> None:
        if self.require_probes != ALL_PROBES:
            probe_names(self.require_probes)
        if self.max_shift is not None and not 0 < self.max_shift <= 1:
            raise InputError(
                f"--max-shift cannot be {self.max_shift:g}",
                "Give a fraction above 0 and up to 1, such as 0.05 for 5 points",
            )
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class GateOptions(CommandOptions):
    """The options of `gate`."""

    baseline: OneJudge = option(
        None, "The judge in use: a column or rater, a verdict file or a judge file.", "NAME_OR_FILE"
    )
    candidate: OneJudge = option(None, "The changed judge, likewise.", "NAME_OR_FILE")
    policy: FilePath = option(
        None, f"The policy that decides when no data is given. [default: {DEFAULT_POLICY}]", "FILE"
    )
    acceptance: AcceptanceOptions = group(
        AcceptanceOptions,
        without="epsilon",
        margin="How far the candidate's kappa may be below the baseline's: 0.1, or 20% of it.",
        tolerance="How far its rate may move away from the humans'. [default: 0.05, or less]",
        min_kappa="A floor on kappa.",
        max_failed="The share of either judge's verdicts that may fail or lack.",
    )
    rules: GateRules = group(GateRules)
    table: TableOptions = group(
        TableOptions, without="score", by="Also check each value of this column apart."
    )
    settings: JudgeSettings = group(JudgeSettings)
    limits: RunLimits = group(RunLimits, without="batch batch_size dry_run price")
    intervals: IntervalOptions = group(IntervalOptions)

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.table.with_systems(self.rules.system))


@dataclass(frozen=True, slots=True, kw_only=True)
class AskOptions:
    """How a gate gets labels from the caller's own tool, until it is decided."""

    ask: Annotated[Callable[[list[str]], Any] | None, Syntax("function")] = option(
        None, "Takes a list of item ids, as text, and returns {id: label}.", flags=""
    )
    max_labels: int | None = option(
        None, f"The most items to ask for. [default: {MOST_LABELS}]", flags=""
    )
    answers: FilePath = option(None, "A file in which to keep the answers, and resume.", flags="")

    def __post_init__(self) -> None:
        if self.ask is None and (self.max_labels is not None or self.answers):
            raise InputError("max_labels and answers have no use without ask", "Pass that too")
        if self.ask is not None and not callable(self.ask):
            raise InputError("ask is not a function", "Pass one from item ids to {id: label}")
        most = self.max_labels
        if most is not None and not (isinstance(most, Integral) and most > 0):
            raise InputError(f"max_labels cannot be {most!r}", "Give a whole number, 1 or more")


@dataclass(frozen=True, kw_only=True)
class GateCommandOptions(GateOptions):
    """The options of ``judgekit gate``, which also looks after a policy."""

    init: bool = option(False, "Write a policy, with --baseline as accepted.")
    record: bool = option(False, "Run the policy's judge, and record its verdicts.")
    accept: bool = option(False, "Record, and make a candidate that passes the baseline.")
    recheck: bool = option(False, "Ask the accepted judge afresh, to see if its model changed.")
    force: bool = option(False, "With --accept, even if it fails or is inconclusive.")
    junit: FilePath = option(None, "Write the outcome as JUnit XML.", "FILE")
    asking: AskOptions = group(AskOptions)
