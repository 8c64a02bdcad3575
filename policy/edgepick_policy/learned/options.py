"""Recipe `fleet`: which placements the network gets to choose from, and their value before it speaks."""

from edgepick_policy.jit.compiled import Array, Record, compiled, inlined
from edgepick_policy.learned.forecast import forecast, is_sure_to_miss, rough_cost
from edgepick_policy.learned.workspace import LONGLIST, SHORTLIST, Workspace, list_local_option, set_option
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.load_reports import reconcile
from edgepick_policy.ledger.report_dates import date_report
from edgepick_policy.model.objective import cost_of, in_time
from edgepick_policy.model.placement import Place
from edgepick_policy.model.routes import delay_after

UNIT_OVER_SOONEST = 2.5  # so that the values which matter are near 1, even if the deadline is far off
LOWEST_VALUE = -1e6  # keeps float32 finite
WORST_DEADLINES = 1e3  # beyond any real cost, so that sure misses rank last
LATENESS_WEIGHT = 1e-3  # only breaks ties among late routes


@compiled
def ranks_before(a: Record, b: Record) -> bool:
    return a.ranking < b.ranking or (a.ranking == b.ranking and a.tie_break < b.tie_break)


@compiled
def enlist(listed: Array, offered: int, routes: Array, route: int) -> None:
    """Keeps the best of the routes in order. `offered` is how many came before this one."""
    place = min(offered, len(listed))
    while place and ranks_before(routes[route], routes[listed[place - 1]]):
        if place < len(listed):
            listed[place] = listed[place - 1]
        place -= 1
    if place < len(listed):
        listed[place] = route


@compiled
def forecast_ranking(route: Record, task: Record) -> float:
    """The forecast cost. Among late routes the nearest miss comes first, and sure misses last."""
    cost = cost_of(route.delay, task.deadline) + route.harm
    if in_time(route.delay, task.deadline):
        return cost
    lateness = min(
        route.delay + route.concurrent_tasks * route.work / route.workers, WORST_DEADLINES * task.deadline
    )
    return cost + LATENESS_WEIGHT * lateness + WORST_DEADLINES * task.deadline * is_sure_to_miss(route, task)


@compiled
def edge_options(task: Record) -> range:
    return range(1, min(task.route_count, SHORTLIST) + 1)


@compiled
def set_scale(task: Record, shortlist: Array, routes: Array) -> None:
    """Values are measured in the task's own time, so that a fleet looks the same in any unit."""
    soonest, idle = task.local_delay, task.local_work
    for i in range(task.route_count):
        idle = min(idle, delay_after(routes[i], task, routes[i].work) - task.uplink_wait)
    for action in edge_options(task):
        soonest = min(soonest, routes[shortlist[action - 1]].delay)
    task.unit = max(min(task.deadline, UNIT_OVER_SOONEST * soonest), 1e-9 * task.deadline, 1e-100)
    task.idle_cost = cost_of(idle, task.deadline)


@compiled
def value_of(task: Record, delay: float, harm: float) -> float:
    return max((task.idle_cost - cost_of(delay, task.deadline) - harm) / task.unit, LOWEST_VALUE)


@inlined
def estimate(workspace: Workspace, ledger: LedgerArrays, loads: Array) -> None:
    """Brings each edge's model up to date, forecasts the likeliest routes, and shortlists the best."""
    task, routes = workspace.task[0], workspace.routes
    for i in range(task.route_count):
        route = routes[i]
        edge_state, queue, bookings = (
            ledger.edge_states[route.row],
            ledger.queues[route.row],
            ledger.bookings[route.row],
        )
        date_report(edge_state, route, task, loads)
        reconcile(edge_state, queue, bookings, route, task, loads)
        route.ranking = rough_cost(queue, bookings, route, task) if task.route_count > LONGLIST else 0.0
        enlist(workspace.longlist, i, routes, i)
    for n in range(min(task.route_count, LONGLIST)):
        route = routes[workspace.longlist[n]]
        edge_state, queue, bookings = (
            ledger.edge_states[route.row],
            ledger.queues[route.row],
            ledger.bookings[route.row],
        )
        forecast(edge_state, queue, bookings, route, task, workspace.queues, workspace.bookings)
        route.ranking = forecast_ranking(route, task)
        enlist(workspace.shortlist, n, routes, workspace.longlist[n])


@compiled
def list_options(options: Array, shortlist: Array, routes: Array, task: Record) -> None:
    set_scale(task, shortlist, routes)
    list_local_option(options, task, value_of(task, task.local_delay, 0.0))
    for action in edge_options(task):
        route = routes[shortlist[action - 1]]
        set_option(
            options[action], Place.EDGE, shortlist[action - 1], value_of(task, route.delay, route.harm)
        )
