"""Starts the model servers, and puts edgepick or HAProxy in front of them."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import IO

from benchmarks.demo.model import Model
from benchmarks.demo.plan import DEVICES, EDGES, KINDS, ROBOTS, run_ms
from benchmarks.harness.servers import Server, listening
from benchmarks.live.haproxy import haproxy
from edgepick_cli.local_server import local_server

# Given a device, it gives the HOST:PORT that the device's application calls, for the length of one call.
Route = Callable[[str], AbstractContextManager[str]]


def infer_path(kind: str) -> str:
    return f"/v2/models/{kind}/infer"


@contextmanager
def model_servers(model: Model) -> Iterator[dict[str, Server]]:
    machines = EDGES | ROBOTS
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:  # each takes seconds to start
            waiting = (model.serve(run_ms(machine), machine.workers) for machine in machines.values())
            servers = dict(zip(machines, pool.map(stack.enter_context, waiting), strict=True))
        yield servers


@contextmanager
def with_edgepick(servers: dict[str, Server], log: IO[str]) -> Iterator[Route]:
    """No program is told a running time, and no proxy is told of an edge."""
    with ExitStack() as stack:
        target = stack.enter_context(local_server("default"))

        def start(*arguments: str) -> str:
            command = [sys.executable, "-m", "edgepick_client.http.main", *arguments, f"--target={target}"]
            return stack.enter_context(listening(command, "--listen=127.0.0.1:{}", stderr=log)).target

        for name, edge in EDGES.items():
            upstream = f"--upstream=http://{servers[name].target}"
            start("edge", f"--edge={name}", upstream, f"--workers={edge.workers}")
        kinds = [f"--kind={name},deadline-ms={kind.deadline_ms},may-drop" for name, kind in KINDS.items()]
        proxies = {}
        for name in DEVICES:
            local = [f"--local=http://{servers[name].target}", "--model=robot"] if name in ROBOTS else []
            proxies[name] = start("proxy", f"--device={name}", *local, *kinds)
        yield lambda device: nullcontext(proxies[device])


@contextmanager
def with_haproxy(servers: dict[str, Server]) -> Iterator[Route]:
    """HAProxy is told every running time, and serves short tasks first. An idle robot runs a task itself."""
    tables = {
        "edges": [{"name": name, "workers": edge.workers} for name, edge in EDGES.items()],
        "tasks": [
            {
                "name": infer_path(name).removeprefix("/"),
                "run_ms": {edge: run_ms(machine)[name] for edge, machine in EDGES.items()},
                "deadline_seconds": kind.deadline_ms / 1e3,
                "importance": 2 if kind.work == 1 else 1,
            }
            for name, kind in KINDS.items()
        ],
    }
    ports, idle = {name: int(servers[name].target.rpartition(":")[2]) for name in EDGES}, set(ROBOTS)
    with haproxy(tables, ports, faults=True) as port:

        @contextmanager
        def route(device: str) -> Iterator[str]:
            if device not in idle:
                yield f"127.0.0.1:{port}"
                return
            idle.remove(device)
            try:
                yield servers[device].target
            finally:
                idle.add(device)

        yield route
