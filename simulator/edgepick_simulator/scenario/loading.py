"""Loads a scenario: a TOML file or a built-in name, with its traces."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.scenario.access_points import check_access_points, check_moves
from edgepick_simulator.scenario.bounded_toml import parse_toml
from edgepick_simulator.scenario.changes import change
from edgepick_simulator.scenario.checks import check_fleet, check_tasks
from edgepick_simulator.scenario.labels import match_labels
from edgepick_simulator.scenario.schema import ScenarioSpec
from edgepick_simulator.scenario.settings import shown
from edgepick_simulator.scenario.traced_kinds import fitted, split_kinds, with_measured_speeds
from edgepick_simulator.traces.moves import MoveTrace, read_moves
from edgepick_simulator.traces.rates import STEP, RateTrace, read_rates
from edgepick_simulator.traces.spec import FileSpec
from edgepick_simulator.traces.tasks import TaskTrace, read_tasks

MAX_FILE_BYTES = 16 << 20
MAX_RATE_STEPS = 20_000_000  # over all groups of devices
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    spec: ScenarioSpec
    traces: tuple[TaskTrace | None, ...]  # one for each kind of task
    duration_seconds: float
    labels: tuple[dict[str, int], ...]  # for each kind, the device that each label in its trace stands for
    uplinks: dict[int, RateTrace] = field(default_factory=dict)  # by the number of the group of devices
    folder: Path = Path()  # that the paths of its traces start from
    tables: tuple[
        int, ...
    ] = ()  # for each kind, its `[[tasks]]` table, which a column of kinds makes several of
    moves: dict[int, MoveTrace] = field(default_factory=dict)  # as `uplinks`

    @property
    def file(self) -> Path:
        return BUILT_IN.get(self.name, Path(self.name)).absolute()

    @property
    def trace_files(self) -> dict[str, Path]:
        """Of tasks, uplinks and roaming, by the key that names each."""
        kinds = zip(self.tables, self.spec.tasks, strict=True)
        traces: dict[str, FileSpec | None] = {f"tasks.{i}.trace.path": kind.trace for i, kind in kinds}
        traces |= {
            f"devices.{i}.uplink_trace.path": group.uplink_trace for i, group in enumerate(self.spec.devices)
        }
        traces |= {
            f"devices.{i}.roaming.trace.path": group.roaming.trace
            for i, group in enumerate(self.spec.devices)
            if group.roaming
        }
        return {key: self.folder / trace.path for key, trace in traces.items() if trace}

    @property
    def files(self) -> list[Path]:
        return [self.file, *self.trace_files.values()]

    @cached_property
    def rate_steps(self) -> NDArray[np.void]:
        """The steps of all `uplinks` in one array, which episodes share."""
        return np.concatenate(
            [np.zeros(0, STEP), *(trace.steps for trace in self.uplinks.values())], dtype=STEP
        )


def load_scenario(name_or_path: str | Path, changes: Mapping[str, Any] | None = None) -> Scenario:
    name = str(name_or_path)
    path = BUILT_IN.get(name, Path(name))
    if not os.path.isfile(path):
        hint = f": {suggestion(name, BUILT_IN)}" if path.name == name and not path.suffix else ""
        raise UserError(f"there is no scenario file or built-in scenario named {name!r}{hint}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{name}: a scenario file may have at most {MAX_FILE_BYTES >> 20} MiB")
        tables = parse_toml(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name} is not valid TOML: {error}") from None
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None
    for key, value in (changes or {}).items():
        try:
            change(tables, key, value)
        except ValueError as error:
            raise UserError(f"{name}: {error}") from None
    return make_scenario(tables, name, path.parent)


def make_scenario(tables: dict[str, Any], name: str = "scenario", folder: Path = Path()) -> Scenario:
    """A scenario from the tables of a scenario file. Traces are found relative to `folder`."""
    try:
        spec = with_measured_speeds(ScenarioSpec.model_validate(tables))
        check_fleet(spec)
        uplinks, moves = _read_uplinks(spec, folder), _read_moves(spec, folder)
        traces = tuple(
            fitted(spec, kind, read_tasks(kind.trace, folder)) if kind.trace else None for kind in spec.tasks
        )
        duration = spec.duration_seconds or _span_of(traces)
        check_tasks(spec, traces, duration)
        check_access_points(spec, duration, sum(trace.moves for trace in moves.values()))
        labels = match_labels(spec, traces)
        spec, traces, numbers = split_kinds(spec, traces)
    except ValidationError as error:
        raise UserError(f"{name}: {_first_mistake(error)}") from None
    except (ValueError, UserError) as error:
        raise UserError(f"{name}: {error}") from None
    labels = tuple(labels[number] for number in numbers)
    return Scenario(name, spec, traces, duration, labels, uplinks, folder.absolute(), numbers, moves)


def _read_uplinks(spec: ScenarioSpec, folder: Path) -> dict[int, RateTrace]:
    uplinks, steps = {}, 0
    for i, group in enumerate(spec.devices):
        if group.uplink_trace:
            uplinks[i] = read_rates(group.uplink_trace, folder)
            if (steps := steps + len(uplinks[i].steps)) > MAX_RATE_STEPS:
                raise ValueError(
                    f"devices[{i}].uplink_trace: all such traces may have {MAX_RATE_STEPS:,} steps together"
                )
    return uplinks


def _read_moves(spec: ScenarioSpec, folder: Path) -> dict[int, MoveTrace]:
    moves = {}
    for i, group in enumerate(spec.devices):
        if group.roaming and group.roaming.trace:
            moves[i] = read_moves(group.roaming.trace, folder)
            check_moves(spec, i, moves[i])
    return moves


def _span_of(traces: tuple[TaskTrace | None, ...]) -> float:
    ends = [trace.end_seconds for trace in traces if trace is not None]
    if not ends:
        raise ValueError("duration_seconds is missing")
    return max(ends)


def _first_mistake(error: ValidationError) -> str:
    mistake = error.errors()[0]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"]).lstrip(".")
    if mistake["type"] == "missing":
        return f"{key} is missing"
    if mistake["type"] == "too_long":
        return f"{key}: there may be at most {mistake['ctx']['max_length']:,}"
    table = ".".join(part for part in mistake["loc"] if isinstance(part, str))
    if mistake["type"] == "tuple_type" and (table == key or table == "tasks.splits"):
        return f"{key}: write [[{table}]], with double brackets, above each group"
    if mistake["type"] in ("tuple_type", "model_type"):
        wanted = "a list" if mistake["type"] == "tuple_type" else "one table, such as { key = value }"
        message = f"should be {wanted}, not {shown(mistake['input'])}"
    elif mistake["type"] == "value_error":
        message = mistake["msg"].removeprefix("Value error, ")
    else:
        message = f"{mistake['msg'].removeprefix('Input ')}, not {shown(mistake['input'])}"
    return f"{key}: {message}" if key else message
