"""Uplinks that follow a trace of rates, over and over. Times are in seconds of the episode."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.time import TOLERANCE


@compiled
def _last_at_most(values: Array, sender: Record, limit: float) -> int:
    """Among the sender's steps, by binary search."""
    low, high = sender.first_step, sender.closing_step
    while high - low > 1:
        middle = (low + high) // 2
        if values[middle] <= limit:
            low = middle
        else:
            high = middle
    return low


@compiled
def _locate(steps: Array, sender: Record, seconds: float) -> tuple[float, int, float]:
    """The whole laps of the trace so far, the present step, and the seconds since that began."""
    period, position = steps[sender.closing_step].start_seconds, seconds + sender.offset_seconds
    laps = np.floor((position + TOLERANCE) / period)
    position -= laps * period
    step = _last_at_most(steps["start_seconds"], sender, position + TOLERANCE)
    return laps, step, max(0.0, position - steps[step].start_seconds)


@compiled
def traced_rate(steps: Array, sender: Record, seconds: float) -> float:
    return steps[_locate(steps, sender, seconds)[1]].bits_per_second


@compiled
def peak_traced_rate(steps: Array, sender: Record, start: float, end: float) -> float:
    first_lap, first, _ = _locate(steps, sender, start)
    last_lap, last, _ = _locate(steps, sender, end)
    lap, peak = sender.closing_step - sender.first_step, 0.0
    for ahead in range(int(min(lap, (last_lap - first_lap) * lap + last - first + 1))):
        peak = max(peak, steps[sender.first_step + (first - sender.first_step + ahead) % lap].bits_per_second)
    return peak


@compiled
def bits_between(steps: Array, sender: Record, start: float, end: float) -> float:
    first_lap, first, before = _locate(steps, sender, start)
    last_lap, last, into = _locate(steps, sender, end)
    bits = (last_lap - first_lap) * steps[sender.closing_step].bits_before
    bits += steps[last].bits_before - steps[first].bits_before
    return max(0.0, bits + into * steps[last].bits_per_second - before * steps[first].bits_per_second)


@compiled
def seconds_to_send(steps: Array, sender: Record, bits: float, start: float) -> float:
    if bits == 0:
        return 0.0
    _, first, before = _locate(steps, sender, start)
    lap = steps[sender.closing_step]
    goal = steps[first].bits_before + before * steps[first].bits_per_second + bits
    # An upload that just fits before an outage must not wait it out for a rounding error.
    slack = min(bits / 2, TOLERANCE * bits + 1e-15 * goal)
    laps, rest = divmod(goal - slack, lap.bits_before)
    last = steps[_last_at_most(steps["bits_before"], sender, rest)]  # never an outage, which adds no bits
    seconds = laps * lap.start_seconds + last.start_seconds - steps[first].start_seconds - before
    return max(0.0, seconds + (goal - laps * lap.bits_before - last.bits_before) / last.bits_per_second)
