"""Keeps a ledger for each live site and each simulated run, within fixed bounds."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from edgepick_policy.ledger import Ledger
from edgepick_policy.policy import Policy
from edgepick_policy.query import Answer, Query
from edgepick_server.limits import BUSY_SECONDS, IDLE_SECONDS


class LedgerKey(NamedTuple):
    site_id: str
    run_id: str = ""  # empty: live
    slot_seconds: float = 0.0  # 0: continuous time


@dataclass(slots=True)
class _Entry:
    ledger: Ledger
    used_at: float = 0.0
    size_bytes: int = 0  # as last counted


class Ledgers:
    """Ledgers used only once are kept apart and forgotten first, so a flood of new ids spares the rest."""

    def __init__(self, capacity: int, max_bytes: int) -> None:
        self._capacity, self._max_bytes = capacity, max_bytes
        self._newcomers: OrderedDict[LedgerKey, _Entry] = OrderedDict()  # both in order of last use
        self._regulars: OrderedDict[LedgerKey, _Entry] = OrderedDict()
        self.size_bytes = 0

    def __len__(self) -> int:
        return len(self._newcomers) + len(self._regulars)

    def find(self, key: LedgerKey) -> Ledger | None:
        entry = self._regulars.get(key) or self._newcomers.get(key)
        return entry.ledger if entry else None

    def decide(self, key: LedgerKey, policy: Policy, queries: Sequence[Query], now: float) -> list[Answer]:
        if entry := self._regulars.get(key):
            self._regulars.move_to_end(key)
        elif entry := self._newcomers.pop(key, None):
            self._regulars[key] = entry
        else:
            entry = self._newcomers[key] = _Entry(Ledger())
        entry.used_at = now
        answers = entry.ledger.decide(policy, queries)
        if entry.ledger.size_bytes != entry.size_bytes:
            self._recount(entry)
            while len(self) > self._capacity or self.size_bytes > self._max_bytes:
                self._make_room(key, now)
        return answers

    def expire(self, now: float) -> None:
        for entries in (self._newcomers, self._regulars):
            for key, entry in list(entries.items()):
                if now - entry.used_at >= IDLE_SECONDS:
                    self.size_bytes -= entries.pop(key).size_bytes
                elif not key.run_id:  # a run has a clock of its own, and must decide as `evaluate` does
                    entry.ledger.forget_idle(now - IDLE_SECONDS)
                    self._recount(entry)

    def _make_room(self, in_use: LedgerKey, now: float) -> None:
        stalest = next(iter(self._regulars.values()), None)
        if stalest and now - stalest.used_at > BUSY_SECONDS:
            self._forget_first(self._regulars)
        elif next(iter(self._newcomers), in_use) != in_use:
            self._forget_first(self._newcomers)
        elif len(self) > self._capacity:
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
