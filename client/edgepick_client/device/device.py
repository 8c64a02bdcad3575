"""The device SDK, blocking and for asyncio."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar, overload

from typing_extensions import Self

from edgepick_client.concurrency.futures import wait, wait_async
from edgepick_client.device.attempt import Attempt
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.job import Job
from edgepick_client.device.shadow import Shadow
from edgepick_client.transport.task_context import offering
from edgepick_client.values import Decision, Result, Task, Timed, Value

Part = TypeVar("Part")

_LIST_SECONDS, _LIST_POLL_SECONDS = 0.7, 0.02  # longer than the shortest gap between lists


class Device(DeviceCore):
    """Places and runs a device's tasks. Any number of threads may share it."""

    @overload
    def run(
        self,
        task: Task,
        *,
        local: Callable[[], Value] | None = None,
        remote: Callable[[str], Value | Timed[Value]],
    ) -> Result[Value]: ...

    @overload
    def run(
        self,
        task: Task,
        *,
        local: Callable[[], Value] | None = None,
        first: Callable[[str], Part],
        remote: Callable[[str, str, Part | None], Value | Timed[Value]],
    ) -> Result[Value]: ...

    def run(
        self,
        task: Task,
        *,
        local: Callable[[], Value] | None = None,
        first: Callable[[str], object] | None = None,
        remote: Callable[..., Value | Timed[Value]],
    ) -> Result[Value]:
        """Calls `local()` or `remote(edge_id)` in this thread. With no `local`, only edges can run it.

        With `first`, it calls `remote(edge_id, split, first(split))`, or `remote(edge_id, "", None)` uncut.
        """
        job = Job(self, task, runs_locally=local is not None, has_first=first is not None)
        while True:
            with job as attempt:  # which swallows an error if the task is to be tried again
                if not attempt.is_placed:
                    self._place(attempt)
                if first and job.needs_first_part:
                    with job.worker() as has_permit:
                        attempt.begin_locally(has_permit)
                        with self._workers.lending():
                            job.keep_first_part(first(attempt.split_name))
                if attempt.edge_id:
                    with offering(attempt.context):
                        return job.returned(remote(*job.send()))
                assert local is not None
                with job.worker() as has_permit:
                    attempt.begin_locally(has_permit)
                    with self._workers.lending():
                        return job.returned(local())

    def decide(self, task: Task, *, runs_locally: bool = True) -> Decision:
        """Only the answer. Nothing is timed or reported, so the site learns nothing from it."""
        return self._place(Attempt.for_decision(self, task, runs_locally))

    def shadow(self, task: Task) -> Shadow:
        """For `with`, around a task that your own balancer places. Tell it where the task ran."""
        return Shadow(self, task)

    def close(self) -> None:
        """Sends the last outcomes, and disconnects."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _place(self, attempt: Attempt) -> Decision:
        if (pending := attempt.ask()) is None:
            return attempt.settle(None)
        with pending.turn:
            return attempt.settle(wait(pending.answer, attempt.decide_by))


class AsyncDevice(DeviceCore):
    """As Device, for asyncio. Any number of asyncio tasks may share it, and none blocks the event loop."""

    @overload
    async def run(
        self,
        task: Task,
        *,
        local: Callable[[], Awaitable[Value]] | None = None,
        remote: Callable[[str], Awaitable[Value | Timed[Value]]],
    ) -> Result[Value]: ...

    @overload
    async def run(
        self,
        task: Task,
        *,
        local: Callable[[], Awaitable[Value]] | None = None,
        first: Callable[[str], Awaitable[Part]],
        remote: Callable[[str, str, Part | None], Awaitable[Value | Timed[Value]]],
    ) -> Result[Value]: ...

    async def run(
        self,
        task: Task,
        *,
        local: Callable[[], Awaitable[Value]] | None = None,
        first: Callable[[str], Awaitable[object]] | None = None,
        remote: Callable[..., Awaitable[Value | Timed[Value]]],
    ) -> Result[Value]:
        """As `Device.run`, but it awaits each function."""
        job = Job(self, task, runs_locally=local is not None, has_first=first is not None)
        while True:
            with job as attempt:  # which swallows an error if the task is to be tried again
                if not attempt.is_placed:
                    await self._place(attempt)
                if first and job.needs_first_part:
                    async with job.worker() as has_permit:
                        attempt.begin_locally(has_permit)
                        with self._workers.lending():
                            job.keep_first_part(await first(attempt.split_name))
                if attempt.edge_id:
                    with offering(attempt.context):
                        return job.returned(await remote(*job.send()))
                assert local is not None
                async with job.worker() as has_permit:
                    attempt.begin_locally(has_permit)
                    with self._workers.lending():
                        return job.returned(await local())

    async def decide(self, task: Task, *, runs_locally: bool = True) -> Decision:
        """Only the answer. Nothing is timed or reported, so the site learns nothing from it."""
        return await self._place(Attempt.for_decision(self, task, runs_locally))

    def shadow(self, task: Task) -> Shadow:
        """For `with`, around a task that your own balancer places. Tell it where the task ran."""
        return Shadow(self, task)

    async def edge_ids(self) -> list[str]:
        """The edges in reach, in any order. If it knows of none, it waits a moment for the service's list."""
        give_up_at = monotonic() + _LIST_SECONDS
        while not (edge_ids := self._directory.present_edges()) and monotonic() < give_up_at:
            self._connection.wake()
            await asyncio.sleep(_LIST_POLL_SECONDS)
        return self._random.sample(edge_ids, len(edge_ids)) or [*self._directory.listings]

    async def close(self) -> None:
        """Sends the last outcomes, and disconnects."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _place(self, attempt: Attempt) -> Decision:
        if (pending := attempt.ask()) is None:
            return attempt.settle(None)
        async with pending.turn:
            return attempt.settle(await wait_async(pending.answer, attempt.decide_by))
