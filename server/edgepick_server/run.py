"""Runs a server as the process's one job, until it is told to stop."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from contextlib import suppress

import uvloop

from edgepick_server.server import Server, Settings
from edgepick_server.telemetry.stderr import unblock_stderr

logger = logging.getLogger("edgepick_server")


def run(settings: Settings, stop_with_stdin: bool = False) -> None:
    """Serves until SIGTERM or SIGINT, and then drains. Raises UserError if it cannot start."""
    unblock_stderr()
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    _allow_more_connections()
    uvloop.run(_serve(settings, stop_with_stdin))


def _allow_more_connections() -> None:
    """Each takes a file descriptor, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS states a hard limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


async def _serve(settings: Settings, stop_with_stdin: bool) -> None:
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    server = Server(settings)
    gc.freeze()  # or a full collection would hold up calls while it walks through all of numba
    await server.start()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    if stop_with_stdin:
        loop.add_reader(sys.stdin, stopping.set)
    # Whoever asked for port 0 reads the ports from this line.
    logger.info(
        "Serving policy %s (%s) on %s, with metrics at http://%s/metrics",
        server.policy.name,
        server.policy.version,
        server.address,
        server.metrics_address,
    )
    await stopping.wait()
    if stop_with_stdin:
        loop.remove_reader(sys.stdin)
    await server.stop()
