"""The compiled path of outcomes: each finds its decision, frees its booking, and teaches the site."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, entry_point, record
from edgepick_policy.jit.draws import NO_TASK_KEY, mix
from edgepick_policy.jit.table import NO_ROW, find_row
from edgepick_policy.ledger.outcomes import close_booking
from edgepick_policy.model.placement import Place
from edgepick_policy.model.records import NO_AIR
from edgepick_server.learning.blaming import blame, clear_task, credit, find_health
from edgepick_server.learning.health import stop_awaiting
from edgepick_server.learning.knowledge import WHOLE_SITE, OpenKnowledge, has_room_to_learn
from edgepick_server.learning.timing import (
    infer_from_delay,
    infer_from_skip,
    learn_overrun,
    learn_times,
    leave_out_air_wait,
)
from edgepick_server.state.deliveries import note_delivered, note_never_sent
from edgepick_server.state.recent_decisions import (
    NO_SPLIT,
    OpenDecisions,
    arrival_of,
    attempt_key,
    find_retried,
    find_serial,
    has_room_to_remember,
    remember,
    undecided_key,
)
from edgepick_server.state.site import OpenSite

STALE_SECONDS = 5.0  # an older outcome says nothing of its place's health now
# A task that is cancelled after this share of its deadline, or this many times its forecast, was overdue.
OVERDUE_SHARE, OVERDUE_DELAYS, LEAST_OVERDUE_SECONDS = 0.8, 3.0, 0.02
NO_DECISION_ID = -1

# In the order that feedback.py gives them. A time that is not known is NaN.
OUTCOME = record(
    serial=int,  # 0 for another server's decision, or NO_DECISION_ID
    decision_key=int,
    device_key=int,
    task_key=int,  # with NO_DECISION_ID
    attempt=int,
    placement=int,
    place_key=int,
    failed=bool,
    skipped=bool,
    cancelled=bool,
    invalid=bool,
    released=bool,
    delay_seconds=float,
    deadline_seconds=float,
    age_seconds=float,
    run_seconds=float,
    network_seconds=float,
    device_run_seconds=float,
    split_key=int,
    has_task=bool,  # the next six are known
    model_key=int,
    kind_key=int,
    whole_cycles=float,
    device_cycles=float,  # of a split's first part
    cycles=float,  # that ran in its place
    bits=float,
    # The rest are found here.
    importance=float,
    is_new=bool,
    has_decision=bool,
    was_trial=bool,
    round_trip=float,
    batch_seconds=float,
    expected_delay_seconds=float,  # NaN unless it went where it was sent
)


@compiled_inline
def find_decision(decisions: OpenDecisions, outcome: Record, now: float) -> int:
    if outcome.serial != NO_DECISION_ID:
        return find_serial(decisions, outcome.device_key, outcome.serial)
    # A device that gave up waiting may still have had its task booked.
    return find_retried(decisions, attempt_key(outcome.device_key, outcome.task_key, outcome.attempt), now)


@compiled_inline
def is_first_without_decision(decisions: OpenDecisions, outcome: Record, now: float) -> bool:
    """One that names neither a decision nor a task always is."""
    name = outcome.task_key if outcome.serial == NO_DECISION_ID else mix(outcome.decision_key, 0)
    if name == NO_TASK_KEY:
        return True
    key = undecided_key(outcome.device_key, name, outcome.attempt)
    if find_row(decisions.by_task, key) != NO_ROW:
        return False
    remember(decisions, key, now)
    return True


@compiled
def is_fault_of_place(outcome: Record) -> bool:
    expected, delay = outcome.expected_delay_seconds, outcome.delay_seconds
    is_late = delay >= OVERDUE_SHARE * outcome.deadline_seconds
    if outcome.skipped or (is_late and expected > outcome.deadline_seconds):  # it was only too busy
        return False
    is_overdue = is_late or delay > OVERDUE_DELAYS * expected + outcome.batch_seconds + LEAST_OVERDUE_SECONDS
    return is_overdue or not outcome.cancelled


@compiled
def learn_from(
    knowledge: OpenKnowledge, ballot: Record, outcome: Record, asked_at: float, now: float
) -> None:
    device, kind, place = outcome.device_key, outcome.kind_key, outcome.place_key
    if outcome.skipped or not outcome.failed:
        learn_times(knowledge, ballot, outcome, now)
    if outcome.age_seconds > STALE_SECONDS:
        return
    if not outcome.failed:
        credit(knowledge, device, kind, place, asked_at, now)
        if outcome.attempt:
            clear_task(knowledge, device, kind, outcome.attempt)
    elif is_fault_of_place(outcome):
        blame(knowledge, device, kind, place, asked_at, now)


@compiled
def describe_task(outcome: Record, decision: Record) -> None:
    outcome.has_task, outcome.model_key, outcome.kind_key = True, decision.model_key, decision.kind_key
    outcome.whole_cycles = decision.cycles
    if outcome.split_key == NO_SPLIT:
        outcome.cycles, outcome.bits = decision.cycles, decision.bits
    elif outcome.split_key == decision.split_key:
        outcome.device_cycles = decision.split_device_cycles
        outcome.cycles, outcome.bits = decision.split_edge_cycles, decision.split_bits
    else:  # it was cut elsewhere, so there is no work to set its times against
        outcome.run_seconds = outcome.network_seconds = outcome.device_run_seconds = np.nan


@compiled_inline
def close_decision(site: OpenSite, ballot: Record, outcome: Record, decision: Record, now: float) -> None:
    decision.has_ended, outcome.importance = True, decision.importance
    outcome.deadline_seconds = outcome.deadline_seconds or decision.deadline_seconds
    if not outcome.has_task:
        describe_task(outcome, decision)
    overrun = np.nan
    is_in_its_place = outcome.placement == decision.placement and outcome.place_key == decision.place_key
    if is_in_its_place and outcome.split_key == decision.split_key:
        outcome.expected_delay_seconds, outcome.was_trial = decision.expected_delay_seconds, decision.is_trial
        outcome.round_trip, outcome.batch_seconds = decision.round_trip, decision.batch_seconds
        if not decision.is_learned:
            if decision.placement == Place.EDGE and not outcome.failed:
                overrun = learn_overrun(site.knowledge, ballot, outcome, decision.run_seconds, now)
        elif outcome.skipped:
            infer_from_skip(outcome, decision)
        elif not outcome.failed:
            overrun = 0.0  # learned times need no second correction
            if np.isnan(outcome.run_seconds):
                infer_from_delay(site.knowledge, outcome, decision)
    if decision.placement != Place.EDGE:
        return
    leave_out_air_wait(outcome, decision)
    row = find_health(site.knowledge, WHOLE_SITE, decision.kind_key, decision.place_key)
    if row != NO_ROW:
        stop_awaiting(site.knowledge.health[row], decision.serial)
    row = find_row(site.reports.rows, decision.place_key) if outcome.released else NO_ROW
    if row != NO_ROW:
        note_never_sent(site.reports.edges[row].deliveries, decision)
    due = decision.asked_at + (decision.ahead_seconds + decision.deadline_seconds)
    for key, its_overrun in ((decision.place_key, overrun), (decision.air_key, np.nan)):
        row = NO_ROW if key == NO_AIR else find_row(site.ledger.edges, key)
        if row != NO_ROW:
            close_booking(site.ledger.arrays, row, decision.device_key, due, its_overrun)


@compiled_inline
def take_outcome(site: OpenSite, ballot: Record, outcome: Record, now: float) -> None:
    row = find_decision(site.decisions, outcome, now)
    asked_at = max(now - outcome.age_seconds - outcome.delay_seconds, 1e-9)
    if outcome.skipped:
        outcome.run_seconds = outcome.network_seconds = np.nan
    outcome.has_decision = row != NO_ROW
    if outcome.has_decision:
        decision = site.decisions.rows[row]
        outcome.is_new, asked_at = not decision.has_ended, max(min(arrival_of(decision), now), 1e-9)
        if outcome.is_new:
            close_decision(site, ballot, outcome, decision, now)
    else:
        outcome.is_new = is_first_without_decision(site.decisions, outcome, now)
    if (
        outcome.invalid
        or outcome.released
        or not (outcome.is_new and outcome.has_task and outcome.placement in (Place.LOCAL, Place.EDGE))
    ):
        return
    learn_from(site.knowledge, ballot, outcome, asked_at, now)
    row = find_row(site.reports.rows, outcome.place_key)
    if not outcome.failed and row != NO_ROW:
        deliveries = site.reports.edges[row].deliveries
        if deliveries.is_deaf and asked_at > deliveries.due_at[0]:
            note_delivered(deliveries)


@entry_point
def take_outcomes(site: OpenSite, ballot: Array, outcomes: Array, first: int, now: float) -> int:
    """From the one at `first`. Gives where it stopped, which is before the end if room must be made."""
    for position in range(first, len(outcomes)):
        if not (has_room_to_learn(site.knowledge, 0) and has_room_to_remember(site.decisions)):
            return position
        take_outcome(site, ballot[0], outcomes[position], now)
    return len(outcomes)
