"""Keeps the state of each live site, or of each simulated run, within fixed bounds."""

from collections import OrderedDict
from dataclasses import dataclass
from itertools import chain

from edgepick_server.limits import BUSY_SECONDS, IDLE_SECONDS
from edgepick_server.state.site import Site

# The site, the run, which is empty if it is live, and the slot's seconds, which are 0 in continuous time.
SiteKey = tuple[str, str, float]


def live_key(site_id: str) -> SiteKey:
    return site_id, "", 0.0


@dataclass(slots=True)
class _Entry:
    site: Site
    used_at: float = 0.0
    size_bytes: int = 0  # as last counted


class Sites:
    """Sites used only once are kept apart and forgotten first, so a flood of new ids spares the rest."""

    def __init__(self, capacity: int, max_bytes: int, *, keeps_whole: bool = False) -> None:
        """`keeps_whole` is for runs, which have their own clocks, and must decide as `evaluate` does."""
        self._capacity, self._max_bytes, self._keeps_whole = capacity, max_bytes, keeps_whole
        self._newcomers: OrderedDict[SiteKey, _Entry] = OrderedDict()  # both in order of last use
        self._regulars: OrderedDict[SiteKey, _Entry] = OrderedDict()
        self._spare = Site()
        self.size_bytes = self.evictions = 0

    def __len__(self) -> int:
        return len(self._newcomers) + len(self._regulars)

    def all(self) -> list[Site]:
        """Another thread may call this."""
        return [entry.site for entry in (*dict.values(self._regulars), *dict.values(self._newcomers))]

    def find(self, key: SiteKey) -> Site | None:
        entry = self._regulars.get(key) or self._newcomers.get(key)
        return entry.site if entry else None

    def lend(self, key: SiteKey) -> Site:
        """The key's site, or an empty one. That is kept only once used, so a bad query evicts none."""
        return self.find(key) or self._spare

    def note_use(self, key: SiteKey, site: Site, now: float) -> None:
        if entry := self._regulars.get(key):
            self._regulars.move_to_end(key)
        elif entry := self._newcomers.pop(key, None):
            self._regulars[key] = entry
        else:
            entry = self._newcomers[key] = _Entry(site)
            self._spare = Site()
        entry.used_at = now
        if entry.site.size_bytes != entry.size_bytes:
            self._recount(entry)
            while len(self) > self._capacity or self.size_bytes > self._max_bytes:
                self._make_room(key, now)

    def expire(self, now: float) -> None:
        for entries in (self._newcomers, self._regulars):
            for key, entry in list(entries.items()):
                if now - entry.used_at >= IDLE_SECONDS:
                    self.size_bytes -= entries.pop(key).size_bytes
                elif not self._keeps_whole:
                    entry.site.expire(now)
                    self._recount(entry)

    def _make_room(self, in_use: SiteKey, now: float) -> None:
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
            largest.site.forget_half()
            self._recount(largest)

    def _forget_first(self, entries: OrderedDict[SiteKey, _Entry]) -> None:
        self.size_bytes -= entries.popitem(last=False)[1].size_bytes

    def _recount(self, entry: _Entry) -> None:
        self.size_bytes += entry.site.size_bytes - entry.size_bytes
        entry.size_bytes = entry.site.size_bytes
