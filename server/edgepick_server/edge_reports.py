"""What edges have said of themselves through ReportLoad."""

from array import array
from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Mapping
from math import inf, nan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.ledger import MAX_SITE_EDGES
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, HISTORY
from edgepick_server.fields import amount, any_id, is_fifo, positive, required_id, worker_count
from edgepick_server.limits import (
    IDLE_SECONDS,
    MAX_REPORT_PERIOD_SECONDS,
    MIN_SILENT_SECONDS,
    REPORTS_BYTES,
    SILENT_PERIODS,
)
from edgepick_server.refusals import BadRequest, Exhausted

STATES = REPORTING, DRAINING, SILENT = "reporting", "draining", "silent"
_KEPT_SAMPLES = 100  # a whole history, for queries whose load period is ten times the edge's
_EDGE_BYTES = 4096  # with all of its samples, and the longest id


class ReportedEdge:
    def __init__(self) -> None:
        self.cpu_hz = 0.0  # not reported
        self.workers = 1.0
        self.fifo = False
        self.queued_seconds = nan
        self.reported_at = self.named_at = self._silent_at = -inf
        self._draining = False
        self._times, self._loads = array("d"), array("d")
        self._history: list[float] = []
        self._history_period = nan

    def take(self, report: pb.ReportLoadRequest, period: float, now: float) -> None:
        stale = len(self._times) if now > self._silent_at else len(self._times) // _KEPT_SAMPLES
        del self._times[:stale], self._loads[:stale]
        self._times.append(now)
        self._loads.append(report.load)
        self._history_period = nan
        self.cpu_hz = report.cpu_hz or self.cpu_hz  # or a bare last report would make queries invalid
        self.workers, self.fifo = report.workers or 1.0, is_fifo(report.sharing)
        self.queued_seconds = report.queued_seconds if report.HasField("queued_seconds") else nan
        self.reported_at, self._draining = now, report.draining
        self._silent_at = now + max(SILENT_PERIODS * period, MIN_SILENT_SECONDS)

    def state(self, now: float) -> str:
        return SILENT if now > self._silent_at else DRAINING if self._draining else REPORTING

    def history(self, period: float) -> list[float]:
        """The reports nearest to moments `period` apart, oldest first, and ending with the newest."""
        if period != self._history_period:
            moments = (self.reported_at - back * period for back in reversed(range(HISTORY)))
            self._history = [self._load_near(at) for at in moments if at >= self._times[0] - period / 2]
            self._history_period = period
        return self._history

    def _load_near(self, moment: float) -> float:
        after = bisect_left(self._times, moment)
        is_earlier_nearer = after > 0 and moment - self._times[after - 1] < self._times[after] - moment
        return self._loads[after - is_earlier_nearer]


class EdgeReports:
    """An edge is kept while it reports or queries name it, so that a dead one stays out of reach."""

    def __init__(self, capacity: int = REPORTS_BYTES // _EDGE_BYTES) -> None:
        self._capacity = capacity
        self._count = 0
        self._sites: dict[str, dict[str, ReportedEdge]] = {}
        self._newcomers: OrderedDict[tuple[str, str], ReportedEdge] = OrderedDict()  # perhaps never named

    def of_site(self, site_id: str) -> Mapping[str, ReportedEdge]:
        return self._sites.get(site_id) or {}

    def take(self, report: pb.ReportLoadRequest, now: float) -> None:
        """Raises a Refusal, with nothing changed."""
        period = _check(report)
        edge = self.of_site(report.site_id).get(report.edge_id) or self._add(report.site_id, report.edge_id)
        edge.take(report, period, now)

    def expire(self, now: float) -> None:
        for site_id, edges in list(self._sites.items()):
            for edge_id, edge in list(edges.items()):
                if now - max(edge.reported_at, edge.named_at) >= IDLE_SECONDS:
                    self._remove(site_id, edge_id)

    def count_states(self, now: float) -> Counter[str]:
        """Safe on any thread, as `list` copies a dict in one step."""
        sites = list(self._sites.values())
        return Counter(edge.state(now) for edges in sites for edge in list(edges.values()))

    def _add(self, site_id: str, edge_id: str) -> ReportedEdge:
        if len(self.of_site(site_id)) >= MAX_SITE_EDGES:
            raise Exhausted("edge_id", f"this site already has {MAX_SITE_EDGES} reporting edges")
        while self._count >= self._capacity:
            if not self._newcomers:
                raise Exhausted("edge_id", f"this server already has {self._capacity} reporting edges")
            ids, oldest = self._newcomers.popitem(last=False)
            if oldest.named_at == -inf:
                self._remove(*ids)
        edge = ReportedEdge()
        self._sites.setdefault(site_id, {})[edge_id] = self._newcomers[site_id, edge_id] = edge
        self._count += 1
        return edge

    def _remove(self, site_id: str, edge_id: str) -> None:
        del self._sites[site_id][edge_id]
        if not self._sites[site_id]:
            del self._sites[site_id]
        self._newcomers.pop((site_id, edge_id), None)
        self._count -= 1


def _check(report: pb.ReportLoadRequest) -> float:
    """Gives the report's period."""
    any_id(report.site_id, "site_id")
    required_id(report.edge_id, "edge_id")
    if not report.HasField("load"):
        raise BadRequest("load", "is required")
    amount(report.load, "load")
    amount(report.queued_seconds, "queued_seconds")
    is_fifo(report.sharing)
    if report.HasField("cpu_hz"):
        positive(report.cpu_hz, "cpu_hz")
    if report.HasField("workers"):
        worker_count(report.workers)
    if not report.HasField("period_seconds"):
        return DEFAULT_LOAD_PERIOD_SECONDS
    period = positive(report.period_seconds, "period_seconds")
    if period > MAX_REPORT_PERIOD_SECONDS:
        raise BadRequest("period_seconds", f"must be at most {MAX_REPORT_PERIOD_SECONDS:g}, but is {period}")
    return period
