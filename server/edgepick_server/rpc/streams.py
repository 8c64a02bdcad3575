"""Limits open streams. A device that vanishes never closes its own, so each holds a lease that expires."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from edgepick_server.refusals import Exhausted, Quiet


class StreamLimit:
    def __init__(self, capacity: int, quiet_seconds: float) -> None:
        self._capacity, self._quiet_seconds = capacity, quiet_seconds
        self._open = 0

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[Callable[[], None]]:
        """Gives the function that renews it. Raises Exhausted at the limit, and Quiet when it expires."""
        if self._open >= self._capacity:
            raise Exhausted("", f"this server already has {self._capacity} open streams: use Decide")
        self._open += 1
        loop = asyncio.get_running_loop()
        renewed_at = loop.time()

        def renew() -> None:  # on every query, so it touches no timer
            nonlocal renewed_at
            renewed_at = loop.time()

        timer: asyncio.TimerHandle

        def check_expiry() -> None:
            nonlocal timer
            left = renewed_at + self._quiet_seconds - loop.time()
            if left > 0:
                timer = loop.call_later(left, check_expiry)
            else:
                timeout.reschedule(0)

        timer = loop.call_later(self._quiet_seconds, check_expiry)
        try:
            async with asyncio.timeout(None) as timeout:
                yield renew
        except TimeoutError:
            raise Quiet("", f"the stream was idle for {self._quiet_seconds:g} s") from None
        finally:
            timer.cancel()
            self._open -= 1
