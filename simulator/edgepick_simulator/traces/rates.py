"""From a trace of an uplink, a Mahimahi file or a table, to the steps of its rate."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import record
from edgepick_simulator.scenario.spans import LARGEST
from edgepick_simulator.traces.quantities import read_quantities
from edgepick_simulator.traces.spec import UplinkTrace
from edgepick_simulator.traces.table import Table, open_table
from edgepick_simulator.traces.times import read_nanoseconds

KEY = "uplink_trace"
PACKET_BITS = 1500 * 8
GAP_SPACINGS = 1.5  # rows further apart than this many usual spacings have missing samples between them
SHORTEST_SECONDS, LONGEST_SECONDS = 1e-6, 1e10
# A rate holds until the next step. A closing step gives the length of one lap, and its bits.
STEP = record(start_seconds=float, bits_per_second=float, bits_before=float)

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class RateTrace:
    steps: NDArray[np.void]
    rows: int
    span_seconds: float  # from the first row to the last
    longest_gap_seconds: float  # between two rows

    @property
    def period_seconds(self) -> float:
        return float(self.steps["start_seconds"][-1])

    @property
    def mean_bits_per_second(self) -> float:
        return float(self.steps["bits_before"][-1]) / self.period_seconds

    @property
    def outage_seconds(self) -> float:
        return float(np.diff(self.steps["start_seconds"])[self.steps["bits_per_second"][:-1] == 0].sum())


def read_rates(spec: UplinkTrace, folder: Path) -> RateTrace:
    path = folder / spec.path
    if spec.time and spec.rate:
        with open_table(path, {"time": spec.time.column, "rate": spec.rate.column}, KEY) as table:
            seconds = read_nanoseconds(table, spec.time, spec.decimal) / 1e9 * spec.time.scale
            rates = read_quantities(table, "rate", spec.rate.factor, spec.decimal)
            if rates.max() > LARGEST:
                raise table.mistake("rate", int(rates.argmax()), "is too large")
        bounds, rates = _steps_of_samples(seconds, rates, spec.gap_seconds)
    else:
        with open_table(path, {"path": "milliseconds"}, KEY, has_header=False) as table:
            milliseconds = _read_mahimahi(table)
        seconds = milliseconds / 1e3
        bounds, rates = _steps_of_packets(milliseconds, spec.step_ms)
    if not SHORTEST_SECONDS <= bounds[-1] <= LONGEST_SECONDS:
        raise UserError(
            f"{path}: the trace lasts {bounds[-1]:g} s, and the limits are {SHORTEST_SECONDS:g} and "
            f"{LONGEST_SECONDS:g}: check the unit of its times"
        )
    steps = np.zeros(len(bounds), STEP)
    steps["start_seconds"], steps["bits_per_second"][:-1] = bounds, rates
    steps["bits_before"][1:] = np.cumsum(rates * np.diff(bounds))
    if steps["bits_before"][-1] == 0:
        raise UserError(f"{path}: every rate is 0 ({KEY}.rate): for no link at all, write uplink_mbps = 0")
    longest_gap = np.diff(np.sort(seconds)).max(initial=0)
    return RateTrace(steps, len(seconds), float(np.ptp(seconds)), float(longest_gap))


def _read_mahimahi(table: Table) -> Floats:
    if (row := table.first(r"NOT regexp_full_match(path, '\d{1,13}')")) is not None:
        problem = f"is not a Mahimahi time, in whole milliseconds: for a table, set {KEY}.time and {KEY}.rate"
        raise table.mistake("path", row, problem)
    milliseconds = table.array("SELECT path::DOUBLE FROM cells")
    if (back := np.diff(milliseconds) < 0).any():
        raise table.mistake("path", int(back.argmax()) + 1, "is earlier than the line before")
    if milliseconds[-1] == 0:
        raise table.mistake("path", len(milliseconds) - 1, "is the trace's length, which must be above 0")
    return milliseconds


def _steps_of_packets(milliseconds: Floats, step_ms: int) -> tuple[Floats, Floats]:
    """The bounds of the steps, and their rates. A run of empty steps is one, and the last takes the rest."""
    period = milliseconds[-1]
    count = max(period // step_ms, 1)
    # A packet is sent in the millisecond that ends at its time, so one at 0 belongs to the end of the lap.
    busy, packets = np.unique(
        np.minimum((milliseconds - 1) % period // step_ms, count - 1), return_counts=True
    )
    firsts = np.union1d(busy, np.append(busy + 1, 0))[:-1]
    bits = np.zeros(len(firsts))
    bits[firsts.searchsorted(busy)] = packets * PACKET_BITS
    bounds = np.append(firsts * step_ms, period)
    return bounds / 1e3, bits * 1e3 / np.diff(bounds)


def _steps_of_samples(seconds: Floats, rates: Floats, gap_seconds: float | None) -> tuple[Floats, Floats]:
    """The bounds of the steps, and their rates. Rows with the same time are averaged."""
    starts, step = np.unique(seconds, return_inverse=True)
    rates = np.bincount(step, rates) / np.bincount(step)
    spacings = np.diff(starts)
    usual = float(np.quantile(spacings, 0.5, method="lower")) if len(spacings) else 1.0
    bounds = np.append(starts, starts[-1] + usual)
    # Holding a zero through a gap would make an outage of missing samples, so the rate before it returns.
    longest = gap_seconds or GAP_SPACINGS * usual
    cut = np.flatnonzero((rates[:-1] == 0) & (spacings > longest))
    if len(working := np.flatnonzero(rates)):
        bounds = np.insert(bounds, cut + 1, starts[cut] + min(usual, longest))
        rates = np.insert(rates, cut + 1, rates[working[working.searchsorted(cut) - 1]])
    return bounds, rates
