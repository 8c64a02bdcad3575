"""A group of devices. Each uses the SDK, calls its proxy, or sends HAProxy what it is too busy to run."""

import asyncio
import json
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from benchmarks.live.mlserver import infer
from benchmarks.live.script import Hints
from benchmarks.live.wire import HOST, post, read_head, write_head
from edgepick_client import AsyncDevice, DeadlinePassed, Decision, Edge, NoPlacement, Task, TaskContext, Timed
from edgepick_client.http.exchange import read_timing

_TIMEOUT_DEADLINES = 2  # for a call to an edge
_MISS_DEADLINES = 2  # the cost of a miss
_FAILURES = (DeadlinePassed, NoPlacement, OSError, asyncio.IncompleteReadError)  # a time-out is an OSError


class Machine:
    """A device's processor and radio. Loopback takes no time, so an upload is a sleep too."""

    def __init__(self, group: dict[str, Any], kinds: list[dict[str, Any]], mlserver: bool) -> None:
        self._mlserver = mlserver
        self.bits_per_second = group["uplink_mbps"] * 1e6
        self.run_seconds = {kind["name"]: _local_seconds(kind, group) for kind in kinds}
        self.processor, self._uplink = asyncio.Lock(), asyncio.Lock()

    async def compute(self, task: Task) -> None:
        async with self.processor:
            await asyncio.sleep(self.run_seconds[task.kind] or 0)

    async def send(self, task: Task, port: int, headers: dict[str, str]) -> dict[str, str]:
        async with asyncio.timeout(_TIMEOUT_DEADLINES * task.deadline_seconds):
            async with self._uplink:
                await asyncio.sleep(task.size_bits / self.bits_per_second)
            call = infer(port, task.kind, headers) if self._mlserver else post(port, f"/{task.kind}", headers)
            status, headers = await call
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise DeadlinePassed
        if status != HTTPStatus.OK:
            raise ConnectionError(status.phrase)
        return headers


async def local_model_server(machine: Machine, tasks: dict[str, Task], port: int) -> asyncio.Server:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):  # the caller gave up
            path, _ = await read_head(reader)
            await machine.compute(tasks[path.removeprefix("/")])
            write_head(writer, "HTTP/1.1 200 OK", {})

    return await asyncio.start_server(answer, HOST, port)


async def with_haproxy(machine: Machine, task: Task, port: int) -> None:
    if machine.run_seconds[task.kind] and not machine.processor.locked():
        await machine.compute(task)
    else:
        await machine.send(task, port, {})


async def in_shadow(machine: Machine, task: Task, port: int, device: AsyncDevice) -> None:
    """As `with_haproxy`, and the service is told what an application could measure."""
    with device.shadow(task) as seen:
        if machine.run_seconds[task.kind] and not machine.processor.locked():
            began = monotonic()
            await machine.compute(task)
            seen.ran_locally(monotonic() - began)
        else:
            headers = await machine.send(task, port, {})
            seen.ran_on(headers["edgepick-edge"], float(headers["timing"].split()[0]))


async def with_edgepick(
    machine: Machine, task: Task, device: AsyncDevice, attempted: Callable[[str], None]
) -> Decision:
    async def remote(edge_id: str) -> Timed[None]:
        attempted(edge_id)
        if not (port := urlsplit(device.address(edge_id)).port):
            raise ConnectionError(f"no address for {edge_id}")
        headers = await machine.send(task, port, TaskContext.current().to_headers())
        if "server-timing" in headers:  # from edgepick-edge
            seconds = read_timing(headers["server-timing"])
            return Timed(None, seconds["run"], seconds["wait"])
        return Timed(None, *map(float, headers["timing"].split()))

    local = (lambda: machine.compute(task)) if machine.run_seconds[task.kind] else None
    return (await device.run(task, local=local, remote=remote)).decision


def _local_seconds(kind: dict[str, Any], group: dict[str, Any]) -> float | None:
    return kind["run_ms"][group["name"]] / 1e3 if group["name"] in kind["run_ms"] else None


def _task(kind: dict[str, Any], group: dict[str, Any], hints: Hints) -> Task:
    """It has no `edge_seconds`, as one figure cannot be true of unlike edges."""
    return Task(
        kind["name"],
        kind["size_mbit"] * 1e6,
        kind["deadline_seconds"],
        local_seconds=None if hints == "none" else _local_seconds(kind, group),
        drop_late=kind["may_drop"],
        importance=kind["importance"],
    )


async def play(
    group: dict[str, Any],
    kinds: list[dict[str, Any]],
    arrivals: list[tuple[float, str, str]],
    hints: Hints,
    target: str | None,
    ports: dict[str, int],
    shadow_until: float | None,
    mlserver: bool,
    proxies: dict[str, int],
    local_ports: dict[str, int],
) -> None:
    """Says that it is ready, reads when time 0 is, and prints the number and the Record of each task.

    `proxies` has the port of each device's proxy, and `local_ports` that of the model server behind it.
    """
    tasks = {kind["name"]: _task(kind, group, hints) for kind in kinds}
    machines: dict[str, Machine] = {}
    devices: dict[str, AsyncDevice] = {}
    rows: list[tuple[object, ...]] = []

    def join(name: str) -> None:
        machine = machines[name] = Machine(group, kinds, mlserver)
        if target:
            links = [Edge(edge_id, uplink_bits_per_second=machine.bits_per_second) for edge_id in ports]
            devices[name] = AsyncDevice(target, name, links if hints == "true" else None, model=group["name"])

    async def run(number: int, seconds: float, name: str, task: Task) -> None:
        answered, decision, attempts = False, None, []

        def attempted(edge_id: str) -> None:
            attempts.append((monotonic() - zero, edge_id))

        if name not in machines:
            join(name)
        with suppress(*_FAILURES):
            if shadow_until is not None and seconds < shadow_until:
                await in_shadow(machines[name], task, ports["haproxy"], devices[name])
            elif target:
                decision = await with_edgepick(machines[name], task, devices[name], attempted)
            elif proxies:
                await machines[name].send(task, proxies[name], {})
            else:
                await with_haproxy(machines[name], task, ports["haproxy"])
            answered = True
        ended = monotonic() - zero
        met = answered and ended <= seconds + task.deadline_seconds  # so a late start counts too
        cost = ended - seconds if met else _MISS_DEADLINES * task.deadline_seconds
        fell_back = bool(decision and decision.fallback)
        asked = decision.waited_seconds if decision and not fell_back else None
        if seconds >= 0:
            rows.append((number, met, ended, cost, asked, fell_back, attempts))

    for number in range(group["count"]):
        join(f"{group['name']}-{number}")
    servers = [await local_model_server(machines[name], tasks, port) for name, port in local_ports.items()]
    print(json.dumps("ready"), flush=True)
    zero = float(input())
    async with asyncio.TaskGroup() as running:
        for number, (seconds, name, kind) in enumerate(arrivals):
            if name.rpartition("-")[0] == group["name"]:
                await asyncio.sleep(zero + seconds - monotonic())
                running.create_task(run(number, seconds, name, tasks[kind]))
    await asyncio.gather(*(device.close() for device in devices.values()))
    for server in servers:
        server.close()
    print(json.dumps(rows), flush=True)


if __name__ == "__main__":
    asyncio.run(play(**json.loads(input())))
