import csv
import subprocess
import sys

import pytest

from commands import edgepick, results
from edgepick_policy.learned.file import write_model
from edgepick_policy.rules.catalogue import RULES
from policies import random_model

SITE = """
duration_seconds = 5
[[devices]]
name = "=cmd"
count = 3
cpu_ghz = 1
uplink_mbps = 10
[[edges]]
name = "[red]box"
cpu_ghz = 5
[[tasks]]
rate_per_second = 6
size_mbit = [1, 2]
cycles_per_bit = 300
deadline_seconds = 0.5
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    return tmp_path / "site.toml"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_by_default_the_bundled_policy_stands_beside_every_rule_and_the_bound():
    shown = results("evaluate", "standard", "--episodes", 3)
    assert list(shown) == ["default", *RULES, "bound"]
    assert len({result["tasks"] for result in shown.values()}) == 1
    assert min(shown, key=lambda name: shown[name]["mean_cost_seconds"]) == "bound"


def test_in_continuous_time_the_rivals_join_and_only_the_service_pays_the_round_trip(site):
    options = (site, "--episodes", 1, "--set", "query_round_trip_ms=4")
    shown = results("evaluate", *options)
    rivals = ["central-queue", "deadline-queue", "least-request", "peak-ewma", "tuned-queue"]
    assert sorted(shown) == sorted(["default", *RULES, *rivals, "bound"])
    paid = {name: seconds for name, one in shown.items() if (seconds := one["query_round_trip_seconds"])}
    assert paid == dict.fromkeys(["default", "booking", "least-work"], 0.004)
    assert "round trip of 4 ms: default, booking, least-work." in edgepick("evaluate", *options).stdout


def test_the_table_shows_the_kinds_that_fare_worst_within_80_columns(site, monkeypatch):
    kind = SITE[SITE.index("[[tasks]]") :].replace("= 6", "= 0.5")
    others = "".join(f'{kind}name = "kind-number-{n}"\nmay_drop = true\n' for n in range(5))
    site.write_text(f'{SITE}{others}{kind.replace("seconds = 0.5", "seconds = 0.01")}name = "[red]late"')
    monkeypatch.setenv("COLUMNS", "80")
    shown = edgepick("evaluate", site, "--policy", "local").stdout
    by_kind = shown[shown.index("dropped, by kind") : shown.index("Cost is")]
    assert next(line for line in by_kind.splitlines() if "local" in line).split()[-1] == "100.00%"
    assert "[red]late" in shown
    assert "worst 5 of 7 kinds" in by_kind
    assert "…" not in shown


def test_the_table_shows_just_the_named_policies_in_their_order(site):
    lines = edgepick("evaluate", site, "--policy", "home", "--policy", "local").stdout.splitlines()
    *rows, busy = (line for line in lines if "%" in line)
    assert [row.split()[0] for row in rows] == ["home", "local"]
    assert busy.startswith("The edges' busy share under home: ")


def test_the_rows_of_tasks_add_up_to_the_summary_and_names_stay_text(site, tmp_path):
    summary = results("evaluate", site, "--policy", "greedy", "--tasks-out", tmp_path / "tasks.csv")["greedy"]
    rows = rows_of(tmp_path / "tasks.csv")
    costs = [1.0 if row["dropped"] == "1" else float(row["delay_seconds"]) for row in rows]
    assert (len(rows), costs.count(1.0)) == (summary["tasks"], summary["dropped"])
    assert sum(costs) / len(rows) == pytest.approx(summary["mean_cost_seconds"])
    assert {row["device"] for row in rows} == {"'=cmd-0", "'=cmd-1", "'=cmd-2"}
    assert {row["placement"] for row in rows} == {"local", "[red]box-0"}


@pytest.mark.parametrize(("scenario", "policy"), [("warehouse", "default"), ("uneven", "paper-recipe")])
def test_evaluate_and_replay_agree_on_every_task(scenario, policy, tmp_path):
    if policy == "paper-recipe":
        write_model(random_model("paper"), policy := tmp_path / "paper.safetensors")
    options = [
        scenario,
        "--policy",
        policy,
        "--episodes",
        2,
        "--seed",
        7,
        "--set",
        "duration_seconds=4",
        "--tasks-out",
    ]
    edgepick("evaluate", *options, tmp_path / "evaluated.csv")
    (replayed,) = results("replay", *options, tmp_path / "replayed.csv").values()
    assert rows_of(tmp_path / "replayed.csv") == rows_of(tmp_path / "evaluated.csv")
    assert replayed["tasks"] > 1000
    assert 0 < replayed["p50_query_latency_seconds"] <= replayed["p99_query_latency_seconds"]


@pytest.mark.parametrize(("policy", "paid"), [("booking", 0.004), ("greedy", 0)])
def test_a_replay_says_whether_the_served_policy_paid_the_round_trip(site, policy, paid):
    options = ("--beside-rules", "--episodes", 1, "--set", "query_round_trip_ms=4")
    shown = results("replay", site, "--policy", policy, *options)
    assert shown[policy]["query_round_trip_seconds"] == paid
    assert "central-queue" in shown


def test_a_key_can_be_changed_from_the_command_line(site):
    changes = ["--set", "tasks.arrivals=periodic", "--set", "devices[0].count=7"]
    assert (
        results("evaluate", site, "--policy", "local", "--episodes", 1, *changes)["local"]["tasks"]
        == 7 * 6 * 5
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "standrad"], "did you mean 'standard'"),
        (["evaluate", "paper", "--policy", "gredy"], "did you mean 'greedy'"),
        (["evaluate", "warehouse", "--policy", "central_queue"], "did you mean 'central-queue'"),
        (["replay", "warehouse", "--policy", "peak-ewma"], "only the simulator plays"),
        (["serve", "--policy", "central-queue"], "only the simulator plays"),
        (["evaluate", "paper", "--episodes", "0"], "--episodes"),
        (["evaluate", "paper", "--set", "devices.cuont=3"], "did you mean 'count'"),
        (["evaluate", "uneven", "--set", "edges.count=3"], "say which group"),
        (["evaluate", "paper", "--set", "tasks.rate_per_second=0"], "no task arrived"),
        (["evaluate", "paper", "--tasks-out", "no/such/folder.csv"], "there is no folder"),
        (["replay", "paper", "--policy", "missing.safetensors"], "missing.safetensors"),
        (["replay", "paper", "--policy", "home", "--target", "127.0.0.1:1"], "not both"),
        (["train", "paper"], "--out"),
        (["train", "--out", "policy.safetensors"], "at least one scenario"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(arguments, message):
    done = edgepick(*arguments, status=2)
    assert message in done.stderr
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("edgepick_cli.main", "numpy"),
        ("edgepick_server.run", "torch"),
        ("edgepick_cli.commands.comparison", "torch"),
    ],
)
def test_a_command_does_not_load_what_it_does_not_need(module, heavy):
    subprocess.run(
        [sys.executable, "-c", f"import sys, {module}; sys.exit({heavy!r} in sys.modules)"], check=True
    )
