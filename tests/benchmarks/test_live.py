import re
import subprocess
import sys

import pytest

from benchmarks.harness.tables import MISSED
from benchmarks.live.batching import compare, tables_at
from benchmarks.live.cases import Case
from benchmarks.live.fault_cases import HAPROXY, OURS, BrokenEdge, NewDevices, Outage
from benchmarks.live.proxies import Stage, in_turn, stage_row
from benchmarks.live.runner import play
from benchmarks.live.script import SERVICE, Arrival, Event, Played, Record, Script, Tuning
from checkout import ROOT
from deployments import program

pytestmark = pytest.mark.slow


def benchmark(name, *options):
    program("haproxy")
    command = [sys.executable, "-m", f"benchmarks.live.{name}", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=ROOT)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == ("missed" in done.stdout), done.stderr
    return done.stdout


def record(seconds, *, met=True, cost=0.1, device="camera-0", kind="small", edges=()):
    attempts = [(seconds, edge) for edge in edges]
    return Record(Arrival(seconds, device, kind), met, seconds + cost, cost, None, False, attempts)


def test_the_live_overload_benchmark_fills_its_table():
    text = benchmark("overload", "--seeds=1", "--case=175-important", "--seconds=2", "--warm-up-seconds=0")
    rows = re.findall(r"^\| 175-important +\| (\w+) +\| (\d+) +(?:\| [\d.]+ +){4}\|", text, re.MULTILINE)
    tasks = {kind: int(count) for kind, count in rows}
    assert tasks["all"] == tasks["small"] + tasks["large"] > 50


def test_the_live_shadow_benchmark_fills_its_table():
    text = benchmark("shadow", "--seconds=2", "--warm-up-seconds=0")
    assert len(re.findall(r"^\| \d+% +\| \w+ +(?:\| [\d.]+% +){2}\|", text, re.MULTILINE)) == 6


def test_the_live_waiting_benchmark_fills_its_table():
    text = benchmark("waiting", "--stream-seconds=0.5", "--bursts=1", "--fleet-seconds=1")
    assert len(re.findall(r"\| [\d.]+ ms ", text)) == 8
    assert [float(trips) >= 1 for trips in re.findall(r"([\d.]+) round trips", text)] == [True, True]


def test_the_live_faults_benchmark_fills_its_table_and_keeps_the_log(tmp_path):
    text = benchmark(
        "faults", "--seeds=1", "--case=kill", "--edge=fast", "--seconds=2.5", f"--decision-log={tmp_path}"
    )
    figures = re.findall(r"^\| kill-fast +\|[^|]+\| ([\d.]+)", text, re.MULTILINE)
    assert len(figures) == 4
    assert float(figures[1]) > 0  # attempts at the dead edge
    assert [log.stat().st_size > 0 for log in tmp_path.glob("kill-fast-edgepick-seed0/*")] == [True]


def test_each_fault_fails_tasks_until_it_is_mended():
    program("haproxy")
    tables = Case(60).tables(1)
    tables["edges"] = [edge for edge in tables["edges"] if edge["name"] == "slow"]
    # The last comes once HAProxy has taken the edge back.
    tasks = [Arrival(seconds, "camera-0", "large") for seconds in (0, 2, 9)]
    mends = {"hang-inside": "mend", "hang-before": "mend", "error": "mend", "slow": "mend", "kill": "start"}
    scripts = {
        fault: Script(tables, tasks, None, (Event(1.5, fault, "slow"), Event(3.5, mend, "slow")))
        for fault, mend in mends.items()
    }
    met = {fault: [task.met for task in run.records] for fault, run in play(scripts, len(scripts)).items()}
    assert met == {fault: [True, False, True] for fault in mends}


def test_a_fault_is_scored_on_the_tasks_that_arrive_in_it():
    ours = [  # the fault lasts from 13 s to 29 s
        record(12.9, met=False, edges=["fast"]),
        record(13, edges=["fast", "slow"]),
        record(15, edges=["fast", "fast"]),
        record(28.9, edges=["slow"]),
        record(29, met=False, edges=["fast"]),
    ]
    theirs = [record(13), record(20, met=False), record(30)]
    runs = {OURS: [Played(ours, [])], HAPROXY: [Played(theirs, [])]}
    rows = list(BrokenEdge(16, "error", "fast").rows(runs))
    assert [row.ours for row in rows] == ["100.0%", "1.0", "2.0", "0.0%"]
    assert [rows[0].beside, rows[3].beside] == ["HAProxy: 50.0%", "HAProxy: 100.0%"]


@pytest.mark.parametrize(("ours", "theirs", "missed"), [(97, 97, False), (96, 90, True), (98, 99, True)])
def test_a_fault_needs_97_percent_and_no_fewer_than_haproxy(ours, theirs, missed):
    def run(percent):
        return [Played([*(record(20, met=number < percent) for number in range(100)), record(30)], [])]

    row = next(BrokenEdge(16, "error", "fast").rows({OURS: run(ours), HAPROXY: run(theirs)}))
    assert (MISSED in row.target) == missed


@pytest.mark.parametrize("back", [29.5, 38.9])
def test_the_same_tasks_are_counted_before_and_after_an_outage(back):
    script = Outage(16).scripts("default", 0)[OURS]
    assert script.events == (Event(13, "kill", SERVICE), Event(29, "start", SERVICE))

    def tasks(start):
        return sorted(task[1:] for task in script.arrivals if start <= task.seconds < start + 8)

    assert tasks(back + 5) == tasks(5) != []


def test_first_tasks_are_set_against_like_tasks_on_idle_devices():
    records = [
        record(0, cost=0.1),
        record(0.05, cost=9),  # its device is busy
        record(1, cost=0.3, device="camera-1+0"),
        record(2, cost=0.2, device="camera-1+0"),
        record(3, cost=0.5, device="camera-1+1"),
        record(4, cost=9, device="robot-0"),
        record(5, cost=9, device="camera-2", kind="large"),
    ]
    [row] = NewDevices(16).rows({OURS: [Played(records, [])]})
    assert row[:3] == ("mean cost of 2 first tasks", "400 ms", "later: 150 ms")


def test_a_fleet_behind_proxies_runs_tasks_locally_and_on_an_edge_that_is_killed_and_started():
    tables = Case(60).tables(1)
    tables["edges"] = [edge for edge in tables["edges"] if edge["name"] == "fast"]
    tables["devices"] = [group | {"count": 1} for group in tables["devices"]]
    tasks = [(1, "camera-0"), (3, "camera-0"), (3, "robot-0"), (12, "camera-0")]
    events = Event(2, "kill", "fast"), Event(5, "start", "fast")
    script = Script(tables, [Arrival(*task, "large") for task in tasks], "default", events, proxied=True)
    [played] = play({"proxied": script}, 1).values()
    assert [task.met for task in played.records] == [True, False, True, True]


def test_cases_that_share_a_fleet_have_time_to_mend_between_them():
    error, kill = Stage(60, "error"), Stage(60, "kill", "fast")
    script, spans = in_turn({error: 4, kill: 5}, 0, 0)
    assert spans == {error: (0, 4), kill: (14, 19)}
    assert script.events == (
        Event(0, "error", "middling"),
        Event(4, "mend", "middling"),
        Event(14, "kill", "fast"),
        Event(19, "start", "fast"),
    )
    assert {int(task.seconds) for task in script.arrivals} == set(range(19))


@pytest.mark.parametrize(
    ("demand", "ours", "missed"), [(90, 10, False), (90, 11, True), (130, 5, False), (130, 6, True)]
)
def test_the_proxies_may_miss_as_many_as_haproxy_and_half_as_many_in_overload(demand, ours, missed):
    *_, target = stage_row(Stage(demand), *([task >= count for task in range(100)] for count in (ours, 10)))
    assert (MISSED in target) == missed


def test_the_overhead_benchmark_fills_its_tables():
    text = benchmark("overhead", "--no-ray", "--requests=10", "--cpu-requests=500", "--flood-requests=500")
    calls = re.findall(r"^\| (\w+, \d \w+) +\| edgepick +(?:\| -?[\d.]+ +){4}\|", text, re.MULTILINE)
    assert calls == ["HTTP, 2 kB", "HTTP, 1 MB", "gRPC, 2 kB", "gRPC, 1 MB"]
    assert len(re.findall(r"^\| (?:edge|proxy): ", text, re.MULTILINE)) == 7


def test_demand_is_a_share_of_what_full_batches_serve():
    # A mean task takes 0.2 s on the two fast workers and 0.3 s on the slow one, and eight 2.4 times that.
    rates = [16 * kind["rate_per_second"] for kind in tables_at(150, 1)["tasks"]]
    assert sum(rates) == pytest.approx(1.5 * (2 * 8 / 0.48 + 8 / 0.72))


@pytest.mark.parametrize(("misses", "cost", "missed"), [(8, 0.3, False), (9, 0.301, True)])
def test_batching_is_set_against_haproxys_best_tuning_for_each_figure(misses, cost, missed):
    def run(misses, cost):
        return [record(0, met=number >= misses, cost=cost) for number in range(100)]

    rows = list(compare(run(misses, cost), {Tuning(5): run(20, 0.3), Tuning(50): run(10, 0.4)}))
    assert [row[2] for row in rows] == ["10 (10.0%)", "300 ms"]
    assert [MISSED in row[-1] for row in rows] == [missed] * 2
