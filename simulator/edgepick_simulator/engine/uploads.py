"""Takes a task through its device's queues. Some uploads are deferred: their ends are found later."""

import numpy as np

from edgepick_policy.jit.compiled import compiled, compiled_inline
from edgepick_policy.model.placement import WHOLE
from edgepick_simulator.engine.air import join_air, play_air, wait_for_station
from edgepick_simulator.engine.device_queues import believed_wait, compute, upload_alone
from edgepick_simulator.engine.heap import pop, push
from edgepick_simulator.engine.state import NONE, SPLITTING, UPLINK, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import parts_of


@compiled_inline
def _upload(state: State, fleet: Fleet, index: int, now: float, ready: float) -> bool:
    if fleet.devices[state.tasks[index].device].visit_count:
        join_air(state, fleet, index, now, ready)
        return False
    upload_alone(state, fleet, index, ready)
    return True


@compiled_inline
def send(state: State, fleet: Fleet, index: int, ready: float) -> bool:
    """Starts a task that goes to an edge. Returns whether its upload's end is known already."""
    task, result = state.tasks[index], state.results[index]
    if result.placement.split != WHOLE:
        device_share, bits, edge_share = parts_of(fleet.kinds[task.kind], task, result.placement.split)
        goes_on = device_share == 0 or compute(state, fleet, index, ready, device_share)
        task.size_bits = bits
        task.cycles *= edge_share
        task.true_cycles *= edge_share
        if not goes_on:
            return True
        if device_share > 0:
            state.cursor[SPLITTING] = push(state.heaps, state.cursor[SPLITTING], index, result.left_cpu)
            return False
    return _upload(state, fleet, index, task.time, ready)


@compiled_inline
def next_upload_event(state: State) -> tuple[float, int]:
    """Its time, and its access point, or NONE where a split's first part ends."""
    root, point = state.cursor[SPLITTING], NONE
    time = np.inf if root == NONE else state.heaps[root].key
    for number, air in enumerate(state.air):
        if air.next_event < time:
            time, point = air.next_event, number
    return time, point


@compiled
def next_known_upload(state: State, fleet: Fleet, until: float) -> int:
    """Plays deferred uploads until one's end is known, and returns its task, or NONE at `until`."""
    while True:
        time, point = next_upload_event(state)
        if time > until or time == np.inf:
            return NONE
        if point != NONE:
            index = play_air(state, fleet, point)
            if index != NONE:
                return index
        else:
            index = state.heaps[state.cursor[SPLITTING]].task
            state.cursor[SPLITTING] = pop(state.heaps, state.cursor[SPLITTING])
            if _upload(state, fleet, index, time, time):
                return index


@compiled_inline
def uplink_wait(state: State, fleet: Fleet, device: int, now: float) -> float:
    if fleet.devices[device].visit_count:
        return wait_for_station(state, fleet, device, now)
    return believed_wait(state, fleet, device, UPLINK, now)
