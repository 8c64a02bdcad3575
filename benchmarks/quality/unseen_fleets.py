"""Random fleets to test policies on. They share no code with the fleets that training draws.

A fleet comes about as a site does: an application sets the deadline and the payload, the links and
devices suit it, and the edges are sized for the demand, usually well. A scenario's name describes it.
"""

import math
import random
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from edgepick_simulator.scenario.labels import match_labels
from edgepick_simulator.scenario.loading import Scenario, load_scenario, make_scenario
from edgepick_simulator.scenario.schema import DeviceGroup, EdgeGroup
from edgepick_simulator.traces.tasks import TaskTrace

Table = dict[str, Any]

# The range of deadlines in seconds, and of uplinks in Mbit/s.
APPLICATIONS = {
    "motion control": ((0.003, 0.015), (50, 1000)),
    "tracking": ((0.02, 0.08), (40, 400)),
    "video analytics": ((0.1, 0.5), (10, 150)),
    "speech": ((0.5, 2), (1, 20)),
    "photos": ((2, 20), (5, 80)),
    "mapping": ((20, 300), (10, 200)),
    "surveys": ((300, 3600), (0.5, 100)),
}
# A fifth of the fleets have one of these, which plain keys with uniform ranges do not give.
ODDITIES = (
    "heavy tails",
    "ramp",
    "flash crowd",
    "hot devices",
    "many edges",
    "swings",
    "many devices",
    "no sharing",
)
HOT_SHARE, HOT_FACTOR = 0.05, 10
TAIL_OCTAVES, TAIL_INDEX = 7, 1.4


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random()

    def split(self, total: int, parts: int) -> list[int]:
        cuts = [0, *sorted(self.sample(range(1, total), min(parts, total) - 1)), total]
        return [cuts[i + 1] - cuts[i] for i in range(len(cuts) - 1)]


class Kind(NamedTuple):
    """Times are in seconds, on the site's typical link, device and worker."""

    share: float  # of all tasks
    deadline: float
    upload: float
    local: float
    remote: float


class Group(NamedTuple):
    name: str
    members: int
    speed: float  # against the typical device or worker
    workers: int = 1


@dataclass
class Site:
    hardware: bool
    oddity: str
    uplink_mbps: float
    kinds: list[Kind]
    edges: list[Group]
    devices: list[Group]
    rate: float = 0.0  # tasks a second from each device
    duration: float = 0.0

    def mean(self, time: str) -> float:
        return sum(kind.share * getattr(kind, time) for kind in self.kinds)

    @property
    def deadline(self) -> float:
        return min(kind.deadline for kind in self.kinds)

    @property
    def device_count(self) -> int:
        return sum(group.members for group in self.devices)

    @property
    def edge_count(self) -> int:
        return sum(group.members for group in self.edges)

    @property
    def capacity(self) -> float:
        """The tasks a second that the edges can serve."""
        return sum(group.members * group.workers * group.speed for group in self.edges) / self.mean("remote")


def basic_fleet(number: int) -> Scenario:
    """Equal sharing, one worker, no return delay, exact work. Even numbers have slots."""
    return _fleet(number, hardware=False)


def hardware_fleet(number: int) -> Scenario:
    """Adds workers, FIFO, return delays, measured times, partial reach, trouble and wrong estimates.

    Every fourth has slots.
    """
    return _fleet(number, hardware=True)


def _fleet(number: int, hardware: bool) -> Scenario:
    family = "hardware" if hardware else "basic"
    dice = Dice(f"{family} {number}")
    oddity = ODDITIES[number // 10 % len(ODDITIES)] if number % 10 >= 8 else ""
    application = dice.choice(list(APPLICATIONS))
    deadlines, uplinks = APPLICATIONS[application]
    kinds = _draw_kinds(dice, dice.scale(*deadlines), hardware)
    site = Site(hardware, oddity, dice.scale(*uplinks), kinds, _draw_edges(dice, hardware, oddity), [])
    _provision(dice, site)

    slotted = number % (4 if hardware else 2) == 0
    reports, report_note = _reports(dice, site, slotted)
    tables: Table = reports | {"duration_seconds": site.duration} | _groups_and_tasks(dice, site, slotted)
    features = _add_hardware(dice, site, tables) if hardware else []
    if oddity == "heavy tails":
        tables["tasks"] = [octave for task in tables["tasks"] for octave in _heavy_tailed(task)]
    notes = [
        application,
        f"{site.device_count} devices",
        f"{site.edge_count} edges",
        f"deadline {site.deadline:.2g} s" if site.deadline < 10 else f"deadline {site.deadline:.0f} s",
        f"demand {site.rate * site.device_count / site.capacity:.0%}",
        "slots" if slotted else "continuous",
        oddity or tables["tasks"][0]["arrivals"],
        report_note,
        *features,
    ]
    scenario = make_scenario(tables, f"{family} {number}: {', '.join(filter(None, notes))}")
    traced = oddity in ("ramp", "swings", "flash crowd", "hot devices")
    return _with_traces(dice, site, scenario) if traced else scenario


def _draw_kinds(dice: Dice, deadline: float, hardware: bool) -> list[Kind]:
    """The application's main task, and rarer ones with other deadlines."""
    kinds, gain = list[Kind](), dice.scale(3, 20)
    for k in range(dice.choice((1, 2, 2, 3, 4) if hardware else (1, 1, 2))):
        due = min(deadline * dice.scale(0.7, 12), 3600) if k else deadline
        local = due * dice.scale(0.25, 1.6)
        remote = local / (max(2, gain * dice.scale(0.4, 2.5)) if hardware else gain)
        kinds.append(
            Kind(
                dice.uniform(0.15, 0.6) / due if k else 1 / due,
                due,
                due * dice.scale(0.02, 0.3),
                local,
                remote,
            )
        )
    total = sum(kind.share for kind in kinds)
    slowest = max(1, *(kind.remote / kind.deadline / 0.3 for kind in kinds))  # nobody buys edges too slow
    return [kind._replace(share=kind.share / total, remote=kind.remote / slowest) for kind in kinds]


def _draw_edges(dice: Dice, hardware: bool, oddity: str) -> list[Group]:
    total = dice.randint(65, 160) if oddity == "many edges" else int(dice.scale(1.5, 65))
    sizes = dice.split(total, dice.choice((1, 2, 2, 3, 4)))
    workers = (1, 1, 2, 4, 8) if hardware and total <= 16 else (1, 1, 2) if hardware else (1,)
    return [
        Group(f"rack{i}", size, dice.scale(0.4, 2.5) if i else 1.0, dice.choice(workers))
        for i, size in enumerate(sizes)
    ]


def _provision(dice: Dice, site: Site) -> None:
    """Finds the devices and the rate at which the edges would be as busy as planned, if sent every task."""
    idle, sensible, overloaded = dice.scale(0.02, 0.2), dice.uniform(0.5, 1.1), dice.uniform(1.3, 2.5)
    (demand,) = dice.choices((idle, sensible, overloaded), (10, 75, 15))
    highest_rate = min(0.7 / site.mean("upload"), 4 / site.mean("deadline"))
    if site.oddity == "hot devices":
        highest_rate *= (1 + HOT_SHARE * (HOT_FACTOR - 1)) / HOT_FACTOR
    wanted = demand * site.capacity / (highest_rate * dice.scale(0.12, 0.9))
    fewest, most = {"many devices": (600, 1500), "hot devices": (20, 500)}.get(site.oddity, (1, 500))
    if site.oddity == "many devices":
        wanted = dice.scale(fewest, most)
    elif not site.oddity and dice.chance(0.04):
        wanted = dice.randint(1, 3)
    devices = min(max(round(wanted), fewest), most)
    sizes = dice.split(devices, dice.randint(1, 3))
    site.devices = [Group(f"model{i}", size, dice.scale(0.5, 2)) for i, size in enumerate(sizes)]
    site.rate = min(demand * site.capacity / devices, highest_rate)

    # Where the devices cannot fill the edges, cheaper edges are bought.
    surplus = demand * site.capacity / devices / site.rate
    cheaper = min(surplus, *(0.3 * kind.deadline / kind.remote for kind in site.kinds))
    site.kinds = [kind._replace(remote=kind.remote * cheaper) for kind in site.kinds]

    in_ten_deadlines = 10 * site.mean("deadline") * site.rate * devices
    tasks = max(dice.uniform(2200, 4000), min(in_ten_deadlines, 5700), 8 * devices)
    site.duration = tasks / (site.rate * devices)


def _reports(dice: Dice, site: Site, slotted: bool) -> tuple[Table, str]:
    if slotted:
        timing = {"slot_seconds": site.deadline / dice.choice((8, 10, 10, 16, 25, 50))}
    elif dice.chance(0.3):
        timing = {}
    else:
        timing = {"load_period_seconds": min(max(site.deadline * dice.scale(0.03, 1), 0.005), 60)}
    histories: list[tuple[Table, str]] = [
        ({}, ""),
        ({"load_samples": dice.randint(1, 3)}, "short history"),
        ({"load_lag_samples": dice.randint(1, 5)}, "stale history"),
        ({"load_lag_samples": dice.randint(1, 3), "load_age_known": False}, "history of unknown age"),
        ({"load_samples": 0}, "no history"),
    ]
    ((history, note),) = dice.choices(histories, (68, 10, 10, 5, 7))
    return timing | history, note


def around(middle: float, spread: float) -> list[float]:
    return [middle * (1 - spread), middle * (1 + spread)]


def _arrivals(dice: Dice, site: Site, kind: Kind, slotted: bool) -> Table:
    rate = site.rate * kind.share
    steady = {"arrivals": "poisson", "rate_per_second": around(rate, dice.choice((0, 0.2, 0.5)))}
    pattern = "steady" if site.oddity else dice.choice(("steady", "steady", "periodic", "bursts"))
    if pattern == "periodic":
        jitter = dice.choice((0, 0.05, 0.3)) / rate
        in_step = dice.chance(0.25) and kind.share == site.kinds[0].share
        return {"arrivals": "periodic", "rate_per_second": rate, "jitter_seconds": jitter, "in_step": in_step}
    if pattern == "bursts":
        size = dice.randint(2, 8)
        return steady | {
            "arrivals": "bursts",
            "burst_size": size,
            "burst_seconds": size * kind.upload * dice.scale(0.3, 4),
            "in_step": dice.chance(0.4) and rate * site.duration > 15 * size,
        }
    clocked = slotted and not site.oddity and rate * site.deadline < 5 and dice.chance(0.5)
    return steady | {"arrivals": "bernoulli"} if clocked else steady


def _groups_and_tasks(dice: Dice, site: Site, slotted: bool) -> Table:
    device_ghz = dice.scale(1, 3)
    worker_ghz = device_ghz * site.mean("local") / site.mean("remote")
    link_spread, speed_spread = dice.choice((0, 0.2, 0.4, 0.7)), dice.choice((0, 0.1, 0.3))
    devices = [
        {
            "name": group.name,
            "count": group.members,
            "cpu_ghz": around(device_ghz * group.speed, speed_spread),
            "uplink_mbps": around(site.uplink_mbps * dice.scale(0.7, 1.5), link_spread),
        }
        for group in site.devices
    ]
    edges = [
        {
            "name": group.name,
            "count": group.members,
            "cpu_ghz": around(worker_ghz * group.speed, speed_spread),
            "workers": group.workers,
            "sharing": "none" if site.oddity == "no sharing" else "equal",
        }
        for group in site.edges
    ]
    tasks = [
        _arrivals(dice, site, kind, slotted)
        | {
            "size_mbit": around(kind.upload * site.uplink_mbps, dice.uniform(0.05, 0.6)),
            "cycles_per_bit": around(
                kind.local * device_ghz * 1e3 / (kind.upload * site.uplink_mbps), dice.choice((0, 0, 0.3))
            ),
            "deadline_seconds": [kind.deadline, min(kind.deadline * dice.choice((1, 1, 1.5)), 3600)],
        }
        for kind in site.kinds
    ]
    return {"devices": devices, "edges": edges, "tasks": tasks}


def _add_hardware(dice: Dice, site: Site, tables: Table) -> list[str]:
    """Changes the tables, and names what it added."""
    fifo_share = 0 if site.oddity == "no sharing" else dice.choice((0, 0.5, 1, 1))
    farthest_ms = min(80, 200 * site.deadline)
    for edge in tables["edges"]:
        edge["round_trip_ms"] = around(dice.scale(min(2, farthest_ms / 4), farthest_ms), 0.2)
        if dice.chance(fifo_share):
            edge |= {"sharing": "fifo", "reports_queued_seconds": dice.chance(0.85)}
    notes = ["fifo"] * any(edge["sharing"] == "fifo" for edge in tables["edges"])
    partial_reach = site.edge_count > 2 and dice.chance(0.35)
    reach = dice.randint(2, max(2, site.edge_count // 2))
    fading = dice.chance(0.15)
    for device in tables["devices"]:
        device["downlink_mbps"] = around(site.uplink_mbps * 2, 0.3)
        if partial_reach:
            device["edges_in_reach"] = reach
        if fading:
            # At 10 to 25 dB, a hertz carries about 4 bits a second.
            device["radio"] = {
                "bandwidth_mhz": sum(device.pop("uplink_mbps")) / 2 / 4,
                "noise_dbm": -90,
                "distance_m": [40, 125],
                "coherence_seconds": max(0.02, site.deadline * dice.scale(0.1, 2)),
            }
    notes += ["partial reach"] * partial_reach + ["fading"] * fading
    for kind, task in zip(site.kinds, tables["tasks"], strict=True):
        notes += _measure(dice, site, kind, task, partial_reach)
    if dice.chance(0.3):
        for task in tables["tasks"]:
            task |= {"work_noise": dice.uniform(1.1, 2), "work_bias": dice.scale(0.7, 1.4)}
        notes.append("wrong estimates")
    if site.edge_count > 1 and dice.chance(0.3):
        notes.append(_add_trouble(dice, site, tables["edges"]))
    if site.deadline < 0.3 and site.edge_count < 64 and dice.chance(0.25) and not partial_reach:
        _add_region(dice, site, tables)
        notes.append("far region")
    return list(dict.fromkeys(notes))


def _measure(dice: Dice, site: Site, kind: Kind, task: Table, partial_reach: bool) -> list[str]:
    """Gives a kind a result, and measured times on the groups that can run it."""
    edge_only = dice.chance(0.25)
    edges = site.edges
    if len(edges) > 1 and kind is not site.kinds[0] and not partial_reach and dice.chance(0.4):
        edges = sorted(edges, key=lambda group: group.members * group.workers * group.speed)[1:]
    times = [(group, kind.remote) for group in edges]
    times += [(group, kind.local) for group in site.devices if not edge_only]
    del task["cycles_per_bit"]
    task["run_ms"] = {
        group.name: around(1e3 * seconds / group.speed * dice.scale(0.8, 1.25), 0.1)
        for group, seconds in times
    }
    task["run_scale"] = around(1, dice.uniform(0, 0.6))
    task["result_mbit"] = around(2 * site.uplink_mbps * kind.deadline * dice.scale(0.001, 0.2), 0.3)
    return ["edge-only tasks"] * edge_only + ["tasks for some edges"] * (len(edges) < len(site.edges))


def _add_trouble(dice: Dice, site: Site, edges: list[Table]) -> str:
    fails = dice.chance(0.5)
    when = [0.2 * site.duration, 0.6 * site.duration]
    trouble: Table = (
        {"fails_at_seconds": when} if fails else {"slows_at_seconds": when, "slows_to": [0.15, 0.6]}
    )
    if dice.chance(0.5):
        trouble["recovers_after_seconds"] = [0.1 * site.duration, 0.3 * site.duration]
    group = dice.choice(edges)
    struck = max(1, group["count"] // 4)
    group["count"] -= struck
    edges.append(group | trouble | {"count": struck})
    return "failing edges" if fails else "slowing edges"


def _add_region(dice: Dice, site: Site, tables: Table) -> None:
    """A cloud region, which is not counted among the site's edges or in its capacity."""
    round_trip_ms = min(80, 1e3 * site.deadline * dice.uniform(0.3, 0.6))
    tables["edges"].append(
        {
            "name": "region",
            "workers": dice.choice((32, 256, 4096)),
            "sharing": "fifo",
            "round_trip_ms": round_trip_ms,
        }
    )
    for kind, task in zip(site.kinds, tables["tasks"], strict=True):
        task["run_ms"]["region"] = 1e3 * kind.remote * dice.scale(0.7, 1.5)


def _heavy_tailed(task: Table) -> list[Table]:
    """A Pareto law of the same mean, as a kind for each doubling of size. Larger tasks get more time."""
    weights = [2 ** (-TAIL_INDEX * octave) for octave in range(TAIL_OCTAVES)]
    mean = sum(weight * 2**octave for octave, weight in enumerate(weights)) / sum(weights)

    def octave_of(size: float, share: float) -> Table:
        factors = {"rate_per_second": share, "size_mbit": size, "run_scale": size, "result_mbit": size}
        scaled = {key: [end * factor for end in task[key]] for key, factor in factors.items() if key in task}
        deadlines = [min(end * max(1, size) ** 0.8, 3600) for end in task["deadline_seconds"]]
        return task | scaled | {"deadline_seconds": deadlines}

    return [octave_of(2**octave / mean, weight / sum(weights)) for octave, weight in enumerate(weights)]


def _with_traces(dice: Dice, site: Site, scenario: Scenario) -> Scenario:
    """Fixes when tasks arrive. Sizes, speeds and links still differ between episodes."""
    rng = np.random.default_rng(dice.getrandbits(64))
    moments = np.linspace(0, 1, 1000, endpoint=False)
    intensity = {
        "ramp": 0.1 + moments,
        "swings": 1 + 0.8 * np.sin(2 * math.pi * dice.uniform(2, 6) * moments),
        "flash crowd": 1 + dice.uniform(3, 7) * (abs(moments - dice.uniform(0.3, 0.7)) < 0.05),
    }.get(site.oddity, np.ones(len(moments)))
    heat = np.ones(site.device_count)
    heat[rng.choice(len(heat), round(HOT_SHARE * len(heat)), replace=False)] = HOT_FACTOR

    def trace_of(kind: Kind) -> TaskTrace:
        tasks = round(kind.share * site.rate * site.device_count * site.duration)
        steps = rng.choice(len(moments), tasks, p=intensity / intensity.sum()) + rng.random(tasks)
        trace = TaskTrace(
            np.sort(steps) / len(moments) * site.duration, None, None, None, None, None, None, []
        )
        if site.oddity != "hot devices":
            return trace
        device = rng.choice(len(heat), tasks, p=heat / heat.sum()).astype(np.int32)
        return replace(trace, device=device, device_names=[f"unit-{i}" for i in range(len(heat))])

    traces = tuple(map(trace_of, site.kinds))
    return replace(scenario, traces=traces, labels=match_labels(scenario.spec, traces))


def with_wrong_work(scenario: Scenario) -> Scenario:
    """The stated work is off by a random factor of up to 2 either way."""
    tasks = tuple(
        kind.model_copy(update={"work_noise": 2.0, "work_bias": 1.0}) for kind in scenario.spec.tasks
    )
    spec = scenario.spec.model_copy(update={"tasks": tasks})
    return replace(scenario, name=f"{scenario.name}, work wrong by up to 2", spec=spec)


def with_background_load(scenario: Scenario) -> Scenario:
    """A third of the devices never ask, and send every task to the first quarter of the edges, or first 3."""
    spec = scenario.spec
    left = min(3, max(1, sum(group.count for group in spec.edges) // 4))
    edges, aliases = list[EdgeGroup](), dict[str, str]()
    for edge in spec.edges:
        taken = min(left, edge.count)
        left -= taken
        if taken:
            aliases[edge.name] = f"popular-{edge.name}"
            edges.append(edge.model_copy(update={"name": aliases[edge.name], "count": taken}))
        edges.append(edge.model_copy(update={"count": edge.count - taken}))

    def with_aliases(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and (*names, *(aliases[name] for name in names if name in aliases))

    devices, before = list[DeviceGroup](), 0
    for device in spec.devices:
        not_asking = (before + device.count) // 3 - before // 3
        before += device.count
        asking = {"count": device.count - not_asking, "edges": with_aliases(device.edges)}
        silent = {
            "count": not_asking,
            "asks": False,
            "edges": tuple(aliases.values()),
            "edges_in_reach": None,
        }
        devices += [device.model_copy(update=part) for part in (asking, silent) if part["count"]]

    tasks = []
    for kind in spec.tasks:
        run_ms = kind.run_ms and kind.run_ms | {
            aliases.get(name, name): ms for name, ms in kind.run_ms.items()
        }
        tasks.append(kind.model_copy(update={"run_ms": run_ms, "runs_on": with_aliases(kind.runs_on)}))
    spec = spec.model_copy(update={"devices": tuple(devices), "edges": tuple(edges), "tasks": tuple(tasks)})
    return replace(scenario, name=f"{scenario.name}, with background load", spec=spec)


def background_load_fleets() -> list[Scenario]:
    """Two built-in scenarios, and the first three of each family that are large enough and report load."""

    def suits(scenario: Scenario) -> bool:
        spec = scenario.spec
        devices, edges = sum(group.count for group in spec.devices), sum(group.count for group in spec.edges)
        return devices >= 30 and 4 <= edges <= 16 and spec.load_samples > 0

    fleets = [load_scenario("standard"), load_scenario("uneven")]
    for family in (basic_fleet, hardware_fleet):
        fleets += islice(filter(suits, map(family, count())), 3)
    return [with_background_load(fleet) for fleet in fleets]
