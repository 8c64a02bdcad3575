"""The books that the rules `booking` and `least-work` keep: for each edge, marks in order of time.

An edge's marks are all of one sort. Steps are changes in the number of tasks that share the edge, from
`account.level`. Sent tasks are played through its workers, and `account.level` is then their usual work.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.routes import delay_after
from edgepick_policy.model.time import rounded_up, service_time
from edgepick_policy.records import MAX_MARKS

MAX_SENT = MAX_MARKS - 2  # each adds a crew, to the idle and the busy one
NO_DEVICE = 0


@compiled
def remove_marks(account: Record, marks: Array, first: int, count: int) -> None:
    if count:
        account.mark_count -= count
        for i in range(first, account.mark_count):
            marks[i] = marks[i + count]


@compiled
def place_after(account: Record, marks: Array, time: float) -> int:
    place = account.mark_count
    while place and marks[place - 1].time > time:
        place -= 1
    return place


@compiled
def insert_mark(account: Record, marks: Array, time: float, amount: float, device_key: int) -> int:
    place = place_after(account, marks, time)
    for i in range(account.mark_count, place, -1):
        marks[i] = marks[i - 1]
    account.mark_count += 1
    mark = marks[place]
    mark.time, mark.amount, mark.device_key, mark.tasks = time, amount, device_key, 0.0
    return place


@compiled
def add_step(account: Record, marks: Array, time: float, amount: float, device_key: int) -> None:
    last = place_after(account, marks, time) - 1
    if last >= 0 and marks[last].time == time and marks[last].device_key == device_key:
        marks[last].amount += amount
        return
    if account.mark_count == MAX_MARKS:
        closest = 0
        for i in range(1, MAX_MARKS - 1):
            if marks[i + 1].time - marks[i].time < marks[closest + 1].time - marks[closest].time:
                closest = i
        marks[closest].amount += marks[closest + 1].amount
        remove_marks(account, marks, closest + 1, 1)
    insert_mark(account, marks, time, amount, device_key)


@compiled
def turn_after_own_tasks(account: Record, marks: Array, route: Record, task: Record) -> float:
    """When the task can start: a device's tasks run one at a time, however many workers are idle."""
    if route.workers == 1:
        return route.arrival  # they slow it anyway, as steps
    turn = max(route.arrival, route.backlog)
    for i in range(account.mark_count):
        if marks[i].device_key == task.device_key:
            turn = max(turn, marks[i].time - task.now)
    return rounded_up(turn, task.slotted)


@compiled
def delay_by_steps(account: Record, marks: Array, route: Record, task: Record) -> float:
    if account.mark_count == 0 or marks[0].tasks > 0:  # the second if the edge was FIFO before
        account.mark_count, account.level = 0, 0.0
    past = 0
    while past < account.mark_count and marks[past].time <= task.now:
        account.level += marks[past].amount
        past += 1
    remove_marks(account, marks, 0, past)

    booked, time, left = account.level, turn_after_own_tasks(account, marks, route, task), route.work
    for i in range(account.mark_count):
        step_at = marks[i].time - task.now
        if step_at > time:
            crowding = max(1.0, (booked + 1) / route.workers)
            if service_time(left * crowding, task.slotted) <= step_at - time:
                left *= crowding
                break
            left -= (step_at - time) / crowding
            time = step_at
        booked += marks[i].amount
    return delay_after(route, task, time - route.arrival + left)


@compiled
def book_steps(account: Record, marks: Array, route: Record, task: Record) -> None:
    starts = turn_after_own_tasks(account, marks, route, task)
    leaves = min(route.delay - route.way_back, task.deadline)
    if leaves > starts:
        owner = task.device_key if route.workers > 1 else NO_DEVICE
        add_step(account, marks, task.now + starts, 1.0, NO_DEVICE)
        add_step(account, marks, task.now + (np.rint(leaves) if task.slotted else leaves), -1.0, owner)


@compiled
def add_crew(crews: Array, first: int, end: int, workers: float, free_at: float) -> int:
    """A crew is workers that come free together. `crews[first:end]` stays sorted; returns its new end."""
    if workers <= 0:
        return end
    place = end
    while place > first and crews[place - 1].free_at > free_at:
        crews[place].workers, crews[place].free_at = crews[place - 1].workers, crews[place - 1].free_at
        place -= 1
    crews[place].workers, crews[place].free_at = workers, free_at
    return end + 1


@compiled
def take_workers(crews: Array, first: int, end: int, workers: float, time: float) -> tuple[int, float]:
    """Takes the soonest free. Returns the first crew left, and their mean start, from `time` on."""
    wanted, starts = workers, time
    while wanted > 0 and first < end:
        crew = crews[first]
        taken = min(wanted, crew.workers)
        starts += max(0.0, crew.free_at - time) * taken / workers
        wanted -= taken
        crew.workers -= taken
        first += crew.workers <= 0
    return first, starts


@compiled
def first_free_worker(
    account: Record, marks: Array, route: Record, task: Record, busy: float, busy_until: float
) -> float:
    """Plays the sent tasks that arrive no later than this one, and notes when each starts and ends."""
    first, end = 0, add_crew(marks, 0, 0, route.workers - busy, -np.inf)
    end = add_crew(marks, first, end, busy, busy_until)
    for i in range(place_after(account, marks, task.now + route.arrival)):
        sent = marks[i]
        workers = min(sent.tasks, route.workers)
        first, sent.starts = take_workers(marks, first, end, workers, sent.time)
        sent.ends = sent.starts + sent.amount / workers
        end = add_crew(marks, first, end, workers, sent.ends)
    return marks[first].free_at


@compiled
def forget_finished(account: Record, marks: Array, now: float) -> None:
    """Tasks that have arrived move up to their starts, or to now, and so keep their places in line."""
    kept = 0
    for i in range(account.mark_count):
        sent = marks[i]
        if sent.time <= now:
            if sent.ends <= now:
                continue
            sent.time = min(sent.starts, now)
        if kept < i:
            marks[kept] = sent
        kept += 1
    account.mark_count = kept


@compiled
def own_tasks_end(account: Record, marks: Array, route: Record, task: Record) -> float:
    """At an equally shared edge: the device's backlog, and then its tasks that are still on their way."""
    ends = task.now + route.backlog
    for i in range(place_after(account, marks, task.now), account.mark_count):
        if marks[i].device_key == task.device_key:
            ends = max(ends, marks[i].time) + marks[i].amount / marks[i].tasks
    return ends


@compiled
def delay_by_sent_work(account: Record, marks: Array, route: Record, task: Record, by_report: bool) -> float:
    """The delay on the first worker to come free. A report stands for all that had arrived by then."""
    if account.mark_count and marks[0].tasks == 0:  # steps, from when the edge was shared equally
        account.mark_count, account.level = 0, 0.0
    if by_report and (route.has_queued or route.load_count > 0):
        remove_marks(account, marks, 0, place_after(account, marks, route.reported_at))
        usual_work = account.level if route.fifo and account.level > 0 else route.work
        queued = route.queued if route.has_queued else route.load * usual_work
        busy = min(np.ceil(route.load), route.workers) if route.load > 0 else route.workers
        free_at = first_free_worker(account, marks, route, task, busy, route.reported_at + queued / busy)
    else:
        free_at = first_free_worker(account, marks, route, task, 0.0, 0.0)
        forget_finished(account, marks, task.now)
    if not route.fifo:
        free_at = max(free_at, own_tasks_end(account, marks, route, task))
    wait = max(0.0, free_at - (task.now + route.arrival))
    return delay_after(route, task, rounded_up(wait, task.slotted and route.fifo) + route.work)


@compiled
def merge_sent(account: Record, marks: Array) -> None:
    """Makes one mark of the two neighbours with the fewest tasks."""
    fewest = 0
    for i in range(1, account.mark_count - 1):
        if marks[i].tasks + marks[i + 1].tasks < marks[fewest].tasks + marks[fewest + 1].tasks:
            fewest = i
    kept, merged = marks[fewest], marks[fewest + 1]
    kept.tasks += merged.tasks
    kept.time += (merged.time - kept.time) * merged.tasks / kept.tasks
    kept.amount += merged.amount
    remove_marks(account, marks, fewest + 1, 1)


@compiled
def book_work(account: Record, marks: Array, route: Record, task: Record) -> None:
    if route.arrival >= task.deadline:
        return
    if account.mark_count == MAX_SENT:
        merge_sent(account, marks)
    work = min(service_time(route.work, task.slotted and route.fifo), task.deadline - route.arrival)
    marks[insert_mark(account, marks, task.now + route.arrival, work, task.device_key)].tasks = 1.0
    account.level += (work - account.level) * (0.1 if account.level > 0 else 1.0)
