"""``gate --system``: shared prompts, and pairwise votes."""

import numpy as np
import pandas as pd
import pytest

from tests.support.gating import check, gate
from tests.support.system_worlds import World


def stricter():
    """The candidate fails 150 more prompts for both systems, and four more for A alone."""
    rows = [
        (f"{name}{n}", n, name, int(n < old), int(n < new))
        for name, old, new in (("A", 602, 448), ("B", 600, 450))
        for n in range(1000)
    ]
    return pd.DataFrame(rows, columns=["item", "prompt", "system", "old", "new"])


def votes(seen):
    rows, _ = World((0.6, 0, -0.6), seen, 1500, "votes").table(np.random.default_rng(0))
    return rows.rename(columns={"human": "old", "judge": "new"})


def test_systems_that_share_prompts_are_paired():
    paired, apart = (
        check(gate(rows, system="system", max_shift=0.5), "order of A and B")
        for rows in (stricter(), stricter().drop(columns="prompt"))
    )
    assert paired["estimate"]["value"] == apart["estimate"]["value"] == pytest.approx(-0.004)
    widths = [each["estimate"]["high"] - each["estimate"]["low"] for each in (paired, apart)]
    assert widths[0] < widths[1] / 4


def test_a_candidate_that_reverses_two_strengths_fails():
    found = gate(votes((0, 0.6, -0.6)), system="first,second", max_shift=0.5)
    assert (found["decision"], check(found, "order of s00 and s01")["outcome"]) == ("fail", "fail")
    assert found["systems"]["scores"]["s01"]["shift"]["low"] > 0.3
    assert gate(votes(None), system=["first", "second"], max_shift=0.1)["decision"] == "pass"


def test_a_candidate_under_which_a_system_never_loses_does_not_pass_unseen():
    rows = votes(None)
    rows["new"] = rows["new"].mask(rows["first"] == "s02", "1").mask(rows["second"] == "s02", "2")
    found = gate(rows.assign(human=rows["old"]), system="first,second", margin=1, tolerance=1)
    assert "never loses" in check(found, "place of s02")["estimate"]["reason"]
    assert found["decision"] == "inconclusive"


@pytest.mark.parametrize(("labels", "decision"), [(40, "inconclusive"), (1000, "pass")])
def test_a_reversal_is_excused_only_once_people_are_shown_to_side_with_it(labels, decision):
    """By the candidate and by people, A passes 45% and B 55%. The baseline has the reverse."""
    rows = pd.DataFrame(
        {"item": f"{name}{n}", "system": name, "old": int(n % 20 < old), "new": int(n % 20 < new)}
        for name, old, new in (("A", 11, 9), ("B", 9, 11))
        for n in range(1000)
    )
    rows["human"] = rows["new"].where(rows.index % 1000 < labels)
    found = gate(rows, system="system", margin=0.3)
    assert (found["decision"], check(found, "lead of A over B")["outcome"]) == (decision, decision)
    assert bool(found["labels_needed"]) == (decision == "inconclusive")
