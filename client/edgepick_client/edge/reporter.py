"""The edge's side: counts the tasks in a worker's handler, and reports them."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from inspect import iscoroutinefunction
from threading import Event, Thread
from time import monotonic
from typing import Any, ParamSpec, Self, overload

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.concurrency.semaphore import Semaphore
from edgepick_client.edge.load import Load
from edgepick_client.edge.load_sender import LoadSender
from edgepick_client.errors import EdgepickError
from edgepick_client.estimates.service_time import ServiceTime
from edgepick_client.transport.credentials import Credentials
from edgepick_client.values import Timed, Value

Arguments = ParamSpec("Arguments")
_log = logging.getLogger("edgepick")


class Reporter:
    """Runs at most `workers` tasks at once, in order of arrival, and reports from a thread of its own."""

    def __init__(
        self,
        target: str,
        edge_id: str,
        *,
        workers: int,
        site_id: str = "",
        credentials: Credentials | None = None,
        period_seconds: float = 0.1,
        cpu_hz: float | None = None,
    ) -> None:
        """`cpu_hz` is one worker's speed, for queries that leave it out. The SDK's never do."""
        edge = pb.ReportLoadRequest(
            site_id=site_id,
            edge_id=edge_id,
            workers=workers,
            cpu_hz=cpu_hz,
            sharing=pb.SHARING_FIFO,
            period_seconds=period_seconds,
        )
        self.error: EdgepickError | None = None  # why the service is refusing the reports, if it is
        self._sender = LoadSender(target, credentials, edge)
        self._workers = Semaphore(workers)
        self._load = Load()
        self._closing = Event()
        self._thread = Thread(target=self._report, args=[period_seconds], name="edgepick-load", daemon=True)
        self._thread.start()

    def wrap(self, handler: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        """The handler, plain or `async def`, with its tasks counted."""
        return self._wrap(handler, lambda timed: timed.value)

    @overload
    def timed(  # type: ignore[overload-overlap]
        self, handler: Callable[Arguments, Coroutine[Any, Any, Value]]
    ) -> Callable[Arguments, Awaitable[Timed[Value]]]: ...
    @overload
    def timed(self, handler: Callable[Arguments, Value]) -> Callable[Arguments, Timed[Value]]: ...
    def timed(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        """As `wrap`, but each value comes in a Timed, whose two numbers are worth sending to the device."""
        return self._wrap(handler, lambda timed: timed)

    def close(self) -> None:
        """Tells the service that the edge is draining. Wrapped handlers go on working."""
        self._closing.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wrap(self, handler: Callable[..., Any], give: Callable[[Timed[Any]], Any]) -> Callable[..., Any]:
        service_time = ServiceTime()

        def blocking(*args: Any, **kwargs: Any) -> Any:
            with self._load.track(service_time) as task, self._workers.permit():
                task.begin()
                return give(self._load.finish(task, handler(*args, **kwargs)))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            with self._load.track(service_time) as task:
                async with self._workers.permit():
                    task.begin()
                    return give(self._load.finish(task, await handler(*args, **kwargs)))

        is_async = iscoroutinefunction(handler) or iscoroutinefunction(type(handler).__call__)
        return wraps(handler)(awaiting if is_async else blocking)

    def _report(self, period_seconds: float) -> None:
        due = monotonic()
        while not self._closing.wait(due - monotonic()):
            self._send(draining=False)
            due = max(due + period_seconds, monotonic())
        self._send(draining=True)
        self._sender.close()

    def _send(self, draining: bool) -> None:
        try:
            self._sender.send(*self._load.measure(), draining)
            self.error = None
        except EdgepickError as error:
            if self.error is None:
                _log.error("%s", error)
            self.error = error
