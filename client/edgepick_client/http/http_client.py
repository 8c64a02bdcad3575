"""Makes HTTP calls to model servers and edges, and adds nothing of its own to them."""

import asyncio
import ssl
from collections.abc import Mapping

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, DummyCookieJar, TCPConnector
from aiohttp.abc import AbstractStreamWriter
from aiohttp.payload import Payload
from yarl import URL

from edgepick_client.http.body import Body
from edgepick_client.http.dialing import Dialing
from edgepick_client.http.exchange import Unreachable
from edgepick_client.http.limits import IDLE_SECONDS, MAX_HEADER_BYTES
from edgepick_client.http.upstream import Upstream, uses_tls

FAILURES = (ClientError, asyncio.TimeoutError, OSError)
_CONNECT_SECONDS = 5.0
# A connection must be let go before its server closes it. Most model servers do so after 5 s.
_KEEP_SECONDS = {True: IDLE_SECONDS - 15, False: 2.0}


class _Pieces(Payload):
    def __init__(self, body: Body) -> None:
        super().__init__(body.pieces)
        self._size = body.size

    async def write(self, writer: AbstractStreamWriter) -> None:
        for piece in self._value:
            await writer.write(piece)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._value).decode(encoding, errors)


def _payload(body: Body | None) -> Payload | bytes | None:
    if not (body and body.size):
        return None
    return body.pieces[0] if len(body.pieces) == 1 else _Pieces(body)


class HttpClient:
    """Make it on its event loop."""

    def __init__(self, dialing: Dialing, timeout_seconds: float) -> None:
        self._dialing = dialing
        self._sessions = {
            is_edge: ClientSession(
                connector=TCPConnector(limit=0, keepalive_timeout=seconds),
                timeout=ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=timeout_seconds),
                cookie_jar=DummyCookieJar(),
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                auto_decompress=False,
                max_field_size=MAX_HEADER_BYTES,
            )
            for is_edge, seconds in _KEEP_SECONDS.items()
        }

    async def send(
        self,
        upstream: Upstream,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Body | None = None,
    ) -> ClientResponse:
        """`target` starts with a slash, so it cannot change the host. Release the response."""
        base = upstream.http
        if not upstream.speaks_http:
            raise Unreachable(f"{base} takes only gRPC")
        url = URL(str(base).rstrip("/") + target, encoded=True)
        tls: ssl.SSLContext | bool = self._dialing.context() if upstream.is_edge and uses_tls(base) else True
        try:
            return await self._sessions[upstream.is_edge].request(
                method, url, headers=headers, data=_payload(body), allow_redirects=False, ssl=tls
            )
        except FAILURES as error:
            raise unreachable(upstream, error) from None

    async def status_of(self, upstream: Upstream, path: str) -> int:
        async with await self.send(upstream, "GET", path, self._dialing.headers_for(upstream)) as response:
            return response.status

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def unreachable(upstream: Upstream, error: BaseException) -> Unreachable:
    """It leaves out the error's own text, which may quote the request's headers."""
    cause = getattr(error, "certificate_error", None) or getattr(error, "strerror", None)
    return Unreachable(f"no whole answer from {upstream}: {cause or type(error).__name__}")
