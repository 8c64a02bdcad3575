"""A device's compute and uplink queues: first in, first out, so a task's end is known as it joins."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.placement import Place
from edgepick_policy.model.time import service_time
from edgepick_simulator.engine.charges import add_surcharge, charge_device
from edgepick_simulator.engine.state import COMPUTE, NONE, UPLINK, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import bits_left, is_steady, rate_at, upload_time
from edgepick_simulator.workload.tasks import deadline_of, due_time, end_task, local_time

MAX_ESTIMATED = 64  # tasks; behind them a device's estimate takes the true times, to stay quick
LONGEST_UPLOAD_DEADLINES = 10.0  # even a late task's connection times out, if a fading link stays too weak


@compiled_inline
def join_queue(state: State, line: int, index: int) -> None:
    queue = state.device_queues[state.tasks[index].device, line]
    state.progress[index].next_on_device[line] = NONE
    if queue.first == NONE:
        queue.first = index
    else:
        state.progress[queue.last].next_on_device[line] = index
    queue.last = index


@compiled_inline
def time_limit(state: State, fleet: Fleet, index: int, start: float) -> tuple[float, bool]:
    """When a stage that starts then is stopped, and whether it may be late. Notes if it is skipped."""
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    due = due_time(conditions, task)
    result.skipped = start >= due and fleet.kinds[task.kind].may_drop
    runs_on = conditions.late_tasks_run and not result.skipped
    return start + LONGEST_UPLOAD_DEADLINES * deadline_of(conditions, task) if runs_on else due, runs_on


@compiled_inline
def compute(state: State, fleet: Fleet, index: int, ready: float, share: float) -> bool:
    """Puts that share of the task's work in its device's compute queue. Returns whether it finishes."""
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    queue = state.device_queues[task.device, COMPUTE]
    state.progress[index].device_cycles = share * task.cycles
    start, takes = max(ready, queue.free_at), local_time(conditions, fleet, task, share * task.true_cycles)
    until, runs_on = time_limit(state, fleet, index, start)
    finishes = start + takes < (np.inf if runs_on else until)
    result.started, queue.free_at = start, start + takes if finishes else max(start, until)
    result.left_cpu = result.sending = result.left_device = queue.free_at
    join_queue(state, COMPUTE, index)
    charge_device(state, fleet, index, queue.free_at - start, 0.0)
    if result.placement.kind == Place.LOCAL and not result.skipped:
        add_surcharge(
            fleet, task, result, fleet.kinds[task.kind].local_penalty_seconds * (queue.free_at > start)
        )
        end_task(conditions, fleet, task, result, start - task.time + takes)
    return finishes


@compiled_inline
def upload_alone(state: State, fleet: Fleet, index: int, ready: float) -> None:
    """Puts the task in the queue of an uplink that is its device's own."""
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    queue = state.device_queues[task.device, UPLINK]
    start = max(ready, queue.free_at)
    until, runs_on = time_limit(state, fleet, index, start)
    takes = upload_time(conditions, fleet, task.device, result.placement.edge, task.size_bits, start, until)
    finishes = state.progress[index].gets_through = start + takes < (np.inf if runs_on else until)
    result.sending = start
    result.left_device = queue.free_at = start + takes if finishes else max(start, until)
    join_queue(state, UPLINK, index)
    charge_device(state, fleet, index, 0.0, queue.free_at - start)


@compiled
def _span(result: Record, line: int) -> tuple[float, float]:
    return (result.started, result.left_cpu) if line == COMPUTE else (result.sending, result.left_device)


@compiled_inline
def _estimated_time_left(state: State, fleet: Fleet, index: int, line: int, now: float) -> float:
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    if line == COMPUTE:
        takes = local_time(conditions, fleet, task, state.progress[index].device_cycles)
        return max(0.0, takes - max(0.0, now - result.started))
    bits = bits_left(
        conditions, fleet, task.device, result.placement.edge, task.size_bits, result.sending, now
    )
    rate = rate_at(conditions, fleet, task.device, result.placement.edge, now)
    # In an outage this is infinite, so the task is taken to hold the uplink until it is due.
    return service_time(bits / rate / conditions.tick_seconds if bits else 0.0, conditions.slotted)


@compiled
def _estimated_wait(state: State, fleet: Fleet, queue: Record, line: int, now: float) -> float:
    while _span(state.results[queue.first], line)[1] <= now:
        queue.first = state.progress[queue.first].next_on_device[line]
    conditions, index, free_at = state.conditions[0], queue.first, now
    for _ in range(MAX_ESTIMATED):
        task, has_started = state.tasks[index], _span(state.results[index], line)[0] <= now
        starts, due = max(free_at, task.time + state.progress[index].answer_wait), due_time(conditions, task)
        ends = starts + _estimated_time_left(state, fleet, index, line, now)
        is_skipped = fleet.kinds[task.kind].may_drop and starts >= due and not has_started
        runs_on = conditions.late_tasks_run and ends < np.inf and not is_skipped
        free_at = ends if runs_on else max(starts, min(ends, due))
        index = state.progress[index].next_on_device[line]
        if index == NONE:
            return free_at - now
    return free_at - now + queue.free_at - _span(state.results[index], line)[0]


@compiled_inline
def believed_wait(state: State, fleet: Fleet, device: int, line: int, now: float) -> float:
    """The wait as the device can know it: by the stated work, and at the latest rates."""
    queue = state.device_queues[device, line]
    if queue.free_at <= now:
        queue.first = NONE
        return 0.0
    exact = state.conditions[0].work_is_exact if line == COMPUTE else is_steady(fleet.devices[device])
    return queue.free_at - now if exact else _estimated_wait(state, fleet, queue, line, now)
