"""A user's Python function as a policy."""

import json
import sys

import pytest

from edgepick_policy.model.placement import NOWHERE, on_edge
from edgepick_simulator import UserError, evaluate
from edgepick_simulator.scoring.runners import rule_runner, runner_named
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
    return placements_of(rule_runner(rule, "mine")(episode_of([task(), task(1)], **keys)).tasks)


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
