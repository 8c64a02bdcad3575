"""A task's attempts, one after another. The blocking and asyncio devices add only the waiting."""

from contextlib import nullcontext
from dataclasses import replace
from time import monotonic
from types import TracebackType
from typing import cast

from edgepick_client.concurrency.semaphore import Permit
from edgepick_client.device.attempt import Attempt
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.fallback import local_option
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.errors import DeadlinePassed, InvalidQuery, InvalidTask, NoPlacement, PartlyDelivered
from edgepick_client.values import Decision, Result, Task, Timed, Value

_MOST_DECISIONS = 3  # so that a task that fails everywhere does not visit every edge


class Job:
    """Each `with` gives the next attempt, and swallows its error if another is to follow."""

    def __init__(self, device: DeviceCore, task: Task, *, runs_locally: bool, has_first: bool) -> None:
        if task.splits and not has_first:
            raise InvalidQuery("first: is required for a task with splits")
        self._device, self._task, self._has_first = device, task, has_first
        self._first_parts: dict[str, object] = {}  # by split, kept for a second try
        self._ruled_out: tuple[str, ...] = () if runs_locally else (LOCAL,)
        self._first = self._attempt = Attempt(device, task, self._ruled_out, None, 0)
        self._start_by = self._first.due_at if task.drop_late else None  # for a local worker
        self._device_could_retry = runs_locally and task.retry_locally
        self._decisions: list[Decision] = []
        self._edge_errors: list[Exception] = []
        self._local_error: Exception | None = None

    def __enter__(self) -> Attempt:
        return self._attempt

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        if error is None:
            return False
        attempt, now = self._attempt, monotonic()
        if not attempt.is_placed:
            is_refused = isinstance(error, (DeadlinePassed, NoPlacement))
            if is_refused or attempt.number or not isinstance(error, Exception):
                attempt.never_ran(error, now)
            if is_refused and attempt.number:
                self._raise_instead_of(error)
            return False
        if not isinstance(error, Exception) or isinstance(error, (InvalidTask, PartlyDelivered)):
            attempt.raised(error, now, retried=False)
            return False
        self._note_failure(error)
        is_decided_again = self._task.retry_locally and self._may_be_decided_again(now)
        last_resort = None if is_decided_again else self._last_resort(now)
        attempt.raised(error, now, retried=is_decided_again or last_resort is not None)
        if not (is_decided_again or last_resort):
            self._raise_instead_of(error)
            return False
        self._attempt = Attempt(self._device, self._task, self._ruled_out, self._first, attempt.number + 1)
        if last_resort:
            self._attempt.place(last_resort, now)
        return True

    @property
    def needs_first_part(self) -> bool:
        split = self._attempt.split
        return split is not None and split.name not in self._first_parts

    def worker(self) -> "Permit | nullcontext[bool]":
        """A first part with no share of the work was forecast with no wait, so it takes no worker."""
        split = self._attempt.split
        is_free = split is not None and not split.device_share
        return nullcontext(True) if is_free else self._device._workers.permit(self._start_by)

    def keep_first_part(self, value: object) -> None:
        self._first_parts[self._attempt.split_name] = value

    def send(self) -> tuple[object, ...]:
        """The edge function's arguments."""
        attempt = self._attempt
        if not self._has_first:
            return (attempt.edge_id,)
        if attempt.split:
            attempt.send()
        return attempt.edge_id, attempt.split_name, self._first_parts.get(attempt.split_name)

    def returned(self, value: Value | Timed[Value]) -> Result[Value]:
        attempt, now = self._attempt, monotonic()
        timed = value if attempt.edge_id and isinstance(value, Timed) else None
        attempt.returned(timed, now)
        decisions = (*self._decisions, attempt.decision) if attempt.decision else tuple(self._decisions)
        delay = now - self._first.began_at
        return Result(
            timed.value if timed else cast("Value", value),
            decisions[0],
            "edge" if attempt.edge_id else "local",
            delay,
            delay > self._task.deadline_seconds,
            self._edge_errors[0] if self._edge_errors else None,
            attempt.edge_id,
            decisions,
            attempt.split_name,
        )

    def _note_failure(self, error: Exception) -> None:
        attempt = self._attempt
        self._ruled_out += (attempt.running_on,)
        if attempt.decision:
            self._decisions.append(attempt.decision)
        if attempt.running_on:
            self._edge_errors.append(error)
        elif not attempt.is_skip(error):
            self._local_error = error
        if self._task.splits:
            self._offer_splits_again()

    def _offer_splits_again(self) -> None:
        """A first part that has run costs nothing more. No other is offered once the device has failed."""
        splits = [
            replace(split, device_share=0.0, edge_share=split.share_on_edge)
            if split.name in self._first_parts
            else split
            for split in self._task.splits
            if split.name in self._first_parts or not self._local_error
        ]
        self._task = replace(self._task, splits=splits)

    def _may_be_decided_again(self, now: float) -> bool:
        if self._attempt.number + 1 >= _MOST_DECISIONS or now >= self._first.due_at:
            return False
        edge_ids = self._device._writer.edge_ids
        return edge_ids is None or LOCAL not in self._ruled_out or not edge_ids.issubset(self._ruled_out)

    def _last_resort(self, now: float) -> Option | None:
        """The device, with no decision, if it has not failed and its result would be of use."""
        device, task = self._device, self._task
        if LOCAL in self._ruled_out or not task.retry_locally:
            return None
        with device._lock:
            option = local_option(task, device._seen, device._queues, now)
        return None if task.drop_late and now + option.delay_seconds > self._first.due_at else option

    def _raise_instead_of(self, error: BaseException) -> None:
        """Raises what best says why the task has no result, unless that is `error`, which ended it."""
        cause = self._local_error or (self._edge_errors[-1] if self._edge_errors else error)
        if self._device_could_retry and not self._local_error and self._edge_errors:
            # Only a lack of time kept it from running here, and the application expects no edge's error.
            if isinstance(error, DeadlinePassed):
                if error is not cause:
                    error.__cause__ = cause
                return
            problem = (
                f"a task of kind {self._task.kind!r} failed on an edge, and had no time left to run here"
            )
            raise DeadlinePassed(problem, reason="too_late") from cause
        if cause is not error:
            raise cause
