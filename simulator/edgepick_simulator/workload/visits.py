"""Which access point each device is at, and when. A device that never moves has one visit."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.query import MAX_EDGES
from edgepick_simulator.scenario.schema import DeviceGroup, ScenarioSpec

ACCESS_POINT = record(key=int, is_shared=bool, reaches=(np.uint8, MAX_EDGES))
VISIT = record(
    starts=float,
    connected=float,  # once the handover's gap is over
    ends=float,
    access_point=int,
    bits_per_second=float,  # with the air to itself
)


@compiled
def visit_at(visits: Array, device: Record, time: float) -> int:
    low, high = device.first_visit, device.first_visit + device.visit_count - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if visits[middle].ends <= time else (low, middle)
    return low


@compiled
def seconds_alone(visits: Array, device: Record, bits: float, start: float) -> float:
    """How long an upload takes if no other device is sending."""
    number, time = visit_at(visits, device, start), start
    while True:
        visit = visits[number]
        time = max(time, min(visit.connected, visit.ends))
        if time < visit.ends and bits <= (visit.ends - time) * visit.bits_per_second:
            return time - start + bits / visit.bits_per_second
        bits, time, number = bits - (visit.ends - time) * visit.bits_per_second, visit.ends, number + 1


def _random_moves(
    group: DeviceGroup, choices: int, seconds: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each move's device, its time, and which of the group's access points it leads to, device by device.

    Devices start dealt in turn, and each move is to any of the others.
    """
    mean = seconds / group.roaming.stay_seconds if group.roaming and choices > 1 else 0.0
    counts = 1 + rng.poisson(mean, group.count)
    device, firsts = np.arange(group.count).repeat(counts), counts.cumsum() - counts
    starts = rng.uniform(0, seconds, len(device))
    starts[firsts] = 0.0
    steps = rng.integers(1, max(choices, 2), len(device)).cumsum()
    return device, starts[np.lexsort((starts, device))], (device + steps - steps[firsts][device]) % choices


def draw_visits(
    spec: ScenarioSpec, group: DeviceGroup, seconds: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The visits of a group's devices, and how many each has."""
    owners = np.arange(len(spec.access_points)).repeat([points.count for points in spec.access_points])
    named = np.array([points.name in (group.access_points or ()) for points in spec.access_points])
    choices = np.flatnonzero(named[owners])
    device, starts, choice = _random_moves(group, len(choices), seconds, rng)
    visits, moved = np.zeros(len(device), VISIT), np.r_[False, device[1:] == device[:-1]]
    visits["starts"], visits["access_point"] = starts, choices[choice]
    visits["ends"] = np.where(np.roll(moved, -1), np.roll(starts, -1), np.inf)
    gaps = group.roaming.gap_ms.draw(rng, len(device)) / 1e3 if group.roaming else 0.0
    visits["connected"] = starts + gaps * moved
    for number, points in enumerate(spec.access_points):
        here, rates = owners[visits["access_point"]] == number, points.uplink_mbps or group.uplink_mbps
        if rates:
            visits["bits_per_second"][here] = rates.draw(rng, here.sum()) * 1e6
    return visits, np.bincount(device, minlength=group.count)
