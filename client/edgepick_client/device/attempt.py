"""One attempt at a task: its query, its place, and its outcome. It never waits."""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from math import inf
from time import monotonic
from typing import NamedTuple, NoReturn

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import SMALLEST
from edgepick_client.concurrency.semaphore import Permit
from edgepick_client.device.asking import Query, budget_of
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.fallback import choose, list_options
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.device.queues import Entry
from edgepick_client.device.request import add_split, describe
from edgepick_client.errors import DeadlinePassed, EdgepickError, InvalidTask, NoPlacement
from edgepick_client.transport.interface import Answer
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Basis, Decision, Fallback, Split, Task, Timed

_UNAWAITED_SECONDS = 2.0  # for the answer to a query that no task waits for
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


class Pending(NamedTuple):
    answer: Future[Answer]
    turn: Permit  # to take it, after the tasks that asked earlier


class Attempt:
    """Ask, settle, run, and then report through `returned`, `raised` or `never_ran`."""

    _entry: Entry  # once it is placed

    def __init__(
        self, device: DeviceCore, task: Task, ruled_out: tuple[str, ...], first: Attempt | None, number: int
    ) -> None:
        """`ruled_out` holds the places that cannot run the task or have failed. `number` counts from 0."""
        device._check_process()
        self._device, self._task, self._ruled_out, self.number = device, task, ruled_out, number
        self.began_at = now = monotonic()
        self._budget_seconds = budget_of(task)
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
        self._basis: Basis = "asked"
        self._known: Option | None = None
        self._told: Future[Answer] | None = None  # the answer to a query that was sent only to book the task

    @classmethod
    def for_decision(cls, device: DeviceCore, task: Task, runs_locally: bool) -> Attempt:
        """For a task that the application runs by itself, whose end the SDK will not see."""
        attempt = cls(device, task, () if runs_locally else (LOCAL,), None, 0)
        attempt._has_outcome = False
        return attempt

    def ask(self) -> Pending | None:
        """What to wait for, if anything."""
        device, asker = self._device, self._device._asker
        query = Query(
            self._task, self._ruled_out, self._task_id, self._deadline_seconds, self._has_outcome, self.number
        )
        with device._lock:
            self._asked_at = now = monotonic()
            if not self.number and (booking := device._ahead.take(query, self.began_at)) and booking.answer:
                self._basis, self._task_id = "ahead", booking.query.task_id
                self._asked, self._asked_at = booking.answer, booking.asked_at
                if self._asked.done():
                    return None
            else:
                has_unanswered = asker.turns.is_taken or device._ahead.has_unanswered
                if self._start_unasked(query, now, has_unanswered) or now >= self.decide_by:
                    return None
                self._asked = asker.send(query, now, self._budget_seconds, has_unanswered=has_unanswered)
            if isinstance(self._asked, str):
                return None
            return Pending(self._asked, asker.turns.permit(self.decide_by))

    def settle(self, answer: Answer | None) -> Decision:
        """Takes the place that is known, or the service's answer if it has come, or else the fallback's.

        Raises if the task is to run nowhere.
        """
        device, now, asked = self._device, monotonic(), self._asked
        self._asked = "slow"
        if self._known:
            if self._told:
                self._told.add_done_callback(self._note_told_answer)
            self._note_task(LOCAL, "")
            return self._decide_alone(self._known, None, now)
        if isinstance(asked, str):
            return self._fall_back(asked, now)
        if answer is None and asked.done():
            answer = asked.result()
        response = device._connection.collect(answer, now - self._asked_at, self._budget_seconds)
        if isinstance(response, str):
            return self._fall_back(response, now)
        if self._basis == "asked":
            device._connection.note_round_trip(now - self._asked_at)
        with device._lock:
            device._known.note_answer(self._task.kind, response, now)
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
                urgent = self._is_surprise(now - self.began_at, option.delay_seconds)
        urgent = urgent or bool(self.split and self._is_surprise(self._first_seconds, option.first_seconds))
        self._report(outcome, urgent=bool(self.decision and (urgent or self.decision.trial)))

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
        self._report(outcome, urgent=True)

    def never_ran(self, error: BaseException, now: float) -> None:
        """The task was given up, had nowhere to go, or was cancelled while it waited for its decision."""
        outcome, connection = self._outcome(now), self._device._connection
        outcome.placement, outcome.failed = pb.PLACEMENT_DROP, True
        outcome.cancelled = not isinstance(error, Exception)
        if isinstance(self._asked, str):
            connection.report(outcome)
        else:  # the service will book the task, and would blame its place if no outcome followed
            connection.report_after(self._asked, outcome, urgent=True)

    def _report(self, outcome: pb.Outcome, *, urgent: bool) -> None:
        if self._told:
            self._device._connection.report_after(self._told, outcome, urgent=urgent)
        else:
            self._device._connection.report(outcome, urgent=urgent)

    def _start_unasked(self, query: Query, now: float, has_unanswered: bool) -> bool:
        """Whether the task's place is known. If it is an edge, the service is told, so as to book it."""
        device = self._device
        if self.number or not (self._has_outcome and device._connection.is_well):
            return False
        self._known = device._known.place(
            self._task, self._ruled_out, device._surcharges, now, has_unanswered
        )
        if self._known and self._known.edge_id:
            told = device._asker.send(
                query, now, _UNAWAITED_SECONDS, has_unanswered=has_unanswered, is_awaited=False
            )
            self._told = None if isinstance(told, str) else told
        return self._known is not None

    def _note_told_answer(self, told: Future[Answer]) -> None:
        device, answer = self._device, told.result()
        with device._lock:
            device._known.note_answer(self._task.kind, answer, monotonic())
        with suppress(EdgepickError):  # the next task will ask, and raise it
            device._connection.collect(answer, 0.0, _UNAWAITED_SECONDS)
        if isinstance(answer, pb.DecideResponse):
            self._note_task(answer.edge_id, answer.edge_address)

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
            basis=self._basis,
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
        return self._decide_alone(option, why, now)

    def _decide_alone(self, option: Option, why: Fallback | None, now: float) -> Decision:
        self.place(option, now)
        self.decision = Decision(
            placement="edge" if option.edge_id else "local",
            edge_id=option.edge_id,
            expected_delay_seconds=option.delay_seconds,
            fallback=why,
            waited_seconds=now - self.began_at,
            task_id=self._task_id,
            edge_address=self._device.address(option.edge_id),
            split=self.split_name,
            basis="fallback" if why else "known",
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
        if self._known:
            outcome.unasked = True
        if self.number:
            outcome.attempt, outcome.earlier_seconds = self.number, self._earlier_seconds
        describe(self._task, outcome.task)
        if self.split and self.running_on:
            add_split(self._task, self.split, outcome.task)
            outcome.split = self.split.name
            if self.split.device_share:
                outcome.device_run_seconds = self._first_seconds
        return outcome
