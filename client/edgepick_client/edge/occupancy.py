"""How many tasks have been running, on average, since each began. The caller holds the lock."""

from edgepick_client.edge.active_task import ActiveTask


class Occupancy:
    def __init__(self) -> None:
        self._task_seconds = self._at = 0.0
        self._entries: dict[ActiveTask, tuple[float, float]] = {}  # those two, as each task began

    def enter(self, task: ActiveTask, now: float) -> None:
        self._advance(now)
        self._entries[task] = self._task_seconds, now

    def leave(self, task: ActiveTask, now: float) -> None:
        self._advance(now)
        del self._entries[task]

    def mean(self, task: ActiveTask, now: float) -> float:
        self._advance(now)
        task_seconds, at = self._entries[task]
        return (self._task_seconds - task_seconds) / (now - at) if now > at else len(self._entries)

    def _advance(self, now: float) -> None:
        self._task_seconds += len(self._entries) * (now - self._at)
        self._at = now
