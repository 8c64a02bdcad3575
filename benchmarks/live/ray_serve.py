"""Ray Serve, in an environment of its own. It listens on every address, so it needs a network of its own."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

from benchmarks.harness.servers import BUILD
from benchmarks.live.wire import HOST, reserved_port

# Its third way, direct ingress, puts nothing in front of a replica, and so chooses none.
MODES = {
    "Ray Serve, own proxy": {"RAY_SERVE_ENABLE_DIRECT_INGRESS": "0"},
    "Ray Serve, HAProxy mode": {"RAY_SERVE_ENABLE_HA_PROXY": "1"},
}
_SETTINGS = {
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, it makes the node's address loopback
}
_PACKAGE = "ray[serve]==2.61.0"
_FOLDER = BUILD / "peers/ray"
_PYTHON = _FOLDER / "bin/python"
_START_SECONDS = 120


def install() -> None:
    stamp = _FOLDER / "installed"
    if not (stamp.exists() and stamp.read_text() == _PACKAGE):
        print(f"installing Ray Serve in {_FOLDER}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, _FOLDER], check=True)
        subprocess.run([*uv, "pip", "install", "--python", _PYTHON, _PACKAGE], check=True)
        stamp.write_text(_PACKAGE)


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate() -> None:
    """Starts this command again in a network that has only loopback, unless it is in one."""
    if not is_isolated():
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *shell, *sys.orig_argv])


@contextmanager
def ray_serve(mode: str) -> Iterator[str]:
    """Gives its HOST:PORT. Its processes have a namespace of their own, so that all end with the first."""
    if not is_isolated():
        raise RuntimeError("Ray must run in a network that has only loopback")
    with reserved_port() as port:
        pass  # nothing else in this network will take it
    with TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        command = ["unshare", "--pid", "--kill-child", "--mount-proc", _PYTHON, "-P"]
        command += [Path(__file__).with_name("run_ray.py"), folder, str(port)]
        variables = os.environ | _SETTINGS | MODES[mode]
        with subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process:
            try:
                give_up_at = monotonic() + _START_SECONDS
                while not Path(folder, "ready").exists():
                    if process.poll() is not None or monotonic() > give_up_at:
                        raise RuntimeError(f"{mode} did not start:\n{Path(log.name).read_text()}")
                    sleep(0.1)
                yield f"{HOST}:{port}"
            finally:
                process.kill()
