"""The coverage of corrected figures: ``python -m tests.benchmarks.estimate [RUNS]``."""

import sys

from tests.support import estimating
from tests.support.shared import SHARED


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def share(value):
    return f"{100 * value:.1f}%"


def main(runs):
    row("setting", "new", "this corpus", "mean widths", "no miss found: how often, new, corpus")
    for name, world in estimating.WORLDS.items():
        found = estimating.coverage(world, runs)
        no_miss = [share(found[key]) for key in ("no miss", "new, no miss", "corpus, no miss")]
        widths = f"{found['new width']:.3f}, {found['corpus width']:.3f}"
        rare = ", ".join(no_miss) if found["no miss"] > 0.05 else ""
        row(name, share(found["new"]), share(found["corpus"]), widths, rare)
    for name, (world, shifts, jitter) in estimating.DIFFERENCES.items():
        found = estimating.differences(world, shifts, runs // 2, jitter=jitter)
        row(name, share(found["new"]), share(found["corpus"]), f"{found['new width']:.3f}", "")
    row("judge", "held", "corrected width", "humans' width")
    for path in sorted(SHARED.glob("data/llmjudge-trec/judges/*.qrels")):
        found = estimating.trec(path.stem, 200)
        row(path.stem, share(found["held"]), f"{found['corrected']:.4f}", f"{found['human']:.4f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
