"""What a site's edges have said of themselves through ReportLoad."""

from math import nan
from typing import Final, NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, Record, compiled, entry_point, record
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW, Index, Table, find_row, use_row
from edgepick_policy.ledger.ledger import MAX_SITE_EDGES
from edgepick_policy.model.batches import batch_share
from edgepick_policy.model.placement import Reason
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY, USUAL_BATCH_INCREMENT
from edgepick_server.limits import MAX_EDGE_KINDS, MAX_ID_BYTES, MIN_SILENT_SECONDS, SILENT_PERIODS
from edgepick_server.refusals import Exhausted
from edgepick_server.state.deliveries import DELIVERIES, note_arrivals

_KEPT_SAMPLES = 100  # a whole history, for queries whose load period is ten times the edge's
_KIND_BITS = 0xFFFFFFFF
_MAY_BE_UNKNOWN: Final = "queued_seconds", "batch_increment", "price_per_hour"
SHAPE = "workers", "sharing", "max_batch", "batch_increment", "price_per_hour"
EDGE_STATES = "reporting", "draining", "silent"

_REPORTED = record(
    draining=bool,
    silent_at=float,
    cpu_hz=float,  # 0: not reported
    workers=float,
    sharing=float,
    max_batch=float,
    batch_increment=float,  # this and the next are NaN if they are not reported
    price_per_hour=float,
    queued_seconds=float,
    reported_at=float,
    deliveries=DELIVERIES,
    description=int,  # a hash of its address and kinds, which seldom change
    id_length=int,
    address_length=int,
    kind_count=int,
    history_period=float,  # the one that `history` was made for, or 0
    history_length=int,
    history=(float, HISTORY),
    samples=int,  # since it was last silent
    times=(float, _KEPT_SAMPLES),  # rings
    loads=(float, _KEPT_SAMPLES),
    edge_id=(np.uint8, MAX_ID_BYTES),
    address=(np.uint8, MAX_ID_BYTES),
    kinds=(np.uint32, MAX_EDGE_KINDS),
)


class OpenReports(NamedTuple):
    rows: Index
    edges: Array


@compiled
def trouble_of(edge: Record, heard_until: float) -> int:
    """The Reason why it wants no tasks, or 0."""
    return Reason.DRAINING.value if edge.draining else Reason.SILENT.value * (heard_until > edge.silent_at)


@compiled
def lost_at(edge: Record, heard_until: float) -> float:
    """When it fell silent or stopped getting its tasks, or 0."""
    if edge.deliveries.is_deaf:
        return float(edge.deliveries.due_at[0])
    return edge.silent_at if heard_until > edge.silent_at else 0.0


@compiled
def takes_kind(edge: Record, kind_key: int) -> bool:
    is_taken = edge.kind_count == 0
    for kind in edge.kinds[: edge.kind_count]:
        is_taken |= kind == kind_key & _KIND_BITS
    return is_taken


@compiled
def why_not_taken(edge: Record, kind_key: int, heard_until: float) -> int:
    """A Reason, or 0 if it takes the task."""
    return trouble_of(edge, heard_until) or Reason.OTHER_KINDS.value * (not takes_kind(edge, kind_key))


@compiled
def newest_load(edge: Record) -> float:
    return float(edge.loads[(edge.samples - 1) % _KEPT_SAMPLES])


@compiled
def busy_share(edge: Record) -> float:
    """Of its capacity, over the reports that are kept. A worker with a small batch could do more."""
    count, busy = min(edge.samples, _KEPT_SAMPLES), 0.0
    increment = USUAL_BATCH_INCREMENT if np.isnan(edge.batch_increment) else edge.batch_increment
    for load in edge.loads[:count]:
        size = min(max(load / edge.workers, 1.0), edge.max_batch)
        fullness = batch_share(edge.max_batch, increment) / batch_share(size, increment)
        busy += min(load / edge.workers, 1.0) * fullness
    return busy / count


@compiled
def resample(edge: Record, period: float) -> None:
    """Makes its history: the reports nearest to moments `period` apart, ending with the newest."""
    times, oldest = edge.times, max(0, edge.samples - _KEPT_SAMPLES)
    span = edge.reported_at - times[oldest % _KEPT_SAMPLES]
    edge.history_period, edge.history_length = period, int(min(span / period + 1.5, HISTORY))
    sample = edge.samples - 1
    for back in range(edge.history_length):
        moment = edge.reported_at - back * period
        while sample > oldest and (
            moment - times[(sample - 1) % _KEPT_SAMPLES] < times[sample % _KEPT_SAMPLES] - moment
        ):
            sample -= 1
        edge.history[edge.history_length - 1 - back] = edge.loads[sample % _KEPT_SAMPLES]


@entry_point
def note_report(
    edges: Array, row: int, numbers: tuple[float, ...], draining: bool, now: float, lag_seconds: float
) -> None:
    load, period, cpu_hz, workers, sharing, arrivals, max_batch, queued_seconds, increment, price = numbers
    edge = edges[row]
    edge.max_batch, edge.batch_increment, edge.price_per_hour = max_batch or 1.0, increment, price
    samples = 0 if now - lag_seconds > edge.silent_at else edge.samples
    edge.times[samples % _KEPT_SAMPLES], edge.loads[samples % _KEPT_SAMPLES] = now, load
    edge.samples, edge.history_period, edge.reported_at, edge.draining = samples + 1, 0.0, now, draining
    edge.silent_at = now + max(SILENT_PERIODS * period, MIN_SILENT_SECONDS)
    edge.cpu_hz = cpu_hz or edge.cpu_hz  # or a bare last report would make queries invalid
    edge.workers, edge.sharing, edge.queued_seconds = workers or 1.0, sharing, queued_seconds
    note_arrivals(edge.deliveries, arrivals, lag_seconds > 0, now)


class LoadReports:
    """An edge is kept while it reports or queries name it, so that a dead one stays out of reach."""

    def __init__(self) -> None:
        self._table = Table(np.zeros(0, _REPORTED))

    @property
    def size_bytes(self) -> int:
        return self._table.size_bytes

    @property
    def keys(self) -> Array:
        return self._table.keys

    @property
    def _edges(self) -> Array:
        return self._table.arrays[0][: len(self._table)]

    def open(self) -> OpenReports:
        return OpenReports(self._table.index, *self._table.arrays)

    def take(self, report: pb.ReportLoadRequest, now: float, lag_seconds: float) -> bool:
        """False if room must be made first. The report has been checked."""
        row, (edges,) = use_row(self._table.index, id_key(report.edge_id), now), self._table.arrays
        if row == NO_ROW:
            return False
        unknowns = [getattr(report, name) if report.HasField(name) else nan for name in _MAY_BE_UNKNOWN]
        period = report.period_seconds or DEFAULT_LOAD_PERIOD_SECONDS
        numbers = report.load, period, report.cpu_hz, report.workers
        note_report(
            edges,
            row,
            (*numbers, float(report.sharing), float(report.arrivals), report.max_batch, *unknowns),
            report.draining,
            now,
            lag_seconds,
        )
        description = hash((report.edge_id, report.address, *report.kinds))
        if edges["description"][row] != description:
            edge = edges[row]
            edge["description"] = description
            edge["id_length"] = _store(edge["edge_id"], [*report.edge_id.encode()])
            edge["address_length"] = _store(edge["address"], [*report.address.encode()])
            edge["kind_count"] = _store(edge["kinds"], [id_key(kind) & _KIND_BITS for kind in report.kinds])
        return True

    def shape_of(self, edge_id: str) -> tuple[float, ...] | None:
        """Its SHAPE, if it has reported."""
        row = find_row(self._table.index, id_key(edge_id))
        return None if row == NO_ROW else tuple(float(self._edges[name][row]) for name in SHAPE)

    def names_of(self, row: int) -> tuple[str, str]:
        """The edge's id and address. To another thread, a row that has just moved is empty."""
        edges = self._table.arrays[0]
        edge = edges[row].copy() if row < len(edges) else np.zeros(1, _REPORTED)[0]
        edge_id, address = edge["edge_id"][: edge["id_length"]], edge["address"][: edge["address_length"]]
        return edge_id.tobytes().decode(errors="replace"), address.tobytes().decode(errors="replace")

    def count_states(self, heard_until: float) -> dict[str, int]:
        edges = self._edges
        silent, draining = heard_until > edges["silent_at"], edges["draining"].copy()  # another thread writes
        found = ~silent & ~draining, ~silent & draining, silent
        return {state: int(each.sum()) for state, each in zip(EDGE_STATES, found, strict=True)}

    def make_room(self, heard_until: float) -> None:
        """Raises a Refusal if the site has as many edges as it may, and none of them is silent."""
        if self._table.is_short and len(self._table) == MAX_SITE_EDGES:
            self._table.forget(np.flatnonzero(heard_until > self._edges["silent_at"]))
            if len(self._table) == MAX_SITE_EDGES:
                raise Exhausted("edge_id", f"this site already has {MAX_SITE_EDGES} reporting edges")
        self._table.make_room(MAX_SITE_EDGES)

    def forget_idle(self, since_seconds: float) -> None:
        self._table.forget_idle(since_seconds)

    def forget_half(self) -> None:
        self._table.forget_half()


def _store(array: Array, values: list[int]) -> int:
    array[: len(values)] = values
    return len(values)
