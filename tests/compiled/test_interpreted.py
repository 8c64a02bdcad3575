"""With NUMBA_DISABLE_JIT=1 the hot loops run as Python, and decide as their compiled forms do."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from commands import results
from compiled.playing import as_json

FIRST_DECISION = """
import edgepick_policy.decision, pdb
from servers import InProcess, make_request
server = InProcess()
pdb.run("server.decide(make_request())")
"""


def interpreted(*arguments, typed=""):
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        input=typed,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_simulated_and_served_tasks_are_placed_as_compiled_code_places_them():
    got, expected = json.loads(interpreted("-m", "compiled.playing")), json.loads(as_json())
    for name in ("bounds", "delays"):
        assert got.pop(name) == pytest.approx(expected.pop(name))
    assert got == expected


def test_evaluate_gives_the_same_costs_for_every_policy_and_the_bound():
    command = ["evaluate", "standard", "--episodes", "1", "--set", "duration_seconds=0.3"]
    got = json.loads(interpreted("-m", "edgepick_cli", *command, "--json"))["results"]
    expected = {name: result["mean_cost_seconds"] for name, result in results(*command).items()}
    assert {"default", "greedy", "bound"} <= expected.keys()
    assert {result["policy"]: result["mean_cost_seconds"] for result in got} == pytest.approx(expected)


def test_a_debugger_stops_inside_a_decision_and_reads_its_records():
    typed = "break edgepick_policy.decision.decide\ncontinue\np 'cycles: %g' % query.cycles\ncontinue\n"
    assert "cycles: 1e+09" in interpreted("-c", FIRST_DECISION, typed=typed)
