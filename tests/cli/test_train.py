import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from commands import EDGEPICK, edgepick, results
from edgepick_policy.policy import DEFAULT_POLICY_FILE, load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_training import train

ROOT = Path(__file__).parents[2]
TRACES = ROOT.parent / "shared" / "traces"


def test_training_starts_from_the_bundled_policy_and_shows_the_best_baseline(tmp_path):
    done = edgepick("train", "crowded", "--rounds", 2, "--out", tmp_path / "policy")
    assert load_policy(str(tmp_path / "policy")).training["started_from"] == load_policy("default").version
    assert "best baseline (home)" in done.stderr


def stopped_after_a_checkpoint(out, stop):
    command = [*EDGEPICK, "train", "paper", "--recipe", "paper", "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as training:
        next(line for line in training.stderr if line.startswith("Round 20 "))
        training.send_signal(stop)
        rest = training.stderr.read()
    assert "Traceback" not in rest
    return training.returncode, rest


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_ctrl_c_keeps_the_best_checkpoint_so_far(tmp_path, stop):
    assert stopped_after_a_checkpoint(tmp_path / "policy", stop)[0] == 130
    kept = load_policy(str(tmp_path / "policy")).training
    assert (kept["chosen_round"] >= 20, kept["started_from"]) == (True, None)
    assert list(tmp_path.iterdir()) == [tmp_path / "policy"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_run_keeps_both_its_work_and_the_earlier_policy(tmp_path, stop):
    earlier = [
        shutil.copy(DEFAULT_POLICY_FILE, tmp_path / name) for name in ("policy", "policy.unfinished-1")
    ]
    _, said = stopped_after_a_checkpoint(tmp_path / "policy", stop)
    assert {path.read_bytes() for path in earlier} == {DEFAULT_POLICY_FILE.read_bytes()}
    assert load_policy(str(tmp_path / "policy.unfinished-2")).training["chosen_round"] >= 20
    assert stop == signal.SIGKILL or "policy.unfinished-2, from round" in said


def interrupt_at(number, out):
    def interrupt(progress):
        if progress.round == number:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("paper", out=out, recipe="paper", on_progress=interrupt)


def test_an_untrained_policy_is_never_written_by_an_interruption(tmp_path):
    good = shutil.copy(DEFAULT_POLICY_FILE, tmp_path / "good")
    interrupt_at(0, good)
    interrupt_at(0, tmp_path / "new")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {
        good: DEFAULT_POLICY_FILE.read_bytes()
    }


def test_the_rounds_before_a_checkpoint_is_due_are_not_lost(tmp_path):
    interrupt_at(19, tmp_path / "policy")
    assert load_policy(str(tmp_path / "policy")).training["chosen_round"] == 19


def test_a_finished_run_replaces_the_earlier_policy_and_leaves_nothing_else(tmp_path):
    out = shutil.copy(DEFAULT_POLICY_FILE, tmp_path / "policy")
    done = train("paper", out=out, recipe="paper", rounds=10)
    assert done.best_round > 0
    assert (list(tmp_path.iterdir()), load_policy(str(out)).version) == ([out], done.best.version)


@pytest.mark.parametrize(("trace", "split_seconds"), [("azure-llm-code", 1700), ("android-events", 145)])
@pytest.mark.slow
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
