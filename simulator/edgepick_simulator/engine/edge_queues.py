"""The queues at an edge, played from event to event.

All running tasks at an edge advance equally fast, so one counter, `served`, tracks them all: a task
finishes when it reaches its value at the start plus the task's work. Slotted time differs only in
that a finish waits for the end of its slot.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.time import TOLERANCE, rounded_up
from edgepick_simulator.engine.heap import clear, pop, push
from edgepick_simulator.engine.state import GONE, NONE, ON_DEVICE, RUNNING, WAITING, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import (
    deadline_of,
    edge_time,
    edge_work,
    end_task,
    first_tick_from,
    return_delay,
)


@compiled
def speed_of_each(edge: Record, server: Record) -> float:
    return edge.speed * min(1.0, server.workers / max(edge.running, 1))


@compiled
def _served_at(edge: Record, server: Record, time: float) -> float:
    return edge.served + (time - edge.now) * speed_of_each(edge, server)


@compiled
def work_left(lane: Record, edge: Record, server: Record, time: float) -> float:
    """By the stated work, which is all that a device or an edge can know."""
    if lane.tasks == 0:
        return 0.0
    return max(0.0, lane.work - lane.pace * _served_at(edge, server, time))


@compiled
def _tally(lane: Record, tasks: int, work: float, pace: float) -> None:
    lane.tasks += tasks
    lane.work = lane.work + work if lane.tasks else 0.0
    lane.pace = lane.pace + pace if lane.tasks else 0.0


@compiled_inline
def _tally_task(state: State, e: int, task: Record, tasks: int, work: float, pace: float) -> None:
    _tally(state.lanes[task.device, e], tasks, work, pace)
    _tally(state.totals[e], tasks, work, pace)


@compiled_inline
def _true_end(state: State, fleet: Fleet, e: int, index: int) -> float:
    """The `served` at which a running task finishes."""
    return state.progress[index].served_before + edge_work(state.conditions[0], fleet, state.tasks[index], e)


@compiled_inline
def _stated_end(state: State, fleet: Fleet, e: int, index: int) -> float:
    """The same by its stated work. For a task that has not started, that work itself."""
    task = state.tasks[index]
    return state.progress[index].served_before + edge_time(state.conditions[0], fleet, task, e, task.cycles)


@compiled_inline
def forget_overruns(state: State, fleet: Fleet, e: int, time: float) -> None:
    """A task that has outlasted its stated work has none left, however long it runs on."""
    edge, nodes = state.edges[e], state.heaps
    while edge.overruns != NONE and nodes[edge.overruns].key <= _served_at(edge, fleet.edges[e], time):
        index, stated_end = nodes[edge.overruns].task, nodes[edge.overruns].key
        edge.overruns = pop(nodes, edge.overruns)
        if state.progress[index].stage == RUNNING:
            state.progress[index].overran = True
            _tally_task(state, e, state.tasks[index], 0, -stated_end, -1.0)


@compiled_inline
def _start(state: State, fleet: Fleet, e: int, index: int) -> None:
    edge = state.edges[e]
    edge.running += 1
    state.progress[index].stage, state.progress[index].served_before = RUNNING, edge.served
    true_end, stated_end = _true_end(state, fleet, e, index), _stated_end(state, fleet, e, index)
    edge.finishes = push(state.heaps, edge.finishes, index, true_end)
    _tally_task(state, e, state.tasks[index], 0, edge.served, 1.0)
    if stated_end < true_end:
        edge.overruns = push(state.heaps, edge.overruns, index, stated_end)


@compiled_inline
def _line(state: State, fleet: Fleet, e: int, task: Record) -> Record:
    return state.lanes[task.device, e] if shares_workers(fleet.edges[e].discipline) else state.totals[e]


@compiled_inline
def _arrive(state: State, fleet: Fleet, e: int, index: int) -> None:
    conditions, edge, server, task = state.conditions[0], state.edges[e], fleet.edges[e], state.tasks[index]
    _tally_task(state, e, task, 1, _stated_end(state, fleet, e, index), 0.0)
    edge.timers = push(state.heaps, edge.timers, index, task.time + deadline_of(conditions, task))
    line = _line(state, fleet, e, task)
    if line.tasks == 1 if shares_workers(server.discipline) else edge.running < server.workers:
        _start(state, fleet, e, index)
        return
    state.progress[index].stage, state.progress[index].next_at_edge = WAITING, NONE
    if line.first == NONE:
        line.first = index
    else:
        state.progress[line.last].next_at_edge = index
    line.last = index


@compiled_inline
def _leave(state: State, fleet: Fleet, e: int, index: int, finished: bool) -> None:
    conditions, edge, task = state.conditions[0], state.edges[e], state.tasks[index]
    ran = state.progress[index].stage == RUNNING
    state.progress[index].stage, state.results[index].left_edge = GONE, edge.now
    delay = edge.now - task.time + return_delay(conditions, fleet, task, e) if finished else np.inf
    end_task(conditions, task, state.results[index], delay)
    if state.progress[index].overran:
        _tally_task(state, e, task, -1, 0.0, 0.0)
    else:
        _tally_task(state, e, task, -1, -_stated_end(state, fleet, e, index), -1.0 * ran)
    if not ran:
        return
    edge.running -= 1
    line = _line(state, fleet, e, task)
    while line.first != NONE:
        following = np.int64(line.first)
        line.first = state.progress[following].next_at_edge
        if state.progress[following].stage == WAITING:
            _start(state, fleet, e, following)  # type: ignore[arg-type]
            break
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
    load = edge.running if shares_workers(server.discipline) else state.totals[e].tasks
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
    while True:
        finish, timer = _next_finish(state, fleet, e), _next_timer(state, e)
        time = min(finish, timer, edge.next_change)
        if time > until or time == np.inf:
            break
        if edge.next_sample <= newest and time > edge.next_sample * conditions.load_period:
            _take_samples(state, fleet, e, min(int(np.ceil(time / conditions.load_period)) - 1, newest))
        if edge.running:
            edge.served += (time - edge.now) * speed_of_each(edge, fleet.edges[e])
        edge.now = time
        if finish == time:
            _leave(state, fleet, e, state.heaps[edge.finishes].task, True)
        elif timer == time:
            index = state.heaps[edge.timers].task
            edge.timers = pop(state.heaps, edge.timers)
            if state.progress[index].stage == ON_DEVICE:
                _arrive(state, fleet, e, index)
            else:
                _leave(state, fleet, e, index, _all_but_done(state, fleet, e, index))
        else:
            _change_speed(conditions, edge, fleet.edges[e])
    _take_samples(state, fleet, e, newest)
    edge.quiet_until = time


@compiled_inline
def _all_but_done(state: State, fleet: Fleet, e: int, index: int) -> bool:
    """Whether a task that is due has missed its finish by no more than rounding."""
    left = _true_end(state, fleet, e, index) - state.edges[e].served
    allowance = 0.0 if state.conditions[0].slotted else TOLERANCE * state.tasks[index].deadline_seconds
    return state.progress[index].stage == RUNNING and left <= allowance


@compiled_inline
def expect(state: State, e: int, index: int, time: float) -> None:
    """Tells the edge that an upload will reach it at `time`."""
    edge = state.edges[e]
    edge.timers = push(state.heaps, edge.timers, index, time)
    edge.quiet_until = min(edge.quiet_until, time)
