"""An edge's workers, with the tasks that are running on them or waiting for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from threading import Lock
from time import monotonic

from edgepick_client.concurrency.futures import wait, wait_async
from edgepick_client.edge.active_task import ActiveTask
from edgepick_client.edge.batch import Batch
from edgepick_client.edge.batching import Batching
from edgepick_client.edge.deadline_queue import DeadlineQueue
from edgepick_client.edge.occupancy import Occupancy
from edgepick_client.edge.run_time import RunTimes
from edgepick_client.errors import DeadlinePassed
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Timed, Value


class Workers:
    """Any number of threads and asyncio tasks may share them. Inside `admit`: `begin`, then `finish`.

    A worker holds one batch until all of it has ended. On a server that batches continuously, each task's
    place is filled as soon as it is free.
    """

    def __init__(self, count: int, max_batch: int = 1, batch_increment: float | None = None) -> None:
        self.knows_deadlines = False  # once any task has come with a context
        self.arrivals = 0
        self.batching = Batching(batch_increment)
        self._count, self._max_batch = count, max_batch
        self._queue = DeadlineQueue(count)
        self._batches: dict[Batch, None] = {}  # oldest first
        self._running: dict[ActiveTask, Batch] = {}
        self._occupancy = Occupancy()
        self._lock = Lock()

    @contextmanager
    def admit(self, context: TaskContext | None, run_times: RunTimes) -> Iterator[ActiveTask]:
        """However the task ends, it then gives up its worker or its place in the queue."""
        with self._lock:
            self.arrivals += 1
            self.knows_deadlines |= context is not None
            run_time = run_times.of(context.kind, context.split) if context else run_times.of(None)
            task = ActiveTask(context, run_time, monotonic())
            self._queue.add(task, task.arrived_at)
            self._start_next(task.arrived_at)
        try:
            yield task
        finally:
            with self._lock:
                self._leave(task, now := monotonic())
                self._start_next(now)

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
        with self._lock:
            now, batch = monotonic(), self._running[task]
            timed = self._timed(task, value, now)
            batch.note_finish(now)
            # A batch is one sample, or a single stray one would fill the estimate's window.
            task.ran(timed.run_seconds, is_sample=batch.running == 1 or self.batching.is_continuous)
            if self.batching.is_continuous:
                size, work = self._mean_size(task, now), task.work
                self.batching.note_time(task.run_time, size, (now - task.began_at) / work)
            elif self._max_batch > 1 and batch.finished == batch.size:
                size, work = batch.total_work / batch.longest_work, batch.longest_work
                self.batching.note_time(task.run_time, size, (now - batch.began_at) / work)
        return timed

    def so_far(self, task: ActiveTask) -> Timed[None]:
        """A running task's times, if it were to end now."""
        with self._lock:
            return self._timed(task, None, monotonic())

    def measure(self) -> tuple[int, float | None]:
        """The load, and the queued seconds if every task's kind has been timed and none is batched."""
        with self._lock:
            now, queued = monotonic(), 0.0
            tasks = [*self._running, *self._queue.in_time(now)]
        if self._max_batch > 1:
            return len(tasks), None
        for task in tasks:
            if (usual := task.usual_seconds) is None:
                return len(tasks), None
            ran = max(0.0, now - task.began_at)
            queued += abs(usual - ran)  # a task that is overdue is taken to need as long again
        return len(tasks), queued

    def _start_next(self, now: float) -> None:
        if self.batching.is_continuous:
            self._fill_places(now)
        else:
            self._fill_workers(now)

    def _fill_workers(self, now: float) -> None:
        for batch in self._open_batches(now):
            self._fill(batch, now)
        while len(self._batches) < self._count and (leader := self._queue.take(now)):
            increment = self.batching.increment_of(leader.run_time)
            leader, *others = self._queue.full_batch(leader, self._max_batch, increment, now) or [leader]
            self._fill(self._lead(leader, now), now, others)

    def _fill_places(self, now: float) -> None:
        """Tasks that start together still count as a batch, so that their ends can show otherwise."""
        while len(self._running) < self._count * self._max_batch and (task := self._queue.take(now)):
            if batch := next((each for each in self._open_batches(now) if each.can_take(task, now)), None):
                batch.add(task)
                self._start(task, batch, now)
            else:
                self._lead(task, now)

    def _open_batches(self, now: float) -> list[Batch]:
        if self._max_batch == 1:
            return []
        newest = takewhile(lambda batch: batch.is_open(now), reversed(self._batches))
        return [batch for batch in newest if batch.size < self._max_batch]

    def _lead(self, task: ActiveTask, now: float) -> Batch:
        batch = Batch(task, self.batching.increment_of(task.run_time), now)
        self._batches[batch] = None
        self._start(task, batch, now)
        return batch

    def _fill(self, batch: Batch, now: float, among: list[ActiveTask] | None = None) -> None:
        for task in self._queue.fill(batch, self._max_batch, now, among):
            self._start(task, batch, now)

    def _start(self, task: ActiveTask, batch: Batch, now: float) -> None:
        self._running[task] = batch
        self._occupancy.enter(task, now)
        task.turn.set_result(True)

    def _leave(self, task: ActiveTask, now: float) -> None:
        if (batch := self._running.pop(task, None)) is None:
            self._queue.remove(task)
            return
        self._occupancy.leave(task, now)
        batch.running -= 1
        if not batch.running:
            del self._batches[batch]
            self.batching.note_ends(batch)

    def _timed(self, task: ActiveTask, value: Value, now: float) -> Timed[Value]:
        """What other tasks added to its time on the worker counts as waiting."""
        batch, seconds = self._running[task], now - task.began_at
        if self.batching.is_continuous:
            alone = seconds / (1 + batch.increment * (self._mean_size(task, now) - 1))
        else:
            alone = seconds * batch.share_of(task)
        return Timed(value, alone, task.began_at - task.arrived_at + (seconds - alone))

    def _mean_size(self, task: ActiveTask, now: float) -> float:
        return max(1.0, self._occupancy.mean(task, now) / self._count)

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
