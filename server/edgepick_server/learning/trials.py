"""Decides what the site tries out. A place whose time is in doubt is offered to the policy at a hopeful time.

The policy still decides, so a trial is booked like any task, and stays off an edge that is full.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.draws import mix, uniform
from edgepick_policy.jit.table import NO_ROW
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer
from edgepick_server.learning.estimates import MOST_AGREEMENT, RECOVERED_SHARE
from edgepick_server.learning.knowledge import OpenKnowledge
from edgepick_server.learning.parts import cycles_of, idle_seconds, network_seconds

# Tasks for each place between trials. Each sample that bears an estimate out doubles it.
FIRST_GAP, STATED_AGREEMENT = 8, 3
TEMPTING_SHARE = 0.5  # of the best known place's time, which is enough for the policy to pick the trial
DRIFT, LEAST_HOPED_SHARE = 0.45, 0.25  # how far a time may have moved unseen: as a spread, and at most
# A place that would be late is tried again only this long after its last sample: soon if it used to be
# quicker, and otherwise in case that was a cold start. The second grows fourfold with each such trial.
RECOVERY_SECONDS, COLD_START_SECONDS = 4.0, 30.0
TRIAL_SECONDS = 5.0  # that a trial has for its outcome, beyond its deadline


@compiled
def gaps_passed(estimate: Record, query: Record) -> int:
    """A trial is due after one. They are longer for an important kind, as a trial risks its deadline."""
    agreement = estimate.agreement if estimate.samples.count else STATED_AGREEMENT
    caution = min(2.0**agreement * max(query.importance, 1.0), 2.0**MOST_AGREEMENT)
    return int(estimate.passed_over / (FIRST_GAP * (query.edge_count + 1) * caution))


@compiled
def may_have_recovered(estimate: Record, query: Record, is_own: bool) -> bool:
    """A device that finds a place slow by itself is as slow to look again as after a cold start."""
    waited = query.now_seconds - estimate.sampled_at
    return (
        0 < estimate.best_unit_seconds < RECOVERED_SHARE * estimate.unit_seconds * np.exp(-estimate.spread)
        and waited > (COLD_START_SECONDS if is_own else RECOVERY_SECONDS)
        and estimate.passed_over >= FIRST_GAP
    )


@compiled
def may_have_been_cold(estimate: Record, place: Record, query: Record) -> bool:
    is_stated_late = cycles_of(query, place.split) * place.stated_cycle_seconds > query.deadline_seconds
    waited = query.now_seconds - estimate.sampled_at
    return (
        estimate.samples.count > 0
        and not is_stated_late
        and waited > COLD_START_SECONDS * 4.0**estimate.rechecks
        and estimate.passed_over >= FIRST_GAP
    )


@compiled
def drawn_share(estimate: Record, place: Record, query: Record) -> float:
    """By an index that is drawn once for each gap, so the worse a place looks, the more gaps it waits."""
    if estimate.samples.count == 0:
        return LEAST_HOPED_SHARE  # a stated time may be far out
    draw = mix(mix(place.key, int(1e6 * estimate.sampled_at)), gaps_passed(estimate, query))
    index = np.sqrt(-2 * np.log(uniform(draw, 0))) * np.cos(np.pi * uniform(draw, 1))  # by Box and Muller
    return max(np.exp(-abs(index) * (DRIFT + estimate.spread / estimate.samples.count)), LEAST_HOPED_SHARE)


@compiled
def hoped_share(knowledge: OpenKnowledge, place: Record, query: Record, best: float) -> float:
    """Of its estimated time. `best` is the shortest time of any place that is known."""
    estimate, seconds = knowledge.estimates[place.time_row], idle_seconds(place, query)
    estimate.passed_over += 1
    is_own = estimate.voters < 2 and place.key < 0
    if place.link_row != NO_ROW:
        knowledge.estimates[place.link_row].passed_over += 1
        if not place.is_guessed and 2 * network_seconds(place, query) > seconds:  # the link matters more
            estimate, is_own = knowledge.estimates[place.link_row], True
    if query.now_seconds < estimate.trial_until:
        return 1.0
    tempting = min(1.0, TEMPTING_SHARE * min(best, query.deadline_seconds) / seconds) if seconds else 1.0
    if place.is_guessed or place.needs_checking or may_have_recovered(estimate, query, is_own):
        return tempting
    if seconds <= query.deadline_seconds:
        return drawn_share(estimate, place, query) if gaps_passed(estimate, query) else 1.0
    # Where the task is late anyway a trial costs nothing, and without one it would be given up for ever.
    is_late_anyway = best > query.deadline_seconds and gaps_passed(estimate, query) > 0
    return tempting if is_late_anyway or may_have_been_cold(estimate, place, query) else 1.0


@compiled_inline
def plan_trials(buffer: ParseBuffer, knowledge: OpenKnowledge) -> None:
    """One device's word on an edge is worth a trial only if no other edge is known to be of use."""
    head, query, best, has_sure_edge = buffer.head[0], buffer.queries[0], np.inf, False
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        place.needs_checking = position != DEVICE_PLACE and (place.has_doubted_run or place.has_doubted_link)
        if place.is_in_reach and not (place.is_guessed or place.is_probe):
            seconds = idle_seconds(place, query)
            best = min(best, seconds)
            is_sure = position != DEVICE_PLACE and not place.needs_checking
            has_sure_edge |= is_sure and seconds <= query.deadline_seconds
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        place.hoped_share, place.needs_checking = 1.0, place.needs_checking and not has_sure_edge
        if place.is_in_reach and head.reports_outcome:
            if head.may_probe:
                place.hoped_share = hoped_share(knowledge, place, query, best)
            place.is_trial = place.hoped_share < 1 or place.is_guessed or place.has_guessed_link


@compiled
def note_choice(knowledge: OpenKnowledge, place: Record, query: Record) -> None:
    """No other task is offered the place at a hopeful time until this one's outcome is in, or is overdue."""
    now, is_trial = query.now_seconds, place.is_trial and (place.hoped_share < 1 or place.is_guessed)
    for row in (place.time_row, place.link_row):
        if row != NO_ROW:
            estimate = knowledge.estimates[row]
            estimate.passed_over = 0
            if is_trial and now >= estimate.trial_until:
                lasts = min(query.ahead_seconds + query.deadline_seconds, COLD_START_SECONDS)
                estimate.trial_until = now + lasts + TRIAL_SECONDS
                estimate.rechecks += (
                    estimate.samples.count > 0 and now - estimate.sampled_at > COLD_START_SECONDS
                )
