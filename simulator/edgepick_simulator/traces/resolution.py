"""How coarse a trace's stamps are. Rows that share a coarse stamp did not arrive at the same instant."""

import re

import numpy as np
from numpy.typing import NDArray

from edgepick_simulator.traces.spec import NANOSECONDS_PER_UNIT, TimeColumn
from edgepick_simulator.traces.table import Table
from edgepick_simulator.traces.times import has_date_times

_SECOND, _MINUTE = NANOSECONDS_PER_UNIT["s"], NANOSECONDS_PER_UNIT["min"]
_STEPS = (1440 * _MINUTE, 60 * _MINUTE, _MINUTE, *(10**power for power in range(9, -1, -1)))
FINE_SECONDS = 1e-3
# Stamps that are rounder than their spelling needs count as coarse, if that is so unlikely and of so many.
CHANCE, FEWEST_STAMPS = 1e-9, 5


def coarse_nanoseconds(table: Table, time: TimeColumn, ticks: NDArray[np.float64]) -> int:
    """The stamps' resolution, or 0 if it is fine. `ticks` are in order, and count from the earliest."""
    unit = 1 if has_date_times(table, time) else NANOSECONDS_PER_UNIT[time.unit or "ns"]
    (earliest,) = table.array("SELECT min(instant)::VARCHAR FROM instants")
    whole, _, fraction = earliest.partition(".")
    origin = int(whole + fraction) * unit // 10 ** len(fraction)
    stamps = int(np.count_nonzero(ticks[1:] != ticks[:-1])) + 1
    written = _as_written(table, time)
    for step in _STEPS:
        if step * time.scale <= FINE_SECONDS * _SECOND:
            break
        # A zone's offset moves the start of an hour, but not of a minute. A sample rules most steps out.
        is_telling = step <= written or (
            stamps >= FEWEST_STAMPS and (written / step) ** (stamps - 1) < CHANCE
        )
        fits = is_telling and origin % min(step, _MINUTE) == 0
        if fits and not any((part % step).any() for part in (ticks[:: len(ticks) // 1000 + 1], ticks)):
            return step
    return 0


def _as_written(table: Table, time: TimeColumn) -> float:
    """What the last digit of the first stamp is worth."""
    text = table.cell("time", 0)
    if not has_date_times(table, time):
        digits = re.search(r"[.,](\d*)$", text)
        return float(NANOSECONDS_PER_UNIT[time.unit or "ns"] / 10 ** len(digits[1] if digits else ""))
    if digits := re.search(r":\d\d[.,](\d+)", text):
        return float(_SECOND / 10 ** len(digits[1]))
    has_seconds = re.search("%-?[STXc]", time.format) if time.format else re.search(r"\d:\d\d:\d", text)
    return _SECOND if has_seconds else _MINUTE
