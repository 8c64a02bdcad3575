"""Each device's lowest cost if it knew all its tasks and never waited at an edge, but paid for its time.

A dynamic programme over plans, each of which is (when the CPU is free, when the uplink is free, cost).
Only plans that no other beats on all three are kept. Past MAX_PLANS, neighbours are merged into the
best of each of their parts, which can only lower the result, so it stays a true bound. A task leaves its
queue when it is due, as running on could only delay others.
"""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import (
    Array,
    Record,
    compiled,
    compiled_inline,
    entry_point_for_threads,
    record,
)
from edgepick_policy.model.objective import in_time, miss_cost, weighted_cost
from edgepick_simulator.scoring.bound_routes import ROUTE, Prices, list_routes, quickest_upload
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at, upload_time
from edgepick_simulator.workload.tasks import deadline_of, is_offered, local_time

GRID = 12
MAX_PLANS = GRID * GRID
PLAN = record(cpu=float, uplink=float, cost=float)
_TASKS_BETWEEN_SIGNALS = 20_000


class _Workspace(NamedTuple):
    plans: Array
    front: Array
    cells: Array
    routes: Array
    prices: Prices
    any_link: bool


@compiled
def _offer(front: Array, size: int, cpu: float, uplink: float, cost: float) -> int:
    """Adds a plan to the front unless it is beaten, and removes those that it beats."""
    for i in range(size - 1, -1, -1):
        if front[i].cpu <= cpu and front[i].uplink <= uplink and front[i].cost <= cost:
            return size
    kept = 0
    for i in range(size):
        if not (cpu <= front[i].cpu and uplink <= front[i].uplink and cost <= front[i].cost):
            front[kept] = front[i]
            kept += 1
    front[kept].cpu, front[kept].uplink, front[kept].cost = cpu, uplink, cost
    return kept + 1


@compiled
def _coarsen(front: Array, size: int, cells: Array) -> int:
    first_cpu = first_uplink = np.inf
    last_cpu = last_uplink = -np.inf
    for i in range(size):
        first_cpu, last_cpu = min(first_cpu, front[i].cpu), max(last_cpu, front[i].cpu)
        first_uplink, last_uplink = min(first_uplink, front[i].uplink), max(last_uplink, front[i].uplink)
    for cell in range(len(cells)):
        cells[cell].cpu = cells[cell].uplink = cells[cell].cost = np.inf
    for i in range(size):
        plan = front[i]
        row = int((plan.cpu - first_cpu) / max(last_cpu - first_cpu, 1e-300) * (GRID - 0.5))
        column = int((plan.uplink - first_uplink) / max(last_uplink - first_uplink, 1e-300) * (GRID - 0.5))
        best = cells[row * GRID + column]
        best.cpu, best.uplink = min(best.cpu, plan.cpu), min(best.uplink, plan.uplink)
        best.cost = min(best.cost, plan.cost)
    size = 0
    for cell in range(len(cells)):
        if cells[cell].cost < np.inf:
            size = _offer(front, size, cells[cell].cpu, cells[cell].uplink, cells[cell].cost)
    return size


@compiled_inline
def _any_offered(conditions: Record, fleet: Fleet, task: Record) -> bool:
    for e in range(len(fleet.edges)):
        if is_offered(conditions, fleet, task, e) and rate_at(conditions, fleet, task.device, e, task.time):
            return True
    return False


@compiled_inline
def _extend(
    conditions: Record, fleet: Fleet, task: Record, next_time: float, space: _Workspace, plans: int
) -> int:
    """Tries every placement of `task` after every plan. Being free before `next_time` gains nothing."""
    deadline, kind, front = deadline_of(conditions, task), fleet.kinds[task.kind], space.front
    due, missed, size = task.time + deadline, kind.importance * miss_cost(deadline), 0
    runs_locally = fleet.device_hz[task.kind, task.device] > 0
    can_skip_queues = kind.may_drop or not (runs_locally or _any_offered(conditions, fleet, task))
    routes = list_routes(conditions, fleet, task, space.prices, space.any_link, space.routes)
    best_link_changes = space.any_link and fleet.devices[task.device].fading_hz > 0
    for p in range(plans):
        plan = space.plans[p]
        cpu, uplink = max(plan.cpu, task.time), max(plan.uplink, task.time)
        cpu_after, uplink_after = max(cpu, next_time), max(uplink, next_time)
        if runs_locally:
            takes = local_time(conditions, fleet, task, task.true_cycles)
            cost = plan.cost + weighted_cost(cpu - task.time + takes, deadline, kind.importance)
            size = _offer(front, size, max(cpu_after, min(cpu + takes, due)), uplink_after, cost)
        if can_skip_queues:
            size = _offer(front, size, cpu_after, uplink_after, plan.cost + missed)
        takes = quickest_upload(conditions, fleet, task, uplink, due) if best_link_changes else np.inf
        for r in range(routes):
            route = space.routes[r]
            if not best_link_changes:
                takes = upload_time(conditions, fleet, task.device, route.link, task.size_bits, uplink, due)
            sent, cost = uplink - task.time + takes, missed
            if in_time(sent + route.rest, deadline):  # it may still be late instead, and then pays no price
                cost = min(missed, kind.importance * sent + route.cost)
            size = _offer(
                front, size, cpu_after, max(uplink_after, min(uplink + takes, due)), plan.cost + cost
            )
        if size > 2 * MAX_PLANS:
            size = _coarsen(front, size, space.cells)
    if size > MAX_PLANS:
        size = _coarsen(front, size, space.cells)
    for p in range(size):
        space.plans[p] = front[p]
    return size


@entry_point_for_threads
def _plan(
    conditions: Array,
    fleet: Fleet,
    tasks: Array,
    order: Array,
    span: tuple[int, int],
    space: _Workspace,
    plans: int,
) -> int:
    """Goes through the tasks device by device. After a device's last task one plan is left, the cheapest."""
    for i in range(*span):
        task = tasks[order[i]]
        last = i + 1 == len(order) or tasks[order[i + 1]].device != task.device
        plans = _extend(conditions[0], fleet, task, 1e300 if last else tasks[order[i + 1]].time, space, plans)
        if last:
            space.plans[0].cpu = space.plans[0].uplink = 0.0
    return plans


def _allows_a_central_queue(episode: Episode) -> bool:
    """Such a rival uploads at the device's best rate, whichever edge then runs the task."""
    return not episode.conditions["slotted"][0]


def cheapest_plans(episode: Episode, prices: Prices) -> float:
    """The total over the scored tasks, in ticks. Leaving the others out can only lower it."""
    scored = np.flatnonzero(episode.scored)
    order = scored[episode.tasks["device"][scored].argsort(kind="stable")]
    edges = len(episode.edge_ids)
    space = _Workspace(
        plans=np.zeros(MAX_PLANS, PLAN),
        front=np.zeros(2 * MAX_PLANS + edges + 2, PLAN),
        cells=np.zeros(MAX_PLANS, PLAN),
        routes=np.zeros(edges, ROUTE),
        prices=prices,
        any_link=_allows_a_central_queue(episode),
    )
    plans = 1
    for first in range(0, len(order), _TASKS_BETWEEN_SIGNALS):
        last = min(first + _TASKS_BETWEEN_SIGNALS, len(order))
        plans = _plan(episode.conditions, episode.fleet, episode.tasks, order, (first, last), space, plans)
    return float(space.plans["cost"][0])
