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
    assert waits([task(at) for at in (0, 2, 4.25, 6, 8, 10.125)])[1] == [0.25] * 4 + [0, 0]


def test_a_task_that_is_off_its_time_is_asked_about_anew():
    assert waits([task(at) for at in (0, 2, 4, 6, 8, 10.75, 12, 30)])[1][4:] == [0, 0.25, 0, 0.25]


def test_a_task_takes_the_answer_for_the_last_one_only_if_it_is_like_it():
    queries, waited = waits([*(task(at) for at in (0, 2, 4, 6)), task(8, work=1.25), task(10, work=2)])
    assert (waited[4:], [query.cycles for query in queries[4:]]) == ([0, 0.25], [1e9, 2e9])


def test_each_task_of_a_burst_waits_one_round_trip():
    assert waits([task(0)] * 10)[1] == [0.25] * 10


def test_a_device_that_would_beat_an_idle_edge_asks_only_now_and_then():
    arrivals = [0, 0.5, 0.625, 0.875, 1, 1.25, 1.375, 1.625, 1.75, 2.5]
    tasks = [task(at, work=0.125, mbit=1) for at in [*arrivals, 20]]
    assert waits(tasks, LOCAL)[1] == [0.25, *[0] * 7, 0.25, 0, 0.25]


def test_a_device_asks_while_an_edge_could_be_quicker():
    assert waits([task(0, work=0.125), task(1, work=0.125)], LOCAL)[1] == [0.25, 0.25]


def test_a_task_that_starts_unasked_stays_on_its_device_whatever_the_policy():
    tasks = [task(0, work=0.125, mbit=9), task(1, work=0.125, mbit=9)]
    episode = episode_of(tasks, edges=FAST, query_round_trip_ms=250)
    assert delays_of(simulate(episode, load_policy("booking")).tasks) == [0.375, 0.125]


@pytest.mark.parametrize(("may_drop", "wait"), [(False, 0), (True, 0.25)])
def test_a_task_with_one_place_to_go_starts_at_once_unless_it_may_be_given_up(may_drop, wait):
    assert waits([task(0), task(1)], kinds=[{"runs_on": "edge", "may_drop": may_drop}])[1] == [0.25, wait]


def test_pausing_an_episode_for_signals_changes_no_wait(monkeypatch):
    episode = episode_of([task(2 * number) for number in range(12)], edges=FAST, query_round_trip_ms=250)
    monkeypatch.setattr("edgepick_simulator.engine.simulation.TASKS_BETWEEN_SIGNALS", 1)
    assert delays_of(simulate(episode, load_policy("booking")).tasks) == [0.375] * 4 + [0.125] * 8
