"""A task that is waiting or running on an edge. The caller holds the lock."""

from concurrent.futures import Future
from math import inf

from edgepick_client.edge.run_time import RunTime
from edgepick_client.transport.task_context import TaskContext

_TRIAL_SHARE = 0.5  # of its time left: the most that a trial is taken to need


class ActiveTask:
    def __init__(self, context: TaskContext | None, run_time: RunTime, now: float) -> None:
        self.arrived_at, self.began_at = now, inf
        self.due_at = now + context.seconds_left if context else inf
        self.importance = context.importance if context else 1.0
        self.may_drop = context.may_drop if context else False
        self.is_passed_over = False
        self.turn: Future[bool] = Future()  # True once it has a worker, and False if it is skipped
        self.work = context.work if context else 1.0
        self.run_time = run_time
        self._is_trial = now < self.due_at < inf and run_time.take_trial()

    @property
    def usual_seconds(self) -> float | None:
        return self.run_time.seconds(self.work)

    @property
    def seconds(self) -> float:
        """The running time that the queue plans with. A kind that has not been timed is given its chance."""
        seconds = self.usual_seconds or 0.0
        return min(seconds, _TRIAL_SHARE * (self.due_at - self.arrived_at)) if self._is_trial else seconds

    def can_be_in_time(self, start: float) -> bool:
        return self.due_at > self.arrived_at and start + self.seconds <= self.due_at

    def pass_over(self) -> None:
        self.is_passed_over = True
        if self.due_at > self.arrived_at:  # or else the estimate had no part in it
            self.run_time.note_passed_over()
        if self.may_drop:
            self.turn.set_result(False)

    def ran(self, seconds: float, *, is_sample: bool) -> None:
        """`seconds` is its time alone."""
        if self._is_trial:
            bar = min(self.usual_seconds or 0.0, self.due_at - self.arrived_at)
            self.run_time.end_trial(was_too_high=seconds < bar)
        if is_sample or self._is_trial:
            self.run_time.add(seconds, self.work)
