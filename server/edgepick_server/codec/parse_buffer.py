"""The fields of a query, laid out for compiled code to fill in: what each may hold, and what it holds."""

from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, compiled, compiled_inline
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY, MAX_EDGES
from edgepick_policy.records import EDGE, QUERY, record
from edgepick_server.codec.fields import AMOUNT, ANY, ID, POSITIVE, RATE, SHARING, WORKERS, fits
from edgepick_server.codec.wire import read_field

MESSAGES: tuple[Any, ...] = pb.DecideRequest, pb.Task, pb.Device, pb.Simulation, pb.Edge
IN_REQUEST, IN_TASK, IN_DEVICE, IN_SIMULATION, IN_EDGE = range(len(MESSAGES))
NONE, MISSING, MISFIT, LONG_HISTORY, BAD_LOAD, REPEATED, NO_SPEED, MANY_EDGES, FEW_SLOTS = range(9)

_REQUIRED = -1.0
# Each field's kind, and its value if absent. Numbers that are not listed are amounts, and 0 if absent.
_RULES = {
    "device_id": (ID, _REQUIRED),
    "load_period_seconds": (POSITIVE, DEFAULT_LOAD_PERIOD_SECONDS),
    "size_bits": (AMOUNT, _REQUIRED),
    "cycles": (AMOUNT, _REQUIRED),
    "deadline_seconds": (POSITIVE, _REQUIRED),
    "run_id": (ID, _REQUIRED),
    "slot_seconds": (POSITIVE, 0.0),
    "edge_id": (ID, _REQUIRED),
    "uplink_bits_per_second": (RATE, _REQUIRED),
    "downlink_bits_per_second": (RATE, inf),
    "workers": (WORKERS, 0.0),
    "sharing": (SHARING, 0.0),
    "cpu_hz": (POSITIVE, 0.0),
    "load_history": (ANY, 0.0),
    "queued_seconds": (AMOUNT, nan),
    "load_age_seconds": (AMOUNT, nan),
}

_FIELD = record(
    kind=int,
    absent=float,
    count=int,  # how often it came
    value=float,  # an id's is its length in characters
    first=int,  # where its first tag lies
    start=int,  # and the content of its last
    end=int,
)
_EDGE_EXTRAS = record(id_start=int, id_end=int, sharing=int)
_HEAD = record(
    site_key=int,
    run_key=int,
    is_live=bool,
    problem=int,  # if there is one, the rest say where it lies
    part=int,
    number=int,
    edge=int,
    value=float,
)


class Form(NamedTuple):
    fields: Array  # [part, field number]
    head: Array
    queries: Array  # one
    edges: Array
    edge_extras: Array
    loads: Array  # HISTORY places for each edge


def empty_form() -> Form:
    highest = max(field.number for message in MESSAGES for field in message.DESCRIPTOR.fields)
    fields = np.zeros((len(MESSAGES), highest + 1), _FIELD)
    for part, message in enumerate(MESSAGES):
        for field in message.DESCRIPTOR.fields:
            kind = {field.TYPE_DOUBLE: AMOUNT, field.TYPE_STRING: ID}.get(field.type, ANY)
            fields[["kind", "absent"]][part, field.number] = _RULES.get(field.name, (kind, 0.0))
    fields["kind"][IN_DEVICE, pb.Device.CPU_HZ_FIELD_NUMBER] = AMOUNT  # 0 will do with cannot_run
    edges, extras = np.zeros(MAX_EDGES, EDGE), np.zeros(MAX_EDGES, _EDGE_EXTRAS)
    edges["first_load"] = HISTORY * np.arange(MAX_EDGES)
    return Form(fields, np.zeros(1, _HEAD), np.zeros(1, QUERY), edges, extras, np.zeros(MAX_EDGES * HISTORY))


@compiled
def refuse(heads: Array, problem: int, part: int, number: int, value: float) -> bool:
    """Notes the problem, and gives False."""
    heads[0].problem, heads[0].part, heads[0].number, heads[0].value = problem, part, number, value
    return False


@compiled_inline
def count_characters(text: Array) -> float:
    count = 0
    for byte in text:
        count += byte & 0xC0 != 0x80  # all but UTF-8's continuation bytes
    return float(count)


@compiled
def read_part(fields: Array, heads: Array, part: int, data: Array, at: int, end: int) -> bool:
    """Fills in the fields of one message, and says whether each is valid by itself."""
    for field in fields[part]:
        field.count, field.value, field.start, field.end = 0, field.absent, 0, 0
    while at < end:
        number, value, start, stop = read_field(data, at)
        field = fields[part, number]
        if field.kind == ID:
            value = count_characters(data[start:stop])
        if not fits(field.kind, value):
            return refuse(heads, MISFIT, part, number, value)
        field.first = field.first if field.count else at
        field.count, field.value, field.start, field.end = field.count + 1, value, start, stop
        at = stop
    for number in range(fields.shape[1]):
        if fields[part, number].absent == _REQUIRED and not fields[part, number].count:
            return refuse(heads, MISSING, part, number, 0.0)
    return True
