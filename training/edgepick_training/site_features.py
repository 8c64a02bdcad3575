"""Gives a random production site batching edges, shared Wi-Fi, splits or surcharges.

Its sizes are in seconds of a link of about 1 Mbit/s, and its work in `run_ms`.
"""

import numpy as np

from edgepick_policy.model.batches import batch_time
from edgepick_training.dice import Dice, Table

MOST_TASKS = 6000  # in an episode


def _mean(quantity: float | list[float]) -> float:
    return float(np.mean(quantity))


def _device_count(fleet: Table) -> int:
    return sum(group["count"] for group in fleet["devices"])


def _tasks_a_second(fleet: Table, kind: Table) -> float:
    return _mean(kind["rate_per_second"]) * _device_count(fleet)


def _demand(fleet: Table) -> float:
    """Over what the edges can serve in the largest batches that take under half a deadline."""

    def served(kind: Table, edges: Table) -> float:
        work, increment = kind["run_ms"][edges["name"]] / 1e3, edges.get("batch_increment", 1.0)
        fits = 1 + max(_mean(kind["deadline_seconds"]) / 2 - work, 0) / (increment * work)
        size = min(fits, edges.get("max_batch", 1))
        return edges["count"] * edges["workers"] * size / batch_time(work, size * work, increment)

    return sum(
        _tasks_a_second(fleet, kind) / sum(served(kind, edges) for edges in fleet["edges"])
        for kind in fleet["tasks"]
    )


def _set_demand(fleet: Table, demand: float) -> None:
    """By the number of devices, so that each keeps its own load."""
    factor = demand / _demand(fleet)
    for group in fleet["devices"]:
        group["count"] = min(max(1, round(group["count"] * factor)), 600)
    rate = sum(_tasks_a_second(fleet, kind) for kind in fleet["tasks"])
    fleet["duration_seconds"] = min(fleet["duration_seconds"], MOST_TASKS / rate)


def add_batching(fleet: Table, dice: Dice) -> None:
    increment = dice.mostly((0.05, 0.35), (0.02, 0.9))
    for number, edges in enumerate(fleet["edges"]):
        edges["workers"], edges["count"] = min(edges["workers"], dice.one_of(1, 1, 2)), min(edges["count"], 2)
        if edges["sharing"] != "equal" and (number == 0 or dice.chance(0.9)):
            edges["max_batch"] = dice.one_of(4, 8, 8, 16, 32)
            edges["batch_increment"] = min(increment * dice.scale(0.7, 1.4), 1.0)
    _set_demand(fleet, dice.scale(0.35, 1.7))


def add_shared_air(fleet: Table, dice: Dice) -> None:
    _set_demand(fleet, dice.scale(0.15, 0.9))
    points, use = min(dice.one_of(1, 2, 3, 4, 8), _device_count(fleet)), dice.scale(0.4, 2.5)
    airtime = sum(_tasks_a_second(fleet, kind) * _mean(kind["size_mbit"]) for kind in fleet["tasks"])
    growth = min(
        use * points / airtime,
        *(0.3 * _mean(kind["deadline_seconds"]) / _mean(kind["size_mbit"]) for kind in fleet["tasks"]),
    )
    for kind in fleet["tasks"]:
        kind["size_mbit"] = [growth * size for size in kind["size_mbit"]]
    fleet["access_points"] = [{"count": int(np.clip(round(growth * airtime / use), 1, 64))}]
    stay, gap_ms = fleet["duration_seconds"] * dice.scale(0.2, 3), 1e3 * fleet["load_period_seconds"]
    roaming = (
        {"roaming": {"stay_seconds": stay, "gap_ms": gap_ms * dice.scale(0.1, 1)}} if dice.chance(0.4) else {}
    )
    for group in fleet["devices"]:
        rate, spread = _mean(group["uplink_mbps"]), dice.one_of(0, 0.3, 0.7)
        group |= {"access_points": "ap", "uplink_mbps": [rate * (1 - spread), rate * (1 + spread)]} | roaming


def add_splits(fleet: Table, dice: Dice) -> None:
    for kind in fleet["tasks"]:
        deadline, work_ms = _mean(kind["deadline_seconds"]), min(kind["run_ms"].values())
        for group in fleet["devices"]:
            kind["run_ms"].setdefault(group["name"], work_ms * dice.scale(3, 15))
        size = deadline * dice.scale(0.05, 0.6)
        kind["size_mbit"], kind["splits"], share = [size, size], [], 0.0
        for number in range(dice.whole(1, 8)):
            share, size = share + (1 - share) * dice.scale(0.05, 0.5), size * dice.scale(0.15, 1.5)
            kind["splits"].append({"name": f"cut{number}", "device_share": share, "size_mbit": size})
    for group in fleet["devices"]:
        group["uplink_mbps"] = dice.around(dice.scale(0.4, 3), 0.9, 0.8)


def add_surcharges(fleet: Table, dice: Dice) -> None:
    fleet["seconds_per_joule"], fleet["seconds_per_money"] = dice.scale(0.02, 1), dice.one_of(0, 3600)
    for group in fleet["devices"]:
        group["compute_watts"], group["upload_watts"] = dice.scale(0.5, 8), dice.scale(0.5, 4)
    for group in fleet["edges"]:
        group["price_per_hour"] = dice.one_of(0, dice.scale(0.1, 3))
