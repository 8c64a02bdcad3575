"""Tables of text, with a separator or spaces between their values."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.source import LINES, Source, fold
from edgepick_simulator.traces.spec import FileSpec
from edgepick_simulator.traces.text import MAX_COLUMNS, MAX_LINE, check_columns, copy_lines, first_lines

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

HEADER_LINES = 100  # how far down the names of the columns are looked for
SEPARATORS = ";\t|,"  # the comma is last, so that a lone column of "1,5" is not split
SPACES = " "  # stands for any run of spaces and tabs
_SEPARATORS_OF = {"csv": SEPARATORS, "tsv": "\t", "spaces": SPACES, None: SEPARATORS}
_SPACED_VALUE = r'"[^"]*"|\S+'
_LIKE_A_TIME = r"^\s*\d[\d.,:]*\s*$|\d:\d\d:\d\d|\d[-/.]\w+[-/.]\d"
# DuckDB drops the rest of a file after a quote that is never closed. This last row makes that an error.
LAST_ROW = 'end"of"trace'
RAGGED = (
    "the row's values do not match the columns: "
    "look for a missing value, an unclosed quote, or a separator in a value that is not in quotes"
)


def open_separated(path: Path, spec: FileSpec, wanted: Sequence[str], copy: Path) -> Source:
    # DuckDB's own sniffer is not used: it takes early rows that look odd for a title, and drops them.
    head = first_lines(path, HEADER_LINES)
    if not any(line.strip() for line in head):
        raise UserError(f"{path}: the file is empty, or has no header in its first {HEADER_LINES} lines")
    if spec.columns:
        names = list(spec.columns)
        skip = next((i for i, line in enumerate(head) if line.strip()[:1] not in ("", "#")), len(head))
        separators = _SEPARATORS_OF[spec.format] + ("" if spec.format else SPACES)
        separator = max(
            separators,
            key=lambda one: (sum(len(_split(line, one)) == len(names) for line in head), one == ","),
        )
    else:
        names, skip, separator = _read_header(path, head, wanted, spec.format)
    copy_lines(path, skip, copy)
    if separator == SPACES:
        return _spaced(names, skip, copy)
    folded = list(map(fold, names))
    time = folded.index(fold(wanted[0])) if wanted and fold(wanted[0]) in folded else 0
    quoted = partial(_quoted, path, names, time, skip, separator, copy)
    return replace(_tabbed(names, skip, copy), second_reading=quoted) if separator == "\t" else quoted()


def _unquoted(cell: str) -> str:
    return f"""CASE WHEN {cell} ^@ '"' AND regexp_full_match({cell}, '"([^"]|"")*"')
        THEN replace({cell}[2:-2], '""', '"') ELSE {cell} END"""


def _row_for_each_line(names: list[str], skip: int, copy: Path, values: str, is_blank: str) -> Source:
    """`values` is SQL for the list of a `line`'s values, which `is_blank` may read as `found`."""
    return Source(
        names=names,
        cells=[_unquoted(f"found[{i + 1}]") for i in range(len(names))],
        rows=f"(SELECT line, {values} AS found FROM {LINES})",
        parameters={"path": str(copy)},
        place=lambda row: f"line {skip + row + 1}",
        is_blank=is_blank,
        is_unreadable=f"len(found) != {len(names)}",
        why_unreadable=lambda row: RAGGED,
    )


def _spaced(names: list[str], skip: int, copy: Path) -> Source:
    is_blank = "line IS NULL OR len(found) = 0 OR found[1] ^@ '#'"
    return _row_for_each_line(names, skip, copy, f"regexp_extract_all(line, '{_SPACED_VALUE}')", is_blank)


def _tabbed(names: list[str], skip: int, copy: Path) -> Source:
    """Each line is a row: most programs that write tabs leave the quotes in their values as they are."""
    is_blank = r"""line IS NULL OR regexp_full_match(line, '(\s|"")*')"""
    return _row_for_each_line(names, skip, copy, "string_split(line, chr(9))", is_blank)


def _quoted(path: Path, names: list[str], time: int, skip: int, separator: str, copy: Path) -> Source:
    """CSV, where a value in quotes may go on over several lines. `time` is that column's index."""
    width = len(names)
    with copy.open("a", encoding="utf-8") as out:
        out.write(f"\n{LAST_ROW}\n")

    def rows() -> Iterator[tuple[int, list[str] | None]]:
        return _rows(path, copy, skip, separator)

    def raise_fault() -> None:
        for line, values in rows():
            if values is None or (len(values) > width and any(values)):
                raise UserError(f"{path}, line {line}: {RAGGED}")

    # Missing values are null and empty ones are not, and a spare column catches a value too many.
    columns = [f"c{i}" for i in range(width + 1)]
    is_ragged = f"c{width - 1} IS NULL OR c{width} IS NOT NULL"
    # Two stray quotes make valid CSV. Then the first line has a row's shape, and so have most of the rest.
    lines = f"string_split(concat_ws($separator, {', '.join(columns)}), chr(10))"
    is_row = rf"""len(string_split(line, $separator)) >= {width}
        AND regexp_matches(string_split(line, $separator)[{time + 1}], '{_LIKE_A_TIME}')"""
    shapes = f"[({is_row})::INTEGER FOR line IN {lines} IF trim(line) != '']"
    look_like_rows = f"{shapes}[1] = 1 AND list_avg({shapes}[2:]) >= 0.5"
    return Source(
        names=names,
        cells=columns[:-1],
        rows=f"""(SELECT *, concat({", ".join(columns)}) AS whole FROM read_csv(
            $path, columns = $columns, delim = $separator, quote = '"', escape = '"', header = false,
            auto_detect = false, null_padding = true, nullstr = chr(10), parallel = false,
            hive_partitioning = false, buffer_size = 4194304))""",
        parameters={"path": str(copy), "columns": dict.fromkeys(columns, "VARCHAR"), "separator": separator},
        place=lambda row: f"line {next(islice(rows(), row, None))[0]}",
        is_blank=f"trim(whole, ' ' || chr(9)) IN ('', '{LAST_ROW}')",
        is_unreadable=is_ragged,
        why_unreadable=lambda row: RAGGED,
        holds_rows=f"CASE WHEN contains(whole, chr(10)) THEN {is_ragged} OR ({look_like_rows}) END",
        raise_fault=raise_fault,
    )


def _split_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """A value in quotes may go on over several lines."""
    rows: Iterator[list[str]]
    if separator == SPACES:
        rows = ([cell.strip('"') for cell in re.findall(_SPACED_VALUE, line.lstrip("# "))] for line in lines)
    else:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row[: MAX_COLUMNS + 1]] for row in rows)


def _split(line: str, separator: str) -> list[str]:
    return next(_split_rows([line], separator))


def _read_header(
    path: Path, head: list[str], wanted: Sequence[str], file_format: str | None
) -> tuple[list[str], int, str]:
    """The names, the number of lines up to the first row, and the separator."""
    header, separator = _find_header(head, wanted, _SEPARATORS_OF[file_format])
    if not file_format and len(cells := _split(head[header], separator)) == 1 and cells[0] not in wanted:
        spaced, _ = _find_header(head, wanted, SPACES)
        widths = [len(row) for row in _split_rows(head[spaced:], SPACES) if row]
        if widths[0] > 1 and widths[0] in widths[1:]:
            header, separator = spaced, SPACES
    rows = [_split(line, separator) for line in head]
    names = rows[header]
    check_columns(path, len(names))
    if wanted:
        _refuse_rows_above(path, rows[:header], names, wanted[0])
    if separator != SPACES:
        width = _width(names, next((row for row in rows[header + 1 :] if any(row)), names))
        names = (names + [""] * width)[:width]
    return names, header + 1, separator


def _find_header(lines: list[str], wanted: Sequence[str], separators: str) -> tuple[int, str]:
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

    return max(((line, separator) for line in range(len(lines)) for separator in separators), key=fit)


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
