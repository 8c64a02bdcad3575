"""An edge whose tasks wait in order of arrival for a free worker, and keep it until they end."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import NO_DEVICE, add_booking
from edgepick_policy.model.routes import report_age
from edgepick_policy.model.time import FOREVER, NEGLIGIBLE, rounded_up, service_time


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    free, now, slotted, first_leaves = queue.workers, queue.now, queue.slotted, np.inf
    for booking in present:
        if free <= 0:
            booking.speed, booking.ends = 0.0, np.inf
        else:
            crowding = max(1.0, booking.count / free)
            booking.speed, booking.ends = 1 / crowding, now + service_time(booking.work * crowding, slotted)
            free -= booking.count
        booking.leaves = min(booking.ends, booking.stops)
        first_leaves = min(first_leaves, booking.leaves)
    return first_leaves


@compiled
def wait_behind(queue: Record, ahead: Array) -> float:
    wait = 0.0
    for other in ahead:
        wait += other.count * other.work / queue.workers
    return wait


@compiled
def reported_stay(route: Record, task: Record) -> float:
    if route.load_count and 0 < route.load < route.workers:
        wait = 0.0
    elif route.has_queued:
        wait = route.queued / route.workers
    else:
        wait = max(route.backlog, max(0.0, route.load + 1 - route.workers) * route.work) / route.workers
    return rounded_up(wait, task.slotted) + route.work


@compiled
def rough_wait(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    arrives = task.now + route.arrival
    free_at, ahead = task.now + route.background_work / route.workers, route.background_load
    for i in range(queue.length):
        booking = bookings[i]
        if booking.arrives <= arrives:
            free_at = (
                max(free_at, booking.arrives)
                + booking.count * booking.work * route.batch_share / route.workers
            )
            ahead += booking.count
    return max(0.0, free_at - arrives) if ahead >= route.workers else 0.0


@compiled
def set_background_load(queue: Record, route: Record, extra_load: float) -> None:
    only_work_is_known = route.has_queued and route.load == 0 and route.background_work > 0
    route.background_load = route.workers if only_work_is_known else max(0.0, extra_load)
    queue.background_load = 0.0  # it takes its turn as bookings do: see add_unbooked


@compiled
def add_background(queue: Record, bookings: Array, arrives: float, work: float, count: float) -> None:
    workers_held = min(max(count, 1.0), queue.workers)
    place = add_booking(queue, bookings, NO_DEVICE, arrives, work / workers_held)
    bookings[place].count, bookings[place].started = workers_held, True
    bookings[place].holds = workers_held


@compiled
def add_unbooked(queue: Record, bookings: Array, route: Record, task: Record, lost_backlog: float) -> None:
    held = min(max(route.background_load, 1.0), route.workers)
    left = max(route.background_work - held * report_age(route, task), lost_backlog)
    if left > NEGLIGIBLE * route.work:
        add_background(queue, bookings, -FOREVER, left, route.background_load)
    # Background load keeps coming, so its usual queue is there however long the upload takes.
    each = route.typical_work
    if route.has_queued and route.load > 0:
        each = min(each, route.queued / route.load)
    usual = route.mean_background_load * each - max(0.0, left - held * route.arrival)
    if route.has_queued:  # but it cannot have added more than this since the report
        usual = min(usual, held * (report_age(route, task) + route.arrival))
    if usual > NEGLIGIBLE * route.work:
        add_background(queue, bookings, task.now + route.arrival, usual, route.mean_background_load)
