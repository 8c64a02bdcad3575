"""Rules out the options that plain sense forbids, whatever the network would say. Each gets its reason."""

from edgepick_policy.jit.compiled import Array, Record, compiled, inlined
from edgepick_policy.learned.forecast import LOST_RISK, is_backed_up, is_sure_to_miss
from edgepick_policy.learned.options import edge_options
from edgepick_policy.learned.risk import cost_of_miss, expected_cost
from edgepick_policy.learned.workspace import GIVING_UP, is_allowed
from edgepick_policy.ledger.disciplines.dispatch import delay_by_report
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import Place, Reason

# In units of value. The network cannot choose an option whose forecast is this much worse than another's.
LEEWAY = 3.0
LEEWAY_AMONG_LIKE_EDGES = 0.12  # those with the same number of workers, and the same split
# A burst that fills an edge this many times over is seldom met in training, so the forecast spreads it.
BURST_UTILISATION, LEEWAY_IN_A_BURST = 4.0, 0.03
MOST_LOCAL_RISK = 0.6  # lower than at an edge, as a device's time has no price to deter long shots
HARMLESS_SHARE = 0.35  # of what a task gains by being in time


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
def is_affordable(task: Record, surcharge: float) -> bool:
    """Whether being in time with this surcharge is surely better than being late with the lowest."""
    return surcharge - task.least_surcharge < cost_of_miss(task) - task.deadline


@compiled
def rule_out_sure_misses(options: Array, routes: Array, task: Record) -> None:
    """Unless no option can be in time."""
    local_in_time = task.runs_locally and in_time(task.local_delay, task.deadline)
    some_can_make_it = local_in_time and is_affordable(task, task.local_surcharge)
    for action in edge_options(task):
        route = routes[options[action].route]
        some_can_make_it |= can_make_it(route, task) and is_affordable(task, route.surcharge)
    if not some_can_make_it:
        return
    if task.runs_locally and not local_in_time:
        options[0].ruled_out = Reason.TOO_LATE
    for action in edge_options(task):
        route = routes[options[action].route]
        # The task may be sent to wait behind other late ones, if being in time would cost the site too much.
        if is_sure_to_miss(route, task) and not (task.priced and is_backed_up(route, task)):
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
def rule_out_all_but_the_longest_queue(options: Array, routes: Array, task: Record) -> None:
    """Of those that are backed up. Spread over them all, late tasks would keep them all useless."""
    longest = options[0]
    for action in edge_options(task):
        option = options[action]
        if is_allowed(option) and is_backed_up(routes[option.route], task):
            if longest.kind == Place.LOCAL:
                longest = option
            elif routes[option.route].wait > routes[longest.route].wait:
                longest.ruled_out, longest = Reason.IN_THE_WAY, option
            else:
                option.ruled_out = Reason.IN_THE_WAY


@compiled
def rule_out_outclassed(options: Array, routes: Array, task: Record) -> None:
    for option in options:
        for rival in options:
            if is_allowed(option) and is_allowed(rival):
                are_edges = option.kind == rival.kind == Place.EDGE and option.reason == rival.reason
                one, other = routes[option.route], routes[rival.route]
                alike = are_edges and one.workers == other.workers and one.split == other.split
                leeway = LEEWAY_AMONG_LIKE_EDGES if alike else LEEWAY
                if alike and task.priced and one.lasting_utilisation > BURST_UTILISATION:
                    leeway = LEEWAY_IN_A_BURST
                if option.base < rival.base - leeway:
                    option.ruled_out = Reason.OUTCLASSED


@compiled
def rule_out_around_giving_up(options: Array, routes: Array, task: Record) -> None:
    """A task runs only where it has a fair chance, and is never given up if it can be in time at little cost.

    One that may not be dropped can always stay on its device, which may harm others least.
    """
    local, giving_up = options[0], options[GIVING_UP]
    has_a_chance = is_allowed(local) and task.local_risk <= MOST_LOCAL_RISK
    if is_allowed(local) and task.may_drop and not has_a_chance:
        local.ruled_out = Reason.TOO_LATE
    is_harmless = has_a_chance and in_time(task.local_delay, task.deadline)
    is_harmless &= task.local_surcharge < cost_of_miss(task) - task.local_delay
    for action in edge_options(task):
        route = routes[options[action].route]
        if route.risk > LOST_RISK:
            options[action].ruled_out = Reason.TOO_LATE
        elif is_allowed(options[action]):
            has_a_chance, gain = True, cost_of_miss(task) - expected_cost(task, route.delay, route.risk)
            is_harmless |= in_time(route.delay, task.deadline) and route.harm < HARMLESS_SHARE * (
                gain - route.surcharge
            )
    giving_up.reason = Reason.CROWDED_OUT if has_a_chance else Reason.TOO_LATE
    if is_harmless:
        giving_up.ruled_out = Reason.OUTCLASSED


@inlined
def rule_out(options: Array, routes: Array, task: Record) -> None:
    rule_out_sure_misses(options, routes, task)
    if is_allowed(options[GIVING_UP]):
        rule_out_around_giving_up(options, routes, task)
    elif in_time(task.local_delay, task.deadline) or not task.priced:
        rule_out_obstructions(options, routes, task)
    else:
        rule_out_all_but_the_longest_queue(options, routes, task)
    rule_out_outclassed(options, routes, task)
