"""The edges that a rival may choose among."""

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import rate_at
from edgepick_simulator.workload.tasks import is_offered


@compiled
def uplink_rate(conditions: Record, fleet: Fleet, task: Record, e: int) -> float:
    """As the task arrives. It is 0 for an edge that is out of reach, cannot run it or is known to be down."""
    if not is_offered(conditions, fleet, task, e):
        return 0.0
    return rate_at(conditions, fleet, task.device, e, task.time)
