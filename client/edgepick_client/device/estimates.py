"""Running times and link rates, learned from a few recent samples."""

from bisect import bisect_left
from collections import deque
from statistics import median_low

from edgepick_client.values import Edge

_SURPRISE = 1.3  # an estimate that moves by this factor has not settled
_MOST_AGREEMENT = 7
_PACKET_BITS = 12_000  # less than this says nothing of a link's rate
_UNKNOWN_BITS_PER_SECOND = 1e9  # an unknown link is taken to be free, so its time counts as the edge's


class Pace:
    """Seconds for a unit of work: the median of recent samples, so that a stray one does not move it."""

    def __init__(self, hint: float | None = None) -> None:
        self.seconds = hint
        self.agreement = 0 if hint is None else _MOST_AGREEMENT  # samples in a row that bore it out
        self._samples: deque[float] = deque(maxlen=9)

    def add(self, seconds: float, *, includes_waits: bool = False) -> None:
        """Waiting only ever adds, so of samples that include it the quickest is the truest."""
        self._samples.append(seconds)
        before, self.seconds = self.seconds, (min if includes_waits else median_low)(self._samples)
        settled = before is not None and before / _SURPRISE <= self.seconds <= before * _SURPRISE
        self.agreement = min(self.agreement + 1, _MOST_AGREEMENT) if settled else 0

    def forget(self) -> None:
        self._samples.clear()


class Link:
    """Network seconds, there and back, as a round trip plus bits over one rate."""

    def __init__(self, edge: Edge) -> None:
        self.bits_per_second = edge.uplink_bits_per_second or _UNKNOWN_BITS_PER_SECOND
        self.round_trip_seconds = edge.round_trip_seconds
        self._samples: deque[tuple[float, float]] = deque(maxlen=16)

    def seconds(self, bits: float) -> float:
        return self.round_trip_seconds + bits / self.bits_per_second

    def add(self, bits: float, seconds: float) -> None:
        self._samples.append((bits, max(seconds, 1e-6)))
        by_size = sorted(self._samples)
        sizes, times = zip(*by_size, strict=True)
        sizable = by_size[bisect_left(sizes, _PACKET_BITS) :]
        if not sizable:
            self.round_trip_seconds = median_low(times)
            return
        round_trip = self.round_trip_seconds
        if third := len(by_size) // 3:
            # A line through the medians of the outer thirds, which stray samples barely move.
            small, large = sizes[(third - 1) // 2], sizes[(third - 1) // 2 - third]
            if large > 1.5 * small:
                quick, slow = median_low(times[:third]), median_low(times[-third:])
                round_trip = max(0.0, quick - small * (slow - quick) / (large - small))
        self.round_trip_seconds = round_trip = min(round_trip, 0.9 * median_low(times))
        self.bits_per_second = 1 / median_low([max(t - round_trip, 0.05 * t) / size for size, t in sizable])

    def forget(self) -> None:
        self._samples.clear()
