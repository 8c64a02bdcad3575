"""The CPU, the memory and the time to start that the two programs take."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from statistics import median
from time import monotonic

from aiohttp import ClientError, ClientSession, TCPConnector

from benchmarks.harness.servers import Server
from benchmarks.harness.tables import at_least, at_most
from benchmarks.live.chain import WORKERS, Chain, chain, wait_until_serving
from benchmarks.live.programs import program
from benchmarks.live.trivial import PATH, SLOW_PATH
from edgepick_client import TaskContext

Row = tuple[str, str, str]  # what, the figure and the target
_SMALL_BYTES = 2_000
_CALLERS = 2 * WORKERS  # so that there is a queue
_STARTS = 5
_MAX_BODY_MB = 4
_HELD_MB = 4 * _MAX_BODY_MB  # the most that a program then holds
_FLOOD_CALLERS, _FLOOD_BYTES = 64, (3_000_000, 3_000_000, 3_000_000, 6_000_000)  # the last is too large
_WAVES = 5
_BROKEN = 0  # in place of a status


def edge_cpu(running: Chain, requests: int) -> Iterator[Row]:
    headers = TaskContext(30.0, kind="trivial").to_headers()
    for count in (requests // 10, requests):  # the first warms it up
        before = running.edge.cpu_seconds()
        statuses = asyncio.run(_send(running.edge, PATH, [bytes(_SMALL_BYTES)] * count, _CALLERS, headers))
        if statuses[HTTPStatus.OK] != count:
            raise RuntimeError(f"edgepick-edge answered with {statuses}")
    rate = requests / (running.edge.cpu_seconds() - before)
    yield f"edge: 2 kB requests a CPU-second, from {_CALLERS} callers", f"{rate:,.0f}", at_least(rate, 3000)


def proxy_size(running: Chain) -> Iterator[Row]:
    """Call it after some traffic."""
    megabytes = running.proxy.megabytes()
    yield "proxy: resident memory after the calls above", f"{megabytes:.0f} MB", at_most(megabytes, 80, " MB")
    starts = []
    for number in range(_STARTS):
        began_at = monotonic()
        with program("proxy", running.service.target, f"--device=new-{number}") as proxy:
            wait_until_serving(proxy.target)
            starts.append(monotonic() - began_at)
    figure = f"{median(starts):.2f} s (longest {max(starts):.2f} s)"
    yield "proxy: from its start to its first task's answer", figure, at_most(median(starts), 1, " s")


def floods(requests: int) -> Iterator[Row]:
    """Memory is flat if the later waves together add less than the bodies that a program may hold."""
    bodies = [bytes(size) for size in _FLOOD_BYTES] * (requests // _WAVES // len(_FLOOD_BYTES))
    with chain(f"--max-body-mb={_MAX_BODY_MB}") as running:
        for name, server in ("edge", running.edge), ("proxy", running.proxy):
            peaks, statuses = [_peak_megabytes(server)], Counter[int]()
            for _ in range(_WAVES):
                statuses += asyncio.run(_send(server, SLOW_PATH, bodies, _FLOOD_CALLERS, {}))
                peaks.append(_peak_megabytes(server))
            if not (statuses[HTTPStatus.TOO_MANY_REQUESTS] and statuses[HTTPStatus.REQUEST_ENTITY_TOO_LARGE]):
                raise RuntimeError(f"the flood did not pass both limits of edgepick-{name}: {statuses}")
            wait_until_serving(server.target)
            flood = (
                f"{_WAVES} waves of {sum(map(len, bodies)) / 1e6:,.0f} MB, at --max-body-mb={_MAX_BODY_MB}"
            )
            answers = (f"{count} x {status or 'broken off'}" for status, count in sorted(statuses.items()))
            yield f"{name}: answers to {flood}", ", ".join(answers), ""
            yield (
                f"{name}: peak memory before them, and after each",
                ", ".join(f"{peak:.0f}" for peak in peaks) + " MB",
                at_most(peaks[-1] - peaks[1], _HELD_MB, " MB more after the first"),
            )


def _peak_megabytes(server: Server) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


async def _send(
    server: Server, path: str, bodies: list[bytes], callers: int, headers: dict[str, str]
) -> Counter[int]:
    statuses, waiting = Counter[int](), iter(bodies)

    async def caller() -> None:
        for body in waiting:
            try:
                async with session.post(f"http://{server.target}{path}", data=body) as response:
                    await response.read()
                statuses[response.status] += 1
            except ClientError:
                statuses[_BROKEN] += 1

    async with ClientSession(connector=TCPConnector(limit=0), headers=headers) as session:
        await asyncio.gather(*(caller() for _ in range(callers)))
    return statuses
