"""Runs a model of one edge ahead: the ledger keeps one for each edge, and forecasts run copies of it."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import release_next
from edgepick_policy.ledger.disciplines.dispatch import set_speeds, wait_behind
from edgepick_policy.model.objective import cost_beyond_deadline
from edgepick_policy.model.time import service_time

WITHOUT, WITH = 0, 1  # rows for two copies of an edge, which differ by one task


@compiled
def settle(queue: Record, booking: Record, ahead: Array) -> None:
    """Counts the cost of a booking that has just finished, or has been stopped or passed over."""
    if booking.watched:
        queue.watched_left = booking.work
        if booking.speed > 0:
            queue.watched_end = booking.ends
        else:  # it was still waiting: this is when it would have finished
            takes = wait_behind(queue, booking, ahead) + booking.work
            queue.watched_end = queue.now + service_time(takes, queue.slotted)
    else:
        cost, missed = cost_beyond_deadline(booking.ends + booking.return_delay, booking.due, booking.penalty)
        queue.cost += booking.weight * cost
        queue.drops += booking.weight * missed
        queue.work_undone += booking.count * max(0.0, booking.work)


@compiled
def run_until(queue: Record, bookings: Array, until: float) -> None:
    """The oldest tend to leave first, so gaps are closed from the front, and the rest moved back once."""
    first = present = 0
    for _ in range(2 * queue.length + 1):  # each step ends with an arrival, a departure or `until`
        if queue.length == 0 or queue.now >= until:
            break
        held = bookings[first:]
        while present < queue.length and held[present].arrives <= queue.now:
            present += 1
        step_end = min(until, set_speeds(queue, held[:present]))
        if present < queue.length:
            step_end = min(step_end, held[present].arrives)
        elapsed = max(0.0, step_end - queue.now)
        queue.now += elapsed
        gone = 0
        for i in range(present):
            booking = held[i]
            booking.work -= elapsed * booking.speed
            if booking.leaves <= step_end:
                settle(queue, booking, held[gone:i])
                release_next(queue, held, i)
                for place in range(i, gone, -1):
                    held[place] = held[place - 1]
                gone += 1
        first, present, queue.length = first + gone, present - gone, queue.length - gone
    for i in range(queue.length if first else 0):
        bookings[i] = bookings[first + i]
    if until < np.inf:
        queue.now = max(queue.now, until)


@compiled
def compare_runs(queues: Array, copies: Array) -> tuple[float, float]:
    """Runs both copies to their end. Returns the cost and the drops that the watched task adds to others."""
    without, with_task = queues[WITHOUT], queues[WITH]
    without.cost = without.drops = with_task.cost = with_task.drops = 0.0
    without.work_undone = with_task.work_undone = 0.0
    run_until(without, copies[WITHOUT], np.inf)
    run_until(with_task, copies[WITH], np.inf)
    return max(0.0, with_task.cost - without.cost), max(0.0, with_task.drops - without.drops)
