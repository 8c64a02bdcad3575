"""Plays an episode under a rival. It reacts to what happens at the edges, so they all advance together."""

import numpy as np

from edgepick_policy.jit.compiled import compiled, compiled_inline, entry_point_for_threads
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import NO_EDGE, Place, Reason, set_placement
from edgepick_simulator.engine.device_queues import believed_wait
from edgepick_simulator.engine.edge_queues import play_edge
from edgepick_simulator.engine.state import COMPUTE, NONE, State
from edgepick_simulator.engine.steps import answer_unasked, place, start_as_answered
from edgepick_simulator.rivals import central_queue, least_request, peak_ewma
from edgepick_simulator.rivals.state import Balancer, Rival, is_central, next_timer, set_timer, take_timer
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of, local_time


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
            balancer.sent[e] -= 1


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


@compiled
def _play_until(state: State, fleet: Fleet, balancer: Balancer, until: float) -> None:
    while True:
        now = next_timer(balancer)
        for edge in state.edges:
            now = min(now, edge.quiet_until)
        if now > until or now == np.inf:
            return
        for e in range(len(state.edges)):
            if state.edges[e].quiet_until <= now:
                play_edge(state, fleet, e, now, state.edges[e].next_sample - 1)  # no rival reads load samples
                _hear_departures(state, fleet, balancer, e)
        _fire_timers(state, fleet, balancer, now)
        if is_central(balancer.control[0].rival):
            central_queue.dispatch(state, fleet, balancer, now)


@compiled_inline
def _stays_on_device(state: State, fleet: Fleet, index: int, share: float) -> bool:
    conditions, task = state.conditions[0], state.tasks[index]
    if fleet.device_hz[task.kind, task.device] == 0:
        return False
    wait = believed_wait(state, fleet, task.device, COMPUTE, task.time)
    return in_time(
        wait + local_time(conditions, fleet, task, task.cycles), share * deadline_of(conditions, task)
    )


@compiled_inline
def _choose_edge(state: State, fleet: Fleet, balancer: Balancer, index: int) -> int:
    control = balancer.control[0]
    if _stays_on_device(state, fleet, index, control.local_share):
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
    if is_central(rival):
        if start_as_answered(state, fleet):
            set_timer(balancer, index, result.left_device)
        return
    place(state, fleet)
    if e == NO_EDGE or result.skipped:
        return
    if rival == Rival.PEAK_EWMA:
        peak_ewma.on_send(state, balancer, index)
    else:
        least_request.on_send(state, balancer, index)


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
