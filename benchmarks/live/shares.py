"""The table of deadlines met, with its targets."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from benchmarks.harness.tables import MISSED, at_most, table
from benchmarks.live.cases import IMPORTANT_KIND, RIVAL, Case
from benchmarks.live.script import Arrival

ALL = "all"
LIVE, PREDICTED, HAPROXY = "edgepick", "evaluate", "HAProxy"
COLUMNS = (LIVE, PREDICTED, HAPROXY, RIVAL)
_LEAST_PERCENT = {130: 95, 175: 83}  # by demand
_LEAST_IMPORTANT_PERCENT = 99.9
_MOST_ERROR_POINTS = 5


class Shares:
    """One case's tasks, over all seeds."""

    def __init__(self) -> None:
        self._met: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))

    def add(self, column: str, arrivals: list[Arrival], met: list[bool]) -> None:
        for arrival, was_met in zip(arrivals, met, strict=True):
            self._met[ALL][column].append(was_met)
            self._met[arrival.kind][column].append(was_met)

    def rows(self, name: str, case: Case) -> Iterator[list[object]]:
        for kind, met in sorted(self._met.items()):
            percent = {column: 100 * fmean(met[column]) for column in COLUMNS}
            figures = [f"{percent[column]:.1f}" for column in COLUMNS]
            error = at_most(abs(percent[PREDICTED] - percent[LIVE]), _MOST_ERROR_POINTS, " points")
            yield [name, kind, len(met[LIVE]), *figures, _verdict(case, kind, percent[LIVE]), error]


def shares_table(rows: list[list[object]]) -> str:
    return table(["Case", "Kind", "Tasks", *COLUMNS, "Target", "Target for evaluate's error"], rows)


def _verdict(case: Case, kind: str, percent: float) -> str:
    if case.importance > 1:
        least = _LEAST_IMPORTANT_PERCENT if kind == IMPORTANT_KIND else None
    else:
        least = _LEAST_PERCENT.get(case.demand) if kind == ALL else None
    return "" if least is None else f"at least {least:g}%: {'met' if percent >= least else MISSED}"
