"""Keeps equal devices, and equal kinds of task, equally served.

Periodic tasks come in the same order every time, so left alone the same ones would always be given up. Each
device and kind has a deficit: how much more often its tasks are given up than the site's other tasks
of like deadline, slack, importance and work.
"""

from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record
from edgepick_policy.jit.draws import mix

CLASSES = 256  # of like tasks; unlike ones seldom share a place, and then only blur each other's share
KINDS = 32  # that a site tells apart; past this, new ones take turns at replacing old ones
CLASS_MEMORY, KIND_MEMORY, DEVICE_MEMORY = (
    64,
    1000,
    250,
)  # tasks; a short memory would let the last in line starve
CHANCE = 0.016  # a deficit this small, which is four of a device's tasks, is let be
STARVED = 0.05  # past this deficit the others' allowances shrink, as many small ones can add up to its share
MOST_SHRINKING = 2.5 * CHANCE

FAIRNESS = record(
    given_up=(np.float32, CLASSES),  # the share of each class
    seen=(np.float32, CLASSES),
    kind_keys=(int, KINDS),
    kind_deficits=(float, KINDS),
    kinds_seen=int,
    usual_device_deficit=float,  # while the shares lag behind a change of load, all deficits move together
    usual_kind_deficit=float,
    worst_deficit=float,  # among the devices that have asked of late
)


@compiled
def kind_place(fairness: Record, key: int) -> int:
    for place in range(min(fairness.kinds_seen, KINDS)):
        if fairness.kind_keys[place] == key:
            return place
    place = fairness.kinds_seen % KINDS
    fairness.kind_keys[place], fairness.kind_deficits[place] = key, 0.0
    fairness.kinds_seen += 1
    return place


@compiled
def beyond_chance(deficit: float) -> float:
    return deficit - min(max(deficit, -CHANCE), CHANCE)


@compiled
def deficit_of(fairness: Record, device: Record, task: Record) -> float:
    """Below 0 for a task whose device and kind have been served better than their equals."""
    kind_deficit = fairness.kind_deficits[kind_place(fairness, task.kind_key)]
    shrinking = min(max(fairness.worst_deficit - STARVED, 0.0), MOST_SHRINKING)
    return beyond_chance(device.deficit - fairness.usual_device_deficit - shrinking) + beyond_chance(
        kind_deficit - fairness.usual_kind_deficit
    )


@compiled
def half_octave(value: float) -> Any:
    return np.int64(np.rint(2 * np.log2(max(value, 1e-300))))


@compiled
def note_service(fairness: Record, device: Record, task: Record, given_up: bool) -> None:
    """Of a task that only an edge could finish in time."""
    row = (
        mix(mix(half_octave(task.deadline), half_octave(task.importance)), half_octave(task.slack)) % CLASSES
    )
    octave, deficit = np.log2(task.site_time), 0.0
    for nearest in (np.floor(octave), np.floor(octave) + 1):  # both, so that no border parts equal tasks
        place, weight = (row + int(nearest)) % CLASSES, 1 - abs(octave - nearest)
        if weight > 0:
            fairness.seen[place] = min(fairness.seen[place] + weight, CLASS_MEMORY)
            fairness.given_up[place] += weight * (given_up - fairness.given_up[place]) / fairness.seen[place]
            deficit += weight * (given_up - fairness.given_up[place])
    kind = kind_place(fairness, task.kind_key)
    fairness.kind_deficits[kind] += (deficit - fairness.kind_deficits[kind]) / KIND_MEMORY
    device.deficit += (deficit - device.deficit) / DEVICE_MEMORY
    fairness.usual_device_deficit += (device.deficit - fairness.usual_device_deficit) / CLASS_MEMORY
    fairness.usual_kind_deficit += (fairness.kind_deficits[kind] - fairness.usual_kind_deficit) / CLASS_MEMORY
    behind = device.deficit - fairness.usual_device_deficit
    fairness.worst_deficit = max(fairness.worst_deficit * (1 - 1 / DEVICE_MEMORY), behind)
