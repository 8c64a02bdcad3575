"""Reads a trace's text, plain or gzipped, and stops as soon as it passes a limit."""

import gzip
import os
from itertools import islice
from pathlib import Path
from typing import TextIO

from edgepick_policy.errors import UserError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2000
MAX_LINE = 2_000_000  # characters, and as many bytes as DuckDB takes in a row
# Real logs shrink by 5 to 50 times. A small file may be more regular than that.
MAX_EXPANSION, ANY_EXPANSION_BYTES = 200, 256 << 20
_BLOCK = MAX_LINE // 2  # so that a line that is too long always spans blocks


def check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{path}: a trace may have at most {MAX_ROWS:,} rows: split the file")


def check_columns(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{path}: a trace may have at most {MAX_COLUMNS:,} columns: remove some")


def check_expansion(path: Path, unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes):
        raise UserError(
            f"{path}: it unpacks to over {ANY_EXPANSION_BYTES >> 20} MiB and {MAX_EXPANSION} times its size: "
            "if that is right, store it without compression"
        )


def check_line(path: Path, number: int, length: int) -> None:
    if length > MAX_LINE:
        raise UserError(
            f"{path}, line {number}: a row may have at most {MAX_LINE:,} characters: write one on each line"
        )


def first_lines(path: Path, count: int) -> list[str]:
    """Fewer if they are very long."""
    lines: list[str] = []
    with _open(path) as text:
        while (
            len(lines) < count and sum(map(len, lines)) <= MAX_LINE and (line := text.readline(MAX_LINE + 1))
        ):
            lines.append(line)
            check_line(path, len(lines), len(line.removesuffix("\n")))
    return lines


def first_characters(path: Path) -> str:
    with _open(path) as text:
        return text.read(1 << 16)


def line_at(copy: Path, index: int) -> str:
    with copy.open(encoding="utf-8") as text:
        return next(islice(text, index, None), "").strip()


def copy_lines(
    path: Path, skip: int, copy: Path, *, has_rows: bool = True, shown: Path | None = None
) -> None:
    """Gives DuckDB plain text with one kind of line end. Lines to skip are among the `first_lines`.

    Without `has_rows`, lines have no limits. Messages name `shown`, where `path` is a file of ours.
    """
    lines = size = unfinished = 0
    with _open(path) as text, copy.open("w", encoding="utf-8") as out:
        for _ in range(skip):
            text.readline(MAX_LINE + 1)
        while block := text.read(_BLOCK):
            size += len(block)
            if has_rows:
                ends = block.count("\n")
                unfinished += block.index("\n") if ends else len(block)
                check_line(shown or path, skip + lines + 1, unfinished)
                if ends:
                    unfinished = len(block) - block.rindex("\n") - 1
                lines += ends
                check_rows(shown or path, lines + bool(unfinished))
            check_expansion(path, size, os.lseek(text.fileno(), 0, os.SEEK_CUR))
            out.write(block)


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    if is_gzipped:
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")
