"""The wanted columns of a file, as text in a private DuckDB database."""

import csv
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from numpy.typing import NDArray

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.traces.formats import RAGGED, Source, fold, open_source

MAX_VALUE_BYTES = 1000  # in a column that is used


@dataclass(frozen=True)
class Table:
    """The SQL table `cells`, with a column for each key. Its `rowid` counts the rows that are not empty."""

    path: Path
    database: duckdb.DuckDBPyConnection
    source: Source
    columns: Mapping[str, str]  # the user's column for each key
    key: str = "trace"  # of the scenario's table that names the file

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
        what = f"{value[:60]!r} {problem}" if value else "the value is empty: fill it in, or remove the row"
        return UserError(f"{self.place(row)}, column {self.columns[key]!r} ({self.key}.{key}): {what}")


@contextmanager
def open_table(
    path: Path, columns: Mapping[str, str], key: str = "trace", *, has_header: bool = True
) -> Iterator[Table]:
    """Load the column that each key names. Keys become SQL, so they are ours, and the time is first."""
    hint = f" ({key}.path is relative to the scenario file)"
    with _opened(path, list(columns.values()), has_header, hint) as (database, source):
        table = Table(path, database, source, columns, key)
        with _naming_faults(path, source):
            _load(table)
        yield table


def first_rows(path: Path, count: int) -> list[tuple[str, list[str]]]:
    """Each column's name and first values, from a file whose columns are not known yet."""
    with _opened(path, [], True, "") as (database, source), _naming_faults(path, source):
        cells = ", ".join(f"left({_text(i)}, 100)" for i in range(len(source.names)))
        query = f"SELECT {cells} FROM {source.rows} WHERE NOT ({source.is_empty}) LIMIT {count}"
        rows = database.execute(query, source.parameters).fetchall()
    if not rows:
        raise UserError(f"{path}: the trace has no rows")
    return [(name, [row[i] for row in rows]) for i, name in enumerate(source.names)]


@contextmanager
def _opened(
    path: Path, wanted: list[str], has_header: bool, hint: str
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Source]]:
    with TemporaryDirectory(prefix="edgepick-") as scratch, _connect(scratch) as database:
        with _naming_faults(path, None):
            if not path.exists():
                raise UserError(f"{path}: no such file{hint}")
            if not path.is_file():
                raise UserError(f"{path}: cannot read the trace: it is not a regular file")
            source = open_source(database, path, wanted, Path(scratch), has_header)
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


def _text(column: int) -> str:
    """An accent is the same whether or not it is stored apart from its letter, as macOS stores it."""
    return f"coalesce(nfc_normalize(trim(c{column}::VARCHAR)), '')"


def _load(table: Table) -> None:
    source = table.source
    columns = {key: _index(table, key) for key in table.columns}
    # The load itself must stop at a long value: Parquet can repeat one in millions of rows at no cost.
    cells = (
        f"""CASE WHEN strlen(c{i}::VARCHAR) > {MAX_VALUE_BYTES} THEN error('long {key} in ' || file_row)
            ELSE {_text(i)} END AS {key}"""
        for key, i in columns.items()
    )
    try:
        table.database.execute(
            f"""CREATE TABLE cells AS SELECT file_row, {source.is_ragged} AS ragged, {", ".join(cells)}
                FROM (SELECT row_number() OVER () - 1 AS file_row, * FROM {source.rows})
                WHERE NOT ({source.is_empty})""",
            source.parameters,
        )
    except duckdb.InvalidInputException as error:
        if not (long := re.fullmatch(r"Invalid Input Error: long (\w+) in (\d+)", str(error))):
            raise
        raise UserError(
            f"{table.path}, {source.place(int(long[2]))}, column {table.columns[long[1]]!r} "
            f"({table.key}.{long[1]}): a value may have at most {MAX_VALUE_BYTES:,} bytes"
        ) from None
    if table.first("true") is None:
        raise UserError(f"{table.path}: the trace has no rows")
    if (row := table.first("ragged")) is not None:
        raise UserError(f"{table.place(row)}: {RAGGED}")


def _index(table: Table, key: str) -> int:
    names, wanted = table.source.names, table.columns[key]
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if fold(name) == fold(wanted)]
    if not matches:
        hint = suggestion(wanted, (name[:60] for name in names if name))
        raise UserError(f"{table.path}: no column {wanted!r} ({table.key}.{key}.column): {hint}")
    if len(matches) > 1:
        raise UserError(
            f"{table.path}: {len(matches)} columns are called {wanted!r} "
            f"({table.key}.{key}.column): rename one"
        )
    return matches[0]


def _unreadable(path: Path, message: str) -> UserError:
    """DuckDB's complaint, without the name of our copy or advice on options that users cannot set."""
    reason = re.sub(r"""(['"])[^'"]*edgepick-[^'"]*\1""", repr(path.name), message.partition("\n")[0])
    return UserError(f"{path}: cannot read the trace: {reason}")
