"""One port for both protocols. It ends TLS, and hands each connection on by its first bytes."""

import asyncio
import ssl
from collections.abc import Callable
from typing import cast

from edgepick.serving.addresses import Address
from edgepick.serving.security import Security
from edgepick_client.http.exchange import Handler
from edgepick_client.http.grpc_client import GrpcClient
from edgepick_client.http.grpc_exchange import GrpcServer
from edgepick_client.http.http_client import HttpClient
from edgepick_client.http.http_exchange import http_server
from edgepick_client.http.limits import IDLE_SECONDS, Limits

_HTTP_2 = b"PRI "  # how its preface starts
_BACKLOG = 1024
_CLOSE_SECONDS = 1.0  # for the last answers to be written


class _Pipe(asyncio.Protocol):
    """Writes what it receives to the other end, and stops reading while that is full."""

    def __init__(self, other: asyncio.Transport, closed: Callable[[], None] = lambda: None) -> None:
        self._other, self._closed = other, closed

    def data_received(self, data: bytes) -> None:
        if not self._other.is_closing():
            self._other.write(data)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self._other.close()
        self._closed()


class _Greeter(asyncio.Protocol):
    def __init__(self, hand_on: Callable[[asyncio.Transport, bytes], None]) -> None:
        self._hand_on, self._first = hand_on, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, transport.close)

    def data_received(self, data: bytes) -> None:
        self._first += data
        if len(self._first) >= len(_HTTP_2):
            self._timer.cancel()
            self._hand_on(self._transport, self._first)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()


class Listener:
    def __init__(
        self, handle: Handler, admit: Handler, http: HttpClient, grpc: GrpcClient, limits: Limits
    ) -> None:
        self._http = http_server(handle, admit, http, limits)
        self._peers: set[str] = set()
        self._grpc = GrpcServer(handle, admit, grpc, limits, self._peers)
        self._joining: set[asyncio.Task[None]] = set()

    async def start(self, address: Address, security: Security) -> Address:
        """Gives the address with the port that was bound. Raises OSError."""
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Greeter(self._hand_on), *address, ssl=_tls_context(security), backlog=_BACKLOG
        )
        await self._grpc.start()
        return address._replace(port=self._server.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        self._server.close()
        self._http.pre_shutdown()
        await asyncio.gather(self._http.shutdown(_CLOSE_SECONDS), self._grpc.stop(_CLOSE_SECONDS))

    def _hand_on(self, transport: asyncio.Transport, first: bytes) -> None:
        if first.startswith(_HTTP_2):
            transport.pause_reading()
            self._joining.add(task := asyncio.create_task(self._join_to_grpc(transport, first)))
            task.add_done_callback(self._joining.discard)
        else:
            transport.set_protocol(protocol := self._http())
            protocol.connection_made(transport)
            protocol.data_received(first)

    async def _join_to_grpc(self, caller: asyncio.Transport, first: bytes) -> None:
        """grpcio cannot be given a connection, so the bytes are relayed to a port of its own."""
        peer = ""
        try:
            inner, _ = await asyncio.get_running_loop().create_connection(
                lambda: _Pipe(caller, lambda: self._peers.discard(peer)), "127.0.0.1", self._grpc.port
            )
        except OSError:
            caller.close()
            return
        if caller.is_closing():
            inner.close()
            return
        self._peers.add(peer := f"ipv4:127.0.0.1:{inner.get_extra_info('sockname')[1]}")
        caller.set_protocol(_Pipe(inner))
        inner.write(first)
        caller.resume_reading()


def _tls_context(security: Security) -> ssl.SSLContext | None:
    """Each handshake gets the files that were last loaded."""
    if security.tls is None:
        return None
    watched = security.tls
    first = watched.value.context
    first.sni_callback = lambda connection, *_: setattr(connection, "context", watched.value.context)
    return first
