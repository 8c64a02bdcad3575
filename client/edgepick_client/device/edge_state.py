"""What a device has seen of one edge, whatever the kind of task."""

from math import exp

from edgepick_client.estimates.link import Link
from edgepick_client.values import Edge

# An edge that fails is left out: briefly after a blip, and never so long that a mended one stands idle.
_FIRST_EJECTION_SECONDS, _LONGEST_EJECTION_SECONDS = 1.0, 16.0
_QUEUE_DECAY_SECONDS = 2.0  # a wait seen longer ago says little of the queue now


class EdgeState:
    def __init__(self, edge: Edge) -> None:
        self.link = Link(edge)
        self.ejected_until = 0.0  # after a failure
        self._ejection_seconds = 0.0
        self._queue_seconds = self._queue_seen_at = 0.0

    def failed(self, now: float) -> None:
        if now >= self.ejected_until:  # tasks that fail together count once
            self._ejection_seconds = min(
                max(2 * self._ejection_seconds, _FIRST_EJECTION_SECONDS), _LONGEST_EJECTION_SECONDS
            )
            self.ejected_until = now + self._ejection_seconds

    def answered(self, queue_seconds: float, now: float) -> None:
        self._ejection_seconds = 0.0
        self._queue_seconds, self._queue_seen_at = queue_seconds, now

    def queue_seconds(self, now: float) -> float:
        """The last wait seen there, fading, so that the fallback comes back to an edge that it left."""
        return self._queue_seconds * exp((self._queue_seen_at - now) / _QUEUE_DECAY_SECONDS)
