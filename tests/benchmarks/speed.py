"""The speed and memory of the statistics: ``python -m tests.benchmarks.speed``.

It needs Linux and the extra `bench`. docs/reference/speed.md summarises the results.

Each figure is a ratio to something else in the same run, with one BLAS thread. The two sides take
turns, and the ratio is that of their median wall times. The data is synthetic and seeded. Unless a
row says otherwise, it is a CSV file with three people and a judge. scipy and judgegate make as many
draws as we do, and scipy uses its quickest method, the percentile. evalaudit makes its default
1,000 draws, for its two-rater alpha.

The reports on many raters miss their target because of the number of figures. On five levels each
pair of raters has 17 intervals, at about 2 ms each, and a report lists up to 300 pairs.
"""

import os

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # Before numpy is imported.

import subprocess
import sys
import time
from itertools import chain, count, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from evalaudit import rater_agreement
from judgegate.stats import confusion_matrix, kappa_interval
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from judgekit import agree, cohen_kappa
from judgekit.data.options import DRAWS
from tests.benchmarks.runner import main

WORDS, GRADES = ["no", "yes"], [1, 2, 3, 4, 5]
MILLION, CLUSTERS = 1_000_000, 1000
AGREE = ("-m", "judgekit", "agree")
# A child's peak memory starts from its parent's, so the parent has to be a small process.
WATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float = 0


def process(*arguments):
    """A measurement of Python run with these arguments."""
    command = [sys.executable, "-S", "-c", WATCH, *arguments]
    environment = os.environ | {"JUDGEKIT_HOME": os.path.abspath("home")}
    return lambda: Cost(*map(float, subprocess.check_output(command, env=environment).split()))


def call(function):
    """A measurement of a function. Each call has a new seed, so no draws are used twice."""
    seeds = count()

    def measure():
        wall, cpu = time.perf_counter(), time.process_time()
        function(next(seeds))
        return Cost(time.perf_counter() - wall, time.process_time() - cpu)

    return measure


def medians(*measurements, runs):
    """They take turns, so that a change in the machine's load falls on all alike."""
    costs = [[measure() for measure in measurements] for _ in range(runs)]
    return [Cost(*cost) for cost in np.median(costs, axis=0)]


def compared(top, bottom):
    def seconds(cost):
        return f"{cost.wall:.2f} s" if cost.wall > 0.1 else f"{cost.wall * 1000:.1f} ms"

    ratio = top.wall / bottom.wall
    wall, cpu = (f"{n:,.{2 * (n < 100)}f}" for n in (ratio, top.cpu / bottom.cpu))
    return ratio, f"{seconds(top)} / {seconds(bottom)} = {wall} ({cpu} in CPU)"


def at_most(what, ours, theirs, most):
    ratio, said = compared(ours, theirs)
    return what, said, f"at most {most:g}", ratio <= most


def labels(items, raters, levels):
    """Items by raters. Four labels in five are the item's own, and the rest are random."""
    rng = np.random.default_rng(0)
    own, other = (rng.integers(len(levels), size=(items, width)) for width in (1, raters))
    return np.array(levels)[np.where(rng.random(other.shape) < 0.8, own, other)]


def wide(ratings, raters, levels):
    items, names = ratings // raters, [*(f"human_{n}" for n in range(1, raters)), "judge"]
    people = np.random.default_rng(1).integers(CLUSTERS, size=items)
    table = pd.DataFrame(labels(items, raters, levels), columns=names)
    table.insert(0, "person", "p" + pd.Series(people).astype(str))
    table.insert(0, "item", "item-" + pd.Series(range(items)).astype(str))
    return table


def long(table):
    rows = table.melt(["item", "person"], var_name="rater", value_name="label", ignore_index=False)
    return rows.sort_index(kind="stable")


def crowd(items):
    """A long table of 1,000 raters, three to an item."""
    steps = np.random.default_rng(2).integers([0, 1, 1], [1000, 500, 500], size=(items, 3))
    who = pd.Series(steps.cumsum(axis=1).ravel() % 1000).astype(str)
    return long(wide(3 * items, 3, GRADES)).reset_index(drop=True).assign(rater="worker-" + who)


def kappa():
    a, b = labels(10_000, 2, [0, 1]).T
    (ours,) = medians(call(lambda seed: cohen_kappa(a, b, seed=seed)), runs=31)
    options = {"paired": True, "vectorized": False, "method": "percentile", "batch": 50}
    usual = call(lambda _: bootstrap((a, b), cohen_kappa_score, n_resamples=DRAWS, **options))()
    ratio, said = compared(usual, ours)
    yield "`bootstrap` over scikit-learn, against κ", said, "at least 1,000", ratio >= 1000
    for name, levels in (("binary", WORDS), ("five levels", list("abcde"))):
        yield from against_peers(name, levels)


def against_peers(name, levels):
    rows = long(wide(20_000, 2, levels))
    a, b = (part["label"].tolist() for _, part in rows.groupby("rater"))
    rows = rows.rename(columns={"item": "item_id", "rater": "rater_id", "label": "rating"})
    ours, gate = medians(
        call(lambda seed: cohen_kappa(a, b, seed=seed)),
        call(lambda s: kappa_interval(confusion_matrix(a, b, levels), resamples=DRAWS, seed=s)),
        runs=31,
    )
    yield at_most(f"κ, {name}, against judgegate", ours, gate, 1)
    audit = call(lambda seed: rater_agreement(rows, seed=seed))()
    yield at_most(f"κ, {name}, against evalaudit", ours, audit, 1)


def start_up():
    wide(3 * 56, 3, WORDS).to_csv("pilot.csv", index=False)
    pandas, pilot, helped = medians(
        process("-c", "import pandas"),
        process(*AGREE, "pilot.csv"),
        process("-m", "judgekit", "--help"),
        runs=5,
    )
    yield at_most("`agree` on 56 items, against `import pandas`", pilot, pandas, 2.5)
    yield at_most("`--help`, against `import pandas`", helped, pandas, 1)


def report(what, table, name="ratings.csv", *flags, runs=5):
    if name.endswith(".csv"):
        table.to_csv(name, index=False)
        reading = f"import pandas; pandas.read_csv({name!r})"
    else:
        table.to_json(name, orient="records", lines=True)
        reading = f"import pandas; pandas.read_json({name!r}, lines=True)"
    command = process(*AGREE, name, "--cluster", "person", *flags)
    theirs, ours = medians(process("-c", reading), command, runs=runs)
    ratio, said = compared(ours, theirs)
    met = ratio <= 5 and ours.megabytes < 1000
    return f"a million ratings: {what}", f"{said}, {ours.megabytes:.0f} MB", "at most 5; 1 GB", met


def reports():
    binary, graded = wide(MILLION, 4, WORDS), wide(MILLION, 4, GRADES)
    yield report("wide, binary, `--json`", binary, "ratings.csv", "--json")
    yield report("wide, graded, `--html`", graded, "ratings.csv", "--html", "report.html")
    yield report("long, binary", long(binary))
    yield report("long, graded", long(graded))
    yield report("two raters", wide(MILLION, 2, [0, 1]))
    yield report("wide JSON Lines", graded, "ratings.jsonl", runs=1)
    yield report("long JSON Lines", long(binary), "ratings.jsonl", runs=1)
    yield report("ten raters, graded", wide(MILLION, 10, GRADES))
    yield report("1,000 raters, graded", crowd(MILLION // 3), runs=1)


def votes():
    """A judge that votes as people do half the time, and otherwise draws its own noise."""
    rng, names = np.random.default_rng(5), np.array([f"system-{n}" for n in range(100)])
    a = rng.integers(100, size=MILLION)
    b, strength = (a + rng.integers(1, 100, size=MILLION)) % 100, rng.normal(size=100) / 2
    noise = rng.logistic(size=(2, MILLION))
    noise[1] = np.where(rng.random(MILLION) < 0.5, *noise)
    human, judge = np.array(["2", "tie", "1"])[
        np.digitize(strength[a] - strength[b] + noise, [-0.3, 0.3])
    ]
    table = pd.DataFrame({"model_a": names[a], "model_b": names[b], "human": human, "judge": judge})
    table = table.rename_axis("item").reset_index()
    shapes = {
        "": table,
        ", on 20,000 prompts": table.assign(prompt=rng.integers(20_000, size=MILLION)),
        ", with no ids": table.drop(columns="item"),
    }
    flags = "votes.csv", "--system", "model_a,model_b", "--raters", "human", "--judge", "judge"
    for (shape, rows), command in product(
        shapes.items(), ("agree", "agree --json", "estimate --json")
    ):
        is_shown = rng.random(MILLION) < (0.1 if "estimate" in command else 1)
        rows.assign(human=rows["human"].where(is_shown)).to_csv("votes.csv", index=False)
        reading = process("-c", "import pandas; pandas.read_csv('votes.csv')")
        theirs, ours = medians(reading, process("-m", "judgekit", *command.split(), *flags), runs=3)
        ratio, said = compared(ours, theirs)
        met = ratio <= 10 and ours.megabytes < 1000
        yield (
            f"a million votes{shape}: `{command}`",
            f"{said}, {ours.megabytes:.0f} MB",
            "at most 10; 1 GB",
            met,
        )


def growth():
    for size in (1, 10):
        wide(size * MILLION, 4, WORDS).to_csv(f"{size}.csv", index=False)
    commands = (process(*AGREE, f"{size}.csv", "--cluster", "person") for size in (10, 1))
    yield at_most("ten million ratings, against one million", *medians(*commands, runs=1), 12)


def criteria(items=5000):
    """In one process and in CPU time, so that starting Python does not flatter the ratio."""
    one = wide(3 * items, 3, GRADES).set_index(["item", "person"])
    names = [f"q{letter}" for letter in "abcdefgh"]
    rng = np.random.default_rng(4)
    shuffled = (one.sample(frac=1, random_state=rng).set_axis(one.index) for _ in names)
    eight = pd.concat([t.add_suffix(f"_{n}") for t, n in zip(shuffled, names, strict=True)], axis=1)
    one.to_csv("one.csv")
    eight.to_csv("eight.csv")
    several, single = medians(
        call(
            lambda seed: agree("eight.csv", criteria=names, cluster="person", seed=seed).to_dict()
        ),
        call(lambda seed: agree("one.csv", cluster="person", seed=seed).to_dict()),
        runs=3,
    )
    ratio = several.cpu / single.cpu
    said = f"{several.cpu:.2f} s / {single.cpu:.2f} s = {ratio:.2f} in CPU"
    yield "`agree` on 8 criteria, against one", said, "at most 8", ratio <= 8


def alpha():
    rng = np.random.default_rng(3)
    values = rng.normal(size=(100_000, 1)) + rng.normal(size=(100_000, 3)) / 2
    continuous = pd.DataFrame(values, columns=["ann", "bo", "cy"]).rename_axis("item")
    continuous.to_csv("continuous.csv")
    (rows := crowd(10_000)).to_csv("crowd.csv", index=False)
    by_rater = rows.pivot(index="item", columns="rater", values="label")
    script = "import judgekit, numpy; judgekit.krippendorff_alpha(numpy.load('a.npy'), level={!r})"
    for what, table, level, name in (
        ("100,000 continuous items", values, "interval", "continuous.csv"),
        ("1,000 raters, 3 to each of 10,000 items", by_rater, "ordinal", "crowd.csv"),
    ):
        np.save("a.npy", np.asarray(table, dtype=float))
        ways = {"the function": ("-c", script.format(level)), "`agree`": (*AGREE, name)}
        for way, arguments in ways.items():
            cost = process(*arguments)()
            said = f"{cost.megabytes:.0f} MB, {cost.wall:.1f} s"
            yield f"α on {what}: {way}", said, "500 MB", cost.megabytes < 500


if __name__ == "__main__":
    sys.exit(
        main(lambda: chain(kappa(), start_up(), reports(), votes(), growth(), criteria(), alpha()))
    )
