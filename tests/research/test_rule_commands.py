"""A user's rule, with its parameters, state and draws, from the command line."""

import csv
import json

import pytest

from commands import edgepick, results
from edgepick_simulator import UserError
from edgepick_simulator.studies.grid import grid
from edgepick_simulator.studies.sweep import sweep_jobs

RULE = """
import random
import tally

BIAS = random.random() / 10

class Learner:
    keep_state = True

    def __init__(self, rng, share=0.0):
        self.rng, self.share, self.misses = rng, share, 0

    def __call__(self, query):
        tally.QUERIES += 1
        chance = self.share + BIAS + (tally.QUERIES + self.misses) / 5000
        return random.choice(query.edges) if self.rng.random() < chance else "local"

    def on_outcome(self, outcome):
        self.misses += outcome.dropped
"""
COMMON = ("standard", "--episodes", 2, "--seed", 3, "--set", "duration_seconds=2")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEPICK_RESULTS", str(tmp_path / "results"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "learner.py").write_text(RULE)
    (tmp_path / "tally.py").write_text("QUERIES = 0\n")


@pytest.mark.parametrize("name", ["learner:Learner", "learner.py:Learner"])
@pytest.mark.slow
def test_every_point_of_a_sweep_agrees_with_evaluate_whatever_its_worker_played_before(tmp_path, name):
    sweep = ("sweep", *COMMON, "--policy", name, "--out", "out.csv", "--vary")
    swept = json.loads(edgepick(*sweep, f"rule.share=0{',0.5' * 20}", "--json").stdout)["results"]
    alone = results("evaluate", *COMMON, "--policy", name, "--set", "rule.share=0.5")[name]
    assert all(alone.items() <= one.items() for one in swept[1:])
    assert swept[0]["offloaded_rate"] < alone["offloaded_rate"] - 0.4

    edgepick(*sweep, "rule.share=0.25", "--report", "out.html")  # which may write over its own CSV
    assert [row["rule.share"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())] == [
        "0.25"
    ]


def test_plan_passes_a_parameter_on(tmp_path):
    (tmp_path / "fixed.py").write_text(
        "def rule(query, send=False):\n    return query.edges[0] if send and query.edges else 'local'\n"
    )
    policy = ("--policy", "fixed.py:rule", "--set", "rule.send=true")
    (found,) = json.loads(edgepick("plan", *COMMON, *policy, "--up-to", 1, "--json").stdout)["results"]
    assert found["points"][-1]["offloaded_rate"] == 1


@pytest.mark.parametrize(
    ("policies", "axis", "message"),
    [
        (["fixed.py:rule", "local"], "rule.shaer=1,2", "no parameter 'shaer'"),
        (["fixed.py:rule"], "rule.share=2020-01-01T10:00:00", "rule.share: put a date"),
        (["fixed.py:rule"], "rule.a.b=1", "written as rule.NAME"),
        (None, "rule.share=1,2", "no policy here is one"),
    ],
)
def test_a_sweep_refuses_a_bad_parameter_before_it_plays(tmp_path, policies, axis, message):
    (tmp_path / "fixed.py").write_text("def rule(query, share=1):\n    return 'local'\n")
    with pytest.raises(UserError, match=message):
        sweep_jobs("paper", {}, grid([axis]), policies, 1, 0)
