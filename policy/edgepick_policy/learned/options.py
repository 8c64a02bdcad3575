"""Recipe `fleet`: which placements the network gets to choose from, and their value before it speaks."""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.learned.risk import cost_of_miss, expected_cost
from edgepick_policy.learned.workspace import (
    GIVING_UP,
    is_allowed,
    list_local_option,
    set_option,
)
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.objective import cost_of
from edgepick_policy.model.placement import Place
from edgepick_policy.model.routes import idle_delay
from edgepick_policy.model.time import TOLERANCE

UNIT_OVER_SOONEST = 2.5  # so that the values which matter are near 1, even if the deadline is far off
SPARING_UTILISATION = 0.6  # below it, a worker held by a task that was set aside is seldom missed
LOWEST_VALUE = -1e6  # keeps float32 finite


@compiled
def edge_options(task: Record) -> range:
    return range(1, task.listed_count + 1)


@compiled
def set_scale(task: Record, shortlist: Array, routes: Array) -> None:
    """Values are measured in the task's own time, so that a fleet looks the same in any unit."""
    soonest, idle = task.local_delay, task.local_work
    for i in range(task.route_count):
        idle = min(idle, idle_delay(routes[i], task) - routes[i].device_wait)
    for action in edge_options(task):
        soonest = min(soonest, routes[shortlist[action - 1]].delay)
    task.unit = max(min(task.deadline, UNIT_OVER_SOONEST * soonest), TOLERANCE * task.deadline, 1e-100)
    task.idle_cost = cost_of(idle, task.deadline)


@compiled
def value_of(task: Record, cost: float, harm: float, surcharge: float) -> float:
    value = (task.idle_cost - cost - harm - (surcharge - task.least_surcharge)) / task.unit
    return min(max(value, LOWEST_VALUE), -LOWEST_VALUE)


@compiled
def set_aside_rank(route: Record, task: Record) -> tuple[int, float, int]:
    """Lowest first. While some edge has time to spare, the task goes where it will end soonest.

    At a full edge it keeps later tasks waiting, so then all go to one edge, the slowest with a usable link.
    """
    if route.upload > task.deadline:
        return 2, route.set_aside_delay, route.row
    if route.lasting_utilisation < SPARING_UTILISATION:
        return 0, route.set_aside_delay, route.row
    return 1, -route.work / route.workers, route.row


@compiled
def list_giving_up(option: Record, routes: Array, task: Record) -> None:
    """A task that may not be dropped can still be set aside at a deadline edge."""
    if task.may_drop:
        set_option(option, Place.DROP, 0, value_of(task, cost_of_miss(task), 0.0, 0.0))
        return
    for i, route in enumerate(routes[: task.route_count]):
        if route.discipline == Discipline.DEADLINE and (
            not is_allowed(option) or set_aside_rank(route, task) < set_aside_rank(routes[option.route], task)
        ):
            set_option(
                option, Place.EDGE, i, value_of(task, cost_of_miss(task), route.air_harm, route.surcharge)
            )


@compiled
def list_options(options: Array, shortlist: Array, routes: Array, task: Record) -> None:
    set_scale(task, shortlist, routes)
    list_local_option(
        options,
        task,
        value_of(
            task,
            expected_cost(task, task.local_delay, task.local_risk),
            task.local_harm,
            task.local_surcharge,
        ),
    )
    for action in edge_options(task):
        route = routes[shortlist[action - 1]]
        value = value_of(task, expected_cost(task, route.delay, route.risk), route.harm, route.surcharge)
        set_option(options[action], Place.EDGE, shortlist[action - 1], value)
    if task.runs_locally or task.route_count:
        list_giving_up(options[GIVING_UP], routes, task)
