"""The demand at an edge: how much of its time recent tasks could have used, and what they would have gained.

It counts every task that could be in time there, wherever it went, so it sees an overload that the policy is
keeping away from the edge.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record
from edgepick_policy.model.routes import idle_delay

MEMORY_TASKS, MEMORY_DEADLINES = 256, 8.0  # past both, all sums are halved
LEAST_SLACK = 0.1  # of the deadline, so that one task which only just fits does not set the usual slack
# One odd task must not set the price for all. So its importance and its deadline count as at most this many
# times the typical ones, and the first few tasks only show what is typical.
MOST_OVER_TYPICAL, FIRST_TASKS, TYPICAL_MEMORY = 32.0, 6, 64
TURNED_AWAY_MEMORY = 32  # tasks

DEMAND = record(
    seen=int,
    log_importance=float,  # running means
    log_deadline=float,
    turned_away=float,  # the share of tasks that were given up for want of room
    elapsed=float,  # the rest are sums over this time
    tasks=float,
    time=float,  # the edge's part of the tasks' work, if all edges in their reach shared it
    gain=float,  # its part of what they would gain, each times its importance
    weight=float,  # the sum of importance, which the next two are weighted by
    deadlines=float,
    urgency=float,  # one over the slack on an idle edge
)


@compiled
def scale_demand(demand: Record, share: float) -> None:
    demand.elapsed *= share
    demand.tasks *= share
    demand.time *= share
    demand.gain *= share
    demand.weight *= share
    demand.deadlines *= share
    demand.urgency *= share


@compiled
def usual_deadline(demand: Record) -> float:
    return demand.deadlines / demand.weight


@compiled
def usual_slack(demand: Record) -> float:
    """The harmonic mean, as it is the most urgent tasks that a queue shuts out."""
    return demand.weight / demand.urgency


@compiled
def offered_load(demand: Record) -> float:
    """As a share of its capacity. A deadline is added, or a first burst would look like an endless one."""
    return demand.time / (demand.elapsed + usual_deadline(demand)) if demand.tasks else 0.0


@compiled
def age_demand(demand: Record, silence: float) -> None:
    if demand.tasks == 0:
        return
    window = MEMORY_DEADLINES * usual_deadline(demand)
    demand.elapsed += silence
    if silence > window:
        scale_demand(demand, 0.0)
    elif demand.tasks > MEMORY_TASKS and demand.elapsed > window:
        scale_demand(demand, 0.5)


@compiled
def share_counted(log_over_typical: float) -> float:
    excess = log_over_typical - np.log(MOST_OVER_TYPICAL)
    return np.exp(-excess) if excess > 0 else 1.0


@compiled
def note_demand(demand: Record, route: Record, task: Record, turned_away: bool, site_time: float) -> None:
    slack = task.deadline - idle_delay(route, task)
    if not (task.gain > 0 and slack >= 0 and route.work > 0):
        return
    demand.seen += 1
    demand.turned_away += (turned_away - demand.turned_away) / TURNED_AWAY_MEMORY
    odd_importance, odd_deadline = (
        task.log_importance - demand.log_importance,
        task.log_deadline - demand.log_deadline,
    )
    demand.log_importance += odd_importance / min(demand.seen, TYPICAL_MEMORY)
    demand.log_deadline += odd_deadline / min(demand.seen, TYPICAL_MEMORY)
    if demand.seen <= FIRST_TASKS:
        return
    importance, kept = task.importance * share_counted(odd_importance), share_counted(odd_deadline)
    demand.tasks += 1
    demand.time += site_time * kept
    demand.gain += (
        importance * task.gain * kept * site_time * route.workers / (route.work * route.batch_share)
    )
    demand.weight += importance
    demand.deadlines += importance * task.deadline * kept
    demand.urgency += importance / max(slack, LEAST_SLACK * task.deadline)
