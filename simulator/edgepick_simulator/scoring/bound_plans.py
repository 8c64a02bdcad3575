"""Each device's lowest cost if it knew all its tasks and never waited at an edge, but paid for its time.

A dynamic programme over plans, each of which is (when the CPU is free, when the uplink is free, cost).
Only plans that no other beats on all three are kept. Past MAX_PLANS, neighbours are merged into the
best of each of their parts, which can only lower the result, so it stays a true bound. A task leaves its
queue when it is due, as running on could only delay others. Later tasks may overtake a split one while it
computes, so its upload is taken to hold up none.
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
from edgepick_policy.model.objective import in_time, miss_cost
from edgepick_policy.model.placement import WHOLE
from edgepick_simulator.scoring.bound_needs import cut_of, energy_surcharge, local_surcharge, reach_of
from edgepick_simulator.scoring.bound_routes import (
    ROUTE,
    Prices,
    least_sending_surcharge,
    list_routes,
    quickest_upload,
)
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import is_steady, rate_at, upload_time
from edgepick_simulator.workload.tasks import (
    can_go_to,
    can_split,
    deadline_of,
    is_offered,
    local_time,
    parts_of,
)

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
def _may_lose_upload(conditions: Record, fleet: Fleet, task: Record) -> bool:
    """To a handover, which frees the uplink early."""
    if fleet.devices[task.device].visit_count:
        for e in range(len(fleet.edges)):
            if can_go_to(fleet, task, e) and not reach_of(conditions, fleet, task, e)[1]:
                return True
    return False


@compiled_inline
def _runs_even_if_late(conditions: Record, fleet: Fleet, task: Record) -> bool:
    """Any other task may be late at no surcharge, if it waits until it is due."""
    return conditions.late_tasks_run and not fleet.kinds[task.kind].may_drop


@compiled_inline
def _try_keeping(
    conditions: Record, fleet: Fleet, task: Record, next_time: float, space: _Workspace, plans: int
) -> int:
    """Runs the task on its device, or gives it up."""
    deadline, kind, front = deadline_of(conditions, task), fleet.kinds[task.kind], space.front
    due, missed, size = task.time + deadline, miss_cost(deadline), 0
    runs_locally = fleet.device_hz[task.kind, task.device] > 0
    can_skip_queues = kind.may_drop or not (runs_locally or _any_offered(conditions, fleet, task))
    can_skip_queues = can_skip_queues or _may_lose_upload(conditions, fleet, task)
    takes = local_time(conditions, fleet, task, task.true_cycles) if runs_locally else 0.0
    surcharge = local_surcharge(conditions, fleet, task, takes)
    if_late = missed + surcharge * _runs_even_if_late(conditions, fleet, task)
    for p in range(plans):
        plan = space.plans[p]
        cpu, cpu_after, uplink_after = (
            max(plan.cpu, task.time),
            max(plan.cpu, next_time),
            max(plan.uplink, next_time),
        )
        if runs_locally:
            delay = cpu - task.time + takes
            cost = min(if_late, delay + surcharge) if in_time(delay, deadline) else if_late
            free_at = max(cpu_after, min(cpu + takes, due))
            size = _offer(front, size, free_at, uplink_after, plan.cost + kind.importance * cost)
        if can_skip_queues:
            size = _offer(front, size, cpu_after, uplink_after, plan.cost + kind.importance * missed)
    return size


@compiled_inline
def _try_sending(
    conditions: Record,
    fleet: Fleet,
    task: Record,
    split: int,
    next_time: float,
    space: _Workspace,
    plans: int,
    size: int,
) -> int:
    deadline, importance = deadline_of(conditions, task), fleet.kinds[task.kind].importance
    due, device, cut = (
        task.time + deadline,
        fleet.devices[task.device],
        cut_of(conditions, fleet, task, split),
    )
    routes = list_routes(conditions, fleet, task, cut, space.prices, space.any_link, space.routes)
    best_link_changes = space.any_link and device.fading_hz > 0
    computes = parts_of(fleet.kinds[task.kind], task, split)[0] > 0
    surcharge, if_late = energy_surcharge(conditions, device, cut.computing, 0.0), miss_cost(deadline)
    if routes and _runs_even_if_late(conditions, fleet, task):
        if_late += surcharge
        if is_steady(device):  # any other upload may time out
            if_late += least_sending_surcharge(conditions, fleet, task, cut.bits)
    for p in range(plans):
        plan = space.plans[p]
        cpu_after, uplink_after = max(plan.cpu, next_time), max(plan.uplink, next_time)
        computed = max(plan.cpu, task.time) + cut.computing if computes else task.time
        cpu_after, start = max(cpu_after, min(computed, due)), max(plan.uplink, computed)
        takes = (
            quickest_upload(conditions, fleet, task, cut.bits, start, due) if best_link_changes else np.inf
        )
        for r in range(routes):
            route = space.routes[r]
            if not best_link_changes:
                takes = upload_time(conditions, fleet, task.device, route.link, cut.bits, start, due)
            sent, cost = start - task.time + takes, importance * if_late
            if in_time(sent + route.rest, deadline):  # it may still be late instead, and then pays no price
                cost = min(cost, importance * (sent + surcharge) + route.cost)
            free_at = uplink_after if computes else max(uplink_after, min(start + takes, due))
            size = _offer(space.front, size, cpu_after, free_at, plan.cost + cost)
        if size > 2 * MAX_PLANS:
            size = _coarsen(space.front, size, space.cells)
    return size


@compiled_inline
def _extend(
    conditions: Record, fleet: Fleet, task: Record, next_time: float, space: _Workspace, plans: int
) -> int:
    """Tries every placement of `task` after every plan. Being free before `next_time` gains nothing."""
    size = _try_keeping(conditions, fleet, task, next_time, space, plans)
    for split in range(WHOLE, fleet.kinds[task.kind].split_count):
        if can_split(fleet, task, split):
            size = _try_sending(conditions, fleet, task, split, next_time, space, plans, size)
    if size > MAX_PLANS:
        size = _coarsen(space.front, size, space.cells)
    for p in range(size):
        space.plans[p] = space.front[p]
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
