"""Runs a scenario's fleet as processes on loopback, behind edgepick or behind HAProxy."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.live.haproxy import haproxy
from edgepick_cli.local_server import local_server

ROOT = Path(__file__).parents[2]


class Arrival(NamedTuple):
    seconds: float  # below 0 in the warm-up
    device: str
    kind: str


class Record(NamedTuple):
    met: bool
    asked_seconds: float | None  # the wait for its decision, if the service placed it
    fell_back: bool


class Child:
    """A module of this package in a process of its own, which reads and writes lines of JSON."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def send(self, message: object) -> None:
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def receive(self) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args!r} exited with status {self._process.wait()}")
        return json.loads(line)


@contextmanager
def _child(module: str, **settings: object) -> Iterator[Child]:
    command, pipe = [sys.executable, "-m", f"{__package__}.{module}"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT) as process:
        try:
            child = Child(process)
            child.send(settings)
            yield child
        finally:
            process.kill()


class Fleet:
    """Ready to start."""

    def __init__(self, groups: list[Child]) -> None:
        self._groups = groups

    def start(self) -> None:
        for group in self._groups:
            group.send("start")

    def records(self) -> list[Record]:
        """Waits for the end. There is one for each arrival after the warm-up, in order."""
        rows = sorted(row for group in self._groups for row in group.receive())
        return [Record(*fields) for _, *fields in rows]


@contextmanager
def fleet(tables: dict[str, Any], arrivals: list[Arrival], policy: str | None) -> Iterator[Fleet]:
    """With no policy, HAProxy takes the place of the service, the SDK and the reporters."""
    with ExitStack() as stack:
        target = stack.enter_context(local_server(policy)) if policy else None
        edges = {
            edge["name"]: stack.enter_context(_child("edge", edge=edge, kinds=tables["tasks"], target=target))
            for edge in tables["edges"]
        }
        ports = {name: edge.receive() for name, edge in edges.items()}
        if not target:
            ports = {"haproxy": stack.enter_context(haproxy(tables, ports))}
        shared = {"kinds": tables["tasks"], "arrivals": arrivals, "target": target, "ports": ports}
        groups = [
            stack.enter_context(_child("devices", group=group, **shared)) for group in tables["devices"]
        ]
        for group in groups:
            group.receive()
        yield Fleet(groups)
