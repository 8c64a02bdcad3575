"""Counts a task's failure or success for its place, as its device finds that place and as the site does."""

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.jit.table import NO_ROW, find_row, use_row
from edgepick_server.learning.health import (
    AWAITED,
    DEVICE_CHANCE,
    DEVICE_STRIKES,
    MEMORY_SECONDS,
    SITE_CHANCE,
    SITE_STRIKES,
    note_failure,
    note_success,
)
from edgepick_server.learning.knowledge import (
    ANY,
    ON_DEVICE,
    WHOLE_SITE,
    OpenKnowledge,
    has_room_to_learn,
    health_key,
)


@compiled
def use_health(knowledge: OpenKnowledge, witness: int, kind: int, place: int, now: float) -> Record:
    """There must be room for it."""
    return knowledge.health[use_row(knowledge.health_rows, health_key(witness, kind, place), now)]


@compiled
def find_health(knowledge: OpenKnowledge, witness: int, kind: int, place: int) -> int:
    return find_row(knowledge.health_rows, health_key(witness, kind, place))


@compiled
def blame(knowledge: OpenKnowledge, device: int, kind: int, place: int, asked_at: float, now: float) -> None:
    own = use_health(knowledge, device, kind, place, now)
    # A device that already avoids the edge has had its say, and one device's processor is like no other's.
    if place != ON_DEVICE and not own.is_ejected:
        shared = use_health(knowledge, WHOLE_SITE, kind, place, now)
        whole_edge = use_health(knowledge, WHOLE_SITE, ANY, place, now)
        fails_other_kinds = whole_edge.ejected_at > max(0.0, now - MEMORY_SECONDS, whole_edge.succeeded_at)
        least = DEVICE_STRIKES if fails_other_kinds else SITE_STRIKES
        everywhere = use_health(knowledge, WHOLE_SITE, kind, ANY, now)
        note_failure(shared, everywhere, device, least, SITE_CHANCE, asked_at, now)
        if shared.is_ejected:
            whole_edge.ejected_at = now
    everywhere = use_health(knowledge, device, kind, ANY, now)
    each_task = int(1e6 * asked_at)  # so one that is missed and then reported strikes once
    note_failure(own, everywhere, each_task, DEVICE_STRIKES, DEVICE_CHANCE, asked_at, now)


@compiled
def credit(knowledge: OpenKnowledge, device: int, kind: int, place: int, asked_at: float, now: float) -> None:
    if place != ON_DEVICE:
        for its_kind, its_place in ((kind, place), (kind, ANY), (ANY, place)):
            note_success(use_health(knowledge, WHOLE_SITE, its_kind, its_place, now), asked_at, now)
    # A device gets rows of its own only once it has had a failure.
    everywhere = find_health(knowledge, device, kind, ANY)
    if everywhere != NO_ROW:
        note_success(knowledge.health[everywhere], asked_at, now)
        note_success(use_health(knowledge, device, kind, place, now), asked_at, now)


@compiled
def clear_task(knowledge: OpenKnowledge, device: int, kind: int, failures: int) -> None:
    """It has succeeded on a second try, so its earlier failures are no sign of a kind that fails anywhere."""
    for witness in (WHOLE_SITE, device):
        row = find_health(knowledge, witness, kind, ANY)
        if row != NO_ROW:
            knowledge.health[row].failures = max(0.0, knowledge.health[row].failures - failures)


@compiled
def blame_missing_outcomes(knowledge: OpenKnowledge, row: int, kind: int, edge: int, now: float) -> None:
    """`row` is the site's, for that kind and edge."""
    health = knowledge.health[row]
    for i in range(AWAITED):
        if health.awaited[i] and now > health.overdue_at[i] and has_room_to_learn(knowledge, 0):
            health.awaited[i] = 0
            blame(knowledge, health.awaited_from[i], kind, edge, health.awaited_since[i], now)
