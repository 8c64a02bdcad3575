"""Learns how much longer or shorter than stated an edge's work really takes."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import MAX_BOOKINGS
from edgepick_policy.model.time import NEGLIGIBLE

LEAST_OVERRUN, MOST_OVERRUN = -0.7, 5.0
CHANCE_SHORTFALL = 0.05  # reports can lack this share of the booked load by chance alone
LEARNING_RATE = 0.05  # one task's running time is noisy, so about 20 are averaged
SHORTFALL_RATE = 0.1  # a report speaks for several tasks
SHORTFALL_FADE = 0.99  # so that an edge which has slowed down again is not overfilled for ever
LEAST_UTILISATION = 0.05  # below it, a backlog is more likely of tasks that were never booked


@compiled
def learn_from_report(edge_state: Record, route: Record) -> None:
    """Load that keeps falling short of the bookings means shorter work. More may be background load."""
    shortfall = (route.mean_own_load - route.mean_load) / (route.mean_own_load + route.mean_load + 1)
    if shortfall > CHANCE_SHORTFALL or edge_state.overrun < 0:
        overrun = SHORTFALL_FADE * edge_state.overrun - SHORTFALL_RATE * (shortfall - CHANCE_SHORTFALL)
        edge_state.overrun = max(
            overrun if shortfall > CHANCE_SHORTFALL else min(overrun, 0.0), LEAST_OVERRUN
        )


@compiled
def learn_from_outcome(edge_state: Record, overrun: float) -> None:
    if not np.isnan(overrun):
        edge_state.overrun += LEARNING_RATE * (
            min(max(overrun, LEAST_OVERRUN), MOST_OVERRUN) - edge_state.overrun
        )


@compiled
def unbooked_backlog(
    edge_state: Record, queue: Record, bookings: Array, route: Record, task: Record
) -> float:
    """The device's backlog beyond what is booked for it. That also shows an edge to be slower than stated."""
    if route.backlog == 0 and edge_state.overrun <= 0:
        return 0.0
    booked = 0.0
    for i in range(queue.length):
        if bookings[i].device_key == task.device_key and bookings[i].arrives <= task.now:
            booked += bookings[i].work
    if route.has_queued:
        # Reports keep the bookings in step with the edge's own count of its work. A backlog beside them says
        # nothing of its speed, and scaling it by the overrun would only raise the overrun without end.
        return route.backlog - booked if route.backlog - booked > NEGLIGIBLE * route.backlog else 0.0
    backlog = route.backlog * (1 + edge_state.overrun)
    is_news = route.backlog == 0 or route.backlog != edge_state.last_backlog
    edge_state.last_backlog = route.backlog or edge_state.last_backlog
    # The backlog must be of tasks that were booked, and have not been merged with others.
    if (
        is_news
        and (booked > 0 or route.utilisation > LEAST_UTILISATION)
        and backlog + booked > 0
        and queue.length < MAX_BOOKINGS - 1
    ):
        change = (
            LEARNING_RATE * (1 + edge_state.overrun) * (backlog - booked) / (backlog + booked + route.work)
        )
        edge_state.overrun = min(max(edge_state.overrun + change, min(edge_state.overrun, 0.0)), MOST_OVERRUN)
    return backlog - booked if backlog - booked > NEGLIGIBLE * backlog else 0.0
