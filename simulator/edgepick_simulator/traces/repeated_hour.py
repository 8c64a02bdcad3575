"""Local times that came twice, as the clocks went back. DuckDB takes each for the later instant."""

import numpy as np
from numpy.typing import NDArray

from edgepick_simulator.traces.table import Table

_MINUTE = 60e9  # in nanoseconds, as all times here are
_JITTER = _MINUTE  # by which the rows of a log that is in order may still step back
_NIGHT = 120 * _MINUTE


def settle_repeated_hours(
    table: Table, is_local: str, elapsed: NDArray[np.float64], start: float, end: float
) -> None:
    """Corrects `elapsed` where the order of the rows shows how, and refuses other doubts in the window."""
    rows, shifts = _repeated_rows(table, is_local)
    if not len(rows):
        return
    settled, is_doubtful = elapsed.copy(), np.ones(len(rows), bool)
    new_nights = np.flatnonzero(abs(np.diff(elapsed[rows])) > _NIGHT) + 1
    for night in np.split(np.arange(len(rows)), new_nights):
        steps_back = np.flatnonzero(np.diff(elapsed[rows[night]]) < -_JITTER)
        if len(steps_back) == 1:
            first_pass = night[: steps_back[0] + 1]
            settled[rows[first_pass]] -= shifts[first_pass]
            is_doubtful[night] = False
    if np.diff(settled).min(initial=0) >= -_JITTER:
        elapsed[:] = settled - settled.min()
    else:  # the rows are in some other order, which shows nothing
        is_doubtful[:] = True
    readings = np.array([elapsed[rows], elapsed[rows] - shifts])
    is_doubtful &= ((start <= readings) & (readings < end)).any(axis=0)
    if is_doubtful.any():
        problem = "came twice, as the clocks went back: add its offset, such as +01:00, or remove that hour"
        raise table.mistake("time", int(rows[is_doubtful][0]), problem)


def _repeated_rows(table: Table, is_local: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """In the file's order, each with how far the clocks went back."""

    def repeats(minutes: int) -> str:
        return f"to_timestamp(minute * 60)::TIMESTAMP = to_timestamp((minute - {minutes}) * 60)::TIMESTAMP"

    minute = f"floor(instant::DOUBLE / {_MINUTE})"
    found = table.database.execute(
        f"""SELECT instants.rowid AS row, shift FROM instants JOIN (
                SELECT minute, CASE WHEN {repeats(60)} THEN 60 WHEN {repeats(30)} THEN 30 END AS shift
                FROM (SELECT DISTINCT {minute} AS minute FROM instants)
            ) ON {minute} = minute
            WHERE shift IS NOT NULL AND instants.rowid IN (SELECT rowid FROM cells WHERE {is_local})
            ORDER BY row"""
    ).fetchnumpy()
    return np.asarray(found["row"]), np.asarray(found["shift"]) * _MINUTE
