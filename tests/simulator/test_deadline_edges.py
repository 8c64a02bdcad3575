"""Hand-worked cases of an edge that queues by deadline. `work` is in seconds."""

import pytest

from edgepick_policy.model.placement import Place, Placement, Reason, on_edge
from fleets import delays_of, episode_of, play, task

EDGE, BY_DEADLINE = on_edge(0), {"sharing": "deadline"}
SET_ASIDE = Placement(Place.EDGE, 0, Reason.CROWDED_OUT)
DROPPABLE, IMPORTANT = 1, 2
KINDS = [{}, {"may_drop": True}, {"importance": 20}]
BLOCKER = task(0, work=2)  # holds the worker while the others arrive


def played(tasks, placements=EDGE, edge=None, **keys):
    return play(episode_of(tasks, edges=[BY_DEADLINE | (edge or {})], kinds=KINDS, **keys), placements)


def ends(tasks, *args, **keys):
    return played(tasks, *args, **keys)[1]["left_edge"].tolist()


def test_the_task_that_is_due_first_starts_first_and_equals_go_in_order_of_arrival():
    assert ends([BLOCKER, *(task(1, deadline=deadline) for deadline in (9, 5, 7, 5))]) == [2, 6, 3, 5, 4]


def test_each_worker_takes_one_task():
    tasks = [BLOCKER, task(0, work=3), task(1, deadline=9), task(1, work=4, deadline=8)]
    assert ends(tasks, edge={"workers": 2}) == [2, 3, 4, 6]


def test_it_chooses_among_all_the_tasks_that_a_slot_brings():
    tasks = [task(0, 0, deadline=9), task(0, 1, deadline=5), task(1, 2, deadline=2)]
    assert delays_of(played(tasks, slot_seconds=1)[1]) == [4, 2, 2]


@pytest.mark.parametrize(("kind", "expected"), [(DROPPABLE, [2, 2, 3]), (0, [2, 5, 3])])
def test_a_task_that_would_end_late_is_dropped_if_it_may_be_and_otherwise_runs_last(kind, expected):
    _, results = played([BLOCKER, task(1, work=2, deadline=2.5, kind=kind), task(1)])
    assert (results["left_edge"].tolist(), results["skipped"].tolist()) == (expected, [0, kind, 0])
    assert delays_of(results) == [2, None, 2]


def test_it_goes_by_the_stated_work():
    tasks = [
        task(0, stated=5, deadline=3, kind=DROPPABLE),
        task(1, work=5, stated=1, deadline=3, kind=DROPPABLE),
    ]
    assert ends(tasks) == [0, 6]


@pytest.mark.parametrize("edge", [{"round_trip_ms": 600}, {"slows_at_seconds": 0, "slows_to": 0.5}])
def test_it_allows_for_the_return_delay_and_for_its_present_speed(edge):
    _, results = played(
        [task(0, deadline=1.5, kind=DROPPABLE), task(5, deadline=2, kind=DROPPABLE)], edge=edge
    )
    assert results["skipped"].tolist() == results["dropped"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("deadline", "expected"), [(3, [2, 3]), (2.75, [None, 2])], ids=["both fit", "one fits"]
)
def test_the_more_important_goes_first_only_where_both_cannot_be_in_time(deadline, expected):
    tasks = [BLOCKER, task(1, deadline=2.5), task(1, deadline=deadline, kind=IMPORTANT)]
    assert delays_of(played(tasks)[1])[1:] == expected


def test_a_task_gives_way_to_several_more_important_ones_that_only_together_need_its_time():
    tasks = [BLOCKER, task(1, deadline=2.5), *[task(1, deadline=3.5, kind=IMPORTANT)] * 2]
    assert delays_of(played(tasks)[1])[1:] == [None, 2, 3]


def test_a_task_that_is_set_aside_waits_for_all_others_and_may_still_be_in_time():
    _, results = played([BLOCKER, task(1, deadline=5), task(1.5, deadline=50)], [EDGE, SET_ASIDE, EDGE])
    assert delays_of(results) == [2, 3, 1.5]


def test_the_load_leaves_out_a_task_that_was_passed_over_until_it_runs():
    tasks = [task(0.5, work=2), task(0.75, work=4, deadline=1), task(0.75), task(2, 1), task(4, 1)]
    seen, _ = played(tasks, [EDGE] * 3 + [on_edge(9)] * 2, load_period_seconds=1)
    assert seen[-1].edges[0].load_history == [0, 2, 2, 1, 1]
    assert [query.edges[0].queued_seconds for query in seen[-2:]] == [0.5 + 1, 3.5]


def test_where_late_tasks_are_stopped_one_that_was_passed_over_leaves_when_it_is_due():
    seen, results = played([BLOCKER, task(1, deadline=0.5), task(1), task(2.5)], late_tasks="stop")
    assert results["left_edge"].tolist() == [2, 1.5, 3, 4]
    assert seen[-1].edges[0].load_history[-1] == 1


def test_a_task_that_was_passed_over_does_not_leave_again_when_it_is_due():
    tasks = [BLOCKER, task(1, deadline=1.5, kind=DROPPABLE), task(4)]
    seen, results = played(tasks, late_tasks="stop")
    assert results["left_edge"].tolist() == [2, 2, 5]
    assert min(seen[-1].edges[0].load_history) == 0
