"""Writes a DecideResponse, and wraps it for a stream or a batch."""

import secrets
from typing import NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, compiled, compiled_inline
from edgepick_policy.model.placement import WHOLE, Place, Reason, is_set_aside
from edgepick_server.codec import proto_check
from edgepick_server.codec.parse_buffer import IN_REQUEST, ParseBuffer, name_of
from edgepick_server.codec.requests import REQUEST
from edgepick_server.codec.wire import (
    SIZED,
    VARINT,
    field_numbers,
    size_with_head,
    write_bytes,
    write_double,
    write_head,
    write_text,
)

RESPONSE, RESULT, BATCH = map(field_numbers, (pb.DecideResponse, pb.DecideResult, pb.BatchDecideResponse))
proto_check.check_writable(
    pb.DecideResponse,
    placement=proto_check.ENUM,
    reason=proto_check.ENUM,
    set_aside=proto_check.BOOL,
    trial=proto_check.BOOL,
    **dict.fromkeys(
        ("expected_delay_seconds", "run_seconds", "device_run_seconds", "network_seconds", "upload_seconds"),
        proto_check.DOUBLE,
    ),
    **dict.fromkeys(
        ("edge_id", "split", "edge_address", "task_id", "decision_id", "policy_version"), proto_check.STRING
    ),
)
proto_check.check_writable(pb.DecideResult, decision=proto_check.MESSAGE)
proto_check.check_writable(pb.BatchDecideResponse, results=proto_check.MESSAGE)
UNARY, STREAMED, BATCHED = range(3)
_SERIAL_DIGITS, _ZERO = 14, ord("0")


class Stamp(NamedTuple):
    decision_id: Array  # the latest
    policy_version: Array


class DecisionIds:
    """Each is a prefix, which tells servers and restarts apart, and a serial number."""

    def __init__(self) -> None:
        self._prefix = secrets.token_hex(8)
        self.latest = np.array(bytearray(f"{self._prefix}-{0:0{_SERIAL_DIGITS}}".encode()))

    def serial_of(self, decision_id: str) -> int:
        """0 if it is not one of this server's."""
        prefix, _, serial = decision_id.partition("-")
        is_ours = prefix == self._prefix and len(serial) == _SERIAL_DIGITS and serial.isdecimal()
        return int(serial) if is_ours else 0


@compiled_inline
def write_response(out: Array, at: int, buffer: ParseBuffer, data: Array, stamp: Stamp, serial: int) -> int:
    head, query, task_id = buffer.head[0], buffer.queries[0], buffer.fields[IN_REQUEST, REQUEST.task_id]
    at = write_head(out, at, RESPONSE.placement, VARINT, query.placement.kind)
    if query.placement.kind == Place.EDGE:
        at = write_text(out, at, RESPONSE.edge_id, name_of(buffer, query.placement.edge))
    if query.placement.split != WHOLE:
        split = query.placement.split
        at = write_text(out, at, RESPONSE.split, data[head.split_starts[split] : head.split_ends[split]])
    if head.address_end > head.address_start:
        at = write_text(out, at, RESPONSE.edge_address, buffer.text[head.address_start : head.address_end])
    if head.is_trial:
        at = write_head(out, at, RESPONSE.trial, VARINT, 1)
    if head.is_learned:
        at = write_double(out, at, RESPONSE.run_seconds, head.run_seconds)
        at = write_double(out, at, RESPONSE.network_seconds, head.network_seconds)
        at = write_double(out, at, RESPONSE.upload_seconds, head.upload_seconds)
        if head.device_run_seconds:
            at = write_double(out, at, RESPONSE.device_run_seconds, head.device_run_seconds)
    if query.placement.reason != Reason.NONE:
        at = write_head(out, at, RESPONSE.reason, VARINT, query.placement.reason)
    if is_set_aside(query.placement):
        at = write_head(out, at, RESPONSE.set_aside, VARINT, 1)
    at = write_double(out, at, RESPONSE.expected_delay_seconds, query.expected_delay_seconds)
    at = write_text(out, at, RESPONSE.task_id, data[task_id.start : task_id.end])
    for place in range(1, _SERIAL_DIGITS + 1):
        stamp.decision_id[-place], serial = _ZERO + serial % 10, serial // 10
    at = write_text(out, at, RESPONSE.decision_id, stamp.decision_id)
    return write_text(out, at, RESPONSE.policy_version, stamp.policy_version)


@compiled
def write_wrapped(out: Array, at: int, call: int, response: Array) -> int:
    if call == BATCHED:
        at = write_head(out, at, BATCH.results, SIZED, size_with_head(len(response)))
    if call != UNARY:
        at = write_head(out, at, RESULT.decision, SIZED, len(response))
    return write_bytes(out, at, response)
