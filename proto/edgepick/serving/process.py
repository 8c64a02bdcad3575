"""Readies a process to serve: its log never blocks it, and it can have many connections."""

import atexit
import io
import logging
import os
import select
import sys
from contextlib import suppress
from threading import Thread

_STDERR = 2
_CHUNK_BYTES = 1 << 16
_EXIT_SECONDS = 1.0


def prepare_process(logger: logging.Logger) -> None:
    if sys.platform != "win32":
        unblock_stderr()
        _allow_more_connections()
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _allow_more_connections() -> None:
    """Each takes a file descriptor, and the usual soft limit is 1,024."""
    import resource  # which Windows lacks

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS states a hard limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def unblock_stderr() -> None:
    """From now on, what the reader has no room for is lost, whether Python or gRPC's core writes it.

    The descriptor becomes a pipe of our own that never blocks, which a thread copies to the real one.
    Making the real one non-blocking would change it for every process that shares it.
    """
    if sys.stderr is None:  # the process was started without one
        return
    sys.stderr.flush()
    real, (source, sink) = os.dup(_STDERR), os.pipe()
    os.set_blocking(sink, False)
    os.dup2(sink, _STDERR)
    os.close(sink)
    # With no buffer, a write to a full pipe is dropped, and raises nothing.
    raw = io.FileIO(_STDERR, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", write_through=True)
    copier = Thread(target=_copy, args=[source, real], name="stderr", daemon=True)
    copier.start()
    atexit.register(_finish, copier, os.open(os.devnull, os.O_WRONLY))


def _copy(source: int, real: int) -> None:
    while data := os.read(source, _CHUNK_BYTES):
        with suppress(OSError):  # such as a full disk, or a reader that has gone
            while data:
                try:
                    data = data[os.write(real, data) :]
                except BlockingIOError:  # whoever started the process made it non-blocking
                    select.select([], [real], [])


def _finish(copier: Thread, null: int) -> None:
    """Gives the last lines, such as why the server could not start, a moment to get out."""
    os.dup2(null, _STDERR)  # closes the pipe
    copier.join(_EXIT_SECONDS)
