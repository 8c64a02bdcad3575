"""Recipe `paper`: the paper's five features, and one action for each edge of a fixed fleet, sorted by id."""

from edgepick_policy.jit.compiled import Array, Record, compiled_inline
from edgepick_policy.learned.workspace import Workspace, list_local_option, set_option
from edgepick_policy.ledger.disciplines.dispatch import delay_by_report
from edgepick_policy.model.placement import Place
from edgepick_policy.query import HISTORY

TASK_FEATURES = ("size_bits", "compute_wait_seconds", "uplink_wait_seconds")
EDGE_FEATURES = ("backlog_cycles", *(f"load_{back}_back" for back in range(1, HISTORY + 1)))
TASK_SIZE, EDGE_SIZE = len(TASK_FEATURES), len(EDGE_FEATURES)
LARGEST_FEATURE = 1e6  # keeps the network's sums finite
DEADLINE_SLOTS = 10  # the paper's, which gives continuous time its unit of value


def paper_features(edges: int) -> tuple[str, ...]:
    return TASK_FEATURES + tuple(f"edge_{edge}_{name}" for edge in range(edges) for name in EDGE_FEATURES)


@compiled_inline
def prepare(workspace: Workspace, query: Record, edges: Array, loads: Array, scaling: Array) -> None:
    task, state = workspace.task[0], workspace.features[0]
    state[:] = 0.0
    state[0], state[1], state[2] = query.size_bits, query.compute_wait_seconds, query.uplink_wait_seconds
    list_local_option(workspace.options, task, 0.0)
    for i in range(task.route_count):
        route = workspace.routes[i]
        route.delay = delay_by_report(route, task)
        set_option(workspace.options[route.rank + 1], Place.EDGE, i, 0.0)
        first = TASK_SIZE + route.rank * EDGE_SIZE
        state[first] = edges[query.first_edge + route.position].backlog_cycles
        for back in range(min(route.load_count, HISTORY)):
            state[first + 1 + back] = loads[route.first_load + route.load_count - 1 - back]
    for i in range(len(state)):
        state[i] = min(state[i] / scaling[i], LARGEST_FEATURE)
    # Eq. 11 with R = π, in slots.
    task.unit, task.idle_cost = 1.0 if task.slotted else task.deadline / DEADLINE_SLOTS, task.deadline
