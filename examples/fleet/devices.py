"""A process that plays a group of devices, each with an SDK and a connection of its own."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import Connection
from random import randbytes
from time import time
from typing import NamedTuple

from edge import SKIPPED, TIMING
from plan import DEADLINE_SECONDS, IMAGE_BYTES, Machine
from work import find_outlines

from edgepick_client import AsyncDevice, DeadlinePassed, Task, TaskContext, Timed

# No hints: the site learns every running time and link rate.
FILTER = Task("filter", size_bits=8 * IMAGE_BYTES, deadline_seconds=DEADLINE_SECONDS, drop_late=True)


class Record(NamedTuple):
    arrival_seconds: float
    delay_seconds: float | None  # None: it missed its deadline
    offloaded: bool = False
    fell_back: bool = False


def run_devices(parent: Connection, target: str, schedules: dict[Machine, list[float]]) -> None:
    """Says that it is ready, is told when to start, and sends back a record of each task."""

    async def play_all(start: float) -> list[Record]:
        # A thread for each device's processor. The default pool has too few on a small machine.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(schedules)))
        plays = [_play(target, machine, times, start) for machine, times in schedules.items()]
        return [record for records in await asyncio.gather(*plays) for record in records]

    parent.send(None)
    parent.send(asyncio.run(play_all(parent.recv())))


async def _play(target: str, machine: Machine, arrivals: list[float], start: float) -> list[Record]:
    image, uplink = randbytes(IMAGE_BYTES), asyncio.Lock()

    async def local() -> bytes:
        return await asyncio.to_thread(find_outlines, image, machine.run_seconds)

    async def remote(edge_id: str) -> Timed[bytes]:
        headers = TaskContext.current().to_headers()  # before the upload, which it allows for
        async with uplink:  # loopback takes no time, so a radio that sends one image at a time is emulated
            await asyncio.sleep(FILTER.size_bits / machine.uplink_bits_per_second)
        reader, writer = await asyncio.open_connection(*device.address(edge_id).split(":"))
        with closing(writer):
            writer.write(json.dumps(headers).encode() + b"\n" + image)
            if await reader.readexactly(1) == SKIPPED:
                raise DeadlinePassed  # which is not held against the edge
            reply = await reader.read()
        return Timed(reply[TIMING.size :], *TIMING.unpack_from(reply))

    async def run_at(arrival: float) -> Record:
        await asyncio.sleep(start + arrival - time())
        try:
            result = await device.run(FILTER, local=local, remote=remote)
        except DeadlinePassed:  # given up, or skipped in a queue
            return Record(arrival, None)
        delay = None if result.missed_deadline else result.delay_seconds
        return Record(arrival, delay, result.placement == "edge", result.decision.fallback is not None)

    async with AsyncDevice(target, machine.name, model=machine.model) as device:  # with the site's edges
        return await asyncio.gather(*map(run_at, arrivals))
