"""Whether a place is failing, by outlier detection: eject it, probe it, and bring it back gently.

Tasks are ordered by when they were asked about, since failures are reported sooner than successes.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record

MOST_STRIKES, AWAITED = 8, 4
MOST_AWAITED_OF_ONE_DEVICE = 2
# Failures in a row that eject a place, and how unlikely they must be at the rate that tasks fail elsewhere.
SITE_STRIKES, SITE_CHANCE = 4, 1e-5  # each from another device
DEVICE_STRIKES, DEVICE_CHANCE = 2, 0.05
LEAST_STRIKE_SHARE = 0.5  # of the tasks sent meanwhile, whose successes may not have been reported yet
MOST_USUAL_FAILURES, USUAL_TASKS = 0.25, 4.0  # a place's own past counts as this many tasks elsewhere
MEMORY_SECONDS = 10.0  # of the counts of tasks and failures
FIRST_PROBE_SECONDS, LONGEST_PROBE_SECONDS = 1.0, 4.0
MOST_CAUTION = 4.0  # an important task waits up to this many times as long before it is a probe
SLOW_START_SECONDS, FIRST_SHARE = 1.0, 0.25
FORGIVEN_SECONDS = 30.0  # with no failure, for clients that never report a success

# One kind of task in one place, as the site or as one device finds it.
HEALTH = record(
    strikes=int,
    struck_by=(int, MOST_STRIKES),  # devices
    struck_at=(float, MOST_STRIKES),
    succeeded_at=float,
    tasks=float,  # these two fade
    failures=float,
    counted_at=float,
    failed_at=float,
    is_ejected=bool,
    ejected_at=float,
    probe_at=float,
    probe_seconds=float,
    returned_at=float,
    awaited=(int, AWAITED),  # the serials of a few decisions whose outcomes are to come, or 0
    awaited_from=(int, AWAITED),
    awaited_since=(float, AWAITED),
    overdue_at=(float, AWAITED),
)


@compiled
def count_task(health: Record, tasks: float, failures: float, now: float) -> None:
    kept = np.exp((health.counted_at - now) / MEMORY_SECONDS)
    health.tasks, health.failures = kept * health.tasks + tasks, kept * health.failures + failures
    health.counted_at = now


@compiled
def strikes_needed(health: Record, everywhere: Record, least: int, chance: float) -> float:
    """More where the kind fails in other places too, as it is then the tasks that are at fault.

    While other places have had few tasks, how often they used to fail in this one stands in.
    """
    before = max(0.0, health.failures - health.strikes - 1) / health.tasks
    usual = 0.0 if health.is_ejected else min(before, MOST_USUAL_FAILURES)
    failures, tasks = (
        max(0.0, everywhere.failures - health.failures),
        max(0.0, everywhere.tasks - health.tasks),
    )
    share = (failures + usual * USUAL_TASKS) / (tasks + USUAL_TASKS)
    return max(least, np.log(chance) / np.log(share)) if 0 < share < 1 else least


@compiled
def remove_strikes(health: Record, until: float) -> None:
    kept = 0
    for i in range(health.strikes):
        if health.struck_at[i] > until:
            health.struck_by[kept], health.struck_at[kept] = health.struck_by[i], health.struck_at[i]
            kept += 1
    health.strikes = kept


@compiled
def add_strike(health: Record, striker: int, asked_at: float) -> None:
    """It replaces an earlier one by the same striker."""
    rate = (health.tasks - health.failures) / MEMORY_SECONDS
    remove_strikes(health, asked_at - MOST_STRIKES / (LEAST_STRIKE_SHARE * rate) if rate > 0 else 0.0)
    place = 0
    while place < min(health.strikes, MOST_STRIKES - 1) and health.struck_by[place] != striker:
        place += 1
    health.struck_by[place], health.struck_at[place] = striker, asked_at
    health.strikes = max(health.strikes, place + 1)


@compiled
def is_streak(health: Record, needed: float) -> bool:
    first, last = np.inf, 0.0
    for struck_at in health.struck_at[: health.strikes]:
        first, last = min(first, struck_at), max(last, struck_at)
    sent = (last - first) * (health.tasks - health.failures) / MEMORY_SECONDS
    return health.strikes >= max(needed, LEAST_STRIKE_SHARE * sent)


@compiled
def put_off_probe(health: Record, now: float) -> None:
    health.probe_seconds = min(max(2 * health.probe_seconds, FIRST_PROBE_SECONDS), LONGEST_PROBE_SECONDS)
    health.probe_at = now + health.probe_seconds


@compiled
def is_probe_due(health: Record, importance: float, now: float) -> bool:
    return now >= health.probe_at + health.probe_seconds * (min(max(importance, 1.0), MOST_CAUTION) - 1)


@compiled
def bring_back(health: Record, now: float) -> None:
    health.is_ejected, health.returned_at, health.strikes = False, now, 0


@compiled
def note_failure(
    health: Record, everywhere: Record, striker: int, least: int, chance: float, asked_at: float, now: float
) -> None:
    """`everywhere` counts the same kind's tasks in all places, this one included."""
    count_task(health, 1.0, 1.0, now)
    count_task(everywhere, 1.0, 1.0, now)
    health.failed_at, needed = now, strikes_needed(health, everywhere, least, chance)
    if health.is_ejected:
        if needed > MOST_STRIKES:  # it is no worse than the other places
            bring_back(health, now)
    elif asked_at > health.succeeded_at:
        add_strike(health, striker, asked_at)
        if is_streak(health, needed):
            if now - health.returned_at > MEMORY_SECONDS:
                health.probe_seconds = 0.0
            health.is_ejected, health.ejected_at = True, now
            put_off_probe(health, now)


@compiled
def note_success(health: Record, asked_at: float, now: float) -> None:
    count_task(health, 1.0, 0.0, now)
    health.succeeded_at = max(health.succeeded_at, asked_at)
    remove_strikes(health, asked_at)
    if health.is_ejected and asked_at >= health.ejected_at:
        bring_back(health, now)


@compiled
def admitted_share(health: Record, now: float) -> float:
    """Of the tasks that could use the place, probes aside."""
    if health.is_ejected and now - health.failed_at > FORGIVEN_SECONDS:
        bring_back(health, now)
    if health.is_ejected:
        return 0.0
    return FIRST_SHARE + (now - health.returned_at) / SLOW_START_SECONDS if health.returned_at else 1.0


@compiled
def await_outcome(health: Record, serial: int, device_key: int, now: float, overdue_at: float) -> None:
    """Only a few tasks are watched at once. If a place hangs, they are enough to show it."""
    free, own = -1, 0
    for i in range(AWAITED):
        if health.awaited[i] == 0:
            free = i
        else:
            own += health.awaited_from[i] == device_key
    if free >= 0 and own < MOST_AWAITED_OF_ONE_DEVICE:
        health.awaited[free], health.awaited_from[free] = serial, device_key
        health.awaited_since[free], health.overdue_at[free] = now, overdue_at


@compiled
def stop_awaiting(health: Record, serial: int) -> None:
    for i in range(AWAITED):
        if health.awaited[i] == serial:
            health.awaited[i] = 0
