"""Sends an edge's load reports, through restarts of the service."""

import logging

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.checks import check_id, check_number
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.transport.credentials import Credentials, Dialer

_TIMEOUT_SECONDS = 1.0
_log = logging.getLogger("edgepick")


class LoadSender:
    """For one thread at a time. `edge` holds the fields that every report repeats."""

    def __init__(self, target: str, credentials: Credentials | None, edge: pb.ReportLoadRequest) -> None:
        check_id("site_id", edge.site_id)
        check_id("edge_id", edge.edge_id, required=True)
        check_number("workers", edge.workers, 1)
        check_number("period_seconds", edge.period_seconds, 0.001)
        check_number("cpu_hz", edge.cpu_hz if edge.HasField("cpu_hz") else None)
        self._edge = edge
        self._dialer = Dialer(target, credentials, edge.site_id)
        self._failing = False
        self._dial()

    def send(self, load: float, queued_seconds: float | None, draining: bool = False) -> None:
        """Raises EdgepickError if the report is refused. One that is lost is not worth sending again."""
        report = pb.ReportLoadRequest(load=load, queued_seconds=queued_seconds, draining=draining)
        report.MergeFrom(self._edge)
        try:
            self._stub.ReportLoad(report, timeout=_TIMEOUT_SECONDS, metadata=self._dialer.metadata)
        except grpc.RpcError as error:
            self._failed(error)
        else:
            self._failing = False

    def close(self) -> None:
        self._channel.close()

    def _dial(self) -> None:
        self._channel = self._dialer.open()
        self._stub = OffloadingServiceStub(self._channel)

    def _failed(self, error: grpc.RpcError) -> None:
        failure = self._dialer.diagnose(error)
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            self.close()
            self._dial()  # a new channel connects at once, where the old one would back off
        problem = f"cannot report load to {self._dialer.target} ({failure})"
        if failure.is_refusal:
            raise CredentialError(problem) from None
        if failure.code == grpc.StatusCode.INVALID_ARGUMENT:
            raise InvalidQuery(problem) from None
        if not self._failing:
            _log.warning("%s; still trying", problem)
        self._failing = True
