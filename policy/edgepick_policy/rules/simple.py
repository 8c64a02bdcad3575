"""The rules that go by the query alone. Each is one function, which places the task."""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.jit.draws import mix, uniform
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import place_on_device, place_on_edge

NO_ROUTE = -1


@compiled
def draw_route(routes: Array, task: Record, besides: int) -> int:
    """The route with the lowest tie-break key: a fair draw, whatever the order of the edges."""
    drawn = NO_ROUTE
    for i in range(task.route_count):
        if i != besides and (drawn == NO_ROUTE or routes[i].tie_break < routes[drawn].tie_break):
            drawn = i
    return drawn if drawn != NO_ROUTE else besides


@compiled
def home_route(routes: Array, task: Record, device: Record) -> int:
    """Deals devices in turn over the edges in reach, sorted by id."""
    wanted = device.turn % task.route_count
    for step in range(task.route_count):
        i = (wanted + step) % task.route_count  # right at once if the edges came sorted
        before = 0
        for j in range(task.route_count):
            before += routes[j].rank < routes[i].rank
        if before == wanted:
            return i
    return 0


@compiled
def sooner(routes: Array, task: Record, first: int, second: int) -> int:
    """Surcharges count as time, but never put a late route before one that is in time."""
    a, b = routes[first], routes[second]
    if in_time(a.delay, task.deadline) != in_time(b.delay, task.deadline):
        return first if a.delay < b.delay else second
    cost, other_cost = a.delay + a.surcharge, b.delay + b.surcharge
    if cost == other_cost:
        return first if mix(a.tie_break, 0) <= mix(b.tie_break, 0) else second
    return first if cost < other_cost else second


@compiled
def soonest(routes: Array, task: Record) -> Record:
    best = 0
    for i in range(task.route_count):
        best = sooner(routes, task, best, i)
    return routes[best]


@compiled
def offload_if_sooner(query: Record, task: Record, route: Record) -> bool:
    """Surcharges count as time, but never keep a task on a device where it would be late."""
    is_better = route.delay + route.surcharge < task.local_delay + task.local_surcharge
    is_better |= not in_time(task.local_delay, task.deadline)
    if task.runs_locally and not (is_better and in_time(route.delay, task.deadline)):
        place_on_device(query, task)
        return False
    place_on_edge(query, task, route)
    return True


@compiled
def always_edge(query: Record, task: Record, routes: Array) -> None:
    place_on_edge(query, task, routes[draw_route(routes, task, NO_ROUTE)])


@compiled
def always_local(query: Record, task: Record, routes: Array) -> None:
    if task.runs_locally:
        place_on_device(query, task)
    else:
        always_edge(query, task, routes)


@compiled
def at_random(query: Record, task: Record, routes: Array) -> None:
    if uniform(task.draw, 0) * (task.route_count + 1) < 1:
        always_local(query, task, routes)
    else:
        always_edge(query, task, routes)


@compiled
def greedy(query: Record, task: Record, routes: Array) -> None:
    offload_if_sooner(query, task, soonest(routes, task))


@compiled
def one_choice(query: Record, task: Record, routes: Array) -> None:
    offload_if_sooner(query, task, routes[draw_route(routes, task, NO_ROUTE)])


@compiled
def two_choices(query: Record, task: Record, routes: Array) -> None:
    first = draw_route(routes, task, NO_ROUTE)
    offload_if_sooner(query, task, routes[sooner(routes, task, first, draw_route(routes, task, first))])


@compiled
def home(query: Record, task: Record, routes: Array, device: Record) -> None:
    offload_if_sooner(query, task, routes[home_route(routes, task, device)])
