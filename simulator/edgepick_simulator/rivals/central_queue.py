"""One queue before all the edges, as HAProxy keeps with `maxconn`. It discards tasks that are due."""

from edgepick_policy.jit.compiled import compiled, compiled_inline
from edgepick_policy.model.batches import batch_time, full_batch_time
from edgepick_policy.model.placement import NO_EDGE, Place, Reason, set_placement
from edgepick_simulator.engine.edge_queues import expect
from edgepick_simulator.engine.edge_work import stated_run_time
from edgepick_simulator.engine.state import NONE, State
from edgepick_simulator.rivals.deadline_queue import is_in_time, next_by_deadline
from edgepick_simulator.rivals.reach import uplink_rate
from edgepick_simulator.rivals.state import CLOSED, QUEUED, SENT, UNSEEN, Balancer, Rival, set_timer
from edgepick_simulator.rivals.workers import any_is_free, can_take, fastest_free
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import due_time, return_delay


@compiled_inline
def best_link(state: State, fleet: Fleet, index: int) -> int:
    """The edge at whose rate the task is uploaded to the queue."""
    best, highest = NO_EDGE, 0.0
    for e in range(len(state.edges)):
        rate = uplink_rate(state.conditions[0], fleet, state.tasks[index], e)
        if rate > highest:
            best, highest = e, rate
    return best


@compiled_inline
def _order(state: State, fleet: Fleet, rival: int, index: int) -> float:
    """The lowest goes first, and among equals the one that joined first."""
    task = state.tasks[index]
    if rival == Rival.DEADLINE_QUEUE:
        return due_time(state.conditions[0], task)
    return -fleet.kinds[task.kind].importance if rival == Rival.TUNED_QUEUE else 0.0


@compiled_inline
def _join(balancer: Balancer, index: int, order: float) -> None:
    requests, request = balancer.requests, balancer.requests[index]
    before = requests[-1].before
    while requests[before].order > order:
        before = requests[before].before
    request.stage, request.order, request.before, request.after = (
        QUEUED,
        order,
        before,
        requests[before].after,
    )
    requests[request.after].before = requests[before].after = index


@compiled_inline
def _leave(state: State, balancer: Balancer, index: int, stage: int, now: float) -> None:
    requests, request = balancer.requests, balancer.requests[index]
    requests[request.before].after, requests[request.after].before = request.after, request.before
    request.stage = stage
    control = balancer.control[0]
    control.longest_wait = max(control.longest_wait, now - state.results[index].left_device)


@compiled_inline
def on_timer(state: State, fleet: Fleet, balancer: Balancer, index: int, now: float) -> None:
    """First when the task's upload ends, and again when it is due or has waited too long."""
    if balancer.requests[index].stage == UNSEEN:
        _join(balancer, index, _order(state, fleet, balancer.control[0].rival, index))
        due = max(now, due_time(state.conditions[0], state.tasks[index]))
        set_timer(balancer, index, min(due, now + balancer.control[0].queue_timeout))
    elif balancer.requests[index].stage == QUEUED:
        _leave(state, balancer, index, CLOSED, now)
        state.results[index].skipped = True
        set_placement(state.results[index].placement, Place.DROP, NO_EDGE, Reason.TOO_LATE)


@compiled_inline
def _next_in_order(state: State, fleet: Fleet, balancer: Balancer, now: float) -> tuple[int, int]:
    index = balancer.requests[-1].after
    while index != len(state.tasks):
        e, _ = fastest_free(state, fleet, balancer, index, now)
        if e != NO_EDGE:
            return index, e
        index = balancer.requests[index].after
    return NONE, NO_EDGE


@compiled_inline
def _send(state: State, balancer: Balancer, index: int, e: int, now: float) -> None:
    _leave(state, balancer, index, SENT, now)
    state.results[index].placement.edge = e
    expect(state, e, index, now)


@compiled_inline
def _may_join(state: State, fleet: Fleet, leader: int, index: int, e: int, now: float, is_full: bool) -> bool:
    task, server = state.tasks[index], fleet.edges[e]
    if task.kind != state.tasks[leader].kind or not can_take(state, fleet, e, index, now):
        return False
    takes = full_batch_time(stated_run_time(state, fleet, e, index), server.max_batch, server.batch_increment)
    return not is_full or is_in_time(
        state, index, now + takes + return_delay(state.conditions[0], fleet, task, e)
    )


@compiled
def _lead_a_full_batch(
    state: State, fleet: Fleet, balancer: Balancer, leader: int, e: int, now: float
) -> int:
    """The task of the leader's kind that starts one, or NONE if too few have time for that."""
    count, first, index = 0, NONE, balancer.requests[-1].after
    while index != len(state.tasks) and count < fleet.edges[e].max_batch:
        if _may_join(state, fleet, leader, index, e, now, True):
            count, first = count + 1, first if count else index
        index = balancer.requests[index].after
    return first if count >= fleet.edges[e].max_batch else NONE


@compiled
def _fill_batch(
    state: State, fleet: Fleet, balancer: Balancer, leader: int, e: int, now: float, is_full: bool
) -> None:
    """With waiting tasks of the leader's kind. The deadline queue adds none that would make it late."""
    server, by_deadline = fleet.edges[e], balancer.control[0].rival == Rival.DEADLINE_QUEUE
    longest = total = stated_run_time(state, fleet, e, leader)
    size, index = 1, balancer.requests[-1].after
    while index != len(state.tasks) and size < server.max_batch:
        if _may_join(state, fleet, leader, index, e, now, is_full):
            takes = stated_run_time(state, fleet, e, index)
            ends = now + batch_time(max(longest, takes), total + takes, server.batch_increment)
            ends += return_delay(state.conditions[0], fleet, state.tasks[index], e)
            if not by_deadline or (is_in_time(state, leader, ends) and is_in_time(state, index, ends)):
                size, longest, total = size + 1, max(longest, takes), total + takes
                _send(state, balancer, index, e, now)
        index = balancer.requests[index].after


@compiled
def dispatch(state: State, fleet: Fleet, balancer: Balancer, now: float) -> None:
    """Gives waiting tasks to free workers."""
    while any_is_free(state, fleet, balancer, now):
        if balancer.control[0].rival == Rival.DEADLINE_QUEUE:
            index, e = next_by_deadline(state, fleet, balancer, now)
        else:
            index, e = _next_in_order(state, fleet, balancer, now)
        if index == NONE:
            return
        batches, full = fleet.edges[e].max_batch > 1, NONE
        if batches and balancer.control[0].rival == Rival.DEADLINE_QUEUE:
            full = _lead_a_full_batch(state, fleet, balancer, index, e, now)
        index = index if full == NONE else full
        balancer.sent[e] += 1
        balancer.requests[index].leads = True
        _send(state, balancer, index, e, now)
        if batches:
            _fill_batch(state, fleet, balancer, index, e, now, full != NONE)
