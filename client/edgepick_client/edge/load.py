"""An edge's load: the tasks that are running or waiting there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from time import monotonic

from edgepick_client.estimates.service_time import ServiceTime
from edgepick_client.values import Timed, Value


@dataclass(eq=False, slots=True)
class ActiveTask:
    service_time: ServiceTime  # of its handler
    arrived_at: float
    began_at: float | None = None

    def begin(self) -> None:
        self.began_at = monotonic()


class Load:
    """Any number of threads may share it."""

    def __init__(self) -> None:
        self._tasks: set[ActiveTask] = set()
        self._lock = Lock()

    @contextmanager
    def track(self, service_time: ServiceTime) -> Iterator[ActiveTask]:
        task = ActiveTask(service_time, monotonic())
        with self._lock:
            self._tasks.add(task)
        try:
            yield task
        finally:
            with self._lock:
                self._tasks.remove(task)

    def finish(self, task: ActiveTask, value: Value) -> Timed[Value]:
        """Times a task whose handler has returned, and learns from that."""
        assert task.began_at is not None
        timed = Timed(value, monotonic() - task.began_at, task.began_at - task.arrived_at)
        with self._lock:
            task.service_time.add(timed.run_seconds)
        return timed

    def measure(self) -> tuple[int, float | None]:
        """The count of tasks, and the queued seconds if every task's handler has been timed."""
        with self._lock:
            tasks = list(self._tasks)
        now, queued = monotonic(), 0.0
        for task in tasks:
            if (usual := task.service_time.seconds) is None:
                return len(tasks), None
            ran = now - (task.began_at or now)
            queued += abs(usual - ran)  # a task that is overdue is taken to need as long again
        return len(tasks), queued
