"""A small model of one edge's queues, which can be copied and run ahead.

The ledger keeps one for each edge. It has room for a fixed number of bookings, so a decision's
cost is bounded however busy the edge is.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.time import FOREVER, TOLERANCE, service_time

NO_DEVICE = -1


@compiled
def copy_queue(queue: Record, bookings: Array, queues: Array, copies: Array, row: int) -> None:
    queues[row] = queue
    queues[row].cost = 0.0
    queues[row].drops = 0.0
    for i in range(queue.size):
        copies[row, i] = bookings[i]


@compiled
def release_next(queue: Record, bookings: Array, leaving: int) -> None:
    for i in range(leaving + 1, queue.size):
        if bookings[i].device_key == bookings[leaving].device_key:
            bookings[i].behind = False
            return


@compiled
def set_speeds(queue: Record, present: Array) -> float:
    """Shares the workers among the bookings that have arrived. Returns when the first of them leaves."""
    fifo, slotted, now, free, load = queue.fifo, queue.slotted, queue.now, queue.workers, queue.strangers
    if not fifo:
        for booking in present:
            if not booking.behind:
                load += booking.count
    crowding, first_leaves = max(1.0, load / free), np.inf
    speed = 1 / crowding
    for booking in present:
        if booking.behind or free <= 0:
            booking.speed, ends = 0.0, np.inf
        else:
            if fifo:
                crowding = max(1.0, booking.count / free)
                speed = 1 / crowding
                free -= booking.count
            booking.speed, ends = speed, now + service_time(booking.work * crowding, slotted)
        booking.ends = ends
        first_leaves = min(first_leaves, min(ends, booking.due))
    return first_leaves


@compiled
def overdue_end(queue: Record, booking: Record, ahead: Array) -> float:
    """When a booking that is still waiting at its deadline would have finished."""
    wait = 0.0
    for other in ahead:
        if queue.fifo:
            wait += other.count * other.work / queue.workers
        elif other.device_key == booking.device_key:
            wait += other.work
    return queue.now + service_time(wait + booking.work, queue.slotted)


@compiled
def settle(queue: Record, booking: Record, ahead: Array) -> None:
    """Counts the cost of a booking that has just finished, or is due."""
    if booking.watched:
        queue.watched_left = booking.work
        queue.watched_end = booking.ends if booking.speed > 0 else overdue_end(queue, booking, ahead)
    elif booking.ends + booking.way_back <= booking.due + TOLERANCE * booking.penalty:
        queue.cost += booking.stake * (booking.ends + booking.way_back - booking.due)
    else:
        queue.cost += booking.stake * booking.penalty
        queue.drops += booking.stake


@compiled
def run_until(queue: Record, bookings: Array, until: float) -> None:
    """The oldest tend to leave first, so gaps are closed from the front, and the rest moved back once."""
    first = present = 0
    for _ in range(2 * queue.size + 1):  # each step ends with an arrival, a departure or `until`
        if queue.size == 0 or queue.now >= until:
            break
        held = bookings[first:]
        while present < queue.size and held[present].arrives <= queue.now:
            present += 1
        step_end = min(until, set_speeds(queue, held[:present]))
        if present < queue.size:
            step_end = min(step_end, held[present].arrives)
        elapsed = max(0.0, step_end - queue.now)
        queue.now += elapsed
        gone = 0
        for i in range(present):
            booking = held[i]
            booking.work -= elapsed * booking.speed
            if min(booking.ends, booking.due) <= step_end:
                settle(queue, booking, held[gone:i])
                if not (queue.fifo or booking.behind):
                    release_next(queue, held, i)
                for place in range(i, gone, -1):
                    held[place] = held[place - 1]
                gone += 1
        first, present, queue.size = first + gone, present - gone, queue.size - gone
    for i in range(queue.size if first else 0):
        bookings[i] = bookings[first + i]
    if until < np.inf:
        queue.now = max(queue.now, until)


@compiled
def remove_booking(queue: Record, bookings: Array, place: int) -> None:
    queue.size -= 1
    for i in range(place, queue.size):
        bookings[i] = bookings[i + 1]


@compiled
def merge(kept: Record, gone: Record, latest_arrival: float) -> None:
    share = gone.count / (kept.count + gone.count)
    kept.arrives = min(kept.arrives + share * (gone.arrives - kept.arrives), latest_arrival)
    kept.work += share * (gone.work - kept.work)
    kept.due += share * (gone.due - kept.due)
    kept.way_back += share * (gone.way_back - kept.way_back)
    kept.penalty += share * (gone.penalty - kept.penalty)
    kept.count += gone.count
    kept.stake += gone.stake


@compiled
def append(kept: Record, gone: Record) -> None:
    """Makes one booking of two tasks that run one after the other."""
    kept.work += gone.work * gone.count / kept.count
    kept.due = max(kept.due, gone.due)
    kept.stake += gone.stake


@compiled
def unlikeness(a: Record, b: Record, now: float) -> float:
    """How much a forecast would be changed by joining two bookings."""
    apart = max(b.arrives, now) - max(a.arrives, now)
    if b.behind:
        return (
            max(0.0, apart - a.work) + b.work + 0.1 * abs(b.due - a.due)
            if a.device_key == b.device_key
            else np.inf
        )
    unlike = apart + abs(b.work - a.work) + 0.1 * abs(b.due - a.due) + 0.01 * a.work
    return np.inf if a.behind else unlike * (a.count + b.count) / 2


@compiled
def make_room(queue: Record, bookings: Array) -> None:
    """Frees one place and keeps the total work, by joining the two bookings that are most alike."""
    kept, gone, least = 0, 1, np.inf
    for j in range(1, queue.size):
        for i in range(j - 1, j - 2 if queue.fifo else -1, -1):
            unlike = unlikeness(bookings[i], bookings[j], queue.now)
            if unlike < least:
                kept, gone, least = i, j, unlike
            if bookings[j].behind and unlike < np.inf:
                break
    if bookings[gone].behind:
        append(bookings[kept], bookings[gone])
    else:
        merge(bookings[kept], bookings[gone], bookings[kept + 1].arrives)
        release_next(queue, bookings, gone)
    remove_booking(queue, bookings, gone)


@compiled
def add_booking(queue: Record, bookings: Array, device_key: int, arrives: float, work: float) -> int:
    """Adds a task that has no deadline and no stake, and returns its place."""
    if queue.size == len(bookings):
        make_room(queue, bookings)
    behind = False
    if not queue.fifo:
        for i in range(queue.size):
            if bookings[i].device_key == device_key:
                behind, arrives = True, max(arrives, bookings[i].arrives)
    place = queue.size
    while place and bookings[place - 1].arrives > arrives:
        bookings[place] = bookings[place - 1]
        place -= 1
    queue.size += 1
    booking = bookings[place]
    booking.arrives, booking.work, booking.count = arrives, work, 1.0
    booking.due, booking.way_back, booking.penalty, booking.stake = queue.now + FOREVER, 0.0, 0.0, 0.0
    booking.device_key, booking.behind, booking.watched = device_key, behind, False
    return place


@compiled
def set_deadline(booking: Record, now: float, deadline: float, way_back: float) -> None:
    booking.due, booking.penalty, booking.way_back, booking.stake = now + deadline, deadline, way_back, 1.0


@compiled
def load_and_work(queue: Record, bookings: Array) -> tuple[float, float]:
    """What the edge would report now if it held only these bookings."""
    load = work = 0.0
    for i in range(queue.size):
        booking = bookings[i]
        if booking.arrives > queue.now:
            break
        load += 0.0 if booking.behind else booking.count
        work += booking.count * booking.work
    return load, work
