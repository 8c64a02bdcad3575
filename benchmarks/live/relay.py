"""Puts a server on loopback a round trip away. Arguments: TARGET ROUND_TRIP_SECONDS PORT."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Thread
from time import monotonic, sleep

from benchmarks.harness.servers import listening
from benchmarks.live.wire import HOST

_CHUNK_BYTES = 65536


@contextmanager
def relay(target: str, round_trip_seconds: float) -> Iterator[str]:
    """Gives the target to use in its place."""
    with listening([sys.executable, "-m", f"{__package__}.relay", target, str(round_trip_seconds)]) as server:
        yield server.target


def _carry(source: socket.socket, sink: socket.socket, seconds: float) -> None:
    """With threads, as an event loop's timers are only good to a millisecond."""

    def read() -> None:
        with suppress(OSError):
            while chunk := source.recv(_CHUNK_BYTES):
                chunks.put((monotonic() + seconds, chunk))
        chunks.put(None)

    chunks: SimpleQueue[tuple[float, bytes] | None] = SimpleQueue()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    Thread(target=read, daemon=True).start()
    with suppress(OSError):
        for due_at, chunk in iter(chunks.get, None):
            if (left := due_at - monotonic()) > 0:
                sleep(left)
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


def _serve(target: str, round_trip_seconds: float, port: int) -> None:
    with socket.create_server((HOST, port)) as listener:
        while True:
            near, _ = listener.accept()
            far = socket.create_connection((HOST, int(target.rpartition(":")[2])))
            for ends in (near, far), (far, near):
                Thread(target=_carry, args=[*ends, round_trip_seconds / 2], daemon=True).start()


if __name__ == "__main__":
    _serve(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
