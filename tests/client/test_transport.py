"""Devices and edges on a transport that is not gRPC, and whose calls a test can count and hold up."""

import ast
import asyncio
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from queue import SimpleQueue
from threading import Event

import pytest

import edgepick_client
from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, Device, Reporter, Task
from edgepick_client.device.connection import MAX_WAITING_OUTCOMES, Connection
from edgepick_client.transport.interface import CallError, Cause
from scripted_service import eventually

TASK = Task("detect", 1e6, deadline_seconds=60, budget_seconds=60)


class InMemory:
    """A dialer and its channel, to a service that sends every task to edge "a"."""

    target = "memory"

    def __init__(self):
        self.queries, self.outcomes, self.reports = [], [], []
        self.lists, self.batch_times = [], []
        self.down = False
        self.list_error = self.report_error = None
        self.thawed = Event()  # calls wait for it, whatever their time-out
        self.thawed.set()

    def dial(self):
        return self

    def probe(self, timeout_seconds):
        self.thawed.wait()
        if self.down:
            raise CallError(Cause.UNREACHABLE, "down", "as scripted")

    def decide(self, request, timeout_seconds=None):
        self.queries.append(request)
        self.probe(timeout_seconds)
        return pb.DecideResponse(placement=pb.PLACEMENT_EDGE, edge_id="a")

    def report_outcomes(self, request, timeout_seconds):
        self.batch_times.append(time.monotonic())
        if self.report_error:
            raise self.report_error
        self.outcomes += request.outcomes
        return pb.ReportOutcomesResponse()

    def list_edges(self, request, timeout_seconds):
        self.lists.append(request)
        if self.list_error:
            raise self.list_error
        return pb.ListEdgesResponse(
            edges=[
                pb.SiteEdge(
                    edge_id="a",
                    workers=1,
                    takes_all_kinds=True,
                    kinds=[pb.KindOnEdge(taken=True) for _ in request.kinds],
                )
            ]
        )

    def report_load(self, request, timeout_seconds):
        self.reports.append(request)
        self.probe(timeout_seconds)

    def open_stream(self):
        return InMemoryStream(self)

    def close(self):
        pass


class InMemoryStream:
    def __init__(self, channel):
        self._channel, self._requests = channel, SimpleQueue()

    def send(self, request):
        self._requests.put(request)

    def receive(self):
        request = self._requests.get()
        return None if request is None else self._channel.decide(request)

    def end(self):
        self._requests.put(None)


@pytest.fixture
def transport(monkeypatch):
    transport = InMemory()
    for module in ("device.core", "edge.load_sender"):
        monkeypatch.setattr(f"edgepick_client.{module}.make_dialer", lambda *_: transport)
    return transport


def imports_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def test_only_the_transport_and_the_proxies_import_grpc():
    sdk = Path(edgepick_client.__file__).parent
    users = {path.parent for path in sdk.rglob("*.py") if any("grpc" in name for name in imports_in(path))}
    assert users == {sdk / "transport", sdk / "http"}  # the proxies carry the user's own gRPC calls


def test_a_device_and_an_edge_work_on_another_transport(transport):
    with Reporter("", "a", workers=1), Device("", "robot", ["a"]) as device:
        results = [device.run(TASK, remote=str) for _ in range(3)]
    assert [(result.value, result.decision.fallback) for result in results] == [("a", None)] * 3
    assert len(transport.outcomes) == 3
    assert transport.reports[-1].draining


@pytest.mark.parametrize(
    ("make_device", "finish"),
    [(Device, lambda value: value), (AsyncDevice, asyncio.run)],
    ids=["blocking", "asyncio"],
)
def test_one_task_waits_out_its_budget_for_a_frozen_service_and_the_rest_do_not_wait(
    transport, clock, monkeypatch, make_device, finish
):
    def wait_out(_, until):
        clock.now = until

    async def wait_out_async(_, until):
        clock.now = until

    monkeypatch.setattr("edgepick_client.device.device.wait", wait_out)
    monkeypatch.setattr("edgepick_client.device.device.wait_async", wait_out_async)
    transport.thawed.clear()
    device = make_device("", "robot", ["a"])
    decisions = [finish(device.decide(Task("detect", 1e6, deadline_seconds=2))) for _ in range(5)]
    transport.thawed.set()
    finish(device.close())

    assert {decision.fallback for decision in decisions} == {"slow"}
    assert [decision.waited_seconds for decision in decisions] == pytest.approx([0.2, 0, 0, 0, 0])


def test_a_service_that_is_down_is_probed_less_and_less_often_but_never_over_1_5_s_apart(
    transport, monkeypatch
):
    pauses = []

    def sleep(_, seconds):
        pauses.append(seconds)
        if len(pauses) == 20:
            transport.down = False
        elif len(pauses) > 20:
            time.sleep(0.01)  # the service is back, and the thread must not spin

    monkeypatch.setattr(Connection, "_sleep", sleep)
    transport.down = True
    with Device("", "robot", ["a"]) as device:
        eventually(lambda: len(pauses) > 20)
        assert device.decide(TASK).fallback is None
    assert pauses[0] < 0.1 < min(pauses[10:20]) <= max(pauses) <= 1.5


def test_tasks_do_not_wait_for_a_load_report(transport):
    transport.thawed.clear()
    with Reporter("", "a", workers=1) as edge:
        eventually(lambda: transport.reports)
        results = [edge.wrap(abs)(-1) for _ in range(3)]
        transport.thawed.set()
    assert results == [1, 1, 1]


class Listener:
    """A directory that wants a list whenever it has no response."""

    def __init__(self):
        self.response = None

    def wanted(self, now):
        return None if self.response else pb.ListEdgesRequest(device_id="robot")

    def take(self, request, response, now):
        self.response = response


@pytest.fixture
def directory():
    return Listener()


@pytest.fixture
def connection(transport, directory, monkeypatch):
    """It has made its first turn, and makes another only when it is woken."""
    monkeypatch.setattr("edgepick_client.device.connection._REPORT_PERIOD_SECONDS", 600)
    with closing(Connection(transport, "", directory)) as connection:
        eventually(lambda: directory.response)
        yield connection


def fail_a_query(connection):
    assert connection.collect(CallError(Cause.UNREACHABLE, "down", "as scripted"), 0, 1) == "down"


def test_an_urgent_outcome_goes_at_once_and_takes_the_others_with_their_ages(transport, connection):
    connection.report(pb.Outcome(task_id="usual"))
    time.sleep(0.1)
    assert not transport.outcomes
    connection.report(pb.Outcome(task_id="urgent"), urgent=True)
    usual, urgent = eventually(lambda: transport.outcomes)
    assert (usual.task_id, urgent.task_id) == ("usual", "urgent")
    assert usual.age_seconds - urgent.age_seconds >= 0.1


def test_a_burst_of_urgent_outcomes_shares_calls(transport, connection):
    for _ in range(100):
        connection.report(pb.Outcome(), urgent=True)
        time.sleep(0.001)
    eventually(lambda: len(transport.outcomes) == 100)
    assert min(later - earlier for earlier, later in pairwise(transport.batch_times)) >= 0.019


def test_the_backlog_goes_as_soon_as_the_service_is_back(transport, connection):
    transport.down = True
    fail_a_query(connection)
    connection.report(pb.Outcome(), urgent=True)
    time.sleep(0.1)
    assert not transport.outcomes
    transport.down = False
    assert eventually(lambda: transport.outcomes)[0].age_seconds >= 0.1


@pytest.mark.parametrize("cause", [Cause.OTHER, Cause.TIMED_OUT, Cause.UNREACHABLE])
def test_a_list_that_fails_is_no_outage_and_is_not_asked_for_again_at_once(
    transport, connection, directory, monkeypatch, cause
):
    monkeypatch.setattr("edgepick_client.device.connection._LIST_RETRY_SECONDS", 600)
    transport.list_error, directory.response = CallError(cause, "failed", "as scripted"), None
    for sent in range(1, 4):
        connection.report(pb.Outcome(), urgent=True)
        eventually(lambda sent=sent: len(transport.outcomes) == sent)
    assert len(transport.lists) == 2
    assert connection.ask(pb.DecideRequest(), 60, time.monotonic() + 60).result().edge_id == "a"


@pytest.mark.parametrize("fault", ["down", "overloaded"])
@pytest.mark.parametrize("count", [3, MAX_WAITING_OUTCOMES + 3])
def test_closing_counts_and_logs_the_outcomes_that_it_cannot_send(
    transport, connection, caplog, fault, count
):
    if fault == "down":
        transport.down = True
        fail_a_query(connection)
    else:
        transport.report_error = CallError(Cause.OVERLOADED, "busy", "as scripted")
    for _ in range(count):
        connection.report(pb.Outcome())
    connection.close()
    connection.close()
    assert (transport.outcomes, connection.lost_outcomes) == ([], count)
    assert caplog.text.count(f"({count} lost in all)") == 1


def test_the_outcome_of_a_task_that_outlives_its_device_is_counted_as_lost(transport, caplog):
    device = Device("", "robot", ["a"])
    device.run(TASK, remote=str)
    device.run(TASK, remote=lambda _: device.close())
    assert (len(transport.outcomes), device.lost_outcomes) == (1, 1)
    assert "(1 lost in all)" in caplog.text
