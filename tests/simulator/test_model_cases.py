"""Four runs of the slotted model with fixed placements, worked out apart from this simulator."""

import json
from pathlib import Path

import pytest

from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_simulator.scoring.bound import bound_seconds
from fleets import delays_of, episode_of, play, task


@pytest.fixture(params=["boundaries", "congested", "light", "mixed"])
def case(request):
    return json.loads((Path(__file__).with_name("model-cases") / f"{request.param}.json").read_text())


def episode_for(case, *later_tasks):
    slot = case["slot_seconds"]
    tasks = [
        task(
            row["slot"],
            row["device"],
            work=row["cycles"] / 1e9,
            mbit=row["size_bits"] / 1e6,
            deadline=row["deadline_slots"] * slot,
        )
        for row in case["tasks"]
    ]
    episode = episode_of(
        [*tasks, *later_tasks],
        devices=[{"count": 1, "cpu_ghz": hz / 1e9} for hz in case["device_hz"]],
        edges=[{"cpu_ghz": hz / 1e9} for hz in case["edge_hz"]],
        slot_seconds=slot,
        load_samples=100,
    )
    episode.fleet.links[:] = case["uplink_bits_per_second"]
    return episode


def placements_in(case):
    return [LOCAL if row["edge"] is None else on_edge(row["edge"]) for row in case["tasks"]]


def test_devices_see_their_waits_their_backlogs_and_earlier_loads(case):
    queries, _ = play(episode_for(case), placements_in(case))
    for query, row in zip(queries, case["tasks"], strict=True):
        waits = [
            row["compute_wait_slots"] * query.slot_seconds,
            row["uplink_wait_slots"] * query.slot_seconds,
        ]
        assert [query.compute_wait_seconds, query.uplink_wait_seconds] == pytest.approx(waits)
        assert [edge.backlog_cycles for edge in query.edges] == pytest.approx(row["backlog_cycles"], abs=1)
        assert [edge.load_history for edge in query.edges] == [
            loads[: row["slot"]] for loads in case["loads"]
        ]


def test_every_task_has_its_delay_and_cost(case):
    _, results = play(episode_for(case), placements_in(case))
    slot, rows = case["slot_seconds"], case["tasks"]
    assert delays_of(results) == pytest.approx(
        [row["delay_slots"] and row["delay_slots"] * slot for row in rows]
    )
    costs = [(row["delay_slots"] or 2 * row["deadline_slots"]) * slot for row in rows]
    assert results["cost_seconds"] == pytest.approx(costs)


def test_loads_hold_to_the_last_slot(case):
    queries, _ = play(episode_for(case, task(at=len(case["loads"][0]))), [*placements_in(case), LOCAL])
    assert [edge.load_history for edge in queries[-1].edges] == case["loads"]


def test_the_bound_is_the_hindsight_cost(case):
    expected = case["hindsight_cost_slots"] * case["slot_seconds"]
    assert bound_seconds(episode_for(case)) == pytest.approx(expected)
