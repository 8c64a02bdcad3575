"""The CPU time of device and server together for each decision: the SDK, beside peers with plain stubs."""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from inspect import isasyncgenfunction, unwrap
from itertools import cycle
from operator import sub
from queue import SimpleQueue
from random import Random
from statistics import median
from threading import Event
from time import monotonic, process_time, sleep
from typing import NamedTuple

import grpc
from cyclopts import App

from benchmarks.harness import calls, peers, servers
from benchmarks.harness.callers import CALLERS, CHANNEL_OPTIONS, open_channel
from benchmarks.harness.queries import Queries
from benchmarks.harness.servers import HERE, Server
from benchmarks.harness.tables import at_most, table
from edgepick_client import AsyncDevice, Decision, Device, Edge, NoPlacement, Task, Timed

TARGET = 0.5
EDGE_IDS = [f"edge-{number}" for number in range(5)]
# As in Queries.pace, and shared among the callers. At 6,000 tasks a second, they are as busy as `standard`'s.
_SPEEDUP = 2000
_PAUSE_SECONDS = 0.05  # after a fallback, which is so quick that its caller would starve the others
_WARM_UP_DECISIONS = 5  # by each caller, which then has its connection and its stream
_WARM_UP_SECONDS, _LONGEST_WARM_UP_SECONDS = 0.5, 60  # until outcomes flow


class Cost(NamedTuple):
    device: float  # CPU microseconds for each decision
    server: float
    together: float


class Caller(NamedTuple):
    server: Server
    name: str
    speedup: float
    hints: bool = True  # otherwise it uses the site's edges, and states no times

    def device_arguments(self) -> tuple[str, str, list[Edge] | None]:
        edges = [Edge(edge_id, uplink_bits_per_second=14e6 * self.speedup) for edge_id in EDGE_IDS]
        return self.server.target, self.name, edges if self.hints else None

    def edge_seconds(self, work: float) -> float:
        return work * 297 / 41.8e9 / self.speedup

    def tasks(self) -> Iterator[Task]:
        """Their deadline is long, so that the default budget outlasts the wait behind other callers.

        Two kinds take turns in pairs, so that neither has a steady period and every task asks.
        """
        random = Random(self.name)
        drawn = [(kind, random.uniform(2e6, 5e6)) for kind in 12 * ["one", "one", "other", "other"]]
        if not self.hints:
            return cycle([Task(kind, s, 5, work=s) for kind, s in drawn])
        local, edge = 297 / 2.5e9 / self.speedup, self.edge_seconds(1)
        return cycle(
            [Task(kind, s, 5, work=s, local_seconds=s * local, edge_seconds=s * edge) for kind, s in drawn]
        )


# Each way to call gives a function that takes one task through, and says whether it asked and was answered.


def _asked(decision: Decision) -> bool:
    return decision.basis == "asked"


@contextmanager
def blocking_sdk(caller: Caller, runs: bool, hints: bool = True) -> Iterator[Callable]:
    caller = caller._replace(hints=hints)

    def ask() -> bool:
        task = next(tasks)
        if runs:
            return _asked(
                device.run(task, remote=lambda _: Timed(None, caller.edge_seconds(task.work))).decision
            )
        return _asked(device.decide(task))

    tasks = caller.tasks()
    with Device(*caller.device_arguments()) as device:
        yield ask


@asynccontextmanager
async def asyncio_sdk(caller: Caller, runs: bool) -> AsyncIterator[Callable]:
    async def ask() -> bool:
        async def remote(_: str) -> Timed:
            return Timed(None, caller.edge_seconds(task.work))

        task = next(tasks)
        if runs:
            return _asked((await device.run(task, remote=remote)).decision)
        return _asked(await device.decide(task))

    tasks = caller.tasks()
    async with AsyncDevice(*caller.device_arguments()) as device:
        yield ask


@contextmanager
def bare_stream(caller: Caller, queries: Queries) -> Iterator[Callable]:
    """The SDK's floor: grpcio's blocking stream, sent ready-made bytes, with no time limit on an answer."""

    def ask() -> bool:
        requests.put(queries.one())
        return bool(next(replies))

    requests = SimpleQueue()
    with grpc.insecure_channel(caller.server.target, CHANNEL_OPTIONS) as channel:
        replies = channel.stream_stream(calls.stream(queries).method)(iter(requests.get, None))
        yield ask
        requests.put(None)


@contextmanager
def blocking_stub(caller: Caller) -> Iterator[Callable]:
    inputs = cycle(peers.draw_inputs(50))
    with grpc.insecure_channel(caller.server.target, CHANNEL_OPTIONS) as channel:
        infer = peers.pb_grpc.GRPCInferenceServiceStub(channel).ModelInfer
        yield lambda: len(peers.values_in(infer(peers.request_for(next(inputs))))) == peers.OPTIONS


@asynccontextmanager
async def asyncio_stub(caller: Caller) -> AsyncIterator[Callable]:
    async def ask() -> bool:
        return len(peers.values_in(await infer(peers.request_for(next(inputs))))) == peers.OPTIONS

    inputs = cycle(peers.draw_inputs(50))
    async with open_channel(caller.server) as channel:
        infer = peers.pb_grpc.GRPCInferenceServiceStub(channel).ModelInfer
        yield ask


def measure(server: Server, way: partial, callers: int, seconds: float) -> Cost:
    """Over a stretch in which all callers, threads or asyncio tasks, are already under way.

    A task that did not ask, fell back or found no place adds to the cost but not the count.
    """
    stop = Event()
    everyone = [Caller(server, f"device-{number}", _SPEEDUP / callers) for number in range(callers)]
    decided = {caller.name: 0 for caller in everyone}

    def keep_asking(caller: Caller) -> None:
        with way(caller) as ask:
            while not stop.is_set():
                with suppress(NoPlacement):
                    if ask():
                        decided[caller.name] += 1
                        continue
                sleep(_PAUSE_SECONDS)

    async def keep_asking_async(caller: Caller) -> None:
        async with way(caller) as ask:
            while not stop.is_set():
                with suppress(NoPlacement):
                    if await ask():
                        decided[caller.name] += 1
                        continue
                await asyncio.sleep(_PAUSE_SECONDS)

    async def all_on_one_loop() -> None:
        await asyncio.gather(*map(keep_asking_async, everyone))

    with ThreadPoolExecutor(callers) as pool:
        if isasyncgenfunction(unwrap(way.func)):
            threads = [pool.submit(asyncio.run, all_on_one_loop())]
        else:
            threads = [pool.submit(keep_asking, caller) for caller in everyone]
        try:
            give_up_at = monotonic() + _LONGEST_WARM_UP_SECONDS
            while min(decided.values()) < _WARM_UP_DECISIONS:
                if monotonic() > give_up_at:
                    raise TimeoutError(f"some callers of {server.target} got no decisions")
                sleep(_PAUSE_SECONDS)
            sleep(_WARM_UP_SECONDS)
            before = sum(decided.values()), process_time(), server.cpu_seconds()
            sleep(seconds)
            decisions, *cpu = map(sub, (sum(decided.values()), process_time(), server.cpu_seconds()), before)
        finally:
            stop.set()
            for thread in threads:
                thread.result()
    return Cost(*(1e6 * each / decisions for each in (*cpu, sum(cpu))))


def figures(rounds: int = 3, seconds: float = 1.0, callers: tuple[int, ...] = (CALLERS, 1)) -> str:
    with ExitStack() as stack:
        ours, others = stack.enter_context(servers.edgepick()), stack.enter_context(peers.running())
        edges = [sys.executable, HERE / "edges.py", ours.target, *EDGE_IDS]
        stack.enter_context(subprocess.Popen(edges, stdin=subprocess.PIPE))
        stubs = {
            f"{name}, {style} stub": (peer, partial(stub))
            for name, peer in others.items()
            for style, stub in [("blocking", blocking_stub), ("asyncio", asyncio_stub)]
        }
        sdks = {
            f"`{style}.{method}`": (ours, partial(sdk, runs=method == "run"))
            for style, sdk in [("Device", blocking_sdk), ("AsyncDevice", asyncio_sdk)]
            for method in ("decide", "run")
        }
        sdks["`Device.run`, with the site's edges"] = ours, partial(blocking_sdk, runs=True, hints=False)
        floor = stack.enter_context(servers.floor()), partial(bare_stream, queries=Queries())
        ways = stubs | {"no SDK and no work, on a stream (the floor)": floor} | sdks
        rows = []
        for count in callers:
            each_round = [
                {name: measure(*ways[name], count, seconds) for name in ways} for _ in range(rounds)
            ]
            costs = {
                name: Cost(*map(median, zip(*(each[name] for each in each_round), strict=True)))
                for name in ways
            }
            better_peer = min(costs[name].together for name in stubs)
            for name, cost in costs.items():
                ratio = cost.together / better_peer
                verdict = at_most(ratio, TARGET) if count == CALLERS and name in sdks else ""
                rows.append([str(count), name, *(f"{each:.0f}" for each in cost), f"{ratio:.2f}", verdict])
    return table(["Callers", "Client", "Device µs", "Server µs", "Together", "× better peer", "Target"], rows)


if __name__ == "__main__":
    App(default_command=figures, help=__doc__, result_action=print)()
