"""Turns a query into times: the task's on its device, and one route for each edge in reach."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.jit.draws import NO_TASK_KEY, mix
from edgepick_policy.model.time import (
    FOREVER,
    TOLERANCE,
    deadline_ticks,
    rounded_up,
    service_time,
    way_back_seconds,
)


@compiled
def ticks(task: Record, seconds: float) -> float:
    return min(seconds / task.tick_seconds, FOREVER)


@compiled
def read_task(task: Record, query: Record, device: Record) -> None:
    slotted = query.slot_seconds > 0
    task.slotted = slotted
    task.tick_seconds = query.slot_seconds if slotted else 1.0
    now = ticks(task, query.now_seconds)
    task.now = np.floor(now * (1 + 1e-15) + TOLERANCE) if slotted else now
    task.deadline = min(deadline_ticks(query.deadline_seconds, query.slot_seconds), FOREVER)
    task.load_period = 1.0 if slotted else min(max(query.load_period_seconds, 1 / FOREVER), FOREVER)
    task.compute_wait = rounded_up(ticks(task, query.compute_wait_seconds), slotted)
    task.uplink_wait = rounded_up(ticks(task, query.uplink_wait_seconds), slotted)
    task.runs_locally = query.cpu_hz > 0
    work = ticks(task, query.cycles / query.cpu_hz) if task.runs_locally else FOREVER
    task.local_work = service_time(work, slotted)
    task.local_delay = task.compute_wait + task.local_work
    task.device_key = query.device_key
    # A device that names no tasks would otherwise make the same draw every time.
    task.draw = mix(query.device_key, device.tasks if query.task_key == NO_TASK_KEY else query.task_key)


@compiled
def in_reach(query: Record, edge: Record) -> bool:
    return edge.uplink_bits_per_second > 0 and (query.result_bits == 0 or edge.downlink_bits_per_second > 0)


@compiled
def read_report_time(route: Record, task: Record, edge: Record) -> None:
    route.age_known = not np.isnan(edge.load_age_seconds)
    if route.age_known:
        route.reported_at = task.now - rounded_up(ticks(task, edge.load_age_seconds), task.slotted)
    else:
        route.reported_at = task.now - task.slotted


@compiled_inline
def read_routes(routes: Array, task: Record, query: Record, edges: Array, loads: Array) -> None:
    task.route_count = 0
    for position in range(query.edge_count):
        edge = edges[query.first_edge + position]
        if not in_reach(query, edge):
            continue
        route = routes[task.route_count]
        task.route_count += 1
        route.position = position
        route.account = edge.account
        route.rank = edge.rank
        route.lot = mix(task.draw, edge.key)
        route.upload = service_time(ticks(task, query.size_bits / edge.uplink_bits_per_second), task.slotted)
        route.arrival = task.uplink_wait + route.upload
        route.work = ticks(task, query.cycles / edge.cpu_hz)
        route.backlog = ticks(task, edge.backlog_cycles / edge.cpu_hz)
        route.way_back = ticks(
            task, way_back_seconds(edge.round_trip_seconds, query.result_bits, edge.downlink_bits_per_second)
        )
        route.workers = edge.workers
        route.fifo = edge.fifo
        route.first_load = edge.first_load
        route.load_count = edge.load_count
        route.load = loads[edge.first_load + edge.load_count - 1] if edge.load_count else 0.0
        route.has_queued = not np.isnan(edge.queued_seconds)
        route.queued = ticks(task, edge.queued_seconds) if route.has_queued else 0.0
        read_report_time(route, task, edge)


@compiled
def delay_after(route: Record, task: Record, time_at_edge: float) -> float:
    return route.arrival + service_time(time_at_edge, task.slotted) + route.way_back


@compiled
def delay_by_report(route: Record, task: Record) -> float:
    """The delay if the edge stays as it last reported."""
    if not route.fifo:
        crowding = max(1.0, (route.load + 1) / route.workers)
        return delay_after(route, task, (route.backlog + route.work) * crowding)
    if route.load_count and 0 < route.load < route.workers:
        wait = 0.0
    elif route.has_queued:
        wait = route.queued / route.workers
    else:
        wait = max(route.backlog, max(0.0, route.load + 1 - route.workers) * route.work) / route.workers
    return delay_after(route, task, rounded_up(wait, task.slotted) + route.work)
