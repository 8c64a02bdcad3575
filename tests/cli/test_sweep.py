import csv
import json

import pytest

from commands import edgepick, results


@pytest.fixture(autouse=True)
def _own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEPICK_RESULTS", str(tmp_path / "results"))
    monkeypatch.chdir(tmp_path)


def test_a_sweep_agrees_with_evaluate_and_is_not_played_twice(tmp_path):
    common = ("paper", "--episodes", 2, "--seed", 3, "--set", "duration_seconds=2")
    sweep = ("sweep", *common, "--vary", "edges.count=1..2", "--vary", 'edges.name="=1+1"')
    done = edgepick(*sweep, "--json", "--out", "out.csv", "--report", "out.html")
    swept = {
        one["policy"]: one for one in json.loads(done.stdout)["results"] if one["point"]["edges.count"] == 2
    }
    alone = results("evaluate", *common, "--set", "edges.count=2", "--set", 'edges.name="=1+1"')
    assert list(swept) == list(alone)
    assert all(alone[name].items() <= swept[name].items() for name in alone)

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert len(rows) == 2 * len(alone)
    assert {row["edges.name"] for row in rows} == {"'=1+1"}
    assert float(rows[-1]["cost_difference_seconds"]) < 0  # the bound's, and still a number
    assert "=1+1-0" in (tmp_path / "out.html").read_text()

    again = edgepick(*sweep)
    assert f"Reused {len(rows)} of {len(rows)} runs" in again.stderr
    assert again.stdout.count("default") == again.stdout.count("bound") == 2
    assert "random" not in again.stdout


def test_kinds_get_columns_and_rivals_join_if_they_apply_at_any_point(tmp_path):
    changes = ("--set", "duration_seconds=1", "--set", 'tasks.0.name="=1+1"', "--set", "edges.1.count=0")
    edgepick("sweep", "warehouse", *changes, "--vary", "edges.0.count=0,1", "--episodes", 1, "--out", "o.csv")
    rows = list(csv.DictReader((tmp_path / "o.csv").read_text().splitlines()))
    assert [row["edges.0.count"] for row in rows if row["policy"] == "central-queue"] == ["0", "1"]
    assert {row["kinds.0.name"] for row in rows} == {"'=1+1"}


def test_phones_halve_their_energy_at_a_price_in_delay(tmp_path):
    common = ("phones", "--episodes", 1, "--set", "duration_seconds=4", "--policy", "default")
    done = edgepick("sweep", *common, "--vary", "seconds_per_joule=0,1", "--json", "--report", "out.html")
    free, dear = json.loads(done.stdout)["results"]
    assert dear["mean_joules"] < free["mean_joules"] / 2
    assert dear["mean_delay_seconds"] > free["mean_delay_seconds"]
    page = (tmp_path / "out.html").read_text()
    assert all(words in page for words in ("Delay against energy", "<th>joules</th>", "<th>surcharges</th>"))
