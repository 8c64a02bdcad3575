"""One decision. The simulator, the trainer's rollouts and the server all come through here.

A learned policy goes through stages. Its recipe's `prepare` estimates, lists the options and rules some out;
`pick_action` scores the rest and picks one; and the recipe's `remember` books it.
"""

from typing import NamedTuple

from edgepick_policy.jit.compiled import Array, Record, entry_point, inlined
from edgepick_policy.learned.network import NO_ACTION, Networks, pick_action
from edgepick_policy.learned.recipes import prepare, remember
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.arrival_statistics import count_task
from edgepick_policy.ledger.device_queues import allow_for_unanswered, book_device
from edgepick_policy.ledger.ledger import OpenLedger, find_rows
from edgepick_policy.model.placement import Place, Reason, give_up, place_on_device, place_on_edge, set_aside
from edgepick_policy.model.routes import read_routes, read_task
from edgepick_policy.rules.catalogue import follow_rule

LEARNED = -1


class Program(NamedTuple):
    """A policy, as compiled code takes it."""

    rule: int  # a Rule, or LEARNED
    recipe: int
    networks: Networks
    reads: Array
    scaling: Array  # what each feature is divided by
    keeps_ledger: bool
    epsilon: float


@inlined
def follow_network(
    program: Program, workspace: Workspace, ledger: LedgerArrays, query: Record, edges: Array, loads: Array
) -> None:
    task, index = workspace.task[0], ledger.devices[query.device].index
    prepare(program.recipe, program.scaling, workspace, ledger, query, edges, loads)
    task.action = pick_action(program.networks, program.reads, workspace, index, program.epsilon)
    chosen = workspace.options[0 if task.action == NO_ACTION else task.action]
    if chosen.kind == Place.EDGE and chosen.reason == Reason.NONE:
        place_on_edge(query, task, workspace.routes[chosen.route])
    elif chosen.kind == Place.EDGE:
        set_aside(query, task, workspace.routes[chosen.route], chosen.reason)
    elif chosen.kind == Place.DROP:
        give_up(query, chosen.reason)
    else:
        place_on_device(query, task)
    remember(program.recipe, program.keeps_ledger, workspace, ledger, query, chosen)


@inlined
def decide(
    program: Program, workspace: Workspace, ledger: LedgerArrays, query: Record, edges: Array, loads: Array
) -> None:
    """Writes the answer into `query`, and books it."""
    task, device = workspace.task[0], ledger.devices[query.device]
    if query.has_unanswered:
        allow_for_unanswered(query, device)
    read_task(task, query, device)
    read_routes(workspace.routes, task, query, edges, loads)
    count_task(ledger.site[0], device)
    if program.rule == LEARNED:
        follow_network(program, workspace, ledger, query, edges, loads)
    else:
        follow_rule(program.rule, query, task, workspace.routes, ledger, loads)
    book_device(device, query, task)
    query.expected_delay_seconds = max(0.0, query.expected_delay_seconds - task.ahead * task.tick_seconds)


@entry_point
def decide_by_keys(
    program: Program, workspace: Workspace, ledger: OpenLedger, queries: Array, edges: Array, loads: Array
) -> bool:
    """Decides `queries[0]`, whose device and edges are found by their keys, unless room must be made."""
    if not find_rows(ledger, queries[0], edges):
        return False
    decide(program, workspace, ledger.arrays, queries[0], edges, loads)
    return True
