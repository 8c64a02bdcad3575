"""The device SDK, blocking and for asyncio."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Self

from edgepick_client.concurrency.futures import wait, wait_async
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.job import Job
from edgepick_client.transport.task_context import offering
from edgepick_client.values import Decision, Result, Task, Timed, Value


class Device(DeviceCore):
    """Places and runs a device's tasks. Any number of threads may share it."""

    def run(
        self,
        task: Task,
        *,
        local: Callable[[], Value] | None = None,
        remote: Callable[[str], Value | Timed[Value]],
    ) -> Result[Value]:
        """Calls `local()` or `remote(edge_id)` in this thread. With no `local`, only edges can run it."""
        with self._place(Job(self, task, runs_locally=local is not None, measured=True)) as job:
            if job.decision.placement == "edge":
                try:
                    with offering(job.context):
                        value = remote(job.decision.edge_id)
                except Exception as error:
                    if not job.edge_raised(error):
                        raise
                else:
                    return job.edge_returned(value)
            assert local is not None
            with self._workers.permit(job.start_by) as has_permit:
                job.begin_locally(has_permit)
                return job.local_returned(local())

    def decide(self, task: Task, *, runs_locally: bool = True) -> Decision:
        """Only the answer. Nothing is timed, so it rests on the hints and on what `run` has learned."""
        return self._place(Job(self, task, runs_locally=runs_locally, measured=False)).decision

    def close(self) -> None:
        """Sends the last outcomes, and disconnects."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _place(self, job: Job) -> Job:
        with self._query_slot.permit(job.decide_by) as has_permit:
            pending = job.ask(has_permit)
            job.settle(wait(pending, job.decide_by) if pending else None)
        return job


class AsyncDevice(DeviceCore):
    """As Device, for asyncio. Any number of asyncio tasks may share it, and none blocks the event loop."""

    async def run(
        self,
        task: Task,
        *,
        local: Callable[[], Awaitable[Value]] | None = None,
        remote: Callable[[str], Awaitable[Value | Timed[Value]]],
    ) -> Result[Value]:
        """Awaits `local()` or `remote(edge_id)`. With no `local`, only edges can run it."""
        with await self._place(Job(self, task, runs_locally=local is not None, measured=True)) as job:
            if job.decision.placement == "edge":
                try:
                    with offering(job.context):
                        value = await remote(job.decision.edge_id)
                except Exception as error:
                    if not job.edge_raised(error):
                        raise
                else:
                    return job.edge_returned(value)
            assert local is not None
            async with self._workers.permit(job.start_by) as has_permit:
                job.begin_locally(has_permit)
                return job.local_returned(await local())

    async def decide(self, task: Task, *, runs_locally: bool = True) -> Decision:
        """Only the answer. Nothing is timed, so it rests on the hints and on what `run` has learned."""
        return (await self._place(Job(self, task, runs_locally=runs_locally, measured=False))).decision

    async def close(self) -> None:
        """Sends the last outcomes, and disconnects."""
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _place(self, job: Job) -> Job:
        async with self._query_slot.permit(job.decide_by) as has_permit:
            pending = job.ask(has_permit)
            job.settle(await wait_async(pending, job.decide_by) if pending else None)
        return job
