"""What a free worker starts at an edge that chooses once an instant is played: a task, or a batch."""

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.batches import batch_time, full_batch_time
from edgepick_policy.model.discipline import Discipline
from edgepick_simulator.engine.deadline_edge import due_here, take_by_deadline, wait_by_deadline
from edgepick_simulator.engine.edge_work import (
    served_at_stated_end,
    start_in_batch,
    stated_run_time,
    take_first,
    take_out,
    tally_task,
)
from edgepick_simulator.engine.state import NONE, PASSED_OVER, WAITING, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import edge_work


@compiled
def chooses_last(server: Record) -> bool:
    """So it chooses among all the tasks that a slot brings."""
    return server.discipline == Discipline.DEADLINE or server.max_batch > 1


@compiled_inline
def _fits_a_full_batch(state: State, fleet: Fleet, e: int, index: int) -> bool:
    server = fleet.edges[e]
    takes = full_batch_time(stated_run_time(state, fleet, e, index), server.max_batch, server.batch_increment)
    return state.edges[e].now + takes <= due_here(state, fleet, e, index)


@compiled
def _lead_a_full_batch(state: State, fleet: Fleet, e: int, leader: int) -> int:
    """The task of the leader's kind that starts one, or NONE if too few have time for that."""
    line, kind = state.totals[e], state.tasks[leader].kind
    count, first, before_first = int(_fits_a_full_batch(state, fleet, e, leader)), leader, NONE
    before, index = NONE, line.first
    while index != NONE and count < fleet.edges[e].max_batch:
        is_kin = state.progress[index].stage == WAITING and state.tasks[index].kind == kind
        if is_kin and _fits_a_full_batch(state, fleet, e, index):
            first, before_first = (first, before_first) if count else (index, before)
            count += 1
        before, index = index, state.progress[index].next_at_edge
    if count < fleet.edges[e].max_batch:
        return NONE
    if first != leader:
        take_out(state, line, before_first, first)
        wait_by_deadline(state, fleet, e, leader)
    return first


@compiled_inline
def _gather(state: State, fleet: Fleet, e: int, leader: int, is_full: bool) -> int:
    """Moves waiting tasks of the leader's kind to a line behind it, and returns the batch's size.

    A deadline edge adds none that would make the batch late, and runs those that it has passed over together.
    """
    server, progress, stage = fleet.edges[e], state.progress, state.progress[leader].stage
    line = state.passed_over[e] if stage == PASSED_OVER else state.totals[e]
    minds_deadlines = server.discipline == Discipline.DEADLINE and stage != PASSED_OVER
    longest = total = stated_run_time(state, fleet, e, leader)
    due, size, last = due_here(state, fleet, e, leader), 1, leader
    before, index = NONE, line.first
    while index != NONE and size < server.max_batch:
        after = progress[index].next_at_edge
        joins = progress[index].stage == stage and state.tasks[index].kind == state.tasks[leader].kind
        joins = joins and (not is_full or _fits_a_full_batch(state, fleet, e, index))
        if joins and minds_deadlines:
            takes = stated_run_time(state, fleet, e, index)
            ends = state.edges[e].now + batch_time(max(longest, takes), total + takes, server.batch_increment)
            its_due = min(due, due_here(state, fleet, e, index))
            joins = ends <= its_due
            if joins:
                longest, total, due = max(longest, takes), total + takes, its_due
        if joins:
            take_out(state, line, before, index)
            if stage == PASSED_OVER:
                tally_task(state, e, state.tasks[index], 1, served_at_stated_end(state, fleet, e, index), 0.0)
            progress[last].next_at_edge, last, size = index, index, size + 1
        before, index = before if joins else index, after
    progress[last].next_at_edge = NONE
    return size


@compiled
def start_next(state: State, fleet: Fleet, e: int) -> bool:
    """Says whether a worker was free and a task was waiting."""
    server = fleet.edges[e]
    if state.edges[e].batches >= server.workers:
        return False
    by_deadline = server.discipline == Discipline.DEADLINE
    leader = take_by_deadline(state, fleet, e) if by_deadline else take_first(state, state.totals[e])
    if leader == NONE:
        return False
    full = NONE
    if by_deadline and server.max_batch > 1 and state.progress[leader].stage == WAITING:
        full = _lead_a_full_batch(state, fleet, e, leader)
    leader = leader if full == NONE else full
    size, longest, total, index = _gather(state, fleet, e, leader, full != NONE), 0.0, 0.0, leader
    while index != NONE:
        work = edge_work(state.conditions[0], fleet, state.tasks[index], e)
        longest, total, index = max(longest, work), total + work, state.progress[index].next_at_edge
    index, takes = leader, batch_time(longest, total, server.batch_increment)
    while index != NONE:
        start_in_batch(state, fleet, e, index, leader, size, takes)
        index = state.progress[index].next_at_edge
    return True
