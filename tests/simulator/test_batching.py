import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import on_edge
from edgepick_policy.policy import rule_policy
from edgepick_simulator import api
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.rivals.catalogue import play_rival
from fleets import delays_of, drawn, episode_of, play, scenario, task

GPU = {"max_batch": 3, "batch_increment": 0.25}


def played(tasks, edge=GPU, kinds=({}, {}), **keys):
    return play(episode_of(tasks, edges=[edge], kinds=kinds, **keys), on_edge(0))[1]


def test_a_free_worker_takes_waiting_tasks_of_one_kind_which_end_together():
    waiting = [task(0.5, 1, work=2), task(0.5, 2, kind=1), task(0.5, 3), task(0.5, 0, work=4), task(0.5, 1)]
    results = played([task(0, 0), *waiting])
    # The first runs alone. Then three take 4 + (2 + 1) / 4, the other kind follows, and then the last.
    assert results["left_edge"].tolist() == [1, 5.75, 6.75, 5.75, 5.75, 7.75]
    assert results["batch_size"].tolist() == [1, 3, 1, 3, 3, 1]


def test_each_worker_runs_a_batch_at_full_speed():
    results = played([task(0, n, mbit=1) for n in range(7)], GPU | {"workers": 2}, devices=[{"count": 7}])
    assert results["left_edge"].tolist() == [2.5] * 6 + [3.5]


def test_a_batch_goes_on_when_one_of_its_tasks_is_stopped():
    results = played([task(0, 0, mbit=1, deadline=2), task(0, 1, mbit=1), task(1.5, 2)], late_tasks="stop")
    assert delays_of(results) == [None, 2.25, 1.75]


def test_a_deadline_edge_adds_no_task_that_would_make_a_batch_late():
    tasks = [task(0, 0, mbit=1, deadline=2.3), task(0, 1, mbit=1), task(0, 2, mbit=1)]
    results = played(tasks, GPU | {"sharing": "deadline"})
    assert delays_of(results) == [2.25, 2.25, 3.25]


def test_in_a_backlog_a_full_batch_goes_before_the_task_that_is_due_first():
    tasks = [task(0, 0, mbit=1, deadline=2.3), *(task(0, device, mbit=1) for device in (1, 2, 3))]
    episode = episode_of(tasks, edges=[GPU | {"sharing": "deadline"}])
    for results in play(episode, on_edge(0))[1], play_rival(episode, "deadline-queue", 0).tasks:
        assert delays_of(results) == [None, 2.5, 2.5, 2.5]


def test_a_deadline_edge_batches_what_it_has_passed_over():
    hopeless = [task(0, device, deadline=0.5) for device in (1, 2)]
    results = played([task(0, 0), *hopeless], GPU | {"sharing": "deadline"})
    assert results["left_edge"].tolist() == [1, 2.25, 2.25]


def test_with_free_batches_of_any_size_the_mean_delay_has_a_closed_form():
    # A batch starts an idle time, of e^(-λ) / λ on average, after each that takes 1. A task that finds the
    # worker busy waits a half.
    rate, kind = 1.5, {"size_mbit": 0, "rate_per_second": 1.5 / 4}
    episode = drawn(edges=[{"max_batch": 1000, "batch_increment": 0}], kinds=[kind], duration_seconds=20_000)
    busy = 1 / (1 + np.exp(-rate) / rate)
    delays = simulate(episode, rule_policy("edge")).tasks["delay_seconds"]
    assert delays.mean() == pytest.approx(1 + busy / 2, rel=0.01)


def test_a_batchs_time_counts_once_in_the_busy_share():
    kind = {"arrivals": "periodic", "in_step": True, "rate_per_second": 0.25}
    site = scenario(edges=[GPU | {"max_batch": 4}], kinds=[kind], duration_seconds=40)
    assert api.evaluate(site, "edge", episodes=1)[0]["edges"][0]["busy_share"] == pytest.approx(1.75 / 4)


@pytest.mark.parametrize("rival", ["central-queue", "deadline-queue", "tuned-queue"])
def test_a_central_queue_gives_a_free_worker_a_whole_batch(rival):
    tasks = [task(0, 0), task(0.5, 1), task(0.5, 2, kind=1), task(0.5, 3), task(0.6, 0)]
    results = play_rival(episode_of(tasks, edges=[GPU], kinds=[{}, {}]), rival, 0).tasks
    assert results["left_edge"].tolist() == [1, 2.5, 3.5, 2.5, 2.5]


def test_an_edge_that_shares_equally_cannot_batch():
    with pytest.raises(UserError, match=r"edges\[0\]: max_batch needs sharing = 'fifo' or 'deadline'"):
        scenario(edges=[GPU | {"sharing": "equal"}])


def test_batches_of_one_queue_as_larger_ones_do():
    edges = [{"max_batch": 1}, {"max_batch": 2}, {"max_batch": 1, "sharing": "equal"}, {}]
    assert [group.sharing for group in scenario(edges=edges).spec.edges] == ["fifo", "fifo", "equal", "equal"]
