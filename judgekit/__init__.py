"""Find out whether an LLM judge can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, JudgeError

if TYPE_CHECKING:
    from judgekit.agreement.api import cohen_kappa, krippendorff_alpha
    from judgekit.calibration.api import agree, calibrate
    from judgekit.data.estimate import Estimate
    from judgekit.data.judge import Judge
    from judgekit.data.rubric import Rubric
    from judgekit.estimation.api import estimate
    from judgekit.formats.judge_file import read_judge
    from judgekit.formats.rubric_file import read_rubric
    from judgekit.gating.api import gate
    from judgekit.judge.api import judge_items
    from judgekit.judge.backends.protocol import Backend, Reply, Request, Retryable
    from judgekit.judge.backends.registry import register_backend
    from judgekit.memory.context.api import score_context
    from judgekit.memory.correlation.api import correlate
    from judgekit.memory.derivation.api import derive
    from judgekit.memory.detection.api import detect
    from judgekit.memory.integration.api import score_integration
    from judgekit.memory.persona.api import score_persona
    from judgekit.memory.retrieval.api import score_retrieval
    from judgekit.planning.api import plan
    from judgekit.probing.api import probe
    from judgekit.tuning.api import tune

__version__ = "0.2.0"
__all__ = [
    "Backend",
    "Estimate",
    "InputError",
    "Judge",
    "JudgeError",
    "Reply",
    "Request",
    "Retryable",
    "Rubric",
    "agree",
    "calibrate",
    "cohen_kappa",
    "correlate",
    "derive",
    "detect",
    "estimate",
    "gate",
    "judge_items",
    "krippendorff_alpha",
    "plan",
    "probe",
    "read_judge",
    "read_rubric",
    "register_backend",
    "score_context",
    "score_integration",
    "score_persona",
    "score_retrieval",
    "tune",
]

# Each is imported on first use, so that the command line starts without pandas.
_HOMES = {
    "Backend": "judge.backends.protocol",
    "Estimate": "data.estimate",
    "Judge": "data.judge",
    "Reply": "judge.backends.protocol",
    "Request": "judge.backends.protocol",
    "Retryable": "judge.backends.protocol",
    "Rubric": "data.rubric",
    "agree": "calibration.api",
    "calibrate": "calibration.api",
    "cohen_kappa": "agreement.api",
    "correlate": "memory.correlation.api",
    "derive": "memory.derivation.api",
    "detect": "memory.detection.api",
    "estimate": "estimation.api",
    "gate": "gating.api",
    "judge_items": "judge.api",
    "krippendorff_alpha": "agreement.api",
    "plan": "planning.api",
    "probe": "probing.api",
    "read_judge": "formats.judge_file",
    "read_rubric": "formats.rubric_file",
    "register_backend": "judge.backends.registry",
    "score_context": "memory.context.api",
    "score_integration": "memory.integration.api",
    "score_persona": "memory.persona.api",
    "score_retrieval": "memory.retrieval.api",
    "tune": "tuning.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"judgekit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
