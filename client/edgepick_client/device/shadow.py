"""Watches a task that the application's own balancer places, and tells the service how it went."""

from time import monotonic
from types import TracebackType

from typing_extensions import Self

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.device.core import DeviceCore
from edgepick_client.device.request import describe
from edgepick_client.errors import DeadlinePassed, InvalidTask
from edgepick_client.values import Task


class Shadow:
    """For `with`, around the task. Nothing here waits, and what the task raises passes through."""

    def __init__(self, device: DeviceCore, task: Task) -> None:
        self._device, self._task = device, task
        self._outcome = pb.Outcome(placement=pb.PLACEMENT_DROP, failed=True)

    def ran_locally(self, run_seconds: float | None = None) -> None:
        """`run_seconds` leaves out any wait for the device."""
        self._outcome = pb.Outcome(placement=pb.PLACEMENT_LOCAL, run_seconds=run_seconds)

    def ran_on(
        self, edge_id: str, run_seconds: float | None = None, network_seconds: float | None = None
    ) -> None:
        """Neither time includes a wait in a queue, the balancer's or the edge's."""
        self._outcome = pb.Outcome(
            placement=pb.PLACEMENT_EDGE,
            edge_id=edge_id,
            run_seconds=run_seconds,
            network_seconds=network_seconds,
        )

    def __enter__(self) -> Self:
        self._began_at = monotonic()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        device, task, outcome = self._device, self._task, self._outcome
        outcome.delay_seconds, outcome.deadline_seconds = monotonic() - self._began_at, task.deadline_seconds
        outcome.device_id, outcome.device_model = device.device_id, device.model
        outcome.task_id, outcome.shadow = next(device._task_ids), True
        if error is not None:
            if outcome.placement == pb.PLACEMENT_DROP:  # it failed, and nobody knows where
                outcome.placement = pb.PLACEMENT_NONE
            outcome.failed, outcome.cancelled = True, not isinstance(error, Exception)
            outcome.skipped, outcome.invalid = (
                isinstance(error, DeadlinePassed),
                isinstance(error, InvalidTask),
            )
        describe(task, outcome.task)
        outcome.task.importance, outcome.task.may_drop = task.importance, task.drop_late
        device._connection.report(outcome)
