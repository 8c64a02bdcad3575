"""Which access point each device is at, and when. A device that never moves has one visit."""

from collections.abc import Sequence

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.query import MAX_EDGES
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scenario.schema import DeviceGroup
from edgepick_simulator.traces.moves import MoveTrace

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
    stay = group.roaming and group.roaming.stay_seconds
    mean = seconds / stay if stay and choices > 1 else 0.0
    counts = 1 + rng.poisson(mean, group.count)
    device, firsts = np.arange(group.count).repeat(counts), counts.cumsum() - counts
    starts = rng.uniform(0, seconds, len(device))
    starts[firsts] = 0.0
    steps = rng.integers(1, max(choices, 2), len(device)).cumsum()
    return device, starts[np.lexsort((starts, device))], (device + steps - steps[firsts][device]) % choices


def _match(labels: Sequence[str], ids: Sequence[str]) -> Array:
    """Where each label is among the ids. A group's name stands for its first. Others take those left."""
    named = set(labels)
    places = {name.removesuffix("-0"): place for place, name in enumerate(ids) if name not in named}
    places |= {name: place for place, name in enumerate(ids)}
    taken = {places.get(label) for label in labels}
    free = (place for place in range(len(ids)) if place not in taken)
    return np.array([places[label] if label in places else next(free) for label in labels])


def _traced_moves(
    trace: MoveTrace, device_ids: list[str], point_ids: list[str]
) -> tuple[Array, Array, Array]:
    """As `_random_moves`. A device that the trace leaves out stays where it is dealt."""
    traced = _match(trace.device_names, device_ids)
    others = np.setdiff1d(np.arange(len(device_ids)), traced)
    device, starts = np.r_[traced[trace.device], others], np.r_[trace.seconds, np.zeros(len(others))]
    choice = np.r_[_match(trace.access_point_names, point_ids)[trace.access_point], others % len(point_ids)]
    order = device.argsort(kind="stable")
    return device[order], starts[order], choice[order]


def draw_visits(
    scenario: Scenario,
    group_number: int,
    device_ids: list[str],
    point_ids: list[str],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The visits of a group's devices, which have these ids, and how many each has."""
    spec, group = scenario.spec, scenario.spec.devices[group_number]
    owners = np.arange(len(spec.access_points)).repeat([points.count for points in spec.access_points])
    named = np.array([points.name in (group.access_points or ()) for points in spec.access_points])
    choices = np.flatnonzero(named[owners])
    if trace := scenario.moves.get(group_number):
        device, starts, choice = _traced_moves(trace, device_ids, [point_ids[point] for point in choices])
    else:
        device, starts, choice = _random_moves(group, len(choices), scenario.duration_seconds, rng)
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
