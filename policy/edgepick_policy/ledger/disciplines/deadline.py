"""An edge that starts the waiting task that is due first, and passes over one that would end late.

In all else it is modelled as a FIFO edge. What it passes over leaves the model: if that runs after all, the
edge's reports show it as background load.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import NO_DEVICE, add_booking
from edgepick_policy.model.time import FOREVER, TOLERANCE, service_time

NONE_WAITING = -1


@compiled
def latest_start(queue: Record, booking: Record) -> float:
    takes = service_time(booking.work, queue.slotted) + booking.return_delay
    return booking.due + TOLERANCE * booking.penalty - takes


@compiled
def is_waiting(booking: Record) -> bool:
    return not booking.started and booking.leaves == np.inf


@compiled
def makes_a_more_important_task_late(queue: Record, present: Array, first: Record) -> bool:
    for i, booking in enumerate(present):
        if booking.importance > first.importance and is_waiting(booking):
            wait = first.work * max(1.0, first.count / queue.workers)
            for j, other in enumerate(present):
                if (
                    other.importance > first.importance
                    and (other.due, j) < (booking.due, i)
                    and is_waiting(other)
                ):
                    wait += other.count * other.work / queue.workers
            if queue.now + wait > latest_start(queue, booking):
                return True
    return False


@compiled
def next_to_start(queue: Record, present: Array) -> int:
    yielded = -1.0  # the highest importance that has given way
    while True:
        first = NONE_WAITING
        for i, booking in enumerate(present):
            if (
                is_waiting(booking)
                and booking.importance > yielded
                and (first == NONE_WAITING or booking.due < present[first].due)
            ):
                first = i
        if first == NONE_WAITING or not makes_a_more_important_task_late(queue, present, present[first]):
            return first
        yielded = present[first].importance


@compiled
def run(queue: Record, booking: Record, free: float) -> None:
    crowding = max(1.0, booking.count / free)
    booking.started, booking.speed = True, 1 / crowding
    booking.ends = queue.now + service_time(booking.work * crowding, queue.slotted)
    booking.leaves = min(booking.ends, booking.stops)


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    free, first_leaves = queue.workers, np.inf
    for booking in present:
        booking.speed, booking.ends, booking.leaves = 0.0, np.inf, np.inf
        if booking.started and free > 0:
            run(queue, booking, free)
            free -= booking.count
        elif not booking.started and queue.now > latest_start(queue, booking):
            booking.leaves = queue.now
    while free > 0:
        first = next_to_start(queue, present)
        if first == NONE_WAITING:
            break
        run(queue, present[first], free)
        free -= present[first].count
    for booking in present:
        first_leaves = min(first_leaves, booking.leaves)
    return first_leaves


@compiled
def let_background_wait(queue: Record, bookings: Array, route: Record, task: Record) -> None:
    """A FIFO edge's background load is all ahead of the task. Here only one task on each worker is.

    The rest are taken to be ordinary tasks that are due just before it, so it passes them if it matters more.
    """
    waiting = route.background_load - route.workers
    if waiting >= 1 and queue.length and bookings[0].device_key == NO_DEVICE:
        each = bookings[0].work * bookings[0].count / route.background_load
        bookings[0].work = each
        rest = bookings[add_booking(queue, bookings, NO_DEVICE, -FOREVER, each)]
        rest.count, rest.importance, rest.due = waiting, 1.0, task.now + task.deadline
        for booking in bookings[: queue.length]:  # its usual queue has just been counted
            if booking.device_key == NO_DEVICE and booking.arrives > task.now:
                booking.work = min(booking.work, each)
