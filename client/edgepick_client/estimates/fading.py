"""A measurement that counts for less as it ages."""

from math import exp, inf

_NEW_SHARE = 0.5  # of a sample that follows another at once


class Fading:
    """A moving average that returns to a prior, so that a place that looked bad is used again."""

    __slots__ = ("_at", "_decay_seconds", "_value")

    def __init__(self, decay_seconds: float) -> None:
        self._decay_seconds, self._value, self._at = decay_seconds, 0.0, -inf

    def add(self, sample: float, now: float) -> None:
        self._value = sample + (1 - _NEW_SHARE) * (self.read(sample, now) - sample)
        self._at = now

    def read(self, prior: float, now: float) -> float:
        return prior + (self._value - prior) * exp(min(0.0, self._at - now) / self._decay_seconds)
