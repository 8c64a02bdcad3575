"""How much the edges' load costs a task. The network sees its averages, and training rewards by it."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.learned.options import edge_options
from edgepick_policy.learned.workspace import is_allowed
from edgepick_policy.model.objective import cost_of
from edgepick_policy.model.routes import idle_delay
from edgepick_policy.model.time import FOREVER

MOST_COST_DEADLINES = 4.0  # so that one hopeless task does not swamp the averages


@compiled
def weigh_contention(task: Record, options: Array, routes: Array) -> None:
    """Compares the best option as things are with the best if every edge were idle."""
    local_cost = cost_of(task.local_delay, task.deadline)
    task.upload = task.edge_time = 0.0
    task.offloaded_delay, task.displaced_from = FOREVER, -1
    soonest_idle, best = np.inf, 0
    for action in edge_options(task):
        route = routes[options[action].route]
        task.offloaded_delay = min(
            task.offloaded_delay, route.delay - task.uplink_wait + route.price * task.priced + route.air_harm
        )
        option = options[action]
        if is_allowed(option) and (option.base > options[best].base or not is_allowed(options[best])):
            best = action
    for i in range(task.route_count):
        delay = idle_delay(routes[i], task)
        if delay < soonest_idle or (
            delay == soonest_idle and routes[i].tie_break < routes[task.displaced_from].tie_break
        ):
            soonest_idle, task.displaced_from = delay, i
            task.upload, task.edge_time = (
                routes[i].upload,
                min(routes[i].work, task.deadline) / routes[i].workers,
            )
    idle_cost, best_cost, best_if_idle = (
        min(local_cost, cost_of(soonest_idle, task.deadline)),
        local_cost,
        local_cost,
    )
    if best:
        route = routes[options[best].route]
        harm = route.harm - route.air_harm - route.device_harm
        best_cost = min(cost_of(route.delay, task.deadline) + harm, MOST_COST_DEADLINES * task.deadline)
        best_if_idle = cost_of(idle_delay(route, task), task.deadline)
    task.regret, task.contention = best_cost - task.idle_cost, best_cost - idle_cost
    task.displaced = best_if_idle - idle_cost
