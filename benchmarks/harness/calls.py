"""The ways to ask for a decision. Messages stay as bytes, and are checked once the timing is over."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.harness.queries import Queries
from edgepick.v1 import offloading_pb2 as pb

_SERVICE = "/edgepick.v1.OffloadingService/"


class Call(NamedTuple):
    method: str
    message: Callable[[], bytes]
    # Raises unless a reply answers its message. Says of each decision whether it offloads.
    check: Callable[[bytes, bytes], list[bool]]
    streams: bool = False
    pace: Callable[[float], None] = lambda per_second: None  # is told the rate of decisions to expect


def unary(queries: Queries, *, idle: bool = False) -> Call:
    def check(message: bytes, reply: bytes) -> list[bool]:
        return [_offloads(pb.DecideRequest.FromString(message), pb.DecideResponse.FromString(reply), idle)]

    return Call(_SERVICE + "Decide", queries.one, check, pace=queries.pace)


def stream(queries: Queries, *, idle: bool = False) -> Call:
    def check(message: bytes, reply: bytes) -> list[bool]:
        return [
            _result_offloads(pb.DecideRequest.FromString(message), pb.DecideResult.FromString(reply), idle)
        ]

    return Call(_SERVICE + "StreamDecide", queries.one, check, streams=True, pace=queries.pace)


def batch(queries: Queries, size: int = 64, *, idle: bool = False) -> Call:
    def check(message: bytes, reply: bytes) -> list[bool]:
        requests = pb.BatchDecideRequest.FromString(message).requests
        results = pb.BatchDecideResponse.FromString(reply).results
        return [_result_offloads(*pair, idle) for pair in zip(requests, results, strict=True)]

    return Call(_SERVICE + "BatchDecide", lambda: queries.batch(size), check, pace=queries.pace)


def load_report(site_id: str) -> Call:
    report = pb.ReportLoadRequest(site_id=site_id, edge_id="edge-0", load=1)
    return Call(_SERVICE + "ReportLoad", report.SerializeToString, lambda message, reply: [])


def _result_offloads(request: pb.DecideRequest, result: pb.DecideResult, idle: bool) -> bool:
    if result.HasField("error"):
        raise RuntimeError(f"a query was refused: {result.error}")
    return _offloads(request, result.decision, idle)


def _offloads(request: pb.DecideRequest, decision: pb.DecideResponse, idle: bool) -> bool:
    offloads = decision.placement == pb.PLACEMENT_EDGE
    if offloads:
        is_place = any(edge.edge_id == decision.edge_id for edge in request.edges)
    else:
        is_place = decision.placement == pb.PLACEMENT_LOCAL
    is_real = decision.task_id == request.task_id and decision.decision_id and decision.expected_delay_seconds
    if not (is_place and (is_real or idle)):
        raise RuntimeError(f"this is no decision for task {request.task_id}: {decision}")
    return offloads
