"""Checks a DecideRequest and turns it into a Query. All the code behind this trusts the result."""

from collections.abc import Mapping, Sequence
from math import inf, nan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY, Edge, Query
from edgepick_server.edge_reports import REPORTING, ReportedEdge
from edgepick_server.fields import amount, any_id, is_fifo, positive, rate, required_id, worker_count
from edgepick_server.ledgers import LedgerKey
from edgepick_server.limits import LARGEST, MAX_HISTORY, MIN_DEADLINE_SLOTS
from edgepick_server.refusals import BadRequest

_SLOT_TOLERANCE = 1e-9  # so that 0.3 s is 3 slots of 0.1 s

Reports = Mapping[str, ReportedEdge]

# An absent number reads as 0, so `x or HasField(...)` pays for the slow HasField only when it must.


def read_request(
    request: pb.DecideRequest, live_seconds: float, max_edges: int, reports: Reports | None = None
) -> tuple[LedgerKey, Query]:
    """The query and its ledger. A live query gets the time `live_seconds`, and its site's `reports`."""
    task, device = request.task, request.device
    size, cycles, deadline = task.size_bits, task.cycles, task.deadline_seconds
    if not (size or task.HasField("size_bits")):
        raise BadRequest("task.size_bits", "is required")
    if not (cycles or task.HasField("cycles")):
        raise BadRequest("task.cycles", "is required")
    positive(deadline, "task.deadline_seconds")

    cpu_hz = device.cpu_hz
    if device.cannot_run:
        amount(cpu_hz, "device.cpu_hz")
        cpu_hz = 0.0
    else:
        positive(cpu_hz, "device.cpu_hz")

    load_period = DEFAULT_LOAD_PERIOD_SECONDS
    if request.HasField("load_period_seconds"):
        load_period = positive(request.load_period_seconds, "load_period_seconds")

    run_id, now, slot = "", live_seconds, 0.0
    if request.HasField("simulation"):
        run_id, now, slot = _read_simulation(request.simulation, deadline)
        reports = None

    any_id(task.kind, "task.kind")
    key = LedgerKey(any_id(request.site_id, "site_id"), run_id, slot)
    return key, Query(
        device_id=required_id(request.device_id, "device_id"),
        task_id=any_id(request.task_id, "task_id"),
        now_seconds=now,
        size_bits=amount(size, "task.size_bits"),
        cycles=amount(cycles, "task.cycles"),
        deadline_seconds=deadline,
        cpu_hz=cpu_hz,
        edges=_read_edges(request.edges, max_edges, reports, now, load_period),
        compute_wait_seconds=amount(device.compute_wait_seconds, "device.compute_wait_seconds"),
        uplink_wait_seconds=amount(device.uplink_wait_seconds, "device.uplink_wait_seconds"),
        result_bits=amount(task.result_bits, "task.result_bits"),
        load_period_seconds=load_period,
        slot_seconds=slot,
    )


def _read_simulation(simulation: pb.Simulation, deadline: float) -> tuple[str, float, float]:
    """The run's id, its time, and its slot length, which is 0 in continuous time."""
    run_id = required_id(simulation.run_id, "simulation.run_id")
    now = amount(simulation.now_seconds, "simulation.now_seconds")
    if not simulation.HasField("slot_seconds"):
        return run_id, now, 0.0
    slot = positive(simulation.slot_seconds, "simulation.slot_seconds")
    if deadline / slot + _SLOT_TOLERANCE < MIN_DEADLINE_SLOTS:
        raise BadRequest(
            "task.deadline_seconds",
            f"must be at least {MIN_DEADLINE_SLOTS} slots of {slot} s, but is {deadline}",
        )
    return run_id, now, slot


def _read_edges(
    messages: Sequence[pb.Edge], max_edges: int, reports: Reports | None, now: float, load_period: float
) -> list[Edge]:
    if len(messages) > max_edges:
        raise BadRequest("edges", f"this policy takes at most {max_edges}, but there are {len(messages)}")
    edges: dict[str, Edge] = {}
    for message in messages:
        try:
            edge = _read_edge(message, reports, now, load_period)
            if edge.edge_id in edges:
                raise BadRequest("edge_id", f"{edge.edge_id!r} is repeated")
        except BadRequest as bad:
            raise bad.within(f"edges[{len(edges)}]") from None
        edges[edge.edge_id] = edge
    return list(edges.values())


def _read_edge(edge: pb.Edge, reports: Reports | None, now: float, load_period: float) -> Edge:
    has = edge.HasField
    edge_id, cpu_hz, sharing = required_id(edge.edge_id, "edge_id"), edge.cpu_hz, edge.sharing
    uplink = rate(edge.uplink_bits_per_second, "uplink_bits_per_second")
    if not (uplink or has("uplink_bits_per_second")):
        raise BadRequest("uplink_bits_per_second", "is required (0 means out of reach)")
    fifo = is_fifo(sharing)
    workers = worker_count(edge.workers) if has("workers") else 0.0
    history = _newest_loads(edge.load_history)
    queued = amount(edge.queued_seconds, "queued_seconds") if has("queued_seconds") else nan
    age = amount(edge.load_age_seconds, "load_age_seconds") if has("load_age_seconds") else nan

    if reports and (reported := reports.get(edge_id)):
        reported.named_at = now
        if reported.state(now) != REPORTING:
            uplink = 0.0
        cpu_hz = cpu_hz if cpu_hz or has("cpu_hz") else reported.cpu_hz
        workers = workers or reported.workers
        fifo = fifo if sharing else reported.fifo
        if not (history or queued >= 0):  # the three describe one moment, so they come from one source
            history, queued = reported.history(load_period), reported.queued_seconds
            age = now - reported.reported_at
    if not (cpu_hz or has("cpu_hz")):
        raise BadRequest("cpu_hz", f"is required, as no speed has been reported for {edge_id!r}")

    return Edge(
        edge_id=edge_id,
        cpu_hz=positive(cpu_hz, "cpu_hz"),
        uplink_bits_per_second=uplink,
        backlog_cycles=amount(edge.backlog_cycles, "backlog_cycles"),
        load_history=history,
        workers=workers or 1.0,
        fifo=fifo,
        queued_seconds=queued,
        round_trip_seconds=amount(edge.round_trip_seconds, "round_trip_seconds"),
        downlink_bits_per_second=(
            rate(edge.downlink_bits_per_second, "downlink_bits_per_second")
            if has("downlink_bits_per_second")
            else inf
        ),
        load_age_seconds=age,
    )


def _newest_loads(history: Sequence[float]) -> Sequence[float]:
    if len(history) > MAX_HISTORY:
        raise BadRequest("load_history", f"takes at most {MAX_HISTORY} samples, but has {len(history)}")
    loads = history[:]  # one bulk read
    # The sum catches NaN, which min can miss. Only a suspect history is read sample by sample.
    if loads and not (min(loads) >= 0 and sum(loads) <= LARGEST):
        for position, load in enumerate(loads):
            amount(load, f"load_history[{position}]")
    return loads[-HISTORY:]
