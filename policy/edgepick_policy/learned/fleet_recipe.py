"""Recipe `fleet`: one network scores each option in turn, on top of its forecast, for a fleet of any size."""

from edgepick_policy.jit.compiled import Array, Record, inlined
from edgepick_policy.learned.contention import weigh_contention
from edgepick_policy.learned.features import write_features
from edgepick_policy.learned.options import estimate, list_options
from edgepick_policy.learned.ruling_out import rule_out
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.arrival_statistics import note_placement, note_query
from edgepick_policy.ledger.edge_state import book
from edgepick_policy.model.placement import Place


@inlined
def prepare(workspace: Workspace, ledger: LedgerArrays, device: Record, loads: Array) -> None:
    task, options, routes = workspace.task[0], workspace.options, workspace.routes
    estimate(workspace, ledger, loads)
    list_options(options, workspace.shortlist, routes, task)
    rule_out(options, routes, task)
    weigh_contention(task, options, routes)
    note_query(ledger.site[0], device, task)
    write_features(workspace, ledger, device)


@inlined
def remember(workspace: Workspace, ledger: LedgerArrays, device: Record, chosen: Record, books: bool) -> None:
    task, offloaded = workspace.task[0], chosen.kind == Place.EDGE
    route = workspace.routes[chosen.route]
    task.waste = route.waste if offloaded else 0.0
    note_placement(ledger.site[0], device, task, offloaded)
    if offloaded and books:
        book(ledger.edge_states[route.row], ledger.queues[route.row], ledger.bookings[route.row], route, task)
