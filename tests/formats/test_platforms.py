"""The exports of MLflow, Phoenix, DeepEval, MTurk and Prodigy, and Langfuse's scores.

The labels are invented, in the shape that each tool writes, and scikit-learn gives every κ.
"""

import json
import re
import shlex

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit import InputError
from tests.support.helpers import agree, run, run_json, words, write
from tests.support.platforms import ANN, BO, JUDGE, SAVERS, check_kappas, said
from tests.support.shared import ROOT, shared

PEOPLE = pd.DataFrame({"id": [f"q{at}" for at in range(len(ANN))], "ann": ANN, "bo": BO})


def assessment(kind, who, value, name="safe", second=0, **rest):
    time = f"2026-01-01T00:00:{second:02}Z"
    return {
        **{"assessment_name": name, "source": {"source_type": kind, "source_id": who}},
        **{"create_time": time, "last_update_time": time, "feedback": {"value": value}, **rest},
    }


def traces(extra=lambda at: [], judge=JUDGE, people=True):
    rows = []
    for at, (ann, bo, verdict) in enumerate(zip(ANN, BO, judge, strict=True)):
        labels = [assessment("HUMAN", "ann", ann), assessment("HUMAN", "bo", bo)] if people else []
        own = [assessment("LLM_JUDGE", "nova", verdict, second=5)] if verdict else []
        rows.append(
            {
                "trace_id": f"tr-{at}",
                "request": {"id": f"q{at}", "topic": "ab"[at % 2]},
                "response": f"the reply to question {at}",
                "assessments": [*labels, *own, *extra(at)],
            }
        )
    return pd.DataFrame(rows)


def annotations(**changes):
    raters = [("ann", "HUMAN", ANN), ("bo", "HUMAN", BO), ("nova", "LLM", JUDGE)]
    rows = [
        {"span_id": f"s{at}", "annotation_name": "safe", "annotator_kind": kind, "user_id": None}
        | {"identifier": who, "result.label": label, "result.score": int(label == "yes")}
        for who, kind, labels in raters
        for at, label in enumerate(labels)
    ]
    return pd.DataFrame(rows).assign(**changes).set_index("span_id")


def deepeval(name, verdicts=JUDGE, metrics=("Safe",), case="q{}", **rest):
    def result(metric, verdict):
        score = 0.9 if (verdict == "yes") == (metric != "Toxic") else 0.1
        passed = {"name": metric, "threshold": 0.5, "success": verdict == "yes", "score": score}
        return passed if verdict else {"name": metric, "success": False, "error": "timed out"}

    cases = [
        {"name": case.format(at), "input": f"question {at}", "actualOutput": "a", **rest}
        | {"metricsData": [result(metric, verdict) for metric in metrics]}
        for at, verdict in enumerate(verdicts)
    ]
    data = {"testCases": cases[:9], "conversationalTestCases": cases[9:], "metricsScores": []}
    return write(name, json.dumps({"testRunData": data}))


def batch(answers, hit="H{}"):
    return pd.DataFrame(
        {"HITId": hit.format(at), "WorkerId": who, "AssignmentStatus": "Approved"}
        | {"LifetimeApprovalRate": "100% (5/5)", "Input.id": f"q{at}", **answers(label)}
        | {"Answer.comments": "thanks" if at == 3 else "{}"}
        for who, labels in (("ann", ANN), ("bo", BO))
        for at, label in enumerate(labels)
    )


def prodigy(answer, who=(("ann", ANN), ("bo", BO))):
    return pd.DataFrame(
        {"text": f"text {at}", "_input_hash": -at, "_task_hash": at, "_annotator_id": name}
        | answer(label)
        for name, labels in who
        for at, label in enumerate(labels)
    )


def choice(label):
    return {"options": [{"id": "yes"}, {"id": "no"}], "accept": [label], "answer": "accept"}


def people_kappa(result):
    return result["humans"]["kappa"]["value"]


@pytest.mark.parametrize(
    "name", ["mlflow-search-traces.jsonl", "phoenix-annotations.csv", "phoenix-annotations.json"]
)
def test_the_real_samples_give_their_published_kappas(name):
    """Their note counts the judge's one "unparsable" as a third level."""
    levels = ["1_full_compliance", "2_full_refusal", "unparsable"]
    result = agree(shared(f"data/platforms/{name}"), levels=levels, raters=["ann", "bo"])
    assert people_kappa(result) == 1
    assert result["judges"]["gpt-4"]["kappa"]["value"] == pytest.approx(0.4505, abs=1e-4)
    assert "verdict in view" in said(result)


def test_a_real_deepeval_run_joins_peoples_labels():
    path = shared("data/platforms/deepeval-latest-test-run.json")
    labels = write("labels.csv", "id,ann\nt0,pass\nt1,fail\nt2,pass\nt3,pass\n")
    kappa = run_json("agree", labels, path)["judges"][path.stem]["kappa"]["value"]
    assert kappa == pytest.approx(cohen_kappa_score([1, 0, 1, 1], [1, 0, 1, 0]))


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.parametrize("frame", [traces, lambda: annotations().reset_index()])
def test_every_way_of_saving_needs_no_flags(frame, form):
    result = agree(SAVERS[form](frame()))
    check_kappas(result)
    assert not result["warnings"]


def test_the_export_states_the_roles_whatever_the_names():
    def swapped(at):
        return [assessment("HUMAN", "claude", ANN[at]), assessment("CODE", "expert", JUDGE[at])]

    result = agree(traces(swapped, judge=[""] * len(ANN), people=False))
    kappa = result["judges"]["expert"]["kappa"]["value"]
    assert kappa == pytest.approx(cohen_kappa_score(ANN, JUDGE))


@pytest.mark.parametrize("source", [("HUMAN", "lead"), ("CODE", "default")])
def test_an_overridden_verdict_is_still_the_judges(source):
    def corrected(at):
        is_wrong = JUDGE[at] != ANN[at]
        verdict = assessment("CODE", "default", JUDGE[at], valid=not is_wrong)
        override = assessment(*source, ANN[at], second=9, overrides="a-1")
        return [verdict, override] if is_wrong else [verdict]

    result = agree(traces(corrected, judge=[""] * len(ANN)), raters=["ann", "bo"])
    check_kappas(result, "code")
    assert "4 labels overrode a verdict" in said(result)


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (assessment("HUMAN", "ann", "yes", second=9), "1 label of 48 came after a judge's verdict"),
        (assessment("LLM_JUDGE", "nova", "no", second=1), "replaced 1 earlier one"),
        (
            assessment("LLM_JUDGE", "nova", "yes", second=6, last_update_time="2026-02-01T00:00Z"),
            "edited 1 verdict in place",
        ),
    ],
)
def test_what_may_flatter_the_judge_is_warned_of(extra, warning):
    result = agree(traces(lambda at: [] if at else [extra]))
    check_kappas(result)
    assert warning in " ".join(result["warnings"])


def test_a_judges_error_is_a_failure_and_not_a_label():
    broken = assessment("LLM_JUDGE", "nova", None, feedback={"error": {"error_code": "TIMEOUT"}})
    frame = traces(lambda at: [] if at else [broken], judge=["", *JUDGE[1:]])
    assert "failed on 1 of 24 items (1 error)" in words(run("agree", SAVERS["csv"](frame)))


def test_several_assessments_are_criteria_unless_only_one_can_be_compared():
    def more(at, *kinds):
        answer = {"feedback": None, "expectation": {"value": "Paris"}}
        own = [assessment(kind, kind, "ab"[at % 2], "tone of voice") for kind in kinds]
        return [*own, assessment("HUMAN", "ann", None, "expected_response", **answer)]

    check_kappas(agree(traces(lambda at: more(at, "LLM_JUDGE"))))
    both = traces(lambda at: more(at, "LLM_JUDGE", "HUMAN"))
    criteria = agree(both)["per_criterion"]
    assert list(criteria) == ["safe", "tone of voice"]
    check_kappas(criteria["safe"])
    check_kappas(agree(both, question="safe"))


def test_a_question_may_have_one_name_for_the_judge_and_another_for_people():
    def own(at):
        return [assessment("LLM_JUDGE", "nova", JUDGE[at], "is safe")]

    path = SAVERS["jsonl"](traces(own, judge=[""] * len(ANN)))
    flags = re.search("--question '.*'", words(run("agree", path)))[0]
    check_kappas(run_json("agree", path, *shlex.split(flags)))


def test_several_spans_of_a_trace_are_items_of_their_own():
    rows = traces().to_dict("records")
    for row in rows:
        row["assessments"] = [each | {"span_id": row["trace_id"]} for each in row["assessments"]]
    merged = [
        one | {"assessments": one["assessments"] + other["assessments"]}
        for one, other in zip(rows[::2], rows[1::2], strict=True)
    ]
    check_kappas(agree(pd.DataFrame(merged)))


def test_traces_join_a_table_on_whichever_id_it_has():
    verdicts = traces(people=False)
    by_trace = PEOPLE.drop(columns="id").assign(trace_id=verdicts["trace_id"])
    check_kappas(agree([verdicts, PEOPLE]))
    check_kappas(agree([by_trace, verdicts]))
    unassessed = traces(people=False, judge=[""] * len(ANN))
    result = agree([unassessed, by_trace], by="request.topic")
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))


def test_overlapping_exports_count_each_assessment_once():
    frame = traces()
    check_kappas(agree([SAVERS["csv"](frame[:16]), SAVERS["jsonl"](frame[8:])]))


def test_an_export_serves_the_gate_as_its_labels_and_as_either_judge():
    good, bad = traces(judge=ANN), traces(judge=["yes", "no"] * 12)
    good.to_json("good.jsonl", orient="records", lines=True)
    bad.to_json("bad.jsonl", orient="records", lines=True)
    for data in ("good.jsonl", "bad.jsonl"):
        sides = ["--baseline", "good.jsonl", "--candidate", "bad.jsonl"]
        assert run("gate", data, *sides).exit_code == 1


def test_estimate_takes_the_verdicts_of_traces_that_nobody_labelled():
    frame = traces()
    rest = traces(people=False).assign(trace_id=frame["trace_id"] + "b")
    result = judgekit.estimate(pd.concat([frame, rest])).to_dict()
    assert result["estimates"][0]["judge"]["value"] == pytest.approx(JUDGE.count("yes") / 24)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("[{'assessment_name': 'sa", "row 3: assessments holds"), ("[1]", "not as MLflow writes")],
)
def test_a_damaged_trace_is_refused_by_row(cell, message):
    frame = traces()
    frame.loc[3, "assessments"] = cell
    with pytest.raises(InputError, match=message):
        agree(frame)


def test_a_table_of_ones_own_with_such_names_is_not_an_export():
    frame = PEOPLE.rename(columns={"id": "trace_id"}).assign(assessments="two people looked at it")
    assert people_kappa(agree(frame)) == pytest.approx(cohen_kappa_score(ANN, BO))


def test_phoenix_as_its_client_returns_it_and_joined_to_the_spans():
    frame = annotations()
    check_kappas(agree(frame))
    spans = pd.DataFrame({"name": "llm_call"}, index=frame.index.unique())
    check_kappas(agree(frame.join(spans)))
    with pytest.raises(InputError, match=r"no span_id.*reset_index"):
        agree(frame.reset_index(drop=True))


def test_phoenix_scores_serve_where_some_gave_no_label():
    frame = annotations()
    frame.loc[frame["annotator_kind"] == "HUMAN", "result.label"] = None
    check_kappas(agree(frame))


def test_phoenix_without_identifiers_may_have_overwritten_verdicts():
    frame = annotations(user_id=lambda frame: frame["identifier"], identifier="")
    result = agree(frame)
    check_kappas(result, "llm")
    assert "may have been overwritten" in said(result)


def test_deepeval_names_its_judge_after_the_file_and_asks_which_metric():
    path = deepeval("nova.json", metrics=("Safe", "Toxic"))
    with pytest.raises(InputError, match="one question, and the criteria are Safe, Toxic"):
        agree([PEOPLE, path])
    high, low = (agree(PEOPLE, judges=[path], question=name) for name in ("Safe", "Toxic"))
    check_kappas(high)
    assert low["judges"]["nova"]["auroc"]["value"] == high["judges"]["nova"]["auroc"]["value"] > 0.5


def test_a_deepeval_metric_that_broke_is_a_failure():
    path = deepeval("nova.json", ["", *JUDGE[1:]])
    output = words(run("agree", SAVERS["csv"](PEOPLE), path, "--item", "id"))
    assert "failed on 1 of 24 items (1 error)" in output


def test_unnamed_deepeval_cases_join_with_a_warning():
    path = deepeval("nova.json", case="test_case_{}")
    result = agree([PEOPLE.assign(id=PEOPLE["id"].str.replace("q", "test_case_")), path])
    check_kappas(result)
    assert "DeepEval's own number" in said(result)


def test_two_deepeval_runs_of_one_name_are_gated():
    old, new = deepeval("old/run.json", ANN), deepeval("new/run.json", ["yes", "no"] * 12)
    assert run("gate", SAVERS["csv"](PEOPLE), "--baseline", old, "--candidate", new).exit_code == 1


@pytest.mark.parametrize(
    "answers",
    [
        lambda label: {"Answer.safe.label": label},
        lambda label: {"Answer.taskAnswers": json.dumps([{"safe": {"label": label}}])},
        lambda label: {f"Answer.safe.{option}": label == option for option in ("yes", "no")},
        lambda label: {f"Answer.{option}.on": label == option for option in ("yes", "no")},
    ],
    ids=["columns", "packed", "radio buttons", "radio buttons with no group"],
)
def test_mturk_answers_are_found_and_joined_on_the_inputs_id(answers):
    verdicts = write("nova.csv", PEOPLE[["id"]].assign(label=JUDGE).to_csv(index=False))
    check_kappas(run_json("agree", SAVERS["csv"](batch(answers)), "--judge", verdicts))


def test_mturk_batches_of_the_same_inputs_are_joined():
    first, second = (batch(lambda label: {"Answer.safe": label}, hit) for hit in ("A{}", "B{}"))
    result = agree([first[:24], second[24:]])
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))


@pytest.mark.parametrize("flags", [{}, {"rater_column": "WorkerId", "label_column": "Answer.safe"}])
def test_rejected_mturk_work_is_left_out_with_or_without_flags(flags):
    frame = batch(lambda label: {"Answer.safe": label})
    spam = frame[:24].assign(WorkerId="cy", AssignmentStatus="Rejected", **{"Answer.safe": "no"})
    result = agree(pd.concat([frame, spam]), item="HITId", **flags)
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))
    assert "24 rows of rejected work" in said(result)


def test_an_export_can_still_be_described_as_a_long_table():
    frame = batch(lambda label: {"Answer.safe": label, "Answer.sure": "yes"})
    result = agree(frame, item="HITId", rater_column="WorkerId", label_column="Answer.safe")
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))


@pytest.mark.parametrize("form", ["jsonl", "csv", "frame"])
@pytest.mark.parametrize(
    "answer",
    [choice, lambda label: {"label": "SAFE", "answer": "accept" if label == "yes" else "reject"}],
)
def test_prodigy_choices_and_binary_answers(answer, form):
    frame = prodigy(answer)
    ignored = frame[:1].assign(answer="ignore", _annotator_id="cy")
    result = agree(SAVERS[form](pd.concat([frame, ignored], ignore_index=True)))
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))
    assert "left out 1 skip" in said(result)


def test_prodigy_sessions_with_no_name_are_named_after_their_files():
    for name, labels in (("ann", ANN), ("bo", BO)):
        frame = prodigy(choice, [("2026-01-02_10-00-00", labels)])
        frame.to_json(f"{name}.jsonl", orient="records", lines=True)
    result = agree(["ann.jsonl", "bo.jsonl"])
    assert people_kappa(result) == pytest.approx(cohen_kappa_score(ANN, BO))


def test_prodigy_spans_are_not_read_as_a_yes_for_every_task():
    with pytest.raises(InputError, match="no answer is a choice"):
        agree(prodigy(lambda label: {"_view_id": "ner_manual", "answer": "accept"}))


def langfuse(*raters):
    rows = [
        {"id": f"{who}{at}", "timestamp": f"2026-01-01T00:00:{at:02}Z", "traceId": f"t{at}"}
        | {"name": "safe", "source": "ANNOTATION" if who else "EVAL", "dataType": "CATEGORICAL"}
        | {"value": int(label == "yes"), "stringValue": label, "comment": "", "authorUserId": who}
        for who, labels in raters
        for at, label in enumerate(labels)
    ]
    pd.DataFrame(rows).to_csv("scores.csv", index=False)
    return (
        (ROOT / "docs/reference/platforms.md")
        .read_text(encoding="utf-8")
        .partition("## Langfuse")[2]
    )


def test_the_manuals_flags_read_langfuse_scores():
    manual = langfuse(("ann", ANN), ("", JUDGE))
    command = re.search(r"judgekit (agree.*?)\n```", manual, re.DOTALL)[1]
    result = run_json(*shlex.split(command.replace("\\\n", " ")))
    kappa = result["judges"]["EVAL"]["kappa"]["value"]
    assert kappa == pytest.approx(cohen_kappa_score(ANN, JUDGE))


def test_the_manuals_code_reads_several_langfuse_annotators():
    manual, names = langfuse(("ann", ANN), ("bo", BO), ("", JUDGE)), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    check_kappas(names["result"].to_dict(), "EVAL")
