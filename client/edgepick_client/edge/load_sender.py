"""Sends an edge's load reports, through restarts of the service."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import check_id, check_number
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.transport import make_dialer
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.interface import CallError, Cause
from edgepick_client.transport.line import Line
from edgepick_client.transport.outage_log import OutageLog

SILENT_PERIODS = 5  # without a report, after which the service sends an edge no tasks
_LONGEST_PERIOD_SECONDS = 60.0  # the most that the service takes
_TIMEOUT_SECONDS = 1.0  # by then a report is stale, and the next one is waiting
_SHORTEST_PERIOD_SECONDS = 0.001  # about what one report takes
_LARGEST_BATCH = 1_000_000
_MAX_KINDS = 256  # the most that the service takes from one edge


class LoadSender:
    """For one thread at a time. `edge` holds the fields that every report repeats."""

    def __init__(self, target: str, credentials: Credentials | None, edge: pb.ReportLoadRequest) -> None:
        check_id("site_id", edge.site_id)
        check_id("edge_id", edge.edge_id, required=True)
        check_number("workers", edge.workers, 1)
        check_number("period_seconds", edge.period_seconds, _SHORTEST_PERIOD_SECONDS, _LONGEST_PERIOD_SECONDS)
        check_number("cpu_hz", edge.cpu_hz if edge.HasField("cpu_hz") else None)
        if edge.HasField("max_batch"):
            check_number("max_batch", edge.max_batch, 1, _LARGEST_BATCH)
            if not edge.max_batch.is_integer():
                raise InvalidQuery(f"max_batch: must be a whole number, but is {edge.max_batch}")
        check_number("batch_increment", edge.batch_increment, 0, 1)
        check_number("price_per_hour", edge.price_per_hour, 0)
        check_id("address", edge.address)
        if len(edge.kinds) > _MAX_KINDS:
            raise InvalidQuery(f"kinds: takes at most {_MAX_KINDS}, but has {len(edge.kinds)}")
        for index, kind in enumerate(edge.kinds):
            check_id(f"kinds[{index}]", kind)
        self._edge = edge
        self._target = target
        self._line = Line(make_dialer(target, credentials, edge.site_id))
        self._outage_log = OutageLog()

    def send(
        self, load: float, queued_seconds: float | None, draining: bool = False, arrivals: int | None = None
    ) -> None:
        """Raises EdgepickError if the report is refused. One that is lost is not worth sending again."""
        report = pb.ReportLoadRequest(
            load=load, queued_seconds=queued_seconds, draining=draining, arrivals=arrivals
        )
        report.MergeFrom(self._edge)
        try:
            self._line.call(lambda channel: channel.report_load(report, _TIMEOUT_SECONDS))
        except CallError as error:
            self._failed(error)
        else:
            self._outage_log.end()

    def set_sharing(self, sharing: "pb.Sharing.ValueType") -> None:
        self._edge.sharing = sharing

    def set_batch_increment(self, share: float) -> None:
        self._edge.batch_increment = share

    def set_period(self, seconds: float) -> None:
        self._edge.period_seconds = min(seconds, _LONGEST_PERIOD_SECONDS)

    def close(self) -> None:
        self._line.close()

    def _failed(self, failure: CallError) -> None:
        problem = f"cannot report load to {self._target} ({failure})"
        if failure.is_refusal:
            raise CredentialError(problem) from None
        if failure.cause is Cause.INVALID_REQUEST:
            raise InvalidQuery(problem) from None
        self._outage_log.note(f"{problem}; still trying", failure.cause)
