"""Notices that something comes at a steady period."""

from math import inf

TOLERANCE = 0.2  # of the period
_STEADY_GAPS = 3
_MOST_STRAYS = 2  # gaps in a row, as one late task makes a long gap and then a short one
_LONGEST_STRAY = 4  # periods, after which the stream has stopped
_WINDOW = 16  # gaps, so that the means follow a drift
_SHORTEST_SECONDS = 0.002  # a thread cannot be woken within the tolerance of a shorter period


class Period:
    __slots__ = ("_came_at", "_gaps", "_strays", "jitter_seconds", "last_at", "seconds")

    def __init__(self) -> None:
        self._came_at, self.seconds, self._gaps, self._strays = -inf, 0.0, 0, 0
        self.last_at = -inf  # when the last one came, or was due if it strayed
        self.jitter_seconds = 0.0  # the mean distance of a gap from the period

    @property
    def is_steady(self) -> bool:
        return self._gaps >= _STEADY_GAPS and self.seconds >= _SHORTEST_SECONDS

    def add(self, now: float) -> None:
        gap, self._came_at = now - self._came_at, now
        error = gap - self.seconds
        if abs(error) <= TOLERANCE * self.seconds:
            self._gaps = min(self._gaps + 1, _WINDOW)
            self.seconds += error / self._gaps
            self.jitter_seconds += (abs(error) - self.jitter_seconds) / max(self._gaps - 1, 1)
        elif self.is_steady and self._strays < _MOST_STRAYS and gap < _LONGEST_STRAY * self.seconds:
            self._strays += 1
            self.last_at += round((now - self.last_at) / self.seconds) * self.seconds
            return
        elif gap < inf:
            self.seconds, self.jitter_seconds, self._gaps = gap, 0.0, 1
        self.last_at, self._strays = now, 0
