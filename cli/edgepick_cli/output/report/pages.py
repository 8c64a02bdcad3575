"""Fills the templates, which escape every name, and writes the page."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from edgepick_cli.output.display import round_trip_note, weighting_note
from edgepick_cli.output.kinds import worst_kind
from edgepick_cli.output.report import axes, charts, findings, standings
from edgepick_cli.output.report.recorder import DROP_PLACES, STAGES, Details
from edgepick_cli.output.report.standings import Result
from edgepick_cli.output.report.study import Limit, Point, study_charts
from edgepick_cli.output.uses import has_surcharges, uses_in
from edgepick_policy.files import FileKind, replacing, starts_with
from edgepick_simulator.calibration.traffic import Traffic
from edgepick_simulator.scoring.evaluation import BASELINES, BOUND
from edgepick_simulator.studies.prediction import Prediction

REPORT = FileKind("a report from edgepick", starts_with("<!doctype html>.* · edgepick</title>".encode()))
# What a study's page holds at most. It says when it leaves something out.
MOST_CHART_GROUPS, MOST_DETAILED_POINTS, MOST_LISTED_POINTS = 24, 12, 200


def write_comparison_report(
    path: Path, *, title: str, results: Sequence[Result], details: Details, notes: Sequence[str] = ()
) -> None:
    """The page of `evaluate` and `replay`. `results` has a `result_of` for each policy."""
    _write(path, "comparison.html", results, title=title, notes=notes, results=results, details=details)


def write_study_report(
    path: Path,
    *,
    title: str,
    points: Sequence[Point],
    goal: Mapping[str, Limit] | None = None,
    verdicts: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """The page of `sweep` and `plan`. All strings are plain text.

    Parameters
    ----------
    points
        Listed in this order. They are drawn against the key with the most values, and other keys get a set of
        charts for each of their settings. The first 12 that have details are also shown in full.
    goal
        Upper limits by a result's key, such as `{"drop_rate": Limit("Dropped", 0.01)}`. Each gets a chart.
    verdicts
        The answer, a sentence each, for the top of the page.
    notes
        Small print under the title, such as the seed and the keys that were changed.
    """
    _write(
        path,
        "study.html",
        [result for point in points for result in point.results],
        title=title,
        notes=notes,
        verdicts=verdicts,
        points=points,
        groups=list(study_charts(points, goal or {}).items()),
    )


def write_log_report(path: Path, traffic: Traffic, prediction: Prediction) -> None:
    """The page of `report`. It is private, as it names what the log does."""
    title = f"Site {traffic.site_id}" if traffic.site_id else "Your site"
    values: dict[str, Any] = {
        "title": title,
        "traffic": traffic,
        "prediction": prediction,
        "findings": findings,
    }
    _write(path, "log.html", [], notes=[findings.extent(traffic)], private=True, **values)


def _write(
    path: Path,
    template: str,
    shown: Sequence[Result],
    /,
    notes: Sequence[str],
    private: bool = False,
    **values: Any,
) -> None:
    policies = dict.fromkeys(result["policy"] for result in shown)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=axes.number, duration=axes.duration, percent=axes.percent)
    environment.globals.update(
        charts=charts,
        standings=standings,
        worst_kind=worst_kind,
        several_kinds=any(len(result["kinds"]) > 1 for result in shown),
        notes=[*notes, *weighting_note(shown), *round_trip_note(shown)],
        series={policy: f"s{i}" for i, policy in enumerate(policies)},  # names never become CSS
        version=version("edgepick"),
        BOUND=BOUND,
        DROP_PLACES=DROP_PLACES,
        BASELINES=BASELINES,
        STAGES=STAGES if has_surcharges(shown) else STAGES[:-1],
        surcharged=has_surcharges(shown),
        uses=uses_in(shown),
        MOST_CHART_GROUPS=MOST_CHART_GROUPS,
        MOST_DETAILED_POINTS=MOST_DETAILED_POINTS,
        MOST_LISTED_POINTS=MOST_LISTED_POINTS,
    )
    page = environment.get_template(template).render(values)
    with replacing(path, private=private) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")  # a file's name need not be UTF-8
