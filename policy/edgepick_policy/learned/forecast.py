"""What would happen if the task took a route: its own delay, and its harm to other tasks."""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.learned.batching import growth_of_batches, price_of_mixing
from edgepick_policy.learned.prices import fair_price, price_of_time, waste_of_late_task
from edgepick_policy.learned.risk import edge_risk
from edgepick_policy.ledger.bookings import add_booking, copy_queue, set_deadline
from edgepick_policy.ledger.disciplines.dispatch import add_unbooked, rough_wait
from edgepick_policy.ledger.edge_model import WITH, WITHOUT, compare_runs, run_until
from edgepick_policy.ledger.overrun import unbooked_backlog
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.routes import delay_after, idle_delay
from edgepick_policy.model.time import FOREVER

LOST_RISK = 0.9  # past this chance of a miss, an option is not worth trying for the task's own sake


@compiled
def is_sure_to_miss(route: Record, task: Record) -> bool:
    """Even with the edge to itself, once the device's own backlog is served."""
    backlog = route.backlog if shares_workers(route.discipline) or route.workers == 1 else 0.0
    return not in_time(
        delay_after(route, task, max(0.0, backlog - route.arrival) + route.work), task.deadline
    )


@compiled
def is_backed_up(route: Record, task: Record) -> bool:
    """Whether the forecast has the task late, and mostly for waiting."""
    return (
        not in_time(route.delay, task.deadline) and route.wait > task.deadline / 2 and route.risk > LOST_RISK
    )


@compiled
def rough_cost(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """Delay and harm in one pass, good enough to choose which routes get a forecast."""
    extra = rough_wait(queue, bookings, route, task)
    hopeless = FOREVER if is_sure_to_miss(route, task) else 0.0
    return max(idle_delay(route, task) + extra + route.backlog / route.workers, hopeless)


@compiled
def forecast(
    edge_state: Record,
    queue: Record,
    bookings: Array,
    route: Record,
    task: Record,
    queues: Array,
    copies: Array,
) -> None:
    arrives = task.now + route.arrival
    copy_queue(queue, bookings, queues, copies, WITHOUT)
    without = queues[WITHOUT]
    lost_backlog = unbooked_backlog(edge_state, without, copies[WITHOUT], route, task)
    add_unbooked(without, copies[WITHOUT], route, task, lost_backlog)
    run_until(without, copies[WITHOUT], arrives)
    route.concurrent_tasks = route.work_ahead = 0.0
    for i in range(without.length):
        route.concurrent_tasks += copies[WITHOUT, i].count
        route.work_ahead += copies[WITHOUT, i].count * copies[WITHOUT, i].work * route.batch_share

    copy_queue(without, copies[WITHOUT], queues, copies, WITH)
    with_task = queues[WITH]
    work = route.work * (1 + max(edge_state.overrun, 0.0))  # no estimate is below what the query states
    place = add_booking(with_task, copies[WITH], task.device_key, arrives, work)
    set_deadline(copies[WITH, place], task, route.return_delay)
    copies[WITH, place].watched = True
    harm, drops = compare_runs(queues, copies)
    route.harm, route.drops_caused = harm / task.importance, drops / task.importance
    route.delay = min(max(with_task.watched_end - task.now, route.arrival), FOREVER) + route.return_delay
    if route.max_batch > 1:
        route.delay += growth_of_batches(route, max(0.0, route.delay - delay_after(route, task, work)))
    route.spare = max(0.0, -with_task.watched_left)
    route.wait = max(0.0, route.delay - delay_after(route, task, work))
    route.risk = edge_risk(task, route, work, edge_state.usual_surprise)
    if task.priced:
        # A booking that it pushes out is counted as harm, and leaves its time to later tasks.
        freed = min(max(with_task.work_undone - without.work_undone, 0.0), route.work)
        price = price_of_time(edge_state.demand, route, task) * (route.work - freed) * route.batch_share
        route.price = fair_price(price, edge_state.demand, task) if route.risk < 1 else price
    else:
        route.price = waste_of_late_task(route, task, max(0.0, work - max(0.0, with_task.watched_left)))
    if route.max_batch > 1:
        route.price += price_of_mixing(edge_state, route, task)
    route.harm += route.price + route.air_harm + route.device_harm
