"""What a plan varies: the count of one group, or of several in the scenario's proportions."""

import heapq
from dataclasses import dataclass

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.query import MAX_EDGES
from edgepick_simulator.scenario.access_points import room_at_access_points
from edgepick_simulator.scenario.checks import MAX_TASKS, sends
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scenario.schema import MAX_DEVICES, DeviceGroup, EdgeGroup

USUAL_GROWTH = 16  # of devices: a policy that keeps tasks local suits any number, so the search needs an end


@dataclass(frozen=True)
class Counts:
    table: str  # "edges" or "devices"
    groups: dict[int, DeviceGroup | EdgeGroup]  # those that vary, by their numbers
    others: int  # in the table's other groups
    lowest: int
    highest: int

    @property
    def stated(self) -> int:
        return sum(group.count for group in self.groups.values())

    def changes(self, total: int) -> dict[str, int]:
        """Shares out a total by Sainte-Laguë's method, under which no group shrinks as the total grows."""
        weights = {number: group.count if self.stated else 1 for number, group in self.groups.items()}
        each = self.lowest // len(weights)
        counts = dict.fromkeys(weights, each)
        claims = sorted((-weight / (2 * each + 1), number) for number, weight in weights.items())
        for _ in range(total - self.lowest):
            number = claims[0][1]
            counts[number] += 1
            heapq.heapreplace(claims, (-weights[number] / (2 * counts[number] + 1), number))
        return {f"{self.table}.{number}.count": count for number, count in counts.items()}


def counts_to_search(scenario: Scenario, find: str, up_to: int | None) -> Counts:
    """`find` is "edges" or "devices", with a group's name or number after a dot to vary it alone."""
    table, _, name = find.removesuffix(".count").partition(".")
    if table not in ("edges", "devices"):
        raise UserError(f"--find takes edges, devices, or a group such as edges.gpu, and not {find!r}")
    everyone: dict[int, DeviceGroup | EdgeGroup] = dict(enumerate(getattr(scenario.spec, table)))
    if not everyone:
        raise UserError(f"{scenario.name} has no [[edges]]: add one, to say what an edge is like")
    if name:
        groups = {n: group for n, group in everyone.items() if name in (group.name, str(n))}
    else:
        groups = {n: group for n, group in everyone.items() if getattr(group, "asks", True)}
    if not groups:
        hint = suggestion(name, (group.name for group in everyone.values()))
        raise UserError(f"{scenario.name} has no group of {table} named {name!r}: {hint}")
    others = sum(group.count for n, group in everyone.items() if n not in groups)
    if table == "edges":
        lowest, limit = 0, MAX_EDGES - others
        usual = limit
    else:
        lowest, limit = len(groups), min(MAX_DEVICES - others, _room_for_devices(scenario, set(groups)))
        usual = min(limit, USUAL_GROWTH * max(16, sum(group.count for group in groups.values())))
    if up_to is not None and not lowest <= up_to <= limit:
        raise UserError(f"--up-to should be from {lowest:,} to {limit:,} for these {table}")
    return Counts(table, groups, others, lowest, up_to or usual)


def _room_for_devices(scenario: Scenario, numbers: set[int]) -> int:
    """How many these groups can have, even if all were of the busiest, within a scenario's limits."""
    spec, fixed, each = scenario.spec, 0.0, dict.fromkeys(numbers, 0.0)
    if traced := numbers & scenario.moves.keys():
        raise UserError(
            f"devices[{min(traced)}] roam by a trace, which fixes their number: give stay_seconds instead"
        )
    for k, (kind, trace) in enumerate(zip(spec.tasks, scenario.traces, strict=True)):
        fixed += len(trace.seconds) if trace else 0
        for number, group in enumerate(spec.devices):
            if sends(kind, group) and number in numbers and trace:
                raise UserError(
                    f"tasks[{k}] come from a trace, so more devices would bring no more of them: "
                    f"for more traffic, sweep tasks.{k}.trace.speedup"
                )
            if sends(kind, group) and kind.rate_per_second and not trace:
                tasks = kind.rate_per_second.high * scenario.duration_seconds + kind.burst_size
                if number in numbers:
                    each[number] += tasks
                else:
                    fixed += tasks * group.count
    stated = sum(spec.devices[number].count for number in numbers)
    by_tasks = int((MAX_TASKS - fixed) / max(1.0, *each.values()))
    return max(stated, min(by_tasks, room_at_access_points(spec, numbers)))
