"""What a task's use of its device's CPU and uplink costs that device's later tasks.

The network weighs this for the options that it is shown. Among many splits, this picks the ones to show it.
"""

from edgepick_policy.jit.compiled import Record, compiled

POISSON_SPREAD = 0.74  # the mean deviation of exponential gaps, over their mean
CPU_WEIGHT, MOST_DEADLINES = 1.4, 4.0  # fitted as the constants of prices.py were


@compiled
def waits_behind(device: Record, busy: float) -> float:
    """Of its later tasks in all, at a queue that is busy for so long. Periodic ones come a gap later."""
    regularity = max(0.0, 1 - device.gap_spread / (POISSON_SPREAD * device.gap))
    return max(0.0, busy * (busy - regularity * device.gap)) / (2 * device.gap)


@compiled
def harm_on_device(device: Record, task: Record, computing: float, upload: float) -> float:
    if not (device.gaps > 2 and device.gap > 0):
        return 0.0
    wait, computing = task.compute_wait, min(computing, task.deadline)
    cpu = waits_behind(device, wait + computing) - waits_behind(device, wait)
    uplink = waits_behind(device, task.uplink_wait + upload) - waits_behind(device, task.uplink_wait)
    return min(CPU_WEIGHT * cpu + uplink, MOST_DEADLINES * task.deadline)
