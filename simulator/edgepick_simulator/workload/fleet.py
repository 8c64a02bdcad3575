"""Draws the devices, edges and links of one episode."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, record
from edgepick_policy.jit.draws import id_key
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.records import air_key
from edgepick_policy.query import MAX_SPLITS
from edgepick_simulator.scenario.checks import can_run
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scenario.schema import (
    AccessPointGroup,
    DeviceGroup,
    EdgeGroup,
    Radio,
    ScenarioSpec,
    TaskKind,
)
from edgepick_simulator.scenario.spans import Span
from edgepick_simulator.scenario.traced_kinds import NOMINAL_CYCLES
from edgepick_simulator.traces.rates import STEP, RateTrace
from edgepick_simulator.workload.visits import ACCESS_POINT, VISIT, draw_visits

UNSHARED_WORKERS = 1e6  # `sharing = "none"`: a worker for every queue
DISCIPLINES = {discipline.name.lower(): discipline for discipline in Discipline} | {"none": Discipline.EQUAL}
MAX_LABEL_LENGTH = 256  # the service refuses longer ids

DEVICE = record(
    key=int,
    asks=bool,
    downlink_bits_per_second=float,
    fading_hz=float,  # the bandwidth where the uplink fades, or else 0
    coherence_seconds=float,
    first_step=np.int32,  # where the uplink follows a trace, its stretch of Fleet.rate_steps; or else both 0
    closing_step=np.int32,
    offset_seconds=float,  # how far into that trace the episode starts
    first_visit=np.int32,  # where it uses access points, its stretch of Fleet.visits; or else both 0
    visit_count=np.int32,
    compute_watts=float,
    upload_watts=float,
    battery_joules=float,
)
EDGE_SERVER = record(
    key=int,
    rank=int,
    workers=float,
    discipline=int,
    max_batch=float,
    batch_increment=float,
    price_per_hour=float,
    reports_queued=bool,
    round_trip_seconds=float,
    trouble_from_seconds=float,
    trouble_until_seconds=float,
    speed_in_trouble=float,  # 0 for a failure
)
KIND = record(
    key=int,
    importance=float,
    may_drop=bool,
    local_penalty_seconds=float,
    split_count=int,
    device_shares=(float, MAX_SPLITS),  # of the task's work, by split
    edge_shares=(float, MAX_SPLITS),
    split_bits=(float, MAX_SPLITS),
)


class Fleet(NamedTuple):
    devices: Array
    edges: Array
    links: Array  # [device, edge]: mean bits a second, or signal to noise where it fades; 0: out of reach
    device_hz: Array  # [kind, device]; 0 cannot run it
    edge_hz: Array  # [kind, edge]
    kinds: Array
    rate_steps: Array = np.zeros(0, STEP)  # of all traced uplinks, end to end
    access_points: Array = np.zeros(0, ACCESS_POINT)
    visits: Array = np.zeros(0, VISIT)


class Roster(NamedTuple):
    """The ids of a scenario's devices or edges, the same in every episode."""

    ids: list[str]
    keys: Array
    ranks: Array
    groups: list[slice]


def _roster(
    groups: Sequence[AccessPointGroup | DeviceGroup | EdgeGroup], labels: Iterable[tuple[str, int]] = ()
) -> Roster:
    ids: list[str] = []
    slices, numbered = [], Counter[str]()
    for group in groups:
        slices.append(slice(len(ids), len(ids) + group.count))
        ids += (f"{group.name}-{numbered[group.name] + i}" for i in range(group.count))
        numbered[group.name] += group.count
    taken = set(ids)
    for label, number in labels:
        if label not in taken and len(label) <= MAX_LABEL_LENGTH:
            ids[number] = label
            taken.add(label)
    ranks = np.argsort(np.array(sorted(range(len(ids)), key=ids.__getitem__), int))
    return Roster(ids, np.array([id_key(name) for name in ids], int), ranks, slices)


@lru_cache(maxsize=64)
def rosters(scenario: Scenario) -> tuple[Roster, Roster]:
    labels = (match for matches in scenario.labels for match in matches.items())
    return _roster(scenario.spec.devices, labels), _roster(scenario.spec.edges)


def members(groups: Sequence[DeviceGroup | EdgeGroup], names: Sequence[str] | None) -> Array:
    """For each device or edge, whether its group is named. No names means all."""
    named = np.array([names is None or group.name in names for group in groups], bool)
    return named.repeat([group.count for group in groups])


def _signal_to_noise(radio: Radio, rng: np.random.Generator, devices: int, edges: int) -> Array:
    each = (devices, 1)
    distance = radio.distance_m.draw(rng, (devices, edges))
    loss = radio.path_loss_at_1m_db.draw(rng, each) + 10 * radio.path_loss_exponent.draw(
        rng, each
    ) * np.log10(distance)
    return 10 ** ((radio.power_dbm.draw(rng, each) - loss - radio.noise_dbm.draw(rng, each)) / 10)


def _draw_devices(
    group: DeviceGroup,
    trace: RateTrace | None,
    edge_groups: Sequence[EdgeGroup],
    devices: Array,
    links: Array,
    rng: np.random.Generator,
) -> None:
    count, edges = links.shape
    devices["asks"] = group.asks
    downlink = group.downlink_mbps.draw(rng, count) * 1e6 if group.downlink_mbps else np.inf
    devices["downlink_bits_per_second"] = downlink
    devices["compute_watts"] = group.compute_watts.draw(rng, count)
    devices["upload_watts"] = group.upload_watts.draw(rng, count)
    devices["battery_joules"] = group.battery_joules.draw(rng, count) if group.battery_joules else np.inf
    if group.access_points:
        links[:] = 1.0  # until its visits are drawn
    elif group.uplink_mbps:
        links[:] = group.uplink_mbps.draw(rng, links.shape) * 1e6
    elif trace and group.uplink_trace:
        links[:] = trace.mean_bits_per_second
        offsets = group.uplink_trace.offset_seconds or Span(0.0, trace.period_seconds)
        devices["offset_seconds"] = offsets.draw(rng, count) % trace.period_seconds
    elif group.radio:
        bandwidth = np.broadcast_to(group.radio.bandwidth_mhz.draw(rng, count) * 1e6, count)
        links[:] = _signal_to_noise(group.radio, rng, count, edges)
        if group.radio.fading == "none":
            links[:] = bandwidth[:, None] * np.log2(1 + links)
        else:
            devices["fading_hz"], devices["coherence_seconds"] = bandwidth, group.radio.coherence_seconds
    if group.edges is not None:
        links[:, ~members(edge_groups, group.edges)] = 0
    if group.edges_in_reach is not None:
        order = np.where(links > 0, rng.random(links.shape), 2).argsort(axis=1)
        np.put_along_axis(links, order[:, group.edges_in_reach :], 0, axis=1)


def _draw_edges(group: EdgeGroup, edges: Array, rng: np.random.Generator) -> None:
    count, discipline = len(edges), DISCIPLINES[group.sharing]
    edges["workers"] = UNSHARED_WORKERS if group.sharing == "none" else group.workers
    edges["discipline"] = discipline
    edges["max_batch"], edges["batch_increment"] = group.max_batch, group.batch_increment
    edges["price_per_hour"] = group.price_per_hour.draw(rng, count)
    usually_reports = discipline != Discipline.EQUAL and group.max_batch == 1
    edges["reports_queued"] = (
        usually_reports if group.reports_queued_seconds is None else group.reports_queued_seconds
    )
    edges["round_trip_seconds"] = group.round_trip_ms.draw(rng, count) / 1e3
    starts = group.fails_at_seconds or group.slows_at_seconds
    edges["trouble_from_seconds"] = starts.draw(rng, count) if starts else np.inf
    lasts = group.recovers_after_seconds.draw(rng, count) if group.recovers_after_seconds else np.inf
    edges["trouble_until_seconds"] = edges["trouble_from_seconds"] + lasts
    if group.slows_at_seconds:
        edges["speed_in_trouble"] = group.slows_to.draw(rng, count)


def _draw_speeds(
    groups: Sequence[DeviceGroup | EdgeGroup],
    roster: Roster,
    kinds: Sequence[TaskKind],
    rng: np.random.Generator,
) -> Array:
    hz = np.zeros((len(kinds), len(roster.ids)))
    for group, rows in zip(groups, roster.groups, strict=True):
        cpu_hz = group.cpu_ghz.draw(rng, group.count) * 1e9 if group.cpu_ghz else 0.0
        for k, kind in enumerate(kinds):
            if not can_run(kind, group):
                continue
            if kind.run_ms is None:
                hz[k, rows] = cpu_hz
            else:
                hz[k, rows] = NOMINAL_CYCLES * 1e3 / kind.run_ms[group.name].draw(rng, group.count)
    return hz


def _kinds(spec: ScenarioSpec) -> Array:
    kinds = np.zeros(len(spec.tasks), KIND)
    for row, name, kind in zip(kinds, spec.kind_names, spec.tasks, strict=True):
        row["key"], row["importance"], row["may_drop"] = id_key(name), kind.importance, kind.may_drop
        row["local_penalty_seconds"], row["split_count"] = kind.local_penalty_seconds, len(kind.splits)
        for i, split in enumerate(kind.splits):
            row["device_shares"][i], row["split_bits"][i] = split.device_share, split.size_mbit * 1e6
            row["edge_shares"][i] = 1 - split.device_share if split.edge_share is None else split.edge_share
    return kinds


def access_point_ids(spec: ScenarioSpec) -> list[str]:
    return _roster(spec.access_points).ids


def _with_access_points(fleet: Fleet, scenario: Scenario, rng: np.random.Generator) -> Fleet:
    """Such a device's `links` get the mean of its rates."""
    spec, roster = scenario.spec, _roster(scenario.spec.access_points)
    points, parts = np.zeros(len(roster.ids), ACCESS_POINT), list[Array]()
    points["key"] = list(map(air_key, roster.keys.tolist()))
    for group, rows in zip(spec.access_points, roster.groups, strict=True):
        points["is_shared"][rows] = group.shared_airtime
        points["reaches"][rows, : len(fleet.edges)] = members(spec.edges, group.edges)
    devices = rosters(scenario)[0]
    for number, rows in enumerate(devices.groups):
        if spec.devices[number].access_points:
            visits, counts = draw_visits(scenario, number, devices.ids[rows], roster.ids, rng)
            firsts = counts.cumsum() - counts
            fleet.devices["first_visit"][rows] = firsts + sum(map(len, parts))
            fleet.devices["visit_count"][rows] = counts
            fleet.links[rows] *= (np.add.reduceat(visits["bits_per_second"], firsts) / counts)[:, None]
            parts.append(visits)
    return fleet._replace(access_points=points, visits=np.concatenate(parts, dtype=VISIT))


def draw_fleet(scenario: Scenario, rng: np.random.Generator) -> Fleet:
    spec = scenario.spec
    device_roster, edge_roster = rosters(scenario)
    devices, edges = np.zeros(len(device_roster.ids), DEVICE), np.zeros(len(edge_roster.ids), EDGE_SERVER)
    devices["key"], edges["key"], edges["rank"] = device_roster.keys, edge_roster.keys, edge_roster.ranks
    links = np.zeros((len(devices), len(edges)))
    steps = 0
    for number, (device_group, rows) in enumerate(zip(spec.devices, device_roster.groups, strict=True)):
        trace = scenario.uplinks.get(number)
        _draw_devices(device_group, trace, spec.edges, devices[rows], links[rows], rng)
        if trace:
            devices["first_step"][rows], devices["closing_step"][rows] = steps, steps + len(trace.steps) - 1
            steps += len(trace.steps)
    for edge_group, rows in zip(spec.edges, edge_roster.groups, strict=True):
        _draw_edges(edge_group, edges[rows], rng)
    device_hz = _draw_speeds(spec.devices, device_roster, spec.tasks, rng)
    edge_hz = _draw_speeds(spec.edges, edge_roster, spec.tasks, rng)
    fleet = Fleet(devices, edges, links, device_hz, edge_hz, _kinds(spec), scenario.rate_steps)
    return _with_access_points(fleet, scenario, rng) if spec.access_points else fleet
