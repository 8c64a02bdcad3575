import pytest

from edgepick_policy.model.placement import LOCAL, Place, Placement
from edgepick_policy.policy import rule_policy
from edgepick_simulator import api
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.evaluation import BOUND, evaluate, in_process, paired_margin, result_of
from edgepick_simulator.scoring.scores import Score, student_95
from fleets import episode_of, play, task


def summaries(tasks, **keys):
    runners = {"local": in_process(rule_policy("local")), BOUND: None}
    return [score.summary() for score in evaluate([episode_of(tasks, **keys)], runners).values()]


def test_a_score_counts_drops_in_cost_but_not_in_delay_and_only_devices_that_ask():
    tasks = [task(0, 0, work=1), task(0, 1, work=3), task(0, 2, work=9, deadline=4), task(0, 4, work=50)]
    local, bound = summaries(tasks, devices=[{}, {"asks": False}])
    assert (local["tasks"], local["dropped"], local["offloaded_rate"]) == (3, 1, 0)
    assert (local["mean_cost_seconds"], local["mean_delay_seconds"]) == (4, 2)
    assert (bound["tasks"], bound["mean_cost_seconds"], bound["drop_rate"]) == (3, 4, None)


KINDS = [{"name": "frame", "may_drop": True}, {"name": "alarm", "importance": 6}, {}]


def test_cost_and_drop_rate_are_weighted_by_importance_and_each_kind_has_plain_means():
    tasks = [task(0, 0, work=3, kind=1), task(0, 1, work=1), task(0, 2, work=9, deadline=4, kind=1)]
    local, bound = summaries(tasks, kinds=KINDS)
    assert (local["tasks"], local["dropped"], local["mean_delay_seconds"]) == (3, 1, 2)
    assert (local["drop_rate"], local["mean_cost_seconds"]) == pytest.approx((6 / 13, (18 + 1 + 48) / 13))
    keys = ("name", "importance", "tasks", "dropped", "drop_rate", "mean_cost_seconds", "p50_delay_seconds")
    assert [tuple(map(kind.get, keys)) for kind in local["kinds"]] == [
        ("frame", 1, 1, 0, 0, 1, 1),
        ("alarm", 6, 2, 1, 0.5, 5.5, 3),
        ("tasks[2]", 1, 0, 0, None, None, None),
    ]
    assert tuple(map(bound["kinds"][1].get, keys)) == ("alarm", 6, 2, None, None, None, None)


def test_tasks_given_up_at_once_or_skipped_are_told_from_those_that_ran_late():
    late_then_skipped = [task(0, 0, work=9, deadline=4), task(0, 0, deadline=4)]
    episode, score = episode_of([*late_then_skipped, task(0, 1), task(0, 2)], kinds=KINDS), Score("a")
    score.add(Outcome(episode, play(episode, [LOCAL, LOCAL, Placement(Place.DROP), LOCAL])[1]))
    summary = score.summary()
    assert (summary["dropped"], summary["given_up"]) == (3, 2)
    assert [kind["given_up"] for kind in summary["kinds"]] == [2, 0, 0]


def test_margins_are_those_of_the_weighted_means():
    # Each episode weighs 20, so a's means are 1, 2 and 3, and b's exceed them by 2, 4 and 6.
    first = Score("a", [10, 5, 2], [20, 40, 60], drops=[2, 4, 6], weights=[20] * 3)
    second = Score("b", [10, 5, 2], [60, 120, 180], weights=[20] * 3)
    margin = 4.303 / 3**0.5
    assert (first.cost_margin(), first.summary()["drop_rate_margin"]) == pytest.approx((margin, margin / 10))
    assert paired_margin(result_of(first), result_of(second)) == pytest.approx(2 * margin)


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
    in_memory = api.evaluate("warehouse", "random", episodes=2)
    monkeypatch.setattr("edgepick_simulator.scoring.delays.MOST_DELAYS_IN_MEMORY", 0)
    assert api.evaluate("warehouse", "random", episodes=2) == in_memory
