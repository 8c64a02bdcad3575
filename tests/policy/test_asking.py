"""Queries that are sent ahead of their tasks, or before earlier ones are answered."""

import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.policy import load_policy
from policies import edge, forecast_only, query


def delays(policy, queries):
    return [answer.expected_delay_seconds for answer in decide(policy, queries)]


def test_a_task_that_is_asked_about_ahead_is_booked_for_when_it_will_come():
    edges = [edge(sharing=Discipline.FIFO)]
    asked = [
        query(0, edges=edges, ahead_seconds=2, deadline=1.5),
        query(1, 0.5, edges=edges),
        query(2, 2.5, edges=edges),
    ]
    assert delays(forecast_only(), asked) == [1, 1, 1.5]


@pytest.mark.parametrize("name", ["default", "greedy"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"local_speed": 1, "edges": []}, [1, 2, 3]),
        ({"local_speed": 1, "edges": [], "local_workers": 2}, [1, 1.5, 2]),
        ({"work": 0, "mbit": 1}, [1, 2, 3]),
    ],
)
def test_each_task_of_a_burst_waits_for_those_that_are_unanswered(name, fields, expected):
    burst = [query(has_unanswered=number > 0, **fields) for number in range(3)]
    assert delays(load_policy(name), burst) == expected
    assert delays(load_policy(name), [query(**fields)] * 3) == [1, 1, 1]


def test_a_task_does_not_wait_for_an_unanswered_one_that_is_far_ahead():
    local = {"local_speed": 1, "edges": []}
    asked = [query(ahead_seconds=30, **local), query(has_unanswered=True, **local)]
    assert delays(load_policy("default"), asked)[1] <= 2
