"""What a column's values show of how to read it."""

import re

from edgepick_simulator.starting.known import TIME_FORMATS
from edgepick_simulator.traces.spec import NANOSECONDS_PER_UNIT
from edgepick_simulator.traces.table import EMPTY
from edgepick_simulator.traces.times import is_date_time

UNIX_SECONDS = (1e9, 4e9)  # the years 2001 to 2096
_WITH_PORT = r"(\[.*\]|[\d.]+\.\d+):\d+"
_WITHOUT_PORT = r"^(\[.*\]|[^:]*|.*)(?::\d+)?$"  # leaves a bare IPv6 address whole


def is_filled(value: str) -> bool:
    return value not in EMPTY


def typical(values: list[str]) -> str:
    """A column is not passed over for a stray "n/a" at its top: reading it will name that line."""
    return next((value for value in values if value[:1].isdigit()), max(values))


def unix_unit(value: str) -> str | None:
    whole = re.split(r"[.,]", value)[0]
    for unit in ("s", "ms", "us", "ns") if whole.isdecimal() else ():
        if UNIX_SECONDS[0] <= float(whole) * NANOSECONDS_PER_UNIT[unit] / 1e9 < UNIX_SECONDS[1]:
            return unit
    return None


def is_instant(value: str) -> bool:
    return bool(time_spelling(value)) or is_date_time(value)


def time_spelling(value: str) -> dict[str, str]:
    """The `unit` of a Unix time, or the `format` of a date-time that needs one."""
    if unit := unix_unit(value):
        return {"unit": unit}
    return next(
        ({"format": codes} for shape, codes in TIME_FORMATS.items() if re.fullmatch(shape, value)), {}
    )


def device_column(name: str, values: list[str]) -> dict[str, str]:
    """A device has another port for each connection, so the port is no part of its name."""
    has_port = any(re.fullmatch(_WITH_PORT, value) for value in values)
    return {"column": name} | ({"pattern": _WITHOUT_PORT} if has_port else {})
