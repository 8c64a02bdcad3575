"""What a device does in front of a rival: whether it keeps a task, and where it cuts one that it sends."""

import numpy as np

from edgepick_policy.jit.compiled import compiled, compiled_inline
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import NO_EDGE, WHOLE
from edgepick_simulator.engine.charges import seconds_per_joule
from edgepick_simulator.engine.device_queues import believed_wait
from edgepick_simulator.engine.state import COMPUTE, State
from edgepick_simulator.engine.uploads import uplink_wait
from edgepick_simulator.rivals.central_queue import best_link
from edgepick_simulator.rivals.reach import uplink_rate
from edgepick_simulator.rivals.state import QUICKEST
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.surcharges import joules_of, money_of
from edgepick_simulator.workload.tasks import can_split, deadline_of, edge_time, local_time, parts_of


@compiled
def _offloading(state: State, fleet: Fleet, index: int, e: int, split: int) -> tuple[float, float]:
    """Its time until an idle edge has run it, and its surcharge, both in ticks."""
    conditions, task = state.conditions[0], state.tasks[index]
    device_share, bits, edge_share = parts_of(fleet.kinds[task.kind], task, split)
    computing, ready = 0.0, uplink_wait(state, fleet, task.device, task.time)
    if device_share:
        computing = local_time(conditions, fleet, task, device_share * task.cycles)
        ready = max(ready, believed_wait(state, fleet, task.device, COMPUTE, task.time) + computing)
    sending = bits / uplink_rate(conditions, fleet, task, e) / conditions.tick_seconds
    work = edge_time(conditions, fleet, task, e, edge_share * task.cycles)
    joules = joules_of(conditions, fleet.devices[task.device], computing, sending)
    seconds = joules * seconds_per_joule(state, fleet, task.device)
    seconds += money_of(conditions, fleet.edges[e], work) * conditions.seconds_per_money
    return ready + sending + work, seconds / conditions.tick_seconds


@compiled_inline
def choose_split(state: State, fleet: Fleet, index: int, e: int, wanted: int) -> int:
    task = state.tasks[index]
    count, best, lowest = fleet.kinds[task.kind].split_count, WHOLE, np.inf
    if wanted != QUICKEST:
        return min(wanted, count - 1) if can_split(fleet, task, min(wanted, count - 1)) else WHOLE
    for split in range(WHOLE, count):
        if can_split(fleet, task, split):
            delay, surcharge = _offloading(state, fleet, index, e, split)
            if delay + surcharge < lowest:
                best, lowest = split, delay + surcharge
    return best


@compiled_inline
def stays_on_device(state: State, fleet: Fleet, index: int, share: float, wanted_split: int) -> bool:
    """If it would end within that share of its deadline. A surcharge beyond offloading's counts as time."""
    conditions, task = state.conditions[0], state.tasks[index]
    if fleet.device_hz[task.kind, task.device] == 0:
        return False
    takes, deadline = local_time(conditions, fleet, task, task.cycles), deadline_of(conditions, task)
    delay = believed_wait(state, fleet, task.device, COMPUTE, task.time) + takes
    dearer = fleet.kinds[task.kind].local_penalty_seconds / conditions.tick_seconds
    e = (
        best_link(state, fleet, index)
        if conditions.seconds_per_joule or conditions.seconds_per_money
        else NO_EDGE
    )
    if e != NO_EDGE:
        joules = joules_of(conditions, fleet.devices[task.device], takes, 0.0)
        dearer += joules * seconds_per_joule(state, fleet, task.device) / conditions.tick_seconds
        dearer -= _offloading(state, fleet, index, e, choose_split(state, fleet, index, e, wanted_split))[1]
    return in_time(delay, deadline) and in_time(delay + dearer, share * deadline)
