"""Recipe `fleet`: which placements the network gets to choose from, and their value before it speaks."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, pasted
from edgepick_policy.learned.forecast import forecast, is_sure_to_miss, rough_cost
from edgepick_policy.ledger.load_reports import reconcile
from edgepick_policy.model.routes import delay_after, delay_by_report
from edgepick_policy.model.time import FOREVER, cost_of, in_time
from edgepick_policy.query import LOCAL
from edgepick_policy.records import LONGLIST, SHORTLIST, Books, Desk

# In units of value. The network cannot choose an option whose forecast is this much worse than another's.
LEEWAY = 3.0
LEEWAY_AMONG_LIKE_EDGES = 0.12  # those with the same number of workers


@compiled
def ranks_before(a: Record, b: Record) -> bool:
    return a.ranking < b.ranking or (a.ranking == b.ranking and a.lot < b.lot)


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
    lateness = min(route.delay + route.company * route.work / route.workers, 1e3 * task.deadline)
    return cost + 1e-3 * lateness + 1e3 * task.deadline * is_sure_to_miss(route, task)


@compiled
def edge_options(task: Record) -> range:
    return range(1, min(task.route_count, SHORTLIST) + 1)


@compiled
def set_scale(task: Record, options: Array, routes: Array) -> None:
    """Values are measured in the task's own time, so that a fleet looks the same in any unit."""
    soonest, idle = task.local_delay, task.local_work
    for i in range(task.route_count):
        idle = min(idle, delay_after(routes[i], task, routes[i].work) - task.uplink_wait)
    for action in edge_options(task):
        soonest = min(soonest, routes[options[action]].delay)
    task.unit = max(min(task.deadline, 2.5 * soonest), 1e-9 * task.deadline, 1e-100)
    task.idle_cost = cost_of(idle, task.deadline)


@compiled
def value_of(task: Record, delay: float, harm: float) -> float:
    return max((task.idle_cost - cost_of(delay, task.deadline) - harm) / task.unit, -1e6)


@compiled
def can_make_it(route: Record, task: Record) -> bool:
    """If the edge stays as loaded as it reports, and beside the tasks that are booked there or will be."""
    stay = route.delay - route.arrival - route.way_back
    doubt = route.surprise + (0.0 if route.fifo else min(route.utilisation, 1.0))
    booked_allow = route.company == 0 or in_time(route.delay + doubt * (stay - route.work), task.deadline)
    reported_allow = in_time(delay_by_report(route, task), task.deadline)
    return booked_allow and reported_allow and not is_sure_to_miss(route, task)


@compiled
def set_base_values(base: Array, options: Array, routes: Array, task: Record) -> None:
    """Minus the forecast cost of each option, or -inf for those that plain sense rules out."""
    local_in_time = task.runs_locally and in_time(task.local_delay, task.deadline)
    some_can_make_it = local_in_time
    for action in edge_options(task):
        some_can_make_it |= can_make_it(routes[options[action]], task)
    base[:] = -np.inf
    if task.runs_locally and (local_in_time or not some_can_make_it):
        base[0] = value_of(task, task.local_delay, 0.0)
    has_late_edge = False
    for action in edge_options(task):
        route = routes[options[action]]
        if some_can_make_it and is_sure_to_miss(route, task):
            continue
        if not in_time(route.delay, task.deadline) and route.company > 0 and route.arrival < task.deadline:
            # It would only get in the way there. If it must go somewhere, then where it does least harm.
            if base[0] > -np.inf or has_late_edge:
                continue
            has_late_edge = True
        base[action] = value_of(task, route.delay, route.harm)


@compiled
def drop_outclassed(base: Array, options: Array, routes: Array) -> None:
    for action in range(len(base)):
        for rival in range(len(base)):
            if min(base[action], base[rival]) == -np.inf:
                continue
            alike = (
                min(action, rival) > 0 and routes[options[action]].workers == routes[options[rival]].workers
            )
            if base[action] < base[rival] - (LEEWAY_AMONG_LIKE_EDGES if alike else LEEWAY):
                base[action] = -np.inf


@compiled
def weigh_contention(task: Record, base: Array, options: Array, routes: Array) -> None:
    """Compares the best option as things are with the best if every edge were idle."""
    local_cost = cost_of(task.local_delay, task.deadline)
    task.upload = task.edge_time = 0.0
    task.offloaded_delay, task.displaced_from = FOREVER, -1
    idle_delay, best = np.inf, 0
    for action in edge_options(task):
        task.offloaded_delay = min(task.offloaded_delay, routes[options[action]].delay - task.uplink_wait)
        if base[action] > base[best]:
            best = action
    for i in range(task.route_count):
        delay = delay_after(routes[i], task, routes[i].work)
        if delay < idle_delay or (delay == idle_delay and routes[i].lot < routes[task.displaced_from].lot):
            idle_delay, task.displaced_from = delay, i
            task.upload, task.edge_time = (
                routes[i].upload,
                min(routes[i].work, task.deadline) / routes[i].workers,
            )
    idle_cost, best_cost, best_if_idle = (
        min(local_cost, cost_of(idle_delay, task.deadline)),
        local_cost,
        local_cost,
    )
    if best:
        route = routes[options[best]]
        best_cost = min(cost_of(route.delay, task.deadline) + route.harm, 4 * task.deadline)
        best_if_idle = cost_of(delay_after(route, task, route.work), task.deadline)
    task.regret, task.contention = best_cost - task.idle_cost, best_cost - idle_cost
    task.displaced = best_if_idle - idle_cost


@pasted
def list_fleet_options(desk: Desk, books: Books, loads: Array) -> None:
    task, routes = desk.task[0], desk.routes
    for i in range(task.route_count):
        route = routes[i]
        queue, bookings = books.queues[route.account], books.bookings[route.account]
        reconcile(books.accounts[route.account], queue, bookings, route, task, loads)
        route.ranking = rough_cost(queue, bookings, route, task) if task.route_count > LONGLIST else 0.0
        enlist(desk.longlist, i, routes, i)
    desk.options[0] = LOCAL
    for n in range(min(task.route_count, LONGLIST)):
        route = routes[desk.longlist[n]]
        queue, bookings = books.queues[route.account], books.bookings[route.account]
        forecast(books.accounts[route.account], queue, bookings, route, task, desk.queues, desk.bookings)
        route.ranking = forecast_ranking(route, task)
        enlist(desk.options[1:], n, routes, desk.longlist[n])
    set_scale(task, desk.options, routes)
    set_base_values(desk.base, desk.options, routes, task)
    drop_outclassed(desk.base, desk.options, routes)
    weigh_contention(task, desk.base, desk.options, routes)
