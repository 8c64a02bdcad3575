"""A device's unfinished tasks, and the waits that they cause. The caller holds the lock."""

from dataclasses import dataclass
from math import inf

from edgepick_client.device.option import LOCAL, Option
from edgepick_client.values import Task


@dataclass(eq=False, slots=True)
class Entry:
    edge_id: str
    run_seconds: float
    began_at: float | None = None  # on the device
    uploaded_at: float = 0.0  # this and the rest are forecasts
    ends_at: float = 0.0
    uplink_wait_seconds: float = 0.0
    uploads_ahead: int = 0
    expires_at: float = inf  # for a task whose end the SDK will not see


@dataclass(slots=True)
class Waits:
    compute_seconds: float
    uplink_seconds: float
    backlog_seconds: dict[str, float]


class Queues:
    def __init__(self, local_workers: int) -> None:
        self._local_workers = local_workers
        self._entries: set[Entry] = set()

    def waits(self, now: float) -> Waits:
        waits, local = Waits(0.0, 0.0, {}), []
        for entry in list(self._entries):
            if entry.expires_at <= now:
                self._entries.remove(entry)
            elif entry.edge_id == LOCAL:
                # A task that is overdue is taken to need as long again.
                left = abs(entry.run_seconds - (now - (entry.began_at or now)))
                local.append(min(left, entry.expires_at - now))
            elif entry.uploaded_at > now:
                waits.uplink_seconds = max(waits.uplink_seconds, entry.uploaded_at - now)
            else:
                left = min(entry.run_seconds, max(0.0, entry.ends_at - now))
                waits.backlog_seconds[entry.edge_id] = waits.backlog_seconds.get(entry.edge_id, 0.0) + left
        if len(local) >= self._local_workers:
            waits.compute_seconds = sum(local) / self._local_workers
        return waits

    def add(self, task: Task, option: Option, expected_seconds: float, now: float) -> Entry:
        entry = Entry(option.edge_id, option.run_seconds, ends_at=now + expected_seconds)
        if option.edge_id != LOCAL:
            ahead = [other.uploaded_at - now for other in self._entries if other.uploaded_at > now]
            entry.uploads_ahead, entry.uplink_wait_seconds = len(ahead), max(ahead, default=0.0)
            entry.uploaded_at = now + entry.uplink_wait_seconds + task.size_bits / option.bits_per_second
        self._entries.add(entry)
        return entry

    def remove(self, entry: Entry) -> None:
        self._entries.discard(entry)
