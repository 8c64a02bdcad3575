"""JSON objects as rows. A nested value is a column, named by its dotted path."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.source import IS_BLANK_LINE, LINES, Source, fold
from edgepick_simulator.traces.text import MAX_COLUMNS, check_columns, copy_lines, line_at

# Names come from the first objects, and one that is wanted and missing there is looked for further down.
FIRST_OBJECTS, SEARCHED_OBJECTS = 100, 10_000
MAX_DEPTH, MAX_ITEMS = 8, 10  # of the values that have names, and of those in a list
_OBJECTS = """read_json_objects(
    $path, format = $layout, maximum_object_size = 33554432, hive_partitioning = false)"""

Keys = tuple[str, ...]


def open_json_lines(path: Path, wanted: Sequence[str], copy: Path, skip_unreadable: bool) -> Source:
    copy_lines(path, 0, copy)
    return _objects(path, wanted, copy, skip_unreadable, lambda row: f"line {row + 1}")


def open_json(
    database: DuckDBPyConnection, path: Path, wanted: Sequence[str], copy: Path, skip_unreadable: bool
) -> Source:
    """A list of objects, or objects that follow one another, with line ends anywhere."""
    parameters = _copy_whole(path, copy)
    lines = copy.with_name("objects")
    database.execute(
        f"""COPY (SELECT json(json) FROM {_OBJECTS}) TO $lines
            (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x1f')""",
        parameters | {"lines": str(lines)},
    )
    copy_lines(lines, 0, copy, shown=path)
    return _objects(path, wanted, copy, skip_unreadable, lambda row: f"object {row + 1}")


def open_iperf3(database: DuckDBPyConnection, path: Path, copy: Path) -> Source:
    """The intervals of `iperf3 --json` or `--json-stream`. Several tests are played one after another."""
    database.execute(
        f"""CREATE TABLE parts AS SELECT
                coalesce(json -> '$.start.test_start', json -> '$.data.test_start') AS test,
                CASE WHEN (json ->> 'event') = 'interval' THEN [json -> '$.data.sum']
                    ELSE json -> '$.intervals[*].sum' END AS totals
            FROM {_OBJECTS}""",
        _copy_whole(path, copy),
    )
    database.execute("CREATE TABLE intervals AS SELECT unnest(totals) AS total FROM parts")

    def has(rows: str) -> bool:
        return bool(database.execute(f"FROM {rows} LIMIT 1").fetchall())

    if not has("intervals"):
        raise UserError(f"{path}: this JSON has no intervals of iperf3: for a table, name its time and rate")
    if has("parts WHERE (test ->> 'reverse') = '1'"):
        raise UserError(f"{path}: iperf3 ran with --reverse, which measures the downlink: run it without")
    if has("parts WHERE (test ->> 'protocol') = 'UDP'") and has(
        "intervals WHERE (total ->> 'sender') = 'true'"
    ):
        raise UserError(
            f"{path}: a UDP sender reports what it sent, and not what arrived: use the server's JSON"
        )
    seconds = "TRY_CAST(total ->> 'end' AS DOUBLE) - TRY_CAST(total ->> 'start' AS DOUBLE)"
    cells = {
        "seconds": f"coalesce(total ->> 'seconds', ({seconds})::VARCHAR)",
        "bits_per_second": "(total ->> 'bits_per_second')",
        "omitted": "coalesce(total ->> 'omitted', 'false')",
    }
    return Source(list(cells), list(cells.values()), "intervals", {}, lambda row: f"interval {row + 1}")


def _copy_whole(path: Path, copy: Path) -> dict[str, object]:
    copy_lines(path, 0, copy, has_rows=False)
    with copy.open(encoding="utf-8") as text:
        is_list = text.read(4096).lstrip().startswith("[")
    return {"path": str(copy), "layout": "array" if is_list else "unstructured"}


def _objects(
    path: Path, wanted: Sequence[str], copy: Path, skip_unreadable: bool, place: Callable[[int], str]
) -> Source:
    def first_objects() -> Iterator[dict[str, Any]]:
        with copy.open(encoding="utf-8") as text:
            filled = ((row, line) for row, line in enumerate(text) if line.strip())
            for row, line in islice(filled, SEARCHED_OBJECTS):
                if isinstance(found := _parse(line), dict):
                    yield found
                elif not skip_unreadable:
                    raise UserError(f"{path}, {place(row)}: {found}")

    folded = set(map(fold, wanted))
    keys_of = _columns(path, first_objects(), folded)
    if not keys_of:
        raise UserError(f"{path}: the file is empty, or has no JSON object with a key")
    read = [name for name in keys_of if not wanted or fold(name) in folded]
    cells = {name: f"found[{number}]" for number, name in enumerate(read, 1)}
    pointers = [
        "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys_of[name]) for name in read
    ]
    return Source(
        names=list(keys_of),
        cells=[cells.get(name, "NULL") for name in keys_of],
        rows=f"(SELECT line, try(json_extract_string(line, $pointers)) AS found FROM {LINES})",
        parameters={"path": str(copy), "pointers": pointers},
        place=place,
        is_blank=IS_BLANK_LINE,
        is_unreadable=r"found IS NULL OR NOT (line ^@ '{' OR regexp_matches(line, '^\s*\{'))",
        why_unreadable=lambda row: _not_an_object(line_at(copy, row)),
    )


def _parse(line: str) -> dict[str, Any] | str:
    """The object, or what is wrong with the line."""
    try:
        found = json.loads(line, parse_int=str)
    except RecursionError:
        return f"{line.strip()[:60]!r} is nested too deeply"
    except ValueError:
        found = None
    return (
        found
        if isinstance(found, dict)
        else f"{_not_an_object(line)}: mend it, or set skip_unreadable = true"
    )


def _not_an_object(line: str) -> str:
    return f"{line.strip()[:60]!r} is not a JSON object"


def _columns(path: Path, objects: Iterator[dict[str, Any]], wanted: set[str]) -> dict[str, Keys]:
    """The keys that lead to each column. Of two with one name, the less nested wins."""
    keys_of: dict[str, Keys] = {}
    top_keys, missing = set[str](), set(wanted)
    for count, found in enumerate(objects, 1):
        if count <= FIRST_OBJECTS:
            top_keys.update(found)
            check_columns(path, len(top_keys))
        for keys in _leaves(found, ()):
            name = ".".join(keys)
            if name in keys_of:
                keys_of[name] = min(keys_of[name], keys, key=len)
            elif len(keys_of) < MAX_COLUMNS or fold(name) in missing:
                keys_of[name] = keys
                missing.discard(fold(name))
        if count >= FIRST_OBJECTS and not missing:
            break
    return keys_of


def _leaves(value: Any, keys: Keys) -> Iterator[Keys]:
    if not isinstance(value, dict | list) or len(keys) == MAX_DEPTH:
        yield keys
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:MAX_ITEMS]):
        yield from _leaves(inner, (*keys, str(key)))
