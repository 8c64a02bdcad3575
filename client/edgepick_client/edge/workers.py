"""An edge's workers, with the tasks that are running on them or waiting for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from time import monotonic

from edgepick_client.concurrency.futures import wait, wait_async
from edgepick_client.edge.active_task import ActiveTask
from edgepick_client.edge.deadline_queue import DeadlineQueue
from edgepick_client.edge.run_time import RunTimes
from edgepick_client.errors import DeadlinePassed
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Timed, Value


class Workers:
    """Any number of threads and asyncio tasks may share them. Inside `admit`: `begin`, then `finish`."""

    def __init__(self, count: int) -> None:
        self.knows_deadlines = False  # once any task has come with a context
        self.arrivals = 0
        self._count = count
        self._queue = DeadlineQueue(count)
        self._running: set[ActiveTask] = set()
        self._lock = Lock()

    @contextmanager
    def admit(self, context: TaskContext | None, run_times: RunTimes) -> Iterator[ActiveTask]:
        """However the task ends, it then gives up its worker or its place in the queue."""
        with self._lock:
            self.arrivals += 1
            self.knows_deadlines |= context is not None
            task = ActiveTask(context, run_times.of(context.kind if context else None), monotonic())
            self._queue.add(task, task.arrived_at)
            self._start_next(task.arrived_at)
        try:
            yield task
        finally:
            with self._lock:
                self._queue.remove(task)
                self._running.discard(task)
                self._start_next(monotonic())

    def begin(self, task: ActiveTask) -> None:
        """Waits for a worker. Raises DeadlinePassed if the task is skipped."""
        while not task.turn.done():
            wait(task.turn, self._skip_at(task))
        self._take_turn(task)

    async def begin_async(self, task: ActiveTask) -> None:
        while not task.turn.done():
            await wait_async(task.turn, self._skip_at(task))
        self._take_turn(task)

    def finish(self, task: ActiveTask, value: Value) -> Timed[Value]:
        """Times a task whose handler has returned, and learns from that."""
        timed = Timed(value, monotonic() - task.began_at, task.began_at - task.arrived_at)
        with self._lock:
            task.ran(timed.run_seconds)
        return timed

    def measure(self) -> tuple[int, float | None]:
        """The load, and the queued seconds if every task's kind has been timed."""
        with self._lock:
            now, queued = monotonic(), 0.0
            tasks = [*self._running, *self._queue.in_time(now)]
        for task in tasks:
            if (usual := task.usual_seconds) is None:
                return len(tasks), None
            ran = max(0.0, now - task.began_at)
            queued += abs(usual - ran)  # a task that is overdue is taken to need as long again
        return len(tasks), queued

    def _start_next(self, now: float) -> None:
        if len(self._running) < self._count and (task := self._queue.take(now)):
            self._running.add(task)
            task.turn.set_result(True)

    def _skip_at(self, task: ActiveTask) -> float | None:
        """Its device should hear of a skip at once, and not only when a worker comes free."""
        if not task.may_drop:
            return None
        with self._lock:
            self._queue.pass_over_if_late(task, monotonic())
            return task.due_at - task.seconds

    def _take_turn(self, task: ActiveTask) -> None:
        if not task.turn.result():
            raise DeadlinePassed("the edge skipped a task that would have ended late")
        task.began_at = monotonic()
