"""Recent live decisions and outcomes, so that a retry is recognised and an outcome finds its booking."""

import secrets
from typing import NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, Record, compiled_inline, entry_point, record
from edgepick_policy.jit.draws import NO_TASK_KEY, mix
from edgepick_policy.jit.table import NO_ROW, Index, Table, add_row, find_row
from edgepick_server.limits import IDLE_SECONDS, MAX_RESPONSE_BYTES, RECENT_DECISIONS, RETRY_SECONDS

_USUAL_RESPONSE_BYTES = 128


class Decision(NamedTuple):
    site_key: int
    device_key: int
    placement: int
    edge_key: int
    expected_delay_seconds: float
    asked_at: float
    deadline_seconds: float
    run_seconds: float  # on the chosen edge, as the query stated it
    start: int  # of its response
    end: int


class Generation(NamedTuple):
    by_task: Index
    decisions: Array
    serials: Array  # rising
    responses: Array  # their bytes, end to end


@entry_point
def task_key(salt: int, site_key: int, device_key: int, task: int) -> int:
    """Salted, so that no site can name a task to collide with another's."""
    return mix(mix(mix(salt, site_key), device_key), task)


@entry_point
def find_retried(generation: Generation, key: int, now: float) -> int:
    """Only for a while, as a device that starts again may use its task ids again."""
    row = find_row(generation.by_task, key)
    if row == NO_ROW:
        return NO_ROW
    decision = generation.decisions[row]
    return row if now - decision.asked_at <= max(RETRY_SECONDS, decision.deadline_seconds) else NO_ROW


@compiled_inline
def next_response_at(young: Generation) -> int:
    """Where the next response goes, or NO_ROW if there may be no room for it."""
    count = young.by_task.state[0].count
    at = young.decisions[count - 1].end if count else 0
    return at if count < len(young.decisions) and at + MAX_RESPONSE_BYTES <= len(young.responses) else NO_ROW


@compiled_inline
def remember(young: Generation, key: int, serial: int, query: Record) -> Record:
    """Gives the new record, for the caller to complete."""
    # No task's key is negative, and an unnamed task is never retried.
    row = add_row(young.by_task, -serial if query.task_key == NO_TASK_KEY else key, query.now_seconds)
    young.serials[row] = serial
    decision = young.decisions[row]
    decision.device_key, decision.expected_delay_seconds = query.device_key, query.expected_delay_seconds
    decision.asked_at, decision.deadline_seconds = query.now_seconds, query.deadline_seconds
    return decision


@entry_point
def is_full(young: Generation) -> bool:
    return next_response_at(young) == NO_ROW


@entry_point
def find_serial(generation: Generation, serial: int) -> int:
    low, high = 0, generation.by_task.state[0].count
    while low < high:
        middle = (low + high) // 2
        if generation.serials[middle] == serial:
            return middle
        low, high = (middle + 1, high) if generation.serials[middle] < serial else (low, middle)
    return NO_ROW


class RecentDecisions:
    """Two generations. When the young one is full, or has grown old, the other is dropped."""

    def __init__(self, capacity: int = RECENT_DECISIONS) -> None:
        self._capacity = capacity
        self.salt = secrets.randbits(63)
        self.young, self.old = self._generation(capacity), self._generation(0)
        self._young_since = 0.0
        self._outcomes: set[int] = set()  # hashes, which Python salts anew in each process
        self._old_outcomes: set[int] = set()

    def by_task(self, site_key: int, device_key: int, task: int, now: float) -> Decision | None:
        key = task_key(self.salt, site_key, device_key, task)
        for generation in (self.young, self.old):
            if (row := find_retried(generation, key, now)) != NO_ROW:
                return Decision._make(generation.decisions.item(row))
        return None

    def by_serial(self, site_key: int, device_key: int, serial: int) -> Decision | None:
        """None for another device's."""
        for generation in (self.young, self.old):
            if (row := find_serial(generation, serial)) != NO_ROW:
                decision = Decision._make(generation.decisions.item(row))
                return decision if decision[:2] == (site_key, device_key) else None
        return None

    def add_outcome(self, site_id: str, outcome: pb.Outcome, decision: Decision | None) -> bool:
        """Whether it is new. One that names neither a decision nor a task always is."""
        if not (outcome.decision_id or outcome.task_id):
            return True
        task_id = "" if outcome.decision_id else outcome.task_id
        key = hash(decision or (site_id, outcome.device_id, outcome.decision_id, task_id))
        if key in self._outcomes or key in self._old_outcomes:
            return False
        if len(self._outcomes) >= self._capacity:
            self._outcomes, self._old_outcomes = set(), self._outcomes
        self._outcomes.add(key)
        return True

    def make_room(self, now: float) -> None:
        if is_full(self.young):
            self._age(now)

    def expire(self, now: float) -> None:
        if now - self._young_since >= IDLE_SECONDS:
            self._age(now)
            self._outcomes, self._old_outcomes = set(), self._outcomes

    def _age(self, now: float) -> None:
        self.young, self.old, self._young_since = self._generation(self._capacity), self.young, now

    @staticmethod
    def _generation(capacity: int) -> Generation:
        table = Table(np.zeros(capacity, record(**Decision.__annotations__)), np.zeros(capacity, int))
        responses = np.empty(capacity * _USUAL_RESPONSE_BYTES + MAX_RESPONSE_BYTES, np.uint8)
        return Generation._make([table.index, *table.arrays, responses])
