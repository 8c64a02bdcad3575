"""The model's rounding. A tick is a slot where time is slotted, and a second where it is continuous."""

import numpy as np

from edgepick_policy.jit.compiled import compiled, entry_point

TOLERANCE = 1e-9
DIVISION_ERROR = 1e-15  # as a share of the result, so the allowance for it grows with the time
NEGLIGIBLE = 1e-6  # a share of some work that is only rounding
SECONDS_IN_AN_HOUR = 3600.0
FOREVER = 1e15  # durations are cut to this, so that sums of them stay finite


@compiled
def rounded_up(ticks: float, slotted: bool) -> float:
    return np.ceil(ticks - TOLERANCE) if slotted else ticks


@compiled
def service_time(ticks: float, slotted: bool) -> float:
    """How long work holds a queue. Even an empty task takes its slot."""
    return max(1.0, np.ceil(ticks - TOLERANCE)) if slotted else ticks


@entry_point
def deadline_ticks(deadline_seconds: float, slot_seconds: float) -> float:
    return np.floor(deadline_seconds / slot_seconds + TOLERANCE) if slot_seconds > 0 else deadline_seconds


@compiled
def return_delay_seconds(
    round_trip_seconds: float, result_bits: float, downlink_bits_per_second: float
) -> float:
    return round_trip_seconds + (result_bits / downlink_bits_per_second if result_bits > 0 else 0.0)
