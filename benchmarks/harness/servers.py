"""Servers in processes of their own, on loopback."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple

import psutil

from edgepick_cli.local_server import child_server
from edgepick_client.transport.credentials import Credentials

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"
_START_SECONDS = 120


class Server(NamedTuple):
    target: str
    process: psutil.Process
    credentials: Credentials | None = None

    def cpu_seconds(self) -> float:
        """Of all its threads, in the kernel too."""
        times = self.process.cpu_times()
        return times.user + times.system

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def edgepick(*options: str, credentials: Credentials | None = None) -> Iterator[Server]:
    with child_server("default", *options) as child:
        yield Server(child.target, psutil.Process(child.process.pid), credentials)


@contextmanager
def floor() -> Iterator[Server]:
    with listening([sys.executable, HERE / "idle_server.py"]) as server:
        yield server


@contextmanager
def listening(command: Sequence[str | Path], last: str = "{}", **popen_options) -> Iterator[Server]:
    """Runs the command with a free port in its `last` argument, and waits until it listens there."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, last.format(port)], **popen_options) as child:
        try:
            process, give_up_at = psutil.Process(child.pid), monotonic() + _START_SECONDS
            while port not in _loopback_ports(process):
                if child.poll() is not None or monotonic() > give_up_at:
                    raise RuntimeError(f"{command} did not come to listen on port {port}")
                sleep(0.1)
            yield Server(f"127.0.0.1:{port}", process)
            _loopback_ports(process)
        finally:
            child.kill()


def _loopback_ports(process: psutil.Process) -> set[int]:
    addresses = [each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    if exposed := [each for each in addresses if each.ip.removeprefix("::ffff:") != "127.0.0.1"]:
        raise RuntimeError(f"{process.cmdline()} listens beyond loopback, on {exposed}")
    return {each.port for each in addresses}
