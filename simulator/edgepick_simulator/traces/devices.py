"""The column of device names."""

import re

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.table import Table

MAX_DEVICES = 1_000_000


def read_devices(table: Table) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's index among the names, and the names in natural order."""
    if (row := table.first("device = ''")) is not None:
        raise table.mistake("device", row, "is not a name")
    (count,) = table.array("SELECT count(DISTINCT device) FROM cells")
    if count > MAX_DEVICES:
        raise UserError(
            f"{table.path}: column {table.columns['device']!r} (trace.device) names {count:,} devices, "
            f"and the limit is {MAX_DEVICES:,}: choose another column, or leave the key out"
        )
    table.database.execute("CREATE TYPE device_name AS ENUM (SELECT DISTINCT device FROM cells)")
    names = list(table.array("SELECT unnest(enum_range(NULL::device_name))"))
    order = sorted(range(len(names)), key=lambda code: _natural(names[code]))
    index_of_code = np.argsort(order).astype(np.int32)
    codes = table.array("SELECT enum_code(device::device_name) FROM cells")
    return index_of_code[codes], [names[code] for code in order]


def _natural(name: str) -> tuple[str, str]:
    """Sorts dev_2 before dev_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
