"""Checks a DecideRequest and turns it into a Query. All the code behind this trusts the result."""

from collections.abc import Sequence
from math import inf, nan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY, Edge, Query
from edgepick_server.ledgers import LedgerKey
from edgepick_server.limits import LARGEST, MAX_HISTORY, MAX_ID_LENGTH, MIN_DEADLINE_SLOTS, SMALLEST_DIVISOR

_IS_FIFO = {pb.SHARING_UNSPECIFIED: False, pb.SHARING_EQUAL: False, pb.SHARING_FIFO: True}
_SLOT_TOLERANCE = 1e-9  # so that 0.3 s is 3 slots of 0.1 s


class BadRequest(Exception):
    """Why a request is refused. `field` is a path such as "edges[2].cpu_hz", or empty."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem


# An absent number reads as 0, so `x or HasField(...)` pays for the slow HasField only when it must.
# NaN fails every comparison, so the range checks refuse it too.


def read_request(request: pb.DecideRequest, live_seconds: float, max_edges: int) -> tuple[LedgerKey, Query]:
    """The query and the ledger that it belongs to. `live_seconds` is the time to give a live query."""
    task, device = request.task, request.device
    size, cycles, deadline = task.size_bits, task.cycles, task.deadline_seconds
    if not (size or task.HasField("size_bits")):
        raise BadRequest("task.size_bits", "is required")
    if not (cycles or task.HasField("cycles")):
        raise BadRequest("task.cycles", "is required")
    _positive(deadline, "task.deadline_seconds")

    cpu_hz = device.cpu_hz
    if device.cannot_run:
        _amount(cpu_hz, "device.cpu_hz")
        cpu_hz = 0.0
    else:
        _positive(cpu_hz, "device.cpu_hz")

    load_period = DEFAULT_LOAD_PERIOD_SECONDS
    if request.HasField("load_period_seconds"):
        load_period = _positive(request.load_period_seconds, "load_period_seconds")

    run_id, now, slot = "", live_seconds, 0.0
    if request.HasField("simulation"):
        run_id, now, slot = _read_simulation(request.simulation, deadline)

    key = LedgerKey(_id(request.site_id, "site_id"), run_id, slot)
    return key, Query(
        device_id=_required_id(request.device_id, "device_id"),
        task_id=_id(request.task_id, "task_id"),
        now_seconds=now,
        size_bits=_amount(size, "task.size_bits"),
        cycles=_amount(cycles, "task.cycles"),
        deadline_seconds=deadline,
        cpu_hz=cpu_hz,
        edges=_read_edges(request.edges, max_edges),
        compute_wait_seconds=_amount(device.compute_wait_seconds, "device.compute_wait_seconds"),
        uplink_wait_seconds=_amount(device.uplink_wait_seconds, "device.uplink_wait_seconds"),
        result_bits=_amount(task.result_bits, "task.result_bits"),
        load_period_seconds=load_period,
        slot_seconds=slot,
    )


def _read_simulation(simulation: pb.Simulation, deadline: float) -> tuple[str, float, float]:
    """The run's id, its time, and its slot length, which is 0 in continuous time."""
    run_id = _required_id(simulation.run_id, "simulation.run_id")
    now = _amount(simulation.now_seconds, "simulation.now_seconds")
    if not simulation.HasField("slot_seconds"):
        return run_id, now, 0.0
    slot = _positive(simulation.slot_seconds, "simulation.slot_seconds")
    if deadline / slot + _SLOT_TOLERANCE < MIN_DEADLINE_SLOTS:
        raise BadRequest(
            "task.deadline_seconds",
            f"must be at least {MIN_DEADLINE_SLOTS} slots of {slot} s, but is {deadline}",
        )
    return run_id, now, slot


def _read_edges(messages: Sequence[pb.Edge], max_edges: int) -> list[Edge]:
    if len(messages) > max_edges:
        raise BadRequest("edges", f"this policy takes at most {max_edges}, but there are {len(messages)}")
    edges: dict[str, Edge] = {}
    for message in messages:
        try:
            edge = _read_edge(message)
            if edge.edge_id in edges:
                raise BadRequest("edge_id", f"{edge.edge_id!r} is repeated")
        except BadRequest as bad:
            raise BadRequest(f"edges[{len(edges)}].{bad.field}", bad.problem) from None
        edges[edge.edge_id] = edge
    return list(edges.values())


def _read_edge(edge: pb.Edge) -> Edge:
    has = edge.HasField
    uplink = edge.uplink_bits_per_second
    if not (uplink or has("uplink_bits_per_second")):
        raise BadRequest("uplink_bits_per_second", "is required (0 means out of reach)")
    fifo = _IS_FIFO.get(edge.sharing)
    if fifo is None:
        raise BadRequest("sharing", f"must be SHARING_EQUAL or SHARING_FIFO, but is {edge.sharing}")
    return Edge(
        edge_id=_required_id(edge.edge_id, "edge_id"),
        cpu_hz=_positive(edge.cpu_hz, "cpu_hz"),
        uplink_bits_per_second=_rate(uplink, "uplink_bits_per_second"),
        backlog_cycles=_amount(edge.backlog_cycles, "backlog_cycles"),
        load_history=_newest_loads(edge.load_history),
        workers=_workers(edge.workers) if has("workers") else 1.0,
        fifo=fifo,
        queued_seconds=_amount(edge.queued_seconds, "queued_seconds") if has("queued_seconds") else nan,
        round_trip_seconds=_amount(edge.round_trip_seconds, "round_trip_seconds"),
        downlink_bits_per_second=(
            _rate(edge.downlink_bits_per_second, "downlink_bits_per_second")
            if has("downlink_bits_per_second")
            else inf
        ),
        load_age_seconds=(
            _amount(edge.load_age_seconds, "load_age_seconds") if has("load_age_seconds") else nan
        ),
    )


def _newest_loads(history: Sequence[float]) -> Sequence[float]:
    if len(history) > MAX_HISTORY:
        raise BadRequest("load_history", f"takes at most {MAX_HISTORY} samples, but has {len(history)}")
    loads = history[:]  # one bulk read
    # The sum catches NaN, which min can miss. Only a suspect history is read sample by sample.
    if loads and not (min(loads) >= 0 and sum(loads) <= LARGEST):
        for position, load in enumerate(loads):
            _amount(load, f"load_history[{position}]")
    return loads[-HISTORY:]


def _amount(value: float, field: str) -> float:
    if 0.0 <= value <= LARGEST:
        return value
    raise BadRequest(field, f"must be from 0 to {LARGEST}, but is {value}")


def _positive(value: float, field: str) -> float:
    if SMALLEST_DIVISOR <= value <= LARGEST:
        return value
    found = "0 or missing" if value == 0 else value
    raise BadRequest(field, f"must be above 0 (from {SMALLEST_DIVISOR} to {LARGEST}), but is {found}")


def _rate(value: float, field: str) -> float:
    if SMALLEST_DIVISOR <= value <= LARGEST or value == 0:
        return value
    raise BadRequest(field, f"must be 0, or from {SMALLEST_DIVISOR} to {LARGEST}, but is {value}")


def _workers(value: float) -> float:
    if 1.0 <= value <= LARGEST and value.is_integer():
        return value
    raise BadRequest("workers", f"must be a whole number from 1 to {LARGEST}, but is {value}")


def _id(value: str, field: str) -> str:
    if len(value) <= MAX_ID_LENGTH:
        return value
    raise BadRequest(field, f"takes at most {MAX_ID_LENGTH} characters, but has {len(value)}")


def _required_id(value: str, field: str) -> str:
    if not value:
        raise BadRequest(field, "is required")
    return _id(value, field)
