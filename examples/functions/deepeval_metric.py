"""A DeepEval metric as a judge."""

from deepeval.metrics import GEval
from deepeval.test_case import LLMTestCase, SingleTurnParams


def helpful(answer):
    metric = GEval(  # A metric holds its last score, so each call makes its own.
        name="Helpful",
        evaluation_steps=["Check that the output helps the reader."],
        evaluation_params=[SingleTurnParams.ACTUAL_OUTPUT],
        model="gpt-5.4-mini",
        async_mode=False,
    )
    metric.measure(LLMTestCase(input="", actual_output=answer))
    return {"label": metric.is_successful(), "score": metric.score, "reason": metric.reason}
