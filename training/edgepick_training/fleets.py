"""Random fleets, which the bundled policy is trained across.

A policy sees only ratios, so each fleet is drawn as ratios: how long each step takes beside the
deadline, and how busy the devices and the edges are.
"""

from dataclasses import dataclass

import numpy as np

from edgepick_simulator.scenario.loading import Scenario, make_scenario
from edgepick_simulator.workload.episode import Purpose
from edgepick_training.dice import Dice, Table
from edgepick_training.production_fleets import production_fleet
from edgepick_training.site_features import add_batching, add_shared_air, add_splits, add_surcharges
from edgepick_training.trainer import Syllabus

TASKS_PER_EPISODE = 1000
PRODUCTION_SHARE = 0.42
# Of those production sites.
FEATURE_SHARES = {add_batching: 0.22, add_splits: 0.1, add_shared_air: 0.16, add_surcharges: 0.08}


@dataclass
class _Kind:
    """A kind of task. Times are in seconds, on the first group of devices and the first of edges."""

    deadline: float
    size_mbit: float
    local: float | None
    remote: float
    rate: float


def _edge_groups(dice: Dice, deadline: float) -> list[Table]:
    """Each has a `speed` beside the first, which is not a key of scenarios."""
    total = int(dice.mostly((2, 16), (1, 65)))
    kinds = min(total, dice.one_of(1, 1, 2, 3))
    hardware, far = dice.chance(0.45), dice.chance(0.4)
    sharing = dice.one_of("fifo", "fifo", "equal", None) if hardware else "equal"
    groups = []
    for number in range(kinds):
        group: Table = {"name": f"edge{number}", "count": (total + number) // kinds}
        group.update(
            sharing=sharing or dice.one_of("fifo", "equal"), speed=dice.scale(0.2, 3) if number else 1
        )
        if hardware:
            group["workers"] = dice.one_of(1, 1, 1, 2, 2, dice.whole(2, 8), dice.whole(2, 1000))
            group["reports_queued_seconds"] = dice.chance(0.8 if group["sharing"] == "fifo" else 0.2)
        if far:
            group["round_trip_ms"] = dice.around(1e3 * deadline * dice.scale(0.005, 0.2), 0.6)
        if far and number and dice.chance(0.3):  # a region
            group.update(
                count=1, workers=dice.whole(8, 128), round_trip_ms=1e3 * deadline * dice.scale(0.1, 0.6)
            )
        groups.append(group)
    return groups


def _device_groups(dice: Dice, count: int, edges: int, mbps: float, deadline: float) -> list[Table]:
    kinds, groups = min(count, dice.one_of(1, 1, 2, 3)), []
    for number in range(kinds):
        group: Table = {"name": f"device{number}", "count": (count + number) // kinds}
        group["speed"], link = (dice.scale(0.3, 3), mbps * dice.scale(0.4, 2.5)) if number else (1, mbps)
        if dice.chance(0.12):
            decibels = dice.scale(5, 25)
            group["radio"] = {
                "bandwidth_mhz": link / np.log2(1 + 10 ** (decibels / 10) * 0.6),
                "noise_dbm": -77 - decibels,  # the signal arrives at -77 dBm from 100 m
                "distance_m": dice.around(100, 0.5),
                "coherence_seconds": deadline * dice.scale(0.05, 3),
            }
        else:
            group["uplink_mbps"] = dice.around(link, 0.8)
        if edges > 2 and dice.chance(0.15):
            group["edges_in_reach"] = dice.whole(1, edges)
        groups.append(group)
    return groups


def _kinds(dice: Dice, deadline: float, upload: float, slot: float) -> list[_Kind]:
    """A task of the first kind is 1 Mbit, which takes `upload` to send."""
    lengths = [1.0, *(dice.scale(1, 30) for _ in range(dice.one_of(0, 0, 0, 1, 1, 2)))]
    device_load, kinds = dice.mostly((0.15, 0.9), (0.01, 1.2)), []
    for number, length in enumerate(lengths):
        size = dice.scale(0.1, length) if number else 1.0
        local = length * deadline * dice.mostly((0.15, 1.0), (0.03, 4))
        runs_locally = not dice.chance(0.1)
        helps = runs_locally and local < length * deadline
        throughput = 1 / max(size * upload, slot) + helps / max(local, slot)
        rate = min(device_load * throughput, dice.mostly((1, 8), (0.3, 30)) / (length * deadline)) / len(
            lengths
        )
        remote = min(local, length * deadline) / dice.mostly((3, 20), (1, 6))
        kinds.append(_Kind(length * deadline, size, local if runs_locally else None, remote, rate))
    return kinds


def _fit_edges(dice: Dice, kinds: list[_Kind], edges: list[Table], devices: int) -> int:
    """Makes the edges as busy as drawn, by their speed and then by the number of devices, its result."""
    capacity = sum(group["count"] * min(group.get("workers", 1), 8) * group["speed"] for group in edges)
    demand = sum(
        kind.rate * kind.remote * (0.65 if kind.local and kind.local < kind.deadline else 1) for kind in kinds
    )
    wanted = dice.mostly((0.35, 1.3), (0.03, 2.5)) * capacity / demand
    slowest = min(min(0.5 * kind.deadline, kind.local or np.inf) / kind.remote for kind in kinds)
    slowdown = min(max(wanted / devices, 0.2), slowest, 3)
    for kind in kinds:
        kind.remote *= slowdown
    return devices if dice.chance(0.1) else int(np.clip(wanted / slowdown, 1, 500))


def _arrivals(dice: Dice, kind: _Kind, slot: float) -> Table:
    table: Table = {"rate_per_second": dice.around(kind.rate, 0.9, 0.3)}
    pattern = dice.one_of("steady", "steady", "steady", "periodic", "bursts")
    if pattern == "periodic":
        table.update(
            arrivals=pattern, in_step=dice.chance(0.4), jitter_seconds=dice.one_of(0, 0.05, 0.3) / kind.rate
        )
    elif pattern == "bursts":
        table.update(arrivals=pattern, in_step=dice.chance(0.3), burst_size=dice.whole(2, 10))
        table["burst_seconds"] = dice.one_of(0, 1, 1, 1, 1) * kind.deadline * dice.scale(0.3, 10)
    elif slot and table["rate_per_second"][1] * slot <= 1 and dice.chance(0.6):
        table["arrivals"] = "bernoulli"
    return table


def _work(dice: Dice, kinds: list[_Kind], kind: _Kind, devices: list[Table], edges: list[Table]) -> Table:
    hosts = [(group, kind.remote) for group in edges] + [
        (group, kind.local) for group in devices if kind.local
    ]
    run_ms = {
        group["name"]: dice.around(1e3 * seconds / group["speed"], 0.55, 0.25) for group, seconds in hosts
    }
    if len(kinds) == 1 and kind.local and dice.chance(0.65):
        # The work follows the size. With a million cycles to a task, a speed in GHz is 1 over its ms.
        for group, _ in hosts:
            group["cpu_ghz"] = sorted(1 / ms for ms in run_ms[group["name"]])
        return {"cycles_per_bit": dice.around(1, 0.9, 0.3)}
    if len(edges) > 1 and dice.chance(0.12):
        del run_ms[edges[-1]["name"]]
    return {"run_ms": run_ms, "run_scale": dice.around(1, 0.95, 0.75)}


def _reports(dice: Dice, deadline: float, slot: float) -> Table:
    table: Table = {"slot_seconds": slot} if slot else {"load_period_seconds": deadline * dice.scale(0.01, 5)}
    table["load_age_known"] = dice.chance(0.8 if slot else 0.55)
    if dice.chance(0.25):
        table["load_samples"] = dice.one_of(0, 0, 1, 1, 2, 4)
    if dice.chance(0.15):
        table.update(load_lag_samples=dice.whole(1, 10), load_age_known=dice.chance(0.4))
    return table


def _split_off(group: Table, count: int, name: str, tasks: list[Table]) -> Table:
    """Takes `count` edges out of `group`, as a group of their own."""
    group["count"] -= count
    for table in tasks:
        if group["name"] in table.get("run_ms", ()):
            table["run_ms"][name] = table["run_ms"][group["name"]]
    return {**group, "name": name, "count": count}


def _trouble(dice: Dice, duration: float) -> Table:
    when = [0, duration]
    table = (
        {"fails_at_seconds": when} if dice.chance(0.5) else {"slows_at_seconds": when, "slows_to": [0.1, 0.7]}
    )
    return table | ({"recovers_after_seconds": [0.1 * duration, 0.5 * duration]} if dice.chance(0.4) else {})


def _varied_fleet(dice: Dice) -> Table:
    deadline = dice.scale(0.003, 3600)
    slot = deadline / int(dice.mostly((8, 25), (3, 100))) if dice.chance(0.45) else 0.0
    upload = deadline * dice.mostly((0.04, 0.45), (0.003, 0.6))
    edges, kinds = _edge_groups(dice, deadline), _kinds(dice, deadline, upload, slot)
    count = _fit_edges(dice, kinds, edges, int(dice.mostly((10, 200), (1, 501))))
    devices = _device_groups(dice, count, sum(group["count"] for group in edges), 1 / upload, deadline)
    duration = max(TASKS_PER_EPISODE / count, dice.scale(10, 40)) / sum(kind.rate for kind in kinds)

    shared: Table = {"work_noise": dice.scale(1.3, 2.5)} if dice.chance(0.33) else {}
    if dice.chance(0.1):
        shared["work_bias"] = dice.scale(0.6, 1.7)
    if dice.chance(0.25):
        shared["result_mbit"] = dice.around(dice.scale(0.05, 1.5), 0.5)
        for group in devices:
            group["downlink_mbps"] = dice.scale(3, 10) / upload
    tasks = []
    for kind in kinds:
        slack = dice.scale(2, 30) if dice.chance(0.12) else 1
        table = _arrivals(dice, kind, slot) | _work(dice, kinds, kind, devices, edges) | shared
        table["size_mbit"] = dice.around(kind.size_mbit, 0.95, 0.85)
        tasks.append(table | {"deadline_seconds": dice.around(kind.deadline * slack, 0.3, 0.25)})

    if dice.chance(0.2):
        devices.append({**devices[0], "count": 1 + int(count * dice.scale(0.1, 0.5)), "asks": False})
        if edges[0]["count"] > 1 and dice.chance(0.7):
            edges.append(_split_off(edges[0], dice.whole(1, edges[0]["count"] - 1), "piled", tasks))
            devices[-1]["edges"] = "piled"
    if dice.chance(0.15):
        edges.append(_split_off(edges[0], 1, "troubled", tasks) | _trouble(dice, duration))
    for group in (*devices, *edges):
        del group["speed"]
    fleet = {"duration_seconds": duration, "devices": devices, "edges": edges, "tasks": tasks}
    return fleet | _reports(dice, deadline, slot)


def random_fleet(rng: np.random.Generator) -> Table:
    dice = Dice(rng)
    if dice.chance(PRODUCTION_SHARE):
        fleet = production_fleet(dice)
        for add, share in FEATURE_SHARES.items():
            if dice.chance(share):
                add(fleet, dice)
        return fleet
    fleet = _varied_fleet(dice)
    is_slotted = "slot_seconds" in fleet
    fleet["late_tasks"] = "stop" if is_slotted or dice.chance(0.35) else "run"
    if dice.chance(0.1 if is_slotted else 0.35):
        for kind in fleet["tasks"]:
            kind["may_drop"] = dice.chance(0.9)
    return fleet


def random_fleets(seed: int, validation_fleets: int = 200) -> Syllabus:
    def fleet(purpose: Purpose, number: int) -> Scenario:
        return make_scenario(random_fleet(np.random.default_rng([seed, purpose, number])), f"fleet {number}")

    validation = [fleet(Purpose.VALIDATION, number) for number in range(validation_fleets)]
    return Syllabus("random fleets", lambda number: fleet(Purpose.TRAINING, number), validation)
