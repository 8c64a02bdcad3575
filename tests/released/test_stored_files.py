"""Today's commands open the files that a release wrote or read, whole. storing.py stored its results."""

import csv
import json
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from commands import edgepick
from servers import make_request, running_server

RELEASE = Path(__file__).with_name("0.1.0")
CALIBRATED = RELEASE / "calibrated"
SCENARIOS = [*sorted(RELEASE.glob("user-scenarios/*.toml")), CALIBRATED / "site.toml"]
POLICY_VERSIONS = json.loads((RELEASE / "policy-versions.json").read_text())


def assert_keeps(now, released, where=""):
    """Later versions add keys, so only the release's are compared."""
    if isinstance(released, dict):
        assert released.keys() <= now.keys(), where
        for key, value in released.items():
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(released, list):
        assert len(now) == len(released), where
        for position, value in enumerate(released):
            assert_keeps(now[position], value, f"{where}[{position}]")
    else:
        assert now == (pytest.approx(released) if isinstance(released, float) else released), where


def read_trace(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    for row in rows:
        for column, text in row.items():
            with suppress(ValueError):
                row[column] = float(text)
    return rows


def test_a_released_decision_log_gives_the_same_fleet_and_tasks(tmp_path):
    printed = edgepick("calibrate", RELEASE / "decision-log", "--out", tmp_path / "site.toml")
    now, released = (tomllib.loads((folder / "site.toml").read_text()) for folder in (tmp_path, CALIBRATED))
    assert_keeps(now, released)
    for kind in released["tasks"]:
        name = kind["trace"]["path"]
        assert_keeps(read_trace(tmp_path / name), read_trace(CALIBRATED / name), name)
    # One of the 60 live tasks failed. The fallback, the refusal and the simulated query do not count.
    assert "60 tasks have an outcome, and 59 a real running time" in printed.stdout
    assert "Left out 1 outcome" in printed.stderr


@pytest.mark.parametrize("file", SCENARIOS, ids=lambda file: file.stem)
def test_a_released_scenario_is_read_as_it_was(file, monkeypatch):
    monkeypatch.chdir(file.parent)  # as `check` shows the paths that it was given
    now = json.loads(edgepick("check", file.name, "--json").stdout)
    assert_keeps(now, json.loads(file.with_suffix(".check.json").read_text()))


@pytest.mark.parametrize(("file", "version"), POLICY_VERSIONS.items())
def test_a_released_policy_file_is_served_under_the_same_version(file, version):
    with running_server(RELEASE / file) as server:
        assert server.stub.Decide(make_request()).policy_version == version
