"""An edge that shares its workers equally among devices. Each device's own tasks run one at a time."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import add_booking
from edgepick_policy.model.routes import report_age
from edgepick_policy.model.time import service_time


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    load = queue.background_load
    for booking in present:
        if not booking.behind:
            load += booking.count
    crowding, first_leaves = max(1.0, load / queue.workers), np.inf
    speed, now, slotted = 1 / crowding, queue.now, queue.slotted
    for booking in present:
        if booking.behind:
            booking.speed, booking.ends = 0.0, np.inf
        else:
            booking.speed, booking.ends = speed, now + service_time(booking.work * crowding, slotted)
        booking.leaves = min(booking.ends, booking.stops)
        first_leaves = min(first_leaves, booking.leaves)
    return first_leaves


@compiled
def wait_behind(booking: Record, ahead: Array) -> float:
    wait = 0.0
    for other in ahead:
        if other.device_key == booking.device_key:
            wait += other.work
    return wait


@compiled
def reported_stay(route: Record) -> float:
    return (route.backlog + route.work) * max(1.0, (route.load + 1) / route.workers)


@compiled
def rough_wait(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """Counts twice, as the task slows the others as much as they slow it."""
    arrives, background = task.now + route.arrival, route.background_load
    shared, met, load = background * route.work, background, background
    for i in range(queue.length):
        load += bookings[i].count
    crowding = max(1.0, (load + background) / 2 / route.workers)  # about half are there at a time
    for i in range(queue.length):
        booking = bookings[i]
        leaves = max(booking.arrives, task.now) + booking.work * crowding
        if leaves > arrives and booking.arrives < arrives + route.work * crowding:
            shared += booking.count * min(booking.work, route.work)
            met += booking.count
    return 2 * shared / met * max(0.0, met + 1 - route.workers) / route.workers if met > 0 else 0.0


@compiled
def set_background_load(queue: Record, route: Record, task: Record, extra_load: float) -> None:
    """The newest sample says less about the time of arrival the more quickly tasks come and go."""
    work = route.typical_work
    if route.has_queued and route.load == 0 and route.background_work > 0:
        extra_load = min(route.background_work / work, 1e6)
    usual = route.mean_load - route.mean_own_load if route.load_count else extra_load
    stay = work * max(1.0, max(route.load, route.mean_load) / route.workers)
    ahead = route.arrival + report_age(route, task)
    lasting = stay / (stay + ahead) if stay > 0 else 0.0
    queue.background_load = route.background_load = max(0.0, usual + lasting * (extra_load - usual))


@compiled
def add_unbooked(queue: Record, bookings: Array, task: Record, lost_backlog: float) -> None:
    if lost_backlog > 0:
        place = add_booking(queue, bookings, task.device_key, task.now, lost_backlog)
        if not bookings[place].behind:  # then it was counted as background load
            queue.background_load = max(0.0, queue.background_load - 1)
