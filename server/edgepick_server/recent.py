"""Recent live decisions and outcomes, so that a retry is recognised and an outcome finds its booking.

Keys are 64-bit hashes of ids, which Python salts anew in each process. So long ids take no more room.
Every key holds the site and the device, so none can reach another's decisions.
"""

from typing import NamedTuple

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.limits import IDLE_SECONDS, RECENT_BYTES, RETRY_SECONDS

_DECISION_BYTES = 560  # with both of its keys, and without its edge's id
_OUTCOME_BYTES = 110


class Decision(NamedTuple):
    placement: pb.Placement.ValueType
    edge_id: str
    expected_delay_seconds: float
    decision_id: str
    policy_version: str
    asked_at: float
    deadline_seconds: float
    run_seconds: float  # on the chosen edge, as the query stated it


def task_key(site_id: str, device_id: str, task_id: str) -> int:
    return hash((site_id, device_id, task_id))


class Recent:
    """Two generations. When the young one has half of the room, or has grown old, the other is dropped."""

    def __init__(self, max_bytes: int = RECENT_BYTES) -> None:
        self._generation_bytes = max_bytes // 2
        self._young: dict[int, Decision | None] = {}  # None: an outcome
        self._old: dict[int, Decision | None] = {}
        self._young_bytes = 0
        self._young_since = 0.0

    def add(self, site_id: str, device_id: str, task: int | None, decision: Decision) -> None:
        self._young[hash(("decision", site_id, device_id, decision.decision_id))] = decision
        if task is not None:
            self._young[task] = decision
        self._spend(_DECISION_BYTES + decision.edge_id.__sizeof__(), decision.asked_at)

    def by_task(self, task: int, now: float) -> Decision | None:
        """Only for a while, as a device that starts again may use its task ids again."""
        found = self._young.get(task) or self._old.get(task)
        return found if found and now - found.asked_at <= max(RETRY_SECONDS, found.deadline_seconds) else None

    def by_id(self, site_id: str, device_id: str, decision_id: str) -> Decision | None:
        key = hash(("decision", site_id, device_id, decision_id))
        return self._young.get(key) or self._old.get(key)

    def add_outcome(self, site_id: str, outcome: pb.Outcome, now: float) -> bool:
        """Whether it is new. One that names neither a decision nor a task always is."""
        if not (outcome.decision_id or outcome.task_id):
            return True
        task_id = "" if outcome.decision_id else outcome.task_id
        key = hash(("outcome", site_id, outcome.device_id, outcome.decision_id, task_id))
        if key in self._young or key in self._old:
            return False
        self._young[key] = None
        self._spend(_OUTCOME_BYTES, now)
        return True

    def expire(self, now: float) -> None:
        if now - self._young_since >= IDLE_SECONDS:
            self._age(now)

    def _spend(self, size: int, now: float) -> None:
        self._young_bytes += size
        if self._young_bytes >= self._generation_bytes:
            self._age(now)

    def _age(self, now: float) -> None:
        self._young, self._old = {}, self._young
        self._young_bytes, self._young_since = 0, now
