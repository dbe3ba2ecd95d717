"""A dspy module as a judge."""

import dspy

program = dspy.Predict("answer -> reason, is_helpful: bool")
program.set_lm(dspy.LM("openai/gpt-5.4-mini", cache=False))


def helpful(answer):
    result = program(answer=answer)
    return {"label": result.is_helpful, "reason": result.reason}
