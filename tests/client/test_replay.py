import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1 import offloading_pb2_grpc as pb_grpc
from edgepick_cli.replay.replayer import Replayer
from edgepick_client.transport.grpc_channel import GrpcChannel
from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode
from servers import ANY_PORT, running_server

# Short, and busy enough that the ledger and the ties both matter.
BUSY = """
duration_seconds = 2

[[devices]]
count = 30
cpu_ghz = [1.5, 3]
uplink_mbps = 14

[[edges]]
count = 3
cpu_ghz = 30

[[tasks]]
rate_per_second = 4
size_mbit = [2, 5]
cycles_per_bit = 297
deadline_seconds = 1.0
"""


# Far past capacity, with all that a production site adds.
OVERLOADED = """
duration_seconds = 2
query_round_trip_ms = 4
devices = [{ count = 20, cpu_ghz = [1, 2], uplink_mbps = 50 }]
edges = [{ cpu_ghz = 8, workers = 2, sharing = "deadline" }, { cpu_ghz = 8, sharing = "fifo" }]
tasks = [
    { rate_per_second = 5, size_mbit = 0.2, cycles = [2e8, 2e9], deadline_seconds = 0.5, may_drop = true },
    { rate_per_second = 2, size_mbit = 0.2, cycles = [2e8, 2e9], deadline_seconds = 0.4 },
    { rate_per_second = 1, size_mbit = 0.1, cycles = 3e8, deadline_seconds = 0.3, importance = 20 },
]
"""

# Batches, surcharges, shared air with roaming, and splits.
EVERYTHING = """
duration_seconds = 2
seconds_per_joule = 0.02
seconds_per_money = 300
access_points = [{ count = 2, uplink_mbps = [30, 60] }]
edges = [{ cpu_ghz = 20, max_batch = 8, price_per_hour = 2 }, { cpu_ghz = 10, sharing = "deadline" }]

[[devices]]
count = 12
cpu_ghz = [1, 4]
access_points = ["ap"]
roaming = { stay_seconds = 1 }
compute_watts = 3
upload_watts = 1
battery_joules = 5

[[tasks]]
rate_per_second = 5
size_mbit = [0.2, 2]
cycles = [2e8, 1e9]
deadline_seconds = 0.5
local_penalty_seconds = 0.05
splits = [
    { name = "early", device_share = 0.1, size_mbit = 0.5 },
    { name = "late", device_share = 0.4, size_mbit = 0.05 },
]
"""


@pytest.fixture(scope="module")
def episodes(tmp_path_factory):
    """A slotted episode, one in continuous time, one in overload, and one with every feature."""
    folder = tmp_path_factory.mktemp("scenarios")
    (folder / "slotted.toml").write_text("slot_seconds = 0.1" + BUSY)
    (folder / "continuous.toml").write_text(BUSY)
    (folder / "overloaded.toml").write_text(OVERLOADED)
    (folder / "everything.toml").write_text(EVERYTHING)
    return [
        draw_episode(load_scenario(str(folder / f"{name}.toml")), 1, 0)
        for name in ("slotted", "continuous", "overloaded", "everything")
    ]


@pytest.mark.parametrize("name", ["two-choices", "home", "booking", "default"])
def test_replay_agrees_with_evaluation_on_every_task(name, episodes):
    policy, asked = load_policy(name), 0
    with running_server(name) as server, Replayer(server.target) as replayer:
        for episode in [episodes[-1], *episodes]:  # the repeat must meet an empty ledger too
            served, expected = replayer.play(episode).tasks, simulate(episode, policy).tasks
            assert len(set(expected["placement"].tolist())) > 2
            for field in (
                "placement",
                "delay_seconds",
                "dropped",
                "skipped",
                "cost_seconds",
                "expected_delay_seconds",
            ):
                np.testing.assert_array_equal(served[field], expected[field], err_msg=field)
            asked += len(expected)
        assert server.metric("grpc_server_handled_total", grpc_method="StreamDecide", grpc_code="OK") == 5
    assert name != "default" or set(served["placement"]["split"].tolist()) == {-1, 0, 1}
    assert replayer.policy_version == policy.version
    assert len(replayer.latencies_seconds) == asked
    assert min(replayer.latencies_seconds) > 0


@pytest.mark.parametrize(
    ("listening", "status"),
    [(False, "UNAVAILABLE"), (True, "DEADLINE_EXCEEDED")],
    ids=["closed port", "silent port"],
)
def test_an_unreachable_server_is_reported_after_one_try_within_the_timeout(monkeypatch, listening, status):
    timeouts, probe = [], GrpcChannel.probe

    def recorded_probe(channel, timeout_seconds):
        timeouts.append(timeout_seconds)
        probe(channel, timeout_seconds)

    monkeypatch.setattr(GrpcChannel, "probe", recorded_probe)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        target = f"127.0.0.1:{port.getsockname()[1]}"
        with (
            pytest.raises(UserError, match=f"no edgepick server answers at {target} .*{status}"),
            Replayer(target, 0.5),
        ):
            pass
    assert timeouts == [0.5]


@contextmanager
def faulty_server(stream_decide):
    class Faulty(pb_grpc.OffloadingServiceServicer):
        BatchDecide = staticmethod(lambda request, context: pb.BatchDecideResponse())
        StreamDecide = staticmethod(stream_decide)

    server = grpc.server(ThreadPoolExecutor(2))
    pb_grpc.add_OffloadingServiceServicer_to_server(Faulty(), server)
    port = server.add_insecure_port(ANY_PORT)
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def refuses(requests, context):
    for _ in requests:
        yield pb.DecideResult(error=pb.Error(code=3, message="edges: too many"))


def invents_an_edge(requests, context):
    for _ in requests:
        yield pb.DecideResult(decision=pb.DecideResponse(placement=pb.PLACEMENT_EDGE, edge_id="unknown"))


def shuts_down(requests, context):
    context.abort(grpc.StatusCode.UNAVAILABLE, "going away")


def hangs_up(requests, context):
    return iter(())


def never_answers(requests, context):
    return (request for request in requests if False)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (refuses, "refused a query: edges: too many"),
        (invents_an_edge, "a place that the query did not offer"),
        (shuts_down, "lost the server .*UNAVAILABLE: going away"),
        (hangs_up, "lost the server .*ended the stream"),
        (never_answers, "lost the server .*no answer in 1 s"),
    ],
)
def test_a_server_that_fails_midway_is_a_user_error(episodes, fault, message):
    with (
        faulty_server(fault) as target,
        Replayer(target, timeout_seconds=1) as replayer,
        pytest.raises(UserError, match=message),
    ):
        replayer.play(episodes[0])
