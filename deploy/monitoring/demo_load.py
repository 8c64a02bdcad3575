"""A made-up site that keeps the server at HOST:PORT busy, through the real SDK. Its tasks only sleep."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from math import sin, tau
from random import expovariate, uniform
from time import monotonic

from edgepick_client import AsyncDevice, DeadlinePassed, Reporter, Task, Timed

SITE = "demo"
EDGE_SECONDS = {"large": 0.04, "small-1": 0.08, "small-2": 0.08}
DEVICE_SECONDS = {f"camera-{i}": 0.3 for i in range(8)} | {f"robot-{i}": 0.12 for i in range(4)}
UPLOAD_SECONDS = 0.02
TASK = Task("detect", size_bits=4e5, deadline_seconds=0.6, drop_late=True)
RUSH_PERIOD_SECONDS = 180

Edge = Callable[[float], Awaitable[Timed[None]]]


async def work(seconds: float) -> None:
    await asyncio.sleep(seconds * uniform(0.8, 1.2))


def tasks_per_second() -> float:
    """From each device. It rises and falls, so that the panels have something to show."""
    return 4 + 3 * sin(tau * monotonic() / RUSH_PERIOD_SECONDS)


async def run_device(target: str, name: str, edges: dict[str, Edge]) -> None:
    async def offload(edge_id: str) -> Timed[None]:
        await work(UPLOAD_SECONDS)
        return await edges[edge_id](EDGE_SECONDS[edge_id])

    async def run_task() -> None:
        with suppress(DeadlinePassed):
            await device.run(TASK, local=lambda: work(DEVICE_SECONDS[name]), remote=offload)

    async with AsyncDevice(target, name, edges, site_id=SITE) as device, asyncio.TaskGroup() as tasks:
        while True:
            await asyncio.sleep(expovariate(tasks_per_second()))
            tasks.create_task(run_task())


async def main(target: str) -> None:
    with ExitStack() as reporters:
        edges: dict[str, Edge] = {
            name: reporters.enter_context(Reporter(target, name, workers=1, site_id=SITE)).timed(work)
            for name in EDGE_SECONDS
        }
        await asyncio.gather(*(run_device(target, name, edges) for name in DEVICE_SECONDS))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: demo_load.py HOST:PORT")
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1]))
