"""Uploads through access points, played from event to event. Each device sends one task at a time.

Those that are sending through one access point take equal turns, so each gets 1 / Σ(1 / rate) bits a second.
An upload goes on after a handover, unless its edge is then out of reach.
"""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_simulator.engine.charges import charge_device
from edgepick_simulator.engine.device_queues import join_queue, time_limit
from edgepick_simulator.engine.state import NONE, UPLINK, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.visits import visit_at


@compiled_inline
def _upload_of(state: State, device: int) -> Record:
    return state.results[state.device_queues[device, UPLINK].first]


@compiled_inline
def _advance(state: State, air: Record, time: float) -> None:
    device = air.first_station
    while device != NONE:
        station = state.stations[device]
        station.bits_left = max(0.0, station.bits_left - station.speed * (time - air.now))
        device = station.next_station
    air.now = time


@compiled
def _share_out(state: State, fleet: Fleet, point: int) -> None:
    """Sets each station's speed, and finds the next event."""
    air, round_seconds = state.air[point], 0.0
    device = air.first_station
    while device != NONE:
        station = state.stations[device]
        visit = fleet.visits[station.visit]
        is_sending = air.now >= max(visit.connected, _upload_of(state, device).sending)
        station.speed = visit.bits_per_second * is_sending
        round_seconds, device = round_seconds + is_sending / visit.bits_per_second, station.next_station
    air.next_event, device = np.inf, air.first_station
    while device != NONE:
        station, upload = state.stations[device], _upload_of(state, device)
        visit = fleet.visits[station.visit]
        if not fleet.access_points[point].reaches[upload.placement.edge]:
            station.stops = max(air.now, upload.sending)
        if station.speed > 0:
            station.speed = 1 / round_seconds if fleet.access_points[point].is_shared else station.speed
            station.ends = event = air.now + station.bits_left / station.speed
        else:
            station.ends, event = np.inf, max(visit.connected, upload.sending)
        event = min(event, station.stops, visit.ends)
        if event < air.next_event:
            air.next_event, air.next_to_act = event, device
        device = station.next_station


@compiled_inline
def _associate(state: State, fleet: Fleet, device: int, now: float) -> None:
    station = state.stations[device]
    station.visit = visit_at(fleet.visits, fleet.devices[device], now)
    point = fleet.visits[station.visit].access_point
    air = state.air[point]
    _advance(state, air, now)
    station.next_station, air.first_station = air.first_station, device
    _share_out(state, fleet, point)


@compiled_inline
def _leave(state: State, air: Record, device: int) -> None:
    following, other = state.stations[device].next_station, air.first_station
    if other == device:
        air.first_station = following
        return
    while state.stations[other].next_station != device:
        other = state.stations[other].next_station
    state.stations[other].next_station = following


@compiled_inline
def _begin(state: State, fleet: Fleet, index: int, now: float) -> None:
    task, result = state.tasks[index], state.results[index]
    station, result.sending = state.stations[task.device], max(now, result.sending)
    station.bits_left, station.bits_behind = task.size_bits, max(0.0, station.bits_behind - task.size_bits)
    station.stops = max(result.sending, time_limit(state, fleet, index, result.sending)[0])


@compiled
def join_air(state: State, fleet: Fleet, index: int, now: float, ready: float) -> None:
    """Every access point must have been played up to `now`."""
    task = state.tasks[index]
    state.results[index].sending = state.results[index].left_device = ready
    state.stations[task.device].bits_behind += task.size_bits
    join_queue(state, UPLINK, index)
    if state.device_queues[task.device, UPLINK].first == index:
        _begin(state, fleet, index, now)
        _associate(state, fleet, task.device, now)


@compiled
def play_air(state: State, fleet: Fleet, point: int) -> int:
    """Plays the access point's next event. Returns the task whose upload has ended by it, or NONE."""
    air = state.air[point]
    now, device, ended = air.next_event, air.next_to_act, NONE
    station, queue = state.stations[device], state.device_queues[device, UPLINK]
    _advance(state, air, now)
    if min(station.ends, station.stops) <= now:
        ended, result = queue.first, _upload_of(state, device)
        state.progress[ended].gets_through, result.left_device = station.ends < station.stops, now
        charge_device(state, fleet, ended, 0.0, now - result.sending)
        queue.first = state.progress[ended].next_on_device[UPLINK]
        if queue.first != NONE:
            _begin(state, fleet, queue.first, now)
    if queue.first == NONE or fleet.visits[station.visit].ends <= now:
        _leave(state, air, device)
        if queue.first != NONE:
            _associate(state, fleet, device, now)
    _share_out(state, fleet, point)
    return ended


@compiled_inline
def wait_for_station(state: State, fleet: Fleet, device: int, now: float) -> float:
    """As the device can know it: the rest of a handover, and its own uploads at its own rate."""
    visit, bits = fleet.visits[visit_at(fleet.visits, fleet.devices[device], now)], 0.0
    if state.device_queues[device, UPLINK].first != NONE:
        station = state.stations[device]
        sent = station.speed * (now - state.air[visit.access_point].now)
        bits = max(0.0, station.bits_left - sent) + station.bits_behind
    return max(0.0, visit.connected - now) + bits / visit.bits_per_second
