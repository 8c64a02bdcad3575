"""Sets aside values that lie far from all the others, as one of them would move a mean or a slope."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from edgepick_simulator.calibration.toml_text import quoted
from edgepick_simulator.calibration.traffic import (
    LONGEST_SECONDS,
    NO_PLACE,
    SURCHARGES,
    THE_DEVICE,
    Array,
    Traffic,
)

_FEWEST = 10  # values, among which one can stand out
_TAIL = 0.02  # the largest share of values, at either end, that may be outliers
_FAR = 10.0  # times beyond the rest
_FAR_ACROSS_PLACES = 100.0  # as one machine may well be ten times slower than the others
_STATED = {
    "size_bits": "size",
    "result_bits": "result size",
    "deadline_seconds": "deadline",
    "importance": "importance",
    **dict.fromkeys(SURCHARGES, "surcharge"),
}
_MEASURED = {"run_seconds": "running time", "network_seconds": "network time", "delay_seconds": "delay"}


def set_aside_outliers(traffic: Traffic) -> None:
    """The task stays. An odd stated value becomes its kind's median, and an odd measurement is unknown."""
    units = _units(traffic)
    for name, kind in traffic.kinds.items():
        rows = traffic.tasks["kind"] == kind
        tasks = traffic.tasks[rows]
        for what, odd in _screen(tasks, units[kind, tasks["device"]]):
            if len(odd):
                count = f"{len(odd):,} tasks" if len(odd) > 1 else "1 task"
                traffic.caveats.append(
                    f"Set aside the {what} of {count} of kind {quoted(name)} as far from the rest, "
                    f"such as {odd[0]:.3g}."
                )
        traffic.tasks[rows] = tasks


def _screen(tasks: Array, units: Array) -> Iterator[tuple[str, Array]]:
    """Mends one kind's tasks, and yields the values that it took out."""

    def replace(column: str, odd: Array, usual: Array | float) -> Array:
        values = tasks[column][odd]
        tasks[column] = np.where(odd, usual, tasks[column])
        return values

    is_whole = tasks["sent_bits"] == tasks["size_bits"]
    for column, what in _STATED.items():
        yield what, replace(column, _side(tasks[column]) > 0, np.median(tasks[column]))
    tasks["sent_bits"][is_whole] = tasks["size_bits"][is_whole]
    first_pace = tasks["device_run_seconds"] / (tasks["cycles"] / units).clip(1e-30)
    odd = (tasks["device_run_seconds"] >= LONGEST_SECONDS) | (_side(first_pace, _FAR_ACROSS_PLACES) != 0)
    yield "running time on the device", replace("device_run_seconds", odd, np.nan)
    unix_times = {column: replace(column, tasks[column] >= LONGEST_SECONDS, np.nan) for column in _MEASURED}

    # Work that stands out along with its running time is a task of a rare size, and no mistake.
    work = (tasks["cycles"] / units).clip(1e-30)
    side = _side(work)
    odd = (side != 0) & (side != _side(tasks["run_seconds"]))
    yield "stated work", replace("cycles", odd, np.median(work) * units)

    pace = tasks["run_seconds"] / (tasks["cycles"] / units).clip(1e-30)
    odd_run = _side(pace, _FAR_ACROSS_PLACES) != 0
    for place in np.unique(tasks["place"]):
        here = tasks["place"] == place
        odd_run[here] |= _side(pace[here]) != 0
    odd_ones = {"run_seconds": odd_run, "network_seconds": _side(tasks["network_seconds"]) > 0}
    taken = {column: replace(column, odd, np.nan) for column, odd in odd_ones.items()}
    # A long delay may be real, so it still counts as a miss. Only no running time is worked out from it.
    odd = (_side(tasks["delay_seconds"]) > 0) & np.isnan(tasks["run_seconds"]) & (tasks["place"] != NO_PLACE)
    tasks["compute_wait_seconds"][odd], tasks["idle_edge"][odd] = np.nan, NO_PLACE
    taken["delay_seconds"] = tasks["delay_seconds"][odd]
    for column, what in _MEASURED.items():
        yield what, np.concatenate([unix_times[column], taken[column]])


def _side(values: Array, far: float = _FAR) -> Array:
    """1 for each value that is far above the rest, -1 for one far below, and otherwise 0."""
    usable = values > 0
    if usable.sum() < _FEWEST:
        return np.zeros(len(values), int)
    logs = np.log(np.where(usable, values, np.nan))
    ordered = np.sort(logs[usable])
    tail = int(np.ceil(_TAIL * len(ordered)))
    low, middle, high = ordered[[tail, len(ordered) // 2, -1 - tail]]
    # Where values spread widely, the fence is as far again, so that a heavy tail is kept.
    above = logs > high + max(np.log(far), high - middle)
    below = logs < low - max(np.log(far), middle - low)
    return above.astype(int) - below


def _units(traffic: Traffic) -> Array:
    """[kind, device]: a speed that it states, since each device may count cycles in a unit of its own."""
    at_edges, local = defaultdict(list), {}
    for (kind, device, place), hz in traffic.stated_hz.items():
        if place == THE_DEVICE:
            local[kind, device] = hz
        else:
            at_edges[kind, device].append(hz)
    units = np.full((len(traffic.kinds), len(traffic.devices)), np.nan)
    for pair, hz in (local | {pair: median(speeds) for pair, speeds in at_edges.items()}).items():
        units[pair] = hz
    for row in units:
        stated = ~np.isnan(row)
        row[~stated] = np.median(row[stated]) if stated.any() else 1.0
    return units
