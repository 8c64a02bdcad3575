"""A first-come semaphore that threads and asyncio tasks can share."""

from collections import deque
from threading import Lock

from edgepick_client.promise import Promise

_Ticket = Promise[bool]


class Gate:
    """Lets `places` callers in at once."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: deque[_Ticket] = deque()
        self._lock = Lock()

    def turn(self, until: float | None = None) -> "Turn":
        """For `with` or `async with`, which gives False, and no place, if `until` came first."""
        return Turn(self, until)

    def _join(self) -> _Ticket | None:
        with self._lock:
            if self._free:
                self._free -= 1
                return None
            self._waiting.append(Promise())
            return self._waiting[-1]

    def _leave(self, ticket: _Ticket | None) -> None:
        with self._lock:
            if ticket is not None and not ticket.value:
                self._waiting.remove(ticket)
            elif self._waiting:
                self._waiting.popleft().keep(True)
            else:
                self._free += 1


class Turn:
    __slots__ = ("_gate", "_ticket", "_until")

    def __init__(self, gate: Gate, until: float | None) -> None:
        self._gate, self._until = gate, until

    def __enter__(self) -> bool:
        self._ticket = ticket = self._gate._join()
        try:
            return ticket is None or bool(ticket.wait(self._until))
        except BaseException:
            self._gate._leave(ticket)
            raise

    async def __aenter__(self) -> bool:
        self._ticket = ticket = self._gate._join()
        try:
            return ticket is None or bool(await ticket.wait_async(self._until))
        except BaseException:
            self._gate._leave(ticket)
            raise

    def __exit__(self, *_: object) -> None:
        self._gate._leave(self._ticket)

    async def __aexit__(self, *_: object) -> None:
        self._gate._leave(self._ticket)
