"""The compiled path from the bytes of queries to the bytes of their answers."""

from typing import NamedTuple

from edgepick_policy.decision import Program, decide_by_keys
from edgepick_policy.jit.compiled import Array, entry_point, inlined, record
from edgepick_policy.jit.draws import NO_TASK_KEY
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.ledger import OpenLedger
from edgepick_policy.model.placement import Place
from edgepick_server.codec.parse_buffer import IN_REQUEST, MANY_EDGES, ParseBuffer, refuse
from edgepick_server.codec.requests import REQUEST, read_request
from edgepick_server.codec.responses import BATCHED, Stamp, write_response, write_wrapped
from edgepick_server.codec.wire import read_field
from edgepick_server.state.load_reports import OpenReports, complete_edges
from edgepick_server.state.recent_decisions import (
    Generation,
    find_retried,
    next_response_at,
    remember,
    task_key,
)

TALLY = record(
    serial=int,  # of the latest decision
    retries=int,
    placements=(int, max(Place) + 1),  # by Place
    response_bytes=int,  # of the latest, which ends the output
)


class Context(NamedTuple):
    """All that answering takes but the ledger and the recent decisions."""

    program: Program
    workspace: Workspace
    max_edges: int
    buffer: ParseBuffer
    reports: OpenReports
    stamp: Stamp
    salt: int
    tally: Array
    out: Array


@inlined
def earlier_response(context: Context, young: Generation, old: Generation, key: int, now: float) -> Array:
    """Empty unless the query is a retry."""
    if context.buffer.head[0].is_live and context.buffer.queries[0].task_key != NO_TASK_KEY:
        for generation in (young, old):
            row = find_retried(generation, key, now)
            if row != NO_ROW:
                if (
                    generation.decisions[row].placement == Place.DROP
                    and not context.buffer.queries[0].may_drop
                ):
                    break  # it was given up, and has come again as a task that must run
                context.tally[0].retries += 1
                return generation.responses[generation.decisions[row].start : generation.decisions[row].end]
    return young.responses[:0]


@inlined
def new_response(context: Context, ledger: OpenLedger, young: Generation, key: int, data: Array) -> Array:
    """Empty, with nothing booked, if the policy cannot take the query or something must first make room."""
    buffer, tally, start = context.buffer, context.tally[0], next_response_at(young)
    query = buffer.queries[0]
    if query.edge_count > context.max_edges:
        refuse(buffer.head, MANY_EDGES, IN_REQUEST, REQUEST.edges, 0.0)
        return young.responses[:0]
    if start == NO_ROW or not decide_by_keys(
        context.program, context.workspace, ledger, buffer.queries, buffer.edges, buffer.loads
    ):
        return young.responses[:0]
    tally.serial += 1
    tally.placements[query.placement.kind] += 1
    end = write_response(young.responses, start, buffer, data, context.stamp, tally.serial)
    if buffer.head[0].is_live:
        decision = remember(young, key, tally.serial, query)
        decision.site_key, decision.placement = buffer.head[0].site_key, query.placement.kind
        decision.start, decision.end = start, end
        if query.placement.kind == Place.EDGE:
            edge = buffer.edges[query.placement.edge]
            decision.edge_key, decision.run_seconds = edge.key, query.cycles / edge.cpu_hz
    return young.responses[start:end]


@entry_point
def answer_queries(
    context: Context,
    young: Generation,
    old: Generation,
    ledger: OpenLedger,
    data: Array,
    call: int,
    at: int,
    most: int,
    now: float,
) -> tuple[int, int, int, int]:
    """Answers up to `most` queries from byte `at`, while they are valid and are for the first one's ledger.

    Gives how many it answered, how many of those were new, where it stopped, and the size of its output.
    """
    buffer, first_serial = context.buffer, context.tally[0].serial
    head, query = buffer.head[0], buffer.queries[0]
    answered, size, first_ledger = 0, 0, (0, 0, 0.0)
    while answered < most:
        start, end = read_field(data, at)[2:] if call == BATCHED else (0, len(data))
        if not read_request(buffer, data, start, end, now):
            break
        its_ledger = head.site_key, head.run_key, query.slot_seconds
        if (answered and its_ledger != first_ledger) or not complete_edges(buffer, context.reports, now):
            break
        key = task_key(context.salt, head.site_key, query.device_key, query.task_key)
        response = earlier_response(context, young, old, key, now)
        if not len(response):
            response = new_response(context, ledger, young, key, data)
        if not len(response):
            break
        size, context.tally[0].response_bytes = (
            write_wrapped(context.out, size, call, response),
            len(response),
        )
        answered, at, first_ledger = answered + 1, end, its_ledger
    return answered, context.tally[0].serial - first_serial, at, size
