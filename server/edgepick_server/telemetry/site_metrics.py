"""The metrics that name sites, edges and kinds, but never devices. Past a limit a name becomes "other"."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from edgepick_policy.model.placement import Reason
from edgepick_server.edge_statuses import edge_statuses
from edgepick_server.limits import IDLE_SECONDS
from edgepick_server.state.activity import LATE, MET, OTHER, RESULTS
from edgepick_server.state.server_state import State
from edgepick_server.survey import Survey
from edgepick_server.telemetry.histogram import TASK_BUCKETS, Histogram

MAX_LABEL_SETS = 1000
_SITES_SHARE, _ONE_SITE_SHARE = 0.1, 0.2  # of that: how many sites are named, and the sets of any one
_ASSURED_SETS = 10  # that a site which is named has, however many the others take
_MOST_EDGES = 64  # of a site, whose health and load are shown
_Labels = tuple[str, str, str, str]  # site, placement, edge and kind


@dataclass(slots=True)
class _Series:
    results: dict[str, int] = field(default_factory=lambda: dict.fromkeys(RESULTS, 0))
    delays: Histogram = field(default_factory=lambda: Histogram(TASK_BUCKETS))
    importance: float = 1.0  # of its latest task
    used_at: float = 0.0


class SiteMetrics:
    """One thread calls `add` and `expire`, and another may call `collect`."""

    def __init__(self, state: State, max_sets: int) -> None:
        self._state, self._max_sets, self._survey = state, max_sets, Survey()
        self._series: dict[_Labels, _Series] = {}
        self._sets_of_site: Counter[str] = Counter()

    def add(self, labels: _Labels, result: str, delay: float, importance: float, now: float) -> None:
        series = self._series.get(labels) or self._make(labels)
        series.results[result] += 1
        series.importance, series.used_at = importance, now
        if result in (MET, LATE):
            series.delays.observe(delay)

    def expire(self, now: float) -> None:
        self._series = {key: each for key, each in self._series.items() if now - each.used_at < IDLE_SECONDS}
        self._sets_of_site = Counter(labels[0] for labels in self._series)

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_tasks()
        yield from self._collect_edges()

    def _make(self, labels: _Labels) -> _Series:
        site, placement, edge, _ = labels
        sets = self._sets_of_site
        if site not in sets and len(sets) >= _SITES_SHARE * self._max_sets:
            labels = OTHER, placement, edge and OTHER, OTHER
        elif sets[site] >= _ONE_SITE_SHARE * self._max_sets or (
            len(self._series) >= self._max_sets and sets[site] >= _ASSURED_SETS
        ):
            labels = site, placement, edge and OTHER, OTHER
        sets[labels[0]] += labels not in self._series
        return self._series.get(labels) or self._series.setdefault(labels, _Series())

    def _collect_tasks(self) -> Iterator[Metric]:
        names = ["site", "placement", "edge", "kind"]
        tasks = CounterMetricFamily("edgepick_tasks", "Tasks, by how they ended.", labels=[*names, "result"])
        delays = HistogramMetricFamily(
            "edgepick_task_seconds", "Delays of tasks with a result.", labels=names
        )
        importances: dict[tuple[str, str], _Series] = {}
        for labels, series in sorted(self._series.copy().items(), key=lambda pair: pair[1].used_at):
            importances[labels[0], labels[3]] = series
            for result, count in series.results.items():
                tasks.add_metric([*labels, result], count)
            if series.results[MET] or series.results[LATE]:
                delays.add_metric(labels, series.delays.buckets(), series.delays.sum)
        importance = _gauge("kind_importance", "The importance of a kind's latest task.", "site", "kind")
        for site_and_kind, series in importances.items():
            importance.add_metric(site_and_kind, series.importance)
        yield from (tasks, delays, importance)

    def _collect_edges(self) -> Iterator[Metric]:
        health = _gauge("edge_health", "1 for the state that an edge is in.", "site", "edge", "state")
        load = _gauge("edge_load", "An edge's running and waiting tasks.", "site", "edge")
        workers = _gauge("edge_workers", "An edge's workers.", "site", "edge")
        busy = _gauge(
            "edge_busy_ratio", "The share of an edge's workers that have had a task.", "site", "edge"
        )
        ejected = _gauge("edge_ejected", "1 while a kind is kept off an edge.", "site", "edge", "kind")
        seconds = _gauge("learned_seconds", "The learned time for a unit of work.", "site", "edge", "kind")
        sites = sorted(self._state.sites.by_id().items(), key=lambda pair: pair[0] not in self._sets_of_site)
        named = sites[: int(_SITES_SHARE * self._max_sets)]
        for site_id, site in named:
            left = min(self._max_sets / len(named), _ONE_SITE_SHARE * self._max_sets)
            edges = edge_statuses(self._state, self._survey, site_id, site)
            for edge in sorted(edges, key=lambda edge: not edge.trouble)[:_MOST_EDGES]:
                labels = [site_id, edge.edge_id]
                health.add_metric(
                    [*labels, Reason(edge.trouble).name.lower() if edge.trouble else "healthy"], 1
                )
                if edge.HasField("load"):
                    for gauge, value in ((load, edge.load), (workers, edge.workers), (busy, edge.busy_share)):
                        gauge.add_metric(labels, value)
                for kind in sorted({*edge.ejected_kinds, *edge.seconds_per_cycle}):
                    if (left := left - 1) >= 0:
                        ejected.add_metric([*labels, kind], kind in edge.ejected_kinds)
                        if kind in edge.seconds_per_cycle:
                            seconds.add_metric([*labels, kind], edge.seconds_per_cycle[kind])
        yield from (health, load, workers, busy, ejected, seconds)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"edgepick_{name}", meaning, labels=labels)
