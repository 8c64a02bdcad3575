"""An Exchange over unary gRPC, on grpcio."""

import asyncio
from collections.abc import Container, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any

import grpc
from grpc import StatusCode

from edgepick_client.http.body import Body
from edgepick_client.http.exchange import REASON, Handler, Refusal, Verdict, is_own
from edgepick_client.http.grpc_client import Answer, GrpcClient, Metadata
from edgepick_client.http.limits import Limits, Reservation
from edgepick_client.http.upstream import Upstream

_FAILURES = frozenset(
    StatusCode[name]
    for name in (
        "UNKNOWN",
        "CANCELLED",
        "DEADLINE_EXCEEDED",
        "ABORTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
    )
)
_VERDICTS = {StatusCode.OK: Verdict.SUCCESS, StatusCode.NOT_FOUND: Verdict.NOT_HERE}
_CODES = {
    HTTPStatus.BAD_REQUEST: StatusCode.INVALID_ARGUMENT,
    HTTPStatus.UNAUTHORIZED: StatusCode.UNAUTHENTICATED,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.TOO_MANY_REQUESTS: StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.NOT_IMPLEMENTED: StatusCode.UNIMPLEMENTED,
    HTTPStatus.GATEWAY_TIMEOUT: StatusCode.DEADLINE_EXCEEDED,
}
_STREAMS = (
    "/ModelStreamInfer",
    "/ServerReflectionInfo",
    "/Watch",
    "/StreamPredictions",
    "/StreamPredictions2",
)


def _passed(metadata: Iterable[tuple[str, Any]], added: dict[str, str]) -> Metadata:
    kept = [(key, value) for key, value in metadata if not is_own(key) and key != "user-agent"]
    return kept + [(name.lower(), value) for name, value in added.items()]


class GrpcReply:
    is_whole = True

    def __init__(self, exchange: "GrpcExchange", answer: Answer) -> None:
        self._exchange, self._answer, self.size_bytes = exchange, answer, len(answer.message)
        self.was_shed = answer.code == StatusCode.RESOURCE_EXHAUSTED
        failure = Verdict.FAILURE if answer.code in _FAILURES else Verdict.CALLERS_FAULT
        self.verdict = _VERDICTS.get(answer.code, failure)

    def header(self, name: str) -> str:
        return str(dict(self._answer.trailing_metadata).get(name.lower(), ""))

    async def deliver(self, headers: dict[str, str]) -> None:
        answer, context = self._answer, self._exchange.context
        if first := _passed(answer.initial_metadata, {}):
            await context.send_initial_metadata(first)
        context.set_trailing_metadata(_passed(answer.trailing_metadata, headers))
        context.set_code(answer.code)
        context.set_details(answer.details)
        self._exchange.message = answer.message


class GrpcExchange:
    is_grpc, method = True, "POST"

    def __init__(self, path: str, context: Any, client: GrpcClient) -> None:
        self.path, self.context, self._client = path, context, client
        self.body, self.message = Body(), b""
        self._metadata: Metadata = [*(context.invocation_metadata() or ())]
        self.seconds_left: float | None = context.time_remaining()

    def headers(self) -> Iterable[tuple[str, str]]:
        return [(key, value) for key, value in self._metadata if isinstance(value, str)]

    async def forward(self, upstream: Upstream, headers: dict[str, str]) -> GrpcReply:
        metadata, seconds = _passed(self._metadata, headers), self.context.time_remaining()
        answer = await self._client.call(upstream, self.path, self.body.pieces[0], metadata, seconds)
        if answer.code == StatusCode.DEADLINE_EXCEEDED and self.context.time_remaining() == 0:
            raise asyncio.CancelledError  # the caller has given up, which may be no fault of the place
        return GrpcReply(self, answer)

    def answer(self, text: str) -> None:
        self.message = b""

    def refuse(self, refusal: Refusal) -> None:
        self.context.set_trailing_metadata([(REASON.lower(), refusal.reason)])
        self.context.set_code(_CODES.get(refusal.status, StatusCode.UNAVAILABLE))
        self.context.set_details(f"edgepick: {refusal}")


class GrpcServer(grpc.GenericRpcHandler):
    """It takes every method. It listens on a loopback port of its own, and answers only `peers`."""

    def __init__(
        self, handle: Handler, admit: Handler, client: GrpcClient, limits: Limits, peers: Container[str]
    ) -> None:
        self._handle, self._admit, self._client, self._limits, self._peers = (
            handle,
            admit,
            client,
            limits,
            peers,
        )
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", limits.max_body_bytes)]
        self._server = grpc.aio.server(handlers=[self], options=options)
        self.port = self._server.add_insecure_port("127.0.0.1:0")

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, grace_seconds: float) -> None:
        await self._server.stop(grace_seconds)

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        # Taken as a stream, so that its message is not read until it has a place.
        return grpc.stream_unary_rpc_method_handler(partial(self._answer, details.method))

    async def _answer(self, path: str, _messages: object, context: Any) -> bytes:
        exchange = GrpcExchange(path, context, self._client)
        try:
            if context.peer() not in self._peers:
                raise Refusal(HTTPStatus.UNAUTHORIZED, "unauthenticated", "this port is not for callers")
            await self._admit(exchange)
            with Reservation(self._limits) as reservation:
                exchange.body.add(await _only_message(path, context))
                reservation.grow(exchange.body.size)
                await self._handle(exchange)
        except Refusal as refusal:
            exchange.refuse(refusal)
        return exchange.message


async def _only_message(path: str, context: Any) -> bytes:
    if not path.endswith(_STREAMS):
        message = await context.read()
        if isinstance(message, bytes) and await context.read() is grpc.aio.EOF:
            return message
    raise Refusal(HTTPStatus.NOT_IMPLEMENTED, "invalid", "only unary gRPC calls are carried")
