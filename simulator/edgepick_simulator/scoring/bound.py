"""The hindsight bound: a total cost that no policy or rival can go below.

Each device plans alone, knowing all its tasks, and never waits at an edge (`bound_plans`). To see capacity as
well, a task that is in time at an edge pays for its work there and for its airtime, and the worth of all the
edges' and access points' time is then refunded. No real schedule uses more time than there is, so at any
prices this too is a lower bound: a Lagrangian relaxation. Good prices (`bound_prices`) only make it higher.
"""

from edgepick_simulator.scoring.bound_plans import cheapest_plans
from edgepick_simulator.scoring.bound_prices import capacity_prices, capacity_ticks
from edgepick_simulator.scoring.bound_routes import Prices, no_prices
from edgepick_simulator.workload.episode import Episode


def bound_at(episode: Episode, prices: Prices) -> float:
    """The bound that these prices give, in seconds."""
    refund = float((prices.per_tick * capacity_ticks(episode, prices.times)).sum())
    return (cheapest_plans(episode, prices) - refund) * episode.tick_seconds


def idle_bound_seconds(episode: Episode) -> float:
    """The bound if edges and the air were always idle."""
    return cheapest_plans(episode, no_prices(episode)) * episode.tick_seconds


def bound_seconds(episode: Episode) -> float:
    """No policy's total cost for the episode, weighted by importance, can be lower."""
    idle, prices = idle_bound_seconds(episode), capacity_prices(episode)
    return max(idle, bound_at(episode, prices)) if prices.per_tick.any() else idle
