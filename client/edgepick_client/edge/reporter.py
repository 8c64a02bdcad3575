"""The edge's side: queues the tasks for its workers' handlers, and reports its load."""

import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import wraps
from inspect import iscoroutinefunction
from threading import Event, Thread
from time import monotonic
from typing import Any, ParamSpec, overload

from typing_extensions import Self

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.edge.load_sender import LoadSender
from edgepick_client.edge.run_time import RunTimes
from edgepick_client.edge.workers import Workers
from edgepick_client.errors import EdgepickError, InvalidQuery
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Timed, Value

Arguments = ParamSpec("Arguments")
_ContextOf = Callable[..., TaskContext | None]
_log = logging.getLogger("edgepick")


class Reporter:
    """Runs at most `workers` tasks at once, or batches of up to `max_batch`, and reports from a thread.

    Tasks wait in order of arrival, or by deadline if they come with a TaskContext.
    """

    def __init__(
        self,
        target: str,
        edge_id: str,
        *,
        workers: int,
        max_batch: int = 1,
        batch_increment: float | None = None,
        price_per_hour: float | None = None,
        site_id: str = "",
        credentials: Credentials | None = None,
        period_seconds: float = 0.1,
        cpu_hz: float | None = None,
        address: str = "",
        kinds: Iterable[str] = (),
        ready: bool = True,
    ) -> None:
        """`cpu_hz` is one worker's speed, for queries that leave it out.

        For a server that batches, `workers` is its model instances and `max_batch` its largest batch.
        `batch_increment` is learned unless it is given. `price_per_hour` is for one worker.

        Devices are told the `address`, such as a URL. With no `kinds`, the edge takes every kind of task.
        """
        if isinstance(kinds, str):
            raise InvalidQuery("kinds: must be a list, not one string")
        edge = pb.ReportLoadRequest(
            site_id=site_id,
            edge_id=edge_id,
            workers=workers,
            max_batch=None if max_batch == 1 else max_batch,
            batch_increment=batch_increment,
            price_per_hour=price_per_hour,
            cpu_hz=cpu_hz,
            sharing=pb.SHARING_FIFO,
            period_seconds=period_seconds,
            address=address,
            kinds=kinds,
        )
        self.error: EdgepickError | None = None  # why the service is refusing the reports, if it is
        self._sender = LoadSender(target, credentials, edge)
        self.workers = Workers(workers, max_batch, batch_increment)  # edgepick-edge queues on them itself
        self._is_ready, self._closing = ready, Event()
        self._thread = Thread(target=self._report, args=[period_seconds], name="edgepick-load", daemon=True)
        self._thread.start()

    def wrap(
        self,
        handler: Callable[Arguments, Value],
        *,
        context: Callable[Arguments, TaskContext | None] | None = None,
    ) -> Callable[Arguments, Value]:
        """The handler, plain or `async def`, behind the queue. It raises DeadlinePassed for a skipped task.

        `context` is called with the handler's arguments, and gives the task's context if it has one.
        """
        return self._wrap(handler, context, lambda timed: timed.value)

    @overload
    def timed(  # type: ignore[overload-overlap]
        self,
        handler: Callable[Arguments, Coroutine[Any, Any, Value]],
        *,
        context: Callable[Arguments, TaskContext | None] | None = None,
    ) -> Callable[Arguments, Awaitable[Timed[Value]]]: ...
    @overload
    def timed(
        self,
        handler: Callable[Arguments, Value],
        *,
        context: Callable[Arguments, TaskContext | None] | None = None,
    ) -> Callable[Arguments, Timed[Value]]: ...
    def timed(self, handler: Callable[..., Any], *, context: _ContextOf | None = None) -> Callable[..., Any]:
        """As `wrap`, but each value comes in a Timed, whose two numbers are worth sending to the device."""
        return self._wrap(handler, context, lambda timed: timed)

    def set_ready(self, is_ready: bool) -> None:
        """An edge that is not ready, as while its model loads, is reported as draining."""
        self._is_ready = is_ready

    def close(self) -> None:
        """Tells the service that the edge is draining. Wrapped handlers go on working."""
        self._closing.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wrap(
        self, handler: Callable[..., Any], context: _ContextOf | None, give: Callable[[Timed[Any]], Any]
    ) -> Callable[..., Any]:
        workers, run_times = self.workers, RunTimes()

        def blocking(*args: Any, **kwargs: Any) -> Any:
            with workers.admit(context(*args, **kwargs) if context else None, run_times) as task:
                workers.begin(task)
                return give(workers.finish(task, handler(*args, **kwargs)))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            with workers.admit(context(*args, **kwargs) if context else None, run_times) as task:
                await workers.begin_async(task)
                return give(workers.finish(task, await handler(*args, **kwargs)))

        is_async = iscoroutinefunction(handler) or iscoroutinefunction(type(handler).__call__)
        return wraps(handler)(awaiting if is_async else blocking)

    def _report(self, period_seconds: float) -> None:
        due = monotonic()
        while not self._closing.wait(due - monotonic()):
            self._send(draining=not self._is_ready)
            due = max(due + period_seconds, monotonic())
        self._send(draining=True)
        self._sender.close()

    def _send(self, draining: bool) -> None:
        if self.workers.knows_deadlines:
            self._sender.set_sharing(pb.SHARING_DEADLINE)
        if (increment := self.workers.batching.increment) is not None:
            self._sender.set_batch_increment(increment)
        try:
            self._sender.send(*self.workers.measure(), draining, self.workers.arrivals)
            self.error = None
        except EdgepickError as error:
            if self.error is None:
                _log.error("%s", error)
            self.error = error
