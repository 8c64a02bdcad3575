"""Keeps a ledger for each live site and each simulated run, within fixed bounds."""

from collections import OrderedDict
from dataclasses import dataclass
from itertools import chain

from edgepick_policy.ledger.ledger import Ledger
from edgepick_server.limits import BUSY_SECONDS, IDLE_SECONDS

# The site, the run, which is empty if it is live, and the slot's seconds, which are 0 in continuous time.
LedgerKey = tuple[str, str, float]


@dataclass(slots=True)
class _Entry:
    ledger: Ledger
    used_at: float = 0.0
    size_bytes: int = 0  # as last counted


class Ledgers:
    """Ledgers used only once are kept apart and forgotten first, so a flood of new ids spares the rest."""

    def __init__(self, capacity: int, max_bytes: int, *, keeps_whole: bool = False) -> None:
        """`keeps_whole` is for runs, which have their own clocks, and must decide as `evaluate` does."""
        self._capacity, self._max_bytes, self._keeps_whole = capacity, max_bytes, keeps_whole
        self._newcomers: OrderedDict[LedgerKey, _Entry] = OrderedDict()  # both in order of last use
        self._regulars: OrderedDict[LedgerKey, _Entry] = OrderedDict()
        self._spare = Ledger()
        self.size_bytes = self.evictions = 0

    def __len__(self) -> int:
        return len(self._newcomers) + len(self._regulars)

    def find(self, key: LedgerKey) -> Ledger | None:
        entry = self._regulars.get(key) or self._newcomers.get(key)
        return entry.ledger if entry else None

    def lend(self, key: LedgerKey) -> Ledger:
        """The key's ledger, or an empty one. That is kept only once used, so a bad query evicts none."""
        return self.find(key) or self._spare

    def note_use(self, key: LedgerKey, ledger: Ledger, now: float) -> None:
        if entry := self._regulars.get(key):
            self._regulars.move_to_end(key)
        elif entry := self._newcomers.pop(key, None):
            self._regulars[key] = entry
        else:
            entry = self._newcomers[key] = _Entry(ledger)
            self._spare = Ledger()
        entry.used_at = now
        if entry.ledger.size_bytes != entry.size_bytes:
            self._recount(entry)
            while len(self) > self._capacity or self.size_bytes > self._max_bytes:
                self._make_room(key, now)

    def expire(self, now: float) -> None:
        for entries in (self._newcomers, self._regulars):
            for key, entry in list(entries.items()):
                if now - entry.used_at >= IDLE_SECONDS:
                    self.size_bytes -= entries.pop(key).size_bytes
                elif not self._keeps_whole:
                    entry.ledger.forget_idle(now - IDLE_SECONDS)
                    self._recount(entry)

    def _make_room(self, in_use: LedgerKey, now: float) -> None:
        self.evictions += 1
        stalest = next(iter(self._regulars.values()), None)
        has_others = next(iter(self._regulars), in_use) != in_use
        if stalest and now - stalest.used_at > BUSY_SECONDS:
            self._forget_first(self._regulars)
        elif next(iter(self._newcomers), in_use) != in_use:
            self._forget_first(self._newcomers)
        elif len(self) > self._capacity or (self._keeps_whole and has_others):
            self._forget_first(self._regulars)
        else:  # all are busy, so the one that takes the most room pays
            entries = chain(self._regulars.values(), self._newcomers.values())
            largest = max(entries, key=lambda entry: entry.size_bytes)
            largest.ledger.forget_half()
            self._recount(largest)

    def _forget_first(self, entries: OrderedDict[LedgerKey, _Entry]) -> None:
        self.size_bytes -= entries.popitem(last=False)[1].size_bytes

    def _recount(self, entry: _Entry) -> None:
        self.size_bytes += entry.ledger.size_bytes - entry.size_bytes
        entry.size_bytes = entry.ledger.size_bytes
