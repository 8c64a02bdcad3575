"""Shows a sweep's results: as a table, as JSON and as CSV."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from edgepick_cli.output.display import round_trip_note, seconds_format, weighting_note
from edgepick_cli.output.kinds import printable, worst_kind
from edgepick_cli.output.report import Point
from edgepick_cli.output.report.pages import MOST_DETAILED_POINTS
from edgepick_cli.output.report.standings import leaders
from edgepick_cli.output.tasks_csv import as_text
from edgepick_cli.output.uses import has_surcharges, uses_in
from edgepick_policy.files import FileKind, replacing, starts_with
from edgepick_simulator.scenario.schema import ScenarioSpec
from edgepick_simulator.scoring.evaluation import BOUND, result_of, without_episodes
from edgepick_simulator.scoring.own_rules.parameters import RULE_TABLE
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.studies.jobs import Job
from edgepick_simulator.studies.sweep import paired


def _has_only_own_columns(path: Path) -> bool:
    """Those are the keys that were varied, then the results, then each kind's."""
    (result,) = paired([result_of(Score(""))])
    results = ",".join(_flattened(without_episodes(result)))
    varied = rf"(({'|'.join([*ScenarioSpec.model_fields, RULE_TABLE])})(\.[^,\r\n]+)?,)+"
    return starts_with(rf"{varied}{results}(,kinds\.\d+\.\w+)*\n".encode())(path)


SWEEP_CSV = FileKind("a CSV from sweep with only its own columns", _has_only_own_columns)


def jobs_to_detail(jobs: Sequence[Job], policies: int) -> list[tuple[int, Job]]:
    """Those of as many points as a report shows in full, evenly spread, each with its point's number."""
    points = set(np.linspace(0, len(jobs) // policies - 1, MOST_DETAILED_POINTS).round().tolist())
    numbered = ((number // policies, job) for number, job in enumerate(jobs))
    return [(point, job) for point, job in numbered if point in points and job["policy"]["name"] != BOUND]


def _rows(points: Sequence[Point]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    return ((dict(point.values), without_episodes(result)) for point in points for result in point.results)


def print_json(scenario: str, seed: int, points: Sequence[Point]) -> None:
    results = [{"point": values, **result} for values, result in _rows(points)]
    print(json.dumps({"scenario": scenario, "seed": seed, "results": results}, indent=2))


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flattened(result: dict[str, Any]) -> dict[str, Any]:
    """Several kinds get columns such as `kinds.0.drop_rate`. A lone kind's would repeat the others."""
    columns = {key: value for key, value in result.items() if key != "kinds"}
    for number, kind in enumerate(result["kinds"] if len(result["kinds"]) > 1 else ()):
        columns |= {f"kinds.{number}.{key}": value for key, value in kind.items()}
    return columns


def write_csv(path: Path, points: Sequence[Point]) -> None:
    def cell(value: Any) -> Any:
        return value if value is None or type(value) in (int, float) else as_text(_spelt(value))

    rows = [values | _flattened(result) for values, result in _rows(points)]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(cell, columns))
        writer.writerows(map(cell, map(row.get, columns)) for row in rows)


def _worst_kind_cell(result: dict[str, Any]) -> str:
    kind = worst_kind(result)
    return f"{kind['drop_rate']:.1%} {printable(kind['name'])}" if kind else ""


def print_table(title: str, points: Sequence[Point], best_baseline_only: bool) -> None:
    every = [result for point in points for result in point.results]
    costs = (result["mean_cost_seconds"] for result in every)
    unit, time = seconds_format(min(filter(None, costs), default=0.0))
    columns: dict[str, tuple[str, Any]] = {
        "mean_cost_seconds": (f"cost\n{unit}", time),
        "mean_cost_margin_seconds": ("±", time),
        "drop_rate": ("dropped", "{:.2%}".format),
        "mean_delay_seconds": ("delay\nmean", time),
        "p95_delay_seconds": ("p95", time),
    }
    if uses := uses_in(every):
        del columns["p95_delay_seconds"]  # to make room
        columns |= {key: (name, "{:#.3g}".format) for key, name in uses.items()}
    if by_kind := any(len(result["kinds"]) > 1 for result in every):
        del columns["mean_delay_seconds"]  # which says little of a mix, and leaves room for the worst kind
    table = Table(
        *(Column(key.replace(".", ".\n", 1), justify="right", overflow="fold") for key in points[0].values),
        Column("policy", overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading, _ in columns.values()),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    if by_kind:
        table.add_column("kind most\ndropped", overflow="fold")
    for point in points:
        results = [
            r for r in point.results if not best_baseline_only or r["policy"] in leaders(point.results)
        ]
        for result in results:
            values = (_spelt(value) if result is results[0] else "" for value in point.values.values())
            cells = ("" if result[key] is None else show(result[key]) for key, (_, show) in columns.items())
            table.add_row(*values, result["policy"], *cells, *([_worst_kind_cell(result)] if by_kind else []))

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, soft_wrap=True)
    console.print(table)
    cost = "Cost has surcharges, and counts" if has_surcharges(every) else "Cost counts"
    console.print(f"{cost} a drop as twice its deadline. Delays are of finished tasks.", soft_wrap=True)
    for note in (*weighting_note(every), *round_trip_note(every)):
        console.print(f"{note}.", soft_wrap=True)
    if best_baseline_only:
        console.print("Each point shows its best baseline. --out and --json have them all.", soft_wrap=True)
