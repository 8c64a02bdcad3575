"""The steps of an episode: write the next query, place its task, and play out the end."""

import numpy as np

from edgepick_policy.decision import Program, decide
from edgepick_policy.jit.compiled import (
    Record,
    compiled,
    compiled_inline,
    entry_point,
    entry_point_for_threads,
)
from edgepick_policy.jit.draws import uniform
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.model.placement import NO_EDGE, Place, Reason, set_placement
from edgepick_simulator.engine.device_queues import believed_wait, start_on_device
from edgepick_simulator.engine.edge_queues import expect, newest_sample, play_edge
from edgepick_simulator.engine.edge_work import forget_overruns, work_left
from edgepick_simulator.engine.state import COMPUTE, NONE, UPLINK, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at
from edgepick_simulator.workload.tasks import can_go_to, end_task, is_offered


@compiled_inline
def _write_edges(state: State, fleet: Fleet, task: Record) -> None:
    conditions, ring = state.conditions[0], state.queued.shape[1]
    now, tick = task.time, conditions.tick_seconds
    newest = newest_sample(conditions, now)
    shown = newest - conditions.slotted - conditions.load_lag  # a slot's load is known only after it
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
def _write_query(state: State, fleet: Fleet, index: int) -> None:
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
    asking = conditions.query_round_trip  # neither queue can take the task before the answer has come
    query.compute_wait_seconds = (
        max(asking, believed_wait(state, fleet, task.device, COMPUTE, task.time)) * tick
    )
    query.uplink_wait_seconds = (
        max(asking, believed_wait(state, fleet, task.device, UPLINK, task.time)) * tick
    )
    query.edge_count = len(state.edges)
    _write_edges(state, fleet, task)


@compiled_inline
def answer_unasked(state: State, fleet: Fleet, index: int) -> None:
    """A device that never asks sends its task to any edge."""
    query, lowest = state.query[0], 1.0
    set_placement(query.placement, Place.LOCAL, NO_EDGE, Reason.NONE)
    query.expected_delay_seconds = np.nan
    for e in range(len(state.edges)):
        draw = uniform(state.conditions[0].salt + index, e)
        if can_go_to(fleet, state.tasks[index], e) and draw < lowest:
            query.placement.kind, query.placement.edge, lowest = Place.EDGE, e, draw


@compiled_inline
def start_as_answered(state: State, fleet: Fleet) -> bool:
    """The device's part of `place`. Returns whether an upload gets through."""
    index, query = state.cursor[0], state.query[0]
    state.cursor[0] += 1
    task, result = state.tasks[index], state.results[index]
    result.placement, result.expected_delay_seconds = query.placement, query.expected_delay_seconds
    result.started = result.left_device = task.time
    end_task(state.conditions[0], fleet, task, result, np.inf)  # until it proves to be in time
    kind, edge = query.placement.kind, query.placement.edge
    local = kind == Place.LOCAL and fleet.device_hz[task.kind, task.device] > 0
    if local or (kind == Place.EDGE and 0 <= edge < len(state.edges) and can_go_to(fleet, task, edge)):
        return start_on_device(state, fleet, index, local)
    if not (kind == Place.DROP and fleet.kinds[task.kind].may_drop):
        set_placement(result.placement, Place.NONE, NO_EDGE, Reason.OUT_OF_REACH)
    return False


@compiled
def place(state: State, fleet: Fleet) -> None:
    """Puts the task at the cursor where `state.query` says. It is dropped if it cannot run there."""
    index = state.cursor[0]
    if start_as_answered(state, fleet):
        expect(state, state.results[index].placement.edge, index, state.results[index].left_device)


@compiled
def next_query(state: State, fleet: Fleet) -> bool:
    """Writes the next query into the state. When there is none, plays the episode to its end."""
    while state.cursor[0] < len(state.tasks):
        index = state.cursor[0]
        if fleet.devices[state.tasks[index].device].asks:
            _write_query(state, fleet, index)
            return True
        answer_unasked(state, fleet, index)
        place(state, fleet)
    for e in range(len(state.edges)):
        play_edge(state, fleet, e, np.inf, state.edges[e].next_sample - 1)
    return False


@entry_point
def step(state: State, fleet: Fleet, answered: bool) -> bool:
    """Places the task by the answer in `state.query`, if there is one yet, and writes the next query."""
    if answered:
        place(state, fleet)
    return next_query(state, fleet)


@entry_point_for_threads
def play(
    state: State, fleet: Fleet, program: Program, workspace: Workspace, ledger: LedgerArrays, until_task: int
) -> None:
    """Lets a policy place tasks up to number `until_task`, or to the end of the episode."""
    query = state.query[0]
    while next_query(state, fleet) and state.cursor[0] < until_task:
        decide(program, workspace, ledger, query, state.query_edges, state.loads)
        place(state, fleet)
