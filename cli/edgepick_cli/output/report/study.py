"""Draws the results of a sweep or a plan against the key that was varied."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgepick_cli.output.report.axes import Axis, amount_axis, categories, key_axis, share_axis, time_axis
from edgepick_cli.output.report.charts import Chart, Line
from edgepick_cli.output.report.recorder import Details
from edgepick_cli.output.report.standings import Result
from edgepick_cli.output.uses import uses_in

_FIGURES = {
    "mean_cost_seconds": "Mean cost",
    "drop_rate": "Dropped",
    "mean_delay_seconds": "Mean delay",
    "p95_delay_seconds": "95th percentile of delay",
}


class Limit(NamedTuple):
    """A goal, which is drawn as a line on the chart of its figure."""

    title: str
    value: float


class Point(NamedTuple):
    """One setting of the varied keys."""

    values: Mapping[str, Any]  # by key, such as {"edges.count": 3}; every point has the same keys
    results: Sequence[Result]  # a `result_of` for each policy played here; points may differ in these
    details: Details | None = None  # `Recorder.details()` of any of them, if the point is to be shown in full

    def label(self, without: str | None = None) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.values.items() if key != without)


def study_charts(points: Sequence[Point], goal: Mapping[str, Limit]) -> dict[str, list[Chart]]:
    """Charts against the key that has the most values, for each setting of the other keys."""
    if not points or not points[0].values:
        return {}
    key = max(points[0].values, key=lambda key: len({str(point.values[key]) for point in points}))
    x, places = _lay_out([point.values[key] for point in points])
    groups: dict[str, list[tuple[float, Result]]] = {}
    for place, point in zip(places, points, strict=True):
        groups.setdefault(point.label(without=key), []).extend((place, result) for result in point.results)

    charts: dict[str, list[Chart]] = {label: [] for label in groups}
    uses = uses_in(result for point in points for result in point.results)
    titles = _FIGURES | {figure: f"{name.capitalize()} for each task" for figure, name in uses.items()}
    for figure in dict.fromkeys([*goal, *titles]):
        title, limit = goal.get(figure) or (titles[figure], None)
        lines = {label: _lines(group, figure) for label, group in groups.items()}
        y = _figure_axis(figure, [line for some in lines.values() for line in some], limit)
        for label in groups:
            charts[label].append(Chart(title, key, x, y, lines[label], limit, dots=True))
    if "mean_joules" in uses:
        for label, chart in _delay_against_energy(groups).items():
            charts[label].append(chart)
    return charts


def _delay_against_energy(groups: Mapping[str, list[tuple[float, Result]]]) -> dict[str, Chart]:
    """A policy's points are joined in the order of the varied key. A drop counts as twice its deadline."""
    curves: dict[str, dict[str, list[tuple[float, float]]]] = {label: {} for label in groups}
    for label, group in groups.items():
        for _, result in sorted(group, key=lambda pair: pair[0]):
            if result["mean_joules"] is not None:
                delay = result["mean_cost_seconds"] - result["mean_surcharge_seconds"]
                curves[label].setdefault(result["policy"], []).append((result["mean_joules"], delay))
    every = [point for some in curves.values() for curve in some.values() for point in curve]
    x, y = amount_axis([joules for joules, _ in every]), time_axis([delay for _, delay in every])
    title = "Delay against energy (cost without surcharges)"
    return {
        label: Chart(title, "joules for each task", x, y, [Line(*one) for one in some.items()], dots=True)
        for label, some in curves.items()
    }


def _lay_out(values: list[Any]) -> tuple[Axis, list[float]]:
    """The axis, and each value as a number on it."""
    if all(type(value) in (int, float) for value in values):
        return key_axis(values), values
    labels = list(dict.fromkeys(map(str, values)))
    return categories(labels), [labels.index(str(value)) for value in values]


def _lines(group: list[tuple[float, Result]], figure: str) -> list[Line]:
    by_policy: dict[str, list[tuple[float, float, float]]] = {}
    for x, result in group:
        if result[figure] is not None:
            margin = result["mean_cost_margin_seconds"] if figure == "mean_cost_seconds" else None
            by_policy.setdefault(result["policy"], []).append((x, result[figure], margin or 0.0))
    lines = []
    for policy, found in by_policy.items():
        found.sort()
        above = [(x, y + margin) for x, y, margin in found if margin]
        below = [(x, y - margin) for x, y, margin in reversed(found) if margin]
        lines.append(Line(policy, [(x, y) for x, y, _ in found], above + below))
    return lines


def _figure_axis(figure: str, lines: list[Line], goal: float | None) -> Axis:
    values = [y for line in lines for _, y in line.points] + ([] if goal is None else [goal])
    if figure.endswith(("_joules", "_money")):
        return amount_axis(values)
    return time_axis(values) if figure.endswith("_seconds") else share_axis(values)
