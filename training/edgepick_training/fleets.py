"""Random fleets, which the bundled policy is trained across.

A policy sees only ratios, so each fleet is drawn as ratios: how long each step takes beside the
deadline, and how busy the devices and the edges are.
"""

from typing import Any

import numpy as np

from edgepick_simulator.episode import Purpose
from edgepick_simulator.scenario import Scenario, make_scenario
from edgepick_training.trainer import Syllabus

Table = dict[str, Any]
VALIDATION_FLEETS = 120
TASKS_PER_EPISODE = 1000


class _Dice:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def chance(self, share: float) -> bool:
        return bool(self._rng.random() < share)

    def scale(self, low: float, high: float) -> float:
        """Evenly on a log scale."""
        return float(low * (high / low) ** self._rng.random())

    def whole(self, low: int, high: int) -> int:
        return int(self.scale(low, high + 1))

    def one_of(self, *options: Any) -> Any:
        return options[self._rng.integers(len(options))]

    def around(self, mean: float, widest: float, share: float = 0.5) -> list[float]:
        """A quantity with this mean, which varies in `share` of the draws."""
        spread = widest * self._rng.random() if self.chance(share) else 0.0
        return [mean * (1 - spread), mean * (1 + spread)]


def _edge_groups(dice: _Dice, deadline: float) -> tuple[list[Table], list[float]]:
    """The groups, and the speed of each beside the first."""
    total = dice.whole(1, 64) if dice.chance(0.35) else dice.whole(2, 10)
    kinds = min(total, dice.one_of(1, 1, 2, 3))
    hardware, far = dice.chance(0.5), dice.chance(0.4)
    sharing = dice.one_of("fifo", "fifo", "equal", None) if hardware else "equal"
    groups, speeds = [], []
    for number in range(kinds):
        group: Table = {"name": f"edge{number}", "count": (total + number) // kinds}
        group["sharing"] = sharing or dice.one_of("fifo", "equal")
        if hardware:
            group["workers"] = dice.one_of(1, 1, 2, dice.whole(2, 8))
            group["reports_queued_seconds"] = dice.chance(0.8 if group["sharing"] == "fifo" else 0.2)
        if far:
            group["round_trip_ms"] = dice.around(1e3 * deadline * dice.scale(0.005, 0.25), 0.6)
        if far and number and dice.chance(0.3):  # a region
            group.update(
                count=1, workers=dice.whole(8, 128), round_trip_ms=1e3 * deadline * dice.scale(0.1, 0.6)
            )
        groups.append(group)
        speeds.append(dice.scale(0.2, 3) if number else 1.0)
    return groups, speeds


def _device_group(dice: _Dice, name: str, edges: int, mbps: float, deadline: float) -> Table:
    group: Table = {"name": name}
    if dice.chance(0.15):
        decibels = dice.scale(5, 25)
        group["radio"] = {
            "bandwidth_mhz": mbps / np.log2(1 + 10 ** (decibels / 10) * 0.6),
            "noise_dbm": -77 - decibels,  # the signal arrives at -77 dBm from 100 m
            "distance_m": dice.around(100, 0.5),
            "coherence_seconds": deadline * dice.scale(0.05, 3),
        }
    else:
        group["uplink_mbps"] = dice.around(mbps, 0.8)
    if edges > 2 and dice.chance(0.2):
        group["edges_in_reach"] = dice.whole(1, edges)
    return group


def _arrivals(dice: _Dice, rate: float, deadline: float, slot: float | None) -> Table:
    kind: Table = {"rate_per_second": dice.around(rate, 0.9, 0.3)}
    pattern = dice.one_of("steady", "steady", "steady", "periodic", "bursts")
    if pattern == "periodic":
        kind.update(
            arrivals=pattern, in_step=dice.chance(0.25), jitter_seconds=dice.one_of(0, 0.05, 0.3) / rate
        )
    elif pattern == "bursts":
        kind.update(arrivals=pattern, in_step=dice.chance(0.3), burst_size=dice.whole(2, 10))
        kind["burst_seconds"] = dice.one_of(0, 1, 1, 1) * deadline * dice.scale(0.2, 5)
    elif slot and kind["rate_per_second"][1] * slot <= 1 and dice.chance(0.6):
        kind["arrivals"] = "bernoulli"
    return kind


def _reports(dice: _Dice, tables: Table, deadline: float) -> None:
    if "slot_seconds" not in tables:
        tables["load_period_seconds"] = deadline * dice.scale(0.01, 5)
        tables["load_age_known"] = dice.chance(0.6)
    if dice.chance(0.25):
        tables["load_samples"] = dice.one_of(0, 0, 1, 1, 2, 4)
    if dice.chance(0.15):
        tables.update(load_lag_samples=dice.whole(1, 10), load_age_known=dice.chance(0.4))


def _trouble(dice: _Dice, group: Table, duration: float) -> Table:
    """One more edge like those of `group`, which fails or slows down."""
    troubled = {**group, "count": 1, dice.one_of("fails_at_seconds", "slows_at_seconds"): [0, duration]}
    if "slows_at_seconds" in troubled:
        troubled["slows_to"] = dice.scale(0.1, 0.7)
    return troubled | ({"recovers_after_seconds": duration / 3} if dice.chance(0.4) else {})


def random_fleet(rng: np.random.Generator) -> Table:
    dice = _Dice(rng)
    deadline = dice.scale(0.003, 3600)
    slot = deadline / dice.whole(4, 50) if dice.chance(0.45) else None
    tables: Table = {"slot_seconds": slot} if slot else {}
    edges, edge_speeds = _edge_groups(dice, deadline)
    edge_count = sum(group["count"] for group in edges)
    capacity = sum(
        g["count"] * min(g.get("workers", 1), 16) * speed for g, speed in zip(edges, edge_speeds, strict=True)
    )
    # A task of the first kind is 1 Mbit, and its upload takes this share of its deadline.
    upload = deadline * (dice.scale(0.08, 0.55) if dice.chance(0.6) else dice.scale(0.003, 0.3))
    device_speeds = [1.0, *(dice.scale(0.3, 3) for _ in range(dice.one_of(0, 0, 1, 2)))]
    devices = [
        _device_group(
            dice, f"device{number}", edge_count, (dice.scale(0.4, 2.5) if number else 1) / upload, deadline
        )
        for number in range(len(device_speeds))
    ]

    kinds, edge_demand, rate_of_all, returns = [], 0.0, 0.0, dice.chance(0.25)
    device_load = dice.scale(0.2, 1.2) if dice.chance(0.7) else dice.scale(0.02, 0.6)
    lengths = [1.0, *(dice.scale(1, 30) for _ in range(dice.one_of(0, 0, 0, 1, 1, 2)))]
    guesses = {"work_noise": dice.scale(1.2, 2.5)} if dice.chance(0.25) else {}
    if dice.chance(0.12):
        guesses["work_bias"] = dice.scale(0.5, 2)
    for number, length in enumerate(lengths):
        size = dice.scale(0.1, length * 1.5) if number else 1.0
        local = length * deadline * (dice.scale(0.15, 0.9) if dice.chance(0.6) else dice.scale(0.03, 3))
        remote = min(local / dice.scale(1.5, 40), 0.6 * length * deadline)
        runs_locally = not dice.chance(0.12)
        pace = 1 / max(size * upload, remote / 4) + (runs_locally and local < length * deadline) / local
        rate = min(device_load * pace / len(lengths), 30 / (length * deadline))
        run_ms = {
            g["name"]: dice.around(1e3 * remote / s, 0.5, 0.25)
            for g, s in zip(edges, edge_speeds, strict=True)
        }
        if len(edges) > 1 and dice.chance(0.15):
            del run_ms[edges[-1]["name"]]
        if runs_locally:
            run_ms |= {
                g["name"]: dice.around(1e3 * local / s, 0.6, 0.3)
                for g, s in zip(devices, device_speeds, strict=True)
            }
        kind = _arrivals(dice, rate, length * deadline, slot) | guesses
        kind.update(size_mbit=dice.around(size, 0.95, 0.85), run_ms=run_ms)
        kind["deadline_seconds"] = dice.around(
            length * deadline * dice.one_of(*[1] * 9, dice.scale(2, 30)), 0.45, 0.25
        )
        if len(lengths) == 1 and runs_locally and dice.chance(0.6):
            # The work follows the size. With a million cycles to a task, a speed in GHz is 1 over its ms.
            for group in (*edges, *devices):
                low, high = run_ms.get(group["name"], run_ms[edges[0]["name"]])
                group["cpu_ghz"] = [1 / high, 1 / low]
            del kind["run_ms"]
            kind["cycles_per_bit"] = dice.around(1, 0.9, 0.3)
        else:
            kind["run_scale"] = dice.around(1, 0.95, 0.7)
        if returns:
            kind["result_mbit"] = dice.around(size * dice.scale(0.05, 2), 0.5)
        kinds.append(kind)
        edge_demand += (
            rate * max(remote, slot or 0) * (0.6 if runs_locally and local < length * deadline else 1)
        )
        rate_of_all += rate

    edge_load = dice.scale(0.3, 1.6) if dice.chance(0.75) else dice.scale(0.03, 3)
    count = int(np.clip(edge_load * capacity / edge_demand, 1, 500))
    for number, group in enumerate(devices):
        group["count"] = max(1, (count + number) // len(devices))
        if returns:
            group["downlink_mbps"] = dice.scale(2, 10) / upload
    if dice.chance(0.2):
        strangers = {**devices[0], "count": max(1, int(count * dice.scale(0.1, 0.6))), "asks": False}
        if dice.chance(0.7):
            strangers["edges"] = edges[0]["name"]
            if edges[0]["count"] > 1:  # they pile onto some of the first group's edges
                piled = {**edges[0], "name": "piled", "count": dice.whole(1, edges[0]["count"] - 1)}
                edges[0]["count"] -= piled["count"]
                edges.append(piled)
                strangers["edges"] = "piled"
                for kind in kinds:
                    if "run_ms" in kind:
                        kind["run_ms"]["piled"] = kind["run_ms"][edges[0]["name"]]
        devices.append(strangers)
    tasks_each = max(TASKS_PER_EPISODE / count, dice.scale(8, 30))
    tables["duration_seconds"] = tasks_each / rate_of_all
    if dice.chance(0.15):
        edges.append(_trouble(dice, edges[0], tables["duration_seconds"]))
    _reports(dice, tables, deadline)
    return tables | {"devices": devices, "edges": edges, "tasks": kinds}


def random_fleets(seed: int) -> Syllabus:
    def fleet(purpose: Purpose, number: int) -> Scenario:
        return make_scenario(random_fleet(np.random.default_rng([seed, purpose, number])), f"fleet {number}")

    validation = [fleet(Purpose.VALIDATION, number) for number in range(VALIDATION_FLEETS)]
    return Syllabus("random fleets", lambda number: fleet(Purpose.TRAINING, number), validation)
