"""The options of `agree` and `calibrate`."""

from dataclasses import dataclass

from judgekit.data.option_group import CommandOptions, FilePath, group, option
from judgekit.data.options import (
    AcceptanceOptions,
    IntervalOptions,
    JudgeChoice,
    JudgeSettings,
    LookOptions,
    RunLimits,
    SystemColumns,
    TableOptions,
)

_COST = "batch batch_size price"


@dataclass(frozen=True, kw_only=True)
class AgreeOptions(CommandOptions):
    """The options of `agree`. Those for running a model apply to a judge file."""

    choice: JudgeChoice = group(JudgeChoice, only="judges")
    system: SystemColumns = option(
        None, "Say whether a judge ranks these systems as people do. Votes have two.", "COL[,COL]"
    )
    table: TableOptions = group(TableOptions)
    acceptance: AcceptanceOptions = group(AcceptanceOptions)
    sequence: LookOptions = group(LookOptions, look="Which look this is.")
    verify: bool = option(
        False, "Recompute with scikit-learn and krippendorff.", section=AcceptanceOptions.SECTION
    )
    settings: JudgeSettings = group(JudgeSettings)
    limits: RunLimits = group(RunLimits, without="dry_run", python_only=_COST)
    intervals: IntervalOptions = group(IntervalOptions)

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.table.with_systems(self.system))


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(AgreeOptions):
    """The options of `calibrate`."""

    choice: JudgeChoice = group(JudgeChoice)
    limits: RunLimits = group(RunLimits)
    panel: bool = option(False, "Also report the vote of the judges that are run.")
    fit_threshold: bool = option(False, "Fit thresholds for every judge or column of scores.")
    save: FilePath = option(None, "Save the judge, with its thresholds.", "FILE.toml")
    verdicts: FilePath = option(None, "Write each judge's verdicts there.", "FOLDER")
