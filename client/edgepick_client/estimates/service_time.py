"""How long a unit of work takes in one place."""

from collections import deque
from statistics import median_low

_WINDOW = 9  # samples: four strays do not move the median, and five show a real change
_UNSETTLED_FACTOR = 1.3  # an estimate that moves by more than this has not settled
MOST_AGREEMENT = 7  # each doubles the gap between trials, which must not grow for ever


class ServiceTime:
    """Seconds for a unit of work: the median of recent samples, so that a stray one does not move it."""

    def __init__(self, hint: float | None = None) -> None:
        self.seconds = hint
        self.agreement = 0 if hint is None else MOST_AGREEMENT  # samples in a row that bore it out
        self._samples: deque[float] = deque(maxlen=_WINDOW)

    def add(self, seconds: float, *, includes_waits: bool = False) -> None:
        """Waiting only ever adds, so of samples that include it the quickest is the truest."""
        self._samples.append(seconds)
        before, self.seconds = self.seconds, (min if includes_waits else median_low)(self._samples)
        settled = (
            before is not None and before / _UNSETTLED_FACTOR <= self.seconds <= before * _UNSETTLED_FACTOR
        )
        self.agreement = min(self.agreement + 1, MOST_AGREEMENT) if settled else 0

    def forget(self) -> None:
        self._samples.clear()
