"""An edge whose free worker takes its next task, in FIFO or deadline order, with waiting ones of its kind.

Once a batch has started, each of its bookings has its time as their work, and the first holds the worker.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.disciplines.deadline import NONE_WAITING, is_waiting, latest_start, next_to_start
from edgepick_policy.model.batches import batch_time, full_batch_time
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.time import service_time


@compiled
def run(queue: Record, booking: Record) -> None:
    booking.speed, booking.ends = 1.0, queue.now + service_time(max(booking.work, 0.0), queue.slotted)
    booking.leaves = min(booking.ends, booking.stops)


@compiled
def next_leader(queue: Record, present: Array) -> int:
    if queue.discipline == Discipline.DEADLINE:
        return next_to_start(queue, present)
    for i, booking in enumerate(present):
        if not booking.started:
            return i
    return NONE_WAITING


@compiled
def fits_a_full_batch(queue: Record, booking: Record) -> bool:
    takes = full_batch_time(booking.work, queue.max_batch, queue.batch_increment)
    return queue.now + takes - booking.work <= latest_start(queue, booking)


@compiled
def lead_a_full_batch(queue: Record, present: Array, kind: int) -> int:
    """The booking of that kind that starts one, if enough have time for it."""
    count, first = 0.0, NONE_WAITING
    for i, booking in enumerate(present):
        if booking.kind == kind and is_waiting(booking) and fits_a_full_batch(queue, booking):
            first = i if first == NONE_WAITING or booking.due < present[first].due else first
            count += booking.count
    return first if count >= queue.max_batch else NONE_WAITING


@compiled
def start_batch(queue: Record, present: Array, leader: Record) -> None:
    """A deadline edge adds no task that would make the batch late."""
    by_deadline, increment = queue.discipline == Discipline.DEADLINE, queue.batch_increment
    full = lead_a_full_batch(queue, present, leader.kind) if by_deadline else NONE_WAITING
    leader = leader if full == NONE_WAITING else present[full]
    size, longest, total = leader.count, leader.work, leader.count * leader.work
    room = latest_start(queue, leader) + leader.work - queue.now if by_deadline else np.inf
    leader.started, leader.holds = True, 1.0
    for other in present:
        may_join = other.kind == leader.kind and is_waiting(other) and size < queue.max_batch
        if may_join and (full == NONE_WAITING or fits_a_full_batch(queue, other)):
            its_room = min(room, latest_start(queue, other) + other.work - queue.now) if by_deadline else room
            if batch_time(max(longest, other.work), total + other.count * other.work, increment) <= its_room:
                size, longest, room = size + other.count, max(longest, other.work), its_room
                other.started, total = True, total + other.count * other.work
    # A merged booking may overfill the batch, which then stands for a part of the next one too.
    takes = batch_time(longest * max(1.0, size / queue.max_batch), total, increment)
    for other in present:
        if other.started and other.speed == 0:
            other.work = takes
            run(queue, other)


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    free, first_leaves = queue.workers, np.inf
    for booking in present:
        booking.speed, booking.ends, booking.leaves = 0.0, np.inf, np.inf
        if booking.started:
            run(queue, booking)
            free -= booking.holds
        elif queue.discipline == Discipline.DEADLINE and queue.now > latest_start(queue, booking):
            booking.leaves = queue.now
    while free > 0:
        leader = next_leader(queue, present)
        if leader == NONE_WAITING:
            break
        start_batch(queue, present, present[leader])
        free -= 1
    for booking in present:
        if queue.discipline == Discipline.FIFO:
            booking.leaves = min(booking.leaves, booking.stops)
        first_leaves = min(first_leaves, booking.leaves)
    return first_leaves


@compiled
def reported_stay(route: Record) -> float:
    """The batches ahead of the task, and its own, if the tasks there are like it."""
    each = route.load / route.workers
    size = min(max(each / 2, 1.0), route.max_batch)  # about half are running, and half wait
    takes = batch_time(route.work, size * route.work, route.batch_increment)
    return takes + (takes * max(0.5, each / size - 0.5) if route.load >= route.workers else 0.0)
