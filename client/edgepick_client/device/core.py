"""All of a device but the waiting, which the blocking and asyncio devices each do in their own way."""

from collections.abc import Iterable
from concurrent.futures import Future
from itertools import count
from random import Random
from secrets import token_hex
from threading import Lock
from time import monotonic
from types import TracebackType
from typing import Self

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import MAX_EDGES, check_id, check_number
from edgepick_client.concurrency.semaphore import Semaphore
from edgepick_client.device.connection import Connection
from edgepick_client.device.estimator import Estimator
from edgepick_client.device.fallback import fall_back
from edgepick_client.device.option import LOCAL
from edgepick_client.device.queues import Queues
from edgepick_client.device.request import make_request
from edgepick_client.errors import DeadlinePassed, InvalidQuery, NoPlacement
from edgepick_client.transport import make_dialer
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.interface import Answer
from edgepick_client.values import Decision, Edge, Fallback, Result, Task, Timed, Value

# The default wait for a decision leaves the fallback most of the deadline, and is enough to connect in.
_BUDGET_SHARE, _LONGEST_BUDGET_SECONDS = 0.1, 0.5


class DeviceCore:
    """One device of a site. Making it starts to connect, and does not wait."""

    def __init__(
        self,
        target: str,
        device_id: str,
        edges: Iterable[str | Edge],
        *,
        site_id: str = "",
        credentials: Credentials | None = None,
        local_workers: int = 1,
    ) -> None:
        check_id("device_id", device_id, required=True)
        check_id("site_id", site_id)
        check_number("local_workers", local_workers, 1)
        self.site_id, self.device_id = site_id, device_id
        self._lock = Lock()  # over the estimator and the queues
        self._estimator = Estimator()
        self._queues = Queues(local_workers)
        self._workers = Semaphore(local_workers)
        # One query at a time, so that each task of a burst sees the waits that those before it caused.
        self._query_slot = Semaphore(1)
        self._random = Random()
        # The service takes a repeated task id for a retry, so a restarted device must not reuse any.
        self._task_ids = map(f"{token_hex(8)}-{{}}".format, count())
        self.set_edges(edges)
        self._connection = Connection(make_dialer(target, credentials, site_id), site_id)

    @property
    def lost_outcomes(self) -> int:
        """How many outcomes the service may never have got."""
        return self._connection.lost_outcomes

    def set_edges(self, edges: Iterable[str | Edge]) -> None:
        """Replaces the edges in reach. What was learned of those that stay is kept."""
        if isinstance(edges, str):
            raise InvalidQuery("edges: must be a list, not one string")
        listed = [Edge(edge) if isinstance(edge, str) else edge for edge in edges]
        if not len({edge.edge_id for edge in listed}) == len(listed) <= MAX_EDGES:
            raise InvalidQuery(f"edges: takes at most {MAX_EDGES}, with no id repeated")
        with self._lock:
            self._estimator.set_edges(listed)


class Job:
    """One task's path through a device: ask, settle, and then, inside `with`, run."""

    decision: Decision  # set by `settle`

    def __init__(self, device: DeviceCore, task: Task, *, runs_locally: bool, measured: bool) -> None:
        """A task that is not `measured` is run by the application, so nothing can be learned from it."""
        self._device, self._task = device, task
        self._runs_locally, self._measured = runs_locally, measured
        self._called_at = monotonic()
        budget = task.budget_seconds or min(_BUDGET_SHARE * task.deadline_seconds, _LONGEST_BUDGET_SECONDS)
        self._budget_seconds, self.decide_by = budget, self._called_at + budget
        self.start_by = self._called_at + task.deadline_seconds if task.drop_late else None
        self._edge_error: Exception | None = None

    def ask(self, has_permit: bool) -> Future[Answer] | None:
        """The answer to wait for, if any."""
        device, now = self._device, monotonic()
        with device._lock:
            self._task_id = next(device._task_ids)
            self._options = device._estimator.options(self._task, self._runs_locally, self._measured, now)
            waits = device._queues.waits(now)
        self._asked_at = now
        self._asked: Future[Answer] | Fallback = "slow"  # the answer to come, or why none was asked for
        if has_permit and now < self.decide_by:
            request = make_request(
                device.site_id, device.device_id, self._task_id, self._task, self._options, waits
            )
            self._asked = device._connection.ask(request, self._budget_seconds, self.decide_by)
        return None if isinstance(self._asked, str) else self._asked

    def settle(self, answer: Answer | None) -> None:
        """Takes the service's answer if it has come, and otherwise the fallback's."""
        device, task, now = self._device, self._task, monotonic()
        response = (
            self._asked
            if isinstance(self._asked, str)
            else device._connection.collect(answer, now - self._asked_at, self._budget_seconds)
        )
        with device._lock:
            if isinstance(response, str):
                waits = device._queues.waits(now)
                choice = fall_back(task, self._options, waits, device._estimator.edges, device._random, now)
            elif response.placement == pb.PLACEMENT_NONE:
                choice = None
            else:
                choice = response.edge_id, response.expected_delay_seconds
            if choice is None or choice[0] not in self._options:
                raise NoPlacement(f"a task of kind {task.kind!r} cannot run here, and no edge is in reach")
            place, expected = choice
            self._option = self._options[place]
            self._entry = device._queues.add(task, self._option, expected, now)
            if self._measured:
                device._estimator.placed(task, place)
            else:
                self._entry.expires_at = now + min(expected, task.deadline_seconds)
        self._placed_at = now
        self.decision = Decision(
            placement="local" if place == LOCAL else "edge",
            edge_id=place,
            expected_delay_seconds=expected,
            fallback=response if isinstance(response, str) else None,
            waited_seconds=now - self._called_at,
            task_id=self._task_id,
            decision_id="" if isinstance(response, str) else response.decision_id,
            policy_version="" if isinstance(response, str) else response.policy_version,
            trial=self._option.trial,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if error is not None:
            self._end(failed=True)

    def edge_returned(self, value: Value | Timed[Value]) -> Result[Value]:
        now, entry = monotonic(), self._entry
        timed = value if isinstance(value, Timed) else None
        at_edge = timed.run_seconds + timed.wait_seconds if timed else 0.0
        network = max(0.0, now - self._placed_at - at_edge)
        # The wait for earlier uploads was only a forecast, so this task keeps at least an equal share.
        network = max(network - entry.uplink_wait_seconds, network / (1 + entry.uploads_ahead))
        with self._device._lock:
            self._device._estimator.ran_on_edge(self._task, self._option, network + at_edge, timed, now)
        if isinstance(value, Timed):
            # The service sets a running time against the stated one, to correct its bookings for every
            # device. A trial's was made up, and would have it take the whole edge for slow.
            run = None if self._option.trial else value.run_seconds
            return self._result(value.value, self._end(run=run, network=network))
        return self._result(value, self._end())

    def edge_raised(self, error: Exception) -> bool:
        """Whether the task is now to run on the device."""
        device, now = self._device, monotonic()
        with device._lock:
            if edge := device._estimator.edges.get(self._option.edge_id):
                edge.failed(now)
            if not (self._runs_locally and self._task.retry_locally):
                return False
            device._queues.remove(self._entry)
            self._option = device._estimator.options(self._task, True, False, now)[LOCAL]
            self._entry = device._queues.add(self._task, self._option, 0.0, now)
        self._edge_error = error
        return True

    def begin_locally(self, has_permit: bool) -> None:
        self._entry.began_at = self._began_at = monotonic()
        if not has_permit or (self.start_by is not None and self._began_at >= self.start_by):
            problem = f"a task of kind {self._task.kind!r} was still waiting at its deadline"
            raise DeadlinePassed(problem) from self._edge_error

    def local_returned(self, value: Value) -> Result[Value]:
        seconds = monotonic() - self._began_at
        with self._device._lock:
            self._device._estimator.ran_locally(self._task, self._option, seconds)
        return self._result(value, self._end(run=seconds))

    def _result(self, value: Value, delay: float) -> Result[Value]:
        missed = delay > self._task.deadline_seconds
        if self._option.edge_id == LOCAL:
            return Result(value, self.decision, "local", delay, missed, self._edge_error)
        return Result(value, self.decision, "edge", delay, missed)

    def _end(self, *, failed: bool = False, run: float | None = None, network: float | None = None) -> float:
        """Reports the outcome, and gives the task's delay."""
        device, place, delay = self._device, self._option.edge_id, monotonic() - self._called_at
        with device._lock:
            device._queues.remove(self._entry)
        outcome = pb.Outcome(
            decision_id=self.decision.decision_id,
            device_id=device.device_id,
            task_id=self._task_id,
            placement=pb.PLACEMENT_LOCAL if place == LOCAL else pb.PLACEMENT_EDGE,
            edge_id=place,
            delay_seconds=delay,
            failed=failed,
            deadline_seconds=self._task.deadline_seconds,
            run_seconds=run,
            network_seconds=network,
        )
        device._connection.report(outcome)
        return delay
