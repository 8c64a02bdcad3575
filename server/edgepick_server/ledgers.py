"""Keeps a ledger for each live site and each simulated run, within fixed bounds."""

from collections import OrderedDict
from typing import NamedTuple

from edgepick_policy.ledger import Ledger
from edgepick_server.limits import IDLE_SECONDS, MAX_RUNS, MAX_SITES


class LedgerKey(NamedTuple):
    site_id: str
    run_id: str = ""  # empty: live
    slot_seconds: float = 0.0  # 0: continuous time


class Pool:
    """Ledgers in order of last use. Idle ones are forgotten, and so is the stalest when there is no room."""

    def __init__(self, capacity: int, idle_seconds: float) -> None:
        self._capacity = capacity
        self._idle_seconds = idle_seconds
        self._entries: OrderedDict[LedgerKey, tuple[Ledger, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: LedgerKey, now: float) -> Ledger:
        entry = self._entries.pop(key, None)
        ledger = Ledger() if entry is None else entry[0]
        self._entries[key] = ledger, now
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return ledger

    def expire(self, now: float) -> None:
        while self._entries:
            _, last_used = next(iter(self._entries.values()))
            if now - last_used < self._idle_seconds:
                return
            self._entries.popitem(last=False)


class Ledgers:
    """Sites and runs have a pool each, so that no amount of simulation can evict a live site."""

    def __init__(
        self, max_sites: int = MAX_SITES, max_runs: int = MAX_RUNS, idle_seconds: float = IDLE_SECONDS
    ) -> None:
        self.sites = Pool(max_sites, idle_seconds)
        self.runs = Pool(max_runs, idle_seconds)

    def get(self, key: LedgerKey, now: float) -> Ledger:
        return (self.runs if key.run_id else self.sites).get(key, now)

    def expire(self, now: float) -> None:
        self.sites.expire(now)
        self.runs.expire(now)
