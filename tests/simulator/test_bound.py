import math
import random

import pytest

from edgepick_simulator.scoring import bound
from edgepick_simulator.scoring.bound import bound_seconds
from fleets import drawn, episode_of, random_episode, task

# (Mbit/s, GHz, round trip in seconds): one is quicker to reach, and the other quicker to run on.
EDGES = [(2.0, 1.5, 0.0), (1.0, 6.0, 0.3)]


def cost_of_every_plan(tasks, slotted):
    """For one device at 1 GHz that never waits at an edge. Slots are 1 s."""
    rounded = math.ceil if slotted else float
    plans = [(0.0, 0.0, 0.0)]
    for row in tasks:
        at, due, longer = row["at"], row["at"] + row["deadline"], []

        def cost_until(end, at=at, due=due):
            return end - at if end <= due else 2 * (due - at)

        for cpu, uplink, cost in plans:
            ends = max(cpu, at) + rounded(row["work"])
            longer.append((max(cpu, min(ends, due)), uplink, cost + cost_until(ends)))
            for mbps, ghz, round_trip in EDGES:
                sent = max(uplink, at) + rounded(row["mbit"] / mbps)
                ends = sent + rounded(row["work"] / ghz) + round_trip
                longer.append((cpu, max(uplink, min(sent, due)), cost + cost_until(ends)))
        plans = longer
    return [cost for _, _, cost in plans]


def bound_of(tasks, slotted):
    edges = [{"cpu_ghz": ghz, "round_trip_ms": round_trip * 1e3} for _, ghz, round_trip in EDGES]
    episode = episode_of([task(**row) for row in tasks], edges=edges, slot_seconds=1 if slotted else None)
    episode.fleet.links[:] = [mbps * 1e6 for mbps, _, _ in EDGES]
    return bound_seconds(episode)


def random_tasks(rng, times, deadlines):
    return [
        {
            "at": at,
            "work": rng.uniform(0.1, 5),
            "mbit": rng.uniform(0.1, 5),
            "deadline": rng.randint(*deadlines),
        }
        for at in sorted(times)
    ]


@pytest.mark.parametrize("slotted", [True, False])
def test_the_bound_is_the_cost_of_the_best_plan(slotted):
    for seed in range(60):
        rng = random.Random(seed)
        tasks = random_tasks(rng, [rng.randint(0, 6) for _ in range(6)], (2, 8))
        assert bound_of(tasks, slotted) == pytest.approx(min(cost_of_every_plan(tasks, slotted))), seed


def test_with_too_many_plans_the_bound_is_lower_but_close():
    ratios = []
    for seed in range(4):
        tasks = random_tasks(random.Random(seed), [0] * 12, (100, 100))
        for row in tasks:
            row["mbit"] = 2 * row["work"]  # so that time saved on the CPU is spent on the uplink
        ratios.append(bound_of(tasks, False) / min(cost_of_every_plan(tasks, False)))
    assert 0.9 < min(ratios) < 1 - 1e-6
    assert max(ratios) <= 1 + 1e-12


def test_the_bound_keeps_the_cpu_free_for_a_task_still_to_come():
    tasks = [task(0, work=2, mbit=1), task(0.5, work=1, mbit=50, deadline=1)]
    assert bound_seconds(episode_of(tasks)) == pytest.approx(3 + 1)


def test_the_bound_ignores_other_devices_at_the_edge():
    tasks = [task(0, device, work=10) for device in range(4)]
    assert bound_seconds(episode_of(tasks, edges=[{"cpu_ghz": 10}])) == pytest.approx(4)


def test_the_bound_leaves_out_devices_that_never_ask():
    episode = episode_of([task(0, 0, work=1), task(0, 4, work=5)], devices=[{}, {"asks": False}])
    assert bound_seconds(episode) == pytest.approx(1)


def test_a_task_with_only_edges_to_run_on_takes_the_uplink_even_if_it_is_sure_to_be_dropped():
    tasks = [task(mbit=9, deadline=2), task(mbit=1)]
    assert bound_seconds(episode_of(tasks, kinds=[{"runs_on": ["edge"]}])) == pytest.approx(4 + 4)


def test_a_task_with_nowhere_to_go_costs_a_drop_and_takes_no_queue():
    tasks = [task(1, mbit=9, deadline=2), task(1.5, mbit=1)]
    edges = [{"fails_at_seconds": 0, "recovers_after_seconds": 1.25}]
    assert bound_seconds(episode_of(tasks, edges=edges, kinds=[{"runs_on": ["edge"]}])) == pytest.approx(
        4 + 2
    )


def test_an_episode_with_no_tasks_costs_nothing():
    assert bound_seconds(drawn(kinds=[{"rate_per_second": 0}])) == 0


def test_pausing_for_signals_leaves_the_bound_as_it_was(monkeypatch):
    episode = random_episode(0, slotted=False)
    whole = bound_seconds(episode)
    monkeypatch.setattr(bound, "_TASKS_BETWEEN_SIGNALS", 7)
    assert bound_seconds(episode) == whole
