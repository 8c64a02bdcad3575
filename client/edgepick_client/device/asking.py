"""Sends a device's queries, with its waits as they stand. The caller holds the device's lock."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from time import monotonic

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.limits import MAX_AHEAD_SECONDS
from edgepick_client.concurrency.semaphore import Semaphore
from edgepick_client.device.connection import Connection
from edgepick_client.device.directory import Directory
from edgepick_client.device.queues import Queues
from edgepick_client.device.request import RequestWriter, describe
from edgepick_client.transport.interface import Answer
from edgepick_client.values import Fallback, Task

# The default wait for a decision leaves the fallback most of the deadline, and is enough to connect in.
_BUDGET_SHARE, _LONGEST_BUDGET_SECONDS = 0.1, 0.5


def budget_of(task: Task) -> float:
    return task.budget_seconds or min(_BUDGET_SHARE * task.deadline_seconds, _LONGEST_BUDGET_SECONDS)


@dataclass(slots=True)
class Query:
    task: Task
    ruled_out: tuple[str, ...]
    task_id: str
    deadline_seconds: float
    has_outcome: bool = True
    attempt: int = 0


class Asker:
    def __init__(
        self,
        connection: Connection,
        queues: Queues,
        directory: Directory,
        writer: Callable[[], RequestWriter],
    ) -> None:
        self.connection, self.writer = connection, writer
        self.turns = Semaphore(1)  # for the tasks that are waiting to take their answers, in order
        self._queues, self._directory = queues, directory

    def send(
        self,
        query: Query,
        now: float,
        budget_seconds: float,
        *,
        has_unanswered: bool,
        ahead_seconds: float = 0.0,
        is_awaited: bool = True,
    ) -> Future[Answer] | Fallback:
        """The answer to come within `budget_seconds`, or why it is not worth asking."""
        request = self.writer().write(query.task, query.ruled_out, self._directory.listings)
        request.task_id, request.attempt = query.task_id, query.attempt
        request.no_outcome, request.ahead_seconds = (
            not query.has_outcome,
            min(ahead_seconds, MAX_AHEAD_SECONDS),
        )
        request.task.deadline_seconds = query.deadline_seconds
        # Neither queue can take the task before the answer has come.
        asking = min(self.connection.round_trip_seconds, budget_seconds) if is_awaited else 0.0
        waits, device = self._queues.waits(now), request.device
        device.compute_wait_seconds = max(waits.compute_seconds, asking, ahead_seconds) - ahead_seconds
        device.uplink_wait_seconds = max(waits.uplink_seconds, asking, ahead_seconds) - ahead_seconds
        if has_unanswered:
            device.has_unanswered, device.local_workers = True, self._queues.local_workers
        answer = self.connection.ask(request, budget_seconds, now + budget_seconds)
        if (ahead_seconds or not is_awaited) and not isinstance(answer, str):  # or else its task times it
            answer.add_done_callback(partial(self._time_round_trip, now))
        return answer

    def release(self, query: Query, answer: Future[Answer]) -> None:
        """Frees what the service has booked for a task that did not come."""
        outcome = pb.Outcome(
            device_id=self.writer().device_id,
            task_id=query.task_id,
            placement=pb.PLACEMENT_DROP,
            delay_seconds=0,
            deadline_seconds=query.deadline_seconds,
            failed=True,
            invalid=True,
            released=True,
        )
        describe(query.task, outcome.task)
        self.connection.report_after(answer, outcome, urgent=True)

    def _time_round_trip(self, asked_at: float, answer: Future[Answer]) -> None:
        if isinstance(answer.result(), pb.DecideResponse):
            self.connection.note_round_trip(monotonic() - asked_at)
