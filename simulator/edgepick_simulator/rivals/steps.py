"""Plays an episode under a rival. It reacts to what happens at the edges, so they all advance together."""

import numpy as np

from edgepick_policy.jit.compiled import compiled, compiled_inline, entry_point_for_threads
from edgepick_policy.model.placement import NO_EDGE, Place, Reason, set_placement
from edgepick_simulator.engine.edge_queues import play_edge
from edgepick_simulator.engine.state import NONE, State
from edgepick_simulator.engine.steps import answer_unasked, pass_to_edge, place, start_as_answered
from edgepick_simulator.engine.uploads import next_known_upload, next_upload_event
from edgepick_simulator.rivals import central_queue, least_request, peak_ewma
from edgepick_simulator.rivals.devices import choose_split, stays_on_device
from edgepick_simulator.rivals.state import (
    SENT,
    Balancer,
    Rival,
    is_central,
    next_timer,
    set_timer,
    take_timer,
)
from edgepick_simulator.workload.fleet import Fleet


@compiled_inline
def _hear_departures(state: State, fleet: Fleet, balancer: Balancer, e: int) -> None:
    edge, rival = state.edges[e], balancer.control[0].rival
    while edge.last_to_leave != NONE:
        index = edge.last_to_leave
        edge.last_to_leave = state.progress[index].left_after
        if not fleet.devices[state.tasks[index].device].asks:
            continue
        if rival == Rival.PEAK_EWMA:
            peak_ewma.on_departure(state, fleet, balancer, e, index)
        elif is_central(rival):
            balancer.sent[e] -= balancer.requests[index].leads


@compiled_inline
def _fire_timers(state: State, fleet: Fleet, balancer: Balancer, now: float) -> None:
    rival = balancer.control[0].rival
    while next_timer(balancer) <= now:
        index = take_timer(balancer)
        if rival == Rival.PEAK_EWMA:
            peak_ewma.on_timer(state, balancer, index, now)
        elif rival == Rival.LEAST_REQUEST:
            least_request.on_timer(state, balancer, index)
        else:
            central_queue.on_timer(state, fleet, balancer, index, now)


@compiled_inline
def _pass_on(state: State, fleet: Fleet, balancer: Balancer, index: int) -> None:
    """Once its upload's end is known."""
    rival, asks = balancer.control[0].rival, fleet.devices[state.tasks[index].device].asks
    if not (asks and is_central(rival)):
        pass_to_edge(state, index)
    elif state.progress[index].gets_through:
        set_timer(balancer, index, state.results[index].left_device)
    if rival == Rival.LEAST_REQUEST and balancer.requests[index].stage == SENT:
        least_request.on_upload_known(state, balancer, index)


@compiled
def _play_uploads(state: State, fleet: Fleet, balancer: Balancer, now: float) -> None:
    index = next_known_upload(state, fleet, now)
    while index != NONE:
        _pass_on(state, fleet, balancer, index)
        index = next_known_upload(state, fleet, now)


@compiled
def _play_until(state: State, fleet: Fleet, balancer: Balancer, until: float) -> None:
    while True:
        now = min(next_timer(balancer), next_upload_event(state)[0])
        for edge in state.edges:
            now = min(now, edge.quiet_until)
        if now > until or now == np.inf:
            return
        if state.conditions[0].defers_uploads:
            _play_uploads(state, fleet, balancer, now)
        for e in range(len(state.edges)):
            if state.edges[e].quiet_until <= now:
                play_edge(state, fleet, e, now, state.edges[e].next_sample - 1)  # no rival reads load samples
                _hear_departures(state, fleet, balancer, e)
        _fire_timers(state, fleet, balancer, now)
        if is_central(balancer.control[0].rival):
            central_queue.dispatch(state, fleet, balancer, now)


@compiled_inline
def _choose_edge(state: State, fleet: Fleet, balancer: Balancer, index: int) -> int:
    control = balancer.control[0]
    if stays_on_device(state, fleet, index, control.local_share, control.split):
        return NO_EDGE
    if control.rival == Rival.PEAK_EWMA:
        return peak_ewma.choose_edge(state, fleet, balancer, index)
    if control.rival == Rival.LEAST_REQUEST:
        return least_request.choose_edge(state, fleet, balancer, index)
    return central_queue.best_link(state, fleet, index)


@compiled_inline
def _place_by_rival(state: State, fleet: Fleet, balancer: Balancer, index: int) -> None:
    query, result, rival = state.query[0], state.results[index], balancer.control[0].rival
    e = _choose_edge(state, fleet, balancer, index)
    set_placement(query.placement, Place.LOCAL if e == NO_EDGE else Place.EDGE, e, Reason.NONE)
    query.expected_delay_seconds = np.nan
    if e != NO_EDGE and state.conditions[0].defers_uploads:
        query.placement.split = choose_split(state, fleet, index, e, balancer.control[0].split)
    is_known = start_as_answered(state, fleet)
    if e != NO_EDGE and not result.skipped:
        if rival == Rival.PEAK_EWMA:
            peak_ewma.on_send(state, balancer, index)
        elif rival == Rival.LEAST_REQUEST:
            least_request.on_send(state, balancer, index)
    if is_known:
        _pass_on(state, fleet, balancer, index)


@entry_point_for_threads
def play(state: State, fleet: Fleet, balancer: Balancer, until_task: int) -> None:
    """Places tasks up to number `until_task`. After the last, plays the episode to its end."""
    for index in range(state.cursor[0], min(until_task, len(state.tasks))):
        _play_until(state, fleet, balancer, state.tasks[index].time)
        if fleet.devices[state.tasks[index].device].asks:
            _place_by_rival(state, fleet, balancer, index)
        else:
            answer_unasked(state, fleet, index)
            place(state, fleet)
    if until_task >= len(state.tasks):
        _play_until(state, fleet, balancer, np.inf)
