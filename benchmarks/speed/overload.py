"""Goodput and fairness under overload, and memory under ever-new ids, of a real server on loopback."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

import grpc
import uvloop
from cyclopts import App

from benchmarks.harness import calls, servers
from benchmarks.harness.callers import CHANNEL_OPTIONS
from benchmarks.harness.floods import sender
from benchmarks.harness.queries import Queries, draw_query
from benchmarks.harness.servers import Server
from benchmarks.harness.tables import at_least, at_most, table
from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub

OVERLOAD, LEAST_OVERLOAD = 3, 2.9  # times the peak: what is aimed at, and what must be offered
# Queries in each call, connections, and the target for goodput in percent.
FLOODS = (1, 8, 60), (1, 32, 60), (64, 8, 80), (64, 32, 80), (256, 8, 80), (1024, 8, 80)
LONG_BATCH, LONG_BATCH_CONNECTIONS = 1024, 32
QUIET_PER_SECOND, PROMPT_SECONDS, QUIET_TARGET_PERCENT = 50, 0.05, 99
MEMORY_TARGET_MB = 400
FLAT_GROWTH_PERCENT = 5  # of the peak, over the second half of a flood
BATCH = 500
ACTIVE_DEVICES = 100_000
_NAMELESS = draw_query(Random(0))

app = App(help=__doc__, result_action=print)


class QuietSite(NamedTuple):
    """In percent."""

    prompt_calls: float
    answered_calls: float
    answered_reports: float


@app.command
def goodput(seconds: float = 5) -> str:
    """What comes back in time under one site's flood: for that site, and for a quiet one beside it."""
    rows = []
    for size, connections, target in FLOODS:
        with servers.edgepick() as server:
            peak, offered, good, quiet = uvloop.run(_overload(server, size, connections, seconds))
        assert offered >= LEAST_OVERLOAD * peak, f"only {offered / peak:.0%} was offered in batches of {size}"
        rows.append(
            [
                size,
                connections,
                f"{peak * size:,.0f}",
                f"{good / peak:.0%}",
                at_least(100 * good / peak, target, "%"),
                f"{quiet.answered_calls:.0f}%",
                f"{quiet.answered_reports:.0f}%",
                at_least(quiet.answered_reports, QUIET_TARGET_PERCENT, "%"),
            ]
        )
    header = ["Queries a call", "Connections", "Peak decisions a second", "Goodput", "Target"]
    return table([*header, "Quiet site's calls", "Its load reports", "Target"], rows)


@app.command
def fairness(seconds: float = 10) -> str:
    """How a quiet site fares while another keeps a long batch in flight on each of many connections."""
    with servers.edgepick() as server:
        quiet = uvloop.run(_beside_long_batches(server, seconds))
    shares = {
        f"calls answered within {1000 * PROMPT_SECONDS:.0f} ms": quiet.prompt_calls,
        "load reports answered": quiet.answered_reports,
    }
    rows = [
        [what, f"{share:.1f}%", at_least(share, QUIET_TARGET_PERCENT, "%")] for what, share in shares.items()
    ]
    heading = f"A quiet site beside {LONG_BATCH_CONNECTIONS} connections with batches of {LONG_BATCH:,}"
    return table([heading, "Share", "Target"], rows)


async def _overload(
    server: Server, size: int, connections: int, seconds: float
) -> tuple[float, float, float, QuietSite]:
    """Calls a second at the peak, and then offered and answered in overload."""
    call = calls.unary(Queries()) if size == 1 else calls.batch(Queries(), size)
    in_flight = 32 if size == 1 else max(2, 512 // size)  # enough to keep it busy, and too few to be shed
    async with sender(server.target, call, connections) as flood:
        for _ in range(2):  # the first swamps a site that is not yet sped up
            call.pace(size * await flood.flat_out(in_flight, seconds / 10))
        peak, before = await flood.flat_out(in_flight, seconds / 2), flood.sent
        good, quiet = await asyncio.gather(
            flood.on_schedule(OVERLOAD * peak, seconds), _quiet_site(server, seconds)
        )
        return peak, (flood.sent - before) / seconds, good, quiet


async def _beside_long_batches(server: Server, seconds: float) -> QuietSite:
    call = calls.batch(Queries(), LONG_BATCH)
    async with sender(server.target, call, LONG_BATCH_CONNECTIONS) as flood:
        call.pace(LONG_BATCH * await flood.flat_out(1, seconds / 10))
        _, quiet = await asyncio.gather(
            flood.flat_out(LONG_BATCH_CONNECTIONS, seconds), _quiet_site(server, seconds)
        )
        return quiet


async def _quiet_site(server: Server, seconds: float) -> QuietSite:
    queries = Queries()
    async with (
        sender(server.target, calls.unary(queries)) as device,
        sender(server.target, calls.load_report(queries.site_id)) as edge,
    ):
        await asyncio.gather(*(each.on_schedule(QUIET_PER_SECOND, seconds) for each in (device, edge)))
    counts = (
        (device.answered(PROMPT_SECONDS), device.sent),
        (device.answered(), device.sent),
        (edge.answered(), edge.sent),
    )
    return QuietSite(*(100 * answered / sent for answered, sent in counts))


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
