"""What would happen if the task took a route: its own delay, and the harm to the tasks already booked."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.edge_model import NO_DEVICE, add_booking, copy_queue, run_until, set_deadline
from edgepick_policy.ledger.load_reports import report_age
from edgepick_policy.ledger.overrun import unbooked_backlog
from edgepick_policy.model.routes import delay_after
from edgepick_policy.model.time import FOREVER, in_time

WITHOUT, WITH = 0, 1
WASTE_PRICE = 1.5  # deadlines


@compiled
def is_sure_to_miss(route: Record, task: Record) -> bool:
    """Even with the edge to itself, once the device's own backlog is served."""
    backlog = 0.0 if route.fifo and route.workers > 1 else route.backlog
    return not in_time(
        delay_after(route, task, max(0.0, backlog - route.arrival) + route.work), task.deadline
    )


@compiled
def rough_cost(queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """Delay and harm in one pass, good enough to choose which routes get a forecast."""
    arrives = task.now + route.arrival
    if route.fifo:
        free_at, ahead = task.now + route.stranger_work / route.workers, route.strangers
        for i in range(queue.size):
            booking = bookings[i]
            if booking.arrives <= arrives:
                free_at = max(free_at, booking.arrives) + booking.count * booking.work / route.workers
                ahead += booking.count
        extra = max(0.0, free_at - arrives) if ahead >= route.workers else 0.0
    else:
        shared, met, load = route.strangers * route.work, route.strangers, route.strangers
        for i in range(queue.size):
            load += bookings[i].count
        crowding = max(1.0, (load + route.strangers) / 2 / route.workers)  # about half are there at a time
        for i in range(queue.size):
            booking = bookings[i]
            leaves = max(booking.arrives, task.now) + booking.work * crowding
            if leaves > arrives and booking.arrives < arrives + route.work * crowding:
                shared += booking.count * min(booking.work, route.work)
                met += booking.count
        extra = 2 * shared / met * max(0.0, met + 1 - route.workers) / route.workers if met > 0 else 0.0
    hopeless = FOREVER if is_sure_to_miss(route, task) else 0.0
    return max(delay_after(route, task, route.work) + extra + route.backlog / route.workers, hopeless)


@compiled
def add_strangers(queue: Record, bookings: Array, arrives: float, work: float, count: float) -> None:
    workers_held = min(max(count, 1.0), queue.workers)
    place = add_booking(queue, bookings, NO_DEVICE, arrives, work / workers_held)
    bookings[place].count = workers_held


@compiled
def add_unbooked(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    """Adds the work that the query shows and the ledger never booked."""
    lost_backlog = unbooked_backlog(account, queue, bookings, route, task)
    if not route.fifo:
        if lost_backlog > 0:
            place = add_booking(queue, bookings, task.device_key, task.now, lost_backlog)
            if not bookings[place].behind:  # then it was counted as a stranger
                queue.strangers = max(0.0, queue.strangers - 1)
        return
    held = min(max(route.strangers, 1.0), route.workers)
    left = max(route.stranger_work - held * report_age(route, task), lost_backlog)
    if left > 1e-6 * route.work:
        add_strangers(queue, bookings, -FOREVER, left, route.strangers)
    # Strangers keep coming, so their usual queue is there however long the upload takes.
    each = route.typical_work
    if route.has_queued and route.load > 0:
        each = min(each, route.queued / route.load)
    usual = route.mean_strangers * each - max(0.0, left - held * route.arrival)
    if route.has_queued:  # but they cannot have added more than this since the report
        usual = min(usual, held * (report_age(route, task) + route.arrival))
    if usual > 1e-6 * route.work:
        add_strangers(queue, bookings, task.now + route.arrival, usual, route.mean_strangers)


@compiled
def forecast(
    account: Record, queue: Record, bookings: Array, route: Record, task: Record, queues: Array, copies: Array
) -> None:
    arrives = task.now + route.arrival
    copy_queue(queue, bookings, queues, copies, WITHOUT)
    without = queues[WITHOUT]
    add_unbooked(account, without, copies[WITHOUT], route, task)
    run_until(without, copies[WITHOUT], arrives)
    route.company = 0.0
    for i in range(without.size):
        route.company += copies[WITHOUT, i].count

    copy_queue(without, copies[WITHOUT], queues, copies, WITH)
    with_task = queues[WITH]
    work = route.work * (1 + max(account.overrun, 0.0))  # no estimate is below what the query states
    place = add_booking(with_task, copies[WITH], task.device_key, arrives, work)
    set_deadline(copies[WITH, place], task.now, task.deadline, route.way_back)
    copies[WITH, place].watched = True
    route.harm, route.drops_caused = compare_runs(queues, copies)
    route.delay = min(max(with_task.watched_end - task.now, route.arrival), FOREVER) + route.way_back
    route.spare = max(0.0, -with_task.watched_left)
    route.waste = 0.0
    if not in_time(route.delay, task.deadline):
        # Late tasks can fill a busy edge until all are late. Then no single one does measurable harm, so
        # it is priced here: each typical task's worth of work that it takes makes another one miss.
        taken = max(0.0, work - max(0.0, with_task.watched_left)) / max(route.typical_work, 1e-300)
        route.waste = WASTE_PRICE * task.deadline * taken * min(1.0, route.utilisation) ** 2
        route.harm += route.waste


@compiled
def compare_runs(queues: Array, copies: Array) -> tuple[float, float]:
    """Runs both copies to their end. Returns the cost and the drops that the watched task adds to others."""
    without, with_task = queues[WITHOUT], queues[WITH]
    without.cost = without.drops = with_task.cost = with_task.drops = 0.0
    run_until(without, copies[WITHOUT], np.inf)
    run_until(with_task, copies[WITH], np.inf)
    return max(0.0, with_task.cost - without.cost), max(0.0, with_task.drops - without.drops)
