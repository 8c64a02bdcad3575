"""The interface's Channel and Stream, on grpcio."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.transport.grpc_errors import ErrorTranslator, from_message, from_status
from edgepick_client.transport.interface import Answer, CallError, Cause

Metadata = tuple[tuple[str, str], ...]
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"  # any role may call it, and its request may be empty
_Request = TypeVar("_Request")
_Response = TypeVar("_Response")


def _answer_in(result: pb.DecideResult) -> Answer:
    return result.decision if result.HasField("decision") else from_message(result.error)


class GrpcStream:
    def __init__(self, stub: OffloadingServiceStub, metadata: Metadata, errors: ErrorTranslator) -> None:
        self._requests: SimpleQueue[pb.DecideRequest | None] = SimpleQueue()  # None ends it
        self._call = stub.StreamDecide(iter(self._requests.get, None), metadata=metadata)
        self._errors = errors

    def send(self, request: pb.DecideRequest) -> None:
        self._requests.put(request)

    def receive(self) -> Answer | None:
        try:
            result = next(self._call, None)
        except grpc.RpcError as error:
            raise self._errors.translate(error) from None
        return None if result is None else _answer_in(result)

    def end(self) -> None:
        self._requests.put(None)

    def cancel(self) -> None:
        self._call.cancel()


class GrpcChannel:
    def __init__(self, channel: grpc.Channel, metadata: Metadata, errors: ErrorTranslator) -> None:
        self._channel, self._metadata, self._errors = channel, metadata, errors
        self._stub = OffloadingServiceStub(channel)
        self._check_health: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_HEALTH_CHECK)

    def decide(self, request: pb.DecideRequest, timeout_seconds: float) -> pb.DecideResponse:
        return self._call(self._stub.Decide, request, timeout_seconds)

    def decide_all(self, requests: list[pb.DecideRequest], timeout_seconds: float) -> list[Answer]:
        batch = pb.BatchDecideRequest(requests=requests)
        return [*map(_answer_in, self._call(self._stub.BatchDecide, batch, timeout_seconds).results)]

    def report_outcomes(
        self, request: pb.ReportOutcomesRequest, timeout_seconds: float
    ) -> pb.ReportOutcomesResponse:
        return self._call(self._stub.ReportOutcomes, request, timeout_seconds)

    def report_load(self, request: pb.ReportLoadRequest, timeout_seconds: float) -> None:
        self._call(self._stub.ReportLoad, request, timeout_seconds)

    def list_edges(self, request: pb.ListEdgesRequest, timeout_seconds: float) -> pb.ListEdgesResponse:
        return self._call(self._stub.ListEdges, request, timeout_seconds)

    def get_status(self, request: pb.GetStatusRequest, timeout_seconds: float) -> pb.GetStatusResponse:
        return self._call(self._stub.GetStatus, request, timeout_seconds)

    def connect(self, timeout_seconds: float) -> None:
        try:
            self._call(self._check_health, b"", timeout_seconds)
        except CallError as failure:
            if failure.is_connection_failure or failure.cause is Cause.TIMED_OUT:
                raise

    def probe(self, timeout_seconds: float) -> None:
        self._call(self._stub.BatchDecide, pb.BatchDecideRequest(), timeout_seconds)  # an empty batch

    def open_stream(self) -> GrpcStream:
        return GrpcStream(self._stub, self._metadata, self._errors)

    def close(self) -> None:
        self._channel.close()

    def _call(
        self, method: Callable[[_Request, float, Metadata], _Response], request: _Request, seconds: float
    ) -> _Response:
        try:
            return method(request, seconds, self._metadata)
        except grpc.RpcError as error:
            raise self._errors.translate(error) from None  # gRPC's own text may hold the token
        except ValueError:  # grpcio's error when another thread has closed the channel
            raise from_status(grpc.StatusCode.UNAVAILABLE, "the channel was closed") from None
