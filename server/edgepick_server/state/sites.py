"""Keeps the state of each live site, or of each simulated run, within fixed bounds."""

from collections import OrderedDict
from dataclasses import dataclass

from edgepick_server.limits import BUSY_SECONDS, ESTABLISHED_SECONDS, IDLE_SECONDS
from edgepick_server.state.site import Site

# The site, the run, which is empty if it is live, and the slot's seconds, which are 0 in continuous time.
SiteKey = tuple[str, str, float]


def live_key(site_id: str) -> SiteKey:
    return site_id, "", 0.0


@dataclass(slots=True)
class _Entry:
    site: Site
    first_used_at: float
    used_at: float = 0.0
    size_bytes: int = 0  # as last counted

    @property
    def is_established(self) -> bool:
        return self.used_at - self.first_used_at >= ESTABLISHED_SECONDS


class Sites:
    """New sites push out only newcomers, and the regulars' places go to those that came first."""

    def __init__(self, capacity: int, max_bytes: int, *, keeps_whole: bool = False) -> None:
        """`keeps_whole` is for runs, which have their own clocks, and must decide as `evaluate` does."""
        self._capacity, self._max_bytes, self._keeps_whole = capacity, max_bytes, keeps_whole
        self._newcomers: OrderedDict[SiteKey, _Entry] = OrderedDict()  # both in order of last use
        self._regulars: OrderedDict[SiteKey, _Entry] = OrderedDict()
        self._spare = Site()
        self.size_bytes = self.evictions = 0

    def __len__(self) -> int:
        return len(self._newcomers) + len(self._regulars)

    def by_id(self) -> dict[str, Site]:
        """Another thread may call this."""
        return {
            key[0]: entry.site for key, entry in (*dict.items(self._regulars), *dict.items(self._newcomers))
        }

    def find(self, key: SiteKey) -> Site | None:
        entry = self._regulars.get(key) or self._newcomers.get(key)
        return entry.site if entry else None

    def is_established(self, key: SiteKey) -> bool:
        entry = self._regulars.get(key) or self._newcomers.get(key)
        return entry is not None and entry.is_established

    def lend(self, key: SiteKey) -> Site:
        """The key's site, or an empty one. That is kept only once used, so a bad query evicts none."""
        return self.find(key) or self._spare

    def note_use(self, key: SiteKey, site: Site, now: float) -> None:
        if entry := self._regulars.get(key):
            self._regulars.move_to_end(key)
            entry.used_at = now
        else:
            if not (entry := self._newcomers.pop(key, None)):
                entry, self._spare = _Entry(site, now), Site()
            entry.used_at = now
            (self._regulars if self._admit(entry) else self._newcomers)[key] = entry
        if entry.site.size_bytes != entry.size_bytes:
            self._recount(entry)
            while len(self) > self._capacity or self.size_bytes > self._max_bytes:
                self._make_room(key, now)

    def expire(self, now: float) -> None:
        for entries in (self._newcomers, self._regulars):
            for key, entry in list(entries.items()):
                if now - entry.used_at >= IDLE_SECONDS:
                    self._forget(key)
                elif not self._keeps_whole:
                    entry.site.expire(now)
                    self._recount(entry)

    def _admit(self, entry: _Entry) -> bool:
        """Says whether it may be a regular. Mere names get half the places, and newcomers keep an eighth."""
        regulars = self._regulars
        if self._keeps_whole:
            return entry.size_bytes > 0  # it has been used before
        if not entry.is_established:
            return len(regulars) < self._capacity // 2
        if len(regulars) < self._capacity * 7 // 8:
            return True
        key, stalest = next(iter(regulars.items()))
        if entry.used_at - stalest.used_at <= BUSY_SECONDS:
            return False
        self._newcomers[key] = regulars.pop(key)
        self._newcomers.move_to_end(key, last=False)
        return True

    def _make_room(self, in_use: SiteKey, now: float) -> None:
        self.evictions += 1
        if self._keeps_whole and len(self) > 1:
            self._forget(self._spare_run(in_use, now))
        elif len(self) > self._capacity:
            self._forget(next(iter(self._newcomers)))
        else:
            self._free_bytes(now)

    def _spare_run(self, in_use: SiteKey, now: float) -> SiteKey:
        """One that has ended, else one that was used only once, else the idlest."""
        stalest, newcomer = next(iter(self._regulars), in_use), next(iter(self._newcomers), in_use)
        has_ended = stalest != in_use and now - self._regulars[stalest].used_at > BUSY_SECONDS
        return stalest if has_ended or newcomer == in_use else newcomer

    def _free_bytes(self, now: float) -> None:
        """A site with no more than an equal share never pays. New sites count as one, whose youngest goes."""
        entries, share = (*self._regulars.items(), *self._newcomers.items()), self._max_bytes / self._capacity
        large = {key: entry for key, entry in entries if entry.size_bytes > share}
        new = {key: entry for key, entry in large.items() if not entry.is_established}
        stalest = min(large, key=lambda key: large[key].used_at)
        largest = max(large.values(), key=lambda entry: entry.size_bytes)
        if now - large[stalest].used_at > BUSY_SECONDS:
            self._forget(stalest)
        elif sum(entry.size_bytes for entry in new.values()) > 2 * largest.size_bytes:
            self._forget(max(reversed(new), key=lambda key: new[key].first_used_at))
        else:
            largest.site.forget_half()
            self._recount(largest)

    def _forget(self, key: SiteKey) -> None:
        self.size_bytes -= (self._regulars.pop(key, None) or self._newcomers.pop(key)).size_bytes

    def _recount(self, entry: _Entry) -> None:
        self.size_bytes += entry.site.size_bytes - entry.size_bytes
        entry.size_bytes = entry.site.size_bytes
