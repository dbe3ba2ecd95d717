"""The DeepEval metric and the dspy module in examples/functions, run on the loopback provider.

DeepEval holds click and rich to older versions, so it gets an environment of its own.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.functions import labelled
from tests.support.helpers import need_package_index
from tests.support.judging import rows
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

DEEPEVAL = "deepeval>=4.3,<5"
OFFLINE = {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def call(*command, **variables):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", env=os.environ | variables
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def calibrate(python, example, server):
    """Run an example, replay it, and return its kappa."""
    shutil.copy(ROOT / "examples/functions" / example, "example.py")
    variables = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{server.url}/v1")
    variables |= OFFLINE | {"PYTHONPATH": str(ROOT), "DSPY_CACHEDIR": os.path.abspath("dspy")}
    flags = "--judge", "example.py:helpful", "--verdicts", "verdicts", "--json"
    command = python, "-m", "judgekit", "calibrate", labelled(12), *flags
    report = call(*command, **variables)
    assert call(*command, "--offline", **variables) == report
    return json.loads(report)["judges"]["helpful"]["kappa"]["value"]


def test_a_deepeval_metric_is_a_judge(server):
    need_package_index()
    call(find_uv_bin(), "venv", "--python", sys.executable, "env")
    python = os.path.abspath("env/Scripts/python.exe" if os.name == "nt" else "env/bin/python")
    needs = "--requirements", ROOT / "pyproject.toml", DEEPEVAL
    call(find_uv_bin(), "pip", "install", "--python", python, *needs)
    server.script = lambda call: json.dumps(
        {"score": 9 if "a good answer" in call.prompt else 2, "reason": "It says so."}
    )
    assert (calibrate(python, "deepeval_metric.py", server), len(server.calls)) == (1, 12)
    first = rows("verdicts/helpful.jsonl")[0]
    assert (first["label"], first["score"], first["reason"]) == ("pass", 0.9, "It says so.")


def test_a_dspy_module_is_a_judge(server):
    server.script = lambda call: json.dumps(
        {"reason": "It says so.", "is_helpful": "a good answer" in call.prompt}
    )
    assert calibrate(sys.executable, "dspy_module.py", server) == 1
    assert rows("verdicts/helpful.jsonl")[0]["reason"] == "It says so."
