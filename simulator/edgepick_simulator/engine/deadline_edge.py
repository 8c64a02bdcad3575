"""A deadline edge: it starts the waiting task that is due first, and passes over one that would end late.

It goes by the stated work, at the speed that it has now.
"""

import numpy as np

from edgepick_policy.jit.compiled import compiled, compiled_inline
from edgepick_policy.model.placement import is_set_aside
from edgepick_policy.model.time import TOLERANCE
from edgepick_simulator.engine.edge_work import (
    join_line,
    mark_gone,
    served_at_stated_end,
    stated_run_time,
    take_first,
    take_out,
    tally_task,
)
from edgepick_simulator.engine.state import NONE, PASSED_OVER, WAITING, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of, return_delay


@compiled_inline
def due_here(state: State, fleet: Fleet, e: int, index: int) -> float:
    """When the task must end for its result to be back in time."""
    conditions, task = state.conditions[0], state.tasks[index]
    if is_set_aside(state.results[index].placement):
        return -np.inf
    return (
        task.time + deadline_of(conditions, task) * (1 + TOLERANCE) - return_delay(conditions, fleet, task, e)
    )


@compiled_inline
def _can_be_in_time(state: State, fleet: Fleet, e: int, index: int, wait: float) -> bool:
    ends = state.edges[e].now + wait + stated_run_time(state, fleet, e, index)
    return state.progress[index].stage == WAITING and ends <= due_here(state, fleet, e, index)


@compiled_inline
def _pass_over(state: State, fleet: Fleet, e: int, index: int) -> None:
    task, result = state.tasks[index], state.results[index]
    tally_task(state, e, task, -1, -served_at_stated_end(state, fleet, e, index), 0.0)
    if fleet.kinds[task.kind].may_drop:
        result.skipped = True
        mark_gone(state, e, index)
    else:
        state.progress[index].stage = PASSED_OVER
        join_line(state, state.passed_over[e], index)


@compiled
def wait_by_deadline(state: State, fleet: Fleet, e: int, index: int) -> None:
    line, due = state.totals[e], due_here(state, fleet, e, index)
    if not _can_be_in_time(state, fleet, e, index, 0.0):
        _pass_over(state, fleet, e, index)
    elif line.first == NONE or due_here(state, fleet, e, line.last) <= due:
        join_line(state, line, index)
    else:
        before, after = NONE, np.int64(line.first)
        while due_here(state, fleet, e, after) <= due:  # type: ignore[arg-type]
            before, after = after, np.int64(state.progress[after].next_at_edge)  # type: ignore[assignment]
        state.progress[index].next_at_edge = after
        if before == NONE:
            line.first = index
        else:
            state.progress[before].next_at_edge = index


@compiled_inline
def _makes_a_more_important_task_late(state: State, fleet: Fleet, e: int, index: int) -> bool:
    """If it went first, and those then followed in the order that they are due."""
    importance = fleet.kinds[state.tasks[index].kind].importance
    wait = stated_run_time(state, fleet, e, index)
    is_most_important = True
    for kind in fleet.kinds:
        is_most_important &= kind.importance <= importance
    other = NONE if is_most_important else state.progress[index].next_at_edge
    while other != NONE:
        is_more_important = fleet.kinds[state.tasks[other].kind].importance > importance
        if is_more_important and _can_be_in_time(state, fleet, e, other, 0.0):
            if not _can_be_in_time(state, fleet, e, other, wait):
                return True
            wait += stated_run_time(state, fleet, e, other) / fleet.edges[e].workers
        other = state.progress[other].next_at_edge
    return False


@compiled_inline
def take_by_deadline(state: State, fleet: Fleet, e: int) -> int:
    """The task to start on a free worker, or NONE."""
    line, before, yielded = state.totals[e], NONE, 0.0  # the highest importance that has given way
    index = line.first
    while index != NONE:
        after, importance = (
            state.progress[index].next_at_edge,
            fleet.kinds[state.tasks[index].kind].importance,
        )
        in_time = _can_be_in_time(state, fleet, e, index, 0.0)
        if in_time and (importance <= yielded or _makes_a_more_important_task_late(state, fleet, e, index)):
            before, index, yielded = index, after, max(yielded, importance)
            continue
        take_out(state, line, before, index)
        if in_time:
            return index
        if state.progress[index].stage == WAITING:
            _pass_over(state, fleet, e, index)
        index = after
    index = take_first(state, state.passed_over[e])
    if index != NONE:
        tally_task(state, e, state.tasks[index], 1, served_at_stated_end(state, fleet, e, index), 0.0)
    return index
