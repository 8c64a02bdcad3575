"""Recipe `fleet`: one network scores each option in turn, on top of its forecast, for a fleet of any size."""

from edgepick_policy.jit.compiled import Array, Record, inlined
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.learned.airtime import remember_upload
from edgepick_policy.learned.contention import weigh_contention
from edgepick_policy.learned.estimating import estimate
from edgepick_policy.learned.features import write_features
from edgepick_policy.learned.options import list_options
from edgepick_policy.learned.ruling_out import rule_out
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.arrival_statistics import note_placement, note_query
from edgepick_policy.ledger.demand import note_demand
from edgepick_policy.ledger.edge_state import book
from edgepick_policy.ledger.fairness import note_service
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import Place, Reason


@inlined
def prepare(workspace: Workspace, ledger: LedgerArrays, query: Record, edges: Array, loads: Array) -> None:
    task, options, routes = workspace.task[0], workspace.options, workspace.routes
    device = ledger.devices[query.device]
    estimate(workspace, ledger, query, edges, loads)
    list_options(options, workspace.shortlist, routes, task)
    rule_out(options, routes, task)
    weigh_contention(task, options, routes)
    note_query(ledger.site[0], device, task)
    write_features(workspace, ledger, device)


@inlined
def remember(
    workspace: Workspace, ledger: LedgerArrays, device: Record, chosen: Record, keeps_ledger: bool
) -> None:
    task, route, given_up = workspace.task[0], workspace.routes[chosen.route], chosen.reason != Reason.NONE
    is_booked = chosen.kind == Place.EDGE and not given_up  # one set aside runs only on a free worker
    task.price = route.price + route.air_harm + route.device_harm if is_booked else 0.0
    task.price += task.local_harm * (chosen.kind == Place.LOCAL)
    note_placement(ledger.site[0], device, task, chosen.kind, route.device_work)
    if not keeps_ledger:
        return
    # One that only made way for its equals is no sign of a shortage, or making way would never end.
    turned_away = given_up and (chosen.reason == Reason.TOO_LATE or task.deficit >= 0)
    for each in workspace.routes[: task.route_count]:
        note_demand(ledger.edge_states[each.row].demand, each, task, turned_away, task.site_time)
    if task.air_row != NO_ROW and task.route_count:
        remember_upload(workspace, ledger, chosen, turned_away)
    if task.priced and task.gain > 0 and not in_time(task.local_delay, task.deadline):
        note_service(ledger.fairness[0], device, task, given_up)
    if chosen.kind == Place.EDGE and given_up:
        ledger.edge_states[route.row].set_aside_work += min(route.work, task.deadline + task.lingers)
    if is_booked:
        book(ledger.edge_states[route.row], ledger.queues[route.row], ledger.bookings[route.row], route, task)
