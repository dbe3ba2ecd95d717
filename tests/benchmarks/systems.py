"""Error rates and coverage in ranking systems: ``python -m tests.benchmarks.systems [RUNS]``."""

import sys

from tests.benchmarks.estimate import row, share
from tests.support import system_worlds as worlds
from tests.support.shared import SHARED


def main(runs):
    row("setting", "same", "differs", "gap held", "bias held", "τ held")
    for name, world in (worlds.UNBIASED | worlds.REVERSING).items():
        has_tau = len(set(world.quality)) > 1
        found = worlds.decisions(world, runs, with_kendall=has_tau)
        figures = (share(found[key]) for key in ("same", "differs", "gap", "bias"))
        row(name, *figures, share(found["kendall"]) if has_tau else "")

    row("partly labelled", "held", "least held", "rank held", "width against people's", "widest")
    for name, found in hidden():
        held = map(share, (found["held"].mean(), found["held"].min(), found["rank held"].mean()))
        ratios = (
            found["corrected"].mean() / found["human"].mean(),
            (found["corrected"] / found["human"]).max(),
        )
        row(name, *held, *(f"{ratio:.3f}" for ratio in ratios))


def hidden(draws=200):
    for judge in ("gpt35", "pandalm7b") * SHARED.exists():
        yield f"pandalm, {judge}", worlds.hidden_pandalm(judge, draws)
    for judge in ("gpt4_label", "strmatch_label") * SHARED.exists():
        yield f"xstest, {judge}", worlds.hidden_xstest(judge, draws)
    for design in ("at random", "by pair", "by winner"):
        yield f"simulated votes, labelled {design}", worlds.uneven_labels(design, draws)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
