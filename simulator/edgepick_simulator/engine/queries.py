"""Writes a task's query: what its device would know as it arrives."""

import numpy as np

from edgepick_policy.jit.compiled import (
    Record,
    compiled_inline,
)
from edgepick_policy.jit.draws import uniform
from edgepick_policy.model.records import NO_AIR
from edgepick_simulator.engine.asking import knows_answer, was_asked_ahead
from edgepick_simulator.engine.charges import seconds_per_joule
from edgepick_simulator.engine.device_queues import believed_wait
from edgepick_simulator.engine.edge_queues import newest_sample, play_edge
from edgepick_simulator.engine.edge_work import forget_overruns, work_left
from edgepick_simulator.engine.state import COMPUTE, NONE, State
from edgepick_simulator.engine.uploads import uplink_wait
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at
from edgepick_simulator.workload.tasks import is_offered, parts_of
from edgepick_simulator.workload.visits import visit_at


@compiled_inline
def _write_edges(state: State, fleet: Fleet, task: Record, is_ahead: bool) -> None:
    conditions, ring = state.conditions[0], state.queued.shape[1]
    now, tick = task.time, conditions.tick_seconds
    newest = newest_sample(conditions, now)
    shown = newest - conditions.slotted - conditions.load_lag  # a slot's load is known only after it
    if is_ahead and not conditions.slotted:  # the query left before any sample of the last round trip
        shown -= now - newest * conditions.load_period < conditions.query_round_trip
    samples, place = max(0, min(conditions.load_samples, shown + 1)), shown % ring
    age = max(0.0, now - shown * conditions.load_period) * tick if conditions.load_age_known else np.nan
    for e in range(len(state.edges)):
        edge, server, view = state.edges[e], fleet.edges[e], state.query_edges[e]
        if edge.quiet_until <= now or edge.next_sample <= newest:
            play_edge(state, fleet, e, now, newest)
        if edge.overruns != NONE:
            forget_overruns(state, fleet, e, now)
        reached = is_offered(conditions, fleet, task, e)
        view.uplink_bits_per_second = rate_at(conditions, fleet, task.device, e, now) if reached else 0.0
        view.downlink_bits_per_second = fleet.devices[task.device].downlink_bits_per_second
        view.cpu_hz = fleet.edge_hz[task.kind, e] if reached else 1.0
        view.backlog_cycles = work_left(state.lanes[task.device, e], edge, server, now) * tick * view.cpu_hz
        view.first_load, view.load_count = 2 * ring * e + ring + place + 1 - samples, samples
        view.queued_seconds = state.queued[e, place] * tick if server.reports_queued and samples else np.nan
        view.load_age_seconds = age


@compiled_inline
def _write_surcharges(state: State, fleet: Fleet, task: Record) -> None:
    query, device = state.query[0], fleet.devices[task.device]
    rate = seconds_per_joule(state, fleet, task.device)
    query.surcharge_seconds = fleet.kinds[task.kind].local_penalty_seconds
    query.surcharge_per_compute_second = rate * device.compute_watts
    query.surcharge_per_upload_second = rate * device.upload_watts
    query.seconds_per_money = state.conditions[0].seconds_per_money


@compiled_inline
def _write_splits_and_air(state: State, fleet: Fleet, task: Record) -> None:
    query, device, kind = state.query[0], fleet.devices[task.device], fleet.kinds[task.kind]
    query.split_count, query.air_key = kind.split_count, NO_AIR
    for split in range(kind.split_count):
        device_share, query.split_size_bits[split], edge_share = parts_of(kind, task, split)
        query.split_device_cycles[split] = device_share * query.cycles
        query.split_edge_cycles[split] = edge_share * query.cycles
    if device.visit_count:
        point = fleet.visits[visit_at(fleet.visits, device, task.time)].access_point
        if fleet.access_points[point].is_shared:
            query.air_key, query.air_row = fleet.access_points[point].key, len(state.edges) + point


@compiled_inline
def write_query(state: State, fleet: Fleet, index: int) -> None:
    conditions, task, query = state.conditions[0], state.tasks[index], state.query[0]
    tick = conditions.tick_seconds
    query.device, query.device_key = task.device, fleet.devices[task.device].key
    query.task_key = conditions.salt + index
    query.now_seconds, query.slot_seconds = task.time * tick, conditions.slot_seconds
    if not (conditions.load_age_known or conditions.slotted):  # then the clock must not give the age away
        query.now_seconds += conditions.load_period * uniform(conditions.salt, 0)
    query.load_period_seconds = conditions.load_period * tick
    query.size_bits, query.result_bits = task.size_bits, task.result_bits
    query.cycles, query.deadline_seconds = task.cycles, task.deadline_seconds
    kind = fleet.kinds[task.kind]
    query.kind_key, query.importance, query.may_drop = kind.key, kind.importance, kind.may_drop
    query.cpu_hz = fleet.device_hz[task.kind, task.device]
    query.compute_wait_seconds = believed_wait(state, fleet, task.device, COMPUTE, task.time) * tick
    query.uplink_wait_seconds = uplink_wait(state, fleet, task.device, task.time) * tick
    asking = conditions.query_round_trip
    is_ahead = asking > 0 and was_asked_ahead(state.rhythms[task.device, task.kind], task, query)
    query.edge_count = len(state.edges)
    _write_edges(state, fleet, task, is_ahead)
    _write_surcharges(state, fleet, task)
    if conditions.defers_uploads:
        _write_splits_and_air(state, fleet, task)
    progress = state.progress[index]
    progress.starts_unanswered = asking > 0 and knows_answer(
        state.rhythms[task.device, task.kind], query, state.query_edges
    )
    if asking > 0 and not (is_ahead or progress.starts_unanswered):
        progress.answer_wait = asking  # neither queue can take the task before the answer has come
        query.compute_wait_seconds = max(query.compute_wait_seconds, asking * tick)
        query.uplink_wait_seconds = max(query.uplink_wait_seconds, asking * tick)
