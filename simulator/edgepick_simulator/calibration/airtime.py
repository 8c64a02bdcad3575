"""What a log shows of shared access points: who used which, who moved, and which uploads had company."""

from typing import NamedTuple

import numpy as np

from edgepick_simulator.calibration.traffic import NO_ACCESS_POINT, Array, Traffic


class Whereabouts(NamedTuple):
    """Each is by device."""

    used: Array  # [device, access point]
    moves: Array
    seconds: Array  # over which they were counted


def find_whereabouts(traffic: Traffic) -> Whereabouts:
    tasks, devices = traffic.tasks[traffic.tasks["access_point"] != NO_ACCESS_POINT], len(traffic.devices)
    tasks = tasks[tasks["device"].argsort(kind="stable")]
    device, point = tasks["device"], tasks["access_point"]
    used = np.zeros((devices, len(traffic.access_points)), bool)
    used[device, point] = True
    follows = np.diff(device) == 0
    moves, seconds = (
        np.bincount(device[1:], follows * amount, devices)
        for amount in (np.diff(point) != 0, np.diff(tasks["time"]))
    )
    return Whereabouts(used, moves, seconds)


def shared_the_air(tasks: Array) -> Array:
    """For each task, whether it may have been on the network with another at its access point."""
    shared, sent = np.zeros(len(tasks), bool), (tasks["sent_to"] >= 0) & ~np.isnan(tasks["delay_seconds"])
    first_part = np.nan_to_num(
        tasks["device_run_seconds"] * tasks["device_share"] + tasks["compute_wait_seconds"]
    )
    starts = tasks["time"] + np.fmax(tasks["uplink_wait_seconds"], first_part)
    ends = np.fmin(starts + tasks["network_seconds"], tasks["time"] + tasks["delay_seconds"])
    for point in set(tasks["access_point"][sent].tolist()) - {NO_ACCESS_POINT}:
        rows = np.flatnonzero(sent & (tasks["access_point"] == point))
        rows = rows[starts[rows].argsort()]
        shared[rows[1:]] = starts[rows[1:]] < np.maximum.accumulate(ends[rows[:-1]])
        shared[rows[:-1]] |= starts[rows[1:]] < ends[rows[:-1]]
    return shared
