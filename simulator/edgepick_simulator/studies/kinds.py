"""Holds each kind of task to a plan's goals. Pooled with the rest, a rare kind could fail unseen."""

from collections.abc import Sequence
from typing import Any

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.jit.compiled import Array
from edgepick_simulator.scenario.checks import sends
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.studies.goals import Goal, measure, worst


def _is_scored(scenario: Scenario, k: int) -> bool:
    """Whether a device that asks can ever have a task of this kind."""
    kind, trace = scenario.spec.tasks[k], scenario.traces[k]
    if trace:
        arrives = bool((trace.seconds[:1] < (scenario.spec.duration_seconds or float("inf"))).any())
    else:
        arrives = bool(kind.rate_per_second and kind.rate_per_second.high)
    return arrives and any(group.asks and sends(kind, group) for group in scenario.spec.devices)


def _kinds_named(scenario: Scenario, name: str) -> list[int]:
    names = scenario.spec.kind_names
    found = [k for k, one in enumerate(names) if one == name] or [
        k for k in range(len(names)) if str(k) == name
    ]
    if not found:
        raise UserError(f"{scenario.name} has no kind of task named {name!r}: {suggestion(name, names)}")
    if not any(_is_scored(scenario, k) for k in found):
        raise UserError(f"{scenario.name}: no device that asks has tasks of kind {name!r}, so none is scored")
    return [k for k in found if _is_scored(scenario, k)]


def kinds_held_to(goals: Sequence[Goal], scenario: Scenario) -> list[list[int]]:
    """For each goal, the numbers of its kinds. A kind's own goal replaces the general one of that name."""
    own = {goal: _kinds_named(scenario, goal.kind) for goal in goals if goal.kind is not None}
    scored = [k for k in range(len(scenario.spec.tasks)) if _is_scored(scenario, k)] or [0]
    held = []
    for goal in goals:
        replaced = {k for other, kinds in own.items() if other.name == goal.name for k in kinds}
        replaced = replaced if goal.budget is None else set()  # a general budget is for all together
        held.append(own.get(goal) or [k for k in scored if k not in replaced])
        if not held[-1]:
            raise UserError(f"every kind has its own goal for {goal.name}, so leave out the general one")
    return held


def measure_kinds(goal: Goal, kinds: Sequence[tuple[str, Sequence[Array]]]) -> dict[str, Any]:
    """The measure of the kind that fares worst, with all of them under "kinds". Each is a name and delays."""
    measures = [{"kind": name} | measure(goal, delays) for name, delays in kinds]
    return worst(measures) | {"kinds": measures}
