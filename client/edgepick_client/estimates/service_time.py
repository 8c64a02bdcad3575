"""How long a unit of work takes in one place."""

from collections import deque
from statistics import median_low

_WINDOW = 9  # samples: four strays do not move the median, and five show a real change


class ServiceTime:
    """Seconds for a unit of work: the median of recent samples, so that a stray one does not move it."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        self._samples: deque[float] = deque(maxlen=_WINDOW)

    def add(self, seconds: float) -> None:
        self._samples.append(seconds)
        self.seconds = median_low(self._samples)

    def forget(self) -> None:
        """The next sample stands alone."""
        self._samples.clear()
