"""The column of times, whether numbers or date-times."""

import re
from math import inf

import duckdb
import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.quantities import number_mistake, plain_number
from edgepick_simulator.traces.repeated_hour import settle_repeated_hours
from edgepick_simulator.traces.spec import NANOSECONDS_PER_UNIT, TimeColumn
from edgepick_simulator.traces.table import Table
from edgepick_simulator.traces.zones import replace_abbreviations, set_timezone

_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b"
_ZONED = r":\d\d([.,]\d+)?( ?[AP]M)? ?([-+]\d|Z|[A-Z][A-Za-z]{2})"


def is_date_time(text: str) -> bool:
    return bool(re.search(r"\d:\d|\d[-/]\w+[-/]\d|^\d\d?\.\d\d?\.\d{4}$|^\d{4}\.\d\d?\.\d", text))


def has_date_times(table: Table, time: TimeColumn) -> bool:
    return bool(time.format) or is_date_time(table.cell("time", 0))


def read_nanoseconds(
    table: Table, time: TimeColumn, decimal: str | None, window_seconds: tuple[float, float] = (0, inf)
) -> NDArray[np.float64]:
    """Each row's whole nanoseconds after the earliest row, before `time.scale`. The window is after it."""
    # Instants stay exact until the earliest is taken off: a float would round Unix time to 0.2 µs.
    if has_dates := has_date_times(table, time):
        _read_date_times(table, time)
        unit = 1
    elif time.unit:
        _store(table, f"TRY_CAST({plain_number('time', decimal)} AS DECIMAL(38, 15))")
        if (row := table.first("instant IS NULL OR instant < 0", "instants")) is not None:
            raise number_mistake(table, "time", row, decimal)
        unit = NANOSECONDS_PER_UNIT[time.unit]
    elif not re.fullmatch(r"[+-]?[\d.,'’\s]+([eE][+-]?\d+)?", table.cell("time", 0)):
        raise table.mistake("time", 0, _not_a_date_time(table))
    else:
        units = ", ".join(NANOSECONDS_PER_UNIT)
        raise table.mistake(
            "time", 0, f"is not a date-time: for numbers, set {table.key}.time.unit ({units})"
        )
    elapsed = table.array("SELECT (instant - (SELECT min(instant) FROM instants))::DOUBLE FROM instants")
    elapsed *= unit
    if has_dates and time.timezone and "%z" not in (time.format or ""):
        start, end = (seconds * 1e9 / time.scale for seconds in window_seconds)
        settle_repeated_hours(table, f"NOT regexp_matches(time, '{_ZONED}')", elapsed, start, end)
    return np.rint(elapsed, out=elapsed)


def _store(table: Table, instant: str, *parameters: str) -> None:
    query = f"CREATE OR REPLACE TABLE instants AS SELECT {instant} AS instant FROM cells"
    table.database.execute(query, parameters)


def _read_date_times(table: Table, time: TimeColumn) -> None:
    if time.timezone:
        set_timezone(table, time.timezone)
    if not time.format or "%Z" in time.format:
        replace_abbreviations(table, bool(time.timezone))
    if time.format:
        # By now, a zone's abbreviation is an offset or is gone.
        spellings = dict.fromkeys(re.sub(" ?%Z", zone, time.format) for zone in (" %z", "", r"\g<0>"))
        instant = ", ".join("try_strptime(time, ?)::TIMESTAMPTZ" for _ in spellings)
        try:
            _store(table, f"epoch_us(coalesce({instant}))::HUGEINT * 1000", *spellings)
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"{table.path}: {table.key}.time.format cannot be used: {reason}") from None
        problem = f"does not fit {table.key}.time.format = {time.format!r}"
    else:
        _store(table, _nanoseconds(_year_first(table, time.day_first)))
        problem = _not_a_date_time(table)
    if (row := table.first("instant IS NULL", "instants")) is not None:
        if not time.format and re.match(_YEAR_LAST, table.cell("time", row)):
            problem += f"; {table.key}.time.day_first sets the order of day and month for all rows"
        raise table.mistake("time", row, problem)
    if not time.format and not time.timezone:
        _refuse_missing_zones(table)


def _not_a_date_time(table: Table) -> str:
    return (
        "is not a date-time like 2024-01-31 18:05:09.25+01:00: "
        f'for another spelling, set {table.key}.time.format, such as "%d %b %Y %H:%M:%S"'
    )


def _year_first(table: Table, day_first: bool | None) -> str:
    """SQL for the times with their dates in ISO order."""
    if table.first(f"regexp_matches(time, '{_YEAR_LAST}')") is None:
        return "time"
    if day_first is None:
        one, two = (f"TRY_CAST(regexp_extract(time, '{_YEAR_LAST}', {i}) AS INTEGER)" for i in (1, 2))
        day_first = table.first(f"{one} > 12") is not None
        if not day_first and table.first(f"{two} > 12") is None:
            row = table.first(f"{one} != {two}")
            if row is not None:
                problem = (
                    f"may have the day or the month first: set {table.key}.time.day_first to true or false"
                )
                raise table.mistake("time", row, problem)
    order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    return f"regexp_replace(time, '{_YEAR_LAST}', '{order}')"


def _nanoseconds(text: str) -> str:
    """SQL for Unix nanoseconds, or null."""
    # DuckDB would take 01/02/24 for the year 1, and it drops the digits after microseconds.
    year_leads = rf"regexp_matches({text}, '^\d{{4}}[-/]')"
    beyond = r"rpad(regexp_extract(time, ':\d\d[.,]\d{6}(\d{1,3})', 1), 3, '0')::INTEGER"
    tidy = rf"regexp_replace(replace({text}, ',', '.'), ' ([-+]\d\d:?\d\d|Z)$', '\1')"
    instant = f"coalesce(TRY_CAST({text} AS TIMESTAMPTZ), TRY_CAST({tidy} AS TIMESTAMPTZ))"
    return f"CASE WHEN {year_leads} THEN epoch_us({instant})::HUGEINT * 1000 + {beyond} END"


def _refuse_missing_zones(table: Table) -> None:
    zoned = f"regexp_matches(time, '{_ZONED}')"
    if table.first(zoned) is not None and (row := table.first(f"NOT {zoned}")) is not None:
        problem = f'has no time zone, while other rows do: set {table.key}.time.timezone, such as "UTC"'
        raise table.mistake("time", row, problem)
