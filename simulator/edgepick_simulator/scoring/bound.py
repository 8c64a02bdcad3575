"""The hindsight bound: each device's lowest cost if it knew all its tasks and never waited at an edge.

A dynamic programme over plans, each of which is (when the CPU is free, when the uplink is free, cost).
Only plans that no other beats on all three are kept. Past MAX_PLANS, neighbours are merged into the
best of each of their parts, which can only lower the result, so it stays a true bound.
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
from edgepick_policy.model.objective import cost_of, miss_cost
from edgepick_policy.model.time import service_time
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at, upload_time
from edgepick_simulator.workload.tasks import (
    can_go_to,
    deadline_of,
    edge_work,
    is_offered,
    local_time,
    return_delay,
)

GRID = 12
MAX_PLANS = GRID * GRID
PLAN = record(cpu=float, uplink=float, cost=float)
ROUTE = record(edge=int, upload=float, rest=float)
_TASKS_BETWEEN_SIGNALS = 20_000


class _Space(NamedTuple):
    plans: Array
    front: Array
    cells: Array
    ways: Array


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
def _list_ways(conditions: Record, fleet: Fleet, task: Record, ways: Array) -> int:
    """The edges worth trying: those that no other beats on both upload and the rest, or all if links fade.

    A traced uplink has one rate to every edge, so what beats another now does so at any time.
    """
    count, ranked = 0, fleet.devices[task.device].fading_hz == 0
    for e in range(len(fleet.edges)):
        if not can_go_to(fleet, task, e):
            continue
        upload = upload_time(conditions, fleet, task.device, e, task.size_bits, 0.0, 0.0)
        rest = service_time(edge_work(conditions, fleet, task, e), conditions.slotted)
        rest += return_delay(conditions, fleet, task, e)
        beaten, kept = False, 0
        for i in range(count):
            beaten |= ranked and ways[i].upload <= upload and ways[i].rest <= rest
            if beaten or not (ranked and upload <= ways[i].upload and rest <= ways[i].rest):
                ways[kept] = ways[i]
                kept += 1
        count = kept
        if not beaten:
            ways[count].edge, ways[count].upload, ways[count].rest = e, upload, rest
            count += 1
    return count


@compiled_inline
def _any_offered(conditions: Record, fleet: Fleet, task: Record) -> bool:
    for e in range(len(fleet.edges)):
        if is_offered(conditions, fleet, task, e) and rate_at(conditions, fleet, task.device, e, task.time):
            return True
    return False


@compiled_inline
def _extend(
    conditions: Record, fleet: Fleet, task: Record, next_time: float, space: _Space, plans: int
) -> int:
    """Tries every placement of `task` after every plan. Being free before `next_time` gains nothing."""
    deadline, front = deadline_of(conditions, task), space.front
    due, size = task.time + deadline, 0
    runs_locally = fleet.device_hz[task.kind, task.device] > 0
    stranded = not runs_locally and not _any_offered(conditions, fleet, task)
    ways = _list_ways(conditions, fleet, task, space.ways)
    for p in range(plans):
        plan = space.plans[p]
        cpu, uplink = max(plan.cpu, task.time), max(plan.uplink, task.time)
        cpu_after, uplink_after = max(cpu, next_time), max(uplink, next_time)
        if runs_locally:
            takes = local_time(conditions, fleet, task, task.true_cycles)
            cost = plan.cost + cost_of(cpu - task.time + takes, deadline)
            size = _offer(front, size, max(cpu_after, min(cpu + takes, due)), uplink_after, cost)
        elif stranded:  # it is dropped at once, and uses no queue
            size = _offer(front, size, cpu_after, uplink_after, plan.cost + miss_cost(deadline))
        for w in range(ways):
            way = space.ways[w]
            takes = upload_time(conditions, fleet, task.device, way.edge, task.size_bits, uplink, due)
            cost = plan.cost + cost_of(uplink - task.time + takes + way.rest, deadline)
            size = _offer(front, size, cpu_after, max(uplink_after, min(uplink + takes, due)), cost)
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
    space: _Space,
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


def bound_seconds(episode: Episode) -> float:
    """No policy's total cost for the episode can be lower."""
    asked = np.flatnonzero(episode.asked)
    order = asked[episode.tasks["device"][asked].argsort(kind="stable")]
    edges = len(episode.edge_ids)
    space = _Space(
        plans=np.zeros(MAX_PLANS, PLAN),
        front=np.zeros(2 * MAX_PLANS + edges + 2, PLAN),
        cells=np.zeros(MAX_PLANS, PLAN),
        ways=np.zeros(edges, ROUTE),
    )
    plans = 1
    for first in range(0, len(order), _TASKS_BETWEEN_SIGNALS):
        last = min(first + _TASKS_BETWEEN_SIGNALS, len(order))
        plans = _plan(episode.conditions, episode.fleet, episode.tasks, order, (first, last), space, plans)
    return float(space.plans["cost"][0]) * episode.tick_seconds
