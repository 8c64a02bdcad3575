import pytest

from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_policy.policy import load_policy
from edgepick_simulator.engine.simulation import simulate
from fleets import delays_of, episode_of, play, task

OFFLOADED = on_edge(0)
FAST = [{"cpu_ghz": 8, "sharing": "none"}]


def waits(tasks, placement=OFFLOADED, edges=FAST, **keys):
    episode = episode_of(tasks, edges=edges, query_round_trip_ms=250, **keys)
    queries, results = play(episode, placement, asks_service=True)
    return queries, (
        results["sending" if placement.edge == 0 else "started"] - episode.tasks["time"]
    ).tolist()


def test_a_steady_stream_is_asked_about_ahead_after_three_gaps():
    assert waits([task(at) for at in (0, 2, 4.25, 6, 8, 10.25)])[1] == [0.25] * 4 + [0, 0]


def test_a_task_that_is_off_its_time_is_asked_about_anew():
    assert waits([task(at) for at in (0, 2, 4, 6, 8, 11, 13)])[1][4:] == [0, 0.25, 0.25]


def test_a_task_takes_the_answer_for_the_last_one_only_if_it_is_like_it():
    queries, waited = waits([*(task(at) for at in (0, 2, 4, 6)), task(8, work=1.25), task(10, work=2)])
    assert (waited[4:], [query.cycles for query in queries[4:]]) == ([0, 0.25], [1e9, 2e9])


def test_each_task_of_a_burst_waits_one_round_trip():
    assert waits([task(0)] * 10)[1] == [0.25] * 10


@pytest.mark.parametrize(("mbit", "delay"), [(1, 1), (0.5, 0.875)])
def test_a_device_that_would_beat_an_idle_edge_starts_at_once(mbit, delay):
    episode = episode_of([task(mbit=mbit)], edges=FAST, query_round_trip_ms=250)
    assert delays_of(simulate(episode, load_policy("booking")).tasks) == [delay]


@pytest.mark.parametrize(("may_drop", "wait"), [(False, 0), (True, 0.25)])
def test_a_task_with_one_place_to_go_starts_at_once_unless_it_may_be_given_up(may_drop, wait):
    assert waits([task()], kinds=[{"runs_on": "edge", "may_drop": may_drop}])[1] == [wait]


def test_a_device_that_would_be_late_asks_whether_to_give_up():
    assert waits([task(deadline=0.5)], LOCAL, edges=[], kinds=[{"may_drop": True}])[1] == [0.25]
