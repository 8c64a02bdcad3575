"""Tasks of one kind and split that are given to a worker together. The caller holds the lock."""

from math import inf

from edgepick_client.edge.active_task import ActiveTask

_OPEN_SECONDS = 0.003  # a server waits about this long for a batch to fill, so a newcomer can still join
# Ends that are further apart than both of these, the first as a share of the time run, are separate.
_APART_SHARE, _APART_SECONDS = 0.2, 0.005


class Batch:
    """It takes its longest task's time, and `increment` of each other's."""

    def __init__(self, leader: ActiveTask, increment: float, now: float) -> None:
        self.leader, self.increment, self.began_at = leader, increment, now
        self.size = self.running = self.finished = 0
        self.separate_ends, self._same_end_until = 0, -inf
        self.longest_work = self.total_work = 0.0
        self._longest_seconds = self._total_seconds = 0.0  # as planned
        self._due_at = inf
        self.add(leader)

    def is_open(self, now: float) -> bool:
        return now - self.began_at <= _OPEN_SECONDS and self.running == self.size

    def can_take(self, task: ActiveTask, now: float) -> bool:
        """Not if that would make any of them late, unless all have been passed over."""
        if task.run_time is not self.leader.run_time or task.is_passed_over != self.leader.is_passed_over:
            return False
        seconds = self._time(max(self._longest_seconds, task.seconds), self._total_seconds + task.seconds)
        return task.is_passed_over or now + seconds <= min(self._due_at, task.due_at)

    def add(self, task: ActiveTask) -> None:
        self.size += 1
        self.running += 1
        self.longest_work = max(self.longest_work, task.work)
        self.total_work += task.work
        self._longest_seconds = max(self._longest_seconds, task.seconds)
        self._total_seconds += task.seconds
        self._due_at = min(self._due_at, task.due_at)

    def share_of(self, task: ActiveTask) -> float:
        """The task's time alone, over the batch's."""
        return task.work / self._time(self.longest_work, self.total_work)

    def note_finish(self, now: float) -> None:
        self.finished += 1
        if now > self._same_end_until:
            self.separate_ends += 1
            self._same_end_until = now + max(_APART_SHARE * (now - self.began_at), _APART_SECONDS)

    def _time(self, longest: float, total: float) -> float:
        return longest + self.increment * (total - longest)
