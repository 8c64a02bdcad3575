"""The books that the rules `booking` and `least-work` keep: for each edge, amounts marked on a time line."""

import numpy as np

from edgepick_policy.compiled import Array, Record, compiled
from edgepick_policy.routes import delay_after
from edgepick_policy.ticks import rounded_up, service_time


@compiled
def remove_marks(account: Record, marks: Array, first: int, count: int) -> None:
    if count:
        account.mark_count -= count
        for i in range(first, account.mark_count):
            marks[i] = marks[i + count]


@compiled
def add_mark(account: Record, marks: Array, time: float, amount: float) -> None:
    if account.mark_count == len(marks):
        closest = 0
        for i in range(1, len(marks) - 1):
            if marks[i + 1].time - marks[i].time < marks[closest + 1].time - marks[closest].time:
                closest = i
        marks[closest].amount += marks[closest + 1].amount
        remove_marks(account, marks, closest + 1, 1)
    place = account.mark_count
    while place and marks[place - 1].time > time:
        place -= 1
    if place and marks[place - 1].time == time:
        marks[place - 1].amount += amount
        return
    for i in range(account.mark_count, place, -1):
        marks[i] = marks[i - 1]
    marks[place].time = time
    marks[place].amount = amount
    account.mark_count += 1


@compiled
def delay_by_booked_tasks(account: Record, marks: Array, route: Record, task: Record) -> float:
    """Marks are steps in the number of tasks booked at the edge, from `account.level`."""
    past = 0
    while past < account.mark_count and marks[past].time <= task.now:
        account.level += marks[past].amount
        past += 1
    remove_marks(account, marks, 0, past)

    booked, time, left = account.level, route.arrival, route.work
    for i in range(account.mark_count):
        step_at = marks[i].time - task.now
        if step_at > time:
            if route.fifo:
                if booked < route.workers:
                    break
            else:
                crowding = max(1.0, (booked + 1) / route.workers)
                if service_time(left * crowding, task.slotted) <= step_at - time:
                    left *= crowding
                    break
                left -= (step_at - time) / crowding
            time = step_at
        booked += marks[i].amount
    return delay_after(route, task, time - route.arrival + left)


@compiled
def book_task(account: Record, marks: Array, route: Record, task: Record) -> None:
    leaves = min(route.delay - route.way_back, task.deadline)
    if leaves > route.arrival:
        add_mark(account, marks, task.now + route.arrival, 1.0)
        add_mark(account, marks, task.now + (np.rint(leaves) if task.slotted else leaves), -1.0)


@compiled
def delay_by_sent_work(account: Record, marks: Array, route: Record, task: Record) -> float:
    """Marks are work that reaches the edge after its report; `account.level` is when the rest runs out."""
    reports = route.has_queued or route.load_count > 0
    known_at = route.reported_at if reports else task.now
    past = 0
    while past < account.mark_count and marks[past].time <= known_at:
        account.level = max(account.level, marks[past].time) + marks[past].amount / route.workers
        past += 1
    remove_marks(account, marks, 0, past)
    if reports:
        account.level = (
            known_at + (route.queued if route.has_queued else route.load * route.work) / route.workers
        )

    arrives, free_at = task.now + route.arrival, account.level
    ahead = route.load if route.load > 0 or free_at <= known_at else route.workers
    for i in range(account.mark_count):
        if marks[i].time > arrives:
            break
        free_at = max(free_at, marks[i].time) + marks[i].amount / route.workers
        ahead += max(1.0, marks[i].amount / route.work)
    wait = max(0.0, free_at - arrives) if ahead >= route.workers else 0.0
    return delay_after(route, task, rounded_up(wait, task.slotted and route.fifo) + route.work)


@compiled
def book_work(account: Record, marks: Array, route: Record, task: Record) -> None:
    if route.arrival < task.deadline:
        work = service_time(route.work, task.slotted and route.fifo)
        add_mark(account, marks, task.now + route.arrival, min(work, task.deadline - route.arrival))
