"""All of a task's path but the waiting, which the blocking and asyncio devices each do in their own way."""

from concurrent.futures import Future
from time import monotonic
from types import TracebackType
from typing import NoReturn, Self

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.fallback import fall_back
from edgepick_client.device.option import LOCAL
from edgepick_client.device.request import make_request
from edgepick_client.errors import DeadlinePassed, NoPlacement
from edgepick_client.transport.interface import Answer
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Decision, Fallback, Result, Task, Timed, Value

# The default wait for a decision leaves the fallback most of the deadline, and is enough to connect in.
_BUDGET_SHARE, _LONGEST_BUDGET_SECONDS = 0.1, 0.5
_REASONS: dict[int, str] = {
    number: name.removeprefix("REASON_").lower() for name, number in pb.Reason.items()
}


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
        self._due_at = self._called_at + task.deadline_seconds
        self.start_by = self._due_at if task.drop_late else None
        self._edge_error: Exception | None = None
        self._skipped = False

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
            asking = min(device._connection.round_trip_seconds, self.decide_by - now)
            request = make_request(
                device.site_id, device.device_id, self._task_id, self._task, self._options, waits, asking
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
        self._decision_id = "" if isinstance(response, str) else response.decision_id
        place, expected = self._choose(response, now)
        with device._lock:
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
            decision_id=self._decision_id,
            policy_version="" if isinstance(response, str) else response.policy_version,
            trial=self._option.trial,
            set_aside=not isinstance(response, str) and response.set_aside,
        )

    def context(self) -> TaskContext:
        """For the edge, as of now."""
        task, now = self._task, monotonic()
        left = self._due_at - max(now, self._placed_at + self._entry.uplink_wait_seconds)
        with self._device._lock:
            if edge := self._device._estimator.edges.get(self.decision.edge_id):
                left -= edge.link.seconds(
                    task.size_bits + task.result_bits
                )  # a trial's option understates it
        return TaskContext(
            0.0 if self.decision.set_aside else min(max(0.0, left), task.deadline_seconds),
            kind=task.kind,
            importance=task.importance,
            work=task.work,
            may_drop=task.drop_late,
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
        device, task, edge_id, now = self._device, self._task, self._option.edge_id, monotonic()
        self._skipped = isinstance(error, DeadlinePassed)
        with device._lock:
            if self._skipped:
                device._estimator.skipped(task, edge_id, now - self._placed_at, self._due_at - now, now)
            elif edge := device._estimator.edges.get(edge_id):
                edge.failed(now)
            if not (self._runs_locally and task.retry_locally):
                return False
            local = device._estimator.options(task, True, False, now)[LOCAL]
            ends_at = now + device._queues.waits(now).compute_seconds + local.run_seconds
            if self._skipped and ends_at > self._due_at:
                return False
            device._queues.remove(self._entry)
            self._option, self._entry = local, device._queues.add(task, local, 0.0, now)
        self._edge_error, self._skipped = error, False
        return True

    def begin_locally(self, has_permit: bool) -> None:
        self._entry.began_at = self._began_at = monotonic()
        if not has_permit or (self.start_by is not None and self._began_at >= self.start_by):
            self._skipped = True
            problem = f"a task of kind {self._task.kind!r} was still waiting at its deadline"
            raise DeadlinePassed(problem) from self._edge_error

    def local_returned(self, value: Value) -> Result[Value]:
        seconds = monotonic() - self._began_at
        with self._device._lock:
            self._device._estimator.ran_locally(self._task, self._option, seconds)
        return self._result(value, self._end(run=seconds))

    def _choose(self, response: pb.DecideResponse | Fallback, now: float) -> tuple[str, float]:
        """The place and its expected delay. Raises if the task is to run nowhere."""
        device, task = self._device, self._task
        if isinstance(response, str):
            with device._lock:
                waits, edges = device._queues.waits(now), device._estimator.edges
                choice = fall_back(task, self._options, waits, edges, device._random, now, self._due_at)
            if choice and task.drop_late and now + choice[1] > self._due_at:
                self._give_up(pb.REASON_TOO_LATE)
        elif response.placement == pb.PLACEMENT_DROP:
            self._give_up(response.reason)
        elif response.placement == pb.PLACEMENT_NONE:
            choice = None
        else:
            choice = response.edge_id, response.expected_delay_seconds
        if choice is None or choice[0] not in self._options:
            raise NoPlacement(f"a task of kind {task.kind!r} cannot run here, and no edge is in reach")
        return choice

    def _give_up(self, reason: int) -> NoReturn:
        if self._measured:
            with self._device._lock:
                self._device._estimator.gave_up(self._task)
            self._report(pb.Outcome(placement=pb.PLACEMENT_DROP, failed=True))
        name = _REASONS.get(reason, "unspecified")  # a later service may know more
        raise DeadlinePassed(f"a task of kind {self._task.kind!r} was given up: {name}", reason=name)

    def _result(self, value: Value, delay: float) -> Result[Value]:
        missed = delay > self._task.deadline_seconds
        if self._option.edge_id == LOCAL:
            return Result(value, self.decision, "local", delay, missed, self._edge_error)
        return Result(value, self.decision, "edge", delay, missed)

    def _end(self, *, failed: bool = False, run: float | None = None, network: float | None = None) -> float:
        """Reports the outcome, and gives the task's delay."""
        place = self._option.edge_id
        with self._device._lock:
            self._device._queues.remove(self._entry)
        outcome = pb.Outcome(
            placement=pb.PLACEMENT_LOCAL if place == LOCAL else pb.PLACEMENT_EDGE,
            edge_id=place,
            failed=failed,
            skipped=self._skipped,
            run_seconds=run,
            network_seconds=network,
        )
        return self._report(outcome)

    def _report(self, outcome: pb.Outcome) -> float:
        outcome.decision_id, outcome.task_id = self._decision_id, self._task_id
        outcome.device_id, outcome.deadline_seconds = self._device.device_id, self._task.deadline_seconds
        outcome.delay_seconds = delay = monotonic() - self._called_at
        self._device._connection.report(outcome)
        return delay
