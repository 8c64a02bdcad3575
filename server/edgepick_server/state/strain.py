"""Knows when the server itself was stalled or saturated, so that no edge is blamed for what went unheard."""

from collections import deque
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

    def tick(self, now: float, busy_seconds: float, has_shed: bool) -> None:
        """`busy_seconds` and `has_shed` are since the last tick. A stall counts as busy."""
        ticks, has_stalled = self._ticks, now > self._stalled_at
        gap = now - ticks[-1][0] if ticks else 0.0
        self.busy_seconds += gap if has_stalled else min(busy_seconds, gap)
        ticks.append((now, self.busy_seconds))
        is_strained = has_stalled or has_shed or self._is_saturated()
        self._calm_ticks = 0 if is_strained else self._calm_ticks + 1
        # The grace is counted in ticks, so that no stall uses it up.
        self._heard_until = max(self._heard_until, ticks[0][0]) if self._calm_ticks < _GRACE_TICKS else now
        self._stalled_at = now + _STALL_SECONDS

    def lag_seconds(self, now: float) -> float:
        """The server may have missed what was sent in this long before now. It is 0 unless under strain."""
        is_strained = self._calm_ticks < _GRACE_TICKS or now > self._stalled_at
        return now - self._heard_until if is_strained else 0.0

    def _is_saturated(self) -> bool:
        if len(self._ticks) <= _BUSY_TICKS:
            return False
        (began_at, busy_before), (now, busy) = self._ticks[-1 - _BUSY_TICKS], self._ticks[-1]
        return busy - busy_before > _SATURATED_SHARE * (now - began_at)
