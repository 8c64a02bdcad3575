"""Tells a file's format from its content, and opens it."""

import re
from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from edgepick_simulator.traces.json_rows import open_iperf3, open_json, open_json_lines
from edgepick_simulator.traces.separated import open_separated
from edgepick_simulator.traces.source import IS_BLANK_LINE, LINES, Source
from edgepick_simulator.traces.spec import FileSpec, groups_of
from edgepick_simulator.traces.text import (
    check_columns,
    check_expansion,
    check_rows,
    copy_lines,
    first_characters,
    line_at,
)


def open_source(
    database: DuckDBPyConnection, path: Path, spec: FileSpec, wanted: Sequence[str], scratch: Path
) -> Source:
    """The rows of `path`. `wanted` names the columns that mark its header, with the time first."""
    # DuckDB is given a name of ours, because it would expand wildcards in the user's.
    copy = scratch / "trace"
    if spec.pattern:
        return _matched_lines(path, spec.pattern, copy)
    match spec.format or (None if spec.columns else detect_format(path)):
        case "parquet":
            copy.symlink_to(path.resolve(strict=True))
            return _parquet(database, path, copy)
        case "jsonl":
            return open_json_lines(path, wanted, copy, spec.skip_unreadable)
        case "json":
            return open_json(database, path, wanted, copy, spec.skip_unreadable)
        case "iperf3":
            return open_iperf3(database, path, copy)
        case "mahimahi":
            copy_lines(path, 0, copy)
            return Source(list(wanted), ["line"], LINES, {"path": str(copy)}, _line, IS_BLANK_LINE)
    return open_separated(path, spec, wanted, copy)


def detect_format(path: Path) -> str | None:
    """None for any other text, whose separator is found with its header."""
    with path.open("rb") as file:
        if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", file.read(5)):
            return "parquet"
    start = first_characters(path).lstrip()
    if re.match(r"\[\s*[{\]]|\{([^\n]*[{\[,])?[ \t]*\n(?!\{)", start):
        return "json"
    # A program's own messages may come before the lines of its log.
    lines = [line.lstrip() for line in start.split("\n") if line.strip()]
    objects = sum(bool(re.match(r'\{\s*"', line)) for line in lines)
    return "jsonl" if re.match(r'\{\s*["}]', start) or objects > len(lines) / 2 else None


def _line(row: int) -> str:
    return f"line {row + 1}"


def _matched_lines(path: Path, pattern: str, copy: Path) -> Source:
    count, named = groups_of(pattern)
    copy_lines(path, 0, copy)
    groups = [f"g{number}" for number in range(count + 1)]  # the first is the whole match
    return Source(
        names=list(named),
        cells=[f"found.g{number}" for number in named.values()],
        rows=f"(SELECT line, regexp_extract(line, $pattern, {groups}) AS found FROM {LINES})",
        parameters={"path": str(copy), "pattern": f"({pattern})"},
        place=_line,
        is_blank=IS_BLANK_LINE,
        is_unreadable="found.g0 = ''",
        why_unreadable=lambda row: f"{line_at(copy, row)[:200]!r} does not match the pattern",
    )


def _parquet(database: DuckDBPyConnection, path: Path, link: Path) -> Source:
    parameters: dict[str, object] = {"path": str(link)}
    scan = "read_parquet($path, hive_partitioning = false)"
    check_rows(path, database.execute(f"SELECT count(*) FROM {scan}", parameters).fetchall()[0][0])
    names = [column[0] for column in database.execute(f"FROM {scan} LIMIT 0", parameters).description]
    check_columns(path, len(names))
    unpacked = "SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata($path)"
    check_expansion(path, database.execute(unpacked, parameters).fetchall()[0][0], path.stat().st_size)
    cells = [f"c{i}" for i in range(len(names))]
    return Source(
        names, cells, f"{scan} AS file({', '.join(cells)})", parameters, lambda row: f"row {row + 1}"
    )
