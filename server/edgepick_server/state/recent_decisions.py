"""A site's recent live decisions, so that a retry is recognised and an outcome finds its booking."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, inlined, record
from edgepick_policy.jit.draws import NO_TASK_KEY, mix
from edgepick_policy.jit.table import NO_ROW, Index, Table, add_row, find_row, has_room
from edgepick_server.limits import IDLE_SECONDS, MAX_RESPONSE_BYTES, MAX_SITE_DECISIONS, RETRY_SECONDS

_USUAL_RESPONSE_BYTES = 128
_FIRST_CAPACITY = 8
NO_SPLIT = NO_TASK_KEY  # that of an empty name
NOT_DECIDED = 0  # the placement of a row that only notes an outcome, whose decision is not held

DECISION = record(
    serial=int,  # never falling
    device_key=int,
    model_key=int,
    kind_key=int,
    place_key=int,
    asked_at=float,
    ahead_seconds=float,  # from then until its task arrives, when its deadline and its delays start
    deadline_seconds=float,
    importance=float,
    cycles=float,
    bits=float,  # there and back
    expected_delay_seconds=float,
    split_key=int,  # or NO_SPLIT
    air_key=int,
    split_device_cycles=float,
    split_edge_cycles=float,
    split_bits=float,
    wait_seconds=float,  # parts of the expected delay: for the device's processor and uplink,
    device_run_seconds=float,  # for a split's first part,
    run_seconds=float,
    network_seconds=float,
    round_trip=float,  # and of the network's, the fixed part
    air_wait_seconds=float,  # and the wait for shared air
    batch_seconds=float,  # what a full batch would add to its running time
    response_end=np.int32,  # it starts where the last one ended
    placement=np.int8,
    is_learned=bool,
    is_trial=bool,
    has_ended=bool,
)


class OpenDecisions(NamedTuple):
    by_task: Index
    rows: Array  # oldest first
    responses: Array  # their bytes, end to end


@compiled
def attempt_key(device_key: int, task_key: int, attempt: int) -> int:
    return mix(mix(device_key, task_key), attempt)


@compiled
def undecided_key(device_key: int, name_key: int, attempt: int) -> int:
    """Of the row that notes an outcome whose decision is not held."""
    return attempt_key(device_key, name_key, -1 - attempt)


@compiled
def arrival_of(decision: Record) -> float:
    return float(decision.asked_at + decision.ahead_seconds)


@compiled
def find_retried(decisions: OpenDecisions, key: int, now: float) -> int:
    """Only for a while, as a device that starts again may use its task ids again."""
    row = find_row(decisions.by_task, key)
    if row == NO_ROW:
        return NO_ROW
    decision = decisions.rows[row]
    return row if now - arrival_of(decision) <= max(RETRY_SECONDS, decision.deadline_seconds) else NO_ROW


@compiled
def find_serial(decisions: OpenDecisions, device_key: int, serial: int) -> int:
    """NO_ROW for another device's."""
    count = decisions.by_task.state[0].count
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if decisions.rows[middle].serial < serial else (low, middle)
    if low == count:
        return NO_ROW
    found = decisions.rows[low]
    is_it = found.serial == serial and found.device_key == device_key and found.placement != NOT_DECIDED
    return low if is_it else NO_ROW


@compiled_inline
def response_start(decisions: OpenDecisions, row: int) -> int:
    return decisions.rows[row - 1].response_end if row else 0


@inlined
def response_of(decisions: OpenDecisions, row: int) -> Array:
    return decisions.responses[response_start(decisions, row) : decisions.rows[row].response_end]


@compiled_inline
def has_room_to_remember(decisions: OpenDecisions) -> bool:
    state = decisions.by_task.state[0]
    state.is_short = response_start(decisions, state.count) + MAX_RESPONSE_BYTES > len(decisions.responses)
    return has_room(decisions.by_task, 1) and not state.is_short


@compiled_inline
def remember(decisions: OpenDecisions, key: int, now: float) -> int:
    """Gives the new row, for the caller to complete."""
    row = add_row(decisions.by_task, key, now)
    decision = decisions.rows[row]
    decision.asked_at, decision.response_end = now, response_start(decisions, row)
    decision.serial = decisions.rows[row - 1].serial if row else 0
    return row


class RecentDecisions:
    """Kept for as long as a retry or an outcome can be expected, if there is room."""

    def __init__(self) -> None:
        self._table = Table(np.zeros(0, DECISION))
        self.open = OpenDecisions(self._table.index, self._table.arrays[0], np.empty(0, np.uint8))

    def __len__(self) -> int:
        return len(self._table)

    @property
    def size_bytes(self) -> int:
        return self._table.size_bytes + len(self.open.responses)

    def make_room(self, now: float) -> None:
        if self._table.is_short:
            kept = min(self._count_needed(now), MAX_SITE_DECISIONS // 2)
            self._keep(kept, spare=max(kept, _FIRST_CAPACITY))

    def expire(self, now: float) -> None:
        if 2 * (kept := self._count_needed(now)) < len(self):
            self._keep(kept, spare=kept)

    def forget_half(self) -> None:
        self._keep(len(self) // 2, spare=len(self) // 8)

    def _count_needed(self, now: float) -> int:
        rows = self.open.rows[: len(self)]
        lasts = np.clip(rows["deadline_seconds"], RETRY_SECONDS, IDLE_SECONDS) + RETRY_SECONDS
        needed = now - rows["asked_at"] - rows["ahead_seconds"] < lasts
        return len(rows) - int(needed.argmax()) if needed.any() else 0

    def _keep(self, count: int, spare: int) -> None:
        """The newest, or fewer where their responses are unusually long."""
        ends = np.concatenate([[0], self.open.rows["response_end"][: len(self)]])
        too_long = int(np.searchsorted(ends, ends[-1] - MAX_SITE_DECISIONS * _USUAL_RESPONSE_BYTES))
        first = max(len(self) - count, too_long)
        kept = self.open.responses[ends[first] : ends[-1]]
        room = max(len(kept) * spare // max(count, 1), spare * _USUAL_RESPONSE_BYTES)
        responses = np.empty(len(kept) + room + MAX_RESPONSE_BYTES * bool(spare), np.uint8)
        responses[: len(kept)] = kept
        self._table.keep_from(first, spare)
        self.open = OpenDecisions(self._table.index, self._table.arrays[0], responses)
        self.open.rows["response_end"][: len(self)] -= ends[first]
