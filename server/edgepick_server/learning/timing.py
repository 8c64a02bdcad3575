"""Turns what an outcome measured into samples of its running time and of its link."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.jit.table import NO_ROW, find_row, use_row
from edgepick_server.learning.estimates import PACKET_BITS, fit_link, fit_unit_seconds, note_fit, note_sample
from edgepick_server.learning.knowledge import (
    DEVICE_LINK,
    DEVICE_TIME,
    EDGE_TIME,
    MODEL_LINK,
    MODEL_TIME,
    ON_DEVICE,
    OVERRUN,
    OpenKnowledge,
    estimate_key,
)
from edgepick_server.learning.samples import voter_of
from edgepick_server.limits import SMALLEST_DIVISOR

MOST_RISE_BY_SKIP = 2.0  # times the estimate, as an edge may have skipped a task for another reason
LEAST_PART = 0.1  # of a task's work: a smaller part's time is mostly overhead, and counts only as a start
# For a task whose outcome has only its delay:
LEAST_RUN_SHARE = 0.1  # of that, however slow the link looks
SLOW_LINK_DELAYS = 1.5  # a task that met no queue and took this many times the forecast has a slow link


@compiled
def learn_time(
    knowledge: OpenKnowledge,
    ballot: Record,
    key: int,
    outcome: Record,
    cycles: float,
    seconds: float,
    now: float,
) -> None:
    if not (seconds >= 0 and cycles >= SMALLEST_DIVISOR):
        return
    estimate = knowledge.estimates[use_row(knowledge.estimate_rows, key, now)]
    if cycles < LEAST_PART * outcome.whole_cycles and estimate.samples.count:
        estimate.trial_until = 0.0
        return
    note_sample(estimate, voter_of(outcome.device_key), cycles, seconds, outcome.was_trial, now)
    fit_unit_seconds(estimate, ballot, 0.0)
    note_fit(estimate)


@compiled
def learn_link(knowledge: OpenKnowledge, ballot: Record, key: int, outcome: Record, now: float) -> None:
    link = knowledge.estimates[use_row(knowledge.estimate_rows, key, now)]
    if link.samples.count == 0:
        link.fixed_seconds = outcome.round_trip
    bits = max(outcome.bits, PACKET_BITS)
    note_sample(link, voter_of(outcome.device_key), bits, outcome.network_seconds, outcome.was_trial, now)
    fit_link(link, ballot)
    note_fit(link)


@compiled
def learn_times(knowledge: OpenKnowledge, ballot: Record, outcome: Record, now: float) -> None:
    device, model, kind, place = outcome.device_key, outcome.model_key, outcome.kind_key, outcome.place_key
    cycles, seconds = outcome.cycles, outcome.run_seconds
    if place != ON_DEVICE:
        learn_time(knowledge, ballot, estimate_key(EDGE_TIME, place, kind), outcome, cycles, seconds, now)
        cycles, seconds = outcome.device_cycles, outcome.device_run_seconds
    for key in (estimate_key(MODEL_TIME, model, kind), estimate_key(DEVICE_TIME, device, kind)):
        learn_time(knowledge, ballot, key, outcome, cycles, seconds, now)
    if outcome.network_seconds >= 0 and place != ON_DEVICE:
        learn_link(knowledge, ballot, estimate_key(DEVICE_LINK, device, place), outcome, now)
        learn_link(knowledge, ballot, estimate_key(MODEL_LINK, model, place), outcome, now)


@compiled
def learn_overrun(
    knowledge: OpenKnowledge, ballot: Record, outcome: Record, stated: float, now: float
) -> float:
    """How much longer than stated the edge's tasks run, as a share. NaN until two devices agree on it."""
    if not (outcome.run_seconds >= 0 and SMALLEST_DIVISOR <= stated <= 1 / SMALLEST_DIVISOR):
        return np.nan
    key = estimate_key(OVERRUN, outcome.place_key, 0)
    estimate = knowledge.estimates[use_row(knowledge.estimate_rows, key, now)]
    note_sample(estimate, voter_of(outcome.device_key), stated, outcome.run_seconds, False, now)
    fit_unit_seconds(estimate, ballot, 0.0)
    return estimate.unit_seconds - 1 if estimate.voters > 1 else np.nan


@compiled
def leave_out_air_wait(outcome: Record, decision: Record) -> None:
    """A link is learned as it is with the air to itself, since the forecast adds the wait.

    The time is scaled, as subtracting a forecast that rests on the estimate would make the estimate swing.
    """
    expected, measured = (
        decision.network_seconds - decision.round_trip,
        outcome.network_seconds - decision.round_trip,
    )
    if 0 < decision.air_wait_seconds < expected and measured > 0:
        outcome.network_seconds -= measured * decision.air_wait_seconds / expected


@compiled
def infer_from_skip(outcome: Record, decision: Record) -> None:
    """An edge skips only what takes longer than is left, which may be all that the site ever learns of it."""
    left = decision.deadline_seconds - outcome.delay_seconds
    outcome.run_seconds = outcome.network_seconds = np.nan
    was_sent = decision.device_run_seconds == 0 or outcome.device_run_seconds >= 0
    if outcome.place_key != ON_DEVICE and was_sent and left > decision.run_seconds:
        outcome.run_seconds = min(left, MOST_RISE_BY_SKIP * decision.run_seconds)


@compiled
def infer_from_delay(knowledge: OpenKnowledge, outcome: Record, decision: Record) -> None:
    """The forecast's error is put down to running, unless the site's other devices find the edge quicker."""
    is_timed = (
        outcome.device_run_seconds >= 0
    )  # a split's first part; if not, it takes its share of the error
    delay = outcome.delay_seconds - decision.wait_seconds - (outcome.device_run_seconds if is_timed else 0.0)
    network = decision.network_seconds if np.isnan(outcome.network_seconds) else outcome.network_seconds
    at_place = decision.expected_delay_seconds - decision.wait_seconds - decision.network_seconds
    at_place -= decision.device_run_seconds * is_timed
    running_share = min(decision.run_seconds / at_place, 1.0) if at_place > 0 else 1.0
    if not delay > 0:
        return
    stay = max(delay - network, LEAST_RUN_SHARE * delay)
    outcome.run_seconds = running_share * stay
    if not is_timed and 0 < decision.device_run_seconds <= at_place:
        outcome.device_run_seconds = decision.device_run_seconds / at_place * stay
        running_share += decision.device_run_seconds / at_place
    if outcome.place_key == ON_DEVICE or outcome.network_seconds >= 0 or running_share < 1 / SLOW_LINK_DELAYS:
        return
    row = find_row(knowledge.estimate_rows, estimate_key(EDGE_TIME, outcome.place_key, outcome.kind_key))
    is_slow = row != NO_ROW and knowledge.estimates[row].voters > 1 and delay > SLOW_LINK_DELAYS * at_place
    beyond_edge = max(delay - at_place, 0.0)
    outcome.network_seconds = beyond_edge if is_slow else min(beyond_edge, network)
