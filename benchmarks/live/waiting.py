"""How long tasks wait for their decisions, and what that costs, when the service is a round trip away.

It exits with 1 if a target is missed. Use a quiet machine.
"""

import asyncio
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import fmean, median
from threading import Barrier
from time import monotonic, sleep
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, at_most, table
from benchmarks.live.cases import arrivals
from benchmarks.live.chain import chain, wait_until_serving
from benchmarks.live.programs import program
from benchmarks.live.relay import relay
from benchmarks.live.runner import Count, play, run_command
from benchmarks.live.script import Script
from benchmarks.live.trivial import PATH
from edgepick_client import AsyncDevice, Decision, Device, Task, Timed
from edgepick_client.device.calls import BUSY_GAP_SECONDS
from edgepick_client.http.exchange import TIMING, read_timing

ROUND_TRIP_SECONDS = 0.02
_MOST_WAIT_MS, _MOST_ROUND_TRIPS, _MOST_EXTRA_PERCENT = 0.2, 1.5, 3
_PERIODS_SECONDS = 1 / 30, 1 / 100  # the second is shorter than the round trip
_BURST = 10
_IDLE_SECONDS = BUSY_GAP_SECONDS + 0.1  # between bursts, so that each has to open a stream
_WARM_UP_SECONDS = 5.0
_SCENARIO = Path(__file__).with_name("waiting.toml")
# With two edges and no local function, no place is known without asking.
_EDGES, _TASK, _RESULT = ["a", "b"], Task("frame", 1e4, deadline_seconds=2), Timed(None, 1e-4)

Seconds = Annotated[float, Parameter(validator=Number(gte=0.5))]


def main(*, stream_seconds: Seconds = 3, bursts: Count = 3, fleet_seconds: Seconds = 25) -> int:
    """Measure streams, bursts and a fleet, through a relay that gives the service a round trip of 20 ms.

    Parameters
    ----------
    stream_seconds
        How long each periodic stream lasts.
    bursts
        How many bursts each client sends. The median counts.
    fleet_seconds
        How long the two fleets play, after a warm-up.
    """
    rows = [*_wait_rows(stream_seconds, bursts), *_fleet_rows(fleet_seconds)]
    print(f"The service is {1e3 * ROUND_TRIP_SECONDS:g} ms away, there and back.\n")
    print(text := table(["What", "Figure", "Target"], rows))
    return int(MISSED in text)


def _wait_rows(seconds: float, bursts: int) -> Iterator[list[str]]:
    with chain() as running, relay(running.service.target, ROUND_TRIP_SECONDS) as target:
        for period in _PERIODS_SECONDS:
            waits = {
                "`Device`": _blocking_stream(target, period, seconds),
                "`AsyncDevice`": asyncio.run(_async_stream(target, period, seconds)),
                "the proxy": _proxy_stream(target, period, seconds),
            }
            for name, each in waits.items():
                ms = 1e3 * median(each)
                what = f"median wait at {1 / period:g} tasks a second, {name}"
                yield [what, f"{ms:.3f} ms", at_most(ms, _MOST_WAIT_MS, " ms")]
        lasts = {
            "`Device`": _blocking_bursts(target, bursts),
            "`AsyncDevice`": asyncio.run(_async_bursts(target, bursts)),
        }
        for name, each in lasts.items():
            trips = median(each) / ROUND_TRIP_SECONDS
            what = f"the last of a burst of {_BURST}, {name}"
            yield [what, f"{trips:.2f} round trips", at_most(trips, _MOST_ROUND_TRIPS)]


def _pauses(period: float, seconds: float) -> Iterator[float]:
    """Until each tick. As with a camera, a tick that passes while the caller is busy is lost."""
    began_at = monotonic()
    while (passed := monotonic() - began_at) < seconds:
        yield period - passed % period


def _paced(call: Callable[[], float], period: float, seconds: float) -> list[float]:
    """Each call has a thread, as one that waits a round trip may outlast the period."""
    with ThreadPoolExecutor(_BURST) as pool:
        calls = []
        for pause in _pauses(period, seconds):
            sleep(pause)
            calls.append(pool.submit(call))
    return [each.result() for each in calls]


def _wait_of(decision: Decision) -> float:
    if decision.fallback:  # which would be quicker
        raise RuntimeError(f"a task fell back, as the service was {decision.fallback}")
    return decision.waited_seconds


def _run(device: Device) -> float:
    return _wait_of(device.run(_TASK, remote=lambda _: _RESULT).decision)


async def _run_async(device: AsyncDevice) -> float:
    return _wait_of((await device.run(_TASK, remote=lambda _: asyncio.sleep(0, _RESULT))).decision)


def _blocking_stream(target: str, period: float, seconds: float) -> list[float]:
    with Device(target, "camera", _EDGES, site_id="streams") as device:
        return _paced(lambda: _run(device), period, seconds)


async def _async_stream(target: str, period: float, seconds: float) -> list[float]:
    async with AsyncDevice(target, "camera", _EDGES, site_id="streams") as device:
        calls = []
        for pause in _pauses(period, seconds):
            await asyncio.sleep(pause)
            calls.append(asyncio.create_task(_run_async(device)))
        return await asyncio.gather(*calls)


def _proxy_stream(target: str, period: float, seconds: float) -> list[float]:
    """Its site has one edge, so the tasks may be dropped, which leaves the service something to decide."""

    def call() -> float:
        with closing(HTTPConnection(proxy.target, timeout=60)) as connection:
            connection.request("POST", PATH, b"frame", {"Edgepick-May-Drop": "true"})
            return read_timing(connection.getresponse().getheader(TIMING, ""))["place"]

    with program("proxy", target, "--device=camera") as proxy:
        wait_until_serving(proxy.target)
        return _paced(call, period, seconds)


def _blocking_bursts(target: str, bursts: int) -> list[float]:
    """The seconds from each burst's start until its last task had run, which itself takes no time."""

    def run(_: int) -> tuple[float, float]:
        together.wait()
        began_at = monotonic()
        _run(device)
        return began_at, monotonic()

    lasts, together = [], Barrier(_BURST)
    with Device(target, "sensor", _EDGES, site_id="bursts") as device, ThreadPoolExecutor(_BURST) as pool:
        for _ in range(bursts):
            sleep(_IDLE_SECONDS)
            starts, ends = zip(*pool.map(run, range(_BURST)), strict=True)
            lasts.append(max(ends) - min(starts))
    return lasts


async def _async_bursts(target: str, bursts: int) -> list[float]:
    lasts = []
    async with AsyncDevice(target, "sensor", _EDGES, site_id="bursts") as device:
        for _ in range(bursts):
            await asyncio.sleep(_IDLE_SECONDS)
            began_at = monotonic()
            await asyncio.gather(*(_run_async(device) for _ in range(_BURST)))
            lasts.append(monotonic() - began_at)
    return lasts


def _fleet_rows(seconds: float) -> Iterator[list[str]]:
    """Two fleets play the same arrivals at the same time."""
    tables = tomllib.loads(_SCENARIO.read_text()) | {"duration_seconds": _WARM_UP_SECONDS + seconds}
    tasks = [task._replace(seconds=task.seconds - _WARM_UP_SECONDS) for task in arrivals(tables, 0)]
    script = Script(tables, tasks, "default")
    played = play({"near": script, "far": script._replace(round_trip_seconds=ROUND_TRIP_SECONDS)}, at_once=2)
    near, far = (1e3 * fmean(record.cost for record in played[name].records) for name in ("near", "far"))
    extra = 100 * (far / near - 1)
    yield ["a periodic fleet's mean cost, with the service next door", f"{near:.1f} ms", ""]
    yield [
        "the same, a round trip away",
        f"{far:.1f} ms ({extra:+.1f}%)",
        at_most(extra, _MOST_EXTRA_PERCENT, "%"),
    ]


if __name__ == "__main__":
    run_command(main, __doc__)
