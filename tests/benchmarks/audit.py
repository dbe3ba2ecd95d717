"""The coverage of an audit: ``python -m tests.benchmarks.audit [RUNS]``."""

import sys

from tests.support.auditing import WORLDS, coverage


def main(runs=1000):
    for index, world in enumerate(WORLDS):
        covered, missed = coverage(world, int(runs))
        figures = dict.fromkeys(name for name, _ in covered)
        if not index:
            print("| prevalence | recall | population | no miss found |", " | ".join(figures), "|")
            print("|---" * (4 + len(figures)) + "|")
        for population in ("this corpus", "new people"):
            cells = [covered[name, population] for name in figures]
            print(
                f"| {world.prevalence:.1%} | {world.recall} | {population} |",
                f"{(~missed).mean():.0%} |",
                " | ".join(f"{c.mean():.1%} ({c[~missed].mean():.0%})" for c in cells),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
