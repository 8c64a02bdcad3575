import asyncio
import time
from collections import Counter
from typing import NamedTuple

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_server.limits import FULL_QUEUE_BYTES
from edgepick_server.refusals import Abandoned, Exhausted
from edgepick_server.rpc import load_shedding
from edgepick_server.rpc.load_shedding import LoadShedder
from servers import make_edge, make_request, running_server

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


class Call(NamedTuple):
    name: str
    remaining: float | None = None

    def peer(self):
        return self.name

    def time_remaining(self):
        return self.remaining


@pytest.fixture
def never_idle(monkeypatch):
    """With the clocks stopped there is no gap between calls, so every call is queued."""
    monkeypatch.setattr(load_shedding, "monotonic", lambda: 0.0)
    monkeypatch.setattr(load_shedding, "thread_time", lambda: 0.0)


def queue_up(callers, message_bytes=0, cancelled=()):
    """Gives the order in which a busy server did the callers' work, and how each call ended."""
    done = []

    async def run():
        shedder = LoadShedder(Counter())
        calls = [
            asyncio.create_task(
                shedder.run(lambda name=caller.name: done.append(name), caller, message_bytes)
            )
            for caller in callers
        ]
        await asyncio.sleep(0)
        for position in cancelled:
            calls[position].cancel()
        return await asyncio.gather(*calls, return_exceptions=True)

    return done, asyncio.run(run())


def test_connections_take_turns_and_only_the_one_past_its_share_is_shed(never_idle):
    done, ends = queue_up([Call("flood")] * 6 + [Call("other")], message_bytes=FULL_QUEUE_BYTES // 4)
    assert done == ["flood", "other", "flood", "flood", "flood"]
    assert [isinstance(end, Exhausted) for end in ends] == [False] * 4 + [True] * 2 + [False]


def test_work_whose_caller_has_gone_is_skipped(never_idle):
    done, ends = queue_up([Call("late", remaining=0), Call("left"), Call("waiting", 5)], cancelled=[1])
    assert done == ["waiting"]
    assert isinstance(ends[0], Abandoned)
