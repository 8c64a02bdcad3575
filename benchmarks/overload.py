"""Goodput under overload, and memory under ever-new ids, of a real server on loopback.

python benchmarks/overload.py goodput [--batch 64] [--seconds 10]
python benchmarks/overload.py memory [--decisions 1000000]

Each exits with 1 if its target is missed. Use a quiet machine: the client needs a core of its own.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import grpc
import psutil
import uvloop
from cyclopts import App

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_cli.local_server import child_server

GOODPUT_TARGET = 0.8
MEMORY_TARGET_MB = 400
FLAT_GROWTH = 1.05  # of the peak, over the second half of a flood
DEADLINE_SECONDS = 1.0
BATCH = 500
ACTIVE_DEVICES = 100_000
DIRECT = [("grpc.enable_http_proxy", 0)]

app = App(help=__doc__, help_format="plaintext")


def query(site: str, device: str, task: str = "", edge: str = "edge", run: str = "") -> pb.DecideRequest:
    return pb.DecideRequest(
        site_id=site,
        device_id=device,
        task_id=task,
        task=pb.Task(size_bits=2e6, cycles=1e9, deadline_seconds=1),
        device=pb.Device(cpu_hz=2.5e9),
        edges=[
            pb.Edge(edge_id=f"{edge}-{n}", cpu_hz=4e10, uplink_bits_per_second=14e6, load_history=[n] * 10)
            for n in range(5)
        ],
        simulation=pb.Simulation(run_id=run) if run else None,
    )


@app.command
def goodput(batch: int = 64, seconds: float = 10) -> None:
    """Decisions a second that come back in time, at the peak and at three times that rate.

    Parameters
    ----------
    batch
        Queries in each call. With few, the client cannot offer three times the server's capacity.
    """
    with child_server("default") as server:
        share, load = uvloop.run(_goodput(server.target, batch, seconds))
    print(f"goodput at {load:.1f} times capacity is {share:.0%} of the peak (target {GOODPUT_TARGET:.0%})")
    sys.exit(share < GOODPUT_TARGET or load < 2.9)


async def _goodput(target: str, batch: int, seconds: float) -> tuple[float, float]:
    # With no task ids, one message can be sent again and again without being taken for a retry.
    message = pb.BatchDecideRequest(
        requests=[query("site", f"d{n}") for n in range(batch)]
    ).SerializeToString()
    codes: Counter[str] = Counter()
    async with grpc.aio.insecure_channel(target, options=DIRECT) as channel:
        send = channel.unary_unary("/edgepick.v1.OffloadingService/BatchDecide")
        await send(message)

        async def call() -> None:
            try:
                await send(message, timeout=DEADLINE_SECONDS)
                codes["OK"] += 1
            except grpc.aio.AioRpcError as error:
                codes[error.code().name] += 1

        async def keep_calling() -> None:
            while monotonic() - start < seconds:
                await call()

        start = monotonic()
        await asyncio.gather(*(keep_calling() for _ in range(4)))
        peak = codes["OK"] / (monotonic() - start)
        print(f"peak: {peak * batch:,.0f} decisions a second, {dict(codes)}")

        codes.clear()
        start = monotonic()
        async with asyncio.TaskGroup() as calls:
            for number in range(int(3 * peak * seconds)):  # on a fixed schedule, whatever comes back
                await asyncio.sleep(start + number / (3 * peak) - monotonic())
                calls.create_task(call())
            sending_seconds = monotonic() - start
        good = codes["OK"] / (monotonic() - start)
        print(f"overloaded: {good * batch:,.0f} decisions a second, {dict(codes)}")
    return good / peak, codes.total() / sending_seconds / peak


@contextmanager
def measured_server() -> Iterator[tuple[OffloadingServiceStub, Callable[[], float]]]:
    with child_server("default") as server, grpc.insecure_channel(server.target, options=DIRECT) as channel:
        process = psutil.Process(server.process.pid)
        yield OffloadingServiceStub(channel), lambda: process.memory_info().rss / 1e6


def ever_new(number: int) -> pb.DecideRequest:
    """In turn: a new site, a new run, and a busy site's new device, with old edges and with new."""
    name = f"{number:032x}"
    site, edge, run = [(name, name, ""), (name, name, name), ("a", "edge", ""), ("b", name, "")][number % 4]
    return query(site, name, name, edge, run)


def decide_and_report(stub: OffloadingServiceStub, requests: list[pb.DecideRequest]) -> None:
    results = stub.BatchDecide(pb.BatchDecideRequest(requests=requests)).results
    assert all(result.HasField("decision") for result in results)
    outcomes = [
        pb.Outcome(
            device_id=each.device_id, task_id=each.task_id, placement="PLACEMENT_LOCAL", delay_seconds=1
        )
        for each in requests
    ]
    stub.ReportOutcomes(pb.ReportOutcomesRequest(site_id="a", outcomes=outcomes))
    for each in requests[::50]:
        stub.ReportLoad(pb.ReportLoadRequest(site_id=each.task_id, edge_id=each.task_id, load=1))


@app.command
def memory(decisions: int = 1_000_000) -> None:
    """The server's resident memory with 100,000 active devices, and over decisions with ever-new ids."""
    with measured_server() as (stub, megabytes):
        print(f"at the start: {megabytes():.0f} MB")
        devices = min(ACTIVE_DEVICES, decisions)
        for first in range(0, 2 * devices, BATCH):
            numbers = range(first, first + BATCH)
            decide_and_report(stub, [query("site", f"d{n % devices}", f"t{n}") for n in numbers])
        active = megabytes()
        print(f"with {devices:,} active devices: {active:.0f} MB")

    with measured_server() as (stub, megabytes):
        samples = []
        for first in range(0, decisions, BATCH):
            decide_and_report(stub, [ever_new(number) for number in range(first, first + BATCH)])
            samples.append(megabytes())
            if (first + BATCH) % max(decisions // 10, BATCH) < BATCH:
                print(f"after {first + BATCH:,} decisions with new ids: {samples[-1]:.0f} MB", flush=True)
    peak, growth = max(samples), max(samples) / max(samples[: len(samples) // 2 + 1])
    print(f"peak {peak:.0f} MB (target {MEMORY_TARGET_MB}), up {growth - 1:.1%} over the second half")
    sys.exit(max(peak, active) > MEMORY_TARGET_MB or growth > FLAT_GROWTH)


if __name__ == "__main__":
    app()
