import random
import re
import time
import tomllib
from collections import defaultdict
from itertools import count
from statistics import fmean

import numpy as np
import orjson
import pytest

from commands import edgepick, results
from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.commands.calibrate import calibrate
from edgepick_policy.errors import UserError
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.query import Edge, fields_of
from edgepick_server.telemetry.log_lines import outcome_line, refusal_line
from edgepick_simulator.calibration import gathering
from edgepick_simulator.calibration.log import read_log
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode
from servers import make_request, running_server

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def numbers_of(message):
    fields = fields_of(message.DESCRIPTOR.name)
    return {field.name: getattr(message, field.name) or field.absent or 0 for field in fields}


def decision_line(when, request, answer, edges):
    """As the server writes it, but with any answer."""
    ids = {name: getattr(request, name) for name in ("site_id", "device_id", "task_id", "attempt")}
    splits = [{"name": split.name, **numbers_of(split)} for split in request.task.splits]
    device = {"cannot_run": request.device.cannot_run, "access_point": request.device.access_point}
    line = {
        "version": 1,
        "type": "decision",
        "time": when,
        **ids | answer,
        "placement": PLACE_LABELS[answer["placement"]],
        "policy_version": "",
        "task": {"kind": request.task.kind, **numbers_of(request.task), "splits": splits},
        "device": device | numbers_of(request.device),
        "edges": [
            edge._asdict() | {"sharing": edge.sharing.name.lower(), "fifo": edge.fifo} for edge in edges
        ],
        "options": [],
        **numbers_of(request),
        "simulation": {} if request.HasField("simulation") else None,
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


class Log:
    """A log in the server's format. Tasks come a second apart."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "site.toml"
        self.path = folder / "decisions-1.jsonl"
        self.path.touch()
        self._numbers = count()

    def append(self, line):
        with self.path.open("ab") as file:
            file.write(line)

    def add(self, edges=(), on="", ended=None, at=None, given_up=False, **fields):
        number = next(self._numbers)
        request = make_request(**{"task_id": str(number)} | fields)
        names = {
            "decision_id": str(number),
            "placement": pb.PLACEMENT_DROP if given_up else pb.PLACEMENT_EDGE if on else pb.PLACEMENT_LOCAL,
            "edge_id": on,
        }
        when = 1.8e9 + (number if at is None else at)
        self.append(decision_line(when, request, names, edges))
        if ended:
            outcome = pb.Outcome(device_id=request.device_id, **names | ended)
            self.append(outcome_line(when, request.site_id, outcome.SerializeToString(), None))

    def episode(self, site=None):
        calibrate(self.folder, out=self.out, site=site)
        return draw_episode(load_scenario(self.out), seed=0, index=0)


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path)


def task(kind="", cycles=1e9, size_bits=1e6, **fields):
    return pb.Task(kind=kind, cycles=cycles, size_bits=size_bits, deadline_seconds=2, **fields)


def ran(seconds, network=None):
    return {"run_seconds": seconds, "network_seconds": network, "delay_seconds": seconds + (network or 0)}


def test_tasks_arrive_after_queries_that_came_ahead_and_released_ones_never_do(log):
    released = {"failed": True, "invalid": True, "released": True, "delay_seconds": 0}
    log.add(ended=ran(1))
    log.add(ahead_seconds=5, ended=ran(1))
    log.add(ahead_seconds=5, ended=released, device_id="gone", task=task("gone"))
    log.add(ahead_seconds=5, ended=released | {"decision_id": "", "task_id": "3"})
    log.add(ahead_seconds=5)
    assert np.diff(log.episode().tasks["time"]) == pytest.approx([6, 3])


def test_the_time_to_ask_comes_only_from_tasks_that_waited(log):
    for _ in range(30):
        log.add(ended=ran(1) | {"delay_seconds": 1.02})
        for _ in range(2):
            log.add(ahead_seconds=0.1, ended=ran(1))
            log.add(ended=ran(1) | {"unasked": True})
    alone = pb.Outcome(
        device_id="device",
        placement=pb.PLACEMENT_LOCAL,
        task=task(),
        deadline_seconds=2,
        unasked=True,
        **ran(1),
    )
    log.append(outcome_line(1.8e9 + 200, "", alone.SerializeToString(), None))
    assert len(log.episode().tasks) == 151
    assert tomllib.loads(log.out.read_text())["query_round_trip_ms"] == pytest.approx(20)
    assert not gathering.gather(read_log([log.path], print), None, print).fell_back.any()


def local_seconds(episode):
    tasks = episode.tasks
    return tasks["true_cycles"] / episode.fleet.device_hz[tasks["kind"], tasks["device"]]


def edge_seconds(episode, edge=0):
    return episode.tasks["true_cycles"] / episode.fleet.edge_hz[episode.tasks["kind"], edge]


def play_fleet(stub):
    """Six devices and two FIFO edges, whose queues are worked out and not run. Gives the delays.

    Work and round trips take 1.5 times as long as stated, and links have two thirds of their stated rate.
    """
    rng, free_at, delays = random.Random(1), defaultdict(float), []
    edge_hz = {"fast": 12e9, "slow": 6e9}
    link = {"uplink_bits_per_second": 7.5e7, "round_trip_seconds": 0.004}
    for number in range(500):
        time.sleep(rng.expovariate(200))
        device, hz = rng.choice([(f"robot-{n}", 1e9 if n < 4 else 2e9) for n in range(6)])
        work = task(*rng.choice([("small", 1e7), ("large", 6e7)]), size_bits=rng.uniform(1e5, 3e5))
        work.cycles *= rng.uniform(0.5, 1.5)
        now = time.monotonic()
        wait = defaultdict(float, {queue: max(0, at - now) for queue, at in free_at.items()})
        request = make_request(
            device_id=device,
            task_id=str(number),
            task=work,
            device=pb.Device(
                cpu_hz=hz, compute_wait_seconds=wait[device], uplink_wait_seconds=wait[device, "link"]
            ),
            edges=[
                pb.Edge(edge_id=name, cpu_hz=speed, sharing=pb.SHARING_FIFO, **link)
                for name, speed in edge_hz.items()
            ],
        )
        answer = stub.Decide(request, timeout=30)
        run, upload, network = 1.5 * work.cycles / edge_hz.get(answer.edge_id, hz), work.size_bits / 5e7, None
        if edge := answer.edge_id:
            free_at[device, "link"] = now + wait[device, "link"] + upload
            free_at[edge] = max(free_at[edge], free_at[device, "link"]) + run
            delay, network = free_at[edge] + 0.006 - now, upload + 0.006
        else:
            delay = wait[device] + run
            free_at[device] = now + delay
        outcome = pb.Outcome(
            decision_id=answer.decision_id,
            device_id=device,
            placement=answer.placement,
            edge_id=edge,
            delay_seconds=delay,
            run_seconds=run,
            network_seconds=network,
        )
        assert not stub.ReportOutcomes(pb.ReportOutcomesRequest(outcomes=[outcome]), timeout=30).errors
        delays.append(delay)
    return delays


@pytest.mark.slow
def test_the_scenario_predicts_the_mean_delay_of_a_live_fleet(tmp_path):
    with running_server("greedy", "--decision-log", tmp_path / "log") as server:
        delays = play_fleet(server.stub)
    out = tmp_path / "site.toml"
    logged = fmean(delay for delay in delays if delay <= 2)
    assert f"{logged * 1e3:.2f} ms" in edgepick("calibrate", tmp_path / "log", "--out", out).stdout
    predicted = results("evaluate", out, "--policy", "greedy")["greedy"]
    assert predicted["tasks"] == 500
    assert predicted["mean_delay_seconds"] == pytest.approx(logged, rel=0.2)
    tables = tomllib.loads(out.read_text())
    assert sorted(group["count"] for group in tables["devices"]) == [2, 4]
    assert [group["uplink_mbps"] for group in tables["devices"]] == pytest.approx([50, 50], rel=0.01)
    assert tables["edges"][0]["round_trip_ms"] == pytest.approx(6, rel=0.01)


def test_without_outcomes_the_stated_figures_stand(log, capsys):
    edge = Edge(
        "a",
        1e10,
        2e7,
        workers=3,
        sharing=Discipline.FIFO,
        round_trip_seconds=0.004,
        downlink_bits_per_second=5e7,
    )
    log.add([edge])
    episode = log.episode()
    assert (local_seconds(episode)[0], edge_seconds(episode)[0]) == pytest.approx((1, 0.1), rel=1e-3)
    assert episode.fleet.links.tolist() == [[2e7]]
    assert episode.fleet.devices["downlink_bits_per_second"].tolist() == [5e7]
    assert episode.fleet.edges[["workers", "discipline", "round_trip_seconds"]].tolist() == [
        (3, Discipline.FIFO, 0.004)
    ]
    assert "no outcomes" in capsys.readouterr().out


def test_measured_times_win_whatever_unit_each_device_counts_in(log):
    for device, unit in (("one", 1), ("other", 1e6)):
        stated = {"device_id": device, "task": task(cycles=unit), "device": pb.Device(cpu_hz=unit)}
        edges = [Edge("a", 10 * unit, 1e7)]
        log.add(edges, ended=ran(0.5), **stated)
        log.add(edges, "a", ran(0.2), **stated)
        log.add(edges, "a", ran(1.9) | {"failed": True}, **stated)
    episode = log.episode()
    assert local_seconds(episode) == pytest.approx(0.5, rel=0.01)
    assert edge_seconds(episode) == pytest.approx(0.2, rel=0.01)


def test_an_edge_that_gets_only_the_big_tasks_does_not_look_slow(log):
    edges = [Edge("a", 1e9, 1e7)]
    log.add(edges, ended=ran(0.1), task=task(cycles=1e8))
    log.add(edges, "a", ran(0.2), task=task(cycles=1e9))
    assert local_seconds(log.episode()) == pytest.approx([0.1, 1.0], rel=0.01)


def test_an_untried_edge_is_corrected_as_the_tried_one_was(log):
    for _ in range(5):
        log.add([Edge("tried", 1e10, 1e7), Edge("untried", 5e9, 1e7)], "tried", ran(0.3, network=0.12))
    episode = log.episode()
    assert edge_seconds(episode, 1) == pytest.approx(0.6, rel=0.01)
    assert episode.fleet.edges["round_trip_seconds"] == pytest.approx([0.02, 0.02])


def test_a_delay_alone_gives_the_running_time_where_the_waits_are_known(log):
    log.add(ended={"delay_seconds": 0.7}, device=pb.Device(cpu_hz=1e9, compute_wait_seconds=0.4))
    log.add([Edge("a", 1e10, 1e7, load_history=[0])], "a", {"delay_seconds": 0.35})
    log.add([Edge("a", 1e10, 1e7, load_history=[4])], "a", {"delay_seconds": 1.9})
    episode = log.episode()
    assert local_seconds(episode) == pytest.approx(0.3, rel=0.01)
    assert edge_seconds(episode) == pytest.approx(0.25, rel=0.01)


@pytest.mark.parametrize("stated_wait", [0, 0.018], ids=["as 0.1.0 asks", "as the SDK asks now"])
def test_the_time_to_ask_is_kept_apart_from_runs_and_round_trips(log, stated_wait):
    idle = pb.Device(cpu_hz=1e9, compute_wait_seconds=stated_wait, uplink_wait_seconds=stated_wait)
    busy = pb.Device(cpu_hz=1e9, compute_wait_seconds=0.4, uplink_wait_seconds=stated_wait)
    edges = [Edge("a", 1e10, 1e7, round_trip_seconds=0.004)]
    for _ in range(5):
        log.add(edges, ended=ran(0.3) | {"delay_seconds": 0.32}, device=idle)
        log.add(edges, ended={"delay_seconds": 0.32}, device=idle)
        for _ in range(2):
            log.add(edges, ended=ran(0.3) | {"delay_seconds": 0.7}, device=busy)
    episode = log.episode()
    assert episode.conditions["query_round_trip"] == pytest.approx([0.02])
    assert local_seconds(episode) == pytest.approx(0.3, rel=0.001)
    assert episode.fleet.edges["round_trip_seconds"] == pytest.approx([0.004])


def test_importance_giving_up_and_deadline_edges_reach_the_scenario(log):
    edges = [Edge("a", 1e10, 1e7, sharing=Discipline.DEADLINE)]
    log.add(edges, task=task("plain"))
    log.add(edges, task=task("alarm", importance=20, may_drop=True))
    for importance, may_drop in ((1, True), (2, True), (6, False)):
        log.add(edges, task=task("mixed", importance=importance, may_drop=may_drop))
    fleet = log.episode().fleet
    assert fleet.kinds[["importance", "may_drop"]].tolist() == [(1, False), (20, True), (3, True)]
    assert fleet.edges["discipline"].tolist() == [Discipline.DEADLINE]


def test_tasks_that_were_given_up_are_demand_and_misses_and_teach_no_times(log, capsys):
    edges = [Edge("a", 1e10, 1e7, load_history=[0])]
    log.add(edges, "a", ran(0.1))
    log.add(edges, "a", {"delay_seconds": 1.5, "skipped": True})
    log.add(edges, given_up=True, ended={"delay_seconds": 0.001, "failed": True})
    log.add(edges, given_up=True)
    episode, printed = log.episode(), capsys.readouterr().out
    assert edge_seconds(episode) == pytest.approx([0.1] * 4, rel=0.01)
    assert "3 tasks were given up or skipped" in printed
    assert "75.00% failed or missed" in printed


def test_an_edge_that_suits_one_kind_keeps_a_time_for_each(log):
    log.add([Edge("gpu 1", 5e10, 1e7)], task=task("vision"))
    log.add([Edge("gpu 1", 1e9, 1e7)], task=task("planning"))
    log.add([Edge("gpu 1", 1e9, 1e7)], task=task("remote"), device=pb.Device(cannot_run=True))
    episode = log.episode()
    assert edge_seconds(episode) == pytest.approx([0.02, 1, 1])
    assert episode.fleet.device_hz[:, 0].tolist() == [1e9, 1e9, 0]


def test_one_slow_link_is_not_taken_for_a_round_trip(log):
    for _ in range(6):
        log.add([Edge("a", 1e10, 1e8)], "a", ran(0.1, 0.01), device_id="near")
        log.add([Edge("a", 1e10, 1e8)], "a", ran(0.1, 0.5), device_id="far")
    fleet = log.episode().fleet
    assert 1e6 / fleet.links[:, 0] + fleet.edges["round_trip_seconds"] == pytest.approx([0.01, 0.5], rel=0.02)


def test_tasks_keep_their_times_their_devices_and_their_reach(log):
    a, b = Edge("a", 1e10, 1e7), Edge("b", 1e10, 1e7)
    log.add([a], at=0, device_id="z", task=task("early"))
    log.add([a, b], at=30.25, device_id="y", task=task("late"), device=pb.Device(cpu_hz=4e9))
    log.add([a, b._replace(uplink_bits_per_second=0)], at=31, device_id="z", task=task("late"))
    episode = log.episode()
    assert episode.tasks["time"].tolist() == [0, 30.25, 31]
    assert local_seconds(episode) == pytest.approx([1, 0.25, 1], rel=0.01)
    assert np.count_nonzero(episode.fleet.links[episode.tasks["device"]], axis=1).tolist() == [1, 2, 1]


def test_simulations_retries_refusals_and_other_sites_are_left_out(log):
    log.add(at=0, task_id="retried")
    log.add(at=0.1, task_id="retried")
    log.add(at=1, task_id="")
    log.add(at=1, task_id="")
    log.add(at=900, task_id="retried")  # the id, used again
    log.add(simulation=pb.Simulation(run_id="run"))
    log.add(site_id="south", ended=ran(0.1))
    log.append(refusal_line(0, None, b""))
    assert log.episode(site="").tasks["time"].tolist() == [0, 1, 1, 900]
    with pytest.raises(UserError, match=r"2 sites: choose one with --site.*'south' \(1\)"):
        log.episode()
    with pytest.raises(UserError, match="no site 'north'"):
        log.episode(site="north")


@pytest.mark.parametrize("name", ['"\n[[edges]]\x1b\x7f\\', "=1+1", "007", "devices-0", "é😀" * 128, " "])
def test_ids_stay_text(log, name):
    for kind, hz in ((name, 1e11), ("other", 1e9)):
        log.add([Edge(name, hz, 1e7)], site_id=name, device_id=name, task=task(kind))
    assert len(log.episode().edge_ids) == 1
    assert "=" not in (log.folder / "site.tasks-0.csv").read_text()


def test_extreme_but_valid_queries_give_a_valid_scenario(log):
    log.add([Edge("a", 1e30, 1e30, workers=1e30)], "a", ran(0.0, 0.0), task=task("empty", 0, 0))
    log.add([Edge("b", 1e-30, 1e-30)], task=task("huge", 1e30, 1e30), device_id="other")
    log.add(task=task("nowhere"), device=pb.Device(cannot_run=True), device_id="third")
    assert len(log.episode().tasks) == 3


def test_a_torn_last_line_is_left_out_and_said(log, capsys):
    log.add()
    log.append(b'{"version":1,"type":"deci')
    assert len(log.episode().tasks) == 1
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"version":1,"ty\xff', "line 2 is damaged: it is not JSON"),
        (b"[]", "line 2 is damaged"),
        (b'{"version":1,"type":"outcome"}', "line 2 is damaged: site_id"),
        (b'{"version":2,"type":"decision"}', "line 2 has format version 2"),
    ],
)
def test_a_bad_line_is_named_and_the_old_scenario_is_kept(log, line, message):
    log.add()
    log.episode()
    old = log.out.read_text()
    log.append(line + b"\n")
    with pytest.raises(UserError, match=rf"decisions-1\.jsonl, {message}"):
        log.episode()
    assert log.out.read_text() == old


def test_an_empty_or_missing_log_says_so(log):
    with pytest.raises(UserError, match="no live decisions"):
        log.episode()
    log.path.unlink()
    with pytest.raises(UserError, match=r"has no decisions-\*\.jsonl files"):
        log.episode()
    with pytest.raises(UserError, match="cannot read"):
        calibrate(log.folder / "absent", out=log.out)


def test_a_log_over_the_limit_is_cut_and_said(log, monkeypatch, capsys):
    monkeypatch.setattr(gathering, "MAX_TASKS", 3)
    for _ in range(5):
        log.add()
    assert len(log.episode().tasks) == 3
    assert "first 3 tasks, and left out 2" in capsys.readouterr().err


def add_300(log, odd_at=None, speed=1e10, link=1e8, ended=None, **odd):
    rng = random.Random(0)
    for number in range(300):
        work, is_odd = rng.uniform(0.5, 1.5), number == odd_at
        stated = {"cycles": 2e8 * work, "size_bits": 5e5 * work, "deadline_seconds": 2}
        edge = Edge("a", speed, link) if is_odd else Edge("a", 1e10, 1e8)
        times = ran(0.02 * work, 0.002 + 0.005 * work) | ((ended or {}) if is_odd else {})
        log.add([edge], "a", times, task=pb.Task(**stated | (odd if is_odd else {})))


def figures(log):
    episode = log.episode()
    tasks, fleet = episode.tasks, episode.fleet
    network = tasks["size_bits"].mean() / fleet.links[0, 0] + fleet.edges["round_trip_seconds"][0]
    means = (edge_seconds(episode), local_seconds(episode), tasks["deadline_seconds"], tasks["cycles"])
    return [len(tasks), network, *fleet.kinds["importance"], *map(np.mean, means)]


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        ({"cycles": 2e11}, "stated work"),
        ({"cycles": 2e5}, "stated work"),
        ({"size_bits": 5e8}, "size"),
        ({"deadline_seconds": 1.8e9}, "deadline"),
        ({"importance": 1000}, "importance"),
        ({"ended": {"run_seconds": 1.8e9}}, "running time"),
        ({"ended": {"run_seconds": 20}}, "running time"),
        ({"ended": {"network_seconds": 7}}, "network time"),
        ({"ended": {"delay_seconds": 1.8e9}}, "delay"),
        ({"speed": 1e13, "link": 1e5}, None),
    ],
    ids=str,
)
def test_one_odd_value_among_300_moves_nothing(tmp_path_factory, capsys, odd, said):
    plain, spoilt = (Log(tmp_path_factory.mktemp("log")) for _ in range(2))
    add_300(plain)
    add_300(spoilt, odd_at=299, **odd)
    expected = figures(plain)
    assert "Set aside" not in capsys.readouterr().out
    assert figures(spoilt) == pytest.approx(expected, rel=0.01)
    assert re.findall("Set aside the (.*) of 1 task", capsys.readouterr().out) == ([said] if said else [])


def test_a_task_that_a_second_try_rescued_is_one_task_and_in_time(log):
    log.add(ended={"delay_seconds": 0.1, "failed": True, "retried": True}, task_id="t", at=0)
    second = {"delay_seconds": 0.5, "task_id": "t", "attempt": 1, "earlier_seconds": 0.1, "run_seconds": 0.4}
    log.add(ended=second, task_id="t", attempt=1, at=0.1)
    traffic = gathering.gather(read_log([log.path], print), None, print)
    assert (traffic.in_time.tolist(), traffic.tasks["delay_seconds"].tolist()) == ([True], [0.6])


def test_a_task_that_is_really_large_is_kept(log, capsys):
    add_300(log, odd_at=100, cycles=2e11, ended=ran(20, 0.007))
    assert edge_seconds(log.episode())[100] == pytest.approx(20, rel=0.01)
    assert "Set aside" not in capsys.readouterr().out


def test_a_fallback_is_a_task_once_even_if_its_late_answer_was_logged(log):
    log.add([Edge("a", 1e10, 1e7)], "a", task_id="late", at=0, device_id="robot", task=task())
    for task_id, when in (("late", 0.5), ("unasked", 5.4)):
        names = {"device_id": "robot", "task_id": task_id, "placement": pb.PLACEMENT_LOCAL}
        outcome = pb.Outcome(task=task(), deadline_seconds=2, **names | ran(0.4))
        log.append(outcome_line(1.8e9 + when, "", outcome.SerializeToString(), None))
    episode = log.episode()
    assert episode.tasks["time"] == pytest.approx([0, 5])
    assert local_seconds(episode) == pytest.approx(0.4, rel=0.01)
