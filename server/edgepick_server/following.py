"""Follows a live decision up: notes what its outcome will be set against, and what the site is to watch."""

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.model.placement import Place, is_set_aside
from edgepick_policy.model.time import return_delay_seconds
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer, add_text
from edgepick_server.learning.knowledge import OpenKnowledge
from edgepick_server.learning.recalling import idle_seconds, write_times
from edgepick_server.learning.screening import note_probe, watch_for_outcome
from edgepick_server.learning.trials import note_choice
from edgepick_server.state.deliveries import note_sent
from edgepick_server.state.load_reports import OpenReports


@compiled_inline
def note_parts(buffer: ParseBuffer, decision: Record, position: int) -> None:
    """Of the expected delay."""
    head, query = buffer.head[0], buffer.queries[0]
    if position == DEVICE_PLACE:
        decision.wait_seconds, head.run_seconds = query.compute_wait_seconds, query.cycles / query.cpu_hz
    else:
        edge = buffer.edges[position]
        decision.wait_seconds, decision.round_trip = query.uplink_wait_seconds, edge.round_trip_seconds
        head.run_seconds = query.cycles / edge.cpu_hz
        head.upload_seconds = query.size_bits / edge.uplink_bits_per_second
        head.network_seconds = head.upload_seconds + return_delay_seconds(
            edge.round_trip_seconds, query.result_bits, edge.downlink_bits_per_second
        )
    decision.run_seconds, decision.network_seconds = head.run_seconds, head.network_seconds


@compiled_inline
def watch_edge(
    buffer: ParseBuffer, knowledge: OpenKnowledge, reports: OpenReports, decision: Record, now: float
) -> None:
    head, query = buffer.head[0], buffer.queries[0]
    place = buffer.places[query.placement.edge]
    if place.report_row != NO_ROW:
        reported = reports.edges[place.report_row]
        head.address_start, head.address_end = add_text(buffer, reported.address[: reported.address_length])
        if head.reports_outcome and not place.has_guessed_link:
            transit = decision.wait_seconds + decision.network_seconds
            note_sent(reported.deliveries, query.device_key, transit, now)
    is_expected_in_time = query.expected_delay_seconds <= query.deadline_seconds
    if head.reports_outcome and is_expected_in_time and not is_set_aside(query.placement):
        watch_for_outcome(knowledge, place.key, query, decision.serial, now)


@compiled
def follow_decision(
    buffer: ParseBuffer, knowledge: OpenKnowledge, reports: OpenReports, decision: Record, now: float
) -> None:
    head, query = buffer.head[0], buffer.queries[0]
    decision.device_key, decision.model_key = query.device_key, head.model_key
    decision.kind_key, decision.deadline_seconds = query.kind_key, query.deadline_seconds
    decision.cycles, decision.bits = query.cycles, query.size_bits + query.result_bits
    decision.importance = query.importance
    decision.placement, decision.is_learned = query.placement.kind, head.is_learned
    if head.is_learned:  # the answer and the log give what is believed, and not what a trial hoped for
        write_times(buffer, False)
    if query.placement.kind not in (Place.LOCAL, Place.EDGE):
        return
    position = query.placement.edge if query.placement.kind == Place.EDGE else DEVICE_PLACE
    place = buffer.places[position]
    if head.is_learned:
        query.expected_delay_seconds += (1 - place.hoped_share) * idle_seconds(place, query)
        note_choice(knowledge, place, query)
    if place.is_probe:
        note_probe(knowledge, place, query, now)
    head.is_trial = decision.is_trial = place.is_trial or place.is_probe
    decision.place_key, decision.expected_delay_seconds = place.key, query.expected_delay_seconds
    note_parts(buffer, decision, position)
    if position != DEVICE_PLACE:
        watch_edge(buffer, knowledge, reports, decision, now)
