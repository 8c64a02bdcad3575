"""The RPC handlers.

They take bytes and parse them here: where grpcio does the parsing, a malformed message fails with UNKNOWN,
goes uncounted, and takes its whole stream with it.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.credentials import Grant, Security, Unauthenticated
from edgepick_server.decider import Decider
from edgepick_server.decision_log import DecisionLog
from edgepick_server.drain import Drain, Draining
from edgepick_server.feedback import Feedback
from edgepick_server.metrics import CANCELLED, OK, SERVICE_NAME, UNAVAILABLE, UNKNOWN, MethodMetrics, Metrics
from edgepick_server.refusals import BadRequest, Refusal, Unidentified

Request = TypeVar("Request", bound=Message)
Context = grpc.aio.ServicerContext[bytes, bytes]
Answerer = Callable[[Request, Grant | None], Message]


@dataclass
class Offloading:
    decider: Decider
    feedback: Feedback
    security: Security
    metrics: Metrics
    drain: Drain
    log: DecisionLog | None

    def add_to(self, server: grpc.aio.Server) -> None:
        unary: dict[str, tuple[type[Message], Answerer[Any]]] = {
            "Decide": (pb.DecideRequest, self.decider.decide),
            "BatchDecide": (pb.BatchDecideRequest, self.decider.decide_batch),
            "ReportLoad": (pb.ReportLoadRequest, self.feedback.report_load),
            "ReportOutcomes": (pb.ReportOutcomesRequest, self.feedback.report_outcomes),
        }
        handlers: dict[str, Any] = {
            name: grpc.unary_unary_rpc_method_handler(
                partial(self._unary, self.metrics.add_method(name, "unary"), request_type, answer)
            )
            for name, (request_type, answer) in unary.items()
        }
        handlers["StreamDecide"] = grpc.stream_stream_rpc_method_handler(
            partial(self._stream, self.metrics.add_method("StreamDecide", "bidi_stream"))
        )
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)])

    async def _unary(
        self,
        calls: MethodMetrics,
        request_type: type[Request],
        answer: Answerer[Request],
        data: bytes,
        context: Context,
    ) -> bytes:
        started_at, code = calls.start(), UNKNOWN
        try:
            grant = self._authenticate(context)
            response = answer(_parse(request_type, data), grant).SerializeToString()
            code = OK
            return response
        except Refusal as refusal:
            code = refusal.code.name
            await context.abort(refusal.code, str(refusal))
        finally:
            calls.finish(started_at, code)

    async def _stream(self, calls: MethodMetrics, _requests: object, context: Context) -> None:
        started_at, code = calls.start(), UNKNOWN
        try:
            grant = self._authenticate(context)
            # Only the read is interrupted, so a query that has been booked always gets its answer.
            while isinstance(data := await self.drain.interrupt(context.read), bytes):
                await context.write(self._result(data, grant).SerializeToString())
            code = OK
        except Refusal as refusal:
            code = refusal.code.name
            await context.abort(refusal.code, str(refusal))
        except Draining as draining:
            code = UNAVAILABLE
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(draining))
        except asyncio.CancelledError:
            code = CANCELLED
            raise
        except grpc.aio.InternalError:  # how a write fails when the client has gone
            code = CANCELLED
        finally:
            calls.finish(started_at, code)

    def _result(self, data: bytes, grant: Grant | None) -> pb.DecideResult:
        request = None
        try:
            request = _parse(pb.DecideRequest, data)
            return pb.DecideResult(decision=self.decider.decide(request, grant))
        except Refusal as refusal:
            return pb.DecideResult(error=refusal.as_error("" if request is None else request.task_id))

    def _authenticate(self, context: Context) -> Grant | None:
        try:
            return None if self.security.is_open else self.security.authenticate(context)
        except Unauthenticated as error:
            raise Unidentified("", str(error)) from None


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
