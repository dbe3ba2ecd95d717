"""From a model's name to its back end. Each is imported only when it is asked for."""

from judgekit.data.judge import Judge
from judgekit.errors import InputError, choose_from, quote
from judgekit.judge.backends.protocol import Backend

_BASELINES = ("baseline/overlap", "baseline/similarity")


def check(judge: Judge) -> None:
    """Refuse a judge that could never run, before anything is downloaded."""
    if judge.model in _BASELINES:
        if not judge.rubric.compare or judge.rubric.scale.kind == "nominal":
            raise InputError(
                f"{judge.model} scores the likeness of two texts, and {judge.rubric.name} "
                + ("has no order of levels" if judge.rubric.compare else "does not say which two"),
                'Use a binary or graded rubric that has compare = ["judged slot", "other slot"]',
            )
    elif not judge.model.startswith("local/") or judge.model == "local/":
        raise InputError(
            f"there is no back end for the model {quote(judge.model)}",
            choose_from(judge.model, [*_BASELINES, "local/HUB_NAME_OR_FOLDER"]),
        )


def open_backend(model: str) -> Backend:
    if model == "baseline/overlap":
        from judgekit.judge.backends.overlap import Overlap

        return Overlap()
    if model == "baseline/similarity":
        from judgekit.judge.backends.similarity import Similarity

        return Similarity()
    from judgekit.judge.backends.local import Local

    return Local(model.removeprefix("local/"))
