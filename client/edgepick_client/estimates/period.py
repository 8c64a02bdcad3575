"""Notices that something comes at a steady period."""

from math import inf

TOLERANCE = 0.2  # of the period
_STEADY_GAPS = 3
_WINDOW = 16  # gaps, so that the means follow a drift
_SHORTEST_SECONDS = 0.002  # a thread cannot be woken within the tolerance of a shorter period


class Period:
    __slots__ = ("_gaps", "jitter_seconds", "last_at", "seconds")

    def __init__(self) -> None:
        self.last_at, self.seconds, self._gaps = -inf, 0.0, 0
        self.jitter_seconds = 0.0  # the mean distance of a gap from the period

    @property
    def is_steady(self) -> bool:
        return self._gaps >= _STEADY_GAPS and self.seconds >= _SHORTEST_SECONDS

    def add(self, now: float) -> None:
        gap, self.last_at = now - self.last_at, now
        error = gap - self.seconds
        if abs(error) <= TOLERANCE * self.seconds:
            self._gaps = min(self._gaps + 1, _WINDOW)
            self.seconds += error / self._gaps
            self.jitter_seconds += (abs(error) - self.jitter_seconds) / max(self._gaps - 1, 1)
        elif gap < inf:
            self.seconds, self.jitter_seconds, self._gaps = gap, 0.0, 1
