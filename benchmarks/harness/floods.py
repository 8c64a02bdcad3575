"""Steady load from bare connections, for a set time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from math import inf
from time import monotonic

from benchmarks.harness.bare_http2 import BareConnection, headers_of
from benchmarks.harness.calls import Call

DEADLINE_SECONDS = 1.0


class Sender:
    """Makes one kind of call, and notes how long each took. One that failed took for ever."""

    def __init__(self, connections: list[BareConnection], call: Call) -> None:
        self.seconds: list[float] = []
        self.sent = 0
        self._connections, self._call = connections, call
        self._headers = headers_of(call.method, DEADLINE_SECONDS)

    def answered(self, within_seconds: float = DEADLINE_SECONDS) -> int:
        return sum(seconds <= within_seconds for seconds in self.seconds)

    async def flat_out(self, in_flight: int, seconds: float) -> float:
        """Each call is followed by another as soon as it ends. Gives the rate of answers."""

        async def keep_calling(connection: BareConnection) -> None:
            ends: asyncio.Queue[tuple[bytes | None, float]] = asyncio.Queue()
            is_checked = False
            while monotonic() - began_at < seconds:
                message = self._call.message()
                self.sent += connection.call(self._headers, message, lambda *end: ends.put_nowait(end))
                reply, took = await ends.get()
                self._note(reply, took)
                if reply is not None and not is_checked:
                    self._call.check(message, reply)
                    is_checked = True

        began_at, before, connections = monotonic(), self.answered(), self._connections
        await asyncio.gather(*(keep_calling(connections[n % len(connections)]) for n in range(in_flight)))
        return (self.answered() - before) / (monotonic() - began_at)

    async def on_schedule(self, per_second: float, seconds: float) -> float:
        """Starts calls evenly whatever comes back, and waits for their ends. Gives the rate of answers."""
        began_at, before, connections = monotonic(), self.answered(), self._connections
        for number in range(int(per_second * seconds)):
            if (early := began_at + number / per_second - monotonic()) > 0 or number % 64 == 0:
                await asyncio.sleep(max(early, 0.001))  # the loop's timers are no finer
            if (now := monotonic()) > began_at + seconds + 0.01:
                break
            connection = connections[number % len(connections)]
            self.sent += connection.call(self._headers, self._call.message(), self._note)
        while len(self.seconds) < self.sent and (now := monotonic()) < began_at + seconds + DEADLINE_SECONDS:
            await asyncio.sleep(0.005)
        return (self.answered() - before) / max(now - began_at, seconds)

    def _note(self, reply: bytes | None, seconds: float) -> None:
        self.seconds.append(inf if reply is None else seconds)


@asynccontextmanager
async def sender(target: str, call: Call, connections: int = 1) -> AsyncIterator[Sender]:
    opened = [await BareConnection.open(target) for _ in range(connections)]
    try:
        yield Sender(opened, call)
    finally:
        for connection in opened:
            connection.close()
