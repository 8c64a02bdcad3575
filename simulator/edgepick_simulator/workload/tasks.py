"""What the queues and the bound both need to know of a task."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.objective import in_time, weighted_cost
from edgepick_policy.model.placement import WHOLE
from edgepick_policy.model.time import TOLERANCE, deadline_ticks, return_delay_seconds, service_time
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at


@compiled
def deadline_of(conditions: Record, task: Record) -> float:
    return deadline_ticks(task.deadline_seconds, conditions.slot_seconds)


@compiled
def due_time(conditions: Record, task: Record) -> float:
    return task.time + deadline_of(conditions, task)


@compiled
def first_tick_from(conditions: Record, seconds: float) -> float:
    return np.ceil(seconds / conditions.tick_seconds - TOLERANCE) if conditions.slotted else seconds


@compiled_inline
def local_time(conditions: Record, fleet: Fleet, task: Record, cycles: float) -> float:
    return service_time(
        cycles / fleet.device_hz[task.kind, task.device] / conditions.tick_seconds, conditions.slotted
    )


@compiled_inline
def edge_time(conditions: Record, fleet: Fleet, task: Record, edge: int, cycles: float) -> float:
    work = cycles / fleet.edge_hz[task.kind, edge] / conditions.tick_seconds
    return max(work, 1e-6) if conditions.slotted else work  # even an empty task takes its slot


@compiled_inline
def edge_work(conditions: Record, fleet: Fleet, task: Record, edge: int) -> float:
    return edge_time(conditions, fleet, task, edge, task.true_cycles)


@compiled_inline
def return_delay(conditions: Record, fleet: Fleet, task: Record, edge: int) -> float:
    downlink = fleet.devices[task.device].downlink_bits_per_second
    return (
        return_delay_seconds(fleet.edges[edge].round_trip_seconds, task.result_bits, downlink)
        / conditions.tick_seconds
    )


@compiled_inline
def can_go_to(fleet: Fleet, task: Record, edge: int) -> bool:
    returns = task.result_bits == 0 or fleet.devices[task.device].downlink_bits_per_second > 0
    return fleet.links[task.device, edge] > 0 and fleet.edge_hz[task.kind, edge] > 0 and returns


@compiled_inline
def has_way_to(conditions: Record, fleet: Fleet, task: Record, edge: int) -> bool:
    """From the access point that its device is at as it arrives, if it uses one."""
    stays_put = fleet.devices[task.device].visit_count == 0
    return can_go_to(fleet, task, edge) and (
        stays_put or rate_at(conditions, fleet, task.device, edge, task.time) > 0
    )


@compiled
def known_to_be_down(conditions: Record, server: Record, time: float) -> bool:
    """A failure shows once the edge has missed a report."""
    return (
        server.speed_in_trouble == 0
        and first_tick_from(conditions, server.trouble_from_seconds) + conditions.load_period <= time
        and time < first_tick_from(conditions, server.trouble_until_seconds)
    )


@compiled_inline
def is_offered(conditions: Record, fleet: Fleet, task: Record, edge: int) -> bool:
    """Whether the task's query shows the edge as in reach, unless the uplink is in an outage."""
    return can_go_to(fleet, task, edge) and not known_to_be_down(conditions, fleet.edges[edge], task.time)


@compiled
def parts_of(kind: Record, task: Record, split: int) -> tuple[float, float, float]:
    """The device's share of the work, the bits to upload, and the edge's share."""
    if split == WHOLE:
        return 0.0, task.size_bits, 1.0
    return kind.device_shares[split], kind.split_bits[split], kind.edge_shares[split]


@compiled_inline
def can_split(fleet: Fleet, task: Record, split: int) -> bool:
    kind = fleet.kinds[task.kind]
    if not WHOLE <= split < kind.split_count:
        return False
    return fleet.device_hz[task.kind, task.device] > 0 or parts_of(kind, task, split)[0] == 0


@compiled_inline
def end_task(conditions: Record, fleet: Fleet, task: Record, result: Record, delay: float) -> None:
    deadline, importance = deadline_of(conditions, task), fleet.kinds[task.kind].importance
    result.dropped = not in_time(delay, deadline)
    result.delay_seconds = np.nan if result.dropped else delay * conditions.tick_seconds
    result.cost_seconds = weighted_cost(delay, deadline, importance) * conditions.tick_seconds
    result.cost_seconds += importance * result.surcharge_seconds
