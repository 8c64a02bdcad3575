"""HAProxy in front of a scenario's edges, tuned as an engineer would tune it for short deadlines."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile
from typing import Any

_MOST_WEIGHT = 256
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
    timeout queue 300ms
    option abortonclose
listen edges
    bind fd@{descriptor}
    balance leastconn
"""


def _config(tables: dict[str, Any], ports: dict[str, int], descriptor: int) -> str:
    kinds, lines = tables["tasks"], [_CONFIG.format(descriptor=descriptor)]
    for kind in kinds:
        if kind["importance"] > 1:
            lines.append(f"    http-request set-priority-class int(-1) if {{ path /{kind['name']} }}\n")
    workers = {edge["name"]: edge.get("workers", 1) for edge in tables["edges"]}
    capacity = {name: count / kinds[0]["run_ms"][name] for name, count in workers.items()}
    for name, port in ports.items():
        weight = round(_MOST_WEIGHT * capacity[name] / max(capacity.values()))
        lines.append(f"    server {name} 127.0.0.1:{port} maxconn {workers[name]} weight {weight}\n")
    return "".join(lines)


@contextmanager
def haproxy(tables: dict[str, Any], ports: dict[str, int]) -> Iterator[int]:
    """Gives its port. It inherits a listening socket, so no other program can take the port first."""
    with socket.create_server(("127.0.0.1", 0)) as listener, NamedTemporaryFile("w", suffix=".cfg") as file:
        file.write(_config(tables, ports, listener.fileno()))
        file.flush()
        with subprocess.Popen(["haproxy", "-db", "-f", file.name], pass_fds=[listener.fileno()]) as process:
            try:
                yield listener.getsockname()[1]
                if process.poll() is not None:  # its misses would look like a win for edgepick
                    raise RuntimeError(f"haproxy exited with status {process.returncode}")
            finally:
                process.kill()
