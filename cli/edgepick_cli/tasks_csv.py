"""`--tasks-out`: a CSV row for each task."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

import numpy as np

from edgepick_policy.files import replacing
from edgepick_simulator.simulation import Outcome
from edgepick_simulator.task_table import COLUMNS, task_columns

_ROWS_AT_A_TIME = 100_000


def as_text(name: str) -> str:
    """Stops a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


@contextmanager
def writing_tasks(path: Path) -> Iterator[Callable[[str, int, Outcome], None]]:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("policy", "episode", *COLUMNS))

        def write(policy: str, episode: int, outcome: Outcome) -> None:
            asked = np.flatnonzero(outcome.episode.asked)
            for first in range(0, len(asked), _ROWS_AT_A_TIME):
                columns = task_columns(outcome, asked[first : first + _ROWS_AT_A_TIME], as_text)
                delay = columns["delay_seconds"]
                columns["delay_seconds"] = np.where(np.isnan(delay), "", delay.astype(object))
                columns["dropped"] = columns["dropped"].astype(int)
                cells = (column.tolist() for column in columns.values())
                writer.writerows(zip(repeat(as_text(policy)), repeat(episode), *cells))

        yield write
