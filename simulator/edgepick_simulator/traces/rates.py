"""From a trace of an uplink, a table or a file of Mahimahi or iperf3, to the steps of its rate."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import record
from edgepick_simulator.scenario.spans import LARGEST
from edgepick_simulator.traces.formats import detect_format
from edgepick_simulator.traces.quantities import read_quantities
from edgepick_simulator.traces.spec import Column, DurationColumn, RateColumn, UplinkTrace
from edgepick_simulator.traces.table import LeftOut, Table, open_table
from edgepick_simulator.traces.times import read_nanoseconds

KEY = "uplink_trace"
PACKET_BITS = 1500 * 8
GAP_SPACINGS = 1.5  # rows further apart than this many usual spacings have missing samples between them
SHORTEST_SECONDS, LONGEST_SECONDS = 1e-6, 1e10
UNIX_MILLISECONDS = 1e12, 4e12  # the years 2001 to 2096
LATE_START_MS = (
    60_000  # a Mahimahi file that is silent for longer, and for most of its lap, counts from elsewhere
)
IPERF3_KEYS = {
    "format": "iperf3",
    "duration": DurationColumn(column="seconds", unit="s"),
    "rate": RateColumn(column="bits_per_second", unit="bps"),
    "where": {"omitted": (False,)},
}
# A rate holds until the next step. A closing step gives the length of one lap, and its bits.
STEP = record(start_seconds=float, bits_per_second=float, bits_before=float)

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class RateTrace:
    steps: NDArray[np.void]
    rows: int
    span_seconds: float  # from the first row to the last, or to its end if rows have durations
    longest_gap_seconds: float  # between two rows
    averaged_rows: int  # that share their time with another
    left_out: LeftOut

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
    if not spec.rate and (spec.format == "iperf3" or (not spec.format and _is_json(path))):
        spec = spec.model_copy(update=IPERF3_KEYS)
    averaged_rows = 0
    if spec.rate:
        with open_table(spec, folder, KEY) as table:
            rates = read_quantities(table, "rate", spec.rate, spec.decimal)
            if rates.max() > LARGEST:
                raise table.mistake("rate", int(rates.argmax()), "is too large")
            if spec.duration:
                durations = read_quantities(table, "duration", spec.duration, spec.decimal)
                bounds = np.append(0, durations.cumsum())
                seconds = bounds[:-1]
            else:
                seconds = _read_sample_times(table, spec)
                sharing = np.unique(seconds, return_counts=True)[1]
                averaged_rows = int(sharing[sharing > 1].sum())
                bounds, rates = _steps_of_samples(seconds, rates, spec.gap_seconds)
    else:
        spec = spec.model_copy(update={"format": "mahimahi"})
        with open_table(spec, folder, KEY, {"path": Column(column="milliseconds")}) as table:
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
    span = bounds[-1] if spec.duration else np.ptp(seconds)
    return RateTrace(steps, len(seconds), float(span), float(longest_gap), averaged_rows, table.left_out)


def _is_json(path: Path) -> bool:
    with suppress(OSError, EOFError, ValueError, zlib.error):  # opening the table names such faults
        return path.is_file() and detect_format(path) in ("json", "jsonl")
    return False


def _read_sample_times(table: Table, spec: UplinkTrace) -> Floats:
    assert spec.time
    seconds = read_nanoseconds(table, spec.time, spec.decimal) / 1e9 * spec.time.scale
    if len(seconds) > 1 and not seconds.any():
        raise table.mistake(
            "time", 0, "is the time of every row: choose a column that goes up from row to row"
        )
    return seconds


def _read_mahimahi(table: Table) -> Floats:
    if (row := table.first(r"NOT regexp_full_match(path, '\d{1,13}')")) is not None:
        problem = f"is not a Mahimahi time, in whole milliseconds: for a table, set {KEY}.time and {KEY}.rate"
        problem += ", with columns if it has no header, or with pattern for other text"
        raise table.mistake("path", row, problem)
    milliseconds = table.array("SELECT path::DOUBLE FROM cells")
    if (back := np.diff(milliseconds) < 0).any():
        raise table.mistake("path", int(back.argmax()) + 1, "is earlier than the line before")
    if milliseconds[-1] == 0:
        raise table.mistake("path", len(milliseconds) - 1, "is the trace's length, which must be above 0")
    first, last = milliseconds[[0, -1]]
    if UNIX_MILLISECONDS[0] <= first < min(last, UNIX_MILLISECONDS[1]):
        return milliseconds - (first - 1)
    if first > max(LATE_START_MS, last - first):
        problem = "is far from 0: a Mahimahi file counts milliseconds from its start, or since 1970"
        raise table.mistake("path", 0, problem)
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
