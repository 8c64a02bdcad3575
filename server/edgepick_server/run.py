"""Runs a server as the process's one job, until it is told to stop."""

import asyncio
import gc
import logging
import signal
import sys

import uvloop

from edgepick.serving.process import prepare_process
from edgepick_server.server import Server, Settings

logger = logging.getLogger("edgepick_server")


def run(settings: Settings, stop_with_stdin: bool = False) -> None:
    """Serves until SIGTERM or SIGINT, and then drains. Raises UserError or BadSetting if it cannot start."""
    prepare_process(logger)
    uvloop.run(_serve(settings, stop_with_stdin))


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
