"""A first-come semaphore that threads and asyncio tasks can share."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from threading import TIMEOUT_MAX, Lock
from time import monotonic
from typing import Any


def promise() -> Future[Any]:
    """A future that a waiter cannot cancel by giving up."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def wait(future: Future[Any] | None, until: float | None) -> bool:
    """Whether the future was done by the monotonic time `until`. None needs no waiting for."""
    if future is not None:
        with suppress(TimeoutError):
            future.result(None if until is None else min(until - monotonic(), TIMEOUT_MAX))
    return future is None or future.done()


async def wait_async(future: Future[Any] | None, until: float | None) -> bool:
    if future is not None and not future.done():
        with suppress(TimeoutError):
            async with asyncio.timeout(None if until is None else until - monotonic()):
                await asyncio.wrap_future(future)
    return future is None or future.done()


class Gate:
    """Lets `places` callers in at once. A turn gives False, and no place, if `until` came first."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: deque[Future[None]] = deque()
        self._lock = Lock()

    @contextmanager
    def turn(self, until: float | None = None) -> Iterator[bool]:
        ticket = self._join()
        try:
            yield wait(ticket, until)
        finally:
            self._leave(ticket)

    @asynccontextmanager
    async def turn_async(self, until: float | None = None) -> AsyncIterator[bool]:
        ticket = self._join()
        try:
            yield await wait_async(ticket, until)
        finally:
            self._leave(ticket)

    def _join(self) -> Future[None] | None:
        with self._lock:
            if self._free:
                self._free -= 1
                return None
            self._waiting.append(promise())
            return self._waiting[-1]

    def _leave(self, ticket: Future[None] | None) -> None:
        with self._lock:
            if ticket is not None and not ticket.done():
                self._waiting.remove(ticket)
            elif self._waiting:
                self._waiting.popleft().set_result(None)
            else:
                self._free += 1
