"""Runs a server as the process's one job, until it is told to stop."""

import asyncio
import signal
import sys

import uvloop

from edgepick_policy.policy import Policy, load_policy
from edgepick_server.addresses import Address, parse_address
from edgepick_server.server import Server


def run(policy: str, listen: str, metrics_listen: str, stop_with_stdin: bool = False) -> None:
    """Serves until SIGTERM or SIGINT, and then drains. Raises UserError if it cannot start."""
    address = parse_address(listen, "--listen")
    metrics_address = parse_address(metrics_listen, "--metrics-listen")
    uvloop.run(_serve(load_policy(policy), address, metrics_address, stop_with_stdin))


async def _serve(policy: Policy, listen: Address, metrics_listen: Address, stop_with_stdin: bool) -> None:
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    server = Server(policy)
    await server.start(listen, metrics_listen)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    if stop_with_stdin:
        loop.add_reader(sys.stdin, stopping.set)
    # Whoever asked for port 0 reads the ports from this line.
    print(
        f"Serving policy {policy.name} ({policy.version}) on {server.address}, "
        f"with metrics at http://{server.metrics_address}/metrics",
        file=sys.stderr,
        flush=True,
    )
    await stopping.wait()
    if stop_with_stdin:
        loop.remove_reader(sys.stdin)
    await server.stop()
