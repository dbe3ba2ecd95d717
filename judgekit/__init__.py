"""Find out whether an LLM judge can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, JudgeError

if TYPE_CHECKING:
    from judgekit.agreement.estimate import Estimate
    from judgekit.agreement.functions import cohen_kappa, krippendorff_alpha
    from judgekit.data.judge import Judge
    from judgekit.data.rubric import Rubric
    from judgekit.formats.rubric_file import read_rubric
    from judgekit.workflows.agree import agree
    from judgekit.workflows.calibrate import calibrate

__version__ = "0.1.0"
__all__ = [
    "Estimate",
    "InputError",
    "Judge",
    "JudgeError",
    "Rubric",
    "agree",
    "calibrate",
    "cohen_kappa",
    "krippendorff_alpha",
    "read_rubric",
]

# Loaded on first use, so that the command line starts without pandas.
_HOMES = {
    "Estimate": "agreement.estimate",
    "Judge": "data.judge",
    "Rubric": "data.rubric",
    "agree": "workflows.agree",
    "calibrate": "workflows.calibrate",
    "cohen_kappa": "agreement.functions",
    "krippendorff_alpha": "agreement.functions",
    "read_rubric": "formats.rubric_file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"judgekit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
