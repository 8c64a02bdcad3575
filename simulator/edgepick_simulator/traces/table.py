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


@dataclass(frozen=True)
class Table:
    """The SQL table `cells`, with a column for each key. Its `rowid` counts the rows that are not empty."""

    path: Path
    database: duckdb.DuckDBPyConnection
    source: Source
    columns: Mapping[str, str]  # the user's column for each key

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
        return UserError(f"{self.place(row)}, column {self.columns[key]!r} (trace.{key}): {what}")


@contextmanager
def open_table(path: Path, columns: Mapping[str, str]) -> Iterator[Table]:
    """Load the column that each key names. Keys become SQL, so they are ours, and the time is first."""
    with TemporaryDirectory(prefix="edgepick-") as scratch, _connect(scratch) as database:
        source = None
        try:
            source = open_source(database, path, list(columns.values()), Path(scratch))
            table = Table(path, database, source, columns)
            _load(table)
        except UnicodeDecodeError:
            raise UserError(f"{path}: this is not UTF-8 text: save it as CSV in UTF-8") from None
        except FileNotFoundError:
            raise UserError(f"{path}: no such file (trace.path is relative to the scenario file)") from None
        except (OSError, EOFError, ValueError, zlib.error, csv.Error) as error:
            raise UserError(f"{path}: cannot read the trace: {error}") from None
        except duckdb.Error as error:
            if source:
                source.raise_fault()
            raise _unreadable(path, str(error)) from None
        yield table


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


def _load(table: Table) -> None:
    source = table.source
    cells = (f"coalesce(trim(c{_index(table, key)}::VARCHAR), '') AS {key}" for key in table.columns)
    table.database.execute(
        f"""CREATE TABLE cells AS SELECT file_row, {source.is_ragged} AS ragged, {", ".join(cells)}
            FROM (SELECT row_number() OVER () - 1 AS file_row, * FROM {source.rows})
            WHERE NOT ({source.is_empty})""",
        source.parameters,
    )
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
        raise UserError(f"{table.path}: no column {wanted!r} (trace.{key}.column): {hint}")
    if len(matches) > 1:
        raise UserError(
            f"{table.path}: {len(matches)} columns are called {wanted!r} (trace.{key}.column): rename one"
        )
    return matches[0]


def _unreadable(path: Path, message: str) -> UserError:
    """DuckDB's complaint, without the name of our copy or advice on options that users cannot set."""
    reason = re.sub(r"""(['"])[^'"]*edgepick-[^'"]*\1""", repr(path.name), message.partition("\n")[0])
    return UserError(f"{path}: cannot read the trace: {reason}")
