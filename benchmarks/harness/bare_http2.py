"""Unary gRPC calls over bare HTTP/2, for rates at which grpcio would take the server's cores to send them.

It turns HPACK's table off, so that gRPC spells each status out and no header needs decoding.
"""

import asyncio
import struct
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import cast

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RST_STREAM, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM, _ACK, _END_HEADERS = 1, 1, 4
_HEADER_TABLE_SIZE, _MAX_CONCURRENT_STREAMS, _INITIAL_WINDOW_SIZE = 1, 3, 4
_STATUS_OK = b"grpc-status\x010"
_FIRST_WINDOW, _WIDE_WINDOW, _FRAME_BYTES = 65_535, 1 << 30, 16_384
_HEAD = struct.Struct(">IBI")  # the length and the type, the flags, and the stream

Ended = Callable[[bytes | None, float], None]  # is given the reply, if any, and the seconds that it took


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return _HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def headers_of(method: str, deadline_seconds: float) -> bytes:
    """As HPACK's literals."""
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": method,
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
        "grpc-timeout": f"{1000 * deadline_seconds:.0f}m",
    }
    return b"".join(b"\0%c%b%c%b" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items())


class BareConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self._is_ready = asyncio.Event()
        self._calls: dict[int, tuple[Ended, float, list[bytes]]] = {}
        self._unsent: deque[tuple[int, bytes]] = deque()  # for want of the connection's window
        self._last_stream, self._most_streams = -1, 100
        self._window = self._stream_window = _FIRST_WINDOW
        self._received = b""

    @classmethod
    async def open(cls, target: str) -> "BareConnection":
        host, _, port = target.rpartition(":")
        _, connection = await asyncio.get_running_loop().create_connection(cls, host, int(port))
        await connection._is_ready.wait()
        return connection

    def close(self) -> None:
        self._transport.abort()

    def call(self, headers: bytes, message: bytes, ended: Ended) -> bool:
        """False, with nothing sent, if the server's limit on a connection's calls holds it back."""
        if len(self._calls) >= self._most_streams:
            return False
        body = struct.pack(">BI", 0, len(message)) + message
        assert len(body) <= self._stream_window, "a message must fit in its stream's first window"
        self._last_stream = stream = self._last_stream + 2
        self._calls[stream] = ended, monotonic(), []
        self._unsent.append((stream, body))
        self._send(_frame(_HEADERS, _END_HEADERS, stream, headers))
        return True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        settings = _frame(
            _SETTINGS, 0, 0, struct.pack(">HIHI", _HEADER_TABLE_SIZE, 0, _INITIAL_WINDOW_SIZE, _WIDE_WINDOW)
        )
        self._send(_PREFACE, settings, _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WIDE_WINDOW)))

    def data_received(self, data: bytes) -> None:
        data, at = self._received + data, 0
        while at + _HEAD.size <= len(data):
            length_and_kind, flags, stream = _HEAD.unpack_from(data, at)
            if (end := at + _HEAD.size + (length_and_kind >> 8)) > len(data):
                break
            self._take(length_and_kind & 0xFF, flags, stream, data[at + _HEAD.size : end])
            at = end
        self._received = data[at:]

    def _take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if stream in self._calls:
            if kind == _DATA:
                self._calls[stream][2].append(payload)
            elif kind == _RST_STREAM or (kind == _HEADERS and flags & _END_STREAM):
                ended, sent_at, pieces = self._calls.pop(stream)
                ended(b"".join(pieces)[5:] if _STATUS_OK in payload else None, monotonic() - sent_at)
        elif kind == _WINDOW_UPDATE and stream == 0:
            self._window += int.from_bytes(payload)
            self._send()
        elif kind == _PING and not flags & _ACK:
            self._send(_frame(_PING, _ACK, 0, payload))
        elif kind == _SETTINGS and not flags & _ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self._most_streams = settings.get(_MAX_CONCURRENT_STREAMS, self._most_streams)
            self._stream_window = settings.get(_INITIAL_WINDOW_SIZE, self._stream_window)
            self._send(_frame(_SETTINGS, _ACK, 0))
            self._is_ready.set()

    def _send(self, *frames: bytes) -> None:
        """Those, and then the messages that the window has room for."""
        out = list(frames)
        while self._unsent and len(self._unsent[0][1]) <= self._window:
            stream, body = self._unsent.popleft()
            if stream in self._calls:
                self._window -= len(body)
                for at in range(0, len(body), _FRAME_BYTES):
                    flags = _END_STREAM if at + _FRAME_BYTES >= len(body) else 0
                    out.append(_frame(_DATA, flags, stream, body[at : at + _FRAME_BYTES]))
        if out and not self._transport.is_closing():
            self._transport.writelines(out)
