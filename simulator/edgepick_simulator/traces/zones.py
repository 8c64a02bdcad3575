"""Time zones. DuckDB takes BST for Bangladesh and IST for India, so abbreviations are settled here."""

import re

import duckdb

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.traces.table import Table

_NAMES_OF_OFFSET = {
    "-10:00": "HST",
    "-09:00": "AKST",
    "-08:00": "PST AKDT",
    "-07:00": "MST PDT",
    "-06:00": "MDT",
    "-05:00": "EST",
    "-04:00": "EDT",
    "-03:00": "BRT",
    "+00:00": "UTC UT GMT WET",
    "+01:00": "CET MEZ WEST WAT",
    "+02:00": "CEST MESZ EET SAST",
    "+03:00": "EEST MSK EAT",
    "+05:00": "PKT",
    "+07:00": "WIB",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
}
OFFSETS = {name: offset for offset, names in _NAMES_OF_OFFSET.items() for name in names.split()}
# After the clock, and last but for the year that `date` writes.
_ABBREVIATED = r":\d\d(?:.*[\d\s])?([A-Za-z]{2,5})(?:\s\d{4})?$"


def set_timezone(table: Table, name: str) -> None:
    key, advice = f"{table.key}.time.timezone", "use a name such as 'Europe/Paris' or 'UTC'"
    if re.fullmatch("[A-Za-z]{3}", name) and name.upper() not in OFFSETS:
        raise UserError(f"{table.path}: the time zone {name!r} ({key}) is ambiguous: {advice}")
    try:
        table.database.execute("SET TimeZone = ?", [name])
    except duckdb.Error:
        hint = suggestion(name, table.array("SELECT name FROM pg_timezone_names()"))
        raise UserError(
            f"{table.path}: unknown time zone {name!r} ({key}): {hint if hint.endswith('?') else advice}"
        ) from None


def replace_abbreviations(table: Table, has_timezone: bool) -> None:
    """Puts an offset in the place of each. One that has several meanings stands for the stated time zone."""
    if table.first(r"regexp_matches(time, '[A-Za-z]{2}(\s\d{4})?$')") is None:
        return
    table.database.execute(
        rf"""CREATE TABLE zones AS SELECT rowid AS row,
                upper(regexp_extract(time, '{_ABBREVIATED}', 1)) AS name,
                CASE WHEN regexp_matches(time, ':\d\d[.,\d]* ?[-+]\d') THEN ''
                    ELSE ' ' || map($names, $offsets)[name] END AS utc_offset
            FROM cells WHERE name NOT IN ('', 'AM', 'PM')""",
        {"names": list(OFFSETS), "offsets": list(OFFSETS.values())},
    )
    doubtful = table.array("SELECT row FROM zones WHERE utc_offset IS NULL LIMIT 1")
    if len(doubtful) and not has_timezone:
        problem = (
            "has a zone name that is ambiguous or unknown: "
            f'set {table.key}.time.timezone to the place that it means, such as "Europe/London"'
        )
        raise table.mistake("time", int(doubtful[0]), problem)
    table.database.execute(
        r"""CREATE OR REPLACE TABLE cells AS SELECT cells.* REPLACE (
                CASE WHEN row IS NULL THEN time
                ELSE regexp_replace(time, '\s*[A-Za-z]+(\s\d{4})?$', coalesce(utc_offset, '') || '\1')
                END AS time)
            FROM cells LEFT JOIN zones ON cells.rowid = row ORDER BY file_row"""
    )
