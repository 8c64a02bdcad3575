"""The Python API, its manual and its examples."""

import csv
import re
import runpy
import sys
from pathlib import Path

import pytest

import edgepick_training
from commands import edgepick, results
from edgepick_simulator import UserError, evaluate, load_scenario, tabulate_tasks

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "research"


def test_scores_and_tasks_are_those_of_the_command_line(tmp_path):
    site, policies = load_scenario("paper", {"devices.count": 3}), ["default", "greedy", "bound"]
    options = [word for policy in policies for word in ("--policy", policy)]
    out = tmp_path / "tasks.csv"
    shown = results(
        "evaluate", "paper", "--set", "devices.count=3", "--seed", 7, *options, "--tasks-out", out
    )
    for row in evaluate(site, policies, seed=7):
        assert row.items() <= shown[row["policy"]].items()

    table, rows = tabulate_tasks(site, policies, seed=7), list(csv.DictReader(out.read_text().splitlines()))
    assert list(table) == list(rows[0])
    for column in ("policy", "episode", "device", "placement", "cost_seconds"):
        assert list(map(str, table[column].tolist())) == [row[column] for row in rows]


def test_training_writes_the_same_file_as_the_command_line(tmp_path):
    edgepick("train", "paper", "--recipe", "paper", "--rounds", 2, "--seed", 3, "--out", tmp_path / "command")
    rounds = []
    edgepick_training.train(
        "paper",
        out=tmp_path / "api",
        recipe="paper",
        rounds=2,
        seed=3,
        on_progress=lambda at: rounds.append(at.round),
    )
    assert rounds == [0, 1, 2]
    assert (tmp_path / "api").read_bytes() == (tmp_path / "command").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate("paper", []), "at least one policy"),
        (lambda: evaluate("paper", 3), "a policy is a name"),
        (lambda: evaluate("paper", [lambda query: "local", lambda query: "local"]), "pass a dict"),
        (lambda: evaluate("paper", episodes=0), "episodes must be"),
        (lambda: evaluate("paper", seed=-1), "seed must be"),
        (lambda: tabulate_tasks("paper", "bound"), "places no tasks"),
        (lambda: edgepick_training.train("paper", out="policy", algorithm="dnq"), "did you mean 'dqn'"),
        (lambda: edgepick_training.train("paper", out="no/such/policy"), "no folder"),
    ],
)
def test_a_mistaken_call_says_what_is_wrong(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_the_manuals_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/simulating/python.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_example_rule_beats_the_rules_that_ignore_queues(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    mine, *blind = evaluate(
        "standard", [f"{EXAMPLES}/my_rule.py:soonest", "local", "edge", "random"], episodes=1
    )
    assert mine["mean_cost_seconds"] < min(row["mean_cost_seconds"] for row in blind)


def test_the_dqn_example_trains_and_is_scored_in_the_table(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sb3_dqn.py", "--scenario=paper", "--steps=2400", "--episodes=1"])
    runpy.run_path(str(EXAMPLES / "sb3_dqn.py"), run_name="__main__")
    assert re.search(r"SB3 DQN +\d.*default +\d.*bound +\d", capsys.readouterr().out, re.DOTALL)
