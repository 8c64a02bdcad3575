"""A device's compute and uplink queues: first in, first out, so a task's end is known as it joins."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.model.time import service_time
from edgepick_simulator.engine.state import COMPUTE, NONE, UPLINK, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import bits_left, is_steady, rate_at, upload_time
from edgepick_simulator.workload.tasks import deadline_of, due_time, end_task, local_time

MAX_ESTIMATED = 64  # tasks; behind them a device's estimate takes the true times, to stay quick
LONGEST_UPLOAD_DEADLINES = 10.0  # even a late task's connection times out, if a fading link stays too weak


@compiled
def _join(queue: Record, progress: Array, result: Record, index: int, start: float, end: float) -> None:
    result.started, result.left_device = start, end
    queue.free_at = end
    progress[index].next_on_device = NONE
    if queue.first == NONE:
        queue.first = index
    else:
        progress[queue.last].next_on_device = index
    queue.last = index


@compiled_inline
def start_on_device(state: State, fleet: Fleet, index: int, local: bool) -> bool:
    """Puts the task in its device's compute or uplink queue. Returns whether an upload gets through."""
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    queue, due = state.device_queues[task.device, COMPUTE if local else UPLINK], due_time(conditions, task)
    start = max(task.time + conditions.query_round_trip * fleet.devices[task.device].asks, queue.free_at)
    result.skipped = start >= due and fleet.kinds[task.kind].may_drop
    runs_on = conditions.late_tasks_run and not result.skipped
    until = start + LONGEST_UPLOAD_DEADLINES * deadline_of(conditions, task) if runs_on else due
    if local:
        takes = local_time(conditions, fleet, task, task.true_cycles)
    else:
        takes = upload_time(
            conditions, fleet, task.device, result.placement.edge, task.size_bits, start, until
        )
    finishes = start + takes < (np.inf if runs_on else due)
    _join(queue, state.progress, result, index, start, start + takes if finishes else max(start, until))
    if local and not result.skipped:
        end_task(conditions, fleet, task, result, start - task.time + takes)
    return finishes and not local


@compiled_inline
def _estimated_time_left(state: State, fleet: Fleet, index: int, line: int, now: float) -> float:
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    if line == COMPUTE:
        return max(0.0, local_time(conditions, fleet, task, task.cycles) - max(0.0, now - result.started))
    bits = bits_left(
        conditions, fleet, task.device, result.placement.edge, task.size_bits, result.started, now
    )
    rate = rate_at(conditions, fleet, task.device, result.placement.edge, now)
    # In an outage this is infinite, so the task is taken to hold the uplink until it is due.
    return service_time(bits / rate / conditions.tick_seconds if bits else 0.0, conditions.slotted)


@compiled
def _estimated_wait(state: State, fleet: Fleet, queue: Record, line: int, now: float) -> float:
    while state.results[queue.first].left_device <= now:
        queue.first = state.progress[queue.first].next_on_device
    conditions, index, free_at = state.conditions[0], queue.first, now
    for _ in range(MAX_ESTIMATED):
        task, has_started = state.tasks[index], state.results[index].started <= now
        starts, due = max(free_at, task.time + conditions.query_round_trip), due_time(conditions, task)
        ends = starts + _estimated_time_left(state, fleet, index, line, now)
        is_skipped = fleet.kinds[task.kind].may_drop and starts >= due and not has_started
        runs_on = conditions.late_tasks_run and ends < np.inf and not is_skipped
        free_at = ends if runs_on else max(starts, min(ends, due))
        index = state.progress[index].next_on_device
        if index == NONE:
            return free_at - now
    return free_at - now + queue.free_at - state.results[index].started


@compiled_inline
def believed_wait(state: State, fleet: Fleet, device: int, line: int, now: float) -> float:
    """The wait as the device can know it: by the stated work, and at the latest rates."""
    queue = state.device_queues[device, line]
    if queue.free_at <= now:
        queue.first = NONE
        return 0.0
    exact = state.conditions[0].work_is_exact if line == COMPUTE else is_steady(fleet.devices[device])
    return queue.free_at - now if exact else _estimated_wait(state, fleet, queue, line, now)
