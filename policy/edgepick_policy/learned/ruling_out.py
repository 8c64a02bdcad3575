"""Rules out the options that plain sense forbids, whatever the network would say. Each gets its reason."""

from edgepick_policy.jit.compiled import Array, Record, compiled, inlined
from edgepick_policy.learned.forecast import is_sure_to_miss
from edgepick_policy.learned.options import edge_options
from edgepick_policy.learned.workspace import is_allowed
from edgepick_policy.ledger.disciplines.dispatch import delay_by_report
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import Place, Reason

# In units of value. The network cannot choose an option whose forecast is this much worse than another's.
LEEWAY = 3.0
LEEWAY_AMONG_LIKE_EDGES = 0.12  # those with the same number of workers


@compiled
def can_make_it(route: Record, task: Record) -> bool:
    """If the edge stays as loaded as it reports, and beside the tasks that are booked there or will be."""
    stay = route.delay - route.arrival - route.return_delay
    doubt = route.surprise + (min(route.utilisation, 1.0) if shares_workers(route.discipline) else 0.0)
    booked_allow = route.concurrent_tasks == 0 or in_time(
        route.delay + doubt * (stay - route.work), task.deadline
    )
    reported_allow = in_time(delay_by_report(route, task), task.deadline)
    return booked_allow and reported_allow and not is_sure_to_miss(route, task)


@compiled
def rule_out_sure_misses(options: Array, routes: Array, task: Record) -> None:
    """Unless no option can be in time."""
    local_in_time = task.runs_locally and in_time(task.local_delay, task.deadline)
    some_can_make_it = local_in_time
    for action in edge_options(task):
        some_can_make_it |= can_make_it(routes[options[action].route], task)
    if not some_can_make_it:
        return
    if task.runs_locally and not local_in_time:
        options[0].ruled_out = Reason.TOO_LATE
    for action in edge_options(task):
        if is_sure_to_miss(routes[options[action].route], task):
            options[action].ruled_out = Reason.TOO_LATE


@compiled
def rule_out_obstructions(options: Array, routes: Array, task: Record) -> None:
    """A late task only gets in the way at a busy edge. If it must go to one, then where it harms least."""
    has_another_place = is_allowed(options[0])
    for action in edge_options(task):
        route = routes[options[action].route]
        is_late = not in_time(route.delay, task.deadline)
        if (
            is_allowed(options[action])
            and is_late
            and route.concurrent_tasks > 0
            and route.arrival < task.deadline
        ):
            if has_another_place:
                options[action].ruled_out = Reason.IN_THE_WAY
            has_another_place = True


@compiled
def rule_out_outclassed(options: Array, routes: Array) -> None:
    for option in options:
        for rival in options:
            if is_allowed(option) and is_allowed(rival):
                are_edges = option.kind == Place.EDGE and rival.kind == Place.EDGE
                alike = are_edges and routes[option.route].workers == routes[rival.route].workers
                if option.base < rival.base - (LEEWAY_AMONG_LIKE_EDGES if alike else LEEWAY):
                    option.ruled_out = Reason.OUTCLASSED


@inlined
def rule_out(options: Array, routes: Array, task: Record) -> None:
    rule_out_sure_misses(options, routes, task)
    rule_out_obstructions(options, routes, task)
    rule_out_outclassed(options, routes)
