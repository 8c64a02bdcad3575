"""The compiled path from the bytes of queries to the bytes of their answers."""

from typing import NamedTuple

from edgepick_policy.decision import Program
from edgepick_policy.jit.compiled import Array, entry_point, pasted
from edgepick_policy.jit.draws import NO_TASK_KEY
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.ledger.ledger import OpenLedger, decide_by_keys
from edgepick_policy.records import Desk, record
from edgepick_server.codec.parse_buffer import IN_REQUEST, MANY_EDGES, Form, refuse
from edgepick_server.codec.requests import REQUEST, read_request
from edgepick_server.codec.responses import BATCHED, Stamp, placement_of, write_response, write_wrapped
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
    placements=(int, 4),  # by pb.Placement
    response_bytes=int,  # of the latest, which ends the output
)


class Bench(NamedTuple):
    """All that answering takes but the ledger and the recent decisions."""

    program: Program
    desk: Desk
    max_edges: int
    form: Form
    reports: OpenReports
    stamp: Stamp
    salt: int
    tally: Array
    out: Array


@pasted
def earlier_response(bench: Bench, young: Generation, old: Generation, key: int, now: float) -> Array:
    """Empty unless the query is a retry."""
    if bench.form.head[0].is_live and bench.form.queries[0].task_key != NO_TASK_KEY:
        for generation in (young, old):
            row = find_retried(generation, key, now)
            if row != NO_ROW:
                bench.tally[0].retries += 1
                return generation.responses[generation.decisions[row].start : generation.decisions[row].end]
    return young.responses[:0]


@pasted
def new_response(bench: Bench, ledger: OpenLedger, young: Generation, key: int, data: Array) -> Array:
    """Empty, with nothing booked, if the policy cannot take the query or something must first make room."""
    form, tally, start = bench.form, bench.tally[0], next_response_at(young)
    query = form.queries[0]
    if query.edge_count > bench.max_edges:
        refuse(form.head, MANY_EDGES, IN_REQUEST, REQUEST.edges, 0.0)
        return young.responses[:0]
    if start == NO_ROW or not decide_by_keys(
        bench.program, bench.desk, ledger, form.queries, form.edges, form.loads
    ):
        return young.responses[:0]
    tally.serial += 1
    tally.placements[placement_of(query.choice)] += 1
    end = write_response(young.responses, start, form, data, bench.stamp, tally.serial)
    if form.head[0].is_live:
        decision = remember(young, key, tally.serial, query)
        decision.site_key, decision.placement = form.head[0].site_key, placement_of(query.choice)
        decision.start, decision.end = start, end
        if query.choice >= 0:
            edge = form.edges[query.choice]
            decision.edge_key, decision.run_seconds = edge.key, query.cycles / edge.cpu_hz
    return young.responses[start:end]


@entry_point
def answer_queries(
    bench: Bench,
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
    form, first_serial = bench.form, bench.tally[0].serial
    head, query = form.head[0], form.queries[0]
    answered, size, first_ledger = 0, 0, (0, 0, 0.0)
    while answered < most:
        start, end = read_field(data, at)[2:] if call == BATCHED else (0, len(data))
        if not read_request(form, data, start, end, now):
            break
        its_ledger = head.site_key, head.run_key, query.slot_seconds
        if (answered and its_ledger != first_ledger) or not complete_edges(form, bench.reports, now):
            break
        key = task_key(bench.salt, head.site_key, query.device_key, query.task_key)
        response = earlier_response(bench, young, old, key, now)
        if not len(response):
            response = new_response(bench, ledger, young, key, data)
        if not len(response):
            break
        size, bench.tally[0].response_bytes = write_wrapped(bench.out, size, call, response), len(response)
        answered, at, first_ledger = answered + 1, end, its_ledger
    return answered, bench.tally[0].serial - first_serial, at, size
