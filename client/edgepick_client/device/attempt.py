"""One attempt at a task: its query, its place, and its outcome. It never waits."""

from __future__ import annotations

import os
from concurrent.futures import Future
from dataclasses import replace
from math import inf
from time import monotonic
from typing import NoReturn

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import SMALLEST
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.fallback import choose, list_options
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.device.queues import Entry
from edgepick_client.device.request import add_split, describe
from edgepick_client.errors import DeadlinePassed, EdgepickError, InvalidTask, NoPlacement
from edgepick_client.transport.interface import Answer
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Decision, Fallback, Split, Task, Timed

# The default wait for a decision leaves the fallback most of the deadline, and is enough to connect in.
_BUDGET_SHARE, _LONGEST_BUDGET_SECONDS = 0.1, 0.5
# The service hears at once of a time that is this many times its forecast, or as far below it,
_SURPRISING_RATIO = 1.5
_NEGLIGIBLE_SHARE = 0.02  # unless the difference is under this share of the deadline
# A task is overdue after this many times its expected delay, or this share of its deadline: a time-out that
# equals the deadline starts a little before the SDK's clock does.
_OVERDUE_RATIO, _OVERDUE_SHARE = 2.0, 0.9
_TELLING_SHARE = 0.05  # the time of a smaller part is mostly overhead, and says little of the whole
_REASONS: dict[int, str] = {
    number: name.removeprefix("REASON_").lower() for name, number in pb.Reason.items()
}


class Attempt:
    """Ask, settle, run, and then report through `returned`, `raised` or `never_ran`."""

    _entry: Entry  # once it is placed

    def __init__(
        self, device: DeviceCore, task: Task, ruled_out: tuple[str, ...], first: Attempt | None, number: int
    ) -> None:
        """`ruled_out` holds the places that cannot run the task or have failed. `number` counts from 0."""
        if device._process_id != os.getpid():  # it has lost its threads, and would repeat the parent's ids
            raise EdgepickError("this device was made before a fork: make one in each process")
        self._device, self._task, self._ruled_out, self.number = device, task, ruled_out, number
        self.began_at = now = monotonic()
        self._budget_seconds = task.budget_seconds or min(
            _BUDGET_SHARE * task.deadline_seconds, _LONGEST_BUDGET_SECONDS
        )
        self.decide_by = now + self._budget_seconds
        if first is None:
            self._task_id: str = next(device._task_ids)
            self._earlier_seconds, self._deadline_seconds = 0.0, task.deadline_seconds
        else:
            self._task_id, self._earlier_seconds = first._task_id, now - first.began_at
            self._deadline_seconds = max(task.deadline_seconds - self._earlier_seconds, SMALLEST)
        self.due_at = now + self._deadline_seconds
        self.decision: Decision | None = None
        self.is_placed, self.edge_id = False, LOCAL
        self.split: Split | None = None
        self.running_on = LOCAL  # a task that is cut stays on the device until `send`
        self._edge_part, self._first_seconds = task, 0.0
        self._decision_id = ""
        self._has_outcome = True
        self._asked: Future[Answer] | Fallback = "slow"  # the answer to come, or why none was asked for

    @classmethod
    def for_decision(cls, device: DeviceCore, task: Task, runs_locally: bool) -> Attempt:
        """For a task that the application runs by itself, whose end the SDK will not see."""
        attempt = cls(device, task, () if runs_locally else (LOCAL,), None, 0)
        attempt._has_outcome = False
        return attempt

    def ask(self, has_permit: bool) -> Future[Answer] | None:
        """The answer to wait for, if any."""
        device, task = self._device, self._task
        self._asked_at = now = monotonic()
        if not has_permit or now >= self.decide_by:
            return None
        with device._lock:
            waits = device._queues.waits(now)
        request = device._writer.write(task, self._ruled_out, device._directory.listings)
        request.task_id, request.attempt, request.no_outcome = (
            self._task_id,
            self.number,
            not self._has_outcome,
        )
        request.task.deadline_seconds = self._deadline_seconds
        # Neither queue can take the task before the answer has come.
        asking, queues = min(device._connection.round_trip_seconds, self.decide_by - now), request.device
        queues.compute_wait_seconds = max(waits.compute_seconds, asking)
        queues.uplink_wait_seconds = max(waits.uplink_seconds, asking)
        self._asked = device._connection.ask(request, self._budget_seconds, self.decide_by)
        return None if isinstance(self._asked, str) else self._asked

    def settle(self, answer: Answer | None) -> Decision:
        """Takes the service's answer if it has come, and otherwise the fallback's.

        Raises if the task is to run nowhere.
        """
        device, now, asked = self._device, monotonic(), self._asked
        self._asked = "slow"
        if isinstance(asked, str):
            return self._fall_back(asked, now)
        response = device._connection.collect(answer, now - self._asked_at, self._budget_seconds)
        if isinstance(response, str):
            return self._fall_back(response, now)
        if response.placement == pb.PLACEMENT_NONE and device._connection.has_just_returned(now):
            return self._fall_back("down", now)  # the edges may not have reached a restarted service yet
        return self._follow(response, now)

    def place(self, option: Option, now: float) -> None:
        with self._device._lock:
            self._entry = self._device._queues.add(option, now)
            if not self._has_outcome:
                self._entry.expires_at = now + min(option.delay_seconds, self._deadline_seconds)
            elif option.first_seconds:
                self._entry.computes_until = inf
        self.is_placed, self.edge_id, self.split = True, option.edge_id, option.split
        if option.split:
            work = max(self._task.work * option.split.share_on_edge, SMALLEST)
            self._edge_part = replace(self._task, work=work, splits=())
        else:
            self.running_on = option.edge_id

    @property
    def split_name(self) -> str:
        return self.split.name if self.split else ""

    def send(self) -> None:
        """A split's first part is done. Raises if the rest is no longer worth the upload."""
        assert self.split
        device, task, entry, now = self._device, self._task, self._entry, monotonic()
        self._first_seconds, entry.began_at = now - (entry.began_at or now), None
        with device._lock:
            if self.split.device_share >= _TELLING_SHARE:
                device._seen.ran_locally(task, self._first_seconds / self.split.device_share, now)
            device._queues.send(entry, now)
        if task.drop_late and now >= self.due_at:
            raise DeadlinePassed(f"a task of kind {task.kind!r} was past its deadline after its first part")
        self.running_on = self.edge_id

    def context(self) -> TaskContext:
        """For the edge, as of now."""
        task, entry = self._edge_part, self._entry
        upload_at = max(monotonic(), entry.sent_at + entry.uplink_wait_seconds)
        left = min(max(0.0, self.due_at - upload_at - entry.option.network_seconds), task.deadline_seconds)
        return TaskContext(
            0.0 if self.decision and self.decision.set_aside else left,
            kind=task.kind,
            importance=task.importance,
            work=task.work,
            may_drop=task.drop_late,
            split=self.split_name,
        )

    def begin_locally(self, has_permit: bool) -> None:
        now = monotonic()
        if not has_permit or (self._task.drop_late and now >= self.due_at):
            raise DeadlinePassed(f"a task of kind {self._task.kind!r} was still waiting at its deadline")
        self._entry.began_at = now

    def is_skip(self, error: BaseException) -> bool:
        """Whether the error ended the task in a queue, which is no fault of the place."""
        return isinstance(error, DeadlinePassed) if self.running_on else self._entry.began_at is None

    def returned(self, timed: Timed[object] | None, now: float) -> None:
        device, task, entry = self._device, self._edge_part, self._entry
        outcome, option = self._outcome(now), entry.option
        is_telling = not self.split or self.split.share_on_edge >= _TELLING_SHARE
        with device._lock:
            device._queues.remove(entry)
            device._seen.succeeded(task, self.edge_id)
            if entry.began_at is not None:
                outcome.run_seconds = run = now - entry.began_at
                device._seen.ran_locally(task, run, now)
                urgent = self._is_surprise(run, option.run_seconds)
            elif timed:
                network = self._less_uplink_wait(now - entry.sent_at - timed.run_seconds - timed.wait_seconds)
                outcome.run_seconds, outcome.network_seconds = timed.run_seconds, network
                # To the fallback, a link that is slower than it was told is one more wait.
                wait = timed.wait_seconds + max(0.0, network - option.network_seconds)
                if is_telling:
                    device._seen.edge_answered(task, self.edge_id, timed.run_seconds, wait, now)
                else:
                    device._seen.waited(self.edge_id, wait, now)
                urgent = self._is_surprise(timed.run_seconds, option.run_seconds) or self._is_surprise(
                    network, option.network_seconds
                )
            else:
                at_edge = max(0.0, self._less_uplink_wait(now - entry.sent_at) - option.network_seconds)
                if is_telling:
                    device._seen.edge_answered_untimed(task, self.edge_id, at_edge, now)
                else:
                    device._seen.waited(self.edge_id, at_edge, now)
                urgent = self._is_surprise(now - self._asked_at, option.delay_seconds)
        urgent = urgent or bool(self.split and self._is_surprise(self._first_seconds, option.first_seconds))
        device._connection.report(outcome, urgent=bool(self.decision and (urgent or self.decision.trial)))

    def raised(self, error: BaseException, now: float, *, retried: bool) -> None:
        """An error that is no Exception, such as CancelledError or KeyboardInterrupt, is a cancellation."""
        device, entry, outcome = self._device, self._entry, self._outcome(now)
        outcome.failed, outcome.retried = True, retried
        outcome.skipped, outcome.cancelled = self.is_skip(error), not isinstance(error, Exception)
        outcome.invalid = isinstance(error, InvalidTask)
        is_fault = not (
            outcome.skipped or outcome.invalid or (outcome.cancelled and not self._is_overdue(now))
        )
        with device._lock:
            device._queues.remove(entry)
            if outcome.skipped and self.running_on:  # so its wait would have left too little time to run
                wait = max(now, self.due_at - entry.option.run_seconds) - entry.sent_at
                device._seen.waited(self.edge_id, wait, now)
            elif is_fault:
                device._seen.failed(
                    self._task, self.running_on, now - max(entry.placed_at, entry.sent_at), now
                )
        device._connection.report(outcome, urgent=True)

    def never_ran(self, error: BaseException, now: float) -> None:
        """The task was given up, had nowhere to go, or was cancelled while it waited for its decision."""
        outcome, connection = self._outcome(now), self._device._connection
        outcome.placement, outcome.failed = pb.PLACEMENT_DROP, True
        outcome.cancelled = not isinstance(error, Exception)

        def report_after(answered: Future[Answer]) -> None:
            if isinstance(answer := answered.result(), pb.DecideResponse):
                outcome.decision_id = answer.decision_id
            connection.report(outcome, urgent=True)

        if isinstance(self._asked, str):
            connection.report(outcome)
        else:  # the service will book the task, and would blame its place if no outcome followed
            self._asked.add_done_callback(report_after)

    def _follow(self, response: pb.DecideResponse, now: float) -> Decision:
        self._decision_id, edge_id = response.decision_id, response.edge_id
        address, expected = response.edge_address, response.expected_delay_seconds
        self._note_task(edge_id, address)
        if response.placement == pb.PLACEMENT_DROP:
            self._give_up(response.reason)
        if response.placement == pb.PLACEMENT_NONE or edge_id in self._ruled_out:
            self._find_no_place()
        times = response.run_seconds, response.network_seconds, response.upload_seconds
        option = Option(edge_id, expected, *times)
        for split in self._task.splits:
            if split.name == response.split:
                option.split, option.first_seconds = split, response.device_run_seconds
        self.place(option, now)
        self.decision = Decision(
            placement="edge" if edge_id else "local",
            edge_id=edge_id,
            expected_delay_seconds=expected,
            fallback=None,
            waited_seconds=now - self.began_at,
            task_id=self._task_id,
            decision_id=self._decision_id,
            policy_version=response.policy_version,
            trial=response.trial,
            set_aside=response.set_aside,
            edge_address=address,
            split=self.split_name,
        )
        return self.decision

    def _fall_back(self, why: Fallback, now: float) -> Decision:
        device, task = self._device, self._task
        self._note_task(LOCAL, "")
        with device._lock:
            known = device._directory.listings, device._seen, device._queues, device._surcharges
            options = list_options(task, self._ruled_out, *known, now, self.due_at - now)
            option = choose(options, self.due_at - now, device._random)
        if option is None:
            self._find_no_place()
        if task.drop_late and now + option.delay_seconds > self.due_at:
            with device._lock:
                device._seen.gave_up(task, now)
            self._give_up(pb.REASON_TOO_LATE)
        self.place(option, now)
        self.decision = Decision(
            placement="edge" if option.edge_id else "local",
            edge_id=option.edge_id,
            expected_delay_seconds=option.delay_seconds,
            fallback=why,
            waited_seconds=now - self.began_at,
            task_id=self._task_id,
            edge_address=device.address(option.edge_id),
            split=self.split_name,
        )
        return self.decision

    def _note_task(self, edge_id: str, address: str) -> None:
        if self._device._directory.note_task(self._task.kind, edge_id, address):
            self._device._connection.wake()

    def _give_up(self, reason: int) -> NoReturn:
        name = _REASONS.get(reason, "unspecified")  # a later service may know more
        raise DeadlinePassed(f"a task of kind {self._task.kind!r} was given up: {name}", reason=name)

    def _find_no_place(self) -> NoReturn:
        raise NoPlacement(f"a task of kind {self._task.kind!r} cannot run here, and no edge is in reach")

    def _less_uplink_wait(self, seconds: float) -> float:
        """The wait for earlier uploads was only a forecast, so this task keeps at least an equal share."""
        entry = self._entry
        return max(0.0, seconds - entry.uplink_wait_seconds, seconds / (1 + entry.uploads_ahead))

    def _is_surprise(self, seconds: float, forecast: float) -> bool:
        matters = abs(seconds - forecast) > _NEGLIGIBLE_SHARE * self._task.deadline_seconds
        return matters and not forecast / _SURPRISING_RATIO < seconds < forecast * _SURPRISING_RATIO

    def _is_overdue(self, now: float) -> bool:
        expected = self._entry.option.delay_seconds
        return now - self.began_at >= min(_OVERDUE_RATIO * expected, _OVERDUE_SHARE * self._deadline_seconds)

    def _outcome(self, now: float) -> pb.Outcome:
        outcome = pb.Outcome()
        outcome.decision_id, outcome.task_id = self._decision_id, self._task_id
        outcome.device_id, outcome.device_model = self._device.device_id, self._device.model
        outcome.placement = pb.PLACEMENT_EDGE if self.running_on else pb.PLACEMENT_LOCAL
        outcome.edge_id = self.running_on
        outcome.delay_seconds, outcome.deadline_seconds = now - self.began_at, self._deadline_seconds
        if self.number:
            outcome.attempt, outcome.earlier_seconds = self.number, self._earlier_seconds
        describe(self._task, outcome.task)
        if self.split and self.running_on:
            add_split(self._task, self.split, outcome.task)
            outcome.split = self.split.name
            if self.split.device_share:
                outcome.device_run_seconds = self._first_seconds
        return outcome
