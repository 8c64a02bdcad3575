"""The edges' workers, as a central queue sees them."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.batches import batch_share
from edgepick_policy.model.objective import miss_penalty
from edgepick_policy.model.placement import NO_EDGE
from edgepick_simulator.engine.edge_work import load_of, stated_run_time
from edgepick_simulator.engine.state import State
from edgepick_simulator.rivals.state import Balancer
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.surcharges import money_of
from edgepick_simulator.workload.tasks import (
    deadline_of,
    due_time,
    edge_time,
    has_way_to,
    known_to_be_down,
    return_delay,
)


@compiled
def full_batch_share(server: Record) -> float:
    return batch_share(server.max_batch, server.batch_increment)


@compiled_inline
def can_take(state: State, fleet: Fleet, e: int, index: int, now: float) -> bool:
    is_down = known_to_be_down(state.conditions[0], fleet.edges[e], now)
    return has_way_to(state.conditions[0], fleet, state.tasks[index], e) and not is_down


@compiled_inline
def time_to_result(state: State, fleet: Fleet, e: int, index: int) -> float:
    """On a worker of its own."""
    returns = return_delay(state.conditions[0], fleet, state.tasks[index], e)
    return stated_run_time(state, fleet, e, index) + returns


@compiled_inline
def any_is_free(state: State, fleet: Fleet, balancer: Balancer, now: float) -> bool:
    for e in range(len(state.edges)):
        server = fleet.edges[e]
        if balancer.sent[e] < server.workers and not known_to_be_down(state.conditions[0], server, now):
            return True
    return False


@compiled
def fastest_free(state: State, fleet: Fleet, balancer: Balancer, index: int, now: float) -> tuple[int, float]:
    """The edge with a free worker that would return the result first, and how long that would take.

    Its price counts as time, among those that would be in time.
    """
    conditions, task = state.conditions[0], state.tasks[index]
    best, soonest, lowest = NO_EDGE, np.inf, np.inf
    for e in range(len(state.edges)):
        workers = fleet.edges[e].workers
        if balancer.sent[e] < workers and can_take(state, fleet, e, index, now):
            # Devices that never ask go round the queue, so the worker may be busy with their tasks.
            rounds = max(0.0, (load_of(state, fleet, e) + 1) / (workers * fleet.edges[e].max_batch) - 1)
            takes = rounds * stated_run_time(state, fleet, e, index) + time_to_result(state, fleet, e, index)
            cost = takes
            if conditions.seconds_per_money:
                work = edge_time(conditions, fleet, task, e, task.cycles)
                money = money_of(conditions, fleet.edges[e], work)
                cost += money * conditions.seconds_per_money / conditions.tick_seconds
                if now + takes > due_time(conditions, task):
                    cost += miss_penalty(deadline_of(conditions, task))
            if cost < lowest:
                best, soonest, lowest = e, takes, cost
    return best, soonest
