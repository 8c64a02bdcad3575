"""What a trace's columns mean for its kind of task: measured work, several kinds, and ties in slots."""

from dataclasses import replace

import numpy as np

from edgepick_policy.errors import suggestion
from edgepick_simulator.scenario.checks import can_run, senders
from edgepick_simulator.scenario.schema import MAX_KINDS, DeviceGroup, EdgeGroup, ScenarioSpec, TaskKind
from edgepick_simulator.scenario.spans import Span
from edgepick_simulator.traces.tasks import TaskTrace

NOMINAL_CYCLES = 1e9  # the work of a task that takes its kind's `run_ms`
MAX_NAME_LENGTH = 100


def _groups(spec: ScenarioSpec) -> list[DeviceGroup | EdgeGroup]:
    return [*spec.devices, *spec.edges]


def _able_groups(spec: ScenarioSpec, kind: TaskKind) -> list[DeviceGroup | EdgeGroup]:
    groups: list[DeviceGroup | EdgeGroup] = [*senders(spec, kind), *spec.edges]
    return [group for group in groups if can_run(kind, group)]


def _measured_on(spec: ScenarioSpec, kind: TaskKind) -> str:
    """The group where `run_time` was measured. Logs are written by servers, so by default it is the edges."""
    if kind.trace and kind.trace.run_time and (name := kind.trace.run_time.on):
        known = list(kind.run_ms or dict.fromkeys(group.name for group in _groups(spec)))
        if name not in known:
            among = " in run_ms" if kind.run_ms else ""
            raise ValueError(
                f"trace.run_time.on: no group{among} is named {name!r}: {suggestion(name, known)}"
            )
        return name
    able = _able_groups(spec, kind)
    names = list(
        dict.fromkeys(one.name for one in [one for one in able if isinstance(one, EdgeGroup)] or able)
    )
    if len(names) != 1:
        raise ValueError(
            f"trace.run_time.on is missing: name the group where it was measured, of {names[:10]}"
        )
    return names[0]


def with_measured_speeds(spec: ScenarioSpec) -> ScenarioSpec:
    """Where no group has a speed to compare with, a measured kind runs only where it was measured."""
    kinds = list(spec.tasks)
    for i, kind in enumerate(kinds):
        if not (kind.trace and kind.trace.run_time):
            continue
        try:
            name = _measured_on(spec, kind)
        except ValueError as error:
            raise ValueError(f"tasks[{i}].{error}") from None
        if kind.run_ms is None and not any(group.cpu_ghz for group in _able_groups(spec, kind)):
            kinds[i] = kind.model_copy(update={"run_ms": {name: Span(1e3, 1e3)}})
    return spec.model_copy(update={"tasks": tuple(kinds)})


def fitted(spec: ScenarioSpec, kind: TaskKind, trace: TaskTrace) -> TaskTrace:
    """With its running times as cycles, and with no spreading that would stay within a slot."""
    if trace.spread_seconds <= (spec.slot_seconds or 0.0) * (1 + 1e-9):
        trace = replace(trace, is_tied=None, spread_seconds=0.0)
    if trace.run_seconds is None:
        return trace
    name = _measured_on(spec, kind)
    if kind.run_ms:
        hz = NOMINAL_CYCLES * 1e3 / kind.run_ms[name].mean
    else:
        speeds = [group.cpu_ghz.mean for group in _groups(spec) if group.name == name and group.cpu_ghz]
        if not speeds:
            raise ValueError(f"the group {name!r} needs cpu_ghz, as trace.run_time was measured on it")
        hz = float(np.mean(speeds)) * 1e9
    return replace(trace, cycles=trace.run_seconds * hz)


def split_kinds(
    spec: ScenarioSpec, traces: tuple[TaskTrace | None, ...]
) -> tuple[ScenarioSpec, tuple[TaskTrace | None, ...], tuple[int, ...]]:
    """A kind for each value in a column of kinds. Also gives the number of each kind's `[[tasks]]` table."""
    found: list[tuple[TaskKind, TaskTrace | None, int]] = []
    for table, (kind, trace) in enumerate(zip(spec.tasks, traces, strict=True)):
        if trace is None or trace.kind is None:
            found.append((kind, trace, table))
            continue
        for index in np.unique(trace.kind):
            if len(name := trace.kind_names[index]) > MAX_NAME_LENGTH:
                raise ValueError(
                    f"tasks[{table}].trace.kind: {name[:60]!r}... has over {MAX_NAME_LENGTH} characters: "
                    "shorten the names with kind.pattern"
                )
            found.append((kind.model_copy(update={"name": name}), trace.only(trace.kind == index), table))
    if len(found) > MAX_KINDS:
        raise ValueError(
            f"tasks: with those of trace.kind there are {len(found)} kinds, and the limit is {MAX_KINDS}"
        )
    kinds, parts, tables = zip(*found, strict=True)
    return spec.model_copy(update={"tasks": kinds}), parts, tables
