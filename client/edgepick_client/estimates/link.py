"""The round trip and the rate of a device's link to an edge."""

from bisect import bisect_left
from collections import deque
from statistics import median_low

from edgepick_client.values import Edge

_WINDOW = 16  # samples: each outer third then has five, enough for a median
_PACKET_BITS = 12_000  # less than this says nothing of a link's rate
_UNKNOWN_BITS_PER_SECOND = 1e9  # an unknown link is taken to be free, so its time counts as the edge's
_SHORTEST_SECONDS = 1e-6  # keeps the rate finite
_LEAST_SIZE_RATIO = 1.5  # a line through sizes that are closer than this is mostly noise
# Both leave the transfer some of the time, or its rate would be infinite or negative.
_MOST_ROUND_TRIP_SHARE = 0.9  # of the median sample
_LEAST_TRANSFER_SHARE = 0.05  # of each sample


class Link:
    """Network seconds, there and back, as a round trip plus bits over one rate."""

    def __init__(self, edge: Edge) -> None:
        self.bits_per_second = edge.uplink_bits_per_second or _UNKNOWN_BITS_PER_SECOND
        self.round_trip_seconds = edge.round_trip_seconds
        self._samples: deque[tuple[float, float]] = deque(maxlen=_WINDOW)

    def seconds(self, bits: float) -> float:
        return self.round_trip_seconds + bits / self.bits_per_second

    def add(self, bits: float, seconds: float) -> None:
        self._samples.append((bits, max(seconds, _SHORTEST_SECONDS)))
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
            if large > _LEAST_SIZE_RATIO * small:
                quick, slow = median_low(times[:third]), median_low(times[-third:])
                round_trip = max(0.0, quick - small * (slow - quick) / (large - small))
        self.round_trip_seconds = round_trip = min(round_trip, _MOST_ROUND_TRIP_SHARE * median_low(times))
        seconds_per_bit = [max(t - round_trip, _LEAST_TRANSFER_SHARE * t) / size for size, t in sizable]
        self.bits_per_second = 1 / median_low(seconds_per_bit)

    def forget(self) -> None:
        self._samples.clear()
