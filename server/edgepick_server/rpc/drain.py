"""Ends idle streams at shutdown. gRPC would wait out its whole grace period for each of them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from edgepick_server.refusals import StatusCode

T = TypeVar("T")


class Draining(Exception):
    code = StatusCode.UNAVAILABLE

    def __init__(self) -> None:
        super().__init__("the server is shutting down")


class Drain:
    def __init__(self) -> None:
        self._begun = False
        self._waiting: set[asyncio.Task[Any]] = set()

    def begin(self) -> None:
        self._begun = True
        for task in self._waiting:
            task.cancel()

    async def interrupt(self, wait: Callable[[], Awaitable[T]]) -> T:
        """Awaits `wait()`, but raises Draining as soon as the drain has begun."""
        if self._begun:
            raise Draining
        task = asyncio.current_task()
        assert task is not None
        self._waiting.add(task)
        try:
            return await wait()
        except asyncio.CancelledError:
            if not self._begun:
                raise
            task.uncancel()
            raise Draining from None
        finally:
            self._waiting.discard(task)
