"""Columns of numbers."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.spec import NumberColumn
from edgepick_simulator.traces.table import EMPTY, Table

LARGEST_VALUE = 1e30  # as in a query, so that products stay finite


def read_quantities(table: Table, key: str, column: NumberColumn, decimal: str | None) -> NDArray[np.float64]:
    number = f"TRY_CAST({plain_number(key, decimal)} AS DOUBLE)"
    if column.empty is not None:
        number = f"CASE WHEN {key} IN {EMPTY} THEN {column.empty:.17e} ELSE {number} END"
    values = table.array(f"SELECT coalesce({number}, 'NaN') FROM cells")
    with np.errstate(over="ignore", invalid="ignore"):
        values *= column.factor
    sound = (values >= 0) & (values <= LARGEST_VALUE)
    if not sound.all():
        raise number_mistake(table, key, int(sound.argmin()), decimal)
    return values


def plain_number(key: str, decimal: str | None) -> str:
    """SQL for a column's text with a decimal point and no grouping; null where it belies `decimal`."""
    if decimal is None:
        return key
    mark, groups = (",", "[. ’\u00a0\u202f'']") if decimal == "," else (".", "[, ’\u00a0\u202f'']")
    # Only true groups of digits are joined, so that 1.5 never becomes 15.
    grouped = rf"[+-]?[1-9]\d{{0,2}}({groups}\d{{2,3}})*{groups}\d{{3}}([{mark}]\d*)?"
    return f"""replace(CASE
        WHEN NOT regexp_matches({key}, '{groups}') THEN {key}
        WHEN regexp_full_match({key}, '{grouped}') THEN regexp_replace({key}, '{groups}', '', 'g')
        END, '{mark}', '.')"""


def number_mistake(table: Table, key: str, row: int, decimal: str | None) -> UserError:
    """Why a cell was not taken as a number."""
    query = f"SELECT TRY_CAST({plain_number(key, decimal)} AS DOUBLE) FROM cells WHERE rowid = ?"
    number = table.database.execute(query, [row]).fetchall()[0][0]
    if number is not None and not math.isnan(number):
        return table.mistake(key, row, "is negative" if number < 0 else "is too large")
    if not re.fullmatch(r"[+-]?[0-9,.][0-9,.'’\s]*([eE][+-]?[0-9]+)?", table.cell(key, row)):
        return table.mistake(key, row, "is not a number")
    if decimal:
        return table.mistake(key, row, f'is not a number with {table.key}.decimal = "{decimal}"')
    return table.mistake(
        key,
        row,
        "has a comma or groups of digits, which can be read in two ways: "
        f'set {table.key}.decimal = "," for numbers like 1.234,5 or {table.key}.decimal = "." for 1,234.5',
    )
