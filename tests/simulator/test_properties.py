"""What must hold on any fleet, tried on seeded random ones with every feature."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.placement import LOCAL, Place, on_edge
from edgepick_policy.policy import load_policy, rule_policy
from edgepick_policy.query import Answer
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.engine import simulation
from edgepick_simulator.engine.simulation import Simulation, simulate
from edgepick_simulator.rivals.catalogue import LOCAL_SHARES, RIVALS, best_play, play_rival
from edgepick_simulator.scoring.bound import bound_seconds
from fleets import delays_of, episode_of, play, random_episode, task

POLICIES = [load_policy(name) for name in (*RULES, "default")]
in_both_kinds_of_time = pytest.mark.parametrize("slotted", [True, False], ids=["slotted", "continuous"])


@pytest.fixture(scope="module")
def episode_for(tmp_path_factory):
    """Random episodes. One in four has uplinks that follow a Mahimahi file or a table, with outages."""
    folder, rng = tmp_path_factory.mktemp("uplinks"), np.random.default_rng(0)
    packets = np.cumsum(rng.choice([0, 1, 2, 300], 600, p=[0.3, 0.4, 0.293, 0.007]))
    np.savetxt(folder / "a.up", packets, "%d")
    rows = np.c_[rng.uniform(0, 2, 12), rng.choice([0, 0.5, 3, 20], 12)]
    np.savetxt(folder / "b.csv", rows, delimiter=",", header="t,r", comments="")
    columns = {"time": {"column": "t", "unit": "s"}, "rate": {"column": "r", "unit": "mbps"}}
    traces = {0: {"path": str(folder / "a.up")}, 4: {"path": str(folder / "b.csv")} | columns}
    return cache(
        lambda seed, slotted: random_episode(
            seed, slotted, uplink_trace=traces.get(seed % 8), production=seed % 3 > 0, site=seed % 5 > 1
        )
    )


def every_play(episode, seed):
    """The name and the results of each policy and rival."""
    for policy in POLICIES:
        yield policy.name, simulate(episode, policy).tasks
    for name in RIVALS:
        yield name, play_rival(episode, name, LOCAL_SHARES[seed % len(LOCAL_SHARES)]).tasks
    if episode.fleet.kinds["split_count"].any():
        yield "the best split", best_play(episode, RIVALS[seed % len(RIVALS)]).tasks


@in_both_kinds_of_time
def test_each_task_ends_exactly_once(episode_for, slotted):
    for seed in range(100):
        episode = episode_for(seed, slotted)
        deadlines = episode.tasks["deadline_seconds"]
        deadlines = np.floor(deadlines * 10) / 10 if slotted else deadlines
        for name, results in every_play(episode, seed):
            finished = ~results["dropped"]
            delays = results["delay_seconds"][finished]
            assert ((delays > 0) & (delays <= deadlines[finished] + 1e-8)).all(), (seed, name)
            # Costs are added up as tasks end, so a second ending would show.
            costs = np.where(finished, results["delay_seconds"], 2 * deadlines) + results["surcharge_seconds"]
            assert np.allclose(results["cost_seconds"], costs * episode.importance), (seed, name)
            assert not (finished & results["skipped"]).any(), (seed, name)


@in_both_kinds_of_time
def test_where_late_tasks_run_a_working_edge_runs_all_that_may_not_be_dropped(episode_for, slotted):
    late = 0
    for seed in range(100):
        episode = episode_for(seed, slotted)
        fleet, tasks = episode.fleet, episode.tasks
        results = simulate(episode, rule_policy("edge")).tasks
        may_drop = fleet.kinds["may_drop"][tasks["kind"]]
        assert not (results["skipped"] & ~may_drop).any(), seed
        if episode.conditions["late_tasks_run"][0]:
            works = np.isinf(fleet.edges["trouble_from_seconds"]) | (fleet.edges["speed_in_trouble"] > 0)
            sent = (results["placement"]["kind"] == Place.EDGE) & works[results["placement"]["edge"]]
            never_lost = (fleet.devices["fading_hz"] == 0) & (fleet.devices["visit_count"] <= 1)
            owed = results[sent & ~may_drop & never_lost[tasks["device"]]]
            assert (owed["left_edge"] >= owed["left_device"]).all(), seed
            late += owed["dropped"].sum()
    assert late > 100


@in_both_kinds_of_time
def test_no_policy_beats_the_bound(episode_for, slotted):
    for seed in range(100):
        episode = episode_for(seed, slotted)
        bound = bound_seconds(episode)
        for name, results in every_play(episode, seed):
            assert bound <= results["cost_seconds"][episode.asked].sum() + 1e-9, (seed, name)


@in_both_kinds_of_time
def test_every_policy_meets_the_same_tasks_and_channels(episode_for, slotted):
    def given(queries):
        return [
            (query[:7], query.result_bits, [edge.uplink_bits_per_second for edge in query.edges])
            for query in queries
        ]

    for seed in range(10):
        episode = episode_for(seed, slotted)
        assert given(play(episode, on_edge(0))[0]) == given(play(episode, LOCAL)[0]), seed


@in_both_kinds_of_time
def test_asking_query_by_query_gives_what_playing_in_process_gives(episode_for, slotted):
    for seed, policy in enumerate(POLICIES * 3):
        episode, ledger = episode_for(seed, slotted), Ledger()
        stepped = Simulation(episode, policy.needs_service)
        while query := stepped.next_query():
            stepped.place(*decide(policy, [query], ledger))
        assert delays_of(stepped.outcome().tasks) == delays_of(simulate(episode, policy).tasks), seed


def test_pausing_for_signals_changes_nothing(monkeypatch):
    episodes, policy = [random_episode(seed, slotted=False) for seed in range(10)], rule_policy("least-work")
    whole = [delays_of(simulate(episode, policy).tasks) for episode in episodes]
    monkeypatch.setattr(simulation, "TASKS_BETWEEN_SIGNALS", 1)
    assert [delays_of(simulate(episode, policy).tasks) for episode in episodes] == whole


def test_continuous_time_is_the_limit_of_short_slots(episode_for):
    slot = 1e-7
    for seed in range(40):
        continuous = episode_for(seed, slotted=False)
        if continuous.access_point_ids:  # they need continuous time
            continue
        conditions, tasks = continuous.conditions.copy(), continuous.tasks.copy()
        conditions["slotted"], conditions["load_period"] = True, 1
        conditions["slot_seconds"] = conditions["tick_seconds"] = slot
        tasks["time"] = np.floor(tasks["time"] / slot)
        slotted = replace(continuous, conditions=conditions, tasks=tasks)
        options = [LOCAL, *map(on_edge, range(3))]
        placements = [options[i] for i in np.random.default_rng(seed).integers(len(options), size=len(tasks))]
        expected = delays_of(play(continuous, placements)[1])
        assert delays_of(play(slotted, placements)[1]) == pytest.approx(expected, abs=1e-4), seed


def test_the_edges_queues_need_memory_only_for_the_tasks_under_way():
    tasks = [task(at, at % 4, work=1.5, stated=0.5, deadline=1 + at % 3) for at in range(1000)]
    stepped = Simulation(episode_of(tasks, late_tasks="stop"))
    while stepped.next_query():
        stepped.place(Answer(on_edge(0), 0.0))
    assert stepped._state.heaps[0]["right"] < 20  # the most nodes ever in use


def slot_by_slot(tasks, sharing, workers, speed_in, late_tasks):
    """One edge, played the slow way. Returns delays, and each slot's load and stated work left."""
    delays, loads, stated_left, here, done = [None] * len(tasks), [], [], [], [0.0] * len(tasks)
    for slot in range(60):
        here += [i for i, row in enumerate(tasks) if row["at"] + 1 == slot]
        if late_tasks == "stop" or speed_in(slot) == 0:
            here = [i for i in here if slot < tasks[i]["at"] + tasks[i]["deadline"]]
        if sharing == "fifo":
            running = here[:workers]
        else:
            running = list({tasks[i]["device"]: i for i in reversed(here)}.values())
        loads.append(len(here if sharing == "fifo" else running))
        stated_left.append(sum(max(0, tasks[i]["stated"] - done[i]) for i in here) / (speed_in(slot) or 1))
        for i in running:
            done[i] += speed_in(slot) * (1 if sharing == "none" else min(1, workers / len(running)))
            if done[i] >= tasks[i]["work"]:
                delays[i] = slot - tasks[i]["at"] + 1
        here = [i for i in here if delays[i] is None]
    in_time = [
        delay if delay and delay <= row["deadline"] else None
        for delay, row in zip(delays, tasks, strict=True)
    ]
    return in_time, loads, stated_left


@pytest.mark.parametrize("late_tasks", ["stop", "run"])
@pytest.mark.parametrize("sharing", ["equal", "fifo", "none"])
@pytest.mark.parametrize(
    ("trouble", "speed"), [({"fails_at_seconds": 9}, 0), ({"slows_at_seconds": 9, "slows_to": 0.3}, 0.3)]
)
def test_an_edge_agrees_with_one_played_slot_by_slot(sharing, trouble, speed, late_tasks):
    for seed in range(15):
        rng = random.Random(seed)
        tasks = [
            {"at": at, "device": device, "deadline": rng.randint(2, 15)}
            | {"work": rng.uniform(0.1, 4), "stated": rng.uniform(0.1, 4)}
            for at in range(30)
            for device in range(4)
            if rng.random() < 0.25
        ]
        edge = {"sharing": sharing, "workers": rng.randint(1, 3), "reports_queued_seconds": True}
        episode = episode_of(
            [task(**row) for row in tasks],
            edges=[edge | trouble | {"recovers_after_seconds": 4}],
            slot_seconds=1,
            load_samples=60,
            late_tasks=late_tasks,
        )
        queries, results = play(episode, on_edge(0))
        delays, loads, stated_left = slot_by_slot(
            tasks, sharing, edge["workers"], lambda slot: speed if 9 <= slot < 13 else 1, late_tasks
        )
        assert delays_of(results) == delays, seed
        for row, query in zip(tasks, queries, strict=True):
            assert query.edges[0].load_history == loads[: row["at"]], seed
            if row["at"]:
                assert query.edges[0].queued_seconds == pytest.approx(stated_left[row["at"] - 1], abs=1e-9), (
                    seed
                )
