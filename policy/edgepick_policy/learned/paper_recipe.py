"""Recipe `paper`: the paper's five inputs, and one action for each edge of a fixed fleet, sorted by id."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled_inline
from edgepick_policy.model.routes import delay_by_report
from edgepick_policy.query import HISTORY, LOCAL
from edgepick_policy.records import Desk

TASK_INPUTS = ("size_bits", "compute_wait_seconds", "uplink_wait_seconds")
EDGE_INPUTS = ("backlog_cycles", *(f"load_{back}_back" for back in range(1, HISTORY + 1)))
TASK_SIZE, EDGE_SIZE = len(TASK_INPUTS), len(EDGE_INPUTS)


def paper_inputs(edges: int) -> tuple[str, ...]:
    return TASK_INPUTS + tuple(f"edge_{edge}_{name}" for edge in range(edges) for name in EDGE_INPUTS)


@compiled_inline
def write_paper_inputs(desk: Desk, query: Record, edges: Array, loads: Array, scaling: Array) -> None:
    task, state = desk.task[0], desk.inputs[0]
    state[:] = 0.0
    state[0], state[1], state[2] = query.size_bits, query.compute_wait_seconds, query.uplink_wait_seconds
    desk.base[:] = -np.inf
    desk.options[0] = LOCAL
    if task.runs_locally:
        desk.base[0] = 0.0
    for i in range(task.route_count):
        route = desk.routes[i]
        route.delay = delay_by_report(route, task)
        desk.options[route.rank + 1], desk.base[route.rank + 1] = i, 0.0
        first = TASK_SIZE + route.rank * EDGE_SIZE
        state[first] = edges[query.first_edge + route.position].backlog_cycles
        for back in range(min(route.load_count, HISTORY)):
            state[first + 1 + back] = loads[route.first_load + route.load_count - 1 - back]
    for i in range(len(state)):
        state[i] = min(state[i] / scaling[i], 1e6)
    # Eq. 11 with R = π, in slots. Continuous time is given the paper's ten to a deadline.
    task.unit, task.idle_cost = 1.0 if task.slotted else task.deadline / 10, task.deadline
