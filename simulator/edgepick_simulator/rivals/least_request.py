"""Envoy's weighted least request, in one proxy that sees every task."""

import numpy as np

from edgepick_policy.jit.compiled import compiled_inline
from edgepick_policy.jit.draws import uniform
from edgepick_policy.model.placement import NO_EDGE
from edgepick_simulator.engine.state import State
from edgepick_simulator.rivals.reach import uplink_rate
from edgepick_simulator.rivals.state import SENT, Balancer, set_timer
from edgepick_simulator.rivals.workers import full_batch_share
from edgepick_simulator.workload.fleet import Fleet


@compiled_inline
def choose_edge(state: State, fleet: Fleet, balancer: Balancer, index: int) -> int:
    """The lowest (outstanding + 1) / capacity, with ties broken at random."""
    conditions, task = state.conditions[0], state.tasks[index]
    best, lowest = NO_EDGE, (np.inf, 0.0)
    for e in range(len(state.edges)):
        if uplink_rate(conditions, fleet, task, e) > 0:
            outstanding = state.totals[e].tasks + balancer.sent[e]
            capacity = fleet.edges[e].workers * fleet.edge_hz[task.kind, e] / full_batch_share(fleet.edges[e])
            score = ((outstanding + 1) / capacity, uniform(conditions.salt + index, e))
            if score < lowest:
                best, lowest = e, score
    return best


@compiled_inline
def on_send(state: State, balancer: Balancer, index: int) -> None:
    """The edge's own count lacks the task until its upload ends."""
    balancer.requests[index].stage = SENT
    balancer.sent[state.results[index].placement.edge] += 1


@compiled_inline
def on_upload_known(state: State, balancer: Balancer, index: int) -> None:
    set_timer(balancer, index, state.results[index].left_device)


@compiled_inline
def on_timer(state: State, balancer: Balancer, index: int) -> None:
    balancer.sent[state.results[index].placement.edge] -= 1
