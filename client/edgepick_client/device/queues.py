"""A device's unfinished tasks, and the waits that they cause. The caller holds the lock."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from edgepick_client.device.option import LOCAL, Option


@dataclass(eq=False, slots=True)
class Entry:
    option: Option
    placed_at: float
    began_at: float | None = None  # on the device
    computes_until: float = -inf  # for a split; infinite while the SDK waits for its first part
    sent_at: float = 0.0  # when it joined the uploads
    uploaded_at: float = 0.0  # this and the next are forecasts
    uplink_wait_seconds: float = 0.0
    uploads_ahead: int = 0
    expires_at: float = inf  # for a task whose end the SDK will not see

    def left_of(self, run_seconds: float, now: float) -> float:
        """On the device. A task that is overdue is taken to need as long again."""
        return abs(run_seconds - (now - (self.began_at or now)))


class Waits(NamedTuple):
    compute_seconds: float
    uplink_seconds: float


class Queues:
    def __init__(self, local_workers: int) -> None:
        self.local_workers = local_workers
        self._entries: set[Entry] = set()

    def waits(self, now: float) -> Waits:
        uploaded_at, local = now, []
        for entry in list(self._entries):
            if entry.expires_at <= now:
                self._entries.remove(entry)
            elif entry.option.edge_id == LOCAL:
                local.append(min(entry.left_of(entry.option.run_seconds, now), entry.expires_at - now))
            else:
                if entry.computes_until > now:
                    local.append(
                        min(entry.left_of(entry.option.first_seconds, now), entry.computes_until - now)
                    )
                if entry.uploaded_at > uploaded_at:
                    uploaded_at = entry.uploaded_at
        compute = sum(local) / self.local_workers if len(local) >= self.local_workers else 0.0
        return Waits(compute, uploaded_at - now)

    def backlogs(self, now: float) -> dict[str, float]:
        """For each edge, the seconds of one worker's work that the device's own tasks have left there."""
        backlogs: dict[str, float] = {}
        for entry in self._entries:
            option = entry.option
            left = entry.placed_at + option.delay_seconds - now
            seconds = min(option.run_seconds, left) if left > 0 else -left  # overdue, as above
            backlogs[option.edge_id] = backlogs.get(option.edge_id, 0.0) + seconds
        return backlogs

    def add(self, option: Option, now: float) -> Entry:
        entry = Entry(option, now)
        if option.first_seconds:  # its upload is booked already, so that a burst sees what is to come
            waits = self.waits(now)
            entry.computes_until = now + waits.compute_seconds + option.first_seconds
            entry.uploaded_at = max(entry.computes_until, now + waits.uplink_seconds) + option.upload_seconds
        elif option.edge_id != LOCAL:
            self.send(entry, now)
        self._entries.add(entry)
        return entry

    def send(self, entry: Entry, now: float) -> None:
        """Puts it behind the uploads that have begun."""
        ahead = [
            other.uploaded_at - now
            for other in self._entries
            if other.uploaded_at > now >= other.computes_until and other is not entry
        ]
        entry.computes_until, entry.sent_at = -inf, now
        entry.uploads_ahead, entry.uplink_wait_seconds = len(ahead), max(ahead, default=0.0)
        entry.uploaded_at = now + entry.uplink_wait_seconds + entry.option.upload_seconds

    def remove(self, entry: Entry) -> None:
        self._entries.discard(entry)
