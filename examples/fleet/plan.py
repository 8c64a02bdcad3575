"""Reads fleet.toml. Only the keys that the file uses are understood here."""

import tomllib
from pathlib import Path
from random import Random
from typing import NamedTuple

SCENARIO = Path(__file__).with_name("fleet.toml")
_FLEET = tomllib.loads(SCENARIO.read_text())
_TASKS = _FLEET["tasks"][0]
DEADLINE_SECONDS: float = _TASKS["deadline_seconds"]
IMAGE_BYTES: int = round(_TASKS["size_mbit"] * 1e6 / 8)


class Machine(NamedTuple):
    name: str
    model: str
    run_seconds: float
    uplink_bits_per_second: float


def _machines(name: str, count: int, uplink_mbps: float) -> list[Machine]:
    return [
        Machine(f"{name}-{i}", name, _TASKS["run_ms"][name] / 1e3, uplink_mbps * 1e6) for i in range(count)
    ]


DEVICE_GROUPS = [
    _machines(group["name"], group["count"], group["uplink_mbps"]) for group in _FLEET["devices"]
]
EDGES = [edge for group in _FLEET["edges"] for edge in _machines(group["name"], group["count"], 0)]


def arrivals(device: Machine, seconds: float, seed: int) -> list[float]:
    """Poisson arrivals, the same for every policy."""
    random, times, now = Random(f"{seed} {device.name}"), [], 0.0
    while (now := now + random.expovariate(_TASKS["rate_per_second"])) < seconds:
        times.append(now)
    return times
