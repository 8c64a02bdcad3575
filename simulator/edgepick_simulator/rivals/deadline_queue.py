"""Which task the deadline queue starts next. Its tasks wait in the order that they are due."""

import numpy as np

from edgepick_policy.jit.compiled import compiled_inline
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import NO_EDGE
from edgepick_simulator.engine.edge_work import stated_run_time
from edgepick_simulator.engine.state import NONE, State
from edgepick_simulator.rivals.state import Balancer
from edgepick_simulator.rivals.workers import can_take, fastest_free, full_batch_share, time_to_result
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of


@compiled_inline
def is_in_time(state: State, index: int, ends: float) -> bool:
    task = state.tasks[index]
    return in_time(ends - task.time, deadline_of(state.conditions[0], task))


@compiled_inline
def _first_in_time(
    state: State, fleet: Fleet, balancer: Balancer, now: float, by_importance: bool
) -> tuple[int, int]:
    """Of those that a free worker would end in time. The rest wait on, as a faster one may come free."""
    chosen, edge, highest = NONE, NO_EDGE, 0.0
    index = balancer.requests[-1].after
    while index != len(state.tasks) and (by_importance or chosen == NONE):
        importance = fleet.kinds[state.tasks[index].kind].importance
        if importance > highest:
            e, takes = fastest_free(state, fleet, balancer, index, now)
            if is_in_time(state, index, now + takes):
                chosen, edge, highest = index, e, importance
        index = balancer.requests[index].after
    return chosen, edge


@compiled_inline
def _rest_can_be_in_time(
    state: State, fleet: Fleet, balancer: Balancer, first: int, now: float, wait: float
) -> bool:
    """If those behind `first` start after `wait`, and all the edges' workers then take them in order."""
    index = balancer.requests[first].after
    while index != len(state.tasks):
        soonest, tasks_a_tick = np.inf, 0.0
        for e in range(len(state.edges)):
            if can_take(state, fleet, e, index, now):
                soonest = min(soonest, time_to_result(state, fleet, e, index))
                tasks_a_tick += fleet.edges[e].workers / (
                    stated_run_time(state, fleet, e, index) * full_batch_share(fleet.edges[e])
                )
        if is_in_time(state, index, now + soonest):
            if not is_in_time(state, index, now + wait + soonest):
                return False
            wait += 1 / tasks_a_tick
        index = balancer.requests[index].after
    return True


@compiled_inline
def next_by_deadline(state: State, fleet: Fleet, balancer: Balancer, now: float) -> tuple[int, int]:
    """The task and its edge, or NONE. Where not all can be in time, the more important go first."""
    index, e = _first_in_time(state, fleet, balancer, now, False)
    if index == NONE or not balancer.control[0].importance_differs:
        return index, e
    if _rest_can_be_in_time(state, fleet, balancer, index, now, stated_run_time(state, fleet, e, index)):
        return index, e
    return _first_in_time(state, fleet, balancer, now, True)
