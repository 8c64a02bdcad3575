"""The tasks that an edge holds or will get, in order of arrival.

There is room for a fixed number, so a decision's cost is bounded however busy the edge is.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.objective import miss_penalty
from edgepick_policy.model.time import FOREVER

MAX_BOOKINGS = 32  # at each edge; past this, the most alike are merged
NO_DEVICE = -1
DUE_UNLIKENESS = 0.1  # a gap between due times matters only to tasks that are nearly late
LENGTH_UNLIKENESS = 0.01  # among equal tasks, the shortest are merged first

# One task that an edge holds or will get, or `count` alike ones.
BOOKING = record(
    arrives=float,
    work=float,  # left for each
    due=float,
    stops=float,  # when the model stops it, if it has not ended
    return_delay=float,
    importance=float,
    penalty=float,  # what a drop costs beyond waiting until `due`
    count=float,
    weight=float,  # the importance of all of them that count towards the cost
    device_key=int,
    behind=bool,  # an earlier task of its device, at an edge that shares equally
    merged=bool,  # it stands for several tasks
    started=bool,  # at a deadline edge, or one that batches
    watched=bool,
    kind=np.int32,  # a part of its key
    holds=np.float32,  # the workers that it holds once it has started in a batch: 0 unless it leads one
    bit_time=np.float32,  # in the air
    speed=float,
    ends=float,
    leaves=float,
)

# A model of one edge; its bookings, in order of arrival, lie in an array beside it.
QUEUE = record(
    now=float,
    length=int,
    slotted=bool,
    discipline=int,
    workers=float,
    max_batch=float,
    batch_increment=float,
    is_air=bool,
    background_load=float,
    cost=float,  # of the unwatched bookings that have left, up to a constant
    drops=float,
    work_undone=float,  # that bookings had left when they were stopped or passed over
    watched_end=float,
    watched_left=float,  # its work; below 0 if it left a part of its last slot unused
)


@compiled
def copy_queue(queue: Record, bookings: Array, queues: Array, copies: Array, row: int) -> None:
    queues[row] = queue
    queues[row].cost = 0.0
    queues[row].drops = 0.0
    for i in range(queue.length):
        copies[row, i] = bookings[i]


@compiled
def release_next(queue: Record, bookings: Array, leaving: int) -> None:
    """Lets the same device's next task run, where it was behind the one that is leaving."""
    if bookings[leaving].behind or not shares_workers(queue.discipline):
        return
    for i in range(leaving + 1, queue.length):
        if bookings[i].device_key == bookings[leaving].device_key:
            bookings[i].behind = False
            return


@compiled
def remove_booking(queue: Record, bookings: Array, place: int) -> None:
    queue.length -= 1
    for i in range(place, queue.length):
        bookings[i] = bookings[i + 1]


@compiled
def merge(kept: Record, gone: Record, latest_arrival: float) -> None:
    share = gone.count / (kept.count + gone.count)
    kept.arrives = min(kept.arrives + share * (gone.arrives - kept.arrives), latest_arrival)
    kept.work += share * (gone.work - kept.work)
    kept.due += share * (gone.due - kept.due)
    kept.stops += share * (gone.stops - kept.stops)
    kept.importance += share * (gone.importance - kept.importance)
    kept.return_delay += share * (gone.return_delay - kept.return_delay)
    kept.penalty += share * (gone.penalty - kept.penalty)
    kept.count += gone.count
    kept.holds += gone.holds
    kept.weight += gone.weight


@compiled
def append(kept: Record, gone: Record) -> None:
    """Makes one booking of two tasks that run one after the other."""
    kept.work += gone.work * gone.count / kept.count
    kept.due, kept.stops = max(kept.due, gone.due), max(kept.stops, gone.stops)
    kept.weight += gone.weight


@compiled
def unlikeness(a: Record, b: Record, now: float) -> float:
    """How much a forecast would be changed by joining two bookings."""
    apart = max(b.arrives, now) - max(a.arrives, now)
    if b.behind:
        return (
            max(0.0, apart - a.work) + b.work + DUE_UNLIKENESS * abs(b.due - a.due)
            if a.device_key == b.device_key
            else np.inf
        )
    unlike = apart + abs(b.work - a.work) + DUE_UNLIKENESS * abs(b.due - a.due) + LENGTH_UNLIKENESS * a.work
    if a.started != b.started or a.importance != b.importance:
        unlike += a.work + b.work
    return np.inf if a.behind else unlike * (a.count + b.count) / 2


@compiled
def batch_mates(queue: Record, bookings: Array) -> tuple[int, int]:
    """Two bookings that run in one batch, or are the likeliest to."""
    kept, gone, least = 0, 1, np.inf
    for j in range(1, queue.length):
        later = bookings[j]
        for i in range(j - 1, -1, -1):
            earlier = bookings[i]
            if earlier.kind == later.kind and earlier.started == later.started:
                if later.started and earlier.work == later.work:
                    return i, j
                too_many = later.started or earlier.count + later.count > queue.max_batch
                unlike = unlikeness(earlier, later, queue.now) + too_many * queue.max_batch * later.work
                if unlike < least:
                    kept, gone, least = i, j, unlike
                break
    return kept, gone


@compiled
def most_alike(queue: Record, bookings: Array) -> tuple[int, int]:
    kept, gone, least = 0, 1, np.inf
    for j in range(1, queue.length):
        for i in range(j - 1, -1 if shares_workers(queue.discipline) else j - 2, -1):
            unlike = unlikeness(bookings[i], bookings[j], queue.now)
            if unlike < least:
                kept, gone, least = i, j, unlike
            if bookings[j].behind and unlike < np.inf:
                break
    return kept, gone


@compiled
def make_room(queue: Record, bookings: Array) -> None:
    """Frees one place and keeps the total work, by joining two bookings."""
    kept, gone = batch_mates(queue, bookings) if queue.max_batch > 1 else most_alike(queue, bookings)
    bookings[kept].merged = True
    if bookings[gone].behind:
        append(bookings[kept], bookings[gone])
    else:
        merge(bookings[kept], bookings[gone], bookings[kept + 1].arrives)
        release_next(queue, bookings, gone)
    remove_booking(queue, bookings, gone)


@compiled
def add_booking(queue: Record, bookings: Array, device_key: int, arrives: float, work: float) -> int:
    """Adds a task that has no deadline and no weight, and returns its place."""
    if queue.length == len(bookings):
        make_room(queue, bookings)
    behind = False
    if shares_workers(queue.discipline):
        for i in range(queue.length):
            if bookings[i].device_key == device_key:
                behind, arrives = True, max(arrives, bookings[i].arrives)
    place = queue.length
    while place and bookings[place - 1].arrives > arrives:
        bookings[place] = bookings[place - 1]
        place -= 1
    queue.length += 1
    booking = bookings[place]
    booking.arrives, booking.work, booking.count = arrives, work, 1.0
    booking.due, booking.return_delay, booking.penalty, booking.weight = queue.now + FOREVER, 0.0, 0.0, 0.0
    booking.device_key, booking.behind, booking.merged, booking.watched = device_key, behind, False, False
    booking.stops, booking.importance, booking.started = booking.due, 0.0, False
    booking.kind, booking.holds, booking.bit_time = 0, 0.0, 1.0
    return place


@compiled
def short_kind(key: int) -> int:
    return key & 0x3FFFFFFF | 0x40000000  # never 0, which background load has


@compiled
def set_deadline(booking: Record, task: Record, return_delay: float) -> None:
    """Of `task` it reads `now`, `deadline`, `lingers`, `miss_surcharge`, `importance` and `kind_key`."""
    booking.due, booking.penalty = task.now + task.deadline, miss_penalty(task.deadline) + task.miss_surcharge
    booking.stops, booking.return_delay = booking.due + task.lingers, return_delay
    booking.weight = booking.importance = task.importance
    booking.kind = short_kind(task.kind_key)


@compiled
def load_and_work(queue: Record, bookings: Array) -> tuple[float, float]:
    """What the edge would report now if it held only these bookings."""
    load = work = 0.0
    for i in range(queue.length):
        booking = bookings[i]
        if booking.arrives > queue.now:
            break
        load += 0.0 if booking.behind else booking.count
        work += booking.count * booking.work
    return load, work
