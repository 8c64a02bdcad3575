"""`--tasks-out`: a CSV row for each task."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from pathlib import Path

import numpy as np
import orjson

from edgepick_policy.files import FileKind, replacing, starts_with
from edgepick_policy.jit.compiled import Array
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.task_table import COLUMNS, task_columns

_HEADER = ",".join(("policy", "episode", *COLUMNS))
# Earlier releases wrote fewer of the same columns.
_OWN_HEADER = f"policy,episode(,({'|'.join(COLUMNS)}))+\n"
TASKS_CSV = FileKind("a CSV from --tasks-out with only its own columns", starts_with(_OWN_HEADER.encode()))
_ROWS_AT_A_TIME = 100_000


def as_text(name: str) -> str:
    """Stops a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def _name_cell(name: str) -> str:
    text = as_text(name)
    return '"{}"'.format(text.replace('"', '""')) if re.search('[",\r\n]', text) else text


def _cells(column: Array) -> list[str]:
    """orjson spells numbers exactly, and several times as fast as the csv module. NaN is left empty."""
    if column.dtype == object:
        return column.tolist()
    numbers = np.ascontiguousarray(column, int if column.dtype == bool else None)
    return (
        orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].replace("null", "").split(",")
    )


@contextmanager
def writing_tasks(path: Path) -> Iterator[Callable[[str, int, Outcome], None]]:
    name_cell = cache(_name_cell)
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        print(_HEADER, file=file)

        def write(policy: str, episode: int, outcome: Outcome) -> None:
            scored = np.flatnonzero(outcome.episode.scored)
            for first in range(0, len(scored), _ROWS_AT_A_TIME):
                columns = task_columns(outcome, scored[first : first + _ROWS_AT_A_TIME], name_cell)
                rows = zip(repeat(f"{name_cell(policy)},{episode}"), *map(_cells, columns.values()))
                print("\n".join(map(",".join, rows)), file=file)

        yield write
