"""Knows when the server stalled, was saturated or shed a site's calls, so that no edge is blamed for it."""

from collections import deque
from collections.abc import Iterable
from math import inf

TICK_SECONDS = 0.05
_STALL_SECONDS = 0.4  # between ticks: well short of the least silence that counts against an edge
_BUSY_TICKS, _SATURATED_SHARE = 8, 0.85
_GRACE_TICKS = 60  # 3 s, in which clients reconnect, end their backoff and send what they held back


class Strain:
    """One thread calls `tick`, and any may call `lag_seconds`."""

    def __init__(self) -> None:
        self.busy_seconds = 0.0
        self._ticks: deque[tuple[float, float]] = deque(maxlen=_GRACE_TICKS)  # each time, and busy seconds
        self._calm_ticks = _GRACE_TICKS
        self._stalled_at = inf  # unless a tick comes first
        self._heard_until = 0.0
        self._shed_sites: dict[
            str, tuple[float, int]
        ] = {}  # when each was first shed, and its ticks of grace

    def tick(self, now: float, busy_seconds: float, shed_sites: Iterable[str]) -> None:
        """`busy_seconds` and `shed_sites` are since the last tick. A stall counts as busy."""
        ticks, has_stalled = self._ticks, now > self._stalled_at
        gap = now - ticks[-1][0] if ticks else 0.0
        self.busy_seconds += gap if has_stalled else min(busy_seconds, gap)
        ticks.append((now, self.busy_seconds))
        is_strained = has_stalled or self._is_saturated()
        self._calm_ticks = 0 if is_strained else self._calm_ticks + 1
        # The grace is counted in ticks, so that no stall uses it up.
        self._heard_until = max(self._heard_until, ticks[0][0]) if self._calm_ticks < _GRACE_TICKS else now
        self._stalled_at = now + _STALL_SECONDS
        shed = {site: (since, left - 1) for site, (since, left) in self._shed_sites.items() if left > 1}
        for site in shed_sites:
            shed[site] = shed[site][0] if site in shed else now - gap, _GRACE_TICKS
        self._shed_sites = shed

    def lag_seconds(self, now: float, site_id: str | None = None) -> float:
        """The server may have missed what the site sent in this long before now. It is 0 unless strained."""
        is_strained = self._calm_ticks < _GRACE_TICKS or now > self._stalled_at
        heard_until = self._heard_until if is_strained else now
        if site_id is not None and (shed := self._shed_sites.get(site_id)):
            heard_until = min(heard_until, max(shed[0], self._ticks[0][0]))
        return now - heard_until

    def _is_saturated(self) -> bool:
        if len(self._ticks) <= _BUSY_TICKS:
            return False
        (began_at, busy_before), (now, busy) = self._ticks[-1 - _BUSY_TICKS], self._ticks[-1]
        return busy - busy_before > _SATURATED_SHARE * (now - began_at)
