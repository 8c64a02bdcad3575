"""The reservation timeline that the rules `booking` and `least-work` keep for each edge, in order of time.

An edge's reservations are all of one sort. Steps are changes in the number of tasks that share the edge,
from `edge_state.level`. Sent tasks are played through its workers, and `level` is then their usual work.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.routes import delay_after
from edgepick_policy.model.time import rounded_up, service_time

MAX_RESERVATIONS = 128
MAX_SENT = MAX_RESERVATIONS - 2  # each adds a worker group, to the idle and the busy one
NO_DEVICE = 0
USUAL_WORK_RATE = 0.1  # the usual work is that of about the last 10 tasks

# A step in the number of tasks at an edge, or tasks sent to it.
RESERVATION = record(
    time=float,  # of the step, or of arrival
    amount=float,  # the step, or the tasks' work
    device_key=int,
    tasks=float,  # 0 for a step
    # Working space: when the tasks run, and a worker group, which has no tie to its row's reservation.
    starts=float,
    ends=float,
    workers=float,
    free_at=float,
)


@compiled
def remove_reservations(edge_state: Record, timeline: Array, first: int, count: int) -> None:
    if count:
        edge_state.reservation_count -= count
        for i in range(first, edge_state.reservation_count):
            timeline[i] = timeline[i + count]


@compiled
def place_after(edge_state: Record, timeline: Array, time: float) -> int:
    place = edge_state.reservation_count
    while place and timeline[place - 1].time > time:
        place -= 1
    return place


@compiled
def insert_reservation(
    edge_state: Record, timeline: Array, time: float, amount: float, device_key: int
) -> int:
    place = place_after(edge_state, timeline, time)
    for i in range(edge_state.reservation_count, place, -1):
        timeline[i] = timeline[i - 1]
    edge_state.reservation_count += 1
    reservation = timeline[place]
    reservation.time, reservation.amount, reservation.device_key, reservation.tasks = (
        time,
        amount,
        device_key,
        0.0,
    )
    return place


@compiled
def add_step(edge_state: Record, timeline: Array, time: float, amount: float, device_key: int) -> None:
    last = place_after(edge_state, timeline, time) - 1
    if last >= 0 and timeline[last].time == time and timeline[last].device_key == device_key:
        timeline[last].amount += amount
        return
    if edge_state.reservation_count == MAX_RESERVATIONS:
        closest = 0
        for i in range(1, MAX_RESERVATIONS - 1):
            if timeline[i + 1].time - timeline[i].time < timeline[closest + 1].time - timeline[closest].time:
                closest = i
        timeline[closest].amount += timeline[closest + 1].amount
        remove_reservations(edge_state, timeline, closest + 1, 1)
    insert_reservation(edge_state, timeline, time, amount, device_key)


@compiled
def turn_after_own_tasks(edge_state: Record, timeline: Array, route: Record, task: Record) -> float:
    """When the task can start: a device's tasks run one at a time, however many workers are idle."""
    if route.workers == 1:
        return route.arrival  # they slow it anyway, as steps
    turn = max(route.arrival, route.backlog)
    for i in range(edge_state.reservation_count):
        if timeline[i].device_key == task.device_key:
            turn = max(turn, timeline[i].time - task.now)
    return rounded_up(turn, task.slotted)


@compiled
def delay_by_steps(edge_state: Record, timeline: Array, route: Record, task: Record) -> float:
    if edge_state.reservation_count == 0 or timeline[0].tasks > 0:  # the second if the edge was FIFO before
        edge_state.reservation_count, edge_state.level = 0, 0.0
    past = 0
    while past < edge_state.reservation_count and timeline[past].time <= task.now:
        edge_state.level += timeline[past].amount
        past += 1
    remove_reservations(edge_state, timeline, 0, past)

    booked, time, left = edge_state.level, turn_after_own_tasks(edge_state, timeline, route, task), route.work
    for i in range(edge_state.reservation_count):
        step_at = timeline[i].time - task.now
        if step_at > time:
            crowding = max(1.0, (booked + 1) / route.workers)
            if service_time(left * crowding, task.slotted) <= step_at - time:
                left *= crowding
                break
            left -= (step_at - time) / crowding
            time = step_at
        booked += timeline[i].amount
    return delay_after(route, task, time - route.arrival + left)


@compiled
def book_steps(edge_state: Record, timeline: Array, route: Record, task: Record) -> None:
    starts = turn_after_own_tasks(edge_state, timeline, route, task)
    leaves = min(route.delay - route.return_delay, task.deadline)
    if leaves > starts:
        owner = task.device_key if route.workers > 1 else NO_DEVICE
        add_step(edge_state, timeline, task.now + starts, 1.0, NO_DEVICE)
        add_step(edge_state, timeline, task.now + (np.rint(leaves) if task.slotted else leaves), -1.0, owner)


@compiled
def add_worker_group(groups: Array, first: int, end: int, workers: float, free_at: float) -> int:
    """Its workers come free together. `groups[first:end]` stays sorted; returns its new end."""
    if workers <= 0:
        return end
    place = end
    while place > first and groups[place - 1].free_at > free_at:
        groups[place].workers, groups[place].free_at = groups[place - 1].workers, groups[place - 1].free_at
        place -= 1
    groups[place].workers, groups[place].free_at = workers, free_at
    return end + 1


@compiled
def take_workers(groups: Array, first: int, end: int, workers: float, time: float) -> tuple[int, float]:
    """Takes the soonest free. Returns the first group left, and their mean start, from `time` on."""
    wanted, starts = workers, time
    while wanted > 0 and first < end:
        group = groups[first]
        taken = min(wanted, group.workers)
        starts += max(0.0, group.free_at - time) * taken / workers
        wanted -= taken
        group.workers -= taken
        first += group.workers <= 0
    return first, starts


@compiled
def first_free_worker(
    edge_state: Record, timeline: Array, route: Record, task: Record, busy: float, busy_until: float
) -> float:
    """Plays the sent tasks that arrive no later than this one, and notes when each starts and ends."""
    first, end = 0, add_worker_group(timeline, 0, 0, route.workers - busy, -np.inf)
    end = add_worker_group(timeline, first, end, busy, busy_until)
    for i in range(place_after(edge_state, timeline, task.now + route.arrival)):
        sent = timeline[i]
        workers = min(sent.tasks, route.workers)
        first, sent.starts = take_workers(timeline, first, end, workers, sent.time)
        sent.ends = sent.starts + sent.amount / workers
        end = add_worker_group(timeline, first, end, workers, sent.ends)
    return timeline[first].free_at


@compiled
def forget_finished(edge_state: Record, timeline: Array, now: float) -> None:
    """Tasks that have arrived move up to their starts, or to now, and so keep their places in line."""
    kept = 0
    for i in range(edge_state.reservation_count):
        sent = timeline[i]
        if sent.time <= now:
            if sent.ends <= now:
                continue
            sent.time = min(sent.starts, now)
        if kept < i:
            timeline[kept] = sent
        kept += 1
    edge_state.reservation_count = kept


@compiled
def own_tasks_end(edge_state: Record, timeline: Array, route: Record, task: Record) -> float:
    """At an equally shared edge: the device's backlog, and then its tasks that are still on their way."""
    ends = task.now + route.backlog
    for i in range(place_after(edge_state, timeline, task.now), edge_state.reservation_count):
        if timeline[i].device_key == task.device_key:
            ends = max(ends, timeline[i].time) + timeline[i].amount / timeline[i].tasks
    return ends


@compiled
def delay_by_sent_work(
    edge_state: Record, timeline: Array, route: Record, task: Record, by_report: bool
) -> float:
    """The delay on the first worker to come free. A report stands for all that had arrived by then."""
    if (
        edge_state.reservation_count and timeline[0].tasks == 0
    ):  # steps, from when the edge was shared equally
        edge_state.reservation_count, edge_state.level = 0, 0.0
    if by_report and (route.has_queued or route.load_count > 0):
        remove_reservations(edge_state, timeline, 0, place_after(edge_state, timeline, route.reported_at))
        usual_work = (
            edge_state.level
            if not shares_workers(route.discipline) and edge_state.level > 0
            else route.work * route.batch_share
        )
        queued = route.queued if route.has_queued else route.load * usual_work
        busy = min(np.ceil(route.load), route.workers) if route.load > 0 else route.workers
        free_at = first_free_worker(
            edge_state, timeline, route, task, busy, route.reported_at + queued / busy
        )
    else:
        free_at = first_free_worker(edge_state, timeline, route, task, 0.0, 0.0)
        forget_finished(edge_state, timeline, task.now)
    if shares_workers(route.discipline):
        free_at = max(free_at, own_tasks_end(edge_state, timeline, route, task))
    wait = max(0.0, free_at - (task.now + route.arrival))
    return delay_after(
        route, task, rounded_up(wait, task.slotted and not shares_workers(route.discipline)) + route.work
    )


@compiled
def merge_sent(edge_state: Record, timeline: Array) -> None:
    """Makes one reservation of the two neighbours with the fewest tasks."""
    fewest = 0
    for i in range(1, edge_state.reservation_count - 1):
        if timeline[i].tasks + timeline[i + 1].tasks < timeline[fewest].tasks + timeline[fewest + 1].tasks:
            fewest = i
    kept, merged = timeline[fewest], timeline[fewest + 1]
    kept.tasks += merged.tasks
    kept.time += (merged.time - kept.time) * merged.tasks / kept.tasks
    kept.amount += merged.amount
    remove_reservations(edge_state, timeline, fewest + 1, 1)


@compiled
def book_work(edge_state: Record, timeline: Array, route: Record, task: Record) -> None:
    if route.arrival >= task.deadline:
        return
    if edge_state.reservation_count == MAX_SENT:
        merge_sent(edge_state, timeline)
    work = min(
        service_time(route.work * route.batch_share, task.slotted and not shares_workers(route.discipline)),
        task.deadline - route.arrival,
    )
    timeline[
        insert_reservation(edge_state, timeline, task.now + route.arrival, work, task.device_key)
    ].tasks = 1.0
    edge_state.level += (work - edge_state.level) * (USUAL_WORK_RATE if edge_state.level > 0 else 1.0)
