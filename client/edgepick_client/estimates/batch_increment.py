"""What each further task adds to a batch's time, as a share of its time alone."""

from collections import deque
from statistics import median

_LEAST_SIZE_RATIO = 1.5  # closer sizes differ in time by little more than noise
_UNPAIRED = 8  # batches that wait for one of another size
_LEAST_PAIRS, _WINDOW = 3, 15  # so that a cold first run does not set it


class BatchIncrement:
    """The median over pairs of recent batches of unlike sizes.

    A line through all batches would take a change of speed for a change of increment, and would be lost in
    overload, when every batch is full.
    """

    def __init__(self) -> None:
        self.share: float | None = None
        self._unpaired: deque[tuple[float, float]] = deque(maxlen=_UNPAIRED)
        self._shares: deque[float] = deque(maxlen=_WINDOW)

    def add(self, size: float, seconds: float) -> None:
        """`size` is the batch's work over its longest task's, and `seconds` are for a unit of the latter."""
        for other in reversed(self._unpaired):
            small, large = sorted([other, (size, seconds)])
            if large[0] >= _LEAST_SIZE_RATIO * small[0]:
                self._unpaired.remove(other)
                self._shares.append(_share(*small, *large))
                if len(self._shares) >= _LEAST_PAIRS:
                    self.share = median(self._shares)
                return
        self._unpaired.append((size, seconds))


def _share(small: float, small_seconds: float, large: float, large_seconds: float) -> float:
    """Solves seconds = alone * (1 + share * (size - 1)) for both, within 0 to 1."""
    if large_seconds <= small_seconds:
        return 0.0
    slope = (large_seconds - small_seconds) / (large - small)
    return slope / max(small_seconds - slope * (small - 1), slope)
