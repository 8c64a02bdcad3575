"""HAProxy in front of a scenario's edges, tuned as an engineer would tune it for short deadlines."""

import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from tempfile import NamedTemporaryFile
from typing import Any

from benchmarks.live.mlserver import infer_path, tasks_per_second
from benchmarks.live.script import Tuning
from benchmarks.live.wire import HEALTH_PATH, HOST

_MOST_WEIGHT = 256
_QUEUE_MS = 300
# `maxconn` keeps the queue in the proxy, where a task can take whichever worker is free first.
_CONFIG = """\
global
    maxconn 400
    nbthread 1
defaults
    mode http
    timeout connect 1s
    timeout client 10s
    timeout server 10s
    timeout queue {queue_ms}ms
    option abortonclose
listen edges
    bind fd@{descriptor}
    balance leastconn
    http-response set-header Edgepick-Edge %[srv_name]
"""
# The best of the settings tried. `observe` sees only a task's last try, so more retries keep a broken edge in
# use for longer. An edge with a broken handler passes its checks, so `rise` is long.
_FOR_FAULTS = f"""\
    retries 1
    option redispatch 1
    retry-on conn-failure empty-response response-timeout 500
    option httpchk GET {HEALTH_PATH}
    timeout check 200ms
    default-server check inter 100ms fall 1 rise 40 slowstart 2s
    default-server observe layer7 error-limit 1 on-error mark-down
"""
_TIMEOUT_MARGIN = 1.15  # over a kind's time on the slowest edge


def _fault_lines(kinds: list[dict[str, Any]], edges: list[str]) -> Iterator[str]:
    yield _FOR_FAULTS
    for kind in kinds:
        timeout_ms = round(_TIMEOUT_MARGIN * max(kind["run_ms"][edge] for edge in edges))
        yield f"    http-request set-timeout server {timeout_ms}ms if {{ path /{kind['name']} }}\n"
    # While an edge is down the rest may be overloaded, and short tasks first meets the most deadlines.
    shortest = min(kinds, key=lambda kind: kind["deadline_seconds"])["name"]
    degraded = f"{{ nbsrv(edges) lt {len(edges)} }}"
    yield f"    http-request set-priority-class int(-1) if {{ path /{shortest} }} {degraded}\n"


def _config(tables: dict[str, Any], ports: dict[str, int], descriptor: int, faults: bool) -> str:
    kinds, lines = tables["tasks"], [_CONFIG.format(descriptor=descriptor, queue_ms=_QUEUE_MS)]
    if faults:
        lines += _fault_lines(kinds, list(ports))
    for kind in kinds:
        if kind["importance"] > 1:
            lines.append(f"    http-request set-priority-class int(-1) if {{ path /{kind['name']} }}\n")
    workers = {edge["name"]: edge.get("workers", 1) for edge in tables["edges"]}
    capacity = {name: count / kinds[0]["run_ms"][name] for name, count in workers.items()}
    return "".join([*lines, *_server_lines(ports, workers, capacity)])


def _batching_config(tables: dict[str, Any], ports: dict[str, int], descriptor: int, tuning: Tuning) -> str:
    lines = [_CONFIG.format(descriptor=descriptor, queue_ms=tuning.queue_ms)]
    if kind := tuning.first_kind:
        lines.append(f"    http-request set-priority-class int(-1) if {{ path {infer_path(kind)} }}\n")
    edges = {edge["name"]: edge for edge in tables["edges"]}
    maxconn = {
        name: round(tuning.maxconn_batches * edge["workers"] * edge["max_batch"])
        for name, edge in edges.items()
    }
    capacity = {name: tasks_per_second(edge, tables["tasks"]) for name, edge in edges.items()}
    return "".join([*lines, *_server_lines(ports, maxconn, capacity)])


def _server_lines(
    ports: dict[str, int], maxconn: dict[str, int], capacity: dict[str, float]
) -> Iterator[str]:
    for name, port in ports.items():
        weight = round(_MOST_WEIGHT * capacity[name] / max(capacity.values()))
        yield f"    server {name} {HOST}:{port} maxconn {maxconn[name]} weight {weight}\n"


def batching_haproxy(
    tables: dict[str, Any], ports: dict[str, int], tuning: Tuning
) -> AbstractContextManager[int]:
    return configured_haproxy(lambda descriptor: _batching_config(tables, ports, descriptor, tuning))


def haproxy(tables: dict[str, Any], ports: dict[str, int], *, faults: bool) -> AbstractContextManager[int]:
    """It watches for `faults` only where there will be some, as elsewhere a false alarm only hurts it."""
    return configured_haproxy(lambda descriptor: _config(tables, ports, descriptor, faults))


@contextmanager
def configured_haproxy(config: Callable[[int], str]) -> Iterator[int]:
    """Gives its port. It inherits a listening socket, so no other program can take the port first."""
    with socket.create_server((HOST, 0)) as listener, NamedTemporaryFile("w", suffix=".cfg") as file:
        file.write(config(listener.fileno()))
        file.flush()
        with subprocess.Popen(["haproxy", "-db", "-f", file.name], pass_fds=[listener.fileno()]) as process:
            try:
                yield listener.getsockname()[1]
                if process.poll() is not None:  # its misses would look like a win for edgepick
                    raise RuntimeError(f"haproxy exited with status {process.returncode}")
            finally:
                process.kill()
