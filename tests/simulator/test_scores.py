import pytest

from edgepick_policy.policy import rule_policy
from edgepick_simulator import api
from edgepick_simulator.scoring.evaluation import BOUND, evaluate, in_process
from edgepick_simulator.scoring.scores import Score, student_95
from fleets import episode_of, task


def summaries(tasks, **keys):
    runners = {"local": in_process(rule_policy("local")), BOUND: None}
    return [score.summary() for score in evaluate([episode_of(tasks, **keys)], runners).values()]


def test_a_score_counts_drops_in_cost_but_not_in_delay_and_only_devices_that_ask():
    tasks = [task(0, 0, work=1), task(0, 1, work=3), task(0, 2, work=9, deadline=4), task(0, 4, work=50)]
    local, bound = summaries(tasks, devices=[{}, {"asks": False}])
    assert (local["tasks"], local["dropped"], local["offloaded_rate"]) == (3, 1, 0)
    assert (local["mean_cost_seconds"], local["mean_delay_seconds"]) == (4, 2)
    assert (bound["tasks"], bound["mean_cost_seconds"], bound["drop_rate"]) == (3, 4, None)


def test_estimates_that_err_both_ways_have_an_error_but_little_bias():
    local, _ = summaries([task(0, 0, work=2, stated=5), task(0, 1, work=2, stated=1)])
    assert (local["estimate_error_seconds"], local["estimate_bias_seconds"]) == (2, 1)


def test_an_episode_with_no_tasks_has_no_delay():
    local, _ = summaries([])
    assert (local["tasks"], local["mean_delay_seconds"], local["p99_delay_seconds"]) == (0, None, None)


def test_the_margin_is_students_interval_and_pairing_removes_what_episodes_share():
    first, second = Score("a", [10] * 3, [10, 20, 30]), Score("b", [10] * 3, [15, 25, 35])
    assert first.cost_margin() == pytest.approx(4.303 / 3**0.5)
    assert first.cost_margin(second) == 0


@pytest.mark.parametrize(("degrees", "tabled"), [(3, 3.182), (5, 2.571), (30, 2.042)])
def test_students_t_is_within_a_hundredth_of_the_tables(degrees, tabled):
    assert student_95(degrees) == pytest.approx(tabled, rel=0.01)


def test_delays_kept_on_disk_give_the_same_figures(monkeypatch):
    in_memory = api.evaluate("paper", "random", episodes=2)
    monkeypatch.setattr("edgepick_simulator.scoring.scores.MOST_DELAYS_IN_MEMORY", 0)
    assert api.evaluate("paper", "random", episodes=2) == in_memory
