"""Hand-worked cases. Unless they say otherwise, time is continuous and `work` and `mbit` are seconds."""

import math

import pytest

from edgepick_policy.model.placement import LOCAL, NOWHERE, Place, on_edge
from edgepick_policy.policy import rule_policy
from edgepick_policy.query import Answer
from edgepick_simulator.engine.simulation import Simulation, simulate
from fleets import delays_of, drawn, episode_of, placements_of, play, task

FIFO = {"sharing": "fifo"}
EDGE_0, EDGE_1 = on_edge(0), on_edge(1)


def delays(tasks, placements=EDGE_0, **keys):
    return delays_of(play(episode_of(tasks, **keys), placements)[1])


def queries(tasks, placements=EDGE_0, **keys):
    return play(episode_of(tasks, **keys), placements)[0]


def reach(query):
    return [edge.uplink_bits_per_second > 0 for edge in query.edges]


def test_a_device_runs_its_tasks_in_turn_and_loses_no_time_between_them():
    assert delays([task(0, work=0.25), task(0.1, work=0.5), task(2, work=1)], LOCAL) == pytest.approx(
        [0.25, 0.65, 1]
    )


def test_a_dropped_task_holds_the_cpu_until_its_deadline_and_costs_twice_that():
    _, results = play(episode_of([task(work=5, deadline=2), task(work=1)], late_tasks="stop"), LOCAL)
    assert delays_of(results) == [None, 3]
    assert results["cost_seconds"].tolist() == [4, 3]


@pytest.mark.parametrize("placement", [LOCAL, EDGE_0])
def test_a_task_that_ends_on_its_deadline_is_in_time_despite_rounding(placement):
    assert delays([task(work=0.1), task(work=0.2, deadline=0.3)], placement) == pytest.approx([0.1, 0.3])


def test_one_uplink_serves_all_edges():
    assert delays([task(mbit=2), task(mbit=1)], [EDGE_0, EDGE_1], edges=[{"count": 2}]) == pytest.approx(
        [3, 4]
    )


@pytest.mark.parametrize(
    ("edge", "expected"),
    [
        ({}, [3, 5, 6]),  # at a third of the speed, then a half, then all
        ({"sharing": "none"}, [1, 2, 3]),
        ({"workers": 2}, [1.5, 2.5, 3.5]),  # at two thirds, then one worker each
        ({"workers": 8}, [1, 2, 3]),
        (FIFO, [1, 3, 6]),
        (FIFO | {"workers": 2}, [1, 2, 4]),
    ],
)
def test_an_edge_divides_its_workers_as_its_sharing_says(edge, expected):
    assert delays([task(0, device, work=device + 1) for device in range(3)], edges=[edge]) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("edge", "expected"),
    [({"sharing": "none"}, [1, 2]), ({"workers": 2}, [1, 2]), (FIFO | {"workers": 2}, [1, 1])],
)
def test_only_fifo_workers_run_two_tasks_of_one_device_at_once(edge, expected):
    assert delays([task(), task()], edges=[edge]) == pytest.approx(expected)


def test_fifo_serves_in_order_of_arrival_at_the_edge():
    assert delays([task(0, 0, mbit=2), task(0.5, 1, mbit=1, work=4)], edges=[FIFO]) == pytest.approx([6.5, 5])


def test_a_fifo_worker_is_freed_by_a_drop_and_skips_tasks_dropped_in_line():
    tasks = [task(0, 0, work=9, deadline=3), task(0, 1, deadline=2), task(0, 2)]
    assert delays(tasks, edges=[FIFO], late_tasks="stop") == [None, None, 4]


def test_a_fifo_worker_loses_the_rest_of_a_slot():
    tasks = [task(0, 0, work=1.2), task(0, 1, work=0.1)]
    assert delays(tasks, edges=[FIFO], slot_seconds=1) == [3, 4]  # after a slot of upload


def test_a_fifo_edge_reports_all_its_tasks_and_their_seconds_as_of_its_last_sample():
    tasks = [task(0.5, work=4), task(0.5, work=3), task(0.5, work=2), task(2.25, 1)]
    (edge,) = queries(tasks, edges=[FIFO | {"workers": 2}], load_period_seconds=1)[-1].edges
    assert (edge.load_history, edge.fifo, edge.workers) == ([0, 3, 3], True, 2)
    assert (edge.queued_seconds, edge.load_age_seconds) == pytest.approx((9 - 2 * 1.5, 0.25))


def test_a_shared_edge_reports_its_busy_queues_and_no_seconds():
    (edge,) = queries([task(0.5, 0), task(0.5, 0), task(0.5, 1), task(1.5, 0)], load_period_seconds=1)[
        -1
    ].edges
    assert edge.load_history == [0, 2]
    assert edge.backlog_cycles == pytest.approx(1.5e9)
    assert math.isnan(edge.queued_seconds)


def test_load_histories_can_be_short_late_and_of_unknown_age():
    tasks = [*(task(device + 0.5, device, work=50) for device in range(4)), task(4.5)]
    keys = {"load_period_seconds": 1, "load_samples": 2, "load_lag_samples": 1}
    (late,) = queries(tasks, **keys)[-1].edges
    assert (late.load_history, late.load_age_seconds) == ([2, 3], 1.5)
    (unknown,) = queries(tasks, load_samples=0, load_age_known=False)[-1].edges
    assert unknown.load_history == []
    assert math.isnan(unknown.load_age_seconds)


def test_a_long_idle_gap_leaves_a_history_of_zeros():
    assert queries([task(), task(1e9)])[-1].edges[0].load_history == [0] * 10


RETURN_DELAY = {"devices": [{"downlink_mbps": 4}], "edges": [{"round_trip_ms": 250}]}


def test_the_return_delay_is_added_to_the_delay_and_holds_no_queue():
    assert delays([task(result_mbit=2), task(result_mbit=2)], **RETURN_DELAY) == pytest.approx([1.75, 2.75])


def test_the_return_delay_counts_against_the_deadline_of_offloaded_tasks_only():
    tasks = [task(result_mbit=2, deadline=1.7), task(result_mbit=2, deadline=1.7)]
    assert delays(tasks, [EDGE_0, LOCAL], **RETURN_DELAY) == [None, 1]


def test_the_return_delay_is_not_rounded_to_slots():
    assert delays([task()], slot_seconds=1, **RETURN_DELAY) == pytest.approx([2.25])


def test_with_no_downlink_an_edge_is_out_of_reach_for_tasks_with_a_result():
    seen = queries([task(result_mbit=1), task()], LOCAL, devices=[{"downlink_mbps": 0}])
    assert [reach(query) for query in seen] == [[False], [True]]


def test_measured_times_are_what_a_task_takes_on_each_group():
    episode = drawn(
        devices=[{"name": "robot", "count": 1, "cpu_ghz": None}],
        edges=[{"name": "gpu", "cpu_ghz": None}, {"name": "cpu", "cpu_ghz": 50}],
        kinds=[
            {"arrivals": "periodic", "size_mbit": 0, "cycles": None, "run_scale": 2}
            | {"run_ms": {"robot": 38, "gpu": 4, "cpu": 20}}
        ],
        duration_seconds=3,
    )
    seen, results = play(episode, [LOCAL, EDGE_0, EDGE_1])
    assert delays_of(results) == pytest.approx([0.076, 0.008, 0.040])
    assert [seen[0].cycles / host.cpu_hz for host in (seen[0], *seen[0].edges)] == pytest.approx(
        [0.076, 0.008, 0.040]
    )


def test_a_backlog_of_another_kind_is_stated_at_this_tasks_speed():
    kinds = [{"cycles": None, "run_ms": {"edge": ms}} for ms in (2000, 100)]
    (edge,) = queries([task(0), task(0.5, kind=1)], kinds=kinds)[-1].edges
    assert edge.backlog_cycles / edge.cpu_hz == pytest.approx(1.5)


@pytest.mark.parametrize("kind", [{"runs_on": ["gpu"]}, {"cycles": None, "run_ms": {"gpu": 1000}}])
def test_a_kind_is_dropped_where_it_cannot_run_and_uses_no_queue(kind):
    episode = episode_of([task(mbit=1)] * 3, edges=[{"name": "cpu"}, {"name": "gpu"}], kinds=[kind])
    seen, results = play(episode, [LOCAL, EDGE_0, EDGE_1])
    assert (seen[0].cpu_hz, reach(seen[0])) == (0, [False, True])
    assert placements_of(results) == [NOWHERE, NOWHERE, EDGE_1]
    assert delays_of(results) == [None, None, 2]


@pytest.mark.parametrize("placement", [on_edge(1), on_edge(256), NOWHERE, on_edge(-7)])
def test_an_answer_that_names_no_edge_drops_the_task(placement):
    assert delays([task()], placement) == [None]


def test_devices_reach_only_the_groups_that_they_name():
    devices = [{"count": 1, "edges": "far"}, {"count": 1}]
    seen = queries([task(0, 0), task(0, 1)], devices=devices, edges=[{"name": "near"}, {"name": "far"}])
    assert [reach(query) for query in seen] == [[False, True], [True, True]]


def test_each_device_reaches_its_own_random_few_of_the_named_edges():
    devices = [{"count": 60, "edges": ["near"], "edges_in_reach": 2}]
    edges = [{"name": "far"}, {"name": "near", "count": 3}]
    seen = queries([task(0, device) for device in range(60)], devices=devices, edges=edges)
    assert {tuple(reach(query)) for query in seen} == {(0, 1, 1, 0), (0, 1, 0, 1), (0, 0, 1, 1)}


def test_a_failed_edge_finishes_nothing_more():
    assert delays([task(0, work=1), task(1, work=2)], edges=[{"fails_at_seconds": 2}]) == [1, None]


def test_work_goes_on_where_it_stopped_when_an_edge_recovers():
    assert delays([task(work=3)], edges=[{"fails_at_seconds": 2, "recovers_after_seconds": 5}]) == [8]


@pytest.mark.parametrize(
    ("slot", "times"),
    [(None, [0.75, 0.85, 1.15, 1.25]), (0.1, [7, 8, 11, 12])],
    ids=["continuous", "slotted"],
)
def test_a_failed_edge_is_out_of_reach_from_one_load_period_later_until_it_recovers(slot, times):
    edges = [{"fails_at_seconds": 0.7, "recovers_after_seconds": 0.5}]
    seen = queries([task(at) for at in times], LOCAL, edges=edges, slot_seconds=slot)
    assert [reach(query) for query in seen] == [[True], [False], [False], [True]]


def test_a_slowed_edge_takes_longer_until_it_recovers():
    edges = [{"slows_at_seconds": 1, "slows_to": 0.25, "recovers_after_seconds": 4}]
    assert delays([task(work=3)], edges=edges) == pytest.approx([1 + 4 + 1])


def test_a_slow_down_shows_in_queued_seconds_and_not_in_the_stated_speed():
    edges = [FIFO | {"slows_at_seconds": 1, "slows_to": 0.5}]
    (edge,) = queries([task(work=4), task(3)], edges=edges)[-1].edges
    assert (edge.cpu_hz, edge.queued_seconds) == pytest.approx((1e9, 4))


GUESSED = [{"work_noise": 4}]


def test_the_true_work_sets_the_delay_and_the_query_has_the_stated_work():
    seen, results = play(episode_of([task(work=3, stated=1)] * 2, kinds=GUESSED), [LOCAL, EDGE_0])
    assert [query.cycles for query in seen] == [1e9, 1e9]
    assert delays_of(results) == [3, 3]


@pytest.mark.parametrize("true_work", [1.5, 2, 7])
def test_waits_and_backlogs_do_not_betray_the_true_work_of_unfinished_tasks(true_work):
    tasks = [task(work=true_work, stated=2)] * 4 + [task(1)]
    query = queries(tasks, [LOCAL, LOCAL, EDGE_0, EDGE_0, LOCAL], edges=[FIFO], kinds=GUESSED)[-1]
    (edge,) = query.edges
    assert (query.compute_wait_seconds, edge.backlog_cycles, edge.queued_seconds) == pytest.approx(
        (3, 3e9, 3)
    )


def test_a_task_that_outlasts_its_stated_work_counts_as_about_to_end():
    tasks = [task(work=5, stated=1), task(work=2)] * 2 + [task(3), task(6)]
    seen = queries(tasks, [LOCAL, LOCAL, EDGE_0, EDGE_0, NOWHERE, NOWHERE], edges=[FIFO], kinds=GUESSED)[-2:]
    assert [query.compute_wait_seconds for query in seen] == pytest.approx([2, 1])
    assert [query.edges[0].backlog_cycles for query in seen] == pytest.approx([2e9, 1e9])
    assert [query.edges[0].queued_seconds for query in seen] == pytest.approx([2, 1])


def test_devices_that_never_ask_load_their_edges_unseen():
    devices = [{"count": 1}, {"count": 1, "asks": False, "edges": ["busy"]}]
    episode = episode_of([task(0, 1, work=9), task(1, 0)], devices=devices, edges=[{}, {"name": "busy"}])
    (query,), results = play(episode, EDGE_1)
    assert [edge.load_history[-1] for edge in query.edges] == [0, 1]
    assert delays_of(results) == pytest.approx([10, 2])


def test_devices_that_never_ask_spread_over_their_edges_whatever_the_policy():
    episode = drawn(devices=[{}, {"asks": False}], edges=[{"count": 2}], duration_seconds=250)
    placements = simulate(episode, rule_policy("local")).tasks["placement"][~episode.asked]
    assert set(placements["kind"]) == {Place.EDGE}
    assert set(placements["edge"]) == {0, 1}
    assert placements["edge"].mean() == pytest.approx(0.5, abs=0.05)


def test_a_simulation_refuses_calls_out_of_turn():
    simulation = Simulation(episode_of([task()]))
    with pytest.raises(RuntimeError, match="still has tasks"):
        simulation.outcome()
    simulation.place(Answer(LOCAL, 0))
    with pytest.raises(RuntimeError, match="no task left"):
        simulation.place(Answer(LOCAL, 0))
