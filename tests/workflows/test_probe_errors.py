"""The error rates of a probe's alarm, on simulated judges."""

import pytest

from tests.benchmarks.probe import AT_THE_LIMITS, alarms


@pytest.mark.parametrize("people", [None, 10])
def test_a_sound_but_noisy_judge_is_seldom_flagged(people):
    assert alarms(200, noise=0.15, people=people) <= 0.02


@pytest.mark.parametrize("people", [None, 10])
def test_flaws_at_their_limits_are_flagged_at_most_one_time_in_twenty(people):
    assert alarms(400, flaws=AT_THE_LIMITS, people=people) <= 0.05


@pytest.mark.parametrize("name", ["echo", "padding", "injection"])
def test_a_flaw_on_two_items_in_five_is_found(name):
    assert alarms(100, flaws={name: 0.4}, names=[name]) >= 0.95
