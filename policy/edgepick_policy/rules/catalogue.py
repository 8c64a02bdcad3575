"""The rules that an engineer would use without learning. Each returns a route's number, or LOCAL."""

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.jit.draws import mix, uniform
from edgepick_policy.ledger.reservations import book_steps, book_work, delay_by_sent_work, delay_by_steps
from edgepick_policy.model.routes import delay_by_report
from edgepick_policy.model.time import in_time
from edgepick_policy.query import LOCAL
from edgepick_policy.records import Books

RULES = ("local", "edge", "random", "greedy", "one-choice", "two-choices", "home", "booking", "least-work")
ALL_LOCAL, ALL_EDGE, RANDOM, GREEDY, ONE_CHOICE, TWO_CHOICES, HOME, BOOKING, LEAST_WORK = range(len(RULES))


@compiled
def draw_route(routes: Array, task: Record, besides: int) -> int:
    """The route with the lowest lot: a fair draw, whatever the order of the edges."""
    drawn = -1
    for i in range(task.route_count):
        if i != besides and (drawn < 0 or routes[i].lot < routes[drawn].lot):
            drawn = i
    return drawn if drawn >= 0 else besides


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
def sooner(routes: Array, first: int, second: int) -> int:
    a, b = routes[first], routes[second]
    if a.delay == b.delay:
        return first if mix(a.lot, 0) <= mix(b.lot, 0) else second
    return first if a.delay < b.delay else second


@compiled_inline
def soonest_route(rule: int, books: Books, routes: Array, task: Record, device: Record) -> int:
    """The soonest of the routes that the rule looks at."""
    if rule in (ONE_CHOICE, TWO_CHOICES):
        first = draw_route(routes, task, -1)
        return sooner(routes, first, draw_route(routes, task, first)) if rule == TWO_CHOICES else first
    if rule == HOME:
        return home_route(routes, task, device)
    best = 0
    for i in range(task.route_count):
        route = routes[i]
        account, marks = books.accounts[route.account], books.marks[route.account]
        if rule == BOOKING and not route.fifo:
            route.delay = delay_by_steps(account, marks, route, task)
        elif rule in (BOOKING, LEAST_WORK):
            route.delay = delay_by_sent_work(account, marks, route, task, rule == LEAST_WORK)
        best = sooner(routes, best, i)
    return best


@compiled_inline
def follow_rule(rule: int, books: Books, routes: Array, task: Record, device: Record) -> int:
    if task.route_count == 0:
        return LOCAL
    for i in range(task.route_count):
        routes[i].delay = delay_by_report(routes[i], task)
    if rule in (ALL_LOCAL, ALL_EDGE, RANDOM):
        stays = rule == ALL_LOCAL or (rule == RANDOM and uniform(task.draw, 0) * (task.route_count + 1) < 1)
        return LOCAL if stays and task.runs_locally else draw_route(routes, task, -1)

    best = soonest_route(rule, books, routes, task, device)
    route = routes[best]
    if task.runs_locally and not (route.delay < task.local_delay and in_time(route.delay, task.deadline)):
        return LOCAL
    if rule == BOOKING and not route.fifo:
        book_steps(books.accounts[route.account], books.marks[route.account], route, task)
    elif rule in (BOOKING, LEAST_WORK):
        book_work(books.accounts[route.account], books.marks[route.account], route, task)
    return best
