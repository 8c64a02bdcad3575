"""From a trace of associations to the moves of devices between access points."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.schema import MAX_ACCESS_POINTS, MAX_DEVICES
from edgepick_simulator.traces.names import read_names
from edgepick_simulator.traces.rates import LONGEST_SECONDS
from edgepick_simulator.traces.spec import RoamingTrace
from edgepick_simulator.traces.table import LeftOut, open_table
from edgepick_simulator.traces.times import read_nanoseconds


@dataclass(frozen=True, eq=False)
class MoveTrace:
    """Device by device, in order of time. Each one's first entry is at 0, and says where it starts."""

    seconds: NDArray[np.float64]
    device: NDArray[np.int32]  # index into device_names
    access_point: NDArray[np.int32]  # index into access_point_names
    device_names: list[str]
    access_point_names: list[str]
    left_out: LeftOut

    @property
    def moves(self) -> int:
        return len(self.seconds) - len(self.device_names)


def read_moves(spec: RoamingTrace, folder: Path) -> MoveTrace:
    with open_table(spec, folder, "roaming.trace") as table:
        nanoseconds = read_nanoseconds(table, spec.time, spec.decimal)
        device, device_names = read_names(table, "device", spec.device.pattern, MAX_DEVICES)
        point, point_names = read_names(table, "access_point", spec.access_point.pattern, MAX_ACCESS_POINTS)
    if not float(nanoseconds.max()) / 1e9 * spec.time.scale / spec.speedup <= LONGEST_SECONDS:
        raise UserError(
            f"{table.path}: the trace lasts over {LONGEST_SECONDS:g} s: check the unit of its times"
        )
    rows = np.lexsort((nanoseconds, device))
    seconds = (nanoseconds / 1e9 * spec.time.scale - spec.from_seconds).clip(0) / spec.speedup

    def differs(*columns: NDArray[np.generic]) -> NDArray[np.bool_]:
        return np.any([column[rows][1:] != column[rows][:-1] for column in columns], axis=0)

    rows = rows[np.r_[differs(device, seconds), True]]  # of those at one time, the last holds
    rows = rows[np.r_[True, differs(device, point)]]
    seconds = seconds[rows] * np.r_[False, ~differs(device)]
    return MoveTrace(seconds, device[rows], point[rows], device_names, point_names, table.left_out)
