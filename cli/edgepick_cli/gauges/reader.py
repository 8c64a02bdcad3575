"""Adds up the series of a page into an edge's load."""

from time import monotonic
from typing import NamedTuple

from prometheus_client.samples import Sample

from edgepick_cli.gauges.labels import Labels
from edgepick_cli.gauges.page import GaugeError, Page, check_url, fetch
from edgepick_cli.gauges.presets import PRESETS, LoadMetrics
from edgepick_cli.gauges.running import RunningTasks
from edgepick_client.checks import LARGEST

_SECONDS_PER_MICROSECOND = 1e-6


class Reading(NamedTuple):
    load: float
    queued_seconds: float | None
    notes: list[str]  # for a person: what was added up


class Reader:
    def __init__(
        self,
        url: str,
        metrics: LoadMetrics,
        queued_seconds_gauge: str | None,
        labels: list[str],
        workers: int,
    ) -> None:
        check_url(url)
        self.url, self.has_read = url, False
        self._load, self._counters = list(dict.fromkeys(metrics.gauges)), metrics.run_time_counters
        self._queued = [queued_seconds_gauge] if queued_seconds_gauge else []
        self._labels, self._running = Labels(labels), RunningTasks(workers)
        # After a restart, some libraries do not even declare a labelled metric until its first use.
        self._may_be_absent = {*self._load, *self._queued} if labels else set()
        if metrics in PRESETS.values():
            self._may_be_absent |= {*self._load, *self._counters}
        self._noted_absent: set[str] = set()

    def read(self) -> Reading:
        """Raises OSError or HTTPException if the page cannot be had, and GaugeError if it shows no load."""
        page = fetch(self.url)
        shown = {name: self._series(page, name) for name in (*self._load, *self._counters, *self._queued)}
        found = {name: series or [] for name, series in shown.items()}
        notes = [f"Counting 0 for now, as {page.lacks(name)}" for name in self._newly_absent(shown)]
        notes += self._labels.check(found)
        picked = {name: self._labels.pick(series) for name, series in found.items()}
        totals = {name: _total(name, series) for name, series in picked.items()}
        load = min(sum(totals[name] for name in self._load), LARGEST)
        if self._counters:
            run_seconds = sum(totals[name] for name in self._counters) * _SECONDS_PER_MICROSECOND
            load += self._running.estimate(run_seconds, load, monotonic())
        uses = {"load": self._load, "running tasks": self._counters, "queued seconds": self._queued}
        for use, names in uses.items():
            for name in names:
                terms = [_term(name, one) for one in picked[name]] or [f"{name}, which has no series yet"]
                notes += [f"Adding to the {use}: {term}" for term in terms]
        self.has_read = True
        return Reading(load, totals[self._queued[0]] if self._queued else None, notes)

    def _newly_absent(self, shown: dict[str, list[Sample] | None]) -> list[str]:
        """Each is named once, as the search for a likely spelling reads the whole page."""
        names = [name for name, series in shown.items() if series is None and name not in self._noted_absent]
        self._noted_absent.update(names)
        return names

    def _series(self, page: Page, name: str) -> list[Sample] | None:
        series = page.counter(name) if name in self._counters else page.gauge(name)
        if series is None:
            if name in self._may_be_absent and page.declares_metrics:
                return None
            raise page.lacks(name)
        if any(one.labels for one in series):
            self._may_be_absent.add(name)
        return series


def _total(name: str, series: list[Sample]) -> float:
    if any(abs(one.value) > LARGEST for one in series):
        raise GaugeError(f"{name} is beyond {LARGEST:g}, which cannot be a load")
    if not 0 <= (total := sum(one.value for one in series)) <= LARGEST:
        raise GaugeError(f"{name} is {total}, which cannot be a load")
    return total


def _term(name: str, series: Sample) -> str:
    labels = ",".join(f"{label}={value!r}" for label, value in series.labels.items())
    return f"{name}{{{labels}}}" if labels else name
