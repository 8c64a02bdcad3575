"""From a trace file to its tasks."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.devices import read_devices
from edgepick_simulator.traces.quantities import read_quantities
from edgepick_simulator.traces.spec import Column, NumberColumn, TraceSpec
from edgepick_simulator.traces.table import Table, open_table
from edgepick_simulator.traces.times import read_nanoseconds


@dataclass(frozen=True, eq=False)
class TaskTrace:
    """The tasks in order of arrival. An array is None where the trace has no column for it."""

    seconds: NDArray[np.float64]  # from the start of the window, after speedup
    size_bits: NDArray[np.float64] | None
    cycles: NDArray[np.float64] | None
    cycles_per_bit: NDArray[np.float64] | None
    deadline_seconds: NDArray[np.float64] | None
    result_bits: NDArray[np.float64] | None
    device: NDArray[np.int32] | None  # index into device_names
    device_names: list[str]  # of the whole file, so that all its windows agree


def read_tasks(spec: TraceSpec, folder: Path) -> TaskTrace:
    """Read the trace at `folder / spec.path`. Rows outside the window are checked too."""
    columns = {key: value.column for key, value in spec if isinstance(value, Column)}
    with open_table(folder / spec.path, columns) as table:
        rows, seconds = _arrivals(table, spec)

        def quantities(key: str, column: NumberColumn | None) -> NDArray[np.float64] | None:
            return read_quantities(table, key, column.factor, spec.decimal)[rows] if column else None

        device, device_names = None, list[str]()
        if spec.device:
            device, device_names = read_devices(table)
            device = device[rows]
        return TaskTrace(
            seconds=seconds,
            size_bits=quantities("size", spec.size),
            cycles=quantities("cycles", spec.cycles),
            cycles_per_bit=quantities("cycles_per_bit", spec.cycles_per_bit),
            deadline_seconds=quantities("deadline", spec.deadline),
            result_bits=quantities("result", spec.result),
            device=device,
            device_names=device_names,
        )


def _arrivals(table: Table, spec: TraceSpec) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The rows in the window, in order of arrival, and their seconds."""
    # Counted in whole nanoseconds, so that a row exactly on a window's edge falls on the right side.
    window_seconds = spec.from_seconds, spec.until_seconds or math.inf
    ticks = read_nanoseconds(table, spec.time, spec.decimal, window_seconds)
    per_second = 1e9 / spec.time.scale
    span_seconds = float(ticks.max()) * spec.time.scale / 1e9
    if not math.isfinite(span_seconds / spec.speedup):
        raise UserError(f"{table.path}: the times overflow: check trace.speedup and trace.time.scale")
    rows = np.argsort(ticks, kind="stable").astype(np.int32)
    ticks = ticks[rows]
    start, end = np.rint([seconds * per_second for seconds in window_seconds])
    window = slice(*np.searchsorted(ticks, [start, end]))
    if window.start == window.stop:
        raise UserError(
            f"{table.path}: no row lies between trace.from_seconds and trace.until_seconds: "
            f"they count from the earliest row, and the last is at {span_seconds:.9g} s"
        )
    return rows[window], (ticks[window] - start) / (per_second * spec.speedup)
