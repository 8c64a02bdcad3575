"""The rules that remember what they have sent to each edge."""

from edgepick_policy.jit.compiled import Array, Record, compiled_inline
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.report_dates import date_report
from edgepick_policy.ledger.reservations import book_steps, book_work, delay_by_sent_work, delay_by_steps
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.rules.simple import offload_if_sooner, soonest


@compiled_inline
def booking(query: Record, task: Record, routes: Array, ledger: LedgerArrays) -> None:
    """Goes by its own reservations, and ignores the edges' reports."""
    for route in routes[: task.route_count]:
        edge_state, timeline = ledger.edge_states[route.row], ledger.timelines[route.row]
        if shares_workers(route.discipline):
            route.delay = delay_by_steps(edge_state, timeline, route, task)
        else:
            route.delay = delay_by_sent_work(edge_state, timeline, route, task, False)
    best = soonest(routes, task)
    if offload_if_sooner(query, task, best):
        if shares_workers(best.discipline):
            book_steps(ledger.edge_states[best.row], ledger.timelines[best.row], best, task)
        else:
            book_work(ledger.edge_states[best.row], ledger.timelines[best.row], best, task)


@compiled_inline
def least_work(query: Record, task: Record, routes: Array, ledger: LedgerArrays, loads: Array) -> None:
    """Goes by each edge's latest report, and what it has sent there since."""
    for route in routes[: task.route_count]:
        edge_state, timeline = ledger.edge_states[route.row], ledger.timelines[route.row]
        date_report(edge_state, route, task, loads)
        route.delay = delay_by_sent_work(edge_state, timeline, route, task, True)
    best = soonest(routes, task)
    if offload_if_sooner(query, task, best):
        book_work(ledger.edge_states[best.row], ledger.timelines[best.row], best, task)
