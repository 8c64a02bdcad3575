"""Recipe `fleet`'s first stage: which edges are worth a forecast, and which of those are worth a score."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, inlined
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.learned.airtime import catch_up_air, wait_for_air
from edgepick_policy.learned.batching import expect_batch
from edgepick_policy.learned.forecast import forecast, is_backed_up, is_sure_to_miss, rough_cost
from edgepick_policy.learned.prices import appraise
from edgepick_policy.learned.risk import expected_cost, local_risk, set_miss_surcharge
from edgepick_policy.learned.splitting import harm_on_device
from edgepick_policy.learned.workspace import LONGLIST, SHORTLIST, SPLIT_EDGES, Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.demand import age_demand
from edgepick_policy.ledger.edge_state import run_set_aside
from edgepick_policy.ledger.fairness import deficit_of
from edgepick_policy.ledger.reconciling import reconcile
from edgepick_policy.ledger.report_dates import date_report
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import WHOLE
from edgepick_policy.model.routes import can_split, idle_delay, set_split

WORST_DEADLINES = 1e3  # beyond any real cost, so that sure misses rank last
SPLIT_LEEWAY = 0.3  # a split that is worse than the best by this share, even if idle, gets no forecast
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
    cost = expected_cost(task, route.delay, route.risk) + route.harm + route.surcharge
    if in_time(route.delay, task.deadline):
        return cost
    if task.priced and is_backed_up(route, task):  # the longest queue first, as late tasks gather there
        return cost - LATENESS_WEIGHT * task.deadline * np.log(2 * route.wait / task.deadline)
    lateness = min(
        route.delay + route.concurrent_tasks * route.work / route.workers, WORST_DEADLINES * task.deadline
    )
    return cost + LATENESS_WEIGHT * lateness + WORST_DEADLINES * task.deadline * is_sure_to_miss(route, task)


@compiled_inline
def offer_route(workspace: Workspace, ledger: LedgerArrays, query: Record, number: int) -> None:
    """Forecasts it, and shortlists it if it is among the best."""
    task, route = workspace.task[0], workspace.routes[number]
    if query.split_count:
        route.device_harm = harm_on_device(
            ledger.devices[query.device], task, route.device_work, route.upload
        )
    if task.air_row != NO_ROW:
        wait_for_air(workspace, ledger, route, query)
    edge_state, queue, bookings = (
        ledger.edge_states[route.row],
        ledger.queues[route.row],
        ledger.bookings[route.row],
    )
    forecast(edge_state, queue, bookings, route, task, workspace.queues, workspace.bookings)
    route.ranking = forecast_ranking(route, task)
    enlist(workspace.shortlist, task.listed_count, workspace.routes, number)
    task.listed_count = min(task.listed_count + 1, SHORTLIST)


@compiled
def offer_other_splits(workspace: Workspace, ledger: LedgerArrays, query: Record, edges: Array) -> None:
    """A route starts with the split that suits an idle site. Under load, another may be better."""
    task, routes, number = workspace.task[0], workspace.routes, workspace.task[0].route_count
    best = workspace.shortlist[0], workspace.shortlist[1]
    for listed in range(min(task.listed_count, SPLIT_EDGES)):
        tried = routes[best[listed]]
        for split in range(WHOLE, query.split_count):
            if split == tried.split or not can_split(task, query, split):
                continue
            routes[number] = tried
            route = routes[number]
            set_split(route, task, query, edges[query.first_edge + route.position], split)
            route.batch_share = max(route.batch_share, tried.batch_share)
            at_best = min(idle_delay(route, task), task.deadline) + route.surcharge
            if at_best < routes[workspace.shortlist[0]].ranking + SPLIT_LEEWAY * at_best:
                offer_route(workspace, ledger, query, number)
                number += 1


@inlined
def estimate(workspace: Workspace, ledger: LedgerArrays, query: Record, edges: Array, loads: Array) -> None:
    """Brings each edge's model up to date, forecasts the likeliest routes, and shortlists the best."""
    task, routes, device = workspace.task[0], workspace.routes, ledger.devices[query.device]
    set_miss_surcharge(task, ledger.site[0])
    for route in routes[: task.route_count]:
        if route.max_batch > 1:
            expect_batch(ledger.edge_states[route.row], route, task, ledger.site[0])
    appraise(task, routes)
    task.local_harm = harm_on_device(device, task, task.local_work, 0.0) if query.split_count else 0.0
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
        route.ranking = (
            rough_cost(queue, bookings, route, task) + route.surcharge if task.route_count > LONGLIST else 0.0
        )
        enlist(workspace.longlist, i, routes, i)
    task.local_risk = local_risk(task, surprise)
    task.listed_count, row = 0, task.air_row
    if row != NO_ROW and task.route_count:
        state, queue, bookings = ledger.edge_states[row], ledger.queues[row], ledger.bookings[row]
        catch_up_air(workspace.air[0], state, queue, bookings, routes[workspace.longlist[0]], task)
    for n in range(min(task.route_count, LONGLIST)):
        offer_route(workspace, ledger, query, workspace.longlist[n])
    if query.split_count:
        offer_other_splits(workspace, ledger, query, edges)
