"""Follows a live decision up: notes what its outcome will be set against, and what the site is to watch."""

from edgepick_policy.decision import LEARNED, Program
from edgepick_policy.jit.compiled import Record, compiled, compiled_inline, inlined
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.model.batches import batch_time
from edgepick_policy.model.placement import WHOLE, Place, is_set_aside
from edgepick_policy.model.records import NO_AIR
from edgepick_policy.model.time import return_delay_seconds
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer, add_text
from edgepick_server.learning.knowledge import OpenKnowledge
from edgepick_server.learning.parts import bits_of, cut_at, cycles_of, first_cycles_of, idle_seconds
from edgepick_server.learning.recalling import write_times
from edgepick_server.learning.screening import note_probe, watch_for_outcome
from edgepick_server.learning.trials import note_choice
from edgepick_server.state.deliveries import note_sent
from edgepick_server.state.load_reports import OpenReports
from edgepick_server.state.recent_decisions import NO_SPLIT

# Only a few tasks are watched at once, so those that are further off would leave no room for the rest.
WATCHED_AHEAD_SECONDS = 2.0


@inlined
def forecast_air_wait(program: Program, workspace: Workspace, query: Record) -> float:
    """Of the task that has just been placed. Only a learned policy foresees any."""
    if query.air_key == NO_AIR or query.placement.kind != Place.EDGE or program.rule != LEARNED:
        return 0.0
    task = workspace.task[0]
    route = workspace.routes[workspace.options[task.action].route]
    ready = max(task.uplink_wait, task.compute_wait + route.device_work if route.device_work else 0.0)
    return max(0.0, float(route.arrival - ready - route.upload))


@compiled
def note_split(head: Record, query: Record, decision: Record) -> None:
    split = query.placement.split
    decision.split_key, decision.split_bits = (
        head.split_keys[split],
        bits_of(query, split) + query.result_bits,
    )
    decision.split_device_cycles = first_cycles_of(query, split)
    decision.split_edge_cycles = cycles_of(query, split)
    if decision.split_device_cycles:
        head.device_run_seconds = decision.device_run_seconds = decision.split_device_cycles / query.cpu_hz
        decision.wait_seconds = max(
            query.compute_wait_seconds, query.uplink_wait_seconds - head.device_run_seconds
        )


@compiled_inline
def note_parts(buffer: ParseBuffer, decision: Record, position: int) -> None:
    """Of the expected delay."""
    head, query = buffer.head[0], buffer.queries[0]
    if position == DEVICE_PLACE:
        decision.wait_seconds, head.run_seconds = query.compute_wait_seconds, query.cycles / query.cpu_hz
    else:
        edge, split = buffer.edges[position], query.placement.split
        decision.wait_seconds, decision.round_trip = query.uplink_wait_seconds, edge.round_trip_seconds
        if split != WHOLE:
            note_split(head, query, decision)
        run = head.run_seconds = cycles_of(query, split) / edge.cpu_hz
        decision.batch_seconds = batch_time(run, edge.max_batch * run, edge.batch_increment) - run
        head.upload_seconds = bits_of(query, split) / edge.uplink_bits_per_second + decision.air_wait_seconds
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
    is_watched = head.reports_outcome and query.ahead_seconds <= WATCHED_AHEAD_SECONDS
    if place.report_row != NO_ROW:
        reported = reports.edges[place.report_row]
        head.address_start, head.address_end = add_text(buffer, reported.address[: reported.address_length])
        has_guessed_start = decision.device_run_seconds > 0 and buffer.places[DEVICE_PLACE].is_guessed
        if is_watched and not (place.has_guessed_link or has_guessed_start):
            note_sent(reported.deliveries, decision)
    is_expected_in_time = query.expected_delay_seconds <= query.deadline_seconds
    if is_watched and is_expected_in_time and not is_set_aside(query.placement):
        watch_for_outcome(knowledge, query, decision, now)


@compiled
def take_back_hope(knowledge: OpenKnowledge, place: Record, device: Record, query: Record) -> None:
    """The policy was told hopeful times for any place on trial. A split tries out its device too."""
    cut_at(place, device, query, query.placement.split)
    first = place.first_part_seconds
    query.expected_delay_seconds += (1 - place.hoped_share) * max(0.0, idle_seconds(place, query) - first)
    note_choice(knowledge, place, query)
    if first:
        query.expected_delay_seconds += (1 - device.hoped_share) * first
        note_choice(knowledge, device, query)
        place.is_trial |= device.is_trial


@compiled
def follow_decision(
    buffer: ParseBuffer, knowledge: OpenKnowledge, reports: OpenReports, decision: Record, now: float
) -> None:
    head, query = buffer.head[0], buffer.queries[0]
    decision.device_key, decision.model_key = query.device_key, head.model_key
    decision.kind_key, decision.deadline_seconds = query.kind_key, query.deadline_seconds
    decision.cycles, decision.bits = query.cycles, query.size_bits + query.result_bits
    decision.importance, decision.split_key, decision.air_key = query.importance, NO_SPLIT, query.air_key
    decision.placement, decision.is_learned = query.placement.kind, head.is_learned
    decision.ahead_seconds = query.ahead_seconds
    if head.is_learned:  # the answer and the log give what is believed, and not what a trial hoped for
        write_times(buffer, False)
    if query.placement.kind not in (Place.LOCAL, Place.EDGE):
        return
    position = query.placement.edge if query.placement.kind == Place.EDGE else DEVICE_PLACE
    place = buffer.places[position]
    if head.is_learned:
        take_back_hope(knowledge, place, buffer.places[DEVICE_PLACE], query)
    if place.is_probe:
        note_probe(knowledge, place, query, now)
    head.is_trial = decision.is_trial = place.is_trial or place.is_probe
    decision.place_key, decision.expected_delay_seconds = place.key, query.expected_delay_seconds
    note_parts(buffer, decision, position)
    if position != DEVICE_PLACE:
        watch_edge(buffer, knowledge, reports, decision, now)
