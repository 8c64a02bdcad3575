"""Latency at half of capacity, with queries sent on a fixed schedule, beside the peers at the same rate."""

import asyncio
import gc
from collections import defaultdict
from selectors import SelectSelector
from time import monotonic

import numpy as np
from cyclopts import App

from benchmarks.harness import calls, peers, servers
from benchmarks.harness.callers import Ask, Case, connected, interleaved, middle, on_schedule
from benchmarks.harness.queries import Queries
from benchmarks.harness.tables import at_most, table

TARGET = 0.5
UNARY, STREAM = "edgepick, unary", "edgepick, stream"


async def latencies(case: Case, per_second: float, seconds: float) -> list[float]:
    """From when each query was due, so the wait for a free caller counts, and a stall hides nothing."""
    exchanges, seen = [], []
    free: asyncio.Queue[Ask] = asyncio.Queue()

    async def call(due: float) -> None:
        ask, message = await free.get(), case.call.message()
        exchanges.append((message, await ask(message)))
        seen.append(monotonic() - due)
        free.put_nowait(ask)

    case.call.pace(per_second)
    async with connected(case) as asks:
        for ask in asks:
            free.put_nowait(ask)
        gc.disable()  # the client's pauses are not the server's
        await on_schedule(call, per_second, seconds)
        gc.enable()
    for exchange in exchanges:
        case.call.check(*exchange)
    return seen


async def compare(cases: dict[str, Case], rounds: int, seconds: float) -> list[list[str]]:
    costs = await interleaved({name: cases[name] for name in (UNARY, *peers.PEERS)}, rounds, seconds / 2)
    capacity = {name: middle(each).per_second for name, each in costs.items()}
    rows = []
    for whose in (max(peers.PEERS, key=capacity.get), UNARY):
        rate, percentiles = capacity[whose] / 2, defaultdict(list)
        for _ in range(rounds):
            for name, case in cases.items():
                percentiles[name].append(np.percentile(await latencies(case, rate, seconds), [50, 99]))
        milliseconds = {name: 1e3 * np.median(each, axis=0) for name, each in percentiles.items()}
        better_peer = min(milliseconds[name][1] for name in peers.PEERS)
        for name, (p50, p99) in milliseconds.items():
            ratio = p99 / better_peer
            verdict = at_most(ratio, TARGET) if name in (UNARY, STREAM) else ""
            rows.append([f"{rate:,.0f} ({whose})", name, f"{p50:.2f}", f"{p99:.2f}", f"{ratio:.2f}", verdict])
    return rows


def figures(rounds: int = 3, seconds: float = 2.0) -> str:
    with servers.edgepick() as ours, servers.floor() as floor, peers.running() as others:
        cases = {
            "no work, unary (the floor)": Case(floor, calls.unary(Queries(), idle=True)),
            UNARY: Case(ours, calls.unary(Queries())),
            STREAM: Case(ours, calls.stream(Queries())),
        } | {name: Case(peer, peers.infer()) for name, peer in others.items()}
        # Other loops round their timers to a millisecond, which would be added to every latency.
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(SelectSelector())) as runner:
            rows = runner.run(compare(cases, rounds, seconds))
    header = ["Queries a second (half the capacity of)", "Server", "Median ms", "p99 ms", "× better peer"]
    return table([*header, "Target"], rows)


if __name__ == "__main__":
    App(default_command=figures, help=__doc__, result_action=print)()
