"""Checks a DecideRequest and turns it into the policy's records. All the code behind this trusts them."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.jit.draws import key_of_bytes
from edgepick_policy.model.records import NO_AIR, air_key
from edgepick_policy.model.time import deadline_ticks
from edgepick_policy.query import HISTORY, MAX_EDGES, MAX_SPLITS, Limit
from edgepick_server.codec.fields import fits, misfit
from edgepick_server.codec.parse_buffer import (
    BAD_LOAD,
    FEW_SLOTS,
    IN_DEVICE,
    IN_EDGE,
    IN_REQUEST,
    IN_SIMULATION,
    IN_SPLIT,
    IN_TASK,
    LONG_HISTORY,
    MANY_EDGES,
    MANY_SPLITS,
    MESSAGES,
    MISFIT,
    MISSING,
    NO_SPEED,
    NONE,
    NOT_LIVE,
    REPEATED,
    ParseBuffer,
    add_text,
    read_part,
    refuse,
)
from edgepick_server.codec.wire import DOUBLE_BYTES, field_numbers, read_double, read_field
from edgepick_server.limits import MAX_HISTORY, MIN_DEADLINE_SLOTS
from edgepick_server.refusals import BadRequest

REQUEST, TASK, DEVICE, SIMULATION, EDGE, SPLIT = map(field_numbers, MESSAGES)


@compiled_inline
def key_of(data: Array, field: Record) -> int:
    return key_of_bytes(data, field.start, field.end)


@compiled_inline
def read_inner(buffer: ParseBuffer, data: Array, part: int, number: int) -> bool:
    outer = buffer.fields[IN_REQUEST, number]
    return read_part(buffer.fields, buffer.head, part, data, outer.start, outer.end, buffer.query_numbers)


@compiled_inline
def read_wishes(buffer: ParseBuffer) -> bool:
    head, request = buffer.head[0], buffer.fields[IN_REQUEST]
    head.uses_site_edges, head.attempt = (
        request[REQUEST.site_edges].value != 0,
        request[REQUEST.attempt].value,
    )
    head.is_learned = head.uses_site_edges or request[REQUEST.learned_times].value != 0
    head.explains = request[REQUEST.explain].value != 0
    has_no_outcome = request[REQUEST.no_outcome].value != 0
    head.reports_outcome = head.is_learned and not has_no_outcome
    head.may_probe = head.attempt == 0 and not has_no_outcome
    if head.is_learned and request[REQUEST.simulation].count:
        number = REQUEST.site_edges if head.uses_site_edges else REQUEST.learned_times
        return refuse(buffer.head, NOT_LIVE, IN_REQUEST, number, 0.0)
    return True


@compiled
def read_splits(buffer: ParseBuffer, data: Array) -> bool:
    head, name = buffer.head[0], buffer.fields[IN_SPLIT, SPLIT.name]
    count, at = buffer.queries[0].split_count, buffer.fields[IN_TASK, TASK.splits].first
    if count > MAX_SPLITS:
        return refuse(buffer.head, MANY_SPLITS, IN_TASK, TASK.splits, float(count))
    for position in range(count):
        head.edge = position
        _, _, first, at = read_field(data, at)
        # Each of its numbers has an array in the query's record, so a shift finds its place in all of them.
        if not read_part(
            buffer.fields, buffer.head, IN_SPLIT, data, first, at, buffer.query_numbers[position:]
        ):
            return False
        head.split_starts[position], head.split_ends[position] = name.start, name.end
        head.split_keys[position] = key_of(data, name)
        for earlier in range(position):
            if head.split_keys[earlier] == head.split_keys[position]:
                return refuse(buffer.head, REPEATED, IN_SPLIT, SPLIT.name, 0.0)
    return True


@compiled_inline
def read_task_and_device(buffer: ParseBuffer, data: Array) -> bool:
    if not (
        read_inner(buffer, data, IN_TASK, REQUEST.task)
        and read_inner(buffer, data, IN_DEVICE, REQUEST.device)
    ):
        return False
    head, query = buffer.head[0], buffer.queries[0]
    query.kind_key = key_of(data, buffer.fields[IN_TASK, TASK.kind])
    head.model_key = key_of(data, buffer.fields[IN_DEVICE, DEVICE.model])
    access_point = buffer.fields[IN_DEVICE, DEVICE.access_point]
    query.air_key = air_key(key_of(data, access_point)) if access_point.count else NO_AIR
    query.split_count = buffer.fields[IN_TASK, TASK.splits].count
    if query.split_count and not read_splits(buffer, data):
        return False
    head.cannot_run = buffer.fields[IN_DEVICE, DEVICE.cannot_run].value != 0
    if head.cannot_run:
        query.cpu_hz = 0.0
        return True
    if fits(Limit.POSITIVE, query.cpu_hz) or (head.is_learned and query.cpu_hz == 0):
        return True
    return refuse(buffer.head, NO_SPEED, IN_DEVICE, DEVICE.cpu_hz, query.cpu_hz)


@compiled_inline
def read_clock(buffer: ParseBuffer, data: Array, live_seconds: float) -> bool:
    head, query, simulation = buffer.head[0], buffer.queries[0], buffer.fields[IN_SIMULATION]
    head.is_live = buffer.fields[IN_REQUEST, REQUEST.simulation].count == 0
    if head.is_live:
        head.run_key, query.now_seconds, query.slot_seconds = -1, live_seconds, 0.0
        return True
    if not read_inner(buffer, data, IN_SIMULATION, REQUEST.simulation):
        return False
    head.run_key = key_of(data, simulation[SIMULATION.run_id])
    slot = query.slot_seconds
    if slot > 0 and deadline_ticks(query.deadline_seconds, slot) < MIN_DEADLINE_SLOTS:
        return refuse(buffer.head, FEW_SLOTS, IN_TASK, TASK.deadline_seconds, query.deadline_seconds)
    return True


@compiled_inline
def read_history(buffer: ParseBuffer, data: Array, edge: Record) -> bool:
    """Checks every sample, and keeps the newest."""
    history = buffer.fields[IN_EDGE, EDGE.load_history]
    count = (history.end - history.start) // DOUBLE_BYTES
    if count > MAX_HISTORY:
        return refuse(buffer.head, LONG_HISTORY, IN_EDGE, EDGE.load_history, float(count))
    edge.load_count = min(count, HISTORY)
    for i in range(count):
        load = read_double(data, history.start + i * DOUBLE_BYTES)
        if not fits(Limit.AMOUNT, load):
            return refuse(buffer.head, BAD_LOAD, IN_EDGE, EDGE.load_history, float(i))
        buffer.loads[edge.first_load + max(0, i - count + edge.load_count)] = load
    return True


@compiled_inline
def read_edge(buffer: ParseBuffer, data: Array, position: int) -> bool:
    """Leaves what the edge's report may fill in at 0 or NaN, if it is absent."""
    edge, place, fields = buffer.edges[position], buffer.places[position], buffer.fields[IN_EDGE]
    edge.key = key_of(data, fields[EDGE.edge_id])
    for earlier in buffer.edges[:position]:
        if earlier.key == edge.key:
            return refuse(buffer.head, REPEATED, IN_EDGE, EDGE.edge_id, 0.0)
    place.id_start, place.id_end = add_text(
        buffer, data[fields[EDGE.edge_id].start : fields[EDGE.edge_id].end]
    )
    return read_history(buffer, data, edge)


@compiled
def read_request(buffer: ParseBuffer, data: Array, start: int, end: int, live_seconds: float) -> bool:
    """Whether it is valid. If not, the buffer's head says why."""
    head, query, request = buffer.head[0], buffer.queries[0], buffer.fields[IN_REQUEST]
    head.problem, head.text_length, head.is_trial, head.address_start, head.address_end = NONE, 0, False, 0, 0
    head.device_run_seconds = head.run_seconds = head.network_seconds = head.upload_seconds = 0.0
    if not (
        read_part(buffer.fields, buffer.head, IN_REQUEST, data, start, end, buffer.query_numbers)
        and read_wishes(buffer)
        and read_task_and_device(buffer, data)
        and read_clock(buffer, data, live_seconds)
    ):
        return False
    head.site_key = key_of(data, request[REQUEST.site_id])
    query.device_key = key_of(data, request[REQUEST.device_id])
    query.task_key = key_of(data, request[REQUEST.task_id])
    query.edge_count, at = request[REQUEST.edges].count, request[REQUEST.edges].first
    if query.edge_count > MAX_EDGES:
        return refuse(buffer.head, MANY_EDGES, IN_REQUEST, REQUEST.edges, 0.0)
    for position in range(query.edge_count):
        head.edge = position
        _, _, first, at = read_field(data, at)
        if not (
            read_part(buffer.fields, buffer.head, IN_EDGE, data, first, at, buffer.edge_numbers[position])
            and read_edge(buffer, data, position)
        ):
            return False
    return True


def problem_of(buffer: ParseBuffer, request: pb.DecideRequest, max_edges: int) -> BadRequest | None:
    """Puts into words what compiled code found wrong with the request."""
    problem, part, number, position, value = buffer.head[
        ["problem", "part", "number", "edge", "value"]
    ].item()
    if problem == NONE:
        return None
    name = MESSAGES[part].DESCRIPTOR.fields_by_number[number].name
    prefixes = "", "task.", "device.", "simulation.", f"edges[{position}].", f"task.splits[{position}]."
    path = prefixes[part] + name
    edge = request.edges[position] if part == IN_EDGE else pb.Edge()
    if problem == MISFIT:
        return misfit(buffer.fields[part, number]["limit"], value, path)
    if problem == BAD_LOAD:
        return misfit(Limit.AMOUNT, edge.load_history[int(value)], f"{path}[{value:.0f}]")
    if problem == NO_SPEED and part == IN_DEVICE:
        return BadRequest(path, f"must be above 0 unless cannot_run is set, but is {value or '0 or missing'}")
    slot = request.simulation.slot_seconds
    words = {
        MISSING: "is required" + " (0 means out of reach)" * (name == "uplink_bits_per_second"),
        LONG_HISTORY: f"takes at most {MAX_HISTORY} samples, but has {value:.0f}",
        REPEATED: f"{request.task.splits[position].name if part == IN_SPLIT else edge.edge_id!r} is repeated",
        MANY_SPLITS: f"takes at most {MAX_SPLITS}, but has {value:.0f}",
        NO_SPEED: f"is required, as no speed has been reported for {edge.edge_id!r}",
        MANY_EDGES: f"this policy takes at most {max_edges}, but there are {len(request.edges)}",
        NOT_LIVE: "is for live queries only, but this one has `simulation`",
        FEW_SLOTS: f"must be at least {MIN_DEADLINE_SLOTS} slots of {slot} s, but is {value}",
    }
    return BadRequest(path, words[problem])
