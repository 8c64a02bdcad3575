import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from commands import EDGEPICK, edgepick, results
from edgepick_policy.policy import load_policy
from edgepick_policy.rules.catalogue import RULES

ROOT = Path(__file__).parents[2]
TRACES = ROOT.parent / "shared" / "traces"


def test_training_starts_from_the_bundled_policy_and_shows_the_best_baseline(tmp_path):
    done = edgepick("train", "crowded", "--rounds", 2, "--out", tmp_path / "policy")
    assert load_policy(str(tmp_path / "policy")).training["started_from"] == load_policy("default").version
    assert "best baseline (home)" in done.stderr


def test_ctrl_c_keeps_the_best_checkpoint_so_far(tmp_path):
    command = [*EDGEPICK, "train", "paper", "--recipe", "paper", "--out", tmp_path / "policy"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as training:
        next(line for line in training.stderr if line.startswith("Round 20 "))
        training.send_signal(signal.SIGINT)
        rest = training.stderr.read()
    assert training.returncode == 130
    assert "Traceback" not in rest
    kept = load_policy(str(tmp_path / "policy")).training
    assert (kept["chosen_round"], kept["started_from"]) == (20, None)


@pytest.mark.parametrize(("trace", "split_seconds"), [("azure-llm-code", 1700), ("android-events", 145)])
def test_a_policy_trained_on_the_start_of_a_real_trace_beats_every_rule_on_the_rest(
    trace, split_seconds, tmp_path
):
    if not (TRACES / f"{trace}.csv").exists():
        pytest.skip(f"the public trace {trace}.csv is not in {TRACES}")
    (tmp_path / f"{trace}.csv").symlink_to(TRACES / f"{trace}.csv")
    scenario, policy = (
        shutil.copy(ROOT / "examples" / "traces" / f"{trace}.toml", tmp_path),
        str(tmp_path / "policy"),
    )
    edgepick(
        "train",
        scenario,
        "--set",
        f"tasks.trace.until_seconds={split_seconds}",
        "--rounds",
        12,
        "--out",
        policy,
    )
    shown = results(
        "replay",
        scenario,
        "--set",
        f"tasks.trace.from_seconds={split_seconds}",
        "--policy",
        policy,
        "--beside-rules",
    )
    best_rule = min(shown[rule]["mean_cost_seconds"] for rule in RULES)
    assert shown["bound"]["mean_cost_seconds"] < shown[policy]["mean_cost_seconds"] < best_rule
