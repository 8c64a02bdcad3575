"""A group of devices. Each uses the SDK, or else sends to HAProxy what it is too busy to run."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from http import HTTPStatus
from time import monotonic
from typing import Any

from benchmarks.live.wire import post
from edgepick_client import AsyncDevice, DeadlinePassed, Decision, Edge, Task, TaskContext, Timed

_TIMEOUT_DEADLINES = 2  # for a call to an edge
_CALL_FAILURES = (OSError, asyncio.IncompleteReadError)  # a time-out is an OSError


class Machine:
    """A device's processor and radio. Loopback takes no time, so an upload is a sleep too."""

    def __init__(self, group: dict[str, Any], ports: dict[str, int]) -> None:
        self.bits_per_second = group["uplink_mbps"] * 1e6
        self.processor = asyncio.Lock()
        self._ports, self._uplink = ports, asyncio.Lock()

    async def compute(self, task: Task) -> None:
        async with self.processor:
            await asyncio.sleep(task.local_seconds or 0)

    async def send(self, task: Task, server: str, headers: dict[str, str]) -> dict[str, str]:
        async with asyncio.timeout(_TIMEOUT_DEADLINES * task.deadline_seconds):
            async with self._uplink:
                await asyncio.sleep(task.size_bits / self.bits_per_second)
            status, headers = await post(self._ports[server], f"/{task.kind}", headers)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise DeadlinePassed
        if status != HTTPStatus.OK:
            raise ConnectionError(status.phrase)
        return headers


async def with_haproxy(machine: Machine, task: Task) -> None:
    if task.local_seconds and not machine.processor.locked():
        await machine.compute(task)
    else:
        await machine.send(task, "haproxy", {})


async def with_edgepick(machine: Machine, task: Task, device: AsyncDevice) -> Decision:
    async def remote(edge_id: str) -> Timed[None]:
        headers = await machine.send(task, edge_id, TaskContext.current().to_headers())
        return Timed(None, *map(float, headers["timing"].split()))

    local = (lambda: machine.compute(task)) if task.local_seconds else None
    return (await device.run(task, local=local, remote=remote)).decision


def _task(kind: dict[str, Any], group: str) -> Task:
    """A device knows its own running time, and has to learn each edge's."""
    return Task(
        kind["name"],
        kind["size_mbit"] * 1e6,
        kind["deadline_seconds"],
        local_seconds=kind["run_ms"][group] / 1e3 if group in kind["run_ms"] else None,
        drop_late=kind["may_drop"],
        importance=kind["importance"],
    )


async def play(
    group: dict[str, Any],
    kinds: list[dict[str, Any]],
    arrivals: list[tuple[float, str, str]],
    target: str | None,
    ports: dict[str, int],
) -> None:
    """Says that it is ready, waits for a line, and prints the number and the Record of each of its tasks."""
    tasks = {kind["name"]: _task(kind, group["name"]) for kind in kinds}
    machines = {f"{group['name']}-{number}": Machine(group, ports) for number in range(group["count"])}
    devices: dict[str, AsyncDevice] = {}
    rows = []

    async def run(number: int, seconds: float, name: str, task: Task) -> None:
        met, decision = False, None
        with suppress(DeadlinePassed, *_CALL_FAILURES):
            machine = machines[name]
            decision = await (
                with_edgepick(machine, task, devices[name]) if target else with_haproxy(machine, task)
            )
            met = monotonic() <= zero + seconds + task.deadline_seconds  # so a late start counts too
        if seconds >= 0:
            fell_back = bool(decision and decision.fallback)
            rows.append(
                (number, met, decision.waited_seconds if decision and not fell_back else None, fell_back)
            )

    async with AsyncExitStack() as stack:
        for name, machine in machines.items():
            if target:
                edges = [Edge(edge_id, uplink_bits_per_second=machine.bits_per_second) for edge_id in ports]
                devices[name] = await stack.enter_async_context(AsyncDevice(target, name, edges))
        print(json.dumps("ready"), flush=True)
        input()
        zero = monotonic() - min([0.0, *(seconds for seconds, _, _ in arrivals)])
        async with asyncio.TaskGroup() as running:
            for number, (seconds, name, kind) in enumerate(arrivals):
                if name in machines:
                    await asyncio.sleep(zero + seconds - monotonic())
                    running.create_task(run(number, seconds, name, tasks[kind]))
    print(json.dumps(rows), flush=True)


if __name__ == "__main__":
    asyncio.run(play(**json.loads(input())))
