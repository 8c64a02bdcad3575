"""What would happen if the task took a route: its own delay, and the harm to the tasks already booked."""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import add_booking, copy_queue, set_deadline
from edgepick_policy.ledger.disciplines.dispatch import add_unbooked, rough_wait
from edgepick_policy.ledger.edge_model import WITH, WITHOUT, compare_runs, run_until
from edgepick_policy.ledger.overrun import unbooked_backlog
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.routes import delay_after
from edgepick_policy.model.time import FOREVER

WASTE_PRICE = 1.5  # deadlines


@compiled
def is_sure_to_miss(route: Record, task: Record) -> bool:
    """Even with the edge to itself, once the device's own backlog is served."""
    backlog = route.backlog if shares_workers(route.discipline) or route.workers == 1 else 0.0
    return not in_time(
        delay_after(route, task, max(0.0, backlog - route.arrival) + route.work), task.deadline
    )


@compiled
def rough_cost(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """Delay and harm in one pass, good enough to choose which routes get a forecast."""
    extra = rough_wait(queue, bookings, route, task)
    hopeless = FOREVER if is_sure_to_miss(route, task) else 0.0
    return max(delay_after(route, task, route.work) + extra + route.backlog / route.workers, hopeless)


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
    route.concurrent_tasks = 0.0
    for i in range(without.length):
        route.concurrent_tasks += copies[WITHOUT, i].count

    copy_queue(without, copies[WITHOUT], queues, copies, WITH)
    with_task = queues[WITH]
    work = route.work * (1 + max(edge_state.overrun, 0.0))  # no estimate is below what the query states
    place = add_booking(with_task, copies[WITH], task.device_key, arrives, work)
    set_deadline(copies[WITH, place], task.now, task.deadline, route.return_delay)
    copies[WITH, place].watched = True
    harm, drops = compare_runs(queues, copies)
    route.harm, route.drops_caused = harm / task.importance, drops / task.importance
    route.delay = min(max(with_task.watched_end - task.now, route.arrival), FOREVER) + route.return_delay
    route.spare = max(0.0, -with_task.watched_left)
    route.waste = 0.0
    if not in_time(route.delay, task.deadline):
        # Late tasks can fill a busy edge until all are late. Then no single one does measurable harm, so
        # it is priced here: each typical task's worth of work that it takes makes another one miss.
        taken = max(0.0, work - max(0.0, with_task.watched_left)) / max(route.typical_work, 1e-300)
        route.waste = WASTE_PRICE * task.deadline * taken * min(1.0, route.utilisation) ** 2
        route.harm += route.waste
