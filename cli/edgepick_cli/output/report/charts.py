"""The shapes that templates draw. All lie in a box of 100 by 100, which the page stretches to fit."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from edgepick_cli.output.report.axes import Axis, duration, linear, number, percent, share_axis, time_axis
from edgepick_cli.output.report.recorder import Details
from edgepick_cli.output.report.standings import Gap

_SHADES = 8
_WIDEST_GAP = 1.0  # a rule that costs over twice the best would squeeze the close calls out of sight


class Line(NamedTuple):
    policy: str
    points: list[tuple[float, float]]
    band: Sequence[tuple[float, float]] = ()  # the outline of its confidence interval


class Chart(NamedTuple):
    title: str
    x_title: str
    x: Axis
    y: Axis
    lines: list[Line]
    goal: float | None = None
    dots: bool = False

    def path(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x.place(x):g},{100 - self.y.place(y):g}" for x, y in points)


def gap_axis(gaps: Collection[Gap]) -> Axis:
    ends = [gap.share + side * (gap.margin or 0) for gap in gaps for side in (-1, 1)]
    return linear(max(min([0, *ends]), -1), min(max([0, *ends]), _WIDEST_GAP), percent)


def delay_chart(details: Details) -> Chart:
    """The share of tasks not yet done after each delay. A line levels off at its drop rate."""
    curves = {policy: found["unfinished"] for policy, found in details.items() if found["tasks"]}
    x = time_axis([seconds for curve in curves.values() for seconds, _ in curve])
    y = share_axis([1.0, *(share for curve in curves.values() for _, share in curve)])
    lines = []
    for policy, curve in curves.items():
        points = [(x.low, 1.0)]
        for seconds, share in curve:
            points += [(seconds, points[-1][1]), (seconds, share)]
        lines.append(Line(policy, [*points, (x.high, points[-1][1])]))
    return Chart("Tasks not yet done", "time since arrival", x, y, lines)


class LoadMap(NamedTuple):
    """A row for each edge and a column for each step."""

    edge_ids: list[str]
    steps: int
    x: Axis
    paths: dict[int, str]  # by shade


def load_shades(details: Details) -> list[float]:
    """The most load that each shade stands for. They double, and all policies share them."""
    rows = (row for found in details.values() for row in found["load"]["edges"].values())
    peak = max(map(max, rows), default=0)
    top = math.ceil(math.log2(peak)) if peak else 0
    return [2.0**power for power in range(top - _SHADES + 1, top + 1)]


def load_map(load: dict[str, Any], shades: Sequence[float]) -> LoadMap:
    def shade_of(tasks: float) -> int | None:
        return sum(tasks > most for most in shades) if tasks else None

    paths: dict[int, str] = {}
    steps = 0
    for row, loads in enumerate(load["edges"].values()):
        steps = 0
        for shade, run in groupby(loads, shade_of):
            length = len(list(run))
            if shade is not None:
                paths[shade] = f"{paths.get(shade, '')}M{steps} {row}.5h{length}"
            steps += length
    seconds = load["seconds"]
    ticks = linear(0, seconds, duration if seconds < 1 else lambda tick: f"{number(tick)} s").ticks
    x = Axis(0, seconds, {tick: label for tick, label in ticks.items() if tick <= seconds})
    return LoadMap(list(load["edges"]), steps, x, paths)
