"""An access point, whose devices take equal turns: each that is sending gets 1 / Σ(1 / rate) bits a second.

A booking's work is its upload's time with the air to itself. Each device sends one task at a time.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.time import service_time


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    round_time, first_leaves = 0.0, np.inf
    for booking in present:
        if not booking.behind:
            round_time += booking.count * booking.bit_time
    for booking in present:
        booking.speed, booking.ends = 0.0, np.inf
        if not booking.behind:
            booking.speed = booking.bit_time / round_time
            booking.ends = queue.now + service_time(booking.work / booking.speed, queue.slotted)
        booking.leaves = min(booking.ends, booking.stops)
        first_leaves = min(first_leaves, booking.leaves)
    return first_leaves
