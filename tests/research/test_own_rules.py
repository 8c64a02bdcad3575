"""A user's Python function as a policy."""

import json
import random
import sys
from functools import partial
from math import nan

import numpy as np
import pytest

from edgepick_policy.model.placement import NOWHERE, Place, Placement, on_edge
from edgepick_simulator import Query, TaskOutcome, UserError, evaluate, load_scenario, tabulate_tasks
from edgepick_simulator.scoring.own_rules.playing import RuleRunner
from edgepick_simulator.scoring.runners import runner_named
from fleets import episode_of, placements_of, scenario, task

TWO_EDGES = {"edges": [{"name": "near"}, {"name": "far"}], "duration_seconds": 5}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text("def stay(query):\n    return 'local'\n")
    (tmp_path / "needy.py").write_text("import a_package_that_is_missing\n")
    yield tmp_path
    sys.modules.pop("mine", None)


def placements(rule, **keys):
    return placements_of(RuleRunner(rule, "mine")(episode_of([task(), task(1)], **keys)).tasks)


@pytest.mark.parametrize("name", ["mine:stay", "mine.py:stay", "{folder}/mine.py:stay"])
def test_a_function_that_stays_local_scores_as_the_rule_local_and_gives_no_estimate(folder, name):
    mine, ours = evaluate("paper", [name.format(folder=folder), "local"], episodes=2)
    assert mine["mean_cost_seconds"] == ours["mean_cost_seconds"]
    assert mine["estimate_error_seconds"] is None
    json.dumps(mine, allow_nan=False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:stya", "did you mean 'stay'"),
        ("yours:stay", "no module 'yours'"),
        ("yours.py:stay", "no file yours.py"),
        ("some/mine:stay", "neither a module's name nor a path"),
        ("mine.py", "mine.py:my_rule"),
    ],
)
def test_a_bad_name_says_what_is_wrong(folder, name, message):
    with pytest.raises(UserError, match=message):
        runner_named(name)


def test_a_failed_import_inside_the_module_is_not_taken_for_a_bad_name(folder):
    with pytest.raises(ModuleNotFoundError, match="a_package_that_is_missing"):
        runner_named("needy:rule")


def test_an_exception_in_a_rule_keeps_its_traceback():
    def broken(query):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        placements(broken)
    assert raised.traceback[-1].name == "broken"


def test_an_edge_is_known_by_its_id_even_if_the_rule_reorders_them():
    def last(query):
        query.edges.reverse()
        return query.edges[0]

    assert placements(last, **TWO_EDGES) == placements(lambda query: "far-0", **TWO_EDGES) == [on_edge(1)] * 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "must return"),
        (0, "must return"),
        ("naer-0", "did you mean 'near-0'"),
        ("far-0", "out of reach"),
        ("local", "cannot run"),
    ],
)
def test_a_wrong_answer_is_an_error_and_not_a_drop(answer, message):
    with pytest.raises(UserError, match=message):
        placements(lambda query: answer, kinds=[{"runs_on": ["near"]}], **TWO_EDGES)


def test_a_task_that_can_run_nowhere_is_dropped_without_asking():
    devices = [{"edges_in_reach": 0}, {"count": 1}]
    assert (
        placements(pytest.fail, devices=devices, kinds=[{"runs_on": ["near"]}], **TWO_EDGES) == [NOWHERE] * 2
    )


def test_a_class_starts_afresh_in_each_episode():
    class FirstOnly:
        asked = False

        def __call__(self, query):
            first, self.asked = not self.asked, True
            return query.edges[0] if first else "local"

    (row,) = evaluate(scenario(**TWO_EDGES), FirstOnly, episodes=3)
    assert row["offloaded_rate"] * row["tasks"] == pytest.approx(3)


def test_a_class_may_keep_its_state_for_one_run_and_no_longer():
    class LearnsToOffload:
        keep_state, episodes = True, 0

        def __call__(self, query):
            return query.edges[0] if self.episodes == 2 else "local"

        def on_episode_end(self):
            self.episodes += 1

    for _ in range(2):
        table = tabulate_tasks(scenario(**TWO_EDGES), LearnsToOffload, episodes=4)
        assert ((table["placement"] != "local") == (table["episode"] == 2)).all()


class Listener:
    """Answers from a list, and notes each query and outcome in the order that they come."""

    def __init__(self, answers):
        self.answers, self.events = iter(answers), []

    def __call__(self, query):
        self.events.append(query)
        return next(self.answers)

    def on_outcome(self, outcome):
        self.events.append(outcome)


def test_each_outcome_is_heard_once_its_device_could_know_it():
    tasks = [
        task(0, 0, work=3),  # the engine knows at once that this ends at 3 s
        task(0.5, 1, work=9, deadline=2),  # and that this misses its deadline, at 2.5 s
        task(1, 2, work=1, mbit=1),  # it leaves the edge at 3 s, and its result is back at 3.5 s
        task(2, 3),
        task(3.25, 3, work=10),
    ]
    episode = episode_of(tasks, edges=[{"round_trip_ms": 500}], kinds=[{"may_drop": True, "importance": 2}])
    rule = Listener(["local", "local", "edge-0", "drop", "local"])
    RuleRunner(rule, "mine")(episode)
    queries = [event for event in rule.events if isinstance(event, Query)]
    assert [
        event.now_seconds
        if isinstance(event, Query)
        else (queries.index(event.query), event.placement, event.known_at_seconds, event.cost_seconds)
        for event in rule.events
    ] == [
        *(0, 0.5, 1, 2),
        *((3, "drop", 2, 400), (1, "local", 2.5, 8), (0, "local", 3, 6)),
        3.25,
        *((2, "edge-0", 3.5, 5), (4, "local", 13.25, 20)),
    ]
    outcomes = [event for event in rule.events if isinstance(event, TaskOutcome)]
    assert [one.dropped for one in outcomes] == [True, True, False, False, False]
    assert [one.delay_seconds for one in outcomes] == pytest.approx([nan, nan, 3, 2.5, 10], nan_ok=True)


@pytest.mark.parametrize("site", ["crowded", "warehouse", "cellular"])
def test_outcomes_come_in_order_of_time_and_add_up_to_the_score(site):
    class Anywhere(Listener):
        def __call__(self, query):
            self.events.append(query)
            return random.choice([edge for edge in query.edges if edge.uplink_bits_per_second] or ["local"])

    rule = Anywhere([])
    table = tabulate_tasks(load_scenario(site, {"duration_seconds": 2}), rule, episodes=1)
    times = [
        getattr(event, "now_seconds", None) or getattr(event, "known_at_seconds", 0) for event in rule.events
    ]
    assert np.diff(times).min() > -1e-6
    heard = sorted((int(e.query.task_id), e.cost_seconds) for e in rule.events if isinstance(e, TaskOutcome))
    assert [cost for _, cost in heard] == table["cost_seconds"][table["placement"] != "none"].tolist()


def test_only_a_task_with_may_drop_can_be_given_up():
    assert placements(lambda query: "drop", kinds=[{"may_drop": True}]) == [Placement(Place.DROP)] * 2
    with pytest.raises(UserError, match="only a task with may_drop"):
        placements(lambda query: "drop")


def sends(query, share=0.0):
    return query.edges[0] if share else "local"


class Sends:
    def __init__(self, share, rng):
        self.share, self.rng = share, rng

    def __call__(self, query):
        return query.edges[0] if self.rng.random() < self.share else "local"


def test_each_rule_gets_the_parameters_that_it_takes():
    policies = [sends, Sends, lambda query: "local", "local"]
    rows = evaluate(scenario(**TWO_EDGES), policies, episodes=1, parameters={"share": 1})
    assert [row["offloaded_rate"] for row in rows] == [1, 1, 0, 0]
    rows = evaluate(scenario(**TWO_EDGES), {str(x): partial(Sends, share=x) for x in (0, 1)}, episodes=1)
    assert [row["offloaded_rate"] for row in rows] == [0, 1]


@pytest.mark.parametrize(
    ("policy", "parameters", "message"),
    [
        (sends, {"shaer": 1}, "no parameter 'shaer' in sends: did you mean 'share'"),
        (sends, {"query": 1}, "no parameter 'query'"),
        (sends, {"share": "half"}, "'share' of policy sends is a number, not 'half'"),
        (Sends, {}, "needs a value for its parameter 'share'"),
        ("local", {"share": 1}, "'share' is a parameter for a rule of your own"),
        (sends, ["share"], "a dict by name"),
    ],
)
def test_a_bad_parameter_is_named(policy, parameters, message):
    with pytest.raises(UserError, match=message):
        evaluate(scenario(), policy, parameters=parameters)


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.random(), lambda _: random.random(), lambda _: np.random.random()]
)
def test_draws_follow_the_seed_and_the_episode_and_leave_the_callers_generators_alone(draw):
    def draws(seed):
        made = []
        evaluate("paper", lambda query, rng: made.append(draw(rng)) or "local", episodes=2, seed=seed)
        return made

    random.seed(1), np.random.seed(1)
    expected = random.random(), np.random.random()
    random.seed(1), np.random.seed(1)
    first = draws(0)
    assert (random.random(), np.random.random()) == expected
    assert draws(0) == first
    assert len(set(first)) == len(first)
    assert not set(draws(1)) & set(first)


def test_a_generator_of_the_rules_own_is_not_replaced():
    def rule(query, rng="mine"):
        assert rng == "mine"
        return "local"

    placements(rule)
