"""The RPC handlers.

They take bytes and parse them here: where grpcio does the parsing, a malformed message fails with UNKNOWN,
goes uncounted, and takes its whole stream with it.
"""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.decider import Decider, error_for
from edgepick_server.drain import Drain, Draining
from edgepick_server.metrics import (
    CANCELLED,
    INVALID_ARGUMENT,
    OK,
    SERVICE_NAME,
    UNAVAILABLE,
    UNKNOWN,
    MethodMetrics,
    Metrics,
)
from edgepick_server.requests import BadRequest

Request = TypeVar("Request", bound=Message)
Context = grpc.aio.ServicerContext[bytes, bytes]


def add_offloading(server: grpc.aio.Server, decider: Decider, metrics: Metrics, drain: Drain) -> None:
    decide = _Unary(pb.DecideRequest, decider.decide, metrics.decide)
    batch_decide = _Unary(pb.BatchDecideRequest, decider.decide_batch, metrics.batch_decide)
    stream_decide = _Stream(decider, drain, metrics.stream_decide)
    handlers: dict[str, Any] = {
        "Decide": grpc.unary_unary_rpc_method_handler(decide.handle),
        "BatchDecide": grpc.unary_unary_rpc_method_handler(batch_decide.handle),
        "StreamDecide": grpc.stream_stream_rpc_method_handler(stream_decide.handle),
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)])


class _Unary(Generic[Request]):
    def __init__(
        self, request_type: type[Request], answer: Callable[[Request], Message], calls: MethodMetrics
    ) -> None:
        self._request_type = request_type
        self._answer = answer
        self._calls = calls

    async def handle(self, data: bytes, context: Context) -> bytes:
        started_at, code = self._calls.start(), UNKNOWN
        try:
            response = self._answer(_parse(self._request_type, data)).SerializeToString()
            code = OK
            return response
        except BadRequest as bad:
            code = INVALID_ARGUMENT
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(bad))
        finally:
            self._calls.finish(started_at, code)


class _Stream:
    def __init__(self, decider: Decider, drain: Drain, calls: MethodMetrics) -> None:
        self._decider = decider
        self._drain = drain
        self._calls = calls

    async def handle(self, _requests: object, context: Context) -> None:
        started_at, code = self._calls.start(), UNKNOWN
        try:
            # Only the read is interrupted, so a query that has been booked always gets its answer.
            while isinstance(data := await self._drain.interrupt(context.read), bytes):
                await context.write(self._result(data).SerializeToString())
            code = OK
        except Draining as draining:
            code = UNAVAILABLE
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(draining))
        except asyncio.CancelledError:
            code = CANCELLED
            raise
        except grpc.aio.InternalError:  # how a write fails when the client has gone
            code = CANCELLED
        finally:
            self._calls.finish(started_at, code)

    def _result(self, data: bytes) -> pb.DecideResult:
        request = None
        try:
            request = _parse(pb.DecideRequest, data)
            return pb.DecideResult(decision=self._decider.decide(request))
        except BadRequest as bad:
            return pb.DecideResult(error=error_for(bad, "" if request is None else request.task_id))


def _parse(request_type: type[Request], data: bytes) -> Request:
    try:
        return request_type.FromString(data)
    except DecodeError:
        raise BadRequest("", f"the message is not a valid {request_type.DESCRIPTOR.full_name}") from None


class Health(health.aio.HealthServicer):  # type: ignore[misc]
    """The standard health service, except that a watcher does not hold up the shutdown."""

    def __init__(self, drain: Drain) -> None:
        super().__init__()
        self._drain = drain

    async def Watch(self, request: Message, context: Context) -> None:
        watch = super().Watch
        try:
            await self._drain.interrupt(lambda: watch(request, context))
        except Draining as draining:
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(draining))
