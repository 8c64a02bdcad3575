"""An Exchange over HTTP/1.1, on aiohttp."""

import asyncio
import json
import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus

from aiohttp import ClientResponse, HttpVersion10, web
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict

from edgepick_client.http.body import Body
from edgepick_client.http.exchange import REASON, Handler, Refusal, Verdict, is_own
from edgepick_client.http.http_client import FAILURES, HttpClient, unreachable
from edgepick_client.http.limits import IDLE_SECONDS, MAX_HEADER_BYTES, WHOLE_REPLY_BYTES, Limits, Reservation
from edgepick_client.http.upstream import Upstream

_HOP_BY_HOP = frozenset(
    [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "expect",
        "host",
    ]
)


def end_to_end(headers: Mapping[str, str], added: dict[str, str]) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP
    if named := headers.get("Connection"):
        dropped = dropped.union(name.strip().lower() for name in named.split(","))
    kept = CIMultiDict(
        [pair for pair in headers.items() if not (pair[0].lower() in dropped or is_own(pair[0]))]
    )
    kept.extend(added)
    return kept


def _verdict_of(status: int) -> Verdict:
    if status == HTTPStatus.NOT_FOUND:
        return Verdict.NOT_HERE
    return Verdict.SUCCESS if status < 300 else Verdict.CALLERS_FAULT if status < 500 else Verdict.FAILURE


def _without_request(record: logging.LogRecord) -> bool:
    """aiohttp's error for a malformed request quotes it, and it may hold a token."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = (
            "refused a malformed request: %s",
            (type(error).__name__,),
            None,
        )
    return True


_log = logging.getLogger("edgepick.http")
_log.addFilter(_without_request)


class HttpReply:
    def __init__(self, exchange: "HttpExchange", upstream: Upstream, response: ClientResponse) -> None:
        self._exchange, self._upstream, self._response = exchange, upstream, response
        status = response.status
        self.verdict = _verdict_of(status)
        self.was_shed = status == HTTPStatus.TOO_MANY_REQUESTS
        self._body, self.size_bytes, self.is_whole = b"", 0, False

    async def read_if_short(self) -> None:
        """A short answer is held whole, so that one which breaks off can still be tried elsewhere."""
        length = self._response.content_length
        if length is not None and length <= WHOLE_REPLY_BYTES:
            try:
                self._body = await self._response.read()
            except FAILURES as error:
                raise unreachable(self._upstream, error) from None
            self.size_bytes, self.is_whole = len(self._body), True

    def header(self, name: str) -> str:
        return self._response.headers.getall(name, [""])[-1]

    async def deliver(self, headers: dict[str, str]) -> None:
        exchange, source = self._exchange, self._response
        passed = end_to_end(source.headers, headers)
        if self.is_whole:
            exchange.response = web.Response(
                status=source.status, reason=source.reason, headers=passed, body=self._body
            )
            return
        exchange.response = stream = web.StreamResponse(
            status=source.status, reason=source.reason, headers=passed
        )
        if exchange.request.version == HttpVersion10:  # whose answers end when their connections do
            stream.force_close()
        try:
            await stream.prepare(exchange.request)
            while piece := await self._next_piece():
                self.size_bytes += len(piece)
                await asyncio.wait_for(stream.write(piece), IDLE_SECONDS)
        except (ConnectionError, asyncio.TimeoutError):  # the caller has gone, or has stopped reading
            exchange.break_off()
            raise asyncio.CancelledError from None

    async def _next_piece(self) -> bytes:
        try:
            return await self._response.content.readany()
        except FAILURES as error:
            raise unreachable(self._upstream, error) from None


class HttpExchange:
    is_grpc = False

    def __init__(self, request: web.BaseRequest, client: HttpClient) -> None:
        self.request, self._client = request, client
        self.method, self.path, self.body = request.method, request.path, Body()
        self.seconds_left: float | None = None
        self.response: web.StreamResponse | None = None
        self._sources: list[ClientResponse] = []

    def headers(self) -> Iterable[tuple[str, str]]:
        return self.request.headers.items()

    async def read(self, limits: Limits, reservation: Reservation) -> None:
        request = self.request
        if not request.rel_url.raw_path.startswith("/") or self.method == "CONNECT":
            raise Refusal(HTTPStatus.BAD_REQUEST, "invalid", "the request must be for a path")
        limits.check_body(request.content_length or 0)
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        content = request.content
        while not content.at_eof():
            timer = (
                None
                if content.is_eof()
                else asyncio.get_running_loop().call_later(IDLE_SECONDS, self.break_off)
            )
            try:
                piece, _ = await content.readchunk()
            finally:
                if timer:
                    timer.cancel()
            reservation.grow(len(piece))
            self.body.add(piece)

    async def forward(self, upstream: Upstream, headers: dict[str, str]) -> HttpReply:
        request = self.request
        # As it was sent, unless it came with a host of the caller's choosing.
        target = request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs
        passed = end_to_end(request.headers, headers)
        self._sources.append(await self._client.send(upstream, self.method, target, passed, self.body))
        reply = HttpReply(self, upstream, self._sources[-1])
        await reply.read_if_short()
        return reply

    def answer(self, text: str) -> None:
        self.response = web.Response(text=f"{text}\n")

    def refuse(self, refusal: Refusal) -> None:
        if self.response is not None and self.response.prepared:
            self.break_off()
            return
        # OpenAI's clients and Triton's both show the `error` of a JSON body.
        body = json.dumps({"error": f"edgepick: {refusal}", "reason": refusal.reason})
        self.response = web.json_response(text=body, status=refusal.status, headers={REASON: refusal.reason})

    def break_off(self) -> None:
        """So that the caller does not take part of an answer for all of it."""
        if self.request.transport:
            self.request.transport.abort()

    def release(self) -> None:
        """A connection whose answer is unfinished is closed, which tells its server to stop."""
        for source in self._sources:
            source.release()


def http_server(handle: Handler, admit: Handler, client: HttpClient, limits: Limits) -> web.Server:
    """Makes each connection's protocol. `admit` sees a request before its body is read."""

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        exchange = HttpExchange(request, client)
        try:
            await admit(exchange)
            with Reservation(limits) as reservation:
                await exchange.read(limits, reservation)
                await handle(exchange)
        except Refusal as refusal:
            exchange.refuse(refusal)
        finally:
            exchange.release()
        assert exchange.response is not None
        return exchange.response

    return web.Server(
        answer,
        handler_cancellation=True,  # so a caller that hangs up frees its place
        auto_decompress=False,
        access_log=None,
        logger=_log,
        keepalive_timeout=IDLE_SECONDS,
        max_field_size=MAX_HEADER_BYTES,
        max_line_size=MAX_HEADER_BYTES,
    )
