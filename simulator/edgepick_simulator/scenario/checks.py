"""Checks of a scenario that span its tables. Each raises ValueError, starting with the key at fault."""

from collections.abc import Iterable, Iterator

from edgepick_policy.errors import suggestion
from edgepick_policy.model.time import deadline_ticks
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS, MAX_EDGES
from edgepick_simulator.scenario.schema import (
    MAX_DEVICES,
    AccessPointGroup,
    DeviceGroup,
    EdgeGroup,
    ScenarioSpec,
    TaskKind,
)
from edgepick_simulator.traces.rates import LONGEST_SECONDS
from edgepick_simulator.traces.tasks import TaskTrace

MAX_TASKS = 20_000_000  # in one episode
MAX_TICKS = 1e12  # slots, load periods or fades in one episode
MAX_FADES = 100_000  # within one deadline


def sends(kind: TaskKind, group: DeviceGroup) -> bool:
    return kind.devices is None or group.name in kind.devices


def senders(spec: ScenarioSpec, kind: TaskKind) -> list[DeviceGroup]:
    return [group for group in spec.devices if sends(kind, group)]


def can_run(kind: TaskKind, group: DeviceGroup | EdgeGroup) -> bool:
    listed = kind.runs_on is None or group.name in kind.runs_on
    return listed and (kind.run_ms is None or group.name in kind.run_ms)


def _check_names(
    key: str, names: Iterable[str] | None, groups: Iterable[AccessPointGroup | DeviceGroup | EdgeGroup]
) -> None:
    known = dict.fromkeys(group.name for group in groups) if names else {}
    for name in names or ():
        if name not in known:
            raise ValueError(f"{key}: no group is named {name!r}: {suggestion(name, known)}")


def _groups_without_speed(spec: ScenarioSpec, kind: TaskKind) -> Iterator[str]:
    for i, devices in enumerate(spec.devices):
        if devices.cpu_ghz is None and sends(kind, devices) and can_run(kind, devices):
            yield f"devices[{i}]"
    for i, edges in enumerate(spec.edges):
        if edges.cpu_ghz is None and can_run(kind, edges):
            yield f"edges[{i}]"


def check_fleet(spec: ScenarioSpec) -> None:
    for key, groups, limit in (("devices", spec.devices, MAX_DEVICES), ("edges", spec.edges, MAX_EDGES)):
        if (count := sum(group.count for group in groups)) > limit:
            raise ValueError(f"{key}: count adds up to {count:,}, and the limit is {limit:,}")
    for name in {group.name for group in spec.devices} & {group.name for group in spec.edges}:
        raise ValueError(f"edges: the name {name!r} is also that of a group of devices")
    if spec.slot_seconds and spec.load_period_seconds not in (None, spec.slot_seconds):
        raise ValueError("load_period_seconds: with slot_seconds, loads are sampled in every slot")
    for i, group in enumerate(spec.devices):
        _check_names(f"devices[{i}].edges", group.edges, spec.edges)
        _check_names(f"devices[{i}].access_points", group.access_points, spec.access_points)
        if spec.edges and not (group.uplink_mbps or group.radio or group.uplink_trace or group.access_points):
            raise ValueError(f"devices[{i}]: uplink_mbps is missing (or give a radio or an uplink_trace)")
    used = {name for group in spec.devices for name in group.access_points or ()}
    for i, points in enumerate(spec.access_points):
        _check_names(f"access_points[{i}].edges", points.edges, spec.edges)
        if points.name not in used:
            raise ValueError(
                f"access_points[{i}]: no group of devices names {points.name!r} in its access_points"
            )
    for i, kind in enumerate(spec.tasks):
        _check_names(f"tasks[{i}].devices", kind.devices, spec.devices)
        _check_names(f"tasks[{i}].runs_on", kind.runs_on, (*spec.devices, *spec.edges))
        _check_names(f"tasks[{i}].run_ms", kind.run_ms, (*spec.devices, *spec.edges))
        if kind.devices == ():
            raise ValueError(f"tasks[{i}].devices: names no group")
        if kind.run_ms is None and (key := next(_groups_without_speed(spec, kind), "")):
            raise ValueError(f"{key}: cpu_ghz is missing, and tasks[{i}] gives its work in cycles")
    if not any(group.asks for kind in spec.tasks for group in senders(spec, kind)):
        raise ValueError("devices: no group both asks and has tasks")


def check_tasks(spec: ScenarioSpec, traces: tuple[TaskTrace | None, ...], duration_seconds: float) -> None:
    if spec.warm_up_seconds and spec.warm_up_seconds >= duration_seconds:
        raise ValueError(
            f"warm_up_seconds: should be less than the {duration_seconds:g} s for which tasks arrive"
        )
    total = 0.0
    for i, (kind, trace) in enumerate(zip(spec.tasks, traces, strict=True)):
        count = sum(group.count for group in senders(spec, kind))
        if trace is not None:
            total += len(trace.seconds)
        elif kind.rate_per_second:
            total += count * (
                kind.rate_per_second.high * duration_seconds + (kind.arrivals == "bursts") * kind.burst_size
            )
            _check_bernoulli(f"tasks[{i}]", kind, kind.rate_per_second.high, spec.slot_seconds)
        if trace is not None and trace.deadline_seconds is not None:
            _check_deadlines(
                f"tasks[{i}].trace.deadline", spec, trace.deadline_seconds.min(), trace.deadline_seconds.max()
            )
        elif kind.deadline_seconds:
            _check_deadlines(f"tasks[{i}].deadline_seconds", spec, *kind.deadline_seconds)
    if total > MAX_TASKS:
        raise ValueError(f"tasks: an episode could have {total:,.0f}, and the limit is {MAX_TASKS:,}")
    _check_ticks(spec, duration_seconds + max(kind.jitter_seconds.high for kind in spec.tasks))


def _check_ticks(spec: ScenarioSpec, last_arrival_seconds: float) -> None:
    ticks = {
        "slot_seconds": spec.slot_seconds,
        "load_period_seconds": spec.load_period_seconds or DEFAULT_LOAD_PERIOD_SECONDS,
    }
    for i, group in enumerate(spec.devices):
        if group.radio and group.radio.fading != "none":
            ticks[f"devices[{i}].radio.coherence_seconds"] = group.radio.coherence_seconds
    for key, seconds in ticks.items():
        if seconds and last_arrival_seconds / seconds > MAX_TICKS:
            raise ValueError(f"{key}: an episode would last more than {MAX_TICKS:g} times as long")


def _check_bernoulli(key: str, kind: TaskKind, rate: float, slot_seconds: float | None) -> None:
    if kind.arrivals != "bernoulli":
        return
    if slot_seconds is None:
        raise ValueError(f"{key}.arrivals: 'bernoulli' needs slot_seconds; in continuous time use 'poisson'")
    if rate * slot_seconds > 1 + 1e-9:
        raise ValueError(f"{key}.rate_per_second: 'bernoulli' brings at most one task a slot; use 'poisson'")


def _check_deadlines(key: str, spec: ScenarioSpec, shortest: float, longest: float) -> None:
    if shortest <= 0:
        raise ValueError(f"{key}: should be above 0")
    if longest > LONGEST_SECONDS:
        raise ValueError(f"{key}: should be at most {LONGEST_SECONDS:g} s")
    if spec.slot_seconds and deadline_ticks(float(shortest), spec.slot_seconds) < 2:
        raise ValueError(
            f"{key}: {shortest:g} s is less than 2 slots of slot_seconds = {spec.slot_seconds:g}"
        )
    for i, group in enumerate(spec.devices):
        if (
            group.radio
            and group.radio.fading != "none"
            and longest > MAX_FADES * group.radio.coherence_seconds
        ):
            raise ValueError(
                f"devices[{i}].radio.coherence_seconds: a deadline may span at most {MAX_FADES:,}"
            )
