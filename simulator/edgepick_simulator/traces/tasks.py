"""From a trace file to its tasks."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.schema import MAX_KINDS
from edgepick_simulator.traces.names import read_names
from edgepick_simulator.traces.quantities import read_quantities
from edgepick_simulator.traces.resolution import coarse_nanoseconds
from edgepick_simulator.traces.spec import NameColumn, NumberColumn, TraceSpec
from edgepick_simulator.traces.table import LeftOut, Table, open_table
from edgepick_simulator.traces.times import read_nanoseconds

MAX_DEVICES = 1_000_000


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
    run_seconds: NDArray[np.float64] | None = None
    kind: NDArray[np.int32] | None = None  # index into kind_names
    kind_names: list[str] = field(default_factory=list)
    is_tied: NDArray[np.bool_] | None = None  # shares a coarse stamp, and so is to be spread
    spread_seconds: float = 0.0  # the stamps' resolution, after speedup
    left_out: LeftOut = field(default_factory=LeftOut)  # of the whole file

    @property
    def end_seconds(self) -> float:
        """No task arrives later."""
        is_spread = self.is_tied is not None and self.is_tied[-1]
        return float(self.seconds[-1]) + (self.spread_seconds if is_spread else 0.0)

    def only(self, chosen: NDArray[np.bool_]) -> "TaskTrace":
        columns: dict[str, Any] = {
            key: one[chosen] for key, one in vars(self).items() if isinstance(one, np.ndarray)
        }
        return replace(self, **columns)


def read_tasks(spec: TraceSpec, folder: Path) -> TaskTrace:
    """Read the trace at `folder / spec.path`. Rows outside the window are checked too."""
    with open_table(spec, folder) as table:
        rows, seconds, spread_seconds = _arrivals(table, spec)

        def quantities(key: str, column: NumberColumn | None) -> NDArray[np.float64] | None:
            return read_quantities(table, key, column, spec.decimal)[rows] if column else None

        def names(
            key: str, column: NameColumn | None, limit: int
        ) -> tuple[NDArray[np.int32] | None, list[str]]:
            if not column:
                return None, []
            indices, found = read_names(table, key, column.pattern, limit)
            return indices[rows], found

        device, device_names = names("device", spec.device, MAX_DEVICES)
        kind, kind_names = names("kind", spec.kind, MAX_KINDS)
        return TaskTrace(
            seconds=seconds,
            size_bits=quantities("size", spec.size),
            cycles=quantities("cycles", spec.cycles),
            cycles_per_bit=quantities("cycles_per_bit", spec.cycles_per_bit),
            deadline_seconds=quantities("deadline", spec.deadline),
            result_bits=quantities("result", spec.result),
            device=device,
            device_names=device_names,
            run_seconds=quantities("run_time", spec.run_time),
            kind=kind,
            kind_names=kind_names,
            is_tied=_tied(seconds) if spread_seconds else None,
            spread_seconds=spread_seconds,
            left_out=table.left_out,
        )


def _tied(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    repeats = seconds[1:] == seconds[:-1]
    return np.append(repeats, False) | np.append(False, repeats)


def _arrivals(table: Table, spec: TraceSpec) -> tuple[NDArray[np.int32], NDArray[np.float64], float]:
    """The rows in the window, in order of arrival, their seconds, and the seconds to spread ties over."""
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
    spreads = spec.spread and _tied(ticks[window]).any()
    resolution = coarse_nanoseconds(table, spec.time, ticks) if spreads else 0
    per_second *= spec.speedup
    return rows[window], (ticks[window] - start) / per_second, resolution / per_second
