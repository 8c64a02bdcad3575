"""An edge's account: a model of the edge that runs on the booked tasks, and is sampled as the edge is."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.edge_model import add_booking, load_and_work, run_until, set_deadline
from edgepick_policy.model.time import TOLERANCE
from edgepick_policy.records import OWN_SAMPLES

BOOKING_FADE = 0.95  # the weight of a booking beside the one after it
LASTING_FADE = 0.995
MEMORY_DEADLINES = 8.0


@compiled
def catch_up(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    """Runs the model up to now, sampling it in step with the edge's reports."""
    period = task.load_period
    queue.slotted, queue.workers = task.slotted, route.workers
    if queue.fifo != route.fifo:
        queue.fifo = route.fifo
        for i in range(queue.size):
            bookings[i].behind = False
    newest = route.reported_at + np.floor((task.now - route.reported_at) / period + TOLERANCE) * period
    missed = min((newest - account.sampled_at) / period + 0.5, OWN_SAMPLES) if account.samples else 1
    for back in range(int(max(missed, 0)) - 1, -1, -1):
        account.sampled_at = newest - back * period
        run_until(queue, bookings, min(account.sampled_at, task.now))
        account.samples += 1
        ring = account.samples % OWN_SAMPLES
        account.own_load[ring], account.own_work[ring] = load_and_work(queue, bookings)
    run_until(queue, bookings, task.now)


@compiled
def forget(account: Record, route: Record, task: Record) -> None:
    """What was learned of an edge fades with time, or one that is avoided would be avoided for ever."""
    kept = 1 / (1 + route.silence / (MEMORY_DEADLINES * task.deadline))
    account.overrun *= kept
    account.typical_weight *= kept


@compiled
def read_recent_tasks(account: Record, route: Record, task: Record) -> None:
    account.typical_weight = BOOKING_FADE * account.typical_weight + 1
    account.typical_work += (min(route.work, task.deadline) - account.typical_work) / account.typical_weight
    route.typical_work = account.typical_work
    route.utilisation = route.lasting_utilisation = 0.0
    if account.recent_work > 0:
        since = max(0.0, task.now - account.booked_at) + route.typical_work
        route.utilisation = account.recent_work / ((account.recent_time + since) * route.workers)
        route.lasting_utilisation = account.lasting_work / ((account.lasting_time + since) * route.workers)


@compiled
def book(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    if route.arrival >= task.deadline:
        return
    work = route.work * (1 + account.overrun)
    place = add_booking(queue, bookings, task.device_key, task.now + route.arrival, work)
    set_deadline(bookings[place], task.now, task.deadline, route.way_back)
    gap = max(0.0, task.now - account.booked_at) if account.recent_work else 0.0
    account.booked_at = task.now
    account.recent_work = BOOKING_FADE * account.recent_work + min(work, task.deadline)
    account.recent_time = BOOKING_FADE * account.recent_time + gap
    account.lasting_work = LASTING_FADE * account.lasting_work + min(work, task.deadline)
    account.lasting_time = LASTING_FADE * account.lasting_time + gap
