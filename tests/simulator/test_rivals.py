"""The rivals, by hand, by formula and against a live HAProxy. `work` and `mbit` are seconds."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from edgepick_policy.model.placement import LOCAL, NOWHERE, Place, Placement, Reason, on_edge
from edgepick_simulator.rivals import catalogue
from edgepick_simulator.rivals.catalogue import RIVALS, best_play, play_rival, rivals_for, tuning_plays
from edgepick_simulator.scenario.loading import make_scenario
from edgepick_simulator.workload.episode import draw_episode
from fleets import delays_of, drawn, episode_of, placements_of, random_episode, scenario, task

FIFO = {"sharing": "fifo"}
SLOW_AND_FAST = [FIFO, FIFO | {"cpu_ghz": 4}]
TWO_KINDS = [{}, {"importance": 20}]
DISCARDED = Placement(Place.DROP, reason=Reason.TOO_LATE)
BLOCKER = task(0, work=2)  # holds the worker while the others arrive
for_every_rival = pytest.mark.parametrize("name", RIVALS)


def played(name, tasks, share=0, edges=(FIFO,), **keys):
    return play_rival(episode_of(tasks, edges=edges, **keys), name, share).tasks


def edges_of(results):
    return results["placement"]["edge"].tolist()


@for_every_rival
def test_a_device_keeps_a_task_that_would_end_within_its_share_of_the_deadline(name):
    results = played(name, [task(deadline=4)] * 3, share=0.5)
    assert (placements_of(results), delays_of(results)) == ([LOCAL, LOCAL, on_edge(0)], [1, 2, 1])


@for_every_rival
def test_a_rival_never_waits_for_the_service_and_forecasts_nothing(name):
    results = played(name, [task(mbit=2)], query_round_trip_ms=500)
    assert delays_of(results) == [3]
    assert np.isnan(results["expected_delay_seconds"]).all()


@for_every_rival
def test_a_rival_passes_over_edges_that_are_out_of_reach_or_known_to_be_down(name):
    edges = [
        {"name": "far", "cpu_ghz": 9},
        {"name": "near", "cpu_ghz": 9, "fails_at_seconds": 0},
        {"name": "near"},
    ]
    results = played(name, [task(at) for at in range(1, 9)], edges=edges, devices=[{"edges": "near"}])
    assert set(edges_of(results)) == {2}


@for_every_rival
def test_with_no_edge_a_task_runs_on_its_device_or_nowhere(name):
    kinds, devices = [{}, {"runs_on": "edge"}], [{"edges_in_reach": 0}]
    assert placements_of(played(name, [task(), task(kind=1)], kinds=kinds, devices=devices)) == [
        LOCAL,
        NOWHERE,
    ]
    assert delays_of(played(name, [task()], edges=[])) == [1]


def test_the_central_queue_gives_the_oldest_task_to_the_fastest_free_worker():
    tasks = [task(0, work=8), task(0, work=1), task(0.5, work=4), task(0.75, work=4)]
    results = played("central-queue", tasks, edges=SLOW_AND_FAST)
    assert (edges_of(results), results["left_edge"].tolist()) == ([1, 0, 0, 1], [2, 1, 5, 3])


@pytest.mark.parametrize("name", ["central-queue", "deadline-queue", "tuned-queue"])
def test_a_central_queue_holds_no_more_tasks_on_an_edge_than_it_has_workers(name):
    assert delays_of(played(name, [task(0, device) for device in range(3)], edges=[{"workers": 2}])) == [
        1,
        1,
        2,
    ]


def test_the_central_queue_discards_a_task_that_is_due_and_runs_one_that_is_merely_doomed():
    results = played("central-queue", [BLOCKER, task(1, deadline=0.5), task(1, deadline=1.5), task(1)])
    assert placements_of(results) == [on_edge(0), DISCARDED, on_edge(0), on_edge(0)]
    assert (results["skipped"].tolist(), results["cost_seconds"].tolist()) == ([0, 1, 0, 0], [2, 1, 3, 3])


def test_a_queue_timeout_counts_from_the_end_of_the_upload():
    episode = episode_of([BLOCKER, task(0, 1, mbit=1), task(0, 2, mbit=1.5)], edges=[FIFO])
    assert delays_of(play_rival(episode, "central-queue", 0, queue_timeout_seconds=0.75).tasks) == [
        2,
        None,
        3,
    ]


def test_a_task_reaches_the_central_queue_at_its_devices_best_rate():
    episode = episode_of([task(mbit=8, work=4)], edges=SLOW_AND_FAST)
    episode.fleet.links[0] = [4e6, 1e6]
    assert delays_of(play_rival(episode, "central-queue", 0).tasks) == [2 + 1]


def test_a_task_that_no_free_worker_can_run_does_not_block_the_central_queue():
    edges, kinds = [FIFO | {"name": "gpu"}, FIFO], [{"runs_on": "gpu"}, {}]
    assert delays_of(
        played("central-queue", [BLOCKER, task(1), task(1, kind=1)], edges=edges, kinds=kinds)
    ) == [2, 2, 1]


@pytest.mark.parametrize("name", ["central-queue", "least-request"])
def test_a_proxy_sees_the_tasks_of_devices_that_never_ask(name):
    devices = [{"count": 1}, {"count": 1, "asks": False, "edges": "busy"}]
    edges = [FIFO | {"name": "busy", "cpu_ghz": 1.5}, FIFO]
    assert edges_of(played(name, [task(0, 1, work=6), task(1), task(9)], devices=devices, edges=edges)) == [
        0,
        1,
        0,
    ]


def test_the_central_queue_before_equal_edges_is_one_erlang_c_queue():
    """M/M/3 at 2 tasks a second of 1 s each: 4/9 of them wait, and for 1 s on average."""
    kind = {"rate_per_second": 0.5, "size_mbit": 0}
    episode = drawn(edges=[FIFO, FIFO | {"workers": 2}], kinds=[kind], duration_seconds=200_000)
    tasks = episode.tasks
    tasks["cycles"] = tasks["true_cycles"] = np.random.default_rng(0).exponential(1e9, len(tasks))
    delays = play_rival(episode, "central-queue", 0).tasks["delay_seconds"]
    assert delays.mean() == pytest.approx(1 + 4 / 9, rel=0.02)
    assert np.mean(delays > tasks["cycles"] / 1e9 + 1e-6) == pytest.approx(4 / 9, rel=0.02)


@pytest.mark.parametrize(("name", "expected"), [("central-queue", [3, 4, 5]), ("tuned-queue", [5, 3, 4])])
def test_only_the_tuned_queue_serves_the_more_important_first(name, expected):
    results = played(name, [BLOCKER, task(1), task(1, kind=1), task(1, kind=1)], kinds=TWO_KINDS)
    assert results["left_edge"][1:].tolist() == expected


def test_the_deadline_queue_serves_the_task_due_first_and_discards_one_that_would_end_late():
    results = played("deadline-queue", [BLOCKER, *(task(1, deadline=deadline) for deadline in (9, 1.5, 5))])
    assert (delays_of(results), placements_of(results)[2]) == ([2, 3, None, 2], DISCARDED)


def test_the_deadline_queue_keeps_a_task_for_a_faster_worker_and_gives_the_slow_one_another():
    tasks = [task(0, work=8), task(1, work=4, deadline=3), task(1.5)]
    results = played("deadline-queue", tasks, edges=SLOW_AND_FAST)
    assert (edges_of(results), delays_of(results)) == ([1, 1, 0], [2, 2, 1])


@pytest.mark.parametrize(
    ("deadline", "expected"), [(3, [2, 3]), (2.75, [None, 2])], ids=["both fit", "one fits"]
)
def test_the_deadline_queue_serves_the_more_important_first_where_not_all_can_be_in_time(deadline, expected):
    tasks = [BLOCKER, task(1, deadline=2.5), task(1, deadline=deadline, kind=1)]
    assert delays_of(played("deadline-queue", tasks, kinds=TWO_KINDS))[1:] == expected


def test_the_deadline_queue_goes_by_the_stated_work():
    results = played("deadline-queue", [task(0, stated=5, deadline=3), task(4, work=5, stated=1, deadline=3)])
    assert placements_of(results) == [DISCARDED, on_edge(0)]


@pytest.mark.parametrize("mbit", [0, 1], ids=["at the edge", "uploading"])
def test_least_request_weighs_outstanding_tasks_by_capacity_until_they_end(mbit):
    edges = [FIFO, FIFO | {"workers": 2, "cpu_ghz": 1.2}]  # capacities of 1 and 2.4
    tasks = [*[task(0, mbit=mbit)] * 6, task(50)]
    assert edges_of(played("least-request", tasks, edges=edges)) == [1, 1, 0, 1, 1, 0, 1]


def test_least_request_breaks_ties_at_random():
    results = played("least-request", [task(2 * at) for at in range(1000)], edges=[{"count": 2}])
    assert np.mean(edges_of(results)) == pytest.approx(0.5, abs=0.05)


TRY_BOTH = [task(0), task(0)]  # an edge that has not answered yet gets only one


def test_peak_ewma_weighs_latency_by_the_devices_own_outstanding_tasks():
    edges = [FIFO, FIFO | {"cpu_ghz": 2.5}]  # latencies of 1 s and 0.4 s
    chosen = edges_of(played("peak-ewma", [*TRY_BOTH, *[task(1)] * 4], edges=edges))
    assert (sorted(chosen[:2]), chosen[2:]) == ([0, 1], [1, 1, 0, 1])


def test_peak_ewma_jumps_to_a_peak_and_decays_over_ten_seconds():
    # The fast edge's latency is 4 s at time 5. Quick tasks keep the other's at 1 s, until 4 s decays to that.
    tasks = [*TRY_BOTH, task(1, work=16), *(task(at + 0.5) for at in range(5, 25))]
    chosen = edges_of(played("peak-ewma", tasks, edges=SLOW_AND_FAST))
    back_at = 5.5 + chosen[3:].index(1)
    assert back_at == pytest.approx(5 + 10 * np.log(4), abs=1)


def test_peak_ewma_does_not_take_a_quick_refusal_for_a_quick_answer():
    edges = [{"sharing": "deadline", "cpu_ghz": 0.01}, FIFO]
    tasks = [task(at, deadline=9) for at in (0, 0, 2, 4)]
    assert edges_of(played("peak-ewma", tasks, edges=edges, kinds=[{"may_drop": True}]))[2:] == [1, 1]


def test_peak_ewma_looks_at_only_two_edges():
    edges = [{"cpu_ghz": 1000}, {"count": 3}]
    chosen = edges_of(played("peak-ewma", [task(at) for at in range(2000)], edges=edges))
    assert chosen.count(0) / 2000 == pytest.approx(0.5, abs=0.04)


def test_the_best_play_takes_the_share_that_costs_least():
    episode = episode_of([task(deadline=4)] * 4, edges=[FIFO])
    assert delays_of(best_play(episode, "central-queue").tasks) == [1, 2, 1, 2]


def test_only_the_tuned_queue_times_out_a_doomed_task_to_save_the_next():
    tasks = [BLOCKER, task(0.25, deadline=2), task(1.5, deadline=2)]
    episode = episode_of(tasks, edges=[FIFO], kinds=[{"runs_on": "edge"}])
    assert delays_of(best_play(episode, "central-queue").tasks) == [2, None, None]
    assert delays_of(best_play(episode, "tuned-queue").tasks) == [2, None, 1.5]


@pytest.mark.parametrize(("wait", "timeouts"), [(0, 0), (1, 0), (1.5, 1), (2.5, 2)])
def test_the_tuned_queue_tries_only_timeouts_that_some_task_reaches(wait, timeouts):
    """The time-outs are 1.2, 2.4 and 4 s."""
    tasks = [task(0, work=3, deadline=4), task(3 - wait, deadline=4)]
    episode = episode_of(tasks, edges=[FIFO], kinds=[{"runs_on": "edge"}])
    assert len(list(tuning_plays(episode, "tuned-queue"))) == 1 + timeouts


@for_every_rival
def test_pausing_for_signals_changes_nothing(monkeypatch, name):
    episodes = [random_episode(seed, slotted=False, production=True, site=seed % 2) for seed in range(10)]
    whole = [delays_of(play_rival(episode, name, 0.5).tasks) for episode in episodes]
    monkeypatch.setattr(catalogue, "TASKS_BETWEEN_SIGNALS", 1)
    assert [delays_of(play_rival(episode, name, 0.5).tasks) for episode in episodes] == whole


def test_rivals_join_comparisons_in_continuous_time_with_an_edge():
    five = ("central-queue", "deadline-queue", "least-request", "peak-ewma", "tuned-queue")
    assert rivals_for(scenario()) == five
    assert rivals_for(scenario(slot_seconds=0.1)) == rivals_for(scenario(edges=[{"count": 0}])) == ()


def overloaded(demand, count):
    """Episodes of the live benchmark's fleet, at this percentage of its edges' capacity."""
    tables = tomllib.loads(Path(__file__).with_name("overload.toml").read_text())
    for kind in tables["tasks"]:
        kind["rate_per_second"] *= demand / 130
    return [draw_episode(make_scenario(tables), 0, index) for index in range(count)]


def test_in_overload_the_tuned_queue_meets_about_as_many_deadlines_as_a_live_haproxy_in_few_plays():
    (episode,) = overloaded(175, 1)
    assert 1 - best_play(episode, "tuned-queue").tasks["dropped"].mean() == pytest.approx(0.67, abs=0.1)
    assert len(list(tuning_plays(episode, "tuned-queue"))) == 5 + 3 + 4


@pytest.mark.parametrize(("demand", "met_live"), [(60, 0.999), (90, 0.993), (130, 0.90), (175, 0.67)])
def test_the_central_queue_meets_about_as_many_deadlines_as_a_live_haproxy(demand, met_live):
    """HAProxy had `timeout queue 300ms`, and only an idle robot ran a task itself: about a share of 0.8."""
    plays = [play_rival(episode, "central-queue", 0.8, 0.3).tasks for episode in overloaded(demand, 10)]
    assert 1 - np.concatenate(plays)["dropped"].mean() == pytest.approx(met_live, abs=0.07)
