"""No command destroys what it reads, or a file that is not its own."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

import edgepick_training
from commands import EDGEPICK, edgepick
from edgepick_cli.commands import study_run
from edgepick_cli.commands.comparison import Comparison
from edgepick_cli.main import app
from edgepick_policy.errors import UserError
from edgepick_policy.files import replacing
from edgepick_policy.policy import DEFAULT_POLICY_FILE
from edgepick_simulator.scoring.task_table import COLUMNS
from edgepick_training.api import TrainingRun

ROOT = Path(__file__).parents[2]
LOG = "log/decisions-1.jsonl"
SITE = """
[[devices]]
cpu_ghz = 1
uplink_trace = { path = "lte.up" }
[[edges]]
cpu_ghz = 10
[[tasks]]
size_mbit = 0.1
cycles = 1e6
deadline_seconds = 1
trace = { path = "tasks.csv", time = { column = "arrival_seconds", unit = "s" } }
"""
SWEEP = "sweep site.toml --vary edges.count=1"
WRITERS = [
    "evaluate site.toml --report",
    "evaluate site.toml --tasks-out",
    "replay site.toml --report",
    "replay site.toml --tasks-out",
    f"{SWEEP} --out",
    f"{SWEEP} --report",
    "plan site.toml --report",
    "train site.toml --out",
]


def run(command):
    app(command.split(), exit_on_error=False)


def contents():
    return {p: p.read_bytes() for p in Path().rglob("*") if p.is_file() and p.suffix != ".pyc"}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture(autouse=True)
def _a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("EDGEPICK_RESULTS", str(tmp_path / "results"))
    Path("site.toml").write_text(SITE)
    # As an earlier --tasks-out would be, so only its being an input protects it.
    rows = "".join(f"a,0,d,0,{at}{',0' * (len(COLUMNS) - 3)}\n" for at in (0, 1))
    Path("tasks.csv").write_text(f"policy,episode,{','.join(COLUMNS)}\n{rows}")
    Path("lte.up").write_text("1\n")
    Path("my_own.py").write_text("def rule(query):\n    return 'local'\n")
    Path("notes.html").write_text("<!doctype html><title>Notes</title>")
    Path("token").write_text("a" * 32)
    shutil.copy(DEFAULT_POLICY_FILE, "p")
    Path("log").mkdir()
    shutil.copy(next((ROOT / "tests/released/0.1.0/decision-log").iterdir()), LOG)
    umask = os.umask(0o022)
    yield
    os.umask(umask)


@pytest.fixture
def refusal(monkeypatch):
    """The message of a command that must stop before its work, and change nothing."""

    def refusal(command):
        before = contents()
        with monkeypatch.context() as patch:
            for work in ((Comparison, "run"), (TrainingRun, "run"), (study_run, "running")):
                patch.setattr(*work, lambda *_: pytest.fail("the work began"))
            patch.setattr("edgepick_simulator.calibration.log.read_log", lambda *_: pytest.fail("it read"))
            with pytest.raises(UserError, match="will not write") as caught:
                run(command)
        assert contents() == before
        return str(caught.value)

    return refusal


@pytest.mark.parametrize(
    ("command", "file"),
    [
        *((command, file) for command in WRITERS for file in ("site.toml", "tasks.csv", "lte.up")),
        ("evaluate site.toml --policy p --report", "p"),
        ("evaluate site.toml --policy my_own.py:rule --tasks-out", "my_own.py"),
        ("evaluate site.toml --policy my_own:rule --report", "my_own.py"),
        ("replay site.toml --policy p --tasks-out", "p"),
        ("replay site.toml --target 127.0.0.1:1 --token-file token --report", "token"),
        (f"{SWEEP} --policy p --out", "p"),
        ("plan site.toml --policy my_own.py:rule --report", "my_own.py"),
        ("init tasks.csv --out", "tasks.csv"),
        ("calibrate log --out", LOG),
    ],
)
def test_no_output_is_an_input_by_any_name(refusal, command, file):
    os.symlink(file, "soft")
    os.link(file, "hard")
    for name in (file, "soft", "hard", f"log/../{file}"):
        assert "it is an input" in refusal(f"{command} {name}")


def test_training_from_the_bundled_policy_does_not_replace_it(refusal):
    assert "it is an input" in refusal(f"train site.toml --out {DEFAULT_POLICY_FILE}")


def test_the_python_api_has_the_same_rule():
    for out, reason in (("tasks.csv", "it is an input"), ("notes.html", "is not a policy file")):
        with pytest.raises(UserError, match=reason):
            edgepick_training.train("site.toml", out=out, rounds=1)


@pytest.mark.parametrize("command", [*WRITERS, "init --out", "calibrate log --out"])
def test_a_file_of_another_kind_stays(refusal, command):
    assert "move or delete it" in refusal(f"{command} notes.html")


@pytest.mark.parametrize("command", ["evaluate site.toml --tasks-out", f"{SWEEP} --out"])
def test_two_outputs_are_never_one_file(refusal, command):
    os.symlink(".", "here")
    assert "same file as another output" in refusal(f"{command} new --report here/new")


def test_an_output_is_not_the_file_that_the_command_prints_to():
    with open("printed", "w") as printed:
        done = subprocess.run([*EDGEPICK, "init", "--out", "printed"], stdout=printed, stderr=subprocess.PIPE)
    assert b"the command prints to it" in done.stderr


@pytest.mark.parametrize("name", ["figure-3.png", "figure-6.csv", "summary.csv", "tuning.csv"])
def test_reproduce_leaves_other_files_of_the_same_name(refusal, name):
    shutil.copy(ROOT / "docs/figures/paper/figure-3.png", name)
    assert name in refusal("reproduce --out .")


@pytest.mark.parametrize(
    "command", ["evaluate site.toml --tasks-out out.csv", f"{SWEEP} --out out.csv", "plan site.toml"]
)
def test_a_command_refreshes_its_own_files_and_keeps_them_private(command):
    command += " --policy local --episodes 1 --report out.html"
    Path("out.html").touch(0o640)
    run(command)
    run(f"{command} --seed 7")
    assert "seed 7" in Path("out.html").read_text()
    assert mode("out.html") == 0o640
    assert {mode(kept) for kept in Path("results").glob("*")} <= {0o600}


@pytest.mark.parametrize(
    "command",
    ["evaluate site.toml --tasks-out", f"{SWEEP} --out", "sweep warehouse --vary duration_seconds=1 --out"],
)
def test_a_csv_that_was_given_another_column_stays(refusal, command):
    command += " out.csv --policy local --episodes 1"
    run(command)
    run(command)
    rows = [line.split(",") for line in Path("out.csv").read_text().splitlines()]
    for at in (0, 1, 8, len(rows[0])):
        Path("out.csv").write_text("".join(",".join([*row[:at], "notes", *row[at:]]) + "\n" for row in rows))
        assert "only its own columns" in refusal(command)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_a_draft_is_never_more_open():
    os.chown("p", 1234, 5678)
    os.chmod("p", 0o640)
    with replacing(Path("p")) as draft:
        assert mode(draft) == 0o600
    assert (os.stat("p").st_uid, os.stat("p").st_gid, mode("p")) == (1234, 5678, 0o640)


def test_only_its_owner_can_read_what_calibrate_writes():
    for _ in range(2):
        run("calibrate log --out real.toml")
        written = sorted(Path().glob("real.*"))
        assert list(map(mode, written)) == [0o600] * 3
        for path in written:
            path.chmod(0o644)


def test_calibrate_says_how_to_replace_a_scenario_that_has_no_checksums(refusal):
    shutil.copytree(ROOT / "tests/released/0.1.0/calibrated", "old")
    os.chdir("old")
    command = "calibrate ../log --out site.toml"
    advice = refusal(command).partition("first run: ")[2]
    assert advice == "rm site.toml site.tasks-0.csv site.tasks-1.csv"
    subprocess.run(advice.split(), check=True)
    run(command)


@pytest.mark.parametrize("edited", ["real.toml", "real.tasks-1.csv"])
def test_calibrate_keeps_what_was_edited(refusal, edited):
    run("calibrate log --out real.toml")
    Path(edited).write_text(Path(edited).read_text() + "\n")
    assert edited in refusal("calibrate log --out real.toml")


def test_calibrate_keeps_the_traces_of_a_scenario_that_was_renamed(refusal):
    run("calibrate log --out real.toml")
    os.rename("real.toml", "mine.toml")
    assert "real.tasks-0.csv" in refusal("calibrate log --out real.toml")


def test_calibrate_removes_its_trace_of_a_kind_that_is_gone():
    run("calibrate log --out real.toml")
    Path(LOG).write_text(Path(LOG).read_text().splitlines()[0] + "\n")
    for _ in range(2):
        run("calibrate log --out real.toml")
    assert sorted(map(str, Path().glob("real.*"))) == ["real.tasks-0.csv", "real.toml"]


@pytest.mark.parametrize("option", ["--report", "--policy"])
def test_a_name_that_no_file_can_have_is_a_plain_mistake(option):
    edgepick("evaluate", "site.toml", option, "n" * 300, status=2)
