"""Runs `edgepick serve` as a child process on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import IO, NamedTuple

from edgepick_policy.errors import UserError

_READY = re.compile(r"Serving policy .* on (?P<target>\S+), with metrics at (?P<metrics_url>\S+)")
_USER_ERROR_STATUS = 2  # what `edgepick` exits with after a UserError
_STOP_SECONDS = 10.0  # longer than the server's own grace period


class ChildServer(NamedTuple):
    target: str
    metrics_url: str
    process: subprocess.Popen[str]


@contextmanager
def local_server(policy: str) -> Iterator[str]:
    """Serves `policy` on a free loopback port, and gives its HOST:PORT."""
    with child_server(policy) as server:
        yield server.target


@contextmanager
def child_server(policy: str, *options: str, listen: str = "127.0.0.1:0") -> Iterator[ChildServer]:
    """As `local_server`, with more `serve` options. Raises UserError if the child refuses to start."""
    command = [sys.executable, "-m", "edgepick_cli", "serve", f"--policy={policy}", "--stop-with-stdin"]
    command += [f"--listen={listen}", "--metrics-listen=127.0.0.1:0", *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe, text=True) as process:
        assert process.stderr is not None
        # Once the child is ready, its log must keep flowing, or lines would be lost to a full pipe.
        relay = Thread(target=_relay, args=[process.stderr], daemon=True)
        try:
            server = _wait_until_ready(process, process.stderr)
            relay.start()
            yield server
        finally:
            _stop(process)
            if relay.is_alive():
                relay.join()


def _wait_until_ready(process: subprocess.Popen[str], log: IO[str]) -> ChildServer:
    lines = []
    for line in log:
        if ready := _READY.match(line):
            return ChildServer(ready["target"], ready["metrics_url"], process)
        lines.append(line)
    message = "".join(lines).strip()
    if process.wait() == _USER_ERROR_STATUS:
        raise UserError(message.removeprefix("error: "))  # our own caller adds that again
    raise RuntimeError(f"the server exited with status {process.returncode} before it was ready\n{message}")


def _relay(log: IO[str]) -> None:
    for line in log:
        sys.stderr.write(line)


def _stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
