"""Completes a query from its site's load reports: the edges that it leaves out, and their fields."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.draws import mix
from edgepick_policy.jit.table import NO_ROW, find_row
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import Reason
from edgepick_policy.query import MAX_EDGES, USUAL_BATCH_INCREMENT
from edgepick_server.codec.parse_buffer import (
    DEVICE_PLACE,
    IN_EDGE,
    MISSING,
    NO_SPEED,
    ParseBuffer,
    add_edge,
    name_of,
    refuse,
)
from edgepick_server.codec.requests import EDGE
from edgepick_server.state.load_reports import OpenReports, lost_at, resample, why_not_taken


@compiled_inline
def add_site_edges(buffer: ParseBuffer, reports: OpenReports, most: int, now: float) -> None:
    """Where there are more than a query can hold, each device gets a stretch of them that is its own."""
    query, count = buffer.queries[0], reports.rows.state[0].count
    named, first = query.edge_count, mix(query.device_key, 0) % count if count > most else 0
    heard_until = now - buffer.head[0].lag_seconds
    for step in range(count):
        row = (first + step) % count
        reported, key = reports.edges[row], reports.rows.ids[row].key
        buffer.head[0].lost_edge_at = max(buffer.head[0].lost_edge_at, lost_at(reported, heard_until))
        is_wanted = query.edge_count < most and not why_not_taken(reported, query.kind_key, heard_until)
        for edge in buffer.edges[:named]:
            is_wanted &= edge.key != key
        if is_wanted:
            add_edge(buffer, key, reported.edge_id[: reported.id_length])


@compiled
def stated_or(stated: float, otherwise: float) -> float:
    return otherwise if np.isnan(stated) else stated


@compiled_inline
def fill_in(buffer: ParseBuffer, position: int, reported: Record, now: float) -> None:
    head, query, edge = buffer.head[0], buffer.queries[0], buffer.edges[position]
    heard_until = now - head.lag_seconds
    buffer.places[position].is_deaf = reported.deliveries.is_deaf
    head.lost_edge_at = max(head.lost_edge_at, lost_at(reported, heard_until))
    why = why_not_taken(reported, query.kind_key, heard_until)
    if why:
        edge.uplink_bits_per_second, buffer.places[position].reason = 0.0, why
    if edge.uplink_bits_per_second != 0:
        head.has_reporting_edge = True
    if not head.is_learned:  # whose work may be in another unit
        edge.cpu_hz = edge.cpu_hz or reported.cpu_hz
    edge.workers = edge.workers or reported.workers
    edge.sharing = edge.sharing or reported.sharing
    edge.max_batch = edge.max_batch or reported.max_batch
    edge.batch_increment = stated_or(edge.batch_increment, reported.batch_increment)
    edge.price_per_hour = stated_or(edge.price_per_hour, reported.price_per_hour)
    if not (edge.load_count or edge.queued_seconds >= 0):  # these describe one moment, so have one source
        if reported.history_period != query.load_period_seconds:
            resample(reported, query.load_period_seconds)
        edge.load_count, edge.queued_seconds = reported.history_length, reported.queued_seconds
        edge.load_age_seconds = now - reported.reported_at
        for i in range(edge.load_count):
            buffer.loads[edge.first_load + i] = reported.history[i]
    if edge.uplink_bits_per_second != 0 and edge.load_count:
        head.has_free_worker |= buffer.loads[edge.first_load + edge.load_count - 1] < edge.workers * max(
            edge.max_batch, 1.0
        )


@compiled_inline
def complete_edges(buffer: ParseBuffer, reports: OpenReports, most: int, now: float) -> bool:
    """Says whether every edge then has all that it needs."""
    head, query = buffer.head[0], buffer.queries[0]
    head.has_reporting_edge, head.has_free_worker, head.lost_edge_at = False, False, 0.0
    if head.uses_site_edges:
        add_site_edges(buffer, reports, min(most, MAX_EDGES), now)
    for position in range(query.edge_count):
        edge, place = buffer.edges[position], buffer.places[position]
        head.edge, place.reason = position, Reason.OUT_OF_REACH
        if np.isnan(edge.uplink_bits_per_second) and not head.is_learned:
            return refuse(buffer.head, MISSING, IN_EDGE, EDGE.uplink_bits_per_second, 0.0)
        place.key, place.report_row, place.is_deaf = edge.key, find_row(reports.rows, edge.key), False
        place.is_unheard = place.report_row == NO_ROW and not (edge.load_count or edge.queued_seconds >= 0)
        if place.report_row != NO_ROW:
            reports.rows.ids[place.report_row].used_at = now
            fill_in(buffer, position, reports.edges[place.report_row], now)
        edge.workers, edge.max_batch = edge.workers or 1.0, edge.max_batch or 1.0
        edge.batch_increment = stated_or(edge.batch_increment, USUAL_BATCH_INCREMENT)
        edge.price_per_hour = stated_or(edge.price_per_hour, 0.0)
        edge.sharing = edge.sharing or float(Discipline.EQUAL.value)
        if edge.cpu_hz == 0 and not head.is_learned:
            return refuse(buffer.head, NO_SPEED, IN_EDGE, EDGE.cpu_hz, 0.0)
        can_return = query.result_bits == 0 or edge.downlink_bits_per_second > 0
        place.is_in_reach = edge.uplink_bits_per_second != 0 and can_return
    buffer.places[DEVICE_PLACE].is_in_reach = not head.cannot_run
    return True


@compiled
def sorts_before(one: np.ndarray, other: np.ndarray) -> bool:
    for i in range(min(len(one), len(other))):
        if one[i] != other[i]:
            return bool(one[i] < other[i])
    return len(one) < len(other)


@compiled_inline
def rank_edges(buffer: ParseBuffer) -> None:
    """By their ids. UTF-8 sorts as the characters do."""
    for position in range(buffer.queries[0].edge_count):
        edge = buffer.edges[position]
        edge.rank = 0
        for earlier in range(position):
            if sorts_before(name_of(buffer, earlier), name_of(buffer, position)):
                edge.rank += 1
            else:
                buffer.edges[earlier].rank += 1
