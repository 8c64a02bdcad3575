"""The RPC handlers.

They take bytes and parse them here: where grpcio does the parsing, a malformed message fails with UNKNOWN,
goes uncounted, and takes its whole stream with it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.auth.access import SITE_HEADER, Caller
from edgepick_server.auth.credentials import Security, Unauthenticated
from edgepick_server.decider import Decider
from edgepick_server.feedback import Feedback
from edgepick_server.refusals import BadRequest, Exhausted, Refusal, Unidentified
from edgepick_server.rpc.drain import Drain, Draining
from edgepick_server.rpc.load_shedding import Admission
from edgepick_server.rpc.streams import Streams
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import CANCELLED, OK, SERVICE_NAME, UNKNOWN, MethodMetrics, Metrics

Request = TypeVar("Request", bound=Message)
Context = grpc.aio.ServicerContext[bytes, bytes]
Handler = Callable[[bytes, Context, Caller], Awaitable[bytes | None]]


class Offloading:
    def __init__(
        self,
        decider: Decider,
        feedback: Feedback,
        security: Security,
        metrics: Metrics,
        drain: Drain,
        streams: Streams,
        log: DecisionLog | None,
    ) -> None:
        self._decider = decider
        self._feedback = feedback
        self._security = security
        self._metrics = metrics
        self._drain = drain
        self._log = log
        self._admission = Admission(metrics.shed)
        self._streams = streams

    def add_to(self, server: grpc.aio.Server) -> None:
        unary: dict[str, Handler] = {
            "Decide": partial(self._in_turn, pb.DecideRequest, self._decider.decide),
            "BatchDecide": partial(self._in_turn, pb.BatchDecideRequest, self._decider.decide_batch),
            "ReportLoad": self._report_load,
            "ReportOutcomes": partial(self._in_turn, pb.ReportOutcomesRequest, self._report_outcomes),
        }
        handlers: dict[str, Any] = {
            name: grpc.unary_unary_rpc_method_handler(
                partial(self._call, self._metrics.add_method(name, "unary"), handle)
            )
            for name, handle in unary.items()
        }
        handlers["StreamDecide"] = grpc.stream_stream_rpc_method_handler(
            partial(self._call, self._metrics.add_method("StreamDecide", "bidi_stream"), self._stream)
        )
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)])

    async def _call(
        self, calls: MethodMetrics, handle: Handler, data: bytes, context: Context
    ) -> bytes | None:
        started_at, code = calls.start(), UNKNOWN
        try:
            response = await handle(data, context, self._identify(context))
            code = OK
            return response
        except (Refusal, Draining) as refusal:
            code = refusal.code.name
            context.set_code(refusal.code)  # cheaper than `abort`, and safe if the caller has gone
            context.set_details(str(refusal))
        except asyncio.CancelledError:
            code = CANCELLED
            raise
        except grpc.aio.InternalError:  # how a write fails when the client has gone
            code = CANCELLED
        finally:
            calls.finish(started_at, code)
        return None

    async def _in_turn(
        self,
        request_type: type[Request],
        answer: Callable[[Request, Caller], bytes],
        data: bytes,
        context: Context,
        caller: Caller,
    ) -> bytes:
        def work() -> bytes:
            return answer(self._parse(request_type, data), caller)

        try:
            return await self._admission.run(work, context, len(data))
        except Exhausted as refusal:
            self._log_unread(refusal)
            raise

    async def _report_load(self, data: bytes, _context: Context, caller: Caller) -> bytes:
        """Never waits or is shed, or an overloaded server would take its edges for silent."""
        return self._feedback.report_load(self._parse(pb.ReportLoadRequest, data), caller).SerializeToString()

    async def _stream(self, _requests: object, context: Context, caller: Caller) -> None:
        async with self._streams.place() as renew:
            # Only the read is interrupted, so a query that has been booked always gets its answer.
            while isinstance(data := await self._drain.interrupt(context.read), bytes):
                renew()
                try:
                    result = await self._in_turn(
                        pb.DecideRequest, self._decider.decide_streamed, data, context, caller
                    )
                except Refusal as refusal:
                    result = pb.DecideResult(error=refusal.as_error(_task_id(data))).SerializeToString()
                await context.write(result)

    def _report_outcomes(self, report: pb.ReportOutcomesRequest, caller: Caller) -> bytes:
        return self._feedback.report_outcomes(report, caller).SerializeToString()

    def _identify(self, context: Context) -> Caller:
        site_id = None
        for key, value in context.invocation_metadata() or ():
            if key == SITE_HEADER:
                if site_id is not None:  # a proxy might have routed by either
                    raise BadRequest("site_id", f"the {SITE_HEADER} header is given twice")
                site_id = unquote(value)
        try:
            return Caller(None if self._security.is_open else self._security.authenticate(context), site_id)
        except Unauthenticated as error:
            raise Unidentified("", str(error)) from None

    def _parse(self, request_type: type[Request], data: bytes) -> Request:
        try:
            return request_type.FromString(data)
        except DecodeError:
            refusal = BadRequest("", f"the message is not a valid {request_type.DESCRIPTOR.full_name}")
            self._log_unread(refusal)
            raise refusal from None

    def _log_unread(self, refusal: Refusal) -> None:
        if self._log:
            self._log.refusal(None, refusal.as_error())


def _task_id(data: bytes) -> str:
    with suppress(DecodeError):
        return pb.DecideRequest.FromString(data).task_id
    return ""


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
            await context.abort(draining.code, str(draining))
