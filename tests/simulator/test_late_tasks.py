"""Hand-worked cases of late tasks, giving up, importance and asking. `work` and `mbit` are seconds."""

import pytest

from edgepick_policy.model.placement import LOCAL, NOWHERE, Place, Placement, Reason, on_edge
from edgepick_policy.policy import rule_policy
from edgepick_simulator.engine.simulation import simulate
from fleets import delays_of, episode_of, placements_of, play, task

EDGE, FIFO, MAY_DROP = on_edge(0), {"sharing": "fifo"}, {"may_drop": True}
GIVE_UP = Placement(Place.DROP, reason=Reason.CROWDED_OUT)


def results_of(tasks, placements=EDGE, **keys):
    return play(episode_of(tasks, **keys), placements)[1]


@pytest.mark.parametrize(
    ("tasks", "placement", "edge", "if_run", "if_stopped"),
    [
        ([task(work=5, deadline=2), task()], LOCAL, {}, 6, 3),
        ([task(mbit=5, work=0, deadline=2), task(mbit=1)], EDGE, {}, 7, 4),
        ([task(0, 0, work=5, deadline=2), task(0, 1)], EDGE, FIFO, 6, 3),
        ([task(0, 0, work=5, deadline=2), task(0, 1, work=3)], EDGE, {}, 6, 4),
    ],
    ids=["cpu", "uplink", "fifo", "equal"],
)
def test_a_late_task_holds_up_others_until_it_ends_or_is_stopped(tasks, placement, edge, if_run, if_stopped):
    for late_tasks, expected in ((None, if_run), ("run", if_run), ("stop", if_stopped)):
        results = results_of(tasks, placement, edges=[edge], late_tasks=late_tasks)
        assert results["cost_seconds"].tolist() == pytest.approx([2 * 2, expected]), late_tasks


@pytest.mark.parametrize(("late_tasks", "expected"), [(None, 3), ("run", 6)])
def test_with_slots_late_tasks_are_stopped_by_default(late_tasks, expected):
    results = results_of([task(work=5, deadline=2), task()], LOCAL, slot_seconds=1, late_tasks=late_tasks)
    assert delays_of(results) == [None, expected]


def test_a_fifo_edge_runs_even_a_droppable_task_that_came_late():
    tasks = [task(0, 0, mbit=2, work=3, deadline=1), task(3, 1)]
    assert delays_of(results_of(tasks, edges=[FIFO], kinds=[MAY_DROP])) == [None, 3]


@pytest.mark.parametrize(
    ("deadline", "left_edge", "next_delay"),
    [(1, 2, 1), (2, 2, 1), (3, 3, 1), (4.5, 7, 3)],
    ids=["late before", "due as it fails", "due while down", "due after"],
)
def test_an_edge_loses_the_tasks_that_are_late_while_it_is_down(deadline, left_edge, next_delay):
    edges = [FIFO | {"fails_at_seconds": 2, "recovers_after_seconds": 2}]
    results = results_of([task(work=5, deadline=deadline), task(5)], edges=edges)
    assert (results["left_edge"][0], delays_of(results)) == (left_edge, [None, next_delay])


@pytest.mark.parametrize(("placement", "size"), [(LOCAL, {}), (EDGE, {"work": 0})], ids=["cpu", "uplink"])
@pytest.mark.parametrize(("may_drop", "last_delay"), [(True, 4), (False, 6)])
def test_a_devices_queue_skips_a_task_that_is_due_only_if_it_may(placement, size, may_drop, last_delay):
    rows = [(3, 1), (2, 2.5), (1, 9)]  # the first is late too, but has started
    tasks = [task(**{"work": time, "mbit": time, "deadline": deadline} | size) for time, deadline in rows]
    results = results_of(tasks, placement, kinds=[{"may_drop": may_drop}])
    assert (delays_of(results), results["skipped"].tolist()) == ([None, None, last_delay], [0, may_drop, 0])


@pytest.mark.parametrize("true_work", [1.5, 7])
@pytest.mark.parametrize(("stated", "wait"), [(2, 1 + 4), (5, 4)])
def test_a_device_expects_a_skip_by_the_stated_work_and_not_the_true(true_work, stated, wait):
    tasks = [task(work=true_work, stated=stated), task(work=4, deadline=3), task(1)]
    seen, _ = play(episode_of(tasks, kinds=[MAY_DROP | {"work_noise": 4}]), LOCAL)
    assert seen[-1].compute_wait_seconds == wait


@pytest.mark.parametrize(("kind", "placed"), [(MAY_DROP, GIVE_UP), ({}, NOWHERE)])
def test_giving_up_costs_twice_the_deadline_takes_no_time_and_needs_may_drop(kind, placed):
    results = results_of([task(deadline=3), task()], [GIVE_UP, LOCAL], kinds=[kind])
    assert (results["cost_seconds"].tolist(), placements_of(results)) == ([6, 1], [placed, LOCAL])


@pytest.mark.parametrize("placement", [LOCAL, EDGE])
def test_importance_multiplies_the_cost_and_leaves_the_delay(placement):
    tasks = [task(0, kind=1), task(5, kind=1, deadline=0.5), task(9)]
    seen, results = play(episode_of(tasks, kinds=[{}, {"importance": 20}]), placement)
    assert [query.importance for query in seen] == [20, 20, 1]
    assert (delays_of(results), results["cost_seconds"].tolist()) == ([1, None, 1], [20, 20, 1])


@pytest.mark.parametrize("kind", [{}, {"work_noise": 4}], ids=["exact", "estimated"])
def test_the_wait_for_an_answer_overlaps_the_devices_queue_and_shows_in_the_query(kind):
    tasks = [task(0), task(0.25), task(5, mbit=0.25), task(9, deadline=1.25)]
    episode = episode_of(tasks, edges=[{"cpu_ghz": 2}], query_round_trip_ms=500, kinds=[kind])
    seen, results = play(episode, [LOCAL, LOCAL, EDGE, LOCAL], asks_service=True)
    assert delays_of(results) == [1.5, 2.25, 1.25, None]
    assert [query.compute_wait_seconds for query in seen] == [0.5, 1.25, 0.5, 0.5]
    assert {query.uplink_wait_seconds for query in seen} == {0.5}


@pytest.mark.parametrize(
    ("rule", "slot", "delay"), [("greedy", None, 2), ("booking", None, 2.25), ("booking", 1, 3)]
)
def test_only_a_policy_that_needs_the_service_waits_for_it(rule, slot, delay):
    episode = episode_of(
        [task(work=4, mbit=1)], edges=[{"cpu_ghz": 4}], query_round_trip_ms=250, slot_seconds=slot
    )
    assert delays_of(simulate(episode, rule_policy(rule)).tasks) == [delay]


def test_devices_that_never_ask_never_wait_for_an_answer():
    episode = episode_of([task(0, 4)], devices=[{}, {"asks": False}], query_round_trip_ms=250)
    assert delays_of(simulate(episode, rule_policy("booking")).tasks) == [1]
