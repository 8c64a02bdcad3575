"""Puts devices that are alike into groups, so that a scenario stays short enough to read."""

from collections import defaultdict

import numpy as np

from edgepick_simulator.calibration.airtime import Whereabouts
from edgepick_simulator.calibration.network import Network
from edgepick_simulator.calibration.surcharges import Surcharges
from edgepick_simulator.calibration.traffic import Array, Traffic
from edgepick_simulator.calibration.work import Work

_WANTED_GROUPS = 100
_STEPS = (1.1, 1.25, 1.5, 2.0, 4.0)  # the ratio within which times and rates count as alike


def group_devices(
    traffic: Traffic, network: Network, work: Work, surcharges: Surcharges, whereabouts: Whereabouts
) -> list[Array]:
    """The devices of each group. They send the same kinds, run the same ones, and reach the same edges.

    They also stay at the same access point, or all move.
    """
    devices, edges = len(traffic.devices), len(traffic.edges)
    sends = np.zeros((devices, len(traffic.kinds)), bool)
    sends[traffic.tasks["device"], traffic.tasks["kind"]] = True
    reaches = np.zeros((devices, edges), bool)
    for link in traffic.links:
        reaches[link] = True
    homes = np.where(whereabouts.moves[:, None] > 0, True, whereabouts.used)
    watts = [np.where(each > 0, each, np.nan) for each in (surcharges.compute_watts, surcharges.upload_watts)]
    figures = np.column_stack(
        [work.seconds[:, edges:].T, network.uplink_bits_per_second, network.downlink_bits_per_second, *watts]
    )
    logs = np.log(figures)
    for column in logs.T:
        if np.isfinite(column).any():
            column -= np.median(column[np.isfinite(column)])  # so that no boundary splits the commonest
    for step in _STEPS:
        levels = np.nan_to_num(np.round(logs / np.log(step)), nan=-1e6, posinf=1e6).astype(int)
        groups = defaultdict(list)
        for device in range(devices):
            groups[tuple(table[device].tobytes() for table in (sends, reaches, levels, homes))].append(device)
        if len(groups) <= _WANTED_GROUPS:
            break
    return [np.array(members) for members in groups.values()]
