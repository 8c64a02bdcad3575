"""Recipe `fleet`'s first stage: which edges are worth a forecast, and which of those are worth a score."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, inlined
from edgepick_policy.learned.forecast import forecast, is_backed_up, is_sure_to_miss, rough_cost
from edgepick_policy.learned.prices import appraise
from edgepick_policy.learned.risk import expected_cost, local_risk, set_surcharge
from edgepick_policy.learned.workspace import LONGLIST, Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.demand import age_demand
from edgepick_policy.ledger.edge_state import run_set_aside
from edgepick_policy.ledger.fairness import deficit_of
from edgepick_policy.ledger.reconciling import reconcile
from edgepick_policy.ledger.report_dates import date_report
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.objective import in_time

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
    cost = expected_cost(task, route.delay, route.risk) + route.harm
    if in_time(route.delay, task.deadline):
        return cost
    if task.priced and is_backed_up(route, task):  # the longest queue first, as late tasks gather there
        return cost - LATENESS_WEIGHT * task.deadline * np.log(2 * route.wait / task.deadline)
    lateness = min(
        route.delay + route.concurrent_tasks * route.work / route.workers, WORST_DEADLINES * task.deadline
    )
    return cost + LATENESS_WEIGHT * lateness + WORST_DEADLINES * task.deadline * is_sure_to_miss(route, task)


@inlined
def estimate(workspace: Workspace, ledger: LedgerArrays, device: Record, loads: Array) -> None:
    """Brings each edge's model up to date, forecasts the likeliest routes, and shortlists the best."""
    task, routes = workspace.task[0], workspace.routes
    set_surcharge(task, ledger.site[0])
    appraise(task, routes)
    task.deficit, surprise = deficit_of(ledger.fairness[0], device, task), 0.0
    for i in range(task.route_count):
        route = routes[i]
        edge_state, queue, bookings = (
            ledger.edge_states[route.row],
            ledger.queues[route.row],
            ledger.bookings[route.row],
        )
        date_report(edge_state, route, task, loads)
        reconcile(edge_state, queue, bookings, route, task, loads)
        if route.discipline == Discipline.DEADLINE:
            run_set_aside(edge_state, route, task)
        age_demand(edge_state.demand, route.silence)
        surprise += edge_state.usual_surprise / task.route_count
        route.ranking = rough_cost(queue, bookings, route, task) if task.route_count > LONGLIST else 0.0
        enlist(workspace.longlist, i, routes, i)
    task.local_risk = local_risk(task, surprise)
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
