"""Callers that load a server, each with a connection of its own as a device has."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from time import monotonic
from typing import NamedTuple

import grpc

from benchmarks.harness.calls import Call
from benchmarks.harness.servers import Server

CALLERS = 32
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
_WARM_UP_SECONDS = 0.25
_WARM_UPS = 3  # the first swamps a site that is not yet sped up, so its rate is too low to set the pace by

Ask = Callable[[bytes], Awaitable[bytes]]


class Case(NamedTuple):
    server: Server
    call: Call
    callers: int = CALLERS


class Cost(NamedTuple):
    microseconds: float  # of the server's CPU, for each decision
    per_second: float
    offloaded: float  # the share of the decisions


def open_channel(server: Server) -> grpc.aio.Channel:
    if server.credentials is None:
        return grpc.aio.insecure_channel(server.target, CHANNEL_OPTIONS)
    trust = grpc.ssl_channel_credentials(Path(server.credentials.ca_file).read_bytes())
    return grpc.aio.secure_channel(server.target, trust, CHANNEL_OPTIONS)


@asynccontextmanager
async def connected(case: Case) -> AsyncIterator[list[Ask]]:
    """A function for each caller, which has already been answered once."""
    token = case.server.credentials and case.server.credentials.token
    metadata = [("authorization", f"Bearer {token}")] if token else None
    async with AsyncExitStack() as stack:
        asks = []
        for _ in range(case.callers):
            channel = await stack.enter_async_context(open_channel(case.server))
            if case.call.streams:
                asks.append(partial(_exchange, channel.stream_stream(case.call.method)(metadata=metadata)))
            else:
                asks.append(partial(channel.unary_unary(case.call.method), metadata=metadata))
        await asyncio.gather(*(ask(case.call.message()) for ask in asks))
        yield asks


async def _exchange(stream: grpc.aio.StreamStreamCall, message: bytes) -> bytes:
    await stream.write(message)
    return await stream.read()


async def flat_out(case: Case, seconds: float) -> Cost:
    """Each caller asks again as soon as it has its answer."""
    exchanges = []

    async def keep_asking(ask: Ask) -> None:
        while monotonic() - began_at < seconds:
            message = case.call.message()
            exchanges.append((message, await ask(message)))

    async with connected(case) as asks:
        began_at, cpu_before = monotonic(), case.server.cpu_seconds()
        await asyncio.gather(*map(keep_asking, asks))
        cpu, elapsed = case.server.cpu_seconds() - cpu_before, monotonic() - began_at
    offloads = [each for exchange in exchanges for each in case.call.check(*exchange)]
    return Cost(1e6 * cpu / len(offloads), len(offloads) / elapsed, fmean(offloads))


async def interleaved(cases: dict[str, Case], rounds: int, seconds: float) -> dict[str, list[Cost]]:
    """The cases take turns, so that a slow spell of the machine falls on all alike."""
    for case in [*cases.values()] * _WARM_UPS:
        case.call.pace((await flat_out(case, _WARM_UP_SECONDS)).per_second)
    costs: dict[str, list[Cost]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            costs[name].append(await flat_out(case, seconds))
    return costs


def middle(rounds: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*rounds, strict=True)))


async def on_schedule(call: Callable[[float], Awaitable[None]], per_second: float, seconds: float) -> float:
    """Starts calls evenly whatever comes back, telling each when it was due. Gives the rate that was kept."""
    count, began_at = int(per_second * seconds), monotonic()
    async with asyncio.TaskGroup() as under_way:
        for number in range(count):
            due = began_at + number / per_second
            await asyncio.sleep(due - monotonic())
            under_way.create_task(call(due))
        return count / (monotonic() - began_at)
