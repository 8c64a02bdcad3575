"""Every question whose answer depends on an edge's discipline, passed on to that discipline's module."""

from edgepick_policy.jit.compiled import Array, Record, compiled, inlined
from edgepick_policy.ledger.disciplines import air, batching, deadline, equal, fifo
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.routes import delay_after

# Where a question has no branch for a discipline, FIFO's answer serves. That must be checked for a new one.
assert list(Discipline) == [Discipline.EQUAL, Discipline.FIFO, Discipline.DEADLINE]


@inlined
def set_speeds(queue: Record, present: Array) -> float:
    """Divides the workers among the bookings that have arrived. Returns when the first of them leaves."""
    if queue.discipline == Discipline.EQUAL:
        return air.set_speeds(queue, present) if queue.is_air else equal.set_speeds(queue, present)
    if queue.max_batch > 1:
        return batching.set_speeds(queue, present)
    if queue.discipline == Discipline.DEADLINE:
        return deadline.set_speeds(queue, present)
    return fifo.set_speeds(queue, present)


@inlined
def wait_behind(queue: Record, booking: Record, ahead: Array) -> float:
    """How much longer a waiting booking would wait."""
    if queue.discipline == Discipline.EQUAL:
        return equal.wait_behind(booking, ahead)
    return fifo.wait_behind(queue, ahead)


@compiled
def delay_by_report(route: Record, task: Record) -> float:
    """The task's delay if the edge stays as it last reported."""
    if route.discipline == Discipline.EQUAL:
        return delay_after(route, task, equal.reported_stay(route))
    if route.max_batch > 1:
        return delay_after(route, task, batching.reported_stay(route))
    return delay_after(route, task, fifo.reported_stay(route, task))


@inlined
def rough_wait(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """What the edge's load adds to the task's cost, in one pass over the bookings."""
    if route.discipline == Discipline.EQUAL:
        return equal.rough_wait(queue, bookings, route, task)
    return fifo.rough_wait(queue, bookings, route, task)


@inlined
def set_background_load(queue: Record, route: Record, task: Record, extra_load: float) -> None:
    """From the load that the newest report has beyond the ledger's."""
    if route.discipline == Discipline.EQUAL:
        equal.set_background_load(queue, route, task, extra_load)
    else:
        fifo.set_background_load(queue, route, extra_load)


@inlined
def add_unbooked(queue: Record, bookings: Array, route: Record, task: Record, lost_backlog: float) -> None:
    """Adds to a copy of the edge the work that the query shows, and that the ledger never booked."""
    if route.discipline == Discipline.EQUAL:
        equal.add_unbooked(queue, bookings, task, lost_backlog)
    else:
        fifo.add_unbooked(queue, bookings, route, task, lost_backlog)
    if route.discipline == Discipline.DEADLINE and route.max_batch == 1:
        deadline.let_background_wait(queue, bookings, route, task)
