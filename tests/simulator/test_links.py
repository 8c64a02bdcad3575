import math

import numpy as np
import pytest

from edgepick_policy.model.placement import LOCAL, on_edge
from fleets import delays_of, episode_of, play, task

# 20 dBm, less 40 dB at 1 m and 30 dB more at 10 m, over noise of -70 dBm: a signal to noise of 100.
RADIO = {"bandwidth_mhz": 2, "power_dbm": 20, "noise_dbm": -70, "distance_m": 10, "coherence_seconds": 1}


def play_on_radio(tasks, placements, radio=RADIO, **keys):
    return play(episode_of(tasks, devices=[{"uplink_mbps": None, "radio": radio}], **keys), placements)


def rates_at(times, device=0, **keys):
    """In Mbit/s, as [time, edge]."""
    queries, _ = play_on_radio([task(at, device) for at in times], LOCAL, **keys)
    return np.array([[edge.uplink_bits_per_second / 1e6 for edge in query.edges] for query in queries])


def test_without_fading_the_rate_is_shannons():
    assert rates_at([0, 5], radio=RADIO | {"fading": "none"}) == pytest.approx(2 * math.log2(101))


def test_rayleigh_fading_makes_the_power_gain_exponential():
    gains = (2 ** (rates_at(range(2000), edges=[{"count": 5}]) / 2) - 1) / 100
    for level in (0.1, 1, 3):
        assert (gains > level).mean() == pytest.approx(math.exp(-level), abs=0.015)


def test_links_fade_apart_from_each_other():
    first, second = (rates_at(range(1000), device, edges=[{"count": 2}]) for device in (0, 1))
    assert np.corrcoef(np.hstack([first, second]).T) == pytest.approx(np.eye(4), abs=0.12)


@pytest.mark.parametrize(("slot", "times"), [(None, [3, 3.99, 4]), (0.25, [12, 15, 16])])
def test_a_fade_holds_for_the_coherence_time(slot, times):
    start, end, following = rates_at(times, slot_seconds=slot)[:, 0]
    assert start == end != following


def test_an_upload_goes_at_the_rate_of_each_fade_that_it_spans():
    first, second, third = rates_at([0, 1, 2])[:, 0]
    _, results = play_on_radio([task(0.5, mbit=first / 2 + second + third / 4, work=0)], on_edge(0))
    assert delays_of(results) == pytest.approx([1.75])


def test_the_uplink_wait_is_an_estimate_at_the_latest_rate():
    first, second = rates_at([0, 1])[:, 0]
    queries, _ = play_on_radio(
        [task(0, mbit=first + 3 * second), task(0, mbit=second), task(1.5)], on_edge(0)
    )
    assert queries[-1].uplink_wait_seconds == pytest.approx(2.5 + 1)


@pytest.mark.parametrize(("late_tasks", "freed_at"), [("stop", 2.5), ("run", 10 * 2.5)])
def test_an_endless_upload_frees_the_uplink_when_it_is_stopped_or_times_out(late_tasks, freed_at):
    _, results = play_on_radio([task(mbit=1e6, deadline=2.5), task()], on_edge(0), late_tasks=late_tasks)
    assert delays_of(results) == [None, freed_at + 1]
