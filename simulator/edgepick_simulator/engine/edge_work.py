"""The work that an edge holds, and how far it has got with it.

All running tasks at an edge advance equally fast, so one counter, `served`, tracks them all: a task
finishes when it reaches its value at the start plus the task's work. Slotted time differs only in
that a finish waits for the end of its slot.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.time import rounded_up
from edgepick_simulator.engine.charges import charge_edge
from edgepick_simulator.engine.heap import NONE, pop, push
from edgepick_simulator.engine.state import GONE, RUNNING, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import edge_time, edge_work


@compiled
def _share_of_a_worker(edge: Record, server: Record) -> float:
    return min(1.0, server.workers / max(edge.batches, 1))


@compiled
def speed_of_each(edge: Record, server: Record) -> float:
    return edge.speed * _share_of_a_worker(edge, server)


@compiled
def advance(conditions: Record, edge: Record, server: Record, time: float) -> None:
    if edge.running and edge.speed > 0:
        edge.served += (time - edge.now) * speed_of_each(edge, server)
        scored = min(time, conditions.scored_until) - max(edge.now, conditions.scored_from)
        edge.held += max(0.0, scored) * _share_of_a_worker(edge, server)
    edge.now = time


@compiled
def _served_at(edge: Record, server: Record, time: float) -> float:
    return edge.served + (time - edge.now) * speed_of_each(edge, server)


@compiled
def work_left(lane: Record, edge: Record, server: Record, time: float) -> float:
    """By the stated work, which is all that a device or an edge can know."""
    if lane.tasks == 0:
        return 0.0
    return max(0.0, lane.work - lane.draining * _served_at(edge, server, time))


@compiled_inline
def load_of(state: State, fleet: Fleet, e: int) -> int:
    return state.edges[e].running if shares_workers(fleet.edges[e].discipline) else state.totals[e].tasks


@compiled_inline
def stated_run_time(state: State, fleet: Fleet, e: int, index: int) -> float:
    """On a worker of its own, at the speed that the edge has now. A failure does not show in it."""
    conditions, task = state.conditions[0], state.tasks[index]
    work = edge_time(conditions, fleet, task, e, task.cycles)
    return rounded_up(work / (state.edges[e].speed or 1.0), conditions.slotted)


@compiled
def _tally(lane: Record, tasks: int, work: float, draining: float) -> None:
    lane.tasks += tasks
    lane.work = lane.work + work if lane.tasks else 0.0
    lane.draining = lane.draining + draining if lane.tasks else 0.0


@compiled_inline
def tally_task(state: State, e: int, task: Record, tasks: int, work: float, draining: float) -> None:
    _tally(state.lanes[task.device, e], tasks, work, draining)
    _tally(state.totals[e], tasks, work, draining)


@compiled_inline
def served_at_stated_end(state: State, fleet: Fleet, e: int, index: int) -> float:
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
            tally_task(state, e, state.tasks[index], 0, -stated_end, -1.0)


@compiled_inline
def start_in_batch(
    state: State, fleet: Fleet, e: int, index: int, leader: int, size: int, takes: float
) -> None:
    edge, progress, result = state.edges[e], state.progress[index], state.results[index]
    edge.running += 1
    edge.batches += index == leader
    progress.stage, progress.leader, progress.batch_left, result.batch_size = RUNNING, leader, size, size
    progress.served_before, progress.served_after = edge.served, edge.served + takes
    result.started_at_edge, result.worker_time = edge.now, -edge.held
    edge.finishes = push(state.heaps, edge.finishes, index, progress.served_after)
    tally_task(state, e, state.tasks[index], 0, edge.served, 1.0)
    stated_end = served_at_stated_end(state, fleet, e, index)
    if stated_end < progress.served_after:
        edge.overruns = push(state.heaps, edge.overruns, index, stated_end)
    if fleet.edges[e].price_per_hour:
        charge_edge(state, fleet, e, index, edge_work(state.conditions[0], fleet, state.tasks[index], e))


@compiled_inline
def start_task(state: State, fleet: Fleet, e: int, index: int) -> None:
    start_in_batch(
        state, fleet, e, index, index, 1, edge_work(state.conditions[0], fleet, state.tasks[index], e)
    )


@compiled_inline
def mark_gone(state: State, e: int, index: int) -> None:
    edge, progress, result = state.edges[e], state.progress[index], state.results[index]
    if progress.stage == RUNNING:
        result.worker_time = (result.worker_time + edge.held) / result.batch_size
    else:
        result.started_at_edge = edge.now
    progress.stage, result.left_edge = GONE, edge.now
    progress.left_after, edge.last_to_leave = edge.last_to_leave, index


@compiled_inline
def join_line(state: State, line: Record, index: int) -> None:
    state.progress[index].next_at_edge = NONE
    if line.first == NONE:
        line.first = index
    else:
        state.progress[line.last].next_at_edge = index
    line.last = index


@compiled_inline
def take_first(state: State, line: Record) -> int:
    """The first in the line that has not been stopped meanwhile, or NONE."""
    while line.first != NONE:
        index = np.int64(line.first)
        line.first = state.progress[index].next_at_edge
        if state.progress[index].stage != GONE:
            return index  # type: ignore[return-value]
    return NONE


@compiled_inline
def take_out(state: State, line: Record, before: int, index: int) -> None:
    after = state.progress[index].next_at_edge
    if before == NONE:
        line.first = after
    else:
        state.progress[before].next_at_edge = after
    if after == NONE:
        line.last = before
