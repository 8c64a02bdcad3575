"""The lines of the decision log. docs/decision-log.md describes them, and `edgepick calibrate` reads them."""

from collections.abc import Sequence
from typing import Any

import orjson
from google.protobuf.message import Message

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, Edge

FORMAT_VERSION = 1
_PLACEMENTS = {pb.PLACEMENT_LOCAL: "local", pb.PLACEMENT_EDGE: "edge", pb.PLACEMENT_NONE: "none"}


def decision_line(time: float, request_bytes: bytes, response_bytes: bytes, edges: Sequence[Edge]) -> bytes:
    request = pb.DecideRequest.FromString(request_bytes)
    response = pb.DecideResponse.FromString(response_bytes)
    task, device = request.task, request.device
    # Spelled out, as protobuf's own conversion to JSON takes over ten times as long.
    return _line(
        "decision",
        time,
        site_id=request.site_id,
        device_id=request.device_id,
        task_id=request.task_id,
        decision_id=response.decision_id,
        placement=_PLACEMENTS.get(response.placement),
        edge_id=response.edge_id,
        expected_delay_seconds=response.expected_delay_seconds,
        policy_version=response.policy_version,
        task={
            "kind": task.kind,
            "size_bits": task.size_bits,
            "cycles": task.cycles,
            "deadline_seconds": task.deadline_seconds,
            "result_bits": task.result_bits,
        },
        device={
            "cpu_hz": device.cpu_hz,
            "compute_wait_seconds": device.compute_wait_seconds,
            "uplink_wait_seconds": device.uplink_wait_seconds,
            "cannot_run": device.cannot_run,
        },
        edges=[edge._asdict() for edge in edges],
        load_period_seconds=request.load_period_seconds or DEFAULT_LOAD_PERIOD_SECONDS,
        simulation=request.simulation if request.HasField("simulation") else None,
    )


def refusal_line(time: float, request_bytes: bytes | None, error_bytes: bytes) -> bytes:
    error = pb.Error.FromString(error_bytes)
    return _line(
        "refusal",
        time,
        code=error.code,
        message=error.message,
        field=error.field,
        task_id=error.task_id,
        query=None if request_bytes is None else pb.DecideRequest.FromString(request_bytes),
    )


def outcome_line(time: float, site_id: str, outcome_bytes: bytes) -> bytes:
    outcome = pb.Outcome.FromString(outcome_bytes)
    has = outcome.HasField
    return _line(
        "outcome",
        time,
        site_id=site_id,
        device_id=outcome.device_id,
        task_id=outcome.task_id,
        decision_id=outcome.decision_id,
        placement=_PLACEMENTS.get(outcome.placement),
        edge_id=outcome.edge_id,
        delay_seconds=outcome.delay_seconds,
        failed=outcome.failed,
        deadline_seconds=outcome.deadline_seconds if has("deadline_seconds") else None,
        run_seconds=outcome.run_seconds if has("run_seconds") else None,
        network_seconds=outcome.network_seconds if has("network_seconds") else None,
    )


def _line(kind: str, time: float, **fields: Any) -> bytes:
    """NaN and infinity, which JSON lacks, become null."""
    record = {"version": FORMAT_VERSION, "type": kind, "time": time, **fields}
    return orjson.dumps(record, _plain, orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Any) -> Any:
    if isinstance(value, Message):
        return {field.name: content for field, content in value.ListFields()}
    return list(value)
