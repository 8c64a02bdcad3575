"""Which waiting task goes next. It picks as the simulator's deadline edge does. The caller holds the lock."""

from bisect import insort
from collections import OrderedDict
from itertools import chain, count
from math import inf
from operator import attrgetter

from edgepick_client.edge.active_task import ActiveTask
from edgepick_client.edge.batch import Batch


class DeadlineQueue:
    """Earliest due first. A task with no deadline keeps its place: it waits only for earlier arrivals."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._serials = count()
        self._arrivals: dict[ActiveTask, int] = {}  # the serial of each task that has not been passed over
        self._by_due: list[ActiveTask] = []
        # Ordered sets, as these two can grow long, and a cancelled task leaves from anywhere.
        self._no_deadline: OrderedDict[ActiveTask, None] = OrderedDict()
        self._passed_over: OrderedDict[ActiveTask, None] = OrderedDict()

    def in_time(self, now: float) -> list[ActiveTask]:
        """The waiting tasks that a new one may have to wait for."""
        return [*self._no_deadline, *(task for task in self._by_due if task.can_be_in_time(now))]

    def add(self, task: ActiveTask, now: float) -> None:
        self._arrivals[task] = next(self._serials)
        if task.due_at == inf:
            self._no_deadline[task] = None
        else:
            insort(self._by_due, task, key=attrgetter("due_at"))
            self.pass_over_if_late(task, now)

    def remove(self, task: ActiveTask) -> None:
        if self._arrivals.pop(task, None) is None:
            self._passed_over.pop(task, None)
        elif task.due_at == inf:
            del self._no_deadline[task]
        else:
            self._by_due.remove(task)

    def pass_over_if_late(self, task: ActiveTask, now: float) -> bool:
        if is_late := task in self._arrivals and not task.can_be_in_time(now):
            self.remove(task)
            task.pass_over()
            if not task.may_drop:
                self._passed_over[task] = None
        return is_late

    def take(self, now: float) -> ActiveTask | None:
        """The task to start on a free worker."""
        oldest = next(iter(self._no_deadline), None)
        line = [t for t in self._by_due if oldest is None or self._arrivals[t] < self._arrivals[oldest]]
        if task := self._pick(line, now) or oldest or next(iter(self._passed_over), None):
            self.remove(task)
        return task

    def full_batch(
        self, leader: ActiveTask, max_batch: int, increment: float, now: float
    ) -> list[ActiveTask]:
        """Tasks of the leader's kind that have time for a full batch, if they make one. It takes the first.

        In a backlog the task that is due first has time only for a small batch, and those grow the backlog.
        """
        if max_batch == 1 or leader.is_passed_over:
            return []
        stretch = 1 + increment * (max_batch - 1)
        kin = (t for t in self._by_due if t.run_time is leader.run_time and t.importance >= leader.importance)
        roomy = [task for task in (leader, *kin) if now + stretch * task.seconds <= task.due_at]
        if len(roomy) < max_batch:
            return []
        if roomy[0] is not leader:
            self.remove(roomy[0])
            self.add(leader, now)
        return roomy

    def fill(
        self, batch: Batch, max_batch: int, now: float, among: list[ActiveTask] | None = None
    ) -> list[ActiveTask]:
        """Moves to the batch the waiting tasks that it can take, earliest due first."""
        joined = []
        line = among or (
            self._passed_over if batch.leader.is_passed_over else chain(self._by_due, self._no_deadline)
        )
        for task in line:
            if batch.size >= max_batch:
                break
            if batch.can_take(task, now):
                batch.add(task)
                joined.append(task)
        for task in joined:
            self.remove(task)
        return joined

    def _pick(self, line: list[ActiveTask], now: float) -> ActiveTask | None:
        yielded = 0.0  # the highest importance that has given way
        for position, task in enumerate(line):
            if self.pass_over_if_late(task, now) or task.importance <= yielded:
                continue
            if not self._makes_a_more_important_task_late(task, line[position + 1 :], now):
                return task
            yielded = task.importance
        return None

    def _makes_a_more_important_task_late(self, task: ActiveTask, rest: list[ActiveTask], now: float) -> bool:
        """If it went first, and those then followed in the order that they are due."""
        wait = task.seconds
        for other in rest:
            if other.importance > task.importance and other.can_be_in_time(now):
                if not other.can_be_in_time(now + wait):
                    return True
                wait += other.seconds / self._workers
        return False
