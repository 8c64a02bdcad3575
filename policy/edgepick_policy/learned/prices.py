"""The price of an edge's time: what the tasks that are still to come would have gained from it.

The forecast counts the harm to tasks that are already booked, and the price covers the rest. It starts from
what recent tasks gained for each second of the edge's time, and rises with the edge's demand, use and queue.
A task that gains less than that is better given up, so the large and unimportant ones go first.

The constants here were fitted on the training fleets, by a random search for the least cost and misses.
"""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.learned.risk import cost_of_miss
from edgepick_policy.ledger.demand import offered_load, usual_deadline, usual_slack
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.routes import idle_delay

WASTE_PRICE = 1.5  # deadlines
DEAD_EDGE_LEVEL, DEAD_EDGE_WAIT = 1.7, 0.42  # see price_of_time; the wait is in usual deadlines
FAIRNESS_GAIN = 50.0  # five more tasks ahead of its equals, a device pays the whole cost of a miss
MUCH_TURNED_AWAY = 0.15  # as a share of the tasks that an edge could have finished in time


class Tariff(NamedTuple):
    level: float
    full_load: float  # the offered load past which the price rises no further
    load_power: float
    recent_power: float  # these two are of the edge's utilisation: time that would go unused is worth nothing
    lasting_power: float
    by_wait: float  # these three make up the backlog that the task would leave behind
    by_own_work: float
    by_work_ahead: float
    backlog_power: float


# A long queue shuts urgent tasks out, unless the edge lets them pass. Then it matters only when it is full.
IN_ORDER_OF_ARRIVAL = Tariff(
    level=0.58,
    full_load=1.4,
    load_power=2.2,
    recent_power=0.97,
    lasting_power=2.0,
    by_wait=0.89,
    by_own_work=0.41,
    by_work_ahead=0.26,
    backlog_power=1.6,
)
BY_DEADLINE = Tariff(
    level=0.72,
    full_load=0.4,
    load_power=0.7,
    recent_power=0.46,
    lasting_power=8.3,
    by_wait=2.6,
    by_own_work=0.51,
    by_work_ahead=1.3,
    backlog_power=0.28,
)
IN_BATCHES = IN_ORDER_OF_ARRIVAL._replace(
    recent_power=0.5, lasting_power=1.0, by_wait=0.45, by_own_work=0.8, by_work_ahead=0.5
)
IN_THE_AIR = IN_ORDER_OF_ARRIVAL._replace(load_power=1.1, lasting_power=4.0, by_wait=1.8, by_work_ahead=0.0)


@compiled
def appraise(task: Record, routes: Array) -> None:
    """What the task stands to gain from the edges, and how much of their time it needs."""
    speed, soonest, cheapest = 0.0, np.inf, np.inf
    for route in routes[: task.route_count]:
        delay = idle_delay(route, task)
        if in_time(delay, task.deadline) and route.work > 0:
            speed, soonest = speed + route.workers / (route.work * route.batch_share), min(soonest, delay)
            cheapest = min(cheapest, delay + route.surcharge)
    task.site_time, task.slack = 1 / speed if speed else 0.0, task.deadline - soonest
    local_cost = cost_of_miss(task)
    if in_time(task.local_delay, task.deadline):
        local_cost = min(local_cost, task.local_delay + task.local_surcharge)
    task.log_importance, task.log_deadline = np.log(task.importance), np.log(task.deadline)
    task.gain = max(0.0, local_cost - cheapest) if task.site_time > 0 else 0.0


@compiled
def scarcity(tariff: Tariff, demand: Record, route: Record) -> float:
    backlog = tariff.by_wait * route.wait
    backlog += (
        tariff.by_own_work * route.work * route.batch_share + tariff.by_work_ahead * route.work_ahead
    ) / route.workers
    patience = np.sqrt(usual_slack(demand) * usual_deadline(demand))
    return (
        tariff.level
        * min(offered_load(demand) / tariff.full_load, 1.0) ** tariff.load_power
        * min(route.utilisation, 1.0) ** tariff.recent_power
        * min(route.lasting_utilisation, 1.0) ** tariff.lasting_power
        * (1 + backlog / patience) ** tariff.backlog_power
    )


@compiled
def price_of_time(demand: Record, route: Record, task: Record) -> float:
    """For each tick of one worker, in the task's own cost: so divided by its importance."""
    if not demand.time > 0:
        return 0.0
    price = demand.gain / demand.time / route.workers / task.importance
    if route.max_batch > 1:
        return price * scarcity(IN_BATCHES, demand, route)
    if route.discipline == Discipline.DEADLINE:
        return price * scarcity(BY_DEADLINE, demand, route)
    if not in_time(route.delay, task.deadline):
        # An edge whose queue is too long for any task has nothing left to lose. So the late tasks that must
        # run somewhere gather on one edge, and leave the others to those that can be in time.
        price *= DEAD_EDGE_LEVEL / (1 + (route.wait / usual_deadline(demand) / DEAD_EDGE_WAIT) ** 3)
    return price * scarcity(IN_ORDER_OF_ARRIVAL, demand, route)


@compiled
def price_of_air(demand: Record, air: Record, task: Record) -> float:
    """For each tick of the air's time."""
    if not demand.time > 0:
        return 0.0
    return demand.gain / demand.time / task.importance * scarcity(IN_THE_AIR, demand, air)


@compiled
def fair_price(price: float, demand: Record, task: Record) -> float:
    """A task served worse than its equals pays down to half, and one served better makes way for them.

    It makes way only at an edge that has had to turn tasks away, as elsewhere nobody would gain by it.
    """
    if task.deficit >= 0:
        return price / (1 + min(FAIRNESS_GAIN * task.deficit, 1.0))
    is_sought_after = min(demand.turned_away / MUCH_TURNED_AWAY, 1.0) ** 2
    return price - FAIRNESS_GAIN * task.deficit * is_sought_after * cost_of_miss(task)


@compiled
def waste_of_late_task(route: Record, task: Record, work_taken: float) -> float:
    """Where tasks are stopped when due and cannot be given up, late ones can fill an edge until all are late.

    Then no single one does measurable harm, so each typical task's worth of work counts as another's miss.
    """
    if in_time(route.delay, task.deadline):
        return 0.0
    tasks = work_taken / max(route.typical_work, 1e-300)
    return WASTE_PRICE * task.deadline * tasks * min(1.0, route.utilisation) ** 2
