"""Learns how much longer or shorter than stated an edge's work really takes."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.records import MAX_BOOKINGS

LEAST_OVERRUN, MOST_OVERRUN = -0.7, 5.0
CHANCE_SHORTFALL = 0.05  # reports can lack this share of the booked load by chance alone


@compiled
def learn_from_report(account: Record, route: Record) -> None:
    """Load that keeps falling short of the bookings means shorter work. More may be from strangers."""
    shortfall = (route.mean_own_load - route.mean_load) / (route.mean_own_load + route.mean_load + 1)
    if shortfall > CHANCE_SHORTFALL or account.overrun < 0:
        overrun = 0.99 * account.overrun - 0.1 * (shortfall - CHANCE_SHORTFALL)
        account.overrun = max(overrun if shortfall > CHANCE_SHORTFALL else min(overrun, 0.0), LEAST_OVERRUN)


@compiled
def learn_from_outcome(account: Record, overrun: float) -> None:
    if not np.isnan(overrun):
        account.overrun += 0.05 * (min(max(overrun, LEAST_OVERRUN), MOST_OVERRUN) - account.overrun)


@compiled
def unbooked_backlog(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """The device's backlog beyond what is booked for it. That also shows an edge to be slower than stated."""
    if route.backlog == 0 and account.overrun <= 0:
        return 0.0
    booked = 0.0
    for i in range(queue.size):
        if bookings[i].device_key == task.device_key and bookings[i].arrives <= task.now:
            booked += bookings[i].work
    backlog = route.backlog * (1 + account.overrun)
    is_news = route.backlog == 0 or route.backlog != account.last_backlog
    account.last_backlog = route.backlog or account.last_backlog
    # The backlog must be of tasks that were booked, and have not been merged with others.
    if (
        is_news
        and (booked > 0 or route.utilisation > 0.05)
        and backlog + booked > 0
        and queue.size < MAX_BOOKINGS - 1
    ):
        change = 0.05 * (1 + account.overrun) * (backlog - booked) / (backlog + booked + route.work)
        account.overrun = min(max(account.overrun + change, min(account.overrun, 0.0)), MOST_OVERRUN)
    return backlog - booked if backlog - booked > 1e-6 * backlog else 0.0
