"""Finagle's peak EWMA, on each device alone: the better of two random edges."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.draws import uniform
from edgepick_policy.model.placement import NO_EDGE
from edgepick_policy.model.time import FOREVER
from edgepick_simulator.engine.state import State
from edgepick_simulator.rivals.reach import uplink_rate
from edgepick_simulator.rivals.state import CLOSED, SENT, Balancer, set_timer
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of, return_delay

DECAY_SECONDS = 10.0
TIMEOUT_DEADLINES = 2.0  # after which a device stops waiting for a result


@compiled
def _observe(conditions: Record, estimate: Record, latency: float, now: float) -> None:
    kept = np.exp((estimate.updated - now) * conditions.tick_seconds / DECAY_SECONDS)
    estimate.latency = max(latency, kept * estimate.latency + (1 - kept) * latency)
    estimate.updated = now


@compiled
def _cost(conditions: Record, estimate: Record, now: float) -> float:
    _observe(conditions, estimate, 0.0, now)  # so that an edge that was once slow is tried again
    if estimate.latency == 0 and estimate.outstanding:  # an unknown edge gets one task, until it answers
        return FOREVER + estimate.outstanding
    return estimate.latency * (estimate.outstanding + 1)


@compiled_inline
def choose_edge(state: State, fleet: Fleet, balancer: Balancer, index: int) -> int:
    conditions, task = state.conditions[0], state.tasks[index]
    first = second = (np.inf, NO_EDGE)  # the two lowest draws, and their edges
    for e in range(len(state.edges)):
        if uplink_rate(conditions, fleet, task, e) > 0:
            drawn = (uniform(conditions.salt + index, e), e)
            if drawn < second:
                first, second = (drawn, first) if drawn < first else (first, drawn)
    one, other = first[1], second[1]
    if other == NO_EDGE:
        return one
    cost = _cost(conditions, balancer.estimates[task.device, one], task.time)
    return other if _cost(conditions, balancer.estimates[task.device, other], task.time) < cost else one


@compiled_inline
def on_send(state: State, balancer: Balancer, index: int) -> None:
    task, result = state.tasks[index], state.results[index]
    balancer.requests[index].stage = SENT
    balancer.estimates[task.device, result.placement.edge].outstanding += 1
    set_timer(balancer, index, result.sending + TIMEOUT_DEADLINES * deadline_of(state.conditions[0], task))


@compiled_inline
def on_departure(state: State, fleet: Fleet, balancer: Balancer, e: int, index: int) -> None:
    returns = return_delay(state.conditions[0], fleet, state.tasks[index], e)
    set_timer(balancer, index, state.results[index].left_edge + returns)


@compiled_inline
def on_timer(state: State, balancer: Balancer, index: int, now: float) -> None:
    """The result comes back or the call times out, whichever is first."""
    if balancer.requests[index].stage != SENT:
        return
    conditions, task, result = state.conditions[0], state.tasks[index], state.results[index]
    balancer.requests[index].stage = CLOSED
    estimate = balancer.estimates[task.device, result.placement.edge]
    estimate.outstanding -= 1
    # An edge that refuses tasks at once must not look fast.
    at_least = deadline_of(conditions, task) if result.dropped else 0.0
    _observe(conditions, estimate, max(now - result.sending, at_least), now)
