"""Plays the arrivals as the devices' applications would, and freezes an edge on time."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus
from time import monotonic

import aiohttp

from benchmarks.demo.fleet import Route, infer_path
from benchmarks.demo.model import request_for
from benchmarks.demo.plan import FROZEN_EDGE, KINDS, PHASES, WARM_UP, Arrival
from benchmarks.harness.servers import Server

_PATIENCE_DEADLINES = 2  # after which an application hangs up
_BYTES_PER_TOKEN = 384 * 4  # of the model's output


async def play(arrivals: Sequence[Arrival], route: Route, servers: dict[str, Server]) -> list[bool]:
    """Says of each arrival whether the model's whole answer came by its deadline."""
    zero = monotonic() - WARM_UP.start
    bodies = {
        name: request_for([101, *range(2000, 1998 + kind.tokens), 102])
        | {"parameters": {"binary_data_output": True}}
        for name, kind in KINDS.items()
    }

    async def call(session: aiohttp.ClientSession, arrival: Arrival) -> bool:
        kind = KINDS[arrival.kind]
        await asyncio.sleep(zero + arrival.seconds - monotonic())
        try:
            async with asyncio.timeout(_PATIENCE_DEADLINES * kind.deadline_ms / 1e3):
                with route(arrival.device) as address:
                    url = f"http://{address}{infer_path(arrival.kind)}"
                    async with session.post(url, json=bodies[arrival.kind]) as response:
                        size = len(await response.read())
        except (aiohttp.ClientError, TimeoutError):
            return False
        answered = response.status == HTTPStatus.OK and size >= kind.tokens * _BYTES_PER_TOKEN
        return answered and monotonic() <= zero + arrival.seconds + kind.deadline_ms / 1e3

    async def follow_phases() -> None:
        process = servers[FROZEN_EDGE].process
        for phase in PHASES:
            await asyncio.sleep(zero + phase.start - monotonic())
            print(f"  {phase.start:2} s: {phase.name}", flush=True)
            (process.suspend if phase.frozen else process.resume)()

    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
        asyncio.TaskGroup() as running,
    ):
        running.create_task(follow_phases())
        calls = [running.create_task(call(session, arrival)) for arrival in arrivals]
    return [each.result() for each in calls]
