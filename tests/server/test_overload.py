import asyncio
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import NamedTuple

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from edgepick.serving.tokens import Grant
from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.transport.grpc_errors import ErrorTranslator
from edgepick_client.transport.interface import Cause
from edgepick_server.auth.access import Caller
from edgepick_server.limits import FULL_QUEUE_BYTES, MAX_QUEUE_BYTES
from edgepick_server.refusals import Abandoned, Exhausted
from edgepick_server.rpc import load_shedding
from edgepick_server.rpc.load_shedding import LoadShedder
from edgepick_server.rpc.parties import NEWCOMERS, party_of
from edgepick_server.slices import whole
from edgepick_server.state.server_state import State
from servers import HANG_SECONDS, InProcess, make_edge, make_request, report, running_server, wait_until

OWN_CONNECTION = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


def test_a_flood_is_shed_while_other_clients_and_health_checks_are_answered():
    request = make_request(task_id="", edges=[make_edge(name) for name in "abcdefghijkl"])
    batch = pb.BatchDecideRequest(requests=[request] * 256)
    with running_server("default") as server, grpc.insecure_channel(server.target, OWN_CONNECTION) as channel:
        flooder, health = OffloadingServiceStub(channel), health_pb2_grpc.HealthStub(server.channel)
        flood = [flooder.BatchDecide.future(batch) for _ in range(400)]
        while not all(call.done() for call in flood):
            assert server.stub.Decide(request).placement
            assert (
                health.Check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
            )
            time.sleep(0.02)
        codes = Counter(call.code().name for call in flood)
        assert set(codes) == {"OK", "RESOURCE_EXHAUSTED"}
        assert server.metric("edgepick_shed_total", reason="overload") == codes["RESOURCE_EXHAUSTED"]
        assert flooder.Decide(request).placement


@contextmanager
def own_stub(server):
    with grpc.insecure_channel(server.target, OWN_CONNECTION) as channel:
        yield OffloadingServiceStub(channel)


@contextmanager
def stopped(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def burst(server, connections, calls_each):
    """Single calls, which reach the server at once."""
    with ExitStack() as stack:
        stubs = [stack.enter_context(own_stub(server)) for _ in range(connections)]
        for stub in stubs:
            stub.Decide(make_request())
        with stopped(server):
            calls = [stub.Decide.future(make_request()) for stub in stubs for _ in range(calls_each)]
        yield calls


def test_a_burst_of_a_few_hundred_calls_is_answered(greedy):
    with burst(greedy, 4, 125) as calls:
        assert {call.code().name for call in calls} == {"OK"}


def test_the_surplus_of_single_calls_is_refused_as_overload_and_load_reports_are_not(greedy):
    with burst(greedy, 8, 500) as calls:
        reports = [greedy.stub.ReportLoad.future(report("reporting")) for _ in range(100)]
        assert {call.code().name for call in reports} == {"OK"}
        errors = ErrorTranslator(None, uses_tls=False)
        assert {errors.translate(call).cause for call in calls if call.exception()} == {Cause.OVERLOADED}


def test_a_call_that_the_client_itself_cancels_is_no_overload(greedy):
    requests = SimpleQueue()
    with own_stub(greedy) as stub:
        cancelled, closed = (stub.StreamDecide(iter(requests.get, None)) for _ in range(2))
        cancelled.cancel()
    for call in (cancelled, closed):
        requests.put(None)
        assert ErrorTranslator(None, uses_tls=False).translate(call).cause is Cause.OTHER


def test_a_stopped_server_counts_the_time_as_busy_and_takes_no_edge_for_silent_at_once():
    with running_server("greedy") as server:
        server.stub.ReportLoad(report(period_seconds=0.1))
        wait_until(lambda: server.metric("edgepick_busy_seconds_total") > 0)
        with stopped(server):
            time.sleep(1.2)
        assert server.stub.Decide(make_request()).edge_id == "a"
        assert server.stub.ListEdges(pb.ListEdgesRequest(device_id="device")).edges
        assert server.metric("edgepick_edges", state="silent") == 0
        wait_until(lambda: server.metric("edgepick_busy_seconds_total") >= 1.2)
        wait_until(lambda: not server.stub.Decide(make_request()).edge_id)


def test_a_site_that_holds_every_stream_gives_up_half_to_another_but_none_to_new_names():
    requests = []

    def open_stream(site):
        requests.append(SimpleQueue())
        metadata = [("edgepick-site", site)]
        call = server.stub.StreamDecide(iter(requests[-1].get, None), HANG_SECONDS, metadata)
        requests[-1].put(make_request(site_id=site))
        with suppress(grpc.RpcError):
            next(call)
        return call

    def count_open(calls):
        return sum(not call.done() for call in calls)

    with running_server("greedy", "--max-streams=6") as server:
        for pause in (1.05, 0):
            for site in ("greedy", "quiet"):
                server.stub.Decide(make_request(site_id=site))
            time.sleep(pause)
        greedy = [open_stream("greedy") for _ in range(6)]
        quiet = [open_stream("quiet") for _ in range(6)]
        wait_until(lambda: (count_open(greedy), count_open(quiet)) == (3, 3))
        new = [open_stream(f"new-{number}") for number in range(6)]
        wait_until(lambda: [*map(count_open, (greedy, quiet, new))] == [2, 2, 2])
        assert {call.code().name for call in greedy + new if call.done()} == {"RESOURCE_EXHAUSTED"}
        for each in requests:
            each.put(None)


def test_a_call_is_charged_to_its_token_or_else_to_an_established_site_that_it_names():
    server, name = InProcess(), "é" * 200
    for now in (0, 2):
        server.decide(make_request(site_id=name), now)
        server.decide(make_request(site_id="new"), now=2)

    def party(message, caller=Caller(), **options):  # noqa: B008
        return party_of(server.state.sites, caller, message.SerializeToString(), **options)

    known, new = make_request(site_id=name), make_request(site_id="new")
    assert party(known) == party(pb.ReportOutcomesRequest(site_id=name)) == name
    assert party(pb.BatchDecideRequest(requests=[known, new]), is_batch=True) == name
    assert party(new, Caller(site_id=name)) == name
    assert party(known, Caller(Grant("", "device", "granted"), name)) == "granted"
    assert party(new) is party(make_request()) is party(known, Caller(site_id="other")) is NEWCOMERS
    for junk in (b"", b"\x0a", b"\x0a" + b"\xff" * 9, b"\x0a\x7f\xff"):
        assert party_of(server.state.sites, Caller(), junk, is_batch=True) is NEWCOMERS


def test_long_batches_and_lists_of_outcomes_pause_and_keep_their_order():
    server, names = InProcess(), [str(number) for number in range(200)]
    batch = pb.BatchDecideRequest(requests=[make_request(task_id=name) for name in names])
    work = server.decider.decide_in_slices(batch, Caller())
    next(work)
    assert server.metrics.tally["serial"] == 64
    server.decide(make_request(site_id="passing"))
    assert [each.decision.task_id for each in pb.BatchDecideResponse.FromString(whole(work)).results] == names

    outcomes = pb.ReportOutcomesRequest(outcomes=[pb.Outcome(task_id=name) for name in names])
    work = server.feedback.report_in_slices(outcomes, Caller())
    next(work)
    assert server.metrics.refused_outcomes == 64
    assert whole(work).errors[199].field.startswith("outcomes[199].")


class Call(NamedTuple):
    site: str
    connection: str = ""
    size: int = 0
    slices: int = 1
    remaining: float | None = None

    def peer(self):
        return self.connection

    def time_remaining(self):
        return self.remaining


@pytest.fixture
def never_idle(monkeypatch):
    """With the clocks stopped there is no gap between calls, so every call is queued. A turn is one slice."""
    monkeypatch.setattr(load_shedding, "monotonic", lambda: 0.0)
    monkeypatch.setattr(load_shedding, "thread_time", lambda: 0.0)
    monkeypatch.setattr(load_shedding, "_TURN_SECONDS", 0.0)


def queue_up(callers, cancelled=()):
    """Gives the order in which a busy server did the callers' slices, and how each call ended."""
    done = []

    def work(caller):
        for number in range(caller.slices):
            if number:
                yield
            done.append(caller)
        return b""

    async def run():
        shedder = LoadShedder(Counter())
        calls = [
            asyncio.create_task(shedder.run(work(each), each, each.size, lambda site=each.site: site))
            for each in callers
        ]
        await asyncio.sleep(0)
        for position in cancelled:
            calls[position].cancel()
        return await asyncio.gather(*calls, return_exceptions=True)

    return done, asyncio.run(run())


def test_sites_take_turns_and_only_the_one_past_its_share_is_shed_however_many_its_connections(never_idle):
    size = FULL_QUEUE_BYTES // 4
    done, ends = queue_up([*(Call("flood", str(n), size) for n in range(32)), Call("quiet", size=size)])
    assert [each.site for each in done] == ["flood", "quiet", "flood", "flood", "flood"]
    assert [isinstance(end, Exhausted) for end in ends] == [False] * 4 + [True] * 28 + [False]


@pytest.mark.parametrize("small", [Call("other"), Call("site", "another connection"), Call("site")])
def test_a_small_call_passes_a_long_one(never_idle, small):
    long = Call("site", size=FULL_QUEUE_BYTES, slices=3)
    assert queue_up([long, small])[0] == [long, small, long, long]


def test_small_calls_on_many_connections_leave_room_for_another_sites_batch(never_idle):
    _, ends = queue_up([*(Call("flood", str(n)) for n in range(2000)), Call("quiet", size=100_000)])
    assert isinstance(ends[-2], Exhausted)
    assert ends[-1] == b""


def test_a_full_queue_still_takes_the_calls_of_a_site_below_its_share(never_idle):
    floods = [Call(site, str(n)) for n in range(600) for site in "ab"]
    _, ends = queue_up([*floods, Call("quiet", size=20_000), Call("quiet"), Call("quiet"), Call("a", "new")])
    assert [isinstance(end, Exhausted) for end in ends[-5:]] == [True, False, False, False, True]


@pytest.mark.parametrize("size", [20_000, 200_000, FULL_QUEUE_BYTES])
def test_what_many_sites_have_waiting_is_bounded(never_idle, size):
    done, _ = queue_up([Call(str(n), size=size) for n in range(1000) for _ in range(3)])
    assert 0.75 < len(done) * size / MAX_QUEUE_BYTES < 2.25


def test_only_the_site_that_was_shed_is_under_strain(never_idle):
    async def run():
        shedder, state, call = LoadShedder(Counter()), State(), Call("flood")
        ticked = asyncio.Queue()
        state.strain.tick = lambda now, busy_seconds, sites: ticked.put_nowait(set(sites))
        calls = [
            shedder.run(work(), call, FULL_QUEUE_BYTES, lambda site=site: site)
            for site in ("flood", "flood", "quiet")
        ]
        await asyncio.gather(*calls, return_exceptions=True)
        ticking = asyncio.create_task(shedder.report_strain(state))
        assert [await ticked.get(), await ticked.get()] == [{"flood"}, set()]
        ticking.cancel()

    def work():
        yield
        return b""

    asyncio.run(run())


def test_work_whose_caller_has_gone_is_skipped(never_idle):
    done, ends = queue_up([Call("late", remaining=0), Call("left"), Call("waiting", remaining=5)], [1])
    assert [each.site for each in done] == ["waiting"]
    assert isinstance(ends[0], Abandoned)
