"""What a device learns, with made-up timings in place of a clock."""

from random import Random

import pytest

from edgepick_client import Edge, Task, Timed
from edgepick_client.device.estimator import Estimator
from edgepick_client.device.option import LOCAL
from edgepick_client.estimates.link import Link

TASK = Task("detect", size_bits=1e6, deadline_seconds=1)
NETWORK_SECONDS = 0.01


@pytest.fixture
def estimator():
    estimator = Estimator()
    estimator.set_edges([Edge("a"), Edge("b")])
    return estimator


def play(estimator, count, *, local, a, b, timed=True):
    """Runs tasks where they look soonest, given each place's true running time. Gives the places."""
    places = []
    for _ in range(count):
        option = min(estimator.options(TASK, True, True, 0).values(), key=lambda one: one.seconds(TASK))
        estimator.placed(TASK, option.edge_id)
        if option.edge_id == LOCAL:
            estimator.ran_locally(TASK, option, local)
        else:
            run = {"a": a, "b": b}[option.edge_id]
            estimator.ran_on_edge(TASK, option, run + NETWORK_SECONDS, Timed(None, run) if timed else None, 0)
        places.append(option.edge_id or "local")
    return places


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("best", ["local", "a", "b"])
def test_a_cold_start_tries_every_place_and_settles_on_the_best(estimator, best, timed):
    places = play(estimator, 3000, **{"local": 0.2, "a": 0.2, "b": 0.2, best: 0.02}, timed=timed)
    assert set(places[:3]) == {"local", "a", "b"}
    assert places.count(best) > 0.99 * 3000


@pytest.mark.parametrize("best", ["local", "a"])
def test_a_slow_first_sample_does_not_shut_a_place_out(estimator, best):
    times = {"local": 0.2, "a": 0.2, "b": 0.2}
    play(estimator, 3, **times | {best: 30})
    assert play(estimator, 40, **times | {best: 0.02})[15:].count(best) >= 22


def test_one_slow_sample_among_many_changes_nothing(estimator):
    play(estimator, 200, local=0.2, a=0.02, b=0.2)
    assert play(estimator, 1, local=0.2, a=30, b=0.2) == ["a"]
    assert play(estimator, 5, local=0.2, a=0.02, b=0.2) == ["a"] * 5


def test_a_place_is_soon_used_again_after_a_slow_spell(estimator):
    play(estimator, 200, local=0.2, a=0.02, b=0.2)
    assert play(estimator, 10, local=0.2, a=5, b=0.2)[-1] != "a"
    assert play(estimator, 30, local=0.2, a=0.02, b=0.2)[-10:].count("a") >= 8


def test_an_untimed_edges_queue_is_not_taken_for_running_time(estimator):
    option = estimator.options(TASK, True, False, 0)["a"]
    for seconds in (0.5, 0.05, 0.9, 0.4, 0.7):
        estimator.ran_on_edge(TASK, option, seconds, None, 0)
    assert estimator.options(TASK, True, False, 0)["a"].seconds(TASK) == pytest.approx(0.05)


def test_running_time_scales_with_work(estimator):
    estimator.ran_locally(TASK, estimator.options(TASK, True, False, 0)[LOCAL], 0.1)
    larger = Task("detect", 1e6, 1, work=3)
    assert estimator.options(larger, True, False, 0)[LOCAL].run_seconds == pytest.approx(0.3)


def test_tasks_of_different_sizes_tell_a_links_rate_from_its_round_trip():
    link, random = Link(Edge("a")), Random(0)
    for i in range(16):
        bits = random.uniform(1e5, 2e6)
        link.add(bits, 0.03 + bits / 2e7 + (5 if i == 9 else 0))
    assert link.bits_per_second == pytest.approx(2e7, rel=0.15)
    assert link.round_trip_seconds == pytest.approx(0.03, rel=0.3)


def test_an_important_kind_is_sent_on_fewer_trials(monkeypatch):
    def trials(importance):
        monkeypatch.setitem(globals(), "TASK", Task("detect", 1e6, 1, importance=importance))
        estimator = Estimator()
        estimator.set_edges([Edge("a"), Edge("b")])
        return 200 - play(estimator, 200, local=0.2, a=0.02, b=0.2).count("a")

    assert trials(20) == 2  # once in each of the slow places
    assert trials(1) > 6
