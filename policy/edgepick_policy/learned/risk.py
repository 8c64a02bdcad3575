"""The chance that an option misses the deadline, and what the policy takes a miss to cost.

Stated work is only an estimate. How far the edges' reports stray from the ledger shows how rough it is. The
constants were fitted as those of prices.py were.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.model.objective import in_time, miss_cost
from edgepick_policy.model.time import TOLERANCE

# By the objective, the miss of a task with a long deadline outweighs many with short ones. Users count misses
# too, so each costs the policy something more, most of which is the same for all of a site's tasks.
OWN_SURCHARGE, SITE_SURCHARGE = 0.25, 1.4  # in deadlines: the task's, and the site's mean
MOST_SITE_DEADLINES = 20.0  # of the task's own, so that a few very long deadlines cannot swamp its costs
EDGE_SPREAD, LOCAL_SPREAD = 0.48, 0.71  # of the uncertain time, at a surprise of 1
BATCH_SPREAD, BATCH_WAIT_SPREAD = 1.7, 0.1  # a task that only just misses a batch waits for all of it
EACH_TASK_VARIANCE, COMMON_VARIANCE = 1.9, 0.05  # of a wait: errors in the tasks ahead, and one they share


@compiled
def set_miss_surcharge(task: Record, site: Record) -> None:
    usual = min(site.deadline or task.deadline, MOST_SITE_DEADLINES * task.deadline)
    task.miss_surcharge = OWN_SURCHARGE * task.deadline + SITE_SURCHARGE * usual if task.priced else 0.0


@compiled
def cost_of_miss(task: Record) -> float:
    return miss_cost(task.deadline) + task.miss_surcharge


@compiled
def expected_cost(task: Record, delay: float, risk: float) -> float:
    return (1 - risk) * min(delay, task.deadline * (1 + TOLERANCE)) + risk * cost_of_miss(task)


@compiled
def risk_of_miss(task: Record, delay: float, spread: float) -> float:
    """If the real delay has a Laplace distribution about the forecast."""
    is_late = not in_time(delay, task.deadline)
    if not (task.priced and spread > 0):
        return 1.0 if is_late else 0.0
    tail = np.exp(-abs(task.deadline - delay) / spread) / 2
    return 1 - tail if is_late else tail


@compiled
def local_risk(task: Record, surprise: float) -> float:
    return risk_of_miss(task, task.local_delay, LOCAL_SPREAD * np.sqrt(surprise) * task.local_delay)


@compiled
def edge_risk(task: Record, route: Record, work: float, surprise: float) -> float:
    variance = work**2 + COMMON_VARIANCE * route.wait**2
    variance += EACH_TASK_VARIANCE * route.wait * route.typical_work / route.workers
    spread = EDGE_SPREAD * np.sqrt(surprise * variance)
    if route.max_batch > 1:
        spread = BATCH_SPREAD * spread + BATCH_WAIT_SPREAD * route.wait
    return risk_of_miss(task, route.delay, spread)
