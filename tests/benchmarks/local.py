"""``local/`` against release 0.1.0, on the MemUse pilot: ``python -m tests.benchmarks.local``.

It needs the extra `local`, the checkout's history and 16 GB of memory. On one thread the release
takes some 25 minutes for the whole pilot, so ``--items`` takes a random few.

Each side is a whole process that computes in float32, timed once by processor time. Starting up and
the rubric's 375 tokens are paid for once, so a short run gains less. Of a prompt's 551 tokens, 176
are the item's own, so no run can gain much more than three times. Four items to a pass take about a
fifth less time than one, and eight take no less than four.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

from judgekit.judge.backends import hub
from judgekit.judge.backends.local import FIXED_DATE
from tests.benchmarks.runner import main
from tests.support.shared import ROOT, SHARED

RELEASE = "cb7f52c"
#: The release tells a model today's date, so its clock is stopped on the day that we tell it.
START = f"""
import datetime, runpy, types
from transformers.utils import chat_template_utils
chat_template_utils.datetime = types.SimpleNamespace(now=lambda: {FIXED_DATE!r})
runpy.run_module("judgekit", run_name="__main__")
"""


def measure(name, tree, model):
    """Return the processor seconds, the peak memory in GB and the verdicts of one whole process."""
    command = [sys.executable, "-c", START, "judge", "items.jsonl", "-o", f"{name}.jsonl"]
    command += ["--item", "item_id", "--rubric", "natural-integration", "--model", f"local/{model}"]
    settings = {"PYTHONPATH": str(tree), "JUDGEKIT_HOME": f"{name}-home", "OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    verdicts = list(map(json.loads, Path(f"{name}.jsonl").read_text("utf-8").splitlines()))
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, verdicts


def rows(model, pilot, size):
    lines = pilot.read_text("utf-8").splitlines()
    lines = random.Random(0).sample(lines, min(size, len(lines)))
    Path("items.jsonl").write_text("\n".join(lines), "utf-8")
    Path("release").mkdir()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-xC", "release"], input=archive, check=True)
    hub.fetch_weights(model, hub.fetch(model, "config.json").parent.name)

    seconds, peak, ours = measure("ours", ROOT, model)
    old_seconds, old_peak, old = measure("release", Path("release").resolve(), model)
    ratio, pairs = old_seconds / seconds, list(zip(ours, old, strict=True))
    measured = f"{ratio:.1f} times as fast: {seconds:.0f} s against {old_seconds:.0f} s"
    yield f"{len(lines)} items of the pilot, by processor time", measured, "2.5", ratio >= 2.5
    gap = max(abs(a["score"] - b["score"]) for a, b in pairs)
    yield "the largest difference in a score", f"{gap:.6f}", "0.01", gap <= 0.01
    same = sum(all(a[key] == b[key] for key in ("label", "fingerprint")) for a, b in pairs)
    yield "the same verdict and fingerprint", f"{same} of {len(pairs)}", "all", same == len(pairs)
    yield "peak memory", f"{peak:.1f} GB against {old_peak:.1f} GB", "8 GB", peak < 8


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=56, help="how many of the 56 to judge")
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--pilot", type=Path, default=SHARED / "data/memuse/ni_pilot.jsonl")
    given = parser.parse_args()
    if not given.pilot.is_file():
        parser.error(f"{given.pilot} is absent. Pass --pilot with MemUse's ni_pilot.jsonl")
    sys.exit(main(partial(rows, given.model, given.pilot.resolve(), given.items)))
