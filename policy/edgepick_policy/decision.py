"""One decision. The simulator, the trainer's rollouts and the server all come through here."""

from typing import NamedTuple

from edgepick_policy.jit.compiled import Array, Record, pasted
from edgepick_policy.learned.features import write_fleet_inputs
from edgepick_policy.learned.network import Networks, pick_action
from edgepick_policy.learned.options import list_fleet_options
from edgepick_policy.learned.paper_recipe import write_paper_inputs
from edgepick_policy.ledger.arrival_statistics import note_placement, note_query
from edgepick_policy.ledger.edge_state import book
from edgepick_policy.ledger.report_dates import date_report
from edgepick_policy.model.routes import read_routes, read_task
from edgepick_policy.query import LOCAL, NOWHERE
from edgepick_policy.records import Books, Desk
from edgepick_policy.rules.catalogue import LEAST_WORK, RULES, follow_rule

FLEET, PAPER = len(RULES), len(RULES) + 1


class Program(NamedTuple):
    """A policy, as compiled code takes it."""

    kind: int  # a rule's number, FLEET or PAPER
    networks: Networks
    reads: Array
    scaling: Array  # what each input is divided by
    keeps_ledger: bool
    epsilon: float


@pasted
def follow_fleet_recipe(program: Program, desk: Desk, books: Books, device: Record, loads: Array) -> int:
    task, site = desk.task[0], books.site[0]
    list_fleet_options(desk, books, loads)
    note_query(site, device, task)
    write_fleet_inputs(desk, books, device)
    task.action = pick_action(program.networks, program.reads, desk, device.index, program.epsilon)
    chosen = desk.options[max(task.action, 0)]
    task.waste = 0.0 if chosen == LOCAL else desk.routes[chosen].waste
    note_placement(site, device, task, chosen != LOCAL)
    if chosen != LOCAL and program.keeps_ledger:
        route = desk.routes[chosen]
        row = route.account
        book(books.accounts[row], books.queues[row], books.bookings[row], route, task)
    return chosen


@pasted
def follow_paper_recipe(
    program: Program, desk: Desk, device: Record, query: Record, edges: Array, loads: Array
) -> int:
    task = desk.task[0]
    write_paper_inputs(desk, query, edges, loads, program.scaling)
    task.action = pick_action(program.networks, program.reads, desk, device.index, program.epsilon)
    return desk.options[max(task.action, 0)]


@pasted
def decide(program: Program, desk: Desk, books: Books, query: Record, edges: Array, loads: Array) -> None:
    """Writes the answer into `query`, and books it."""
    task, site, device = desk.task[0], books.site[0], books.devices[query.device]
    read_task(task, query, device)
    read_routes(desk.routes, task, query, edges, loads)
    if device.tasks == 0:
        device.turn = site.turn
        site.turn += 1
    device.tasks += 1
    site.tasks += 1

    if program.kind in (FLEET, LEAST_WORK):
        for i in range(task.route_count):
            date_report(books.accounts[desk.routes[i].account], desk.routes[i], task, loads)
    if program.kind == FLEET:
        chosen = follow_fleet_recipe(program, desk, books, device, loads)
    elif program.kind == PAPER:
        chosen = follow_paper_recipe(program, desk, device, query, edges, loads)
    else:
        chosen = follow_rule(program.kind, books, desk.routes, task, device)

    if chosen != LOCAL:
        query.choice, delay = desk.routes[chosen].position, desk.routes[chosen].delay
    elif task.runs_locally:
        query.choice, delay = LOCAL, task.local_delay
    else:
        query.choice, delay = NOWHERE, 0.0
    query.expected_delay_seconds = delay * task.tick_seconds
