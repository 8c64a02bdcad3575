"""The compiled path from the bytes of queries to the bytes of their answers."""

from typing import NamedTuple

from edgepick_policy.decision import Program, decide_by_keys
from edgepick_policy.jit.compiled import Array, Record, compiled, entry_point, inlined, record
from edgepick_policy.jit.draws import NO_TASK_KEY
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.edge_state import restart_utilisation
from edgepick_policy.model.placement import Place
from edgepick_server.codec.parse_buffer import IN_REQUEST, MANY_EDGES, OUTSIZED, ParseBuffer, refuse
from edgepick_server.codec.requests import REQUEST, read_request
from edgepick_server.codec.responses import BATCHED, Stamp, write_response, write_wrapped
from edgepick_server.codec.wire import read_field
from edgepick_server.completing import complete_edges, rank_edges
from edgepick_server.explaining import list_rows
from edgepick_server.following import follow_decision, forecast_air_wait
from edgepick_server.learning.knowledge import OpenKnowledge, has_room_to_learn
from edgepick_server.learning.outsized import is_outsized, note_deadline
from edgepick_server.learning.recalling import recall, write_times
from edgepick_server.learning.screening import screen
from edgepick_server.learning.trials import plan_trials
from edgepick_server.notes.decision_lines import note_decision
from edgepick_server.notes.shorthand import Page, is_full
from edgepick_server.state.recent_decisions import (
    NO_SPLIT,
    OpenDecisions,
    attempt_key,
    find_retried,
    has_room_to_remember,
    remember,
    response_of,
    response_start,
    undecided_key,
)
from edgepick_server.state.site import OpenSite

TALLY = record(
    serial=int,  # of the latest decision
    retries=int,
    trials=int,
    placements=(int, max(Place) + 1),  # by Place
    response_bytes=int,  # of the latest, which ends the output
)


class Context(NamedTuple):
    """All that answering takes but the site."""

    program: Program
    workspace: Workspace
    max_edges: int
    reads_ranks: bool
    buffer: ParseBuffer
    ballot: Array
    stamp: Stamp
    tally: Array
    out: Array
    logs: bool
    options: Array  # the rest are for the log
    page: Page


@compiled
def is_still_offered(decision: Record, head: Record, query: Record) -> bool:
    """A task that was given up may come again as one that must run, and one that was cut as a whole one."""
    has_split = decision.split_key == NO_SPLIT
    for key in head.split_keys[: query.split_count]:
        has_split |= key == decision.split_key
    return has_split and (decision.placement != Place.DROP or query.may_drop != 0)


@inlined
def earlier_response(buffer: ParseBuffer, decisions: OpenDecisions, key: int, now: float) -> Array:
    """Empty unless the query is a retry."""
    query = buffer.queries[0]
    row = find_retried(decisions, key, now) if query.task_key != NO_TASK_KEY else NO_ROW
    if row == NO_ROW or not is_still_offered(decisions.rows[row], buffer.head[0], query):
        return decisions.responses[:0]
    return response_of(decisions, row)


@compiled
def apply_knowledge(buffer: ParseBuffer, knowledge: OpenKnowledge, ballot: Array, now: float) -> bool:
    """False if room must be made first."""
    is_learned = buffer.head[0].is_learned
    if is_learned and not has_room_to_learn(knowledge, buffer.queries[0].edge_count):
        return False
    screen(buffer, knowledge, now)
    if not is_learned:
        return True
    recall(buffer, knowledge, ballot[0])
    plan_trials(buffer, knowledge)
    write_times(buffer, True)
    return has_room_to_learn(knowledge, 0)


@inlined
def new_response(
    context: Context, site: OpenSite, key: int, data: Array, is_apart: bool, now: float
) -> Array:
    """Empty, with nothing booked, if the policy cannot take the query or something must first make room."""
    buffer, tally, decisions = context.buffer, context.tally[0], site.decisions
    head, query, nothing = buffer.head[0], buffer.queries[0], decisions.responses[:0]
    if query.edge_count > context.max_edges:
        refuse(buffer.head, MANY_EDGES, IN_REQUEST, REQUEST.edges, 0.0)
        return nothing
    if not has_room_to_remember(decisions):
        return nothing
    if head.is_live:
        if not apply_knowledge(buffer, site.knowledge, context.ballot, now):
            return nothing
        if not is_apart and is_outsized(site.knowledge.longest_deadlines, query, buffer.edges, now):
            head.problem = OUTSIZED
            return nothing
    if context.reads_ranks:
        rank_edges(buffer)
    if not decide_by_keys(
        context.program, context.workspace, site.ledger, buffer.queries, buffer.edges, buffer.loads
    ):
        return nothing
    tally.serial += 1
    tally.placements[query.placement.kind] += 1
    row = decisions.by_task.state[0].count
    start = response_start(decisions, row)
    if head.is_live:
        # No task's key is negative, and an unnamed task is never retried.
        remember(decisions, -tally.serial if query.task_key == NO_TASK_KEY else key, now)
        decisions.rows[row].serial = tally.serial
        decisions.rows[row].air_wait_seconds = forecast_air_wait(context.program, context.workspace, query)
        if head.reports_outcome and query.task_key != NO_TASK_KEY:
            # The outcome of a task that did not wait for its answer may have overtaken its query.
            ended = undecided_key(query.device_key, query.task_key, head.attempt)
            head.reports_outcome = find_retried(decisions, ended, now) == NO_ROW
        follow_decision(buffer, site.knowledge, site.reports, decisions.rows[row], now)
        note_deadline(site.knowledge.longest_deadlines, query, is_apart, now)
        for edge in buffer.edges[: query.edge_count]:
            restart_utilisation(site.ledger.arrays.edge_states[edge.row], head.lost_edge_at)
        tally.trials += decisions.rows[row].is_trial
    end = write_response(decisions.responses, start, buffer, data, context.stamp, tally.serial)
    if head.is_live:
        decisions.rows[row].response_end = end
        if context.logs:
            count = list_rows(context.options, context.program, context.workspace, buffer, site.reports)
            note_decision(context.page, buffer, data, context.stamp, site.reports, context.options[:count])
    return decisions.responses[start:end]


@entry_point
def answer_queries(
    context: Context, site: OpenSite, data: Array, call: int, at: int, most: int, is_apart: bool, now: float
) -> tuple[int, int, int, int]:
    """Answers up to `most` queries from byte `at`, while they are valid and are for the first one's site.

    Gives how many it answered, how many of those were new, where it stopped, and the size of its output.
    `is_apart` says that the ledger is a spare one, which can take an outsized query.
    """
    buffer, first_serial = context.buffer, context.tally[0].serial
    head, query = buffer.head[0], buffer.queries[0]
    answered, size, first_site = 0, 0, (0, 0, 0.0)
    while answered < most and not is_full(context.page.counts[0]):
        start, end = read_field(data, at)[2:] if call == BATCHED else (0, len(data))
        if not read_request(buffer, data, start, end, now):
            break
        its_site = head.site_key, head.run_key, query.slot_seconds
        if (answered and (its_site != first_site or head.explains)) or not complete_edges(
            buffer, site.reports, context.max_edges, now
        ):
            break
        key = attempt_key(query.device_key, query.task_key, head.attempt)
        response = earlier_response(buffer, site.decisions, key, now)
        context.tally[0].retries += len(response) > 0
        if not len(response):
            response = new_response(context, site, key, data, is_apart, now)
        if not len(response):
            break
        size, context.tally[0].response_bytes = (
            write_wrapped(context.out, size, call, response),
            len(response),
        )
        answered, at, first_site = answered + 1, end, its_site
        if head.explains:  # which reads the workspace as this decision has left it
            break
    return answered, context.tally[0].serial - first_serial, at, size
