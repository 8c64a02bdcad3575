"""Each file format as rows of text that DuckDB can select from."""

import csv
import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path
from unicodedata import normalize

from duckdb import DuckDBPyConnection

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.text import (
    MAX_COLUMNS,
    MAX_LINE,
    check_columns,
    check_expansion,
    check_rows,
    copy_lines,
    first_lines,
)

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

HEADER_LINES = 100  # how far down the names of the columns are looked for
SEPARATORS = ";\t|,"  # the comma is last, so that a lone column of "1,5" is not split
# DuckDB drops the rest of a file after a quote that is never closed. This last row makes that an error.
LAST_ROW = 'end"of"trace'
RAGGED = (
    "the row's values do not match the header's columns: "
    "look for a missing value, an unclosed quote, or a separator in a value that is not in quotes"
)


@dataclass(frozen=True)
class Source:
    """A file's rows. The SQL here is ours alone: whatever a user wrote is among the parameters."""

    names: list[str]  # column i of `rows` is called c{i}
    rows: str
    parameters: dict[str, object]
    place: Callable[[int], str]  # where a user finds the row with this index
    is_empty: str = "false"
    is_ragged: str = "false"
    # Run once DuckDB has failed, to name the line: its own count leaves some lines out.
    raise_fault: Callable[[], object] = lambda: None


def open_source(
    database: DuckDBPyConnection, path: Path, wanted: Sequence[str], scratch: Path, has_header: bool = True
) -> Source:
    """The rows of `path`. `wanted` names the columns that mark its header, with the time first.

    A file without a header has one column, the wanted one: each of its lines is a value.
    """
    # DuckDB is given a name of ours, because it would expand wildcards in the user's.
    copy = scratch / "trace"
    if not has_header:
        return _separated(path, list(wanted), 0, "\x1f", copy)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        copy.symlink_to(path.resolve(strict=True))
        return _parquet(database, path, copy)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_lines(path, copy)
    return _delimited(path, wanted, copy)


def fold(name: str) -> str:
    return normalize("NFC", name.strip()).casefold()


def _parquet(database: DuckDBPyConnection, path: Path, link: Path) -> Source:
    parameters: dict[str, object] = {"path": str(link)}
    scan = "read_parquet($path, hive_partitioning = false)"
    check_rows(path, database.execute(f"SELECT count(*) FROM {scan}", parameters).fetchall()[0][0])
    names = [column[0] for column in database.execute(f"FROM {scan} LIMIT 0", parameters).description]
    check_columns(path, len(names))
    unpacked = "SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata($path)"
    check_expansion(path, database.execute(unpacked, parameters).fetchall()[0][0], path.stat().st_size)
    return Source(names, _numbered(scan, len(names)), parameters, lambda row: f"row {row + 1}")


def _json_lines(path: Path, copy: Path) -> Source:
    def lines() -> Iterator[tuple[int, str]]:
        with copy.open(encoding="utf-8") as text:
            yield from ((number, line) for number, line in enumerate(text, 1) if line.strip())

    def keys_of(number: int, line: str) -> dict[str, str]:
        try:
            return dict.fromkeys(json.loads(line, parse_int=str).keys(), "VARCHAR")
        except RecursionError:
            problem = "is nested too deeply"
        except (ValueError, AttributeError):
            problem = "is not a JSON object: write one on each line"
        raise UserError(f"{path}, line {number}: {line.strip()[:60]!r} {problem}")

    copy_lines(path, 0, copy)
    keys: dict[str, str] = {}
    for numbered in islice(lines(), HEADER_LINES):
        keys |= keys_of(*numbered)
        check_columns(path, len(keys))
    if not keys:
        raise UserError(f"{path}: the file is empty")
    scan = "read_json($path, format = 'newline_delimited', columns = $columns, hive_partitioning = false)"
    return Source(
        names=list(keys),
        rows=_numbered(scan, len(keys)),
        parameters={"path": str(copy), "columns": keys},
        place=lambda row: f"line {next(islice(lines(), row, None))[0]}",
        raise_fault=lambda: deque(starmap(keys_of, lines()), 0),
    )


def _numbered(scan: str, width: int) -> str:
    return f"{scan} AS file({', '.join(f'c{i}' for i in range(width))})"


def _delimited(path: Path, wanted: Sequence[str], copy: Path) -> Source:
    # DuckDB's own sniffer is not used: it takes early rows that look odd for a title, and drops them.
    head = first_lines(path, HEADER_LINES)
    if not any(line.strip() for line in head):
        raise UserError(f"{path}: the file is empty, or has no header in its first {HEADER_LINES} lines")
    header, separator = _find_header(head, wanted)
    rows = [_split(line, separator) for line in head]
    names = rows[header]
    check_columns(path, len(names))
    if wanted:
        _refuse_rows_above(path, rows[:header], names, wanted[0])
    width = _width(names, next((row for row in rows[header + 1 :] if any(row)), names))
    names += [""] * (width - len(names))
    return _separated(path, names[:width], header + 1, separator, copy)


def _separated(path: Path, names: list[str], skip: int, separator: str, copy: Path) -> Source:
    width = len(names)
    copy_lines(path, skip, copy)
    with copy.open("a", encoding="utf-8") as out:
        out.write(f"\n{LAST_ROW}\n")

    def rows() -> Iterator[tuple[int, list[str] | None]]:
        return _rows(path, copy, skip, separator)

    def place(row: int) -> str:
        return f"line {next(islice(rows(), row, None))[0]}"

    def raise_fault() -> None:
        for line, values in rows():
            if values is None or (len(values) > width and any(values)):
                raise UserError(f"{path}, line {line}: {RAGGED}")

    # Missing values are null and empty ones are not, and a spare column catches a value too many.
    columns = [f"c{i}" for i in range(width + 1)]
    return Source(
        names=names,
        rows="""read_csv(
            $path, columns = $columns, delim = $separator, quote = '"', escape = '"', header = false,
            auto_detect = false, null_padding = true, nullstr = chr(10), parallel = false,
            hive_partitioning = false, buffer_size = 4194304)""",
        parameters={"path": str(copy), "columns": dict.fromkeys(columns, "VARCHAR"), "separator": separator},
        place=place,
        is_empty=f"trim(concat({', '.join(columns)}), ' ' || chr(9)) IN ('', '{LAST_ROW}')",
        is_ragged=f"c{width - 1} IS NULL OR c{width} IS NOT NULL",
        raise_fault=raise_fault,
    )


def _split_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """A value in quotes may go on over several lines."""
    return (
        [cell.strip() for cell in row[: MAX_COLUMNS + 1]]
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
    )


def _split(line: str, separator: str) -> list[str]:
    return next(_split_rows([line], separator))


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    """The line and the separator that give the most of the wanted names, and then the most words."""

    def fit(choice: tuple[int, str]) -> tuple[int, ...]:
        number, separator = choice
        cells = [fold(cell) for cell in _split(lines[number], separator)]
        words = sum(cell[:1].isalpha() for cell in cells)
        if wanted:
            return sum(fold(name) in cells for name in wanted), words
        # With no names to go by, a header differs from a title in having numbers under it, and closely.
        for distance, row in enumerate(_split_rows(lines[number + 1 :], separator)):
            if any(cell[:1].isdigit() for cell in row):
                return 0 < words <= len(row), words, -distance
        return False, words

    return max(((line, separator) for line in range(len(lines)) for separator in SEPARATORS), key=fit)


def _refuse_rows_above(path: Path, above: list[list[str]], names: list[str], time: str) -> None:
    """A title may stand above the header, but a task there would be lost."""
    for number, row in enumerate(above, 1):
        cells = dict(zip(map(fold, names), row, strict=False))
        filled = sum(map(bool, row)) > len(names) / 2
        if filled and re.fullmatch(r"\d[\d .,:/+TZ-]*", cells.get(fold(time), "")):
            raise UserError(
                f"{path}, line {number}: this row is above the header, on line {len(above) + 1}: "
                "move the header to the top"
            )


def _width(names: list[str], first_row: list[str]) -> int:
    """How many values a row has. Some programs end only the header, or only the rows, with a separator."""
    shared = min(len(names), len(first_row))
    return len(names) if any(names[shared:] + first_row[shared:]) else len(first_row)


def _rows(path: Path, copy: Path, skip: int, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """For messages: the line where each row starts, and its values, or None if its quotes are broken."""
    length = 0

    def measured(text: str) -> str:
        """Quotes let a row go on over any number of lines."""
        nonlocal length
        length += len(text)
        if length > MAX_LINE + 1:
            raise csv.Error
        return text

    with copy.open(encoding="utf-8") as text:
        reader = csv.reader(map(measured, text), delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line, length = skip + reader.line_num + 1, 0
            try:
                if values := next(reader):
                    yield line, values
            except csv.Error:
                yield line, None
            except StopIteration:
                return
