import math
import random
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from benchmarks.quality.production_fleets import FAMILIES, production_fleet
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, Place, Placement, on_edge
from edgepick_policy.policy import load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.rivals.catalogue import RIVALS, best_play
from edgepick_simulator.scoring import bound_plans, bound_sample
from edgepick_simulator.scoring.bound import bound_at, bound_seconds, idle_bound_seconds
from edgepick_simulator.scoring.bound_routes import Prices
from edgepick_simulator.workload.episode import draw_episode
from fleets import drawn, episode_of, play, random_episode, task

# (Mbit/s, GHz, round trip in seconds): one is quicker to reach, and the other quicker to run on.
EDGES = [(2.0, 1.5, 0.0), (1.0, 6.0, 0.3)]


def cost_of_every_plan(tasks, slotted):
    """For one device at 1 GHz that never waits at an edge. Slots are 1 s. Without them, any link will do."""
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
                sent = max(uplink, at) + rounded(row["mbit"] / (mbps if slotted else 2.0))
                ends = sent + rounded(row["work"] / ghz) + round_trip
                longer.append((cpu, max(uplink, min(sent, due)), cost + cost_until(ends)))
        plans = longer
    return [cost for _, _, cost in plans]


def bound_of(tasks, slotted):
    edges = [{"cpu_ghz": ghz, "round_trip_ms": round_trip * 1e3} for _, ghz, round_trip in EDGES]
    episode = episode_of([task(**row) for row in tasks], edges=edges, slot_seconds=1 if slotted else None)
    episode.fleet.links[:] = [mbps * 1e6 for mbps, _, _ in EDGES]
    return idle_bound_seconds(episode)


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
def test_with_idle_edges_the_bound_is_the_cost_of_the_best_plan(slotted):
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


def test_the_bound_ignores_other_devices_at_an_edge_that_has_time_for_all():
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
    monkeypatch.setattr(bound_plans, "_TASKS_BETWEEN_SIGNALS", 7)
    assert bound_seconds(episode) == whole


EDGE_ONLY = {"runs_on": ["edge"], "may_drop": True}


def test_the_bound_weighs_a_task_by_its_importance():
    tasks = [task(0, 0, work=2), task(0, 1, work=9, deadline=3, kind=1)]
    episode = episode_of(tasks, edges=[], kinds=[{"importance": 5}, {"importance": 0.5}])
    assert bound_seconds(episode) == pytest.approx(5 * 2 + 0.5 * 6)


@pytest.mark.parametrize(("may_drop", "cost"), [(True, 4 + 10 * 1), (False, 2 + 10 * 4)])
def test_the_bound_gives_a_task_up_for_a_more_important_one_only_if_it_may(may_drop, cost):
    tasks = [task(work=2, deadline=2), task(work=1, deadline=2, kind=1)]
    episode = episode_of(tasks, edges=[], kinds=[{"may_drop": may_drop}, {"importance": 10}])
    assert bound_seconds(episode) == pytest.approx(cost)


@pytest.mark.parametrize(
    ("edge", "served"),
    [
        ({}, 2),
        ({"workers": 3}, 6),
        ({"count": 2}, 4),
        ({"fails_at_seconds": 1}, 1),
        ({"workers": 2, "slows_at_seconds": 1, "slows_to": 0.5}, 3),
        ({"sharing": "none"}, 8),
    ],
)
@pytest.mark.parametrize("may_drop", [True, False])
@pytest.mark.parametrize("late_tasks", ["stop", "run"])
def test_tasks_that_the_edges_have_no_time_for_cost_a_miss(edge, served, may_drop, late_tasks):
    """Eight tasks of 1 s are due in 2 s. One that is served costs 1, and a miss 4."""
    tasks = [task(0, device, deadline=2) for device in range(8)]
    groups = {"devices": [{"count": 8}], "edges": [edge], "kinds": [EDGE_ONLY | {"may_drop": may_drop}]}
    episode = episode_of(tasks, late_tasks=late_tasks, **groups)
    assert bound_seconds(episode) == pytest.approx(served + 4 * (8 - served))


def test_the_bound_spends_an_edges_time_on_the_important_tasks():
    tasks = [task(0, device, deadline=2, kind=device % 2) for device in range(4)]
    episode = episode_of(tasks, kinds=[EDGE_ONLY, EDGE_ONLY | {"importance": 10}])
    assert bound_seconds(episode) == pytest.approx(2 * 10 * 1 + 2 * 4)


def test_the_bound_spends_an_edges_time_on_the_small_tasks():
    tasks = [task(0, device, work=work, deadline=2) for device, work in enumerate((2, 1, 0.5, 0.5))]
    assert bound_seconds(episode_of(tasks, kinds=[EDGE_ONLY])) == pytest.approx(4 + 1 + 0.5 + 0.5)


def test_what_a_full_edge_cannot_take_runs_on_the_devices():
    tasks = [task(0, device, work=2, deadline=2) for device in range(4)]
    assert bound_seconds(episode_of(tasks, edges=[{"cpu_ghz": 2}])) == pytest.approx(2 * 1 + 2 * 2)


def test_an_edges_idle_hours_do_not_serve_a_later_burst():
    tasks = [task(0, deadline=2), *(task(9000, device, deadline=2) for device in range(4))]
    assert bound_seconds(episode_of(tasks, kinds=[EDGE_ONLY])) == pytest.approx(1 + 2 * 1 + 2 * 4)


def test_the_bound_allows_for_a_central_queue_that_is_reached_over_the_best_link():
    edges = [{"cpu_ghz": 1, "sharing": "fifo"}, {"cpu_ghz": 10, "sharing": "fifo"}]
    episode = episode_of([task(work=10, mbit=10)], edges=edges, kinds=[EDGE_ONLY])
    episode.fleet.links[:] = [10e6, 1e6]
    assert bound_seconds(episode) == cost_of(best_play(episode, "central-queue")) == pytest.approx(1 + 1)


@pytest.mark.parametrize(("max_batch", "deadline", "served"), [(4, 2.5, 4), (100, 2, 3)])
def test_tasks_share_a_worker_only_by_waiting_for_their_batch(max_batch, deadline, served):
    """One batch of tasks of 1 s fills the time, as each after the first adds a half."""
    tasks = [task(0, device, deadline=deadline) for device in range(8)]
    edges = [{"max_batch": max_batch, "batch_increment": 0.5}]
    episode = episode_of(tasks, devices=[{"count": 8}], edges=edges, kinds=[EDGE_ONLY])
    one_batch = deadline * served + 2 * deadline * (8 - served)
    assert 0.9 * one_batch < bound_seconds(episode) <= one_batch


@pytest.mark.parametrize(("points", "served"), [({}, 2), ({"count": 2}, 4), ({"shared_airtime": False}, 8)])
def test_uploads_that_the_air_has_no_time_for_cost_a_miss(points, served):
    tasks = [task(0, device, work=1e-9, mbit=1, deadline=2) for device in range(8)]
    devices = [{"count": 8, "access_points": "ap"}]
    episode = episode_of(tasks, devices=devices, kinds=[EDGE_ONLY], access_points=[points])
    assert bound_seconds(episode) == pytest.approx(served + 4 * (8 - served))


@pytest.mark.parametrize(
    ("kind", "cost"),
    [
        ({}, 2 + 1 + 3 + 1),
        ({"runs_on": "device", "local_penalty_seconds": 7}, 4 + 4 + 7),
        ({"splits": [{"name": "early", "device_share": 0.25, "size_mbit": 0.2}]}, 1.95 + 1.3 + 0.75),
    ],
)
def test_the_bound_pays_the_surcharges_of_a_full_battery_at_the_best_cut(kind, cost):
    episode = episode_of(
        [task(work=4, mbit=2)],
        devices=[{"compute_watts": 2, "upload_watts": 3, "battery_joules": 1}],
        edges=[{"cpu_ghz": 4, "price_per_hour": 360}],
        kinds=[kind],
        seconds_per_joule=0.5,
        seconds_per_money=10,
    )
    assert bound_seconds(episode) == pytest.approx(cost)


@pytest.mark.parametrize(("late_tasks", "cost"), [("run", 2 + 4), ("stop", 2)])
def test_a_late_task_is_sure_to_use_its_energy_only_if_it_runs_on(late_tasks, cost):
    groups = {"devices": [{"compute_watts": 1}], "edges": [], "seconds_per_joule": 1}
    assert bound_seconds(episode_of([task(work=4, deadline=1)], late_tasks=late_tasks, **groups)) == cost


def test_the_bound_lets_a_whole_task_overtake_a_split_one():
    kinds = [{"splits": [{"name": "half", "device_share": 0.5, "size_mbit": 1}]}, EDGE_ONLY]
    tasks = [task(work=8, mbit=50), task(work=1, mbit=1, kind=1)]
    episode = episode_of(tasks, edges=[{"cpu_ghz": 4}], kinds=kinds)
    assert (
        bound_seconds(episode) == play(episode, [on_edge(0, 0), on_edge(0)])[1]["cost_seconds"].sum() == 7.25
    )


def cost_of(outcome):
    return outcome.tasks["cost_seconds"][outcome.episode.asked].sum()


def tiny_episode(rng):
    """Five tasks that compete for two edges."""
    tasks = [
        task(
            at,
            rng.randrange(4),
            work=rng.uniform(1, 4),
            mbit=rng.random(),
            deadline=rng.randint(2, 3),
            kind=k % 2,
        )
        for k, at in enumerate(sorted(rng.choices((0, 0, 1), k=5)))
    ]
    return episode_of(
        tasks,
        devices=[{"cpu_ghz": [0.3, 1.5], "uplink_mbps": [2, 9]}],
        edges=[{"cpu_ghz": [0.5, 2], "sharing": rng.choice(["equal", "fifo", "deadline"])} for _ in range(2)],
        kinds=[{"may_drop": rng.random() < 0.6, "importance": importance} for importance in (1, 4)],
        slot_seconds=rng.choice([None, 1]),
        late_tasks=rng.choice(["stop", "run"]),
        seed=rng.randrange(1000),
    )


@pytest.mark.slow
def test_at_any_prices_the_bound_is_at_most_the_cost_of_the_best_placements():
    raised = 0
    for seed in range(25):
        rng = random.Random(seed)
        episode = tiny_episode(rng)
        may_drop = episode.fleet.kinds["may_drop"][episode.tasks["kind"]]
        choices = [
            [LOCAL, on_edge(0), on_edge(1), *[Placement(Place.DROP)] * may] for may in may_drop.tolist()
        ]
        best = min(play(episode, placements)[1]["cost_seconds"].sum() for placements in product(*choices))
        assert bound_seconds(episode) <= best + 1e-9, seed
        for per_tick in np.random.default_rng(seed).exponential(1, (20, 3, 2)):
            assert bound_at(episode, Prices(np.array([0, 1, 2.5, 4]), per_tick)) <= best + 1e-9, seed
        raised += bound_seconds(episode) > 1.01 * idle_bound_seconds(episode)
    assert raised >= 5  # or prices would have gone untested


def lowest_cost(episode):
    """Of the bundled policy, the rules and the rivals."""
    outcomes = [simulate(episode, load_policy(name)) for name in ("default", *RULES)]
    if not episode.conditions["slotted"][0]:
        outcomes += [best_play(episode, name) for name in RIVALS]
    return min(map(cost_of, outcomes))


def crowded_episode(seed, slotted, late_tasks_run):
    """A random fleet with fewer workers and more work, and with importance, giving up and deadline edges."""
    episode, rng = random_episode(seed, slotted, site=seed % 2), np.random.default_rng(seed)
    edges, kinds = episode.fleet.edges, episode.fleet.kinds
    episode.conditions["late_tasks_run"] = late_tasks_run
    edges["workers"] = 1
    edges["discipline"][rng.random(len(edges)) < 0.3] = Discipline.DEADLINE
    kinds["may_drop"], kinds["importance"] = rng.random(2) < 0.6, rng.choice([0.2, 1, 20], 2)
    episode.tasks["cycles"] *= 3
    episode.tasks["true_cycles"] *= 3
    return episode


@pytest.mark.parametrize("slotted", [True, False])
@pytest.mark.parametrize("late_tasks_run", [True, False])
def test_no_policy_or_rival_beats_the_bound_on_a_crowded_random_fleet(slotted, late_tasks_run):
    raised = 0
    for seed in range(80):
        episode = crowded_episode(seed, slotted, late_tasks_run)
        assert bound_seconds(episode) <= lowest_cost(episode) + 1e-9, seed
        raised += bound_seconds(episode) > 1.01 * idle_bound_seconds(episode)
    assert raised >= 10


@pytest.mark.parametrize("family", FAMILIES)
def test_no_policy_or_rival_beats_the_bound_on_a_production_fleet(family):
    for number in range(3):
        episode = draw_episode(production_fleet(family, number), 0, 0)
        assert bound_seconds(episode) <= lowest_cost(episode), number


def test_in_overload_the_bound_is_far_above_that_of_idle_edges():
    for number in range(5):
        episode = draw_episode(production_fleet("overload", number), 0, 0)
        assert bound_seconds(episode) > 1.5 * idle_bound_seconds(episode), number


def twice_overloaded(edges):
    """Tasks take 0.1 to 0.2 s on an edge, and come twice as fast as the edges serve them."""
    speeds = np.linspace(5, 10, edges)
    kind = EDGE_ONLY | {"rate_per_second": 2 * speeds.sum() / 50, "size_mbit": 0, "deadline_seconds": 0.25}
    episode = drawn(devices=[{"count": 50}], edges=[{"count": edges}], kinds=[kind], duration_seconds=8)
    return replace(episode, fleet=episode.fleet._replace(edge_hz=1e9 * speeds[None, :])), speeds


@pytest.mark.parametrize("edges", [8, 256])
def test_from_a_thinned_sample_the_bound_comes_near_the_fluid_limit(edges, monkeypatch):
    monkeypatch.setattr(bound_sample, "MOST_CANDIDATES", 800)
    episode, speeds = twice_overloaded(edges)
    served = 8.25 * speeds.sum()  # by edges that are always busy, so their time adds up to the delays
    fluid = 8.25 * edges + 0.5 * (len(episode.tasks) - served)
    assert 0.95 * fluid < bound_seconds(episode) < 1.01 * fluid


@pytest.mark.parametrize(("scenario", "loaded"), [("paper", False), ("crowded", True)])
def test_the_solver_is_loaded_only_if_an_edge_could_be_overloaded(scenario, loaded):
    code = f"import sys, edgepick_simulator as s; s.evaluate({scenario!r}, 'bound', episodes=1); "
    shown = subprocess.check_output(
        [sys.executable, "-c", code + "print('highspy' in sys.modules)"], text=True
    )
    assert shown.strip() == str(loaded)
