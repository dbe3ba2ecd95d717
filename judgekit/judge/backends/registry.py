"""Finding the back end for a model's name. Each is imported only when it is asked for."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points

from judgekit.data.code import Code, Declared
from judgekit.data.judge import CUES, Judge
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.python_code import (
    as_on_disk,
    check_unedited,
    describe,
    records_in_force,
    reloaded,
)
from judgekit.judge.backends.protocol import Backend

Factory = Callable[[Judge], Backend]


@dataclass(frozen=True, slots=True)
class _BuiltIn:
    """The entry of a back end that comes with judgekit."""

    #: Its class, as ``module.Class`` within this package.
    path: str
    #: The form of the model's name after the prefix, as shown to users.
    name_form: str = ""
    #: False if it runs in this process.
    hosted: bool = True
    #: The environment variable from which its SDK takes a base URL.
    base_url_variable: str = ""


#: By the prefix of a model's name, or for a baseline by its whole name.
_BUILT_IN = {
    "baseline/overlap": _BuiltIn("overlap.Overlap", hosted=False),
    "baseline/similarity": _BuiltIn("similarity.Similarity", hosted=False),
    CUES: _BuiltIn("cues.Cues", hosted=False),
    "openai": _BuiltIn("openai_chat.OpenAIChat", "NAME", base_url_variable="OPENAI_BASE_URL"),
    "gemini": _BuiltIn("gemini.Gemini", "NAME", base_url_variable="GOOGLE_GEMINI_BASE_URL"),
    "dspy": _BuiltIn("dspy_lm.DspyLM", "PROVIDER/NAME"),
    "local": _BuiltIn("local.Local", "HUB_NAME_OR_FOLDER", hosted=False),
}
_FUNCTION = _BuiltIn("function.Function", hosted=False)
_registered: dict[str, Factory] = {}


def register_backend(prefix: str, factory: Factory) -> None:
    """Use a back end of your own for every model named ``prefix/...``.

    The source of the factory's module is part of a judge's fingerprint and cache keys, as are the
    factory's attributes ``files`` and ``version``, if it has them.

    The back end raises `Retryable` if another attempt could succeed, and `JudgeError` to stop the
    run. `Backend` describes the protocol.

    This lasts as long as the process. For the command line, publish the factory as an entry point
    named ``prefix`` in the group ``judgekit.backends``.

    Parameters
    ----------
    prefix : str
        The part of a model's name before the first slash.
    factory : callable
        Takes a `Judge`, whose ``model`` and settings say what to call, and returns a `Backend`.
        It is usually the back end's class, and may be called more than once in a run.

    Raises
    ------
    InputError
        If the prefix has a slash, or belongs to a back end that comes with judgekit.
    """
    if prefix in (*_BUILT_IN, "baseline") or "/" in prefix:
        raise InputError(f"{quote(prefix)} cannot be registered", "Choose another prefix")
    _registered[prefix] = factory


def open_backend(judge: Judge) -> Backend:
    """Make the back end for a judge that has passed `check`."""
    if entry := _FUNCTION if judge.is_function else _built_in(judge.model):
        module, name = entry.path.split(".")
        factory: Factory = getattr(import_module(f"judgekit.judge.backends.{module}"), name)
    else:
        factory = _own_factory(provider(judge.model))
        if judge.code and judge.code.target is None:
            check_unedited(
                judge.code, _own_code(provider(judge.model), as_on_disk(judge.code).listed)
            )
    return factory(judge)


def with_code(judge: Judge) -> Judge:
    """Return the judge with the user's code as it is now, if it is a function or their back end.

    That makes the code part of its fingerprint and cache keys.
    """
    code, prefix = judge.code, provider(judge.model)
    if code and judge.is_function:
        return replace(judge, code=reloaded(code))
    if _built_in(judge.model) and code:
        raise InputError(f"{judge.model} is not your own code", "Remove files and version")
    if _built_in(judge.model) or not _has_backend(judge.model):
        return judge
    listed = as_on_disk(code).listed if code else Declared()
    if records := records_in_force():
        known = [each.code for each in records.judges if provider(each.model) == prefix]
        if not (any(known) or code):  # If it was recorded at all, that was without its code.
            return judge
        if prefix not in _registered:
            return replace(judge, code=records.current(_entry_point_address(prefix), listed))
    return replace(judge, code=_own_code(prefix, listed))


def is_uncovered(judge: Judge) -> bool:
    """Return whether a back end of the user's own was recorded without its code."""
    return not (judge.code or _built_in(judge.model))


def _own_factory(prefix: str) -> Factory:
    factory: Factory = _registered.get(prefix) or _entry_points()[prefix].load()
    return factory


def _own_code(prefix: str, listed: Declared) -> Code:
    address = None if prefix in _registered else _entry_point_address(prefix)
    return describe(_own_factory(prefix), address=address, listed=listed)


def _entry_point_address(prefix: str) -> str:
    point = _entry_points()[prefix]
    return f"{point.module}:{point.attr}"


def provider(model: str) -> str:
    """Return the prefix of a model's name, such as ``openai``."""
    return model.partition("/")[0]


def runs_here(model: str) -> bool:
    """Return whether the model runs in this process.

    Such a model is scored, not sampled: it has no settings, and its answers never vary.
    """
    prefix = provider(model)
    return any(provider(key) == prefix and not entry.hosted for key, entry in _BUILT_IN.items())


def is_hosted(model: str) -> bool:
    """Return whether the model is reached through one of the built-in providers' APIs.

    Such a back end has no version of its own, so its cache can be read without opening it.
    """
    entry = _built_in(model)
    return entry is not None and entry.hosted


def is_reasoning_model(judge: Judge) -> bool:
    """Return whether the model is named like one of OpenAI's that can reason."""
    return bool(re.search(r"/(o\d|gpt-[5-9])", judge.model))


def may_give_logprobs(judge: Judge) -> bool:
    """Return False for one of OpenAI's models that is told to reason, as it then gives none."""
    return not is_reasoning_model(judge) or judge.params.get("reasoning_effort") in (None, "none")


def with_address(judge: Judge) -> Judge:
    """Return the judge with the base URL that its SDK would take from the environment.

    That makes the address part of its fingerprint and cache keys.
    """
    entry = _built_in(judge.model)
    address = os.environ.get(entry.base_url_variable) if entry else None
    return replace(judge, base_url=address) if address and not judge.base_url else judge


def check(judge: Judge) -> None:
    """Raise `InputError` for a judge that cannot run, before anything is downloaded or spent."""
    if judge.is_function and judge.settings.keys() - {"clip", "explain", "label_only"}:
        raise InputError(
            f"{judge.model} takes none of a model's settings", "Set them in its own code"
        )
    if not (judge.is_function or _has_backend(judge.model)):
        forms = [f"{key}/{entry.name_form}".rstrip("/") for key, entry in _BUILT_IN.items()]
        raise InputError(
            f"there is no back end for the model {quote(judge.model)}",
            choose_from(judge.model, forms),
        )
    if judge.criteria:
        for each in judge.criteria.values():
            check(each)
    elif judge.model == CUES:
        open_backend(judge)  # It checks the rubric itself.
    elif judge.is_baseline and (not judge.rubric.compare or judge.rubric.scale.kind == "nominal"):
        raise InputError(
            f"{judge.model} scores the likeness of two texts, and {judge.rubric.name} "
            + ("has no order of levels" if judge.rubric.compare else "does not say which two"),
            'Use a binary or graded rubric that has compare = ["judged slot", "other slot"]',
        )
    custom = judge.prompt and (judge.is_baseline or judge.prompt.json_key or judge.prompt.pattern)
    if runs_here(judge.model) and (custom or judge.settings.keys() - {"clip", "label_only"}):
        raise InputError(
            f"{judge.model} is scored and writes no reply, so it takes no reader or settings",
            "Remove them, or serve the model with llama.cpp or Ollama and use openai/NAME",
        )


def check_gives_verdicts(judge: Judge, flag: str) -> None:
    """Do `check`, and refuse a baseline with no threshold. ``flag`` is the one that named it."""
    check(judge)
    questions = judge.criteria.values() or [judge]
    if judge.is_baseline and any(each.thresholds is None for each in questions):
        raise InputError(
            f"{judge.model} gives only a score, and needs a threshold to give a verdict",
            f"Fit one with judgekit calibrate --save JUDGE.toml, and pass {flag} JUDGE.toml",
        )


def _has_backend(model: str) -> bool:
    prefix, _, name = model.partition("/")
    if not name:
        return False
    if entry := _built_in(model):
        return name.count("/") >= entry.name_form.count("/")
    return prefix in _registered or prefix in _entry_points()


def _built_in(model: str) -> _BuiltIn | None:
    return _BUILT_IN.get(model) or _BUILT_IN.get(provider(model))


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="judgekit.backends")}
