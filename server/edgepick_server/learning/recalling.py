"""Gives each place in a query the running time and the link that the site has learned for it."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.table import NO_ROW, find_row, use_row
from edgepick_policy.model.placement import WHOLE
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer
from edgepick_server.learning.estimates import bears_out, own_unit_seconds
from edgepick_server.learning.knowledge import (
    DEVICE_LINK,
    DEVICE_TIME,
    EDGE_TIME,
    MODEL_LINK,
    MODEL_TIME,
    OpenKnowledge,
    estimate_key,
)
from edgepick_server.learning.parts import cut_where_quickest, cycles_of, idle_seconds
from edgepick_server.learning.samples import voter_of
from edgepick_server.limits import LARGEST, SMALLEST_DIVISOR

# One other device's word is checked after a few queries, and counts only if it is near any stated time.
HEARSAY_USES, HEARSAY_FACTOR = 4, 3.0
# With nothing to go on, in deadlines: both look in time, and an edge looks worth the upload.
DEVICE_GUESS, EDGE_GUESS = 1 / 2, 1 / 8
WARY_GUESS = 0.9  # for a device, while one of its model is finding out
GUESSED_BIT_SECONDS = 1e-9
MOST_STRETCH = 4.0  # a link's rate is not known for tasks this many times the size that it was measured with


@compiled
def believed(estimate: Record, ballot: Record, device_key: int, stated: float) -> tuple[float, bool]:
    """The seconds for a unit that this device should count on, and whether they are one other device's word.

    They are NaN if there is neither a sample nor a stated time.
    """
    if estimate.samples.count == 0:
        return stated, False
    if estimate.voters > 1:
        return estimate.unit_seconds, False
    own = own_unit_seconds(estimate, ballot, voter_of(device_key))
    if own < np.inf:
        return own, False
    if estimate.unit_seconds > stated * HEARSAY_FACTOR or estimate.unit_seconds < stated / HEARSAY_FACTOR:
        return stated, False
    return estimate.unit_seconds, True


@compiled
def is_doubted(estimate: Record, is_hearsay: bool) -> bool:
    estimate.hearsay_uses += is_hearsay
    return is_hearsay and estimate.hearsay_uses > HEARSAY_USES


@compiled
def recall_run(knowledge: OpenKnowledge, ballot: Record, place: Record, query: Record, hz: float) -> None:
    """From the place's `time_row`. `hz` is the stated speed, or 0."""
    place.stated_cycle_seconds = 1 / hz if hz else np.nan
    estimate = knowledge.estimates[place.time_row]
    place.cycle_seconds, is_hearsay = believed(estimate, ballot, query.device_key, place.stated_cycle_seconds)
    place.has_doubted_run, place.has_doubted_link = is_doubted(estimate, is_hearsay), False
    place.split, place.first_part_seconds = WHOLE, 0.0


@compiled
def recall_device(
    knowledge: OpenKnowledge, ballot: Record, place: Record, head: Record, query: Record
) -> None:
    """What it has measured comes first, then what it states, and then what like devices have measured."""
    rows, now = knowledge.estimate_rows, query.now_seconds
    own_key = estimate_key(DEVICE_TIME, query.device_key, query.kind_key)
    model_row = use_row(rows, estimate_key(MODEL_TIME, head.model_key, query.kind_key), now)
    own_row = find_row(rows, own_key)
    is_own = query.cpu_hz > 0 or (own_row != NO_ROW and knowledge.estimates[own_row].samples.count > 0)
    place.time_row = use_row(rows, own_key, now) if is_own else model_row
    recall_run(knowledge, ballot, place, query, query.cpu_hz)
    model = knowledge.estimates[model_row]
    if model.voters > 1 and bears_out(model, place.cycle_seconds / model.unit_seconds):
        place.time_row = model_row  # so that one trial does for all of them
    place.link_row, place.up_bit_seconds, place.down_bit_seconds, place.round_trip = NO_ROW, 0.0, 0.0, 0.0


@compiled
def find_link(knowledge: OpenKnowledge, device_key: int, model_key: int, edge_key: int, stated: bool) -> int:
    """A device's first call also had to connect, so it alone does not overrule its model's."""
    own = find_row(knowledge.estimate_rows, estimate_key(DEVICE_LINK, device_key, edge_key))
    if stated or (own != NO_ROW and knowledge.estimates[own].samples.count > 1):
        return own
    alike = find_row(knowledge.estimate_rows, estimate_key(MODEL_LINK, model_key, edge_key))
    return alike if own == NO_ROW or (alike != NO_ROW and knowledge.estimates[alike].voters > 1) else own


@compiled
def take_stated_link(place: Record, edge: Record) -> None:
    place.up_bit_seconds, place.round_trip = 1 / edge.uplink_bits_per_second, edge.round_trip_seconds
    place.down_bit_seconds, place.measured_bits = 1 / edge.downlink_bits_per_second, -1.0


@compiled
def recall_link(
    knowledge: OpenKnowledge, ballot: Record, place: Record, edge: Record, head: Record, query: Record
) -> None:
    """In the same order as a device's own running time."""
    take_stated_link(place, edge)
    is_stated = not np.isnan(edge.uplink_bits_per_second)
    place.link_row = find_link(knowledge, query.device_key, head.model_key, edge.key, is_stated)
    if place.link_row == NO_ROW:
        return
    knowledge.estimate_rows.ids[place.link_row].used_at = query.now_seconds
    link, bits = knowledge.estimates[place.link_row], query.size_bits + query.result_bits
    bit_seconds, is_hearsay = believed(link, ballot, query.device_key, np.nan)
    place.has_doubted_link = is_doubted(link, is_hearsay)
    if bits > MOST_STRETCH * link.fitted_bits:  # most of what was measured may have been the round trip
        place.measured_bits, place.measured_bit_seconds = MOST_STRETCH * link.fitted_bits, bit_seconds
        least = bit_seconds * link.fitted_bits / bits
        bit_seconds = min(
            bit_seconds, max(least, place.up_bit_seconds) if is_stated else MOST_STRETCH * least
        )
    place.up_bit_seconds = place.down_bit_seconds = bit_seconds
    place.round_trip = link.fixed_seconds


@compiled_inline
def drop_harmful_hearsay(buffer: ParseBuffer) -> None:
    """One device's word is not enough to keep the others off every edge."""
    query = buffer.queries[0]
    for place in buffer.places[: query.edge_count]:
        if place.is_in_reach and idle_seconds(place, query) <= query.deadline_seconds:
            return
    for position in range(query.edge_count):
        place, edge = buffer.places[position], buffer.edges[position]
        if place.has_doubted_run:
            place.cycle_seconds = place.stated_cycle_seconds
        if place.has_doubted_link:
            take_stated_link(place, edge)


@compiled_inline
def guess_the_rest(buffer: ParseBuffer, knowledge: OpenKnowledge) -> None:
    """An unknown edge is taken to be like the slowest that is known, and its link like the best."""
    query, slowest, best_link = buffer.queries[0], 0.0, np.inf
    for place in buffer.places[: query.edge_count]:
        if (
            place.is_in_reach
            and cycles_of(query, place.split) * place.cycle_seconds <= query.deadline_seconds
        ):
            slowest = max(slowest, place.cycle_seconds)
        if place.is_in_reach and place.up_bit_seconds < best_link:
            best_link = place.up_bit_seconds
    deadline = query.deadline_seconds / max(query.cycles, SMALLEST_DIVISOR)
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        place.is_guessed, place.has_guessed_link = (
            np.isnan(place.cycle_seconds),
            np.isnan(place.up_bit_seconds),
        )
        if place.is_guessed and position == DEVICE_PLACE:
            is_on_trial = query.now_seconds < knowledge.estimates[place.time_row].trial_until
            place.cycle_seconds = (WARY_GUESS if is_on_trial else DEVICE_GUESS) * deadline
        elif place.is_guessed:
            place.cycle_seconds = slowest or EDGE_GUESS * deadline
        if place.has_guessed_link:
            place.up_bit_seconds = best_link if best_link < np.inf else GUESSED_BIT_SECONDS


@compiled_inline
def recall(buffer: ParseBuffer, knowledge: OpenKnowledge, ballot: Record) -> None:
    head, query = buffer.head[0], buffer.queries[0]
    recall_device(knowledge, ballot, buffer.places[DEVICE_PLACE], head, query)
    for position in range(query.edge_count):
        place, edge = buffer.places[position], buffer.edges[position]
        key = estimate_key(EDGE_TIME, edge.key, query.kind_key)
        place.time_row = use_row(knowledge.estimate_rows, key, query.now_seconds)
        recall_run(knowledge, ballot, place, query, edge.cpu_hz)
        recall_link(knowledge, ballot, place, edge, head, query)
    if query.split_count:
        cut_where_quickest(buffer.places, query)
    drop_harmful_hearsay(buffer)
    guess_the_rest(buffer, knowledge)
    if query.split_count:  # again, now that every time has a value
        cut_where_quickest(buffer.places, query)


@compiled
def rate_of(unit_seconds: float) -> float:
    return min(max(1 / unit_seconds, SMALLEST_DIVISOR), LARGEST)


@compiled_inline
def write_times(buffer: ParseBuffer, hopefully: bool) -> None:
    """Into the records that the policy reads."""
    query = buffer.queries[0]
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        share = place.hoped_share if hopefully else 1.0
        speed = rate_of(share * place.cycle_seconds)
        if position == DEVICE_PLACE:
            query.cpu_hz = speed if place.is_in_reach else 0.0
            continue
        edge = buffer.edges[position]
        edge.cpu_hz = speed
        edge.uplink_bits_per_second = rate_of(share * place.up_bit_seconds) if place.is_in_reach else 0.0
        if place.is_in_reach:
            edge.round_trip_seconds = share * place.round_trip
            if place.down_bit_seconds and query.result_bits:
                edge.downlink_bits_per_second = rate_of(share * place.down_bit_seconds)
