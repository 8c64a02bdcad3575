"""Shares out open streams. A device that vanishes never closes its own, so each has a lease that expires."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic

from edgepick_server.refusals import Exhausted, Quiet
from edgepick_server.rpc.parties import Party


@dataclass(eq=False, slots=True)
class Lease:
    party: Party
    timeout: asyncio.Timeout
    renewed_at: float
    is_revoked: bool = False

    def renew(self) -> None:
        """On every query, so it touches no timer."""
        self.renewed_at = monotonic()

    def end(self) -> None:
        if not self.timeout.expired():
            self.timeout.reschedule(0)


class StreamLimit:
    def __init__(self, capacity: int, quiet_seconds: float) -> None:
        self._capacity, self._quiet_seconds = capacity, quiet_seconds
        self._leases: dict[Party, set[Lease]] = {}
        self._open = 0

    @asynccontextmanager
    async def lease(self, party: Party) -> AsyncIterator[Lease]:
        """Raises Exhausted at the limit or when another site needs its place, and Quiet when it expires."""
        if self._open >= self._capacity:
            self._revoke_for(party)
        loop, lease = asyncio.get_running_loop(), Lease(party, asyncio.timeout(None), monotonic())
        timer: asyncio.TimerHandle

        def check_expiry() -> None:
            nonlocal timer
            left = lease.renewed_at + self._quiet_seconds - monotonic()
            if left > 0:
                timer = loop.call_later(left, check_expiry)
            else:
                lease.end()

        timer = loop.call_later(self._quiet_seconds, check_expiry)
        self._add(lease)
        try:
            async with lease.timeout:
                yield lease
        except TimeoutError:
            if lease.is_revoked:
                raise self._no_room() from None
            raise Quiet("", f"the stream was idle for {self._quiet_seconds:g} s") from None
        finally:
            timer.cancel()
            if not lease.is_revoked:
                self._remove(lease)

    def transfer(self, lease: Lease, party: Party) -> None:
        if not lease.is_revoked:
            self._remove(lease)
            lease.party = party
            self._add(lease)

    def _revoke_for(self, party: Party) -> None:
        """One of the party that has the most, unless that would only swap their places."""
        most = max(self._leases.values(), key=len, default=set())
        if len(most) <= len(self._leases.get(party, ())) + 1:
            raise self._no_room()
        lease = next(iter(most))
        lease.is_revoked = True
        self._remove(lease)
        lease.end()

    def _no_room(self) -> Exhausted:
        return Exhausted("", f"this server already has {self._capacity} open streams: use Decide")

    def _add(self, lease: Lease) -> None:
        self._leases.setdefault(lease.party, set()).add(lease)
        self._open += 1

    def _remove(self, lease: Lease) -> None:
        self._leases[lease.party].remove(lease)
        self._open -= 1
        if not self._leases[lease.party]:
            del self._leases[lease.party]
