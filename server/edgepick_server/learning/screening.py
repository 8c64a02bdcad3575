"""Takes the places that are failing out of a query's reach, but for a probe now and then."""

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.draws import mix, uniform
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.model.placement import Reason
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer
from edgepick_server.learning.blaming import blame_missing_outcomes, find_health, use_health
from edgepick_server.learning.health import admitted_share, await_outcome, is_probe_due, put_off_probe
from edgepick_server.learning.knowledge import ANY, ON_DEVICE, WHOLE_SITE, OpenKnowledge

OUTCOME_SECONDS = 1.0  # that a device has, after its task's end, to report it
OVERDUE_DELAYS, OVERDUE_SECONDS = 4.0, 10.0  # past both, a task is overdue however far off its deadline is


@compiled
def judge(place: Record, health: Record, head: Record, query: Record, reason: Reason, now: float) -> None:
    share = admitted_share(health, now)
    if share == 0 and head.may_probe and is_probe_due(health, query.importance, now):
        place.is_probe = True
    elif share < 1 and uniform(head.draw, place.key) > share and not place.is_failing:
        place.is_failing, place.reason = True, reason


@compiled
def judge_unproven(knowledge: OpenKnowledge, place: Record, head: Record, query: Record, now: float) -> None:
    """For an edge that takes none of its tasks, or has never reported or finished one where others do."""
    row = find_health(knowledge, WHOLE_SITE, ANY, place.key)
    if not place.is_deaf and row != NO_ROW and knowledge.health[row].succeeded_at:
        return
    if not (place.is_deaf or head.reports_outcome or head.has_free_worker):
        return  # nothing may ever prove it, so it takes what the others have no room for
    if head.reports_outcome and head.may_probe:
        place.is_unproven = True
        place.is_probe = row == NO_ROW or is_probe_due(knowledge.health[row], query.importance, now)
    place.is_failing, place.reason = (
        not place.is_probe,
        Reason.LOSING_TASKS if place.is_deaf else Reason.UNPROVEN,
    )


@compiled
def screen_place(knowledge: OpenKnowledge, place: Record, head: Record, query: Record, now: float) -> None:
    if place.is_deaf or (place.is_unheard and head.has_reporting_edge):
        judge_unproven(knowledge, place, head, query, now)
    if knowledge.health_rows.state[0].count == 0:
        return
    for witness in (WHOLE_SITE, query.device_key):
        row = find_health(knowledge, witness, query.kind_key, place.key)
        if row != NO_ROW:
            knowledge.health_rows.ids[row].used_at = now
            if head.lag_seconds > 0:  # outcomes may be shed or held back, so only reported failures count
                knowledge.health[row].awaited[:] = 0
            blame_missing_outcomes(knowledge, row, query.kind_key, place.key, now)
            reason = Reason.EJECTED if witness == WHOLE_SITE else Reason.FAILING_FOR_DEVICE
            judge(place, knowledge.health[row], head, query, reason, now)
            if witness == WHOLE_SITE:
                head.lost_edge_at = max(head.lost_edge_at, knowledge.health[row].ejected_at)


@compiled_inline
def screen(buffer: ParseBuffer, knowledge: OpenKnowledge, now: float) -> None:
    """If every place is failing, all stay in reach, as the task would be no better off with none."""
    head, query, device = buffer.head[0], buffer.queries[0], buffer.places[DEVICE_PLACE]
    device.key, head.draw = ON_DEVICE, mix(query.device_key, query.task_key or int(now * 1e9))
    some_are_well = False
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        place.is_probe = place.is_failing = place.is_unproven = place.is_trial = False
        if place.is_in_reach:
            screen_place(knowledge, place, head, query, now)
            some_are_well |= not place.is_failing
    for position in range(DEVICE_PLACE, query.edge_count):
        place = buffer.places[position]
        if place.is_failing and some_are_well:
            place.is_in_reach = False
            if position == DEVICE_PLACE:
                query.cpu_hz = 0.0
            else:
                buffer.edges[position].uplink_bits_per_second = 0.0


@compiled
def note_probe(knowledge: OpenKnowledge, place: Record, query: Record, now: float) -> None:
    if place.is_unproven:
        put_off_probe(use_health(knowledge, WHOLE_SITE, ANY, place.key, now), now)
    for witness in (WHOLE_SITE, query.device_key):
        row = find_health(knowledge, witness, query.kind_key, place.key)
        if row != NO_ROW and knowledge.health[row].is_ejected:
            put_off_probe(knowledge.health[row], now)


@compiled
def watch_for_outcome(knowledge: OpenKnowledge, query: Record, decision: Record, now: float) -> None:
    """Only where the kind has succeeded before, which shows that the site's devices do report."""
    everywhere = find_health(knowledge, WHOLE_SITE, query.kind_key, ANY)
    if everywhere != NO_ROW and knowledge.health[everywhere].succeeded_at:
        expected = query.expected_delay_seconds + decision.batch_seconds
        patience = min(query.deadline_seconds, max(OVERDUE_DELAYS * expected, OVERDUE_SECONDS))
        health = use_health(knowledge, WHOLE_SITE, query.kind_key, decision.place_key, now)
        start = now + query.ahead_seconds
        await_outcome(health, decision.serial, query.device_key, start, start + patience + OUTCOME_SECONDS)
