"""Which tasks start without waiting a round trip for the service's answer, by the SDK's rules.

A burst's queries go together, so each of those waits one round trip.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import NO_EDGE, Place, Reason
from edgepick_policy.model.routes import in_reach
from edgepick_policy.model.time import SECONDS_IN_AN_HOUR, return_delay_seconds

STEADY_GAPS, PERIOD_TOLERANCE = 3, 0.2
PERIOD_MEMORY, MOST_STRAYS, LONGEST_STRAY = 16, 2, 4  # gaps, gaps in a row, and periods
LEAST_TOLERANCE_SECONDS, MOST_TOLERANCE_SECONDS = 0.005, 0.25
LIKE_FACTOR, DEADLINE_TOLERANCE = 1.5, 0.2
FRESH_SECONDS, MOST_UNASKED = 2.0, 7  # for which an answer counts, and local tasks in a row


@compiled
def _is_near(one: float, other: float) -> bool:
    return one <= LIKE_FACTOR * other and other <= LIKE_FACTOR * one


@compiled
def _is_like(task: Record, announced: Record) -> bool:
    is_as_urgent = abs(task.deadline_seconds / announced.deadline_seconds - 1) <= DEADLINE_TOLERANCE
    return (
        is_as_urgent
        and _is_near(task.size_bits, announced.size_bits)
        and _is_near(task.cycles, announced.cycles)
    )


@compiled
def _is_on_time(rhythm: Record, time: float) -> bool:
    """By a steady period, which it also learns. One late task makes two stray gaps, which are forgiven."""
    gap, period, was_steady = time - rhythm.time, rhythm.period, rhythm.steady_gaps >= STEADY_GAPS
    beats = max(np.rint((time - rhythm.beat) / period), 1.0) if was_steady else 1.0
    tolerance = min(max(PERIOD_TOLERANCE * period, LEAST_TOLERANCE_SECONDS), MOST_TOLERANCE_SECONDS)
    is_on_time = was_steady and abs(time - rhythm.beat - beats * period) <= tolerance
    if gap > 0 and abs(gap - period) <= PERIOD_TOLERANCE * period:
        rhythm.steady_gaps += 1
        rhythm.period += (gap - period) / min(rhythm.steady_gaps, PERIOD_MEMORY)
    elif was_steady and rhythm.strays < MOST_STRAYS and gap < LONGEST_STRAY * period:
        rhythm.strays += 1
        rhythm.beat += np.rint((time - rhythm.beat) / period) * period
        return is_on_time
    else:
        rhythm.period, rhythm.steady_gaps, is_on_time = gap, 1, False
    rhythm.beat, rhythm.strays = time, 0
    return is_on_time


@compiled
def was_asked_ahead(rhythm: Record, task: Record, query: Record) -> bool:
    """If so, the query gets the size and work that were announced: those of its kind's last task."""
    has_last = rhythm.deadline_seconds > 0
    was_asked = has_last and _is_on_time(rhythm, query.now_seconds) and _is_like(task, rhythm)
    if was_asked:
        query.size_bits, query.cycles = rhythm.size_bits, rhythm.cycles
    rhythm.time, rhythm.deadline_seconds = query.now_seconds, task.deadline_seconds
    rhythm.size_bits, rhythm.cycles = task.size_bits, task.cycles
    return was_asked


@compiled
def _idle_cost(query: Record, edge: Record) -> float:
    upload, work = query.size_bits / edge.uplink_bits_per_second, query.cycles / edge.cpu_hz
    back = return_delay_seconds(edge.round_trip_seconds, query.result_bits, edge.downlink_bits_per_second)
    money = query.seconds_per_money * edge.price_per_hour / SECONDS_IN_AN_HOUR
    return upload * (1 + query.surcharge_per_upload_second) + work * (1 + money) + back


@compiled
def note_answer(rhythm: Record, query: Record) -> None:
    placement = query.placement
    is_plain = placement.kind in (Place.LOCAL, Place.EDGE) and placement.reason == Reason.NONE
    rhythm.answer_holds_until = query.now_seconds + FRESH_SECONDS if is_plain else 0.0
    rhythm.answered_edge, rhythm.unasked = placement.edge, 0


@compiled
def _is_best_on_device(query: Record, edges: Array) -> bool:
    run, has_edge = query.cycles / query.cpu_hz, False
    cost = (
        query.compute_wait_seconds + run * (1 + query.surcharge_per_compute_second) + query.surcharge_seconds
    )
    for edge in edges:
        if in_reach(query, edge):
            if query.split_count or _idle_cost(query, edge) <= cost:
                return False
            has_edge = True
    return in_time(query.compute_wait_seconds + run, query.deadline_seconds) or not (
        has_edge or query.may_drop
    )


@compiled
def knows_answer(rhythm: Record, query: Record, edges: Array) -> bool:
    """Only while the service's last answer agrees. The query then only tells it where the task went."""
    if query.now_seconds >= rhythm.answer_holds_until:
        return False
    if rhythm.answered_edge != NO_EDGE:
        is_only_place = not (query.cpu_hz or query.may_drop or query.split_count)
        for position, edge in enumerate(edges):
            is_only_place &= in_reach(query, edge) == (position == rhythm.answered_edge)
        return is_only_place
    if rhythm.unasked >= MOST_UNASKED or not _is_best_on_device(query, edges):
        return False
    rhythm.unasked, query.may_drop = rhythm.unasked + 1, False
    for edge in edges:
        edge.uplink_bits_per_second = 0.0
    return True
