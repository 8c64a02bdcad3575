"""A value that one thread gives, and that one other thread or asyncio task waits for."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import TIMEOUT_MAX, Lock
from time import monotonic
from typing import Generic

from edgepick_client.values import Value


class Promise(Generic[Value]):
    """Every decision takes one, and a `concurrent.futures.Future` costs several times as much.

    Each side sets its own field before it reads the other's, so no wake-up is lost.
    """

    __slots__ = ("_wake", "value")

    def __init__(self) -> None:
        self.value: Value | None = None  # until the promise is kept
        self._wake: Callable[[], None] | None = None

    def keep(self, value: Value) -> None:
        self.value = value
        if wake := self._wake:
            wake()

    def wait(self, until: float | None) -> Value | None:
        """None if the monotonic time `until` came first."""
        sleeper = Lock()
        sleeper.acquire()
        self._wake = sleeper.release
        if self.value is None:
            sleeper.acquire(True, -1 if until is None else min(max(until - monotonic(), 0.0), TIMEOUT_MAX))
        return self.value

    async def wait_async(self, until: float | None) -> Value | None:
        loop = asyncio.get_running_loop()
        sleeper = loop.create_future()
        self._wake = partial(_wake_from_thread, sleeper)
        if self.value is None:
            alarm = None if until is None else loop.call_later(until - monotonic(), _wake, sleeper)
            try:
                await sleeper
            finally:
                if alarm:
                    alarm.cancel()
        return self.value


def _wake(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)


def _wake_from_thread(sleeper: asyncio.Future[None]) -> None:
    with suppress(RuntimeError):  # the waiter gave up, and its loop has since closed
        sleeper.get_loop().call_soon_threadsafe(_wake, sleeper)
