"""The steps of an episode: write the next query, place its task, and play out the end."""

import numpy as np

from edgepick_policy.decision import Program, decide
from edgepick_policy.jit.compiled import (
    compiled,
    compiled_inline,
    entry_point,
    entry_point_for_threads,
)
from edgepick_policy.jit.draws import uniform
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.model.placement import NO_EDGE, Place, Reason, set_placement
from edgepick_simulator.engine.asking import note_answer
from edgepick_simulator.engine.device_queues import compute
from edgepick_simulator.engine.edge_queues import expect, play_edge
from edgepick_simulator.engine.queries import write_query
from edgepick_simulator.engine.state import NONE, State
from edgepick_simulator.engine.uploads import next_known_upload, send
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import can_go_to, can_split, end_task, has_way_to


@compiled_inline
def answer_unasked(state: State, fleet: Fleet, index: int) -> None:
    """A device that never asks sends its task to any edge."""
    query, lowest = state.query[0], 1.0
    set_placement(query.placement, Place.LOCAL, NO_EDGE, Reason.NONE)
    query.expected_delay_seconds = np.nan
    for e in range(len(state.edges)):
        draw = uniform(state.conditions[0].salt + index, e)
        if has_way_to(state.conditions[0], fleet, state.tasks[index], e) and draw < lowest:
            query.placement.kind, query.placement.edge, lowest = Place.EDGE, e, draw


@compiled_inline
def start_as_answered(state: State, fleet: Fleet) -> bool:
    """The device's part of `place`. Returns whether the task is sent, and its upload's end is known."""
    index, query = state.cursor[0], state.query[0]
    state.cursor[0] += 1
    task, result = state.tasks[index], state.results[index]
    result.placement, result.expected_delay_seconds = query.placement, query.expected_delay_seconds
    result.started = result.left_cpu = result.sending = result.left_device = task.time
    end_task(state.conditions[0], fleet, task, result, np.inf)  # until it proves to be in time
    kind, edge = query.placement.kind, query.placement.edge
    ready = task.time + state.progress[index].answer_wait
    is_unanswered = state.progress[index].starts_unanswered
    if len(state.rhythms) and not (is_unanswered and kind == Place.LOCAL):
        note_answer(state.rhythms[task.device, task.kind], query)
    if is_unanswered:  # so it cannot be set aside
        result.placement.reason = Reason.NONE
    if kind == Place.LOCAL and fleet.device_hz[task.kind, task.device] > 0:
        compute(state, fleet, index, ready, 1.0)
        return False
    is_an_edge = kind == Place.EDGE and 0 <= edge < len(state.edges)
    if is_an_edge and can_go_to(fleet, task, edge) and can_split(fleet, task, query.placement.split):
        return send(state, fleet, index, ready)
    if not (kind == Place.DROP and fleet.kinds[task.kind].may_drop):
        set_placement(result.placement, Place.NONE, NO_EDGE, Reason.OUT_OF_REACH)
    return False


@compiled_inline
def pass_to_edge(state: State, index: int) -> None:
    """Once its upload's end is known."""
    if state.progress[index].gets_through:
        expect(state, state.results[index].placement.edge, index, state.results[index].left_device)


@compiled
def _play_uploads(state: State, fleet: Fleet, until: float) -> None:
    index = next_known_upload(state, fleet, until)
    while index != NONE:
        pass_to_edge(state, index)
        index = next_known_upload(state, fleet, until)


@compiled
def place(state: State, fleet: Fleet) -> None:
    """Puts the task at the cursor where `state.query` says. It is dropped if it cannot run there."""
    index = state.cursor[0]
    if start_as_answered(state, fleet):
        pass_to_edge(state, index)


@compiled
def next_query(state: State, fleet: Fleet) -> bool:
    """Writes the next query into the state. When there is none, plays the episode to its end."""
    while state.cursor[0] < len(state.tasks):
        index = state.cursor[0]
        if state.conditions[0].defers_uploads:
            _play_uploads(state, fleet, state.tasks[index].time)
        if fleet.devices[state.tasks[index].device].asks:
            write_query(state, fleet, index)
            return True
        answer_unasked(state, fleet, index)
        place(state, fleet)
    _play_uploads(state, fleet, np.inf)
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
    # A query is written only once, as that also moves its device's rhythm on.
    while (state.cursor[0] < until_task or until_task >= len(state.tasks)) and next_query(state, fleet):
        decide(program, workspace, ledger, query, state.query_edges, state.loads)
        place(state, fleet)
