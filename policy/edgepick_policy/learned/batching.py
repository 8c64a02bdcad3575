"""What the forecast adds at an edge that batches, for the tasks that are still to come.

The constants were fitted as those of prices.py were.
"""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import short_kind
from edgepick_policy.ledger.demand import usual_slack
from edgepick_policy.ledger.edge_state import RECENT_KINDS
from edgepick_policy.model.batches import batch_share

WAIT_SHARE = 0.7  # of the usual slack, for which a batch can gather
SCATTER_POWER = 0.25  # of the number of edges; 0 if each kind kept to one, and 1 if it spread over them all
GROWTH, MIXING_PRICE = 0.5, 2.0


@compiled
def share_of_kind(kinds: Array, count: int, task: Record) -> float:
    alike = 0.0
    for kind in kinds:
        alike += kind == short_kind(task.kind_key)
    return alike / max(min(count, RECENT_KINDS), 1)


@compiled
def expect_batch(edge_state: Record, route: Record, task: Record, site: Record) -> None:
    """A kind's batches can hold no more than arrive while the edge's most urgent tasks can wait."""
    edge_state.offered += 1
    edge_state.offered_kinds[edge_state.offered % RECENT_KINDS] = short_kind(task.kind_key)
    if edge_state.demand.tasks and site.usual_site_gap > 0:
        rate = share_of_kind(edge_state.offered_kinds, edge_state.offered, task) / site.usual_site_gap
        size = 1 + WAIT_SHARE * rate * usual_slack(edge_state.demand) / task.route_count**SCATTER_POWER
        route.batch_share = max(route.batch_share, batch_share(size, route.batch_increment))


@compiled
def growth_of_batches(route: Record, wait: float) -> float:
    """While the task waits, later ones join its batch and those ahead of it, until they are full."""
    joining = GROWTH * wait * min(route.utilisation, 1.0) / route.batch_share
    room = route.max_batch * max(route.work, route.typical_work / route.batch_share)
    return route.batch_increment * min(joining, room)


@compiled
def price_of_mixing(edge_state: Record, route: Record, task: Record) -> float:
    """Every batch has a fixed time, which the tasks behind it wait for.

    A kind that is rare at an edge has few tasks to share that among, so each is drawn to the edges that have
    been running it.
    """
    behind = route.mean_own_load / route.workers
    size = min(1 + behind * share_of_kind(edge_state.booked_kinds, edge_state.booked, task), route.max_batch)
    fixed = (1 - route.batch_increment) * route.work
    return MIXING_PRICE * behind * fixed * (1 / size - 1 / min(1 + behind, route.max_batch))
