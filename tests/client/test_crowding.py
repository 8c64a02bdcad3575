"""More devices than a server has streams for."""

from contextlib import ExitStack
from queue import SimpleQueue

import grpc
import pytest

from edgepick_client import Device, Reporter, Task
from edgepick_client.device import connection
from scripted_service import eventually
from servers import make_edge, make_request, running_server

TASK = Task("detect", 1e6, 10, budget_seconds=10)


@pytest.fixture(scope="module")
def server():
    with running_server("greedy", "--max-streams=1", "--quiet-seconds=1") as server:
        yield server


def streams(server, code):
    try:
        return server.metric("grpc_server_handled_total", grpc_method="StreamDecide", grpc_code=code)
    except ValueError:  # no such series yet
        return 0


def test_an_idle_stream_is_ended_and_gives_up_its_place(server):
    requests = SimpleQueue()
    requests.put(make_request())
    idle = server.stub.StreamDecide(iter(requests.get, None), timeout=30)
    assert next(idle).decision.edge_id == "a"
    assert idle.code() == grpc.StatusCode.UNAVAILABLE
    requests.put(None)
    (result,) = server.stub.StreamDecide(iter([make_request()]))
    assert result.decision.edge_id == "a"


def test_devices_with_no_stream_are_still_answered_and_idle_ones_hold_nothing(server, monkeypatch):
    monkeypatch.setattr(connection, "BUSY_GAP_SECONDS", 0.1)
    files = server.metric("process_open_fds")
    with ExitStack() as stack:
        devices = [stack.enter_context(Device(server.target, str(name), ["a"])) for name in range(8)]
        assert {device.decide(TASK).fallback for _ in range(3) for device in devices} == {None}
        assert streams(server, "RESOURCE_EXHAUSTED") > 0
        eventually(lambda: server.metric("process_open_fds") <= files + 1)
        assert {device.decide(TASK).fallback for device in devices} == {None}


def test_a_query_need_not_give_the_speed_of_an_edge_whose_reporter_does(server):
    request = make_request(site_id="hall", edges=[make_edge(cpu_hz=None)])
    with Reporter(server.target, "a", workers=1, site_id="hall", cpu_hz=1e10, period_seconds=60):
        eventually(lambda: server.metric("edgepick_edges", state="reporting"))
        assert server.stub.Decide(request).expected_delay_seconds == pytest.approx(0.2)
