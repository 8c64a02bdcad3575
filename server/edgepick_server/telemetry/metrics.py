"""What /metrics shows.

The hot path only adds to plain numbers, which costs far less than prometheus-client's locked metrics.
One thread writes them and no container changes size, so the scraping thread can read them at any time.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import inf
from time import monotonic

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from edgepick.serving.file_watch import Watched
from edgepick.serving.security import Tls
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.policy import Policy
from edgepick_server.answers import TALLY
from edgepick_server.refusals import StatusCode
from edgepick_server.state.load_reports import EDGE_STATES
from edgepick_server.state.server_state import State
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.histogram import TASK_BUCKETS, Histogram
from edgepick_server.telemetry.site_metrics import MAX_LABEL_SETS, SiteMetrics

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["OffloadingService"].full_name

# Whose decision an outcome is of. The third is one that this server does not know, or no longer knows.
SOURCES = SERVICE, FALLBACK, FORGOTTEN, SHADOW, UNASKED = (
    "service",
    "fallback",
    "forgotten",
    "shadow",
    "unasked",
)


class MethodMetrics:
    """The calls of one RPC method."""

    def __init__(self, name: str, grpc_type: str) -> None:
        self.labels = [grpc_type, SERVICE_NAME, name]
        self.started = 0
        self.handled = {code.name: 0 for code in StatusCode}
        self.handling_seconds = Histogram()

    def start(self) -> float:
        self.started += 1
        return monotonic()

    def finish(self, started_at: float, code: str) -> None:
        self.handled[code] += 1
        self.handling_seconds.observe(monotonic() - started_at)


class Metrics(Collector):
    policy: Policy  # set by the Decider

    def __init__(
        self,
        state: State,
        log: DecisionLog | None = None,
        tls: Watched[Tls] | None = None,
        max_label_sets: int = MAX_LABEL_SETS,
    ) -> None:
        self._tls = tls
        self.sites = SiteMetrics(state, max_label_sets)
        self._state = state
        self._log = log
        self._methods: list[MethodMetrics] = []
        self.tally = np.zeros(1, TALLY)
        self.decision_seconds = Histogram()
        self.refused_queries = self.outsized_queries = 0
        self.shed = dict.fromkeys(("overload", "abandoned"), 0)
        self.outcomes = dict.fromkeys(SOURCES, 0)
        self.missed_deadlines = dict.fromkeys(SOURCES, 0)
        self.given_up = dict.fromkeys(("decision", "queue"), 0)
        self.refused_outcomes = self.second_tries = self.invalid_tasks = self.released_bookings = 0
        self.task_delay_seconds = {
            placement: Histogram(TASK_BUCKETS) for placement in PLACE_LABELS if placement != pb.PLACEMENT_DROP
        }
        self.prediction_error_seconds = Histogram(TASK_BUCKETS)
        self.policy_reloads = dict.fromkeys(("loaded", "refused"), 0)
        self.credential_reloads = dict.fromkeys(("loaded", "refused"), 0)

    def add_method(self, name: str, grpc_type: str) -> MethodMetrics:
        self._methods.append(MethodMetrics(name, grpc_type))
        return self._methods[-1]

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_calls()
        yield from self._collect_decisions()
        yield from self._collect_outcomes()
        yield from self._collect_state()
        yield from self.sites.collect()

    def _collect_calls(self) -> Iterator[Metric]:
        labels = ["grpc_type", "grpc_service", "grpc_method"]
        started = CounterMetricFamily("grpc_server_started", "Calls started.", labels=labels)
        handled = CounterMetricFamily("grpc_server_handled", "Calls ended.", labels=[*labels, "grpc_code"])
        seconds = HistogramMetricFamily("grpc_server_handling_seconds", "Time in a call.", labels=labels)
        for method in self._methods:
            started.add_metric(method.labels, method.started)
            for code, calls in method.handled.items():
                handled.add_metric([*method.labels, code], calls)
            seconds.add_metric(method.labels, method.handling_seconds.buckets(), method.handling_seconds.sum)
        yield from (started, handled, seconds)

    def _collect_decisions(self) -> Iterator[Metric]:
        tally = self.tally[0]
        placed = {label: int(tally["placements"][placement]) for placement, label in PLACE_LABELS.items()}
        yield _counters("edgepick_decisions", "Tasks placed.", "placement", placed)
        yield self.decision_seconds.family(
            "edgepick_decision_seconds",
            "Time to check, decide and answer one query. A batch's time is shared among its decisions.",
        )
        yield CounterMetricFamily(
            "edgepick_retries", "Queries given an earlier answer.", int(tally["retries"])
        )
        yield CounterMetricFamily(
            "edgepick_refused_queries", "Queries with a bad field or a forbidden site.", self.refused_queries
        )
        yield CounterMetricFamily("edgepick_trials", "Tasks sent to try a place out.", int(tally["trials"]))
        yield CounterMetricFamily(
            "edgepick_outsized_queries", "Queries too large for their site to book.", self.outsized_queries
        )
        yield _counters("edgepick_shed", "Calls and stream items left undone.", "reason", self.shed)
        yield CounterMetricFamily(
            "edgepick_busy_seconds",
            "Time at work, held up, or with calls waiting.",
            self._state.strain.busy_seconds,
        )

    def _collect_outcomes(self) -> Iterator[Metric]:
        yield _counters("edgepick_outcomes", "Tasks reported as ended.", "source", self.outcomes)
        yield _counters(
            "edgepick_missed_deadlines",
            "Tasks reported as late, failed or given up.",
            "source",
            self.missed_deadlines,
        )
        yield _counters("edgepick_given_up", "Tasks reported as given up or skipped.", "by", self.given_up)
        yield CounterMetricFamily("edgepick_invalid_tasks", "Tasks that were at fault.", self.invalid_tasks)
        yield CounterMetricFamily(
            "edgepick_released_bookings", "Tasks asked about ahead that never came.", self.released_bookings
        )
        yield CounterMetricFamily(
            "edgepick_second_tries", "Attempts that failed, and were decided again.", self.second_tries
        )
        yield CounterMetricFamily(
            "edgepick_refused_outcomes", "Outcomes with a bad field.", self.refused_outcomes
        )
        delays = HistogramMetricFamily(
            "edgepick_task_delay_seconds", "Real delay of tasks that gave a result.", labels=["placement"]
        )
        for placement, histogram in self.task_delay_seconds.items():
            delays.add_metric([PLACE_LABELS[placement]], histogram.buckets(), histogram.sum)
        yield delays
        yield self.prediction_error_seconds.family(
            "edgepick_prediction_error_seconds", "Distance between a task's real and expected delays."
        )

    def _collect_state(self) -> Iterator[Metric]:
        state, policy = self._state, self.policy
        kinds = {"site": state.sites, "run": state.runs}
        yield _gauges("edgepick_ledgers", "Ledgers held.", "kind", {k: len(v) for k, v in kinds.items()})
        sizes = {kind: ledgers.size_bytes for kind, ledgers in kinds.items()}
        yield _gauges(
            "edgepick_ledger_bytes", "Memory counted for ledgers and the state beside them.", "kind", sizes
        )
        evictions = {kind: ledgers.evictions for kind, ledgers in kinds.items()}
        yield _counters("edgepick_ledger_evictions", "Ledgers dropped or halved for room.", "kind", evictions)
        counts = Counter(dict.fromkeys(EDGE_STATES, 0))
        for site in state.sites.by_id().values():
            counts.update(site.reports.count_states(state.heard_until()))
        yield _gauges("edgepick_edges", "Edges that have reported.", "state", counts)
        yield InfoMetricFamily(
            "edgepick_policy", "The policy being served.", {"name": policy.name, "version": policy.version}
        )
        yield _counters(
            "edgepick_policy_reloads", "Changes of the policy file.", "result", self.policy_reloads
        )
        yield _counters(
            "edgepick_credential_reloads", "Changes of TLS or token files.", "result", self.credential_reloads
        )
        yield GaugeMetricFamily(
            "edgepick_certificate_expiry_timestamp_seconds",
            "When the certificate in use expires, which is never without TLS.",
            self._tls.value.expires_at.timestamp() if self._tls else inf,
        )
        if self._log:
            lines = {"written": self._log.written_lines, "lost": self._log.lost_lines}
            yield _counters("edgepick_decision_log_lines", "Lines of the decision log.", "result", lines)


def _counters(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(CounterMetricFamily(name, meaning, labels=[label]), values)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(GaugeMetricFamily(name, meaning, labels=[label]), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[str, int]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
