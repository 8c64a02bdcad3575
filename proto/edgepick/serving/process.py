"""Readies a process to serve: its log never blocks it, and it can have many connections."""

import atexit
import io
import logging
import os
import stat
import subprocess
import sys
from contextlib import suppress

_STDERR = 2
# It ends when its input does, so a signal to the whole group or service does not cut the log short.
_COPIER = "trap '' HUP INT TERM; PATH=/bin:/usr/bin:$PATH; exec cat"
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

    What is written just before a crash still gets out, as no thread of this process has to pass it on.
    """
    if sys.stderr is None:  # the process was started without one
        return
    sys.stderr.flush()
    if os.get_blocking(_STDERR):
        # Making the real one non-blocking would change it for every process that shares it.
        sink = _reopen_pipe() or _start_copier()
        os.set_blocking(sink, False)
        os.dup2(sink, _STDERR)
        os.close(sink)
    # With no buffer, a write to a full pipe is dropped, and raises nothing.
    raw = io.FileIO(_STDERR, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", write_through=True)


def _reopen_pipe() -> int | None:
    """Linux can open a pipe anew. A container needs this, as a copier would be killed along with it."""
    if stat.S_ISFIFO(os.fstat(_STDERR).st_mode):
        with suppress(OSError):
            return os.open(f"/proc/self/fd/{_STDERR}", os.O_WRONLY | os.O_NONBLOCK)
    return None


def _start_copier() -> int:
    """Gives a pipe that another process copies to stderr."""
    source, sink = os.pipe()
    try:
        copier = subprocess.Popen(_COPIER, shell=True, stdin=source, stdout=_STDERR)
    except OSError:  # there is no shell, so the real one must do
        os.close(sink)
        return os.dup(_STDERR)
    finally:
        os.close(source)
    atexit.register(_finish, copier, os.open(os.devnull, os.O_WRONLY))
    return sink


def _finish(copier: "subprocess.Popen[bytes]", null: int) -> None:
    """Gives the last lines, such as why the server could not start, a moment to get out."""
    os.dup2(null, _STDERR)  # closes the pipe
    try:
        copier.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        copier.kill()
