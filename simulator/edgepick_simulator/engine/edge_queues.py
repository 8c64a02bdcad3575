"""The queues at an edge, played from event to event."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.discipline import Discipline, shares_workers
from edgepick_policy.model.time import TOLERANCE, rounded_up
from edgepick_simulator.engine.batches import chooses_last, start_next
from edgepick_simulator.engine.deadline_edge import wait_by_deadline
from edgepick_simulator.engine.edge_work import (
    advance,
    forget_overruns,
    join_line,
    load_of,
    mark_gone,
    served_at_stated_end,
    speed_of_each,
    start_task,
    take_first,
    tally_task,
    work_left,
)
from edgepick_simulator.engine.heap import clear, pop, push
from edgepick_simulator.engine.state import GONE, NONE, ON_DEVICE, PASSED_OVER, RUNNING, WAITING, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import (
    due_time,
    end_task,
    first_tick_from,
    return_delay,
)


@compiled_inline
def _line(state: State, fleet: Fleet, e: int, task: Record) -> Record:
    return state.lanes[task.device, e] if shares_workers(fleet.edges[e].discipline) else state.totals[e]


@compiled_inline
def _stop_time(conditions: Record, server: Record, task: Record, now: float) -> float:
    """Where late tasks run on, an edge loses one only while it is down."""
    late_from = max(now, due_time(conditions, task))
    if not conditions.late_tasks_run:
        return late_from
    lost = max(late_from, first_tick_from(conditions, server.trouble_from_seconds))
    is_down = server.speed_in_trouble == 0 and lost < first_tick_from(
        conditions, server.trouble_until_seconds
    )
    return lost if is_down else np.inf


@compiled_inline
def _start_first(state: State, fleet: Fleet, e: int, line: Record) -> None:
    index = take_first(state, line)
    if index != NONE:
        start_task(state, fleet, e, index)


@compiled_inline
def _arrive(state: State, fleet: Fleet, e: int, index: int) -> None:
    edge, server, task = state.edges[e], fleet.edges[e], state.tasks[index]
    tally_task(state, e, task, 1, served_at_stated_end(state, fleet, e, index), 0.0)
    stops = _stop_time(state.conditions[0], server, task, edge.now)
    if stops < np.inf:
        edge.timers = push(state.heaps, edge.timers, index, stops)
    line, state.progress[index].stage = _line(state, fleet, e, task), WAITING
    if server.discipline == Discipline.DEADLINE:
        wait_by_deadline(state, fleet, e, index)
        return
    join_line(state, line, index)
    if server.max_batch > 1:
        return
    if line.tasks == 1 if shares_workers(server.discipline) else edge.running < server.workers:
        _start_first(state, fleet, e, line)


@compiled_inline
def _leave(state: State, fleet: Fleet, e: int, index: int, finished: bool) -> None:
    conditions, edge, task = state.conditions[0], state.edges[e], state.tasks[index]
    ran, passed_over = state.progress[index].stage == RUNNING, state.progress[index].stage == PASSED_OVER
    mark_gone(state, e, index)
    delay = edge.now - task.time + return_delay(conditions, fleet, task, e) if finished else np.inf
    end_task(conditions, fleet, task, state.results[index], delay)
    if state.progress[index].overran:
        tally_task(state, e, task, -1, 0.0, 0.0)
    elif not passed_over:
        tally_task(state, e, task, -1, -served_at_stated_end(state, fleet, e, index), -1.0 * ran)
    if not ran:
        return
    edge.running -= 1
    leader = state.progress[state.progress[index].leader]
    leader.batch_left -= 1
    edge.batches -= leader.batch_left == 0
    if not chooses_last(fleet.edges[e]):
        _start_first(state, fleet, e, _line(state, fleet, e, task))
    if edge.running == 0:
        edge.served = 0.0
        edge.finishes, edge.overruns = clear(state.heaps, edge.finishes), clear(state.heaps, edge.overruns)


@compiled_inline
def _next_finish(state: State, fleet: Fleet, e: int) -> float:
    edge = state.edges[e]
    if edge.running == 0:
        return np.inf
    while state.progress[state.heaps[edge.finishes].task].stage == GONE:
        edge.finishes = pop(state.heaps, edge.finishes)
    left = state.heaps[edge.finishes].key - edge.served
    if left <= 0:
        return edge.now
    return edge.now + max(
        0.0, rounded_up(left / speed_of_each(edge, fleet.edges[e]), state.conditions[0].slotted)
    )


@compiled_inline
def _next_timer(state: State, e: int) -> float:
    edge = state.edges[e]
    while edge.timers != NONE and state.progress[state.heaps[edge.timers].task].stage == GONE:
        edge.timers = pop(state.heaps, edge.timers)
    return np.inf if edge.timers == NONE else state.heaps[edge.timers].key


@compiled
def _change_speed(conditions: Record, edge: Record, server: Record) -> None:
    starts = first_tick_from(conditions, server.trouble_from_seconds)
    ends = first_tick_from(conditions, server.trouble_until_seconds)
    edge.speed = server.speed_in_trouble if starts <= edge.now < ends else 1.0
    edge.next_change = starts if edge.now < starts else ends if edge.now < ends else np.inf


@compiled
def newest_sample(conditions: Record, time: float) -> int:
    return int(time / conditions.load_period + TOLERANCE)


@compiled_inline
def _take_samples(state: State, fleet: Fleet, e: int, last: int) -> None:
    edge, server, ring = state.edges[e], fleet.edges[e], state.queued.shape[1]
    load = load_of(state, fleet, e)
    for sample in range(max(edge.next_sample, last - ring + 1), last + 1):  # idle gaps cost nothing
        place = sample % ring
        state.loads[2 * ring * e + place] = state.loads[2 * ring * e + ring + place] = load
        if server.reports_queued:
            time = sample * state.conditions[0].load_period
            forget_overruns(state, fleet, e, time)
            work = work_left(state.totals[e], edge, server, time)
            state.queued[e, place] = work / edge.speed if edge.speed > 0 else work
    edge.next_sample = max(edge.next_sample, last + 1)


@compiled
def play_edge(state: State, fleet: Fleet, e: int, until: float, newest: int) -> None:
    """Plays every event up to and at `until`, and takes the load samples up to number `newest`."""
    conditions, edge = state.conditions[0], state.edges[e]
    chooses = chooses_last(fleet.edges[e])
    while True:
        finish, timer = _next_finish(state, fleet, e), _next_timer(state, e)
        time = min(finish, timer, edge.next_change)
        if chooses and time > edge.now and start_next(state, fleet, e):
            continue
        if time > until or time == np.inf:
            break
        if edge.next_sample <= newest and time > edge.next_sample * conditions.load_period:
            _take_samples(state, fleet, e, min(int(np.ceil(time / conditions.load_period)) - 1, newest))
        advance(conditions, edge, fleet.edges[e], time)
        if finish == time:
            _leave(state, fleet, e, state.heaps[edge.finishes].task, True)
        elif timer == time:
            index = state.heaps[edge.timers].task
            edge.timers = pop(state.heaps, edge.timers)
            if state.progress[index].stage == ON_DEVICE:
                _arrive(state, fleet, e, index)
            elif state.progress[index].stage != GONE:  # it may just have been passed over
                _leave(state, fleet, e, index, _all_but_done(state, e, index))
        else:
            _change_speed(conditions, edge, fleet.edges[e])
    _take_samples(state, fleet, e, newest)
    edge.quiet_until = time


@compiled_inline
def _all_but_done(state: State, e: int, index: int) -> bool:
    """Whether a task that is due has missed its finish by no more than rounding."""
    left = state.progress[index].served_after - state.edges[e].served
    allowance = 0.0 if state.conditions[0].slotted else TOLERANCE * state.tasks[index].deadline_seconds
    return state.progress[index].stage == RUNNING and left <= allowance


@compiled_inline
def expect(state: State, e: int, index: int, time: float) -> None:
    """Tells the edge that an upload will reach it at `time`."""
    edge = state.edges[e]
    edge.timers = push(state.heaps, edge.timers, index, time)
    edge.quiet_until = min(edge.quiet_until, time)
