"""The wanted columns of a file, as text in a private DuckDB database."""

import csv
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from numpy.typing import NDArray

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.traces.filters import condition_sql
from edgepick_simulator.traces.formats import open_source
from edgepick_simulator.traces.source import Source, fold
from edgepick_simulator.traces.spec import Column, FileSpec, Matches, NameColumn, Not, NumberColumn

MAX_VALUE_BYTES = 1000  # in a column that is used
EMPTY = ("", "-")  # the cells that hold no value; a tuple is written alike in SQL


class _Fate(IntEnum):
    KEPT = 0
    FILTERED = 1
    EMPTY = 2
    UNREADABLE = 3
    HOLDS_ROWS = 4


@dataclass(frozen=True)
class LeftOut:
    """How many rows of a file were not used, for each reason."""

    filtered: int = 0
    empty: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class Table:
    """The SQL table `cells`, with a column for each key. Its `rowid` counts the rows that are kept."""

    path: Path
    database: duckdb.DuckDBPyConnection
    source: Source
    columns: Mapping[str, str]  # the user's column for each key
    key: str = "trace"  # of the scenario's table that names the file
    left_out: LeftOut = LeftOut()

    def array(self, query: str) -> NDArray[Any]:
        (values,) = self.database.execute(query).fetchnumpy().values()
        return values

    def first(self, condition: str, table: str = "cells") -> int | None:
        """The first row that meets an SQL condition."""
        found = self.database.execute(f"SELECT rowid FROM {table} WHERE {condition} LIMIT 1").fetchone()
        return found[0] if found else None

    def cell(self, key: str, row: int) -> str:
        return self.database.execute(f"SELECT {key} FROM cells WHERE rowid = ?", [row]).fetchall()[0][0]

    def place(self, row: int) -> str:
        found = self.database.execute("SELECT file_row FROM cells WHERE rowid = ?", [row]).fetchall()
        return f"{self.path}, {self.source.place(found[0][0])}"

    def mistake(self, key: str, row: int, problem: str) -> UserError:
        value = self.cell(key, row)
        what = f"{value[:60]!r} {problem}" if value else f"the value {problem}"
        return UserError(f"{self.place(row)}, column {self.columns[key]!r} ({self.key}.{key}): {what}")


@contextmanager
def open_table(
    spec: FileSpec, folder: Path, key: str = "trace", used: Mapping[str, Column] | None = None
) -> Iterator[Table]:
    """Load the columns of `used`, or else the spec's. Keys become SQL, so they are ours."""
    path, used = folder / spec.path, used or spec.used
    columns = {name: column.column for name, column in used.items()}
    hint = f" ({key}.path is relative to the scenario file)"
    with _opened(path, spec, [*columns.values(), *spec.where], hint) as (database, source):
        table = Table(path, database, source, columns, key)
        _check_patterns(table, spec)
        with _naming_faults(path, source):
            _load(table, spec, used)
            table = _better_reading(table, spec, used)
            left_out = _leave_out(table, spec, used)
        yield replace(table, left_out=left_out)


def first_rows(path: Path, count: int, spec: FileSpec | None = None) -> list[tuple[str, list[str]]]:
    """Each column's name and first values, from a file whose columns are not known yet.

    Of `spec`, only `format`, `pattern`, `columns` and `skip_unreadable` count.
    """
    spec = spec or FileSpec(path=path.name)
    with _opened(path, spec, [], "") as (database, source), _naming_faults(path, source):
        cells = ", ".join(f"left({_text(cell)}, 100)" for cell in source.cells)
        is_skipped = f"({source.is_blank}) OR ({spec.skip_unreadable} AND ({source.is_unreadable}))"
        query = f"SELECT {cells} FROM {source.rows} WHERE NOT ({is_skipped}) LIMIT {count}"
        rows = database.execute(query, source.parameters).fetchall()
    if not rows:
        raise UserError(f"{path}: the trace has no rows")
    return [(name, [row[i] for row in rows]) for i, name in enumerate(source.names)]


@contextmanager
def _opened(
    path: Path, spec: FileSpec, wanted: list[str], hint: str
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Source]]:
    with TemporaryDirectory(prefix="edgepick-") as scratch, _connect(scratch) as database:
        with _naming_faults(path, None):
            if not path.exists():
                raise UserError(f"{path}: no such file{hint}")
            if not path.is_file():
                raise UserError(f"{path}: cannot read the trace: it is not a regular file")
            source = open_source(database, path, spec, wanted, Path(scratch))
        yield database, source


@contextmanager
def _naming_faults(path: Path, source: Source | None) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8 text: save it as CSV in UTF-8") from None
    except (OSError, EOFError, ValueError, zlib.error, csv.Error) as error:
        raise UserError(f"{path}: cannot read the trace: {error}") from None
    except duckdb.Error as error:
        if source:
            source.raise_fault()
        raise _unreadable(path, str(error)) from None


def _connect(scratch: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": 1,  # keeps the rows in order at no cost in memory
            "memory_limit": "200MB",  # the rest goes to disk
            "temp_directory": str(Path(scratch, "spill")),
        }
    )
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
    return database


def _text(cell: str) -> str:
    """An accent is the same whether or not it is stored apart from its letter, as macOS stores it."""
    return f"coalesce(nfc_normalize(trim(({cell})::VARCHAR)), '')"


def _is_plain(text: str) -> str:
    """ASCII with no space at either end, which `_text` would take long to leave as it is."""
    return f"strlen({text}) = length({text}) AND NOT (prefix({text}, ' ') OR suffix({text}, ' '))"


def _check_patterns(table: Table, spec: FileSpec) -> None:
    patterns = {"pattern": spec.pattern}
    tests = {name: one.test if isinstance(one, Not) else one for name, one in spec.where.items()}
    patterns |= {f"where.{name}": one.matches for name, one in tests.items() if isinstance(one, Matches)}
    patterns |= {
        f"{key}.pattern": one.pattern for key, one in spec.used.items() if isinstance(one, NameColumn)
    }
    for key, pattern in patterns.items():
        try:
            if pattern:
                table.database.execute("SELECT regexp_matches('', ?)", [pattern])
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0].removeprefix("Invalid Input Error: ")
            raise UserError(f"{table.key}.{key} is not a regular expression of RE2: {reason}") from None


def _needed(used: Mapping[str, Column]) -> list[str]:
    """The keys whose cells may not be empty."""
    return [key for key, one in used.items() if not isinstance(one, NumberColumn) or one.empty is None]


def _load(table: Table, spec: FileSpec, used: Mapping[str, Column]) -> None:
    """Every row that is not blank, with its fate."""
    source, parameters, conditions = table.source, dict(table.source.parameters), ["true"]
    cells = {key: _cell(table, name, f"{key}.column") for key, name in table.columns.items()}
    for number, (name, condition) in enumerate(spec.where.items()):
        sql, values = condition_sql(_text(_cell(table, name, "where")), condition, f"where{number}")
        conditions.append(sql)
        parameters |= values
    # Each is turned into text once, as DuckDB shares no work between the branches of a CASE.
    raw = (f"({cell})::VARCHAR AS raw_{key}" for key, cell in cells.items())
    # The load itself must stop at a long value: Parquet can repeat one in millions of rows at no cost.
    texts = (
        f"""CASE WHEN early_fate != {_Fate.KEPT} THEN ''
            WHEN strlen(raw_{key}) > {MAX_VALUE_BYTES} THEN error('long {key} in ' || file_row)
            WHEN {_is_plain(f"raw_{key}")} THEN raw_{key}
            ELSE {_text(f"raw_{key}")} END AS {key}"""
        for key in cells
    )
    has_gap = " OR ".join(f"{key} IN {EMPTY}" for key in _needed(used)) or "false"
    try:
        table.database.execute(
            f"""CREATE TABLE cells AS
                WITH numbered AS (SELECT row_number() OVER () - 1 AS file_row, * FROM {source.rows}),
                judged AS (
                    SELECT file_row, {", ".join(raw)}, CASE WHEN {source.holds_rows} THEN {_Fate.HOLDS_ROWS}
                        WHEN {source.is_unreadable} THEN {_Fate.UNREADABLE}
                        WHEN {" AND ".join(conditions)} THEN {_Fate.KEPT}
                        ELSE {_Fate.FILTERED} END AS early_fate
                    FROM numbered WHERE NOT ({source.is_blank}))
                SELECT * EXCLUDE early_fate, (CASE WHEN early_fate = {_Fate.KEPT} AND ({has_gap})
                    THEN {_Fate.EMPTY} ELSE early_fate END)::TINYINT AS fate
                FROM (SELECT file_row, early_fate, {", ".join(texts)} FROM judged)""",
            parameters,
        )
    except duckdb.InvalidInputException as error:
        if not (long := re.fullmatch(r"Invalid Input Error: long (\w+) in (\d+)", str(error))):
            raise
        raise UserError(
            f"{table.path}, {source.place(int(long[2]))}, column {table.columns[long[1]]!r} "
            f"({table.key}.{long[1]}): a value may have at most {MAX_VALUE_BYTES:,} bytes"
        ) from None


def _better_reading(table: Table, spec: FileSpec, used: Mapping[str, Column]) -> Table:
    """The source's second reading, if that alone can read every row."""
    is_faulty = f"fate IN ({_Fate.UNREADABLE}, {_Fate.HOLDS_ROWS})"
    if not table.source.second_reading or table.first(is_faulty) is None:
        return table
    second = replace(table, source=table.source.second_reading())
    table.database.execute("ALTER TABLE cells RENAME TO first_cells")
    with suppress(duckdb.Error, UserError):
        _load(second, spec, used)
        if second.first(is_faulty) is None:
            return second
    table.database.execute("DROP TABLE IF EXISTS cells; ALTER TABLE first_cells RENAME TO cells")
    return table


def _leave_out(table: Table, spec: FileSpec, used: Mapping[str, Column]) -> LeftOut:
    """Removes and counts the rows that the spec leaves out, and refuses the other faulty ones."""
    counts = dict(table.database.execute("SELECT fate, count(*) FROM cells GROUP BY fate").fetchall())
    left_out = LeftOut(*(counts.get(fate, 0) for fate in (_Fate.FILTERED, _Fate.EMPTY, _Fate.UNREADABLE)))

    def first(fate: _Fate) -> int:
        return table.first(f"fate = {fate}") or 0

    if _Fate.HOLDS_ROWS in counts:
        raise UserError(
            f"{table.place(first(_Fate.HOLDS_ROWS))}: an unclosed quote takes in the lines below: "
            'remove it, or write the value as """like this"'
        )
    if left_out.unreadable and not spec.skip_unreadable:
        row = first(_Fate.UNREADABLE)
        why = table.source.why_unreadable(int(table.cell("file_row", row)))
        raise UserError(f"{table.place(row)}: {why}. {table.key}.skip_unreadable = true skips such rows")
    if left_out.empty and not spec.skip_empty:
        row = first(_Fate.EMPTY)
        key = next(key for key in _needed(used) if table.cell(key, row) in EMPTY)
        problem = f"is empty: set {table.key}.skip_empty = true to skip such rows"
        if isinstance(used[key], NumberColumn):
            problem += f", or {table.key}.{key}.empty to the number that it stands for"
        raise table.mistake(key, row, problem)
    if _Fate.KEPT not in counts:
        reasons = {
            "where": left_out.filtered,
            "skip_empty": left_out.empty,
            "skip_unreadable": left_out.unreadable,
        }
        causes = "".join(
            f"; {table.key}.{key} leaves out {count:,}" for key, count in reasons.items() if count
        )
        raise UserError(f"{table.path}: the trace has no rows{causes}")
    if len(counts) > 1:
        table.database.execute(f"CREATE OR REPLACE TABLE cells AS FROM cells WHERE fate = {_Fate.KEPT}")
    return left_out


def _cell(table: Table, wanted: str, key: str) -> str:
    """SQL for the column that a key names."""
    names, key = table.source.names, f"{table.key}.{key}"
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if fold(name) == fold(wanted)]
    if not matches:
        hint = suggestion(wanted, (name[:60] for name in names if name))
        if all(re.match(r"\d|$", name) for name in names):
            hint = f"the file seems to have no header: name its columns with {table.key}.columns or pattern"
        raise UserError(f"{table.path}: no column {wanted!r} ({key}): {hint}")
    if len(matches) > 1:
        raise UserError(f"{table.path}: {len(matches)} columns are called {wanted!r} ({key}): rename one")
    return table.source.cells[matches[0]]


def _unreadable(path: Path, message: str) -> UserError:
    """DuckDB's complaint, without the name of our copy or advice on options that users cannot set."""
    reason = re.sub(r"""(['"])[^'"]*edgepick-[^'"]*\1""", repr(path.name), message.partition("\n")[0])
    return UserError(f"{path}: cannot read the trace: {reason}")
