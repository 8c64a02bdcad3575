"""Goodput under overload, and memory under ever-new ids, of a real server on loopback."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from time import monotonic

import grpc
import uvloop
from cyclopts import App

from benchmarks.harness import calls, servers
from benchmarks.harness.callers import CHANNEL_OPTIONS, on_schedule, open_channel
from benchmarks.harness.queries import Queries, draw_query
from benchmarks.harness.servers import Server
from benchmarks.harness.tables import at_least, at_most, table
from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub

OVERLOAD, LEAST_OVERLOAD = 3, 2.9  # times the peak: what is aimed at, and what must be offered
GOODPUT_TARGET_PERCENT = 80
MEMORY_TARGET_MB = 400
FLAT_GROWTH_PERCENT = 5  # of the peak, over the second half of a flood
DEADLINE_SECONDS = 1.0
BATCH = 500
ACTIVE_DEVICES = 100_000
_NAMELESS = draw_query(Random(0))

app = App(help=__doc__, result_action=print)


@app.command
def goodput(batches: tuple[int, ...] = (64, 256, 1024), seconds: float = 10) -> str:
    """Decisions a second that come back in time, at the peak and at three times that rate.

    Parameters
    ----------
    batches
        Queries in each call. With few, the client cannot offer three times the server's capacity.
    """
    rows = []
    for batch in batches:
        with servers.edgepick() as server:
            peak, offered, good, codes = uvloop.run(_goodput(server, batch, seconds))
        rows.append(
            [
                str(batch),
                f"{peak * batch:,.0f}",
                f"{offered / peak:.0%}",
                ", ".join(f"{count:,} `{code}`" for code, count in codes.most_common()),
                f"{good / peak:.0%}",
                at_least(100 * good / peak, GOODPUT_TARGET_PERCENT, "%"),
            ]
        )
        assert offered >= LEAST_OVERLOAD * peak, f"the client could not keep up with batches of {batch}"
    return table(["Batch", "Peak decisions a second", "Offered", "Calls", "Goodput", "Target"], rows)


async def _goodput(server: Server, size: int, seconds: float) -> tuple[float, float, float, Counter[str]]:
    """Calls a second at the peak, and then offered and answered in overload, with their statuses."""
    batch, codes = calls.batch(Queries(), size), Counter()
    async with open_channel(server) as channel:
        send = channel.unary_unary(batch.method)
        batch.check(first := batch.message(), await send(first))

        async def call(_due: float = 0.0) -> None:
            try:
                await send(batch.message(), timeout=DEADLINE_SECONDS)
                codes["OK"] += 1
            except grpc.aio.AioRpcError as error:
                codes[error.code().name] += 1

        async def flat_out(seconds: float) -> float:
            async def keep_calling() -> None:
                while monotonic() - began_at < seconds:
                    await call()

            began_at = monotonic()
            await asyncio.gather(*(keep_calling() for _ in range(4)))
            return codes.pop("OK") / (monotonic() - began_at)

        batch.pace(size * await flat_out(seconds / 10))
        peak = await flat_out(seconds)
        codes.clear()
        began_at = monotonic()
        offered = await on_schedule(call, OVERLOAD * peak, seconds)
        return peak, offered, codes["OK"] / (monotonic() - began_at), codes


def query(site: str, device: str, task: str, edge: str = "", run: str = "") -> pb.DecideRequest:
    request = pb.DecideRequest(site_id=site, device_id=device, task_id=task)
    request.MergeFrom(_NAMELESS)
    if run:
        request.simulation.run_id = run
    for each in request.edges if edge else ():
        each.edge_id += edge
    return request


def ever_new(number: int) -> pb.DecideRequest:
    """In turn: a new site, a new run, and a busy site's new device, with old edges and with new."""
    name = f"{number:032x}"
    site, edge, run = [(name, name, ""), (name, name, name), ("a", "", ""), ("b", name, "")][number % 4]
    return query(site, name, name, edge, run)


@contextmanager
def fresh_server() -> Iterator[tuple[Server, OffloadingServiceStub]]:
    with servers.edgepick() as server, grpc.insecure_channel(server.target, CHANNEL_OPTIONS) as channel:
        yield server, OffloadingServiceStub(channel)


def decide_and_report(stub: OffloadingServiceStub, requests: list[pb.DecideRequest]) -> None:
    results = stub.BatchDecide(pb.BatchDecideRequest(requests=requests)).results
    assert all(result.HasField("decision") for result in results)
    outcomes = [
        pb.Outcome(
            device_id=each.device_id, task_id=each.task_id, placement=pb.PLACEMENT_LOCAL, delay_seconds=1
        )
        for each in requests
    ]
    assert not stub.ReportOutcomes(pb.ReportOutcomesRequest(site_id="a", outcomes=outcomes)).errors
    for each in requests[::50]:
        stub.ReportLoad(pb.ReportLoadRequest(site_id=each.task_id, edge_id=each.task_id, load=1))


@app.command
def memory(decisions: int = 1_000_000) -> str:
    """The server's resident memory with 100,000 active devices, and over decisions with ever-new ids."""
    devices = min(ACTIVE_DEVICES, decisions)
    with fresh_server() as (server, stub):
        at_start = server.megabytes()
        for first in range(0, 2 * devices, BATCH):
            numbers = range(first, first + BATCH)
            decide_and_report(stub, [query("a", f"d{n % devices}", f"t{n}") for n in numbers])
        active = server.megabytes()

    with fresh_server() as (server, stub):
        samples = []
        for first in range(0, decisions, BATCH):
            decide_and_report(stub, [ever_new(number) for number in range(first, first + BATCH)])
            samples.append(server.megabytes())
    peak = max(samples)
    growth = 100 * (peak / max(samples[: len(samples) // 2 + 1]) - 1)
    rows = [
        ["at the start", f"{at_start:.0f} MB", ""],
        [f"with {devices:,} active devices", f"{active:.0f} MB", at_most(active, MEMORY_TARGET_MB, " MB")],
        [f"peak over {decisions:,} ever-new ids", f"{peak:.0f} MB", at_most(peak, MEMORY_TARGET_MB, " MB")],
        ["its growth over the second half", f"{growth:.1f}%", at_most(growth, FLAT_GROWTH_PERCENT, "%")],
    ]
    return table(["Server memory", "Resident", "Target"], rows)


if __name__ == "__main__":
    app()
