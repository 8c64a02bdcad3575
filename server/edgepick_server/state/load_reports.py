"""What edges have said of themselves through ReportLoad."""

import secrets
from math import nan
from typing import NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, entry_point, record
from edgepick_policy.jit.draws import id_key, mix
from edgepick_policy.jit.table import NO_ROW, Index, Table, find_row, use_row
from edgepick_policy.ledger.ledger import MAX_SITE_EDGES
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY, Limit
from edgepick_server.codec.fields import any_id, check, required_id
from edgepick_server.codec.parse_buffer import IN_EDGE, NO_SPEED, ParseBuffer, refuse
from edgepick_server.codec.requests import EDGE
from edgepick_server.limits import (
    IDLE_SECONDS,
    MAX_REPORT_PERIOD_SECONDS,
    MAX_REPORTING_EDGES,
    MIN_SILENT_SECONDS,
    SILENT_PERIODS,
)
from edgepick_server.refusals import BadRequest, Exhausted

_KEPT_SAMPLES = 100  # a whole history, for queries whose load period is ten times the edge's

_REPORTED = record(
    site_key=int,
    is_named=bool,  # by a query, ever
    draining=bool,
    silent_at=float,
    cpu_hz=float,  # 0: not reported
    workers=float,
    sharing=float,
    queued_seconds=float,
    reported_at=float,
    history_period=float,  # the one that `history` was made for, or 0
    history_length=int,
    history=(float, HISTORY),
    samples=int,  # since it was last silent
    times=(float, _KEPT_SAMPLES),  # rings
    loads=(float, _KEPT_SAMPLES),
)


class OpenReports(NamedTuple):
    rows: Index
    edges: Array
    salt: int  # so that no site can name an edge to collide with another's


@entry_point
def report_key(salt: int, site_key: int, edge_key: int) -> int:
    return mix(mix(salt, site_key), edge_key)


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


@compiled_inline
def fill_in(buffer: ParseBuffer, position: int, reported: Record, now: float) -> None:
    edge, period = buffer.edges[position], buffer.queries[0].load_period_seconds
    reported.is_named = True
    if reported.draining or now > reported.silent_at:
        edge.uplink_bits_per_second = 0.0
    edge.cpu_hz = edge.cpu_hz or reported.cpu_hz
    edge.workers = edge.workers or reported.workers
    edge.sharing = edge.sharing or reported.sharing
    if edge.load_count or edge.queued_seconds >= 0:  # these describe one moment, so come from one source
        return
    if reported.history_period != period:
        resample(reported, period)
    edge.load_count, edge.queued_seconds = reported.history_length, reported.queued_seconds
    edge.load_age_seconds = now - reported.reported_at
    for i in range(edge.load_count):
        buffer.loads[edge.first_load + i] = reported.history[i]


@compiled_inline
def complete_edges(buffer: ParseBuffer, reports: OpenReports, now: float) -> bool:
    """Fills in what a query leaves out. Says whether every edge then has a speed."""
    head = buffer.head[0]
    for position in range(buffer.queries[0].edge_count):
        edge = buffer.edges[position]
        row = find_row(reports.rows, report_key(reports.salt, head.site_key, edge.key))
        if head.is_live and row != NO_ROW:
            reports.rows.ids[row].used_at = now
            fill_in(buffer, position, reports.edges[row], now)
        edge.workers = edge.workers or 1.0
        edge.sharing = edge.sharing or float(Discipline.EQUAL.value)
        if edge.cpu_hz == 0:
            head.edge = position
            return refuse(buffer.head, NO_SPEED, IN_EDGE, EDGE.cpu_hz, 0.0)
    return True


class LoadReports:
    """An edge is kept while it reports or queries name it, so that a dead one stays out of reach."""

    def __init__(self, capacity: int = MAX_REPORTING_EDGES) -> None:
        self._capacity = capacity
        self._table = Table(np.zeros(capacity, _REPORTED))  # memory is taken only as rows are used
        self.open = OpenReports(self._table.index, self._table.arrays[0], secrets.randbits(63))

    def take(self, report: pb.ReportLoadRequest, now: float) -> None:
        """Raises a Refusal, with nothing changed."""
        period, site_key = _check(report), id_key(report.site_id)
        key = report_key(self.open.salt, site_key, id_key(report.edge_id))
        if find_row(self.open.rows, key) == NO_ROW:
            self._make_room(site_key)
        edge = self.open.edges[use_row(self.open.rows, key, now)]
        samples = 0 if now > edge["silent_at"] else edge["samples"]
        edge["times"][samples % _KEPT_SAMPLES], edge["loads"][samples % _KEPT_SAMPLES] = now, report.load
        edge["samples"], edge["history_period"] = samples + 1, 0.0
        edge["site_key"], edge["reported_at"], edge["draining"] = site_key, now, report.draining
        edge["silent_at"] = now + max(SILENT_PERIODS * period, MIN_SILENT_SECONDS)
        edge["cpu_hz"] = report.cpu_hz or edge["cpu_hz"]  # or a bare last report would make queries invalid
        edge["workers"], edge["sharing"] = report.workers or 1.0, report.sharing
        edge["queued_seconds"] = report.queued_seconds if report.HasField("queued_seconds") else nan

    def expire(self, now: float) -> None:
        self._table.forget(np.flatnonzero(now - self._table.used_at >= IDLE_SECONDS))

    def count_states(self, now: float) -> dict[str, int]:
        edges = self.open.edges[: len(self._table)]
        silent, draining = now > edges["silent_at"], edges["draining"].copy()  # another thread may write
        states = {"reporting": ~silent & ~draining, "draining": ~silent & draining, "silent": silent}
        return {state: int(found.sum()) for state, found in states.items()}

    def _make_room(self, site_key: int) -> None:
        edges = self.open.edges[: len(self._table)]
        own = np.count_nonzero(edges["site_key"] == site_key)
        if own >= MAX_SITE_EDGES:
            raise Exhausted("edge_id", f"this site already has {MAX_SITE_EDGES} reporting edges")
        if len(edges) == self._capacity:
            spare = np.flatnonzero(~edges["is_named"])
            if not len(spare):  # then the largest site gives way, so that none can shut out the others
                sites, counts = np.unique(edges["site_key"], return_counts=True)
                if counts.max() <= own + 1:
                    raise Exhausted("edge_id", f"this server already has {self._capacity} reporting edges")
                spare = np.flatnonzero(edges["site_key"] == sites[counts.argmax()])
            self._table.forget(spare[[self._table.used_at[spare].argmin()]])


def _check(report: pb.ReportLoadRequest) -> float:
    """Gives the report's period."""
    any_id(report.site_id, "site_id")
    required_id(report.edge_id, "edge_id")
    if not report.HasField("load"):
        raise BadRequest("load", "is required")
    check(Limit.AMOUNT, report.load, "load")
    check(Limit.AMOUNT, report.queued_seconds, "queued_seconds")
    check(Limit.SHARING, report.sharing, "sharing")
    if report.HasField("cpu_hz"):
        check(Limit.POSITIVE, report.cpu_hz, "cpu_hz")
    if report.HasField("workers"):
        check(Limit.WORKERS, report.workers, "workers")
    if not report.HasField("period_seconds"):
        return DEFAULT_LOAD_PERIOD_SECONDS
    period = check(Limit.POSITIVE, report.period_seconds, "period_seconds")
    if period > MAX_REPORT_PERIOD_SECONDS:
        raise BadRequest("period_seconds", f"must be at most {MAX_REPORT_PERIOD_SECONDS:g}, but is {period}")
    return period
