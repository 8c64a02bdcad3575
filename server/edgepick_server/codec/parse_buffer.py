"""The fields of a query, laid out for compiled code to fill in: what each may hold, and what it holds."""

from typing import Any, NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, compiled, compiled_inline, inlined, record
from edgepick_policy.model.records import EDGE, QUERY
from edgepick_policy.query import HISTORY, MAX_EDGES, MAX_SPLITS, Limit, fields_of
from edgepick_server.codec.fields import fits
from edgepick_server.codec.proto_check import check_readable
from edgepick_server.codec.wire import DOUBLE_BYTES, read_field, write_bytes
from edgepick_server.limits import MAX_ID_BYTES

MESSAGES: tuple[Any, ...] = pb.DecideRequest, pb.Task, pb.Device, pb.Simulation, pb.Edge, pb.Split
check_readable(MESSAGES)
IN_REQUEST, IN_TASK, IN_DEVICE, IN_SIMULATION, IN_EDGE, IN_SPLIT = range(len(MESSAGES))
NONE, MISSING, MISFIT, LONG_HISTORY, BAD_LOAD, REPEATED = range(6)
NO_SPEED, MANY_EDGES, MANY_SPLITS, FEW_SLOTS, NOT_LIVE = range(6, 11)
OUTSIZED = 11  # no fault, but the query must be decided apart from its site's ledger
DEVICE_PLACE = -1  # the last of the places, so that a range from it takes in the device and then each edge

_REQUIRED = -1.0
_REQUIRED_IDS = ("device_id", "run_id", "edge_id", "name")
_NO_COLUMN = -1

_FIELD = record(
    limit=int,
    absent=float,
    column=int,  # where its value goes among the doubles of the query's record, or of an edge's
    count=int,  # how often it came
    value=float,  # an id's is its length in characters
    first=int,  # where its first tag lies
    start=int,  # and the content of its last
    end=int,
)
# What the server knows of a place where the task could run, beyond what the policy is told.
_PLACE = record(
    key=int,
    id_start=int,  # in the buffer's text
    id_end=int,
    is_in_reach=bool,
    reason=int,  # the Reason, if it is not
    # From its load reports.
    report_row=int,
    is_unheard=bool,  # neither it nor the query gives its load
    is_deaf=bool,
    # From the site's health checks.
    is_unproven=bool,
    is_failing=bool,
    is_probe=bool,
    # From the site's estimates, if the query asks for them.
    time_row=int,
    link_row=int,
    stated_cycle_seconds=float,
    cycle_seconds=float,
    up_bit_seconds=float,
    down_bit_seconds=float,
    round_trip=float,
    measured_bits=float,  # up to this size its link has the next field's rate, and then perhaps better
    measured_bit_seconds=float,
    split=int,  # the one that it is judged by
    first_part_seconds=float,  # of that, on the device
    has_doubted_run=bool,
    has_doubted_link=bool,
    needs_checking=bool,
    is_guessed=bool,
    has_guessed_link=bool,
    hoped_share=float,  # of those times, which is what the policy is told
    is_trial=bool,
)
_HEAD = record(
    site_key=int,
    run_key=int,
    model_key=int,
    is_live=bool,
    is_learned=bool,
    uses_site_edges=bool,
    reports_outcome=bool,  # it has promised to
    may_probe=bool,
    explains=bool,
    cannot_run=bool,
    attempt=int,
    draw=int,
    lag_seconds=float,  # as state/strain.py gives it
    text_length=int,
    split_starts=(int, MAX_SPLITS),  # where each one's name lies in the request
    split_ends=(int, MAX_SPLITS),
    split_keys=(int, MAX_SPLITS),
    has_reporting_edge=bool,  # in reach
    has_free_worker=bool,  # on one of those
    lost_edge_at=float,  # when one of its edges last fell silent, or was ejected for the whole site
    is_trial=bool,  # these seven are parts of the answer
    address_start=int,
    address_end=int,
    device_run_seconds=float,
    run_seconds=float,
    network_seconds=float,
    upload_seconds=float,
    problem=int,  # if there is one, the rest say where it lies
    part=int,
    number=int,
    edge=int,  # or split
    value=float,
)


class ParseBuffer(NamedTuple):
    fields: Array  # [part, field number]
    head: Array
    queries: Array  # one
    edges: Array
    places: Array  # one for each edge, and then the device's
    text: Array  # the edges' ids, and the chosen one's address
    loads: Array  # HISTORY places for each edge
    query_numbers: Array  # the same memory as `queries` and `edges`, as rows of doubles
    edge_numbers: Array


def _field_table() -> Array:
    highest = max(field.number for message in MESSAGES for field in message.DESCRIPTOR.fields)
    table = np.zeros((len(MESSAGES), highest + 1), _FIELD)
    table["column"] = _NO_COLUMN
    for row, message in zip(table[["limit", "absent", "column"]], MESSAGES, strict=True):
        for field in message.DESCRIPTOR.fields:
            if field.type == field.TYPE_STRING:
                row[field.number] = Limit.ID, _REQUIRED * (field.name in _REQUIRED_IDS), _NO_COLUMN
        offsets: Any = (EDGE if message is pb.Edge else QUERY).fields
        for name, _, _, limit, absent in fields_of(message.__name__):
            number = message.DESCRIPTOR.fields_by_name[name].number
            column = offsets[f"split_{name}" if message is pb.Split else name][1] // DOUBLE_BYTES
            row[number] = limit, _REQUIRED if absent is None else absent, column
    return table


def empty_buffer() -> ParseBuffer:
    queries, edges = np.zeros(1, QUERY), np.zeros(MAX_EDGES, EDGE)
    edges["first_load"] = HISTORY * np.arange(MAX_EDGES)
    return ParseBuffer(
        fields=_field_table(),
        head=np.zeros(1, _HEAD),
        queries=queries,
        edges=edges,
        places=np.zeros(MAX_EDGES + 1, _PLACE),
        text=np.empty((MAX_EDGES + 1) * MAX_ID_BYTES, np.uint8),
        loads=np.zeros(MAX_EDGES * HISTORY),
        query_numbers=queries.view(float),
        edge_numbers=edges.view(float).reshape(MAX_EDGES, -1),
    )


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
def read_part(fields: Array, heads: Array, part: int, data: Array, at: int, end: int, numbers: Array) -> bool:
    """Reads one message's declared fields into `numbers`, and says whether each is valid by itself."""
    missing = 0
    for field in fields[part]:
        field.count, field.value, field.start, field.end = 0, field.absent, 0, 0
        missing += field.absent == _REQUIRED
        if field.column != _NO_COLUMN:
            numbers[field.column] = field.absent
    while at < end:
        number, value, start, stop = read_field(data, at)
        field = fields[part, number]
        if field.limit == Limit.ID:
            value = count_characters(data[start:stop])
        if not fits(field.limit, value):
            return refuse(heads, MISFIT, part, number, value)
        field.first = field.first if field.count else at
        field.count, field.value, field.start, field.end = field.count + 1, value, start, stop
        missing -= field.absent == _REQUIRED
        if field.column != _NO_COLUMN:
            numbers[field.column] = value
        at = stop
    if missing:
        for number, field in enumerate(fields[part]):
            if field.absent == _REQUIRED and not field.count:
                return refuse(heads, MISSING, part, number, 0.0)
    return True


@compiled_inline
def add_text(buffer: ParseBuffer, text: Array) -> tuple[int, int]:
    """Gives where it starts and ends."""
    head = buffer.head[0]
    start, head.text_length = head.text_length, write_bytes(buffer.text, head.text_length, text)
    return start, head.text_length


@inlined
def name_of(buffer: ParseBuffer, position: int) -> Array:
    return buffer.text[buffer.places[position].id_start : buffer.places[position].id_end]


@compiled_inline
def add_edge(buffer: ParseBuffer, key: int, edge_id: Array) -> None:
    """As if the query had named it, and said no more."""
    position = buffer.queries[0].edge_count
    buffer.queries[0].edge_count += 1
    for field in buffer.fields[IN_EDGE]:
        if field.column != _NO_COLUMN:
            buffer.edge_numbers[position, field.column] = field.absent
    edge, place = buffer.edges[position], buffer.places[position]
    edge.key, edge.load_count = key, 0
    place.id_start, place.id_end = add_text(buffer, edge_id)


def edge_ids_of(buffer: ParseBuffer) -> list[str]:
    places, text = buffer.places[: buffer.queries["edge_count"][0]], buffer.text.data
    return [str(text[start:end], "utf-8") for start, end in places[["id_start", "id_end"]].tolist()]
