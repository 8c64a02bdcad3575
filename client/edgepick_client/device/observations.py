"""What a device has seen of the places where its tasks ran. The caller holds the lock."""

from dataclasses import dataclass, field
from math import inf

from edgepick_client.device.option import SHORTEST_SECONDS
from edgepick_client.device.recent import Recent
from edgepick_client.estimates.fading import Fading
from edgepick_client.estimates.service_time import ServiceTime
from edgepick_client.values import Task

# A place that fails is avoided: briefly after a blip, and never so long that a mended one stands idle.
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 1.0, 16.0
_BACKOFF_PER_LOST_SECOND = 10.0  # a place that hangs costs far more than one that fails at once
_WAIT_DECAY_SECONDS = 2.0  # a wait seen longer ago says little of the queue now
_RUN_DECAY_SECONDS = 30.0  # an edge's speed changes far more slowly
_STALE_SECONDS = 10.0  # a local time that is older is no ground for giving tasks up


@dataclass(slots=True)
class _LocalTime:
    unit: ServiceTime = field(default_factory=ServiceTime)
    measured_at: float = -inf


@dataclass(slots=True)
class _Backoff:
    seconds: float = 0.0
    until: float = -inf


class Observations:
    def __init__(self) -> None:
        self._local: Recent[_LocalTime] = Recent()  # by kind
        self._waits: Recent[Fading] = Recent()  # by edge
        self._unit_seconds: Recent[Fading] = Recent()  # by kind and edge
        self._backoffs: Recent[_Backoff] = Recent()  # by kind and place

    def local_seconds(self, task: Task) -> float | None:
        """As measured, or else as hinted."""
        seen = self._local.get(task.kind)
        return seen.unit.seconds * task.work if seen and seen.unit.seconds else task.local_seconds

    def has_run_locally(self, task: Task) -> bool:
        return task.kind in self._local

    def run_seconds(self, task: Task, edge_id: str, prior_seconds: float, now: float) -> float:
        seen = self._unit_seconds.get((task.kind, edge_id))
        return seen.read(prior_seconds / task.work, now) * task.work if seen else prior_seconds

    def wait_seconds(self, edge_id: str, now: float) -> float:
        seen = self._waits.get(edge_id)
        return seen.read(0.0, now) if seen else 0.0

    def is_failing(self, task: Task, place: str, now: float) -> bool:
        backoff = self._backoffs.get((task.kind, place))
        return backoff is not None and now < backoff.until

    def ran_locally(self, task: Task, seconds: float, now: float) -> None:
        seen = self._local.use(task.kind, _LocalTime)
        seen.unit.add(max(seconds, SHORTEST_SECONDS) / task.work)
        seen.measured_at = now

    def edge_answered(self, task: Task, edge_id: str, run: float, wait: float, now: float) -> None:
        seen = self._unit_seconds.use((task.kind, edge_id), lambda: Fading(_RUN_DECAY_SECONDS))
        seen.add(run / task.work, now)
        self.waited(edge_id, wait, now)

    def edge_answered_untimed(self, task: Task, edge_id: str, seconds: float, now: float) -> None:
        """Waiting only ever adds, so what is over the running time so far is taken for a wait."""
        run = min(seconds, self.run_seconds(task, edge_id, seconds, now))
        self.edge_answered(task, edge_id, run, seconds - run, now)

    def waited(self, edge_id: str, seconds: float, now: float) -> None:
        self._waits.use(edge_id, lambda: Fading(_WAIT_DECAY_SECONDS)).add(seconds, now)

    def succeeded(self, task: Task, place: str) -> None:
        self._backoffs.pop((task.kind, place), None)

    def failed(self, task: Task, place: str, lost_seconds: float, now: float) -> None:
        backoff = self._backoffs.use((task.kind, place), _Backoff)
        if now >= backoff.until:  # tasks that fail together count once
            least = max(_FIRST_BACKOFF_SECONDS, _BACKOFF_PER_LOST_SECOND * lost_seconds)
            backoff.seconds = min(max(2 * backoff.seconds, least), _LONGEST_BACKOFF_SECONDS)
            backoff.until = now + backoff.seconds

    def gave_up(self, task: Task, now: float) -> None:
        """A local time that is too high would otherwise stop the runs that correct it."""
        if (seen := self._local.get(task.kind)) and now > seen.measured_at + _STALE_SECONDS:
            del self._local[task.kind]
