"""A local model as the moment detector: ``python -m tests.benchmarks.local_detector``.

It judges a stratified sample of the bundled diaries, and prints each detector's figures,
weighted back to all the turns. It takes about 7 s a turn on one thread.
"""

import pandas as pd

import judgekit
from judgekit.formats.paths import bundled_gold_sets

MODELS = ["local/ibm-granite/granite-3.3-2b-instruct", "baseline/cues"]
SIZES = {"moment": 30, "look_alike": 15, "ordinary": 35}


def sample():
    """Return the sampled turns, each with its stratum and the number that it stands for."""
    folder = bundled_gold_sets()["memory-moments"]
    turns = (
        pd.read_json(folder / "items.jsonl", lines=True)
        .merge(pd.read_csv(folder / "design.csv", usecols=["item", "person", "wording"]))
        .merge(pd.read_csv(folder / "ratings.csv", usecols=["item", "label"]))
    )
    turns["stratum"] = turns.pop("wording").mask(turns["label"] == "yes", "moment")
    return pd.concat(
        part.sample(SIZES[name], random_state=0).assign(weight=len(part) / SIZES[name])
        for name, part in turns.groupby("stratum")
    ).rename(columns={"label": "reference"})


def shown(estimate):
    return "{value:.2f} ({low:.2f} to {high:.2f})".format(**estimate)


def main():
    design = {"cluster": "person", "stratum": "stratum", "weight": "weight", "by": "stratum"}
    reference = {"raters": ["reference"], "labelled_by": "model"}
    found = judgekit.calibrate(
        sample(), rubric="memory-moment", models=MODELS, **reference, **design
    ).to_dict()
    figures = ["precision", "recall", "kappa", "auroc"]
    print("detector", *(f"flags of {n} {name}" for name, n in SIZES.items()), *figures, sep=" | ")
    for model in MODELS:
        rates = {
            name: part["raters"][model]["rate"] for name, part in found["by"]["slices"].items()
        }
        flags = (round(rates[name]["value"] * size) for name, size in SIZES.items())
        print(model, *flags, *(shown(found["judges"][model][each]) for each in figures), sep=" | ")


if __name__ == "__main__":
    main()
