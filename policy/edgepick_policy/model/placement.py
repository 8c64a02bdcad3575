"""Where a task goes, and why an option was ruled out."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record


class Place(IntEnum):
    """The kinds of placement, numbered as offloading.proto's Placement."""

    LOCAL = 1
    EDGE = 2
    NONE = 3  # the device cannot run the task, and no edge is in reach
    DROP = 4  # given up


class Reason(IntEnum):
    """Why an option is ruled out, or why a task is given up. Numbered as offloading.proto's Reason."""

    NONE = 0
    CANNOT_RUN = 1  # the device cannot run this task
    OUT_OF_REACH = 2
    TOO_LATE = 3
    IN_THE_WAY = 4  # it would be late there, and would hold up other tasks
    OUTCLASSED = 5  # its forecast is far worse than another option's
    CROWDED_OUT = 6  # it could be in time, but other tasks gain more from the same time
    # The rest are the service's, for taking a place out of reach before the policy sees it.
    DRAINING = 7
    SILENT = 8
    OTHER_KINDS = 9
    EJECTED = 10
    FAILING_FOR_DEVICE = 11
    LOSING_TASKS = 12
    UNPROVEN = 13


NO_EDGE = WHOLE = -1
PLACE_LABELS = {int(place): place.name.lower() for place in Place}  # as logs, metrics and tables spell them


class Placement(NamedTuple):
    """With both an edge and a reason, a task is set aside there, to run when nothing in time is waiting."""

    kind: Place
    edge: int = NO_EDGE  # its position in the query
    reason: Reason = Reason.NONE
    split: int = WHOLE  # its position among the task's splits


PLACEMENT = record(kind=np.int8, edge=np.int16, reason=np.int8, split=np.int8)  # the same, for compiled code
LOCAL = Placement(Place.LOCAL)
NOWHERE = Placement(Place.NONE, reason=Reason.OUT_OF_REACH)


def on_edge(position: int, split: int = WHOLE) -> Placement:
    return Placement(Place.EDGE, position, split=split)


@compiled
def set_placement(placement: Record, kind: Place, edge: int, reason: Reason) -> None:
    placement.kind, placement.edge, placement.reason, placement.split = kind, edge, reason, WHOLE


@compiled
def is_set_aside(placement: Record) -> bool:
    return placement.kind == Place.EDGE and placement.reason != Reason.NONE


@compiled
def set_aside(query: Record, task: Record, route: Record, reason: Reason) -> None:
    set_placement(query.placement, Place.EDGE, route.position, reason)
    query.placement.split, task.first_part, task.chosen_upload = route.split, route.device_work, route.upload
    query.expected_delay_seconds = route.set_aside_delay * task.tick_seconds


@compiled
def give_up(query: Record, reason: Reason) -> None:
    set_placement(query.placement, Place.DROP, NO_EDGE, reason)
    query.expected_delay_seconds = 0.0


@compiled
def place_on_edge(query: Record, task: Record, route: Record) -> None:
    set_placement(query.placement, Place.EDGE, route.position, Reason.NONE)
    query.placement.split, task.first_part, task.chosen_upload = route.split, route.device_work, route.upload
    query.expected_delay_seconds = route.delay * task.tick_seconds


@compiled
def place_on_device(query: Record, task: Record) -> None:
    """Or nowhere, if the device cannot run the task."""
    if task.runs_locally:
        set_placement(query.placement, Place.LOCAL, NO_EDGE, Reason.NONE)
        query.expected_delay_seconds = task.local_delay * task.tick_seconds
    else:
        set_placement(query.placement, Place.NONE, NO_EDGE, Reason.OUT_OF_REACH)
        query.expected_delay_seconds = 0.0
