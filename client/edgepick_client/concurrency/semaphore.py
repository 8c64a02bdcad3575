"""A first-come semaphore that threads and asyncio tasks can share."""

from collections import deque
from concurrent.futures import Future
from threading import Lock

from edgepick_client.concurrency.futures import wait, wait_async

_Waiter = Future[bool]  # done once it holds a permit


class Semaphore:
    """Lets `permits` callers in at once."""

    def __init__(self, permits: int) -> None:
        self._free = permits
        self._waiters: deque[_Waiter] = deque()
        self._lock = Lock()

    @property
    def is_taken(self) -> bool:
        """Whether a caller would have to wait."""
        return not self._free

    def permit(self, until: float | None = None) -> "Permit":
        """Joins the queue, so use `with` or `async with` at once. That gives False if `until` came first."""
        return Permit(self, until)

    def _acquire(self) -> _Waiter | None:
        """None if a permit was free."""
        with self._lock:
            if self._free:
                self._free -= 1
                return None
            self._waiters.append(Future())
            return self._waiters[-1]

    def _release(self, waiter: _Waiter | None) -> None:
        """Passes the permit on, or leaves the queue if none came."""
        with self._lock:
            if waiter is not None and not waiter.done():
                self._waiters.remove(waiter)
            elif self._waiters:
                self._waiters.popleft().set_result(True)
            else:
                self._free += 1


class Permit:
    __slots__ = ("_semaphore", "_until", "_waiter")

    def __init__(self, semaphore: Semaphore, until: float | None) -> None:
        self._semaphore, self._until = semaphore, until
        self._waiter = semaphore._acquire()

    def __enter__(self) -> bool:
        waiter = self._waiter
        try:
            return waiter is None or bool(wait(waiter, self._until))
        except BaseException:
            self._semaphore._release(waiter)
            raise

    async def __aenter__(self) -> bool:
        waiter = self._waiter
        try:
            return waiter is None or bool(await wait_async(waiter, self._until))
        except BaseException:
            self._semaphore._release(waiter)
            raise

    def __exit__(self, *_: object) -> None:
        self._semaphore._release(self._waiter)

    async def __aexit__(self, *_: object) -> None:
        self._semaphore._release(self._waiter)
