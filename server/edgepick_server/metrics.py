"""What /metrics shows.

The hot path only adds to plain numbers, which costs far less than prometheus-client's locked metrics.
One thread writes them and no container changes size, so the scraping thread can read them at any time.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from time import monotonic

from grpc import StatusCode
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import Policy
from edgepick_server.ledgers import Ledgers

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["OffloadingService"].full_name

_BUCKET_SECONDS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 1.0, 10.0)
_PLACEMENTS = {pb.PLACEMENT_LOCAL: "local", pb.PLACEMENT_EDGE: "edge", pb.PLACEMENT_NONE: "none"}

# The statuses that our handlers can end with, as the usual grpc_code label spells them.
OK = StatusCode.OK.name
INVALID_ARGUMENT = StatusCode.INVALID_ARGUMENT.name
CANCELLED = StatusCode.CANCELLED.name
UNAVAILABLE = StatusCode.UNAVAILABLE.name
UNKNOWN = StatusCode.UNKNOWN.name


class Histogram:
    def __init__(self) -> None:
        self._counts = [0] * (len(_BUCKET_SECONDS) + 1)
        self.sum = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self._counts[bisect_left(_BUCKET_SECONDS, seconds)] += times
        self.sum += seconds * times

    def buckets(self) -> list[tuple[str, float]]:
        bounds = [*map(floatToGoString, _BUCKET_SECONDS), "+Inf"]
        return list(zip(bounds, accumulate(self._counts), strict=True))


class MethodMetrics:
    """The calls of one RPC method."""

    def __init__(self, name: str, grpc_type: str) -> None:
        self.labels = [grpc_type, SERVICE_NAME, name]
        self.started = 0
        self.handled = dict.fromkeys((OK, INVALID_ARGUMENT, CANCELLED, UNAVAILABLE, UNKNOWN), 0)
        self.handling_seconds = Histogram()

    def start(self) -> float:
        self.started += 1
        return monotonic()

    def finish(self, started_at: float, code: str) -> None:
        self.handled[code] += 1
        self.handling_seconds.observe(monotonic() - started_at)


class Metrics(Collector):
    def __init__(self, policy: Policy, ledgers: Ledgers) -> None:
        self._policy = policy
        self._ledgers = ledgers
        self.decide = MethodMetrics("Decide", "unary")
        self.batch_decide = MethodMetrics("BatchDecide", "unary")
        self.stream_decide = MethodMetrics("StreamDecide", "bidi_stream")
        self.decisions = dict.fromkeys(_PLACEMENTS, 0)
        self.decision_seconds = Histogram()
        self.refused_queries = 0

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_calls()
        yield from self._collect_decisions()

    def _collect_calls(self) -> Iterator[Metric]:
        labels = ["grpc_type", "grpc_service", "grpc_method"]
        started = CounterMetricFamily("grpc_server_started", "Calls started.", labels=labels)
        handled = CounterMetricFamily("grpc_server_handled", "Calls ended.", labels=[*labels, "grpc_code"])
        seconds = HistogramMetricFamily("grpc_server_handling_seconds", "Time in a call.", labels=labels)
        for method in (self.decide, self.batch_decide, self.stream_decide):
            started.add_metric(method.labels, method.started)
            for code, calls in method.handled.items():
                handled.add_metric([*method.labels, code], calls)
            seconds.add_metric(method.labels, method.handling_seconds.buckets(), method.handling_seconds.sum)
        yield from (started, handled, seconds)

    def _collect_decisions(self) -> Iterator[Metric]:
        decisions = CounterMetricFamily("edgepick_decisions", "Tasks placed.", labels=["placement"])
        for placement, label in _PLACEMENTS.items():
            decisions.add_metric([label], self.decisions[placement])
        yield decisions
        yield HistogramMetricFamily(
            "edgepick_decision_seconds",
            "Time to check, decide and answer one query. A batch's time is shared among its decisions.",
            buckets=self.decision_seconds.buckets(),
            sum_value=self.decision_seconds.sum,
        )
        yield CounterMetricFamily(
            "edgepick_refused_queries", "Queries with a bad field.", value=self.refused_queries
        )
        ledgers = GaugeMetricFamily("edgepick_ledgers", "Ledgers held.", labels=["kind"])
        ledgers.add_metric(["site"], len(self._ledgers.sites))
        ledgers.add_metric(["run"], len(self._ledgers.runs))
        yield ledgers
        yield InfoMetricFamily(
            "edgepick_policy",
            "The policy being served.",
            value={"name": self._policy.name, "version": self._policy.version},
        )
