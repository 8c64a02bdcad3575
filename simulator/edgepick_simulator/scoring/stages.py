"""The time that each task spent in each stage. For a task that was in time, they add up to its delay."""

import numpy as np

from edgepick_policy.jit.compiled import Array

STAGES = ("device_wait", "local_run", "uplink_wait", "upload", "edge_wait", "edge_run", "return")


def stage_seconds(tasks: Array, results: Array, tick_seconds: float) -> dict[str, Array]:
    """A dropped task has the stages that it got through, and the wait for an answer is in the first."""
    reached = results["left_edge"] > 0
    ticks = (
        results["started"] - tasks["time"],
        results["left_cpu"] - results["started"],
        results["sending"] - results["left_cpu"],
        results["left_device"] - results["sending"],
        (results["started_at_edge"] - results["left_device"]) * reached,
        results["left_edge"] - results["started_at_edge"],
    )
    seconds = [part * tick_seconds + 0.0 for part in ticks]  # the sum turns -0 into 0
    rest = results["delay_seconds"] - sum(seconds)
    rounding = 1e-9 * results["delay_seconds"] + 1e-15 * tasks["time"] * tick_seconds
    return dict(zip(STAGES, [*seconds, np.where(rest > rounding, rest, 0.0)], strict=True))
