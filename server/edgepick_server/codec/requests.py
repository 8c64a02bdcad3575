"""Checks a DecideRequest and turns it into the policy's records. All the code behind this trusts them."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2 import SHARING_FIFO
from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.jit.draws import key_of_bytes
from edgepick_policy.model.time import deadline_ticks
from edgepick_policy.query import HISTORY, MAX_EDGES, Edge
from edgepick_server.codec.fields import AMOUNT, POSITIVE, fits, misfit
from edgepick_server.codec.parse_buffer import (
    BAD_LOAD,
    FEW_SLOTS,
    IN_DEVICE,
    IN_EDGE,
    IN_REQUEST,
    IN_SIMULATION,
    IN_TASK,
    LONG_HISTORY,
    MANY_EDGES,
    MESSAGES,
    MISFIT,
    MISSING,
    NO_SPEED,
    NONE,
    REPEATED,
    Form,
    read_part,
    refuse,
)
from edgepick_server.codec.wire import DOUBLE_BYTES, field_numbers, read_double, read_field
from edgepick_server.limits import MAX_HISTORY, MIN_DEADLINE_SLOTS
from edgepick_server.refusals import BadRequest

REQUEST, TASK, DEVICE, SIMULATION, EDGE = map(field_numbers, MESSAGES)


@compiled_inline
def key_of(data: Array, field: Record) -> int:
    return key_of_bytes(data, field.start, field.end)


@compiled_inline
def read_inner(form: Form, data: Array, part: int, number: int) -> bool:
    outer = form.fields[IN_REQUEST, number]
    return read_part(form.fields, form.head, part, data, outer.start, outer.end)


@compiled_inline
def read_task_and_device(form: Form, data: Array) -> bool:
    if not (
        read_inner(form, data, IN_TASK, REQUEST.task) and read_inner(form, data, IN_DEVICE, REQUEST.device)
    ):
        return False
    query, task, device = form.queries[0], form.fields[IN_TASK], form.fields[IN_DEVICE]
    query.size_bits = task[TASK.size_bits].value
    query.cycles = task[TASK.cycles].value
    query.deadline_seconds = task[TASK.deadline_seconds].value
    query.result_bits = task[TASK.result_bits].value
    query.compute_wait_seconds = device[DEVICE.compute_wait_seconds].value
    query.uplink_wait_seconds = device[DEVICE.uplink_wait_seconds].value
    cannot_run = device[DEVICE.cannot_run].value != 0
    query.cpu_hz = 0.0 if cannot_run else device[DEVICE.cpu_hz].value
    if cannot_run or fits(POSITIVE, query.cpu_hz):
        return True
    return refuse(form.head, NO_SPEED, IN_DEVICE, DEVICE.cpu_hz, query.cpu_hz)


@compiled_inline
def read_clock(form: Form, data: Array, live_seconds: float) -> bool:
    head, query, simulation = form.head[0], form.queries[0], form.fields[IN_SIMULATION]
    head.is_live = form.fields[IN_REQUEST, REQUEST.simulation].count == 0
    if head.is_live:
        head.run_key, query.now_seconds, query.slot_seconds = -1, live_seconds, 0.0
        return True
    if not read_inner(form, data, IN_SIMULATION, REQUEST.simulation):
        return False
    head.run_key = key_of(data, simulation[SIMULATION.run_id])
    query.now_seconds = simulation[SIMULATION.now_seconds].value
    slot = query.slot_seconds = simulation[SIMULATION.slot_seconds].value
    if slot > 0 and deadline_ticks(query.deadline_seconds, slot) < MIN_DEADLINE_SLOTS:
        return refuse(form.head, FEW_SLOTS, IN_TASK, TASK.deadline_seconds, query.deadline_seconds)
    return True


@compiled_inline
def read_history(form: Form, data: Array, edge: Record) -> bool:
    """Checks every sample, and keeps the newest."""
    history = form.fields[IN_EDGE, EDGE.load_history]
    count = (history.end - history.start) // DOUBLE_BYTES
    if count > MAX_HISTORY:
        return refuse(form.head, LONG_HISTORY, IN_EDGE, EDGE.load_history, float(count))
    edge.load_count = min(count, HISTORY)
    for i in range(count):
        load = read_double(data, history.start + i * DOUBLE_BYTES)
        if not fits(AMOUNT, load):
            return refuse(form.head, BAD_LOAD, IN_EDGE, EDGE.load_history, float(i))
        form.loads[edge.first_load + max(0, i - count + edge.load_count)] = load
    return True


@compiled_inline
def read_edge(form: Form, data: Array, position: int) -> bool:
    """Leaves `cpu_hz` and `workers` at 0 if they are absent, for the edge's report to fill in."""
    edge, extras, fields = form.edges[position], form.edge_extras[position], form.fields[IN_EDGE]
    edge.key = key_of(data, fields[EDGE.edge_id])
    for earlier in form.edges[:position]:
        if earlier.key == edge.key:
            return refuse(form.head, REPEATED, IN_EDGE, EDGE.edge_id, 0.0)
    extras.id_start, extras.id_end = fields[EDGE.edge_id].start, fields[EDGE.edge_id].end
    extras.sharing = fields[EDGE.sharing].value
    edge.fifo = extras.sharing == SHARING_FIFO
    edge.cpu_hz = fields[EDGE.cpu_hz].value
    edge.workers = fields[EDGE.workers].value
    edge.uplink_bits_per_second = fields[EDGE.uplink_bits_per_second].value
    edge.backlog_cycles = fields[EDGE.backlog_cycles].value
    edge.queued_seconds = fields[EDGE.queued_seconds].value
    edge.round_trip_seconds = fields[EDGE.round_trip_seconds].value
    edge.downlink_bits_per_second = fields[EDGE.downlink_bits_per_second].value
    edge.load_age_seconds = fields[EDGE.load_age_seconds].value
    return read_history(form, data, edge)


@compiled
def read_request(form: Form, data: Array, start: int, end: int, live_seconds: float) -> bool:
    """Whether it is valid. If not, the form's head says why."""
    head, query, request = form.head[0], form.queries[0], form.fields[IN_REQUEST]
    head.problem = NONE
    if not (
        read_part(form.fields, form.head, IN_REQUEST, data, start, end)
        and read_task_and_device(form, data)
        and read_clock(form, data, live_seconds)
    ):
        return False
    head.site_key = key_of(data, request[REQUEST.site_id])
    query.device_key = key_of(data, request[REQUEST.device_id])
    query.task_key = key_of(data, request[REQUEST.task_id])
    query.load_period_seconds = request[REQUEST.load_period_seconds].value
    query.edge_count, at = request[REQUEST.edges].count, request[REQUEST.edges].first
    if query.edge_count > MAX_EDGES:
        return refuse(form.head, MANY_EDGES, IN_REQUEST, REQUEST.edges, 0.0)
    for position in range(query.edge_count):
        head.edge = position
        _, _, first, at = read_field(data, at)
        if not (
            read_part(form.fields, form.head, IN_EDGE, data, first, at) and read_edge(form, data, position)
        ):
            return False
    return True


def problem_of(form: Form, request: pb.DecideRequest, max_edges: int) -> BadRequest | None:
    """Puts into words what compiled code found wrong with the request."""
    problem, part, number, position, value = form.head[["problem", "part", "number", "edge", "value"]].item()
    if problem == NONE:
        return None
    name = MESSAGES[part].DESCRIPTOR.fields_by_number[number].name
    path = ("", "task.", "device.", "simulation.", f"edges[{position}].")[part] + name
    edge = request.edges[position] if part == IN_EDGE else pb.Edge()
    if problem == MISFIT:
        return misfit(form.fields[part, number]["kind"], value, path)
    if problem == BAD_LOAD:
        return misfit(AMOUNT, edge.load_history[int(value)], f"{path}[{value:.0f}]")
    if problem == NO_SPEED and part == IN_DEVICE:
        return BadRequest(path, f"must be above 0 unless cannot_run is set, but is {value or '0 or missing'}")
    slot = request.simulation.slot_seconds
    words = {
        MISSING: "is required" + " (0 means out of reach)" * (name == "uplink_bits_per_second"),
        LONG_HISTORY: f"takes at most {MAX_HISTORY} samples, but has {value:.0f}",
        REPEATED: f"{edge.edge_id!r} is repeated",
        NO_SPEED: f"is required, as no speed has been reported for {edge.edge_id!r}",
        MANY_EDGES: f"this policy takes at most {max_edges}, but there are {len(request.edges)}",
        FEW_SLOTS: f"must be at least {MIN_DEADLINE_SLOTS} slots of {slot} s, but is {value}",
    }
    return BadRequest(path, words[problem])


def edges_as_read(form: Form, request: pb.DecideRequest) -> list[Edge]:
    """With what their reports filled in."""
    count = len(request.edges)
    loads, rows = form.loads[: count * HISTORY].tolist(), form.edges[:count].tolist()
    # After its place in the ledger and among the loads, a record has Edge's numbers in Edge's order.
    return [
        Edge._make([edge.edge_id, *numbers[:3], loads[first : first + length], *numbers[3:]])
        for edge, (_, _, _, first, length, *numbers) in zip(request.edges, rows, strict=True)
    ]
