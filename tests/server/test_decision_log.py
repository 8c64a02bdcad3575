import json
import resource
import shutil
import threading
import time
from functools import cache
from math import nan

import pytest

from commands import edgepick
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from edgepick_server.telemetry import decision_log
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.log_files import LogFiles
from servers import InProcess, make_edge, make_request, outcome_of, report, running_server

LINE = b'{"padding": "' + b"x" * 84 + b'"}\n'  # 100 bytes


def read(folder):
    """Strictly: Python's own reader would take NaN."""
    return [
        json.loads(line, parse_constant=pytest.fail)
        for path in sorted(folder.glob("*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]


def size(folder):
    return sum(path.stat().st_size for path in folder.glob("decisions-2*.jsonl"))


def wait_until(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


@cache
def server_with(log):
    return InProcess(log=log)


def decide(log, task_id=""):
    server_with(log).decide(make_request(task_id=task_id, edges=[make_edge(load_history=[0, 2])]))


def test_decisions_refusals_and_outcomes_are_versioned_json_lines(tmp_path):
    log = DecisionLog(tmp_path / "new", 1 << 20)
    decide(log, 'two\nlines "é"')
    log.refusal(make_request(task=pb.Task(cycles=nan)), pb.Error(code=3, field="task.cycles"))
    log.refusal(None, pb.Error(code=3, message="does not parse"))
    log.outcome("north", pb.Outcome(decision_id="d-1", placement=pb.PLACEMENT_LOCAL, run_seconds=0))
    log.close()
    decision, refusal, unparsed, outcome = lines = read(tmp_path / "new")
    assert {line["version"] for line in lines} == {1}
    assert [line["type"] for line in lines] == ["decision", "refusal", "refusal", "outcome"]
    assert (decision["task_id"], decision["placement"]) == ('two\nlines "é"', "edge")
    assert decision["edges"][0]["load_history"] == [0, 2]
    assert decision["edges"][0]["queued_seconds"] is decision["simulation"] is unparsed["query"] is None
    assert refusal["query"]["task"] == {"cycles": None}
    assert (outcome["site_id"], outcome["run_seconds"], outcome["network_seconds"]) == ("north", 0, None)
    assert (log.written_lines, log.lost_lines) == (4, 0)


def test_lines_say_what_a_task_is_worth_and_what_became_of_it(tmp_path):
    log = DecisionLog(tmp_path, 1 << 20)
    decide(log)
    server, edges = InProcess(load_policy("default"), log), [make_edge(sharing=pb.SHARING_DEADLINE)]
    for may_drop in (True, False):
        task = pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1, importance=20, may_drop=may_drop)
        server.decide(make_request(task=task, edges=edges, device=pb.Device(cannot_run=True)))
    log.outcome("", pb.Outcome(placement=pb.PLACEMENT_DROP))
    log.outcome("", pb.Outcome(placement=pb.PLACEMENT_EDGE, skipped=True))
    log.close()
    plain, full, aside, *outcomes = read(tmp_path)
    assert (plain["task"]["importance"], plain["task"]["may_drop"], plain["reason"]) == (1, False, None)
    assert (full["task"]["importance"], full["task"]["may_drop"], full["reason"]) == (20, True, "too_late")
    assert (plain["set_aside"], aside["set_aside"]) == (False, True)
    assert (full["edges"][0]["sharing"], full["edges"][0]["fifo"]) == ("deadline", True)
    assert [(line["placement"], line["skipped"]) for line in outcomes] == [("drop", False), ("edge", True)]


@pytest.mark.parametrize("edge_count", [0, 2, 256])
def test_each_line_of_a_batch_holds_its_query_and_its_answer_exactly(tmp_path, edge_count):
    odd = "".join(map(chr, range(130))) + "€\U0001f600"
    numbers = {"backlog_cycles": 1e-30, "round_trip_seconds": 1 / 3, "surcharge_seconds": 1e-3}
    numbers |= {"price_per_hour": 2.5, "max_batch": 8, "batch_increment": 0.1, "load_history": [1e30, 0.1]}
    edges = [make_edge(f"{odd}{n}", **numbers) for n in range(edge_count)]
    splits = [
        {"name": odd + name, "device_cycles": 1e7, "size_bits": 10, "edge_cycles": 1e6} for name in "ab"
    ]
    task = {"kind": odd, "size_bits": 1e8, "cycles": 1e9, "deadline_seconds": 0.7, "splits": splits}
    device = {"cpu_hz": 1e9, "model": odd, "access_point": "hall", "surcharge_seconds": 0.1}
    device |= {
        "surcharge_per_compute_second": 0.2,
        "surcharge_per_upload_second": 0.3,
        "seconds_per_money": 4,
    }
    requests = [
        make_request(site_id=odd, task=task, device=device, edges=edges, attempt=n, explain=n == 9)
        for n in range(10)
    ]
    log = DecisionLog(tmp_path, 1 << 30)
    answers = InProcess(load_policy("default"), log).decider.decide_batch(
        pb.BatchDecideRequest(requests=requests), Caller()
    )
    log.close()
    results, lines = pb.BatchDecideResponse.FromString(answers).results, read(tmp_path)
    for request, result, line in zip(requests, results, lines, strict=True):
        assert (line["site_id"], line["task_id"], line["attempt"]) == (odd, request.task_id, request.attempt)
        assert line["time"] == pytest.approx(time.time(), abs=600)
        assert (line["task"] | task, line["device"] | device) == (line["task"], line["device"])
        assert [edge | numbers for edge in line["edges"]] == line["edges"]
        assert [edge["edge_id"] for edge in line["edges"]] == [edge.edge_id for edge in edges]
        for name in ("decision_id", "edge_id", "split", "expected_delay_seconds", "policy_version"):
            assert line[name] == getattr(result.decision, name)
    assert bool(lines[0]["split"]) == bool(edge_count)
    for logged, option in zip(lines[-1]["options"], results[-1].decision.options, strict=True):
        for name in ("edge_id", "split", "delay_seconds", "value", "surcharge_seconds"):
            assert (logged[name] or 0) == (getattr(option, name) or 0)


def test_lines_hold_an_edge_that_was_kept_out_and_the_parts_of_a_split_with_no_decision(tmp_path):
    log = DecisionLog(tmp_path, 1 << 20)
    server, split = InProcess(log=log), {"name": "cut", "device_cycles": 1, "size_bits": 2, "edge_cycles": 3}
    server.report_load(report(edge_id="gpu", draining=True, max_batch=4, price_per_hour=2))
    answer = server.decide(make_request(site_edges=True))
    ran = {"split": "cut", "device_run_seconds": 0.5, "task": {"splits": [split]}}
    server.report_outcomes(
        outcome_of(answer, decision_id="", placement=pb.PLACEMENT_EDGE, edge_id="gpu", **ran)
    )
    log.close()
    decision, outcome = read(tmp_path)
    assert (decision["options"][-1]["edge_id"], decision["options"][-1]["ruled_out"]) == ("gpu", "draining")
    assert (outcome["split"], outcome["device_run_seconds"], outcome["task"]["splits"]) == (
        "cut",
        0.5,
        [split],
    )
    assert (outcome["edge"]["max_batch"], outcome["edge"]["price_per_hour"]) == (4, 2)


def test_a_huge_refused_query_leaves_only_its_ids(tmp_path):
    log = DecisionLog(tmp_path, 1 << 20)
    log.refusal(make_request(site_id="s" * 1_000_000), pb.Error(code=3))
    log.close()
    assert read(tmp_path)[0]["query"] == {"site_id": "s" * 256, "device_id": "device"}


def test_the_newest_lines_stay_within_the_cap_across_restarts_and_other_files_are_untouched(tmp_path):
    others = [tmp_path / "notes.txt", tmp_path / "decisions-kept.jsonl"]
    for path in others:
        path.write_text("")
    for start in range(3):
        log = DecisionLog(tmp_path, 80_000)
        for number in range(100):
            decide(log, str(100 * start + number))
        log.close()
        assert 50_000 < size(tmp_path) <= 80_000
    kept = [int(line["task_id"]) for line in read(tmp_path)]
    assert kept == list(range(kept[0], 300))
    assert all(path.exists() for path in others)


def test_two_servers_share_the_cap_and_spare_each_others_open_file(tmp_path):
    quiet, busy = LogFiles(tmp_path, 8000), LogFiles(tmp_path, 8000)
    quiet.append([b'"first"\n'])
    busy.append([LINE] * 500)
    quiet.append([LINE] * 9)
    assert "first" in read(tmp_path)
    assert size(tmp_path) <= 8000
    quiet.close()
    busy.close()


def test_writing_goes_on_after_the_folder_is_deleted(tmp_path):
    files = LogFiles(tmp_path / "log", 8000)
    files.append([LINE])
    shutil.rmtree(tmp_path / "log")
    files.append([b'"after"\n'])
    files.close()
    assert read(tmp_path / "log") == ["after"]


def test_a_hung_disk_costs_lines_and_neither_time_nor_memory(tmp_path, monkeypatch):
    disk_is_back, append = threading.Event(), LogFiles.append
    monkeypatch.setattr(LogFiles, "append", lambda *arguments: disk_is_back.wait() and append(*arguments))
    monkeypatch.setattr(decision_log, "MAX_QUEUE_BYTES", 50_000)
    log = DecisionLog(tmp_path, 1 << 20)
    for _ in range(1000):
        decide(log)
    assert log.lost_lines > 900
    disk_is_back.set()
    wait_until(lambda: log.written_lines + log.lost_lines == 1000)
    log.close()
    assert len(read(tmp_path)) == log.written_lines > 0


def test_busy_sites_and_refusals_leave_a_quiet_site_its_room_in_the_queue(tmp_path, monkeypatch):
    disk_is_back, append = threading.Event(), LogFiles.append
    monkeypatch.setattr(LogFiles, "append", lambda *arguments: disk_is_back.wait() and append(*arguments))
    monkeypatch.setattr(decision_log, "MAX_QUEUE_BYTES", 200_000)
    log = DecisionLog(tmp_path, 1 << 20)
    for _ in range(1000):
        decide(log)
        log.outcome("busy", pb.Outcome())
        log.refusal(make_request(site_id="quiet"), pb.Error(code=7))
    for _ in range(20):
        log.outcome("quiet", pb.Outcome())
    disk_is_back.set()
    wait_until(lambda: log.written_lines + log.lost_lines == 3020)
    assert log.lost_lines > 2500
    assert sum(line.get("site_id") == "quiet" for line in read(tmp_path)) == 20

    decide(log, "later")  # the room comes back
    log.close()
    assert read(tmp_path)[-1]["task_id"] == "later"


def test_a_replay_leaves_the_real_records_alone(tmp_path):
    with running_server("greedy", "--decision-log", tmp_path, "--decision-log-max-mb=0.05") as server:
        server.stub.Decide(make_request(task_id="real"))
        edgepick("replay", "paper", "--target", server.target, "--episodes=1")
        bad = make_request(task=pb.Task(cycles=nan), simulation=pb.Simulation(run_id="run"))
        assert server.stub.BatchDecide(pb.BatchDecideRequest(requests=[bad])).results[0].error.code
    assert [line["task_id"] for line in read(tmp_path)] == ["real"]


def test_a_file_in_place_of_the_folder_is_a_users_mistake(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="file"):
        DecisionLog(tmp_path / "file", 1 << 20)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_fails_no_query_counts_its_losses_and_heals(tmp_path, capfd):
    with running_server("greedy", "--decision-log", tmp_path) as server:

        def ask(name, count):
            queries = (make_request(task_id=f"{name}-{number}") for number in range(count))
            results = list(server.stub.StreamDecide(queries, timeout=60))
            assert [result.HasField("decision") for result in results] == [True] * count

        def lines(result):
            return server.metric("edgepick_decision_log_lines_total", result=result)

        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (20_001, usual[1]))
        ask("full", 500)
        wait_until(lambda: lines("written") + lines("lost") == 500)
        written, lost = lines("written"), lines("lost")
        assert 0 < written < 50
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        ask("freed", 100)
        wait_until(lambda: lines("written") == written + 100)
        assert lines("lost") == lost
    assert len(read(tmp_path)) == written + 100  # and none is torn
    assert capfd.readouterr().err.count("is losing lines: File too large") == 1
