"""From a site with batches, surcharges, access points and splits, through the server's log, to a scenario."""

import tomllib

import numpy as np
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.commands.calibrate import calibrate
from edgepick_cli.commands.explain import explain
from edgepick_policy.policy import load_policy
from edgepick_server import decider
from edgepick_server.telemetry import decision_log
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_simulator.calibration.log import log_files, read_log
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode
from servers import InProcess, make_edge, make_request, outcome_of, report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CUT = pb.Split(name="cut", device_cycles=2e8, size_bits=1e5, edge_cycles=8e8)
TASK = pb.Task(size_bits=2e7, cycles=1e9, deadline_seconds=0.9, splits=[CUT])
# The device takes 1.5 times as long as stated, and the edge twice. Alone, an upload takes the stated 0.01 s.
RAN = {"split": "cut", "device_run_seconds": 0.3, "run_seconds": 0.16, "delay_seconds": 0.5}


@pytest.fixture
def site(tmp_path, monkeypatch):
    log = DecisionLog(tmp_path, 1 << 30)
    server = InProcess(load_policy("default"), log)
    for module in (decider, decision_log):
        monkeypatch.setattr(module, "time", lambda: 1.8e9 + server.state.now())
    yield server, log
    log.close()


def play(server, log):
    """A robot stays in the hall. A cart is there for 10 s in every 20, and then both upload at once."""
    server.report_load(report(max_batch=8, batch_increment=0.1, price_per_hour=2))
    for second in range(41):
        meet = second // 10 % 2 == 0
        for name, watts, point in (("robot", 2, "hall"), ("cart", 6, "hall" if meet else "yard")):
            device = pb.Device(cpu_hz=1e9, access_point=point, surcharge_seconds=0.05, seconds_per_money=30)
            device.surcharge_per_compute_second, device.surcharge_per_upload_second = 0.01 * watts, 0.01
            answer = server.decide(make_request(device_id=name, task=TASK, device=device), second)
            assert answer.split == "cut"
            ended = outcome_of(answer, device_id=name, network_seconds=0.02 if meet else 0.01, **RAN)
            server.report_outcomes(ended, now=second)
    log.close()
    return answer


def test_a_scenario_has_the_batches_surcharges_access_points_and_splits_of_its_log(site, tmp_path):
    play(*site)
    calibrate(tmp_path, out=(out := tmp_path / "site.toml"))
    tables = tomllib.loads(out.read_text())
    (robot, cart), (edge,), (kind,) = tables["devices"], tables["edges"], tables["tasks"]
    assert [edge[key] for key in ("max_batch", "batch_increment", "price_per_hour")] == [8, 0.1, 2]
    assert (tables["seconds_per_money"], kind["local_penalty_seconds"]) == (30, 0.05)
    watts = [group[key] for group in (robot, cart) for key in ("compute_watts", "upload_watts")]
    assert np.multiply(watts, tables["seconds_per_joule"]) == pytest.approx([0.02, 0.01, 0.06, 0.01])
    assert (robot["access_points"], robot.get("roaming")) == (["hall"], None)
    assert (cart["access_points"], cart["roaming"]) == (["hall", "yard"], {"stay_seconds": 10})
    assert kind["splits"] == [{"name": "cut", "device_share": 0.2, "edge_share": 0.8, "size_mbit": 0.1}]
    assert (robot["uplink_mbps"], edge["round_trip_ms"]) == pytest.approx((10, 0), abs=0.01)
    episode = draw_episode(load_scenario(out), seed=0, index=0)
    cycles, fleet = episode.tasks["true_cycles"], episode.fleet
    assert cycles / fleet.device_hz[0, 0] == pytest.approx([1.5] * 82, rel=0.01)
    assert cycles / fleet.edge_hz[0, 0] == pytest.approx([0.2] * 82, rel=0.01)


def test_explain_shows_the_split_the_surcharges_and_each_parts_time(site, tmp_path, capsys):
    explain(tmp_path, play(*site).decision_id)
    shown = " ".join(capsys.readouterr().out.split())
    for words in (
        "access point was hall",
        "sent to edge a (cut at cut)",
        "surcharge",
        "300 ms on the device",
    ):
        assert words in shown


def test_lines_with_many_edges_are_skimmed_and_still_give_every_edges_latest_speed(site, tmp_path):
    server, log = site
    for number in range(100):
        hz = 1e10 if number < 30 else 2e10
        edges = [make_edge(f'}}],"edges":[{n}', cpu_hz=hz + 1e8 * n) for n in range(40)]
        server.decide(make_request(edges=edges), number)
    log.close()
    decisions = list(read_log(log_files(tmp_path), pytest.fail))
    assert all(each.edge_id in [edge.edge_id for edge in each.edges] for each in decisions)
    assert sum(len(each.edges) for each in decisions) < 1000
    calibrate(tmp_path, out=(out := tmp_path / "site.toml"))
    episode = draw_episode(load_scenario(out), seed=0, index=0)
    seconds = episode.tasks["true_cycles"][0] / episode.fleet.edge_hz[0]
    assert seconds == pytest.approx(1e9 / (2e10 + 1e8 * np.arange(40)), rel=0.01)
