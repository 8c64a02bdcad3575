"""The rules by name and number."""

from enum import IntEnum

from edgepick_policy.jit.compiled import Array, Record, compiled_inline
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.disciplines.dispatch import delay_by_report
from edgepick_policy.model.placement import place_on_device
from edgepick_policy.rules import reserving, simple


class Rule(IntEnum):
    LOCAL = 0
    EDGE = 1
    RANDOM = 2
    GREEDY = 3
    ONE_CHOICE = 4
    TWO_CHOICES = 5
    HOME = 6
    BOOKING = 7
    LEAST_WORK = 8


RULES = tuple(rule.name.lower().replace("_", "-") for rule in Rule)
RESERVING_RULES = (Rule.BOOKING, Rule.LEAST_WORK)


@compiled_inline
def follow_rule(
    rule: int, query: Record, task: Record, routes: Array, ledger: LedgerArrays, loads: Array
) -> None:
    for i in range(task.route_count):
        routes[i].delay = delay_by_report(routes[i], task)
    if task.route_count == 0:
        place_on_device(query, task)
    elif rule == Rule.LOCAL:
        simple.always_local(query, task, routes)
    elif rule == Rule.EDGE:
        simple.always_edge(query, task, routes)
    elif rule == Rule.RANDOM:
        simple.at_random(query, task, routes)
    elif rule == Rule.GREEDY:
        simple.greedy(query, task, routes)
    elif rule == Rule.ONE_CHOICE:
        simple.one_choice(query, task, routes)
    elif rule == Rule.TWO_CHOICES:
        simple.two_choices(query, task, routes)
    elif rule == Rule.HOME:
        simple.home(query, task, routes, ledger.devices[query.device])
    elif rule == Rule.BOOKING:
        reserving.booking(query, task, routes, ledger)
    elif rule == Rule.LEAST_WORK:
        reserving.least_work(query, task, routes, ledger, loads)
    else:
        raise NotImplementedError("a rule has no branch in follow_rule")
