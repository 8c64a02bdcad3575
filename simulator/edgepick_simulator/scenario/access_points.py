"""Checks of a scenario's access points, and of the devices that use them."""

from edgepick_simulator.scenario.schema import (
    MAX_ACCESS_POINTS,
    MAX_DEVICES,
    AccessPointGroup,
    DeviceGroup,
    ScenarioSpec,
)
from edgepick_simulator.traces.moves import MoveTrace

MAX_STATIONS = 2007  # the most that one Wi-Fi access point can associate
MAX_VISITS = 20_000_000  # in one episode


def access_points_of(spec: ScenarioSpec, devices: DeviceGroup) -> list[AccessPointGroup]:
    return [group for group in spec.access_points if group.name in (devices.access_points or ())]


def room_at_access_points(spec: ScenarioSpec, numbers: set[int]) -> int:
    """How many devices these groups can have, even if all that use access points had the fewest."""
    points = {
        number: sum(group.count for group in access_points_of(spec, devices))
        for number, devices in enumerate(spec.devices)
        if devices.access_points
    }
    if not numbers & points.keys():
        return MAX_DEVICES
    return MAX_STATIONS * min(points.values()) - sum(spec.devices[n].count for n in points.keys() - numbers)


def check_moves(spec: ScenarioSpec, number: int, trace: MoveTrace) -> None:
    """Of the trace that this group of devices follows."""
    devices, key = spec.devices[number], f"devices[{number}].roaming.trace"
    points = sum(group.count for group in access_points_of(spec, devices))
    for column, table, names, count in (
        ("device", "devices", trace.device_names, devices.count),
        ("access_point", "access_points", trace.access_point_names, points),
    ):
        if len(names) > count:
            raise ValueError(
                f"{key}.{column}: the trace names {len(names):,}, and the group has {count:,}: "
                f"raise count under [[{table}]]"
            )


def check_access_points(spec: ScenarioSpec, duration_seconds: float, traced_moves: int) -> None:
    if (count := sum(group.count for group in spec.access_points)) > MAX_ACCESS_POINTS:
        raise ValueError(f"access_points: count adds up to {count:,}, and the limit is {MAX_ACCESS_POINTS}")
    if spec.access_points and spec.slot_seconds:
        raise ValueError("access_points: they need continuous time, so leave out slot_seconds")
    stations, visits = dict.fromkeys((group.name for group in spec.access_points), 0.0), float(traced_moves)
    for i, devices in enumerate(spec.devices):
        groups = access_points_of(spec, devices)
        has_own_rate = devices.uplink_mbps is not None and devices.uplink_mbps.low > 0
        for group in groups:
            if not (group.uplink_mbps or has_own_rate):
                raise ValueError(
                    f"devices[{i}].uplink_mbps: should be above 0, as {group.name!r} gives no rate"
                )
        for name in {group.name for group in groups}:
            stations[name] += devices.count / sum(group.count for group in groups)
        if devices.roaming and devices.roaming.stay_seconds:
            visits += devices.count * duration_seconds / devices.roaming.stay_seconds
    for name, each in stations.items():
        if each > MAX_STATIONS:
            raise ValueError(
                f"access_points: each {name!r} has {each:,.0f} devices, and the limit is {MAX_STATIONS:,}"
            )
    if visits > MAX_VISITS:
        raise ValueError(
            f"devices.roaming: an episode would have {visits:,.0f} moves, and the limit is {MAX_VISITS:,}"
        )
