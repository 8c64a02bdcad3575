"""When was a report taken, if the query does not say? When it was first seen to change."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.time import TOLERANCE
from edgepick_policy.query import HISTORY

WEIGHTS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])  # no two histories of whole numbers sum alike
LEAST_REPORT_GAP = 0.75  # periods between two reports, allowing for the network's jitter


@compiled
def fingerprint(route: Record, loads: Array) -> float:
    total = 1.0 + route.queued
    for back in range(min(route.load_count, HISTORY)):
        total += (1 + loads[route.first_load + route.load_count - 1 - back]) * WEIGHTS[back]
    return total


@compiled
def date_report(edge_state: Record, route: Record, task: Record, loads: Array) -> None:
    route.silence, edge_state.asked_at = max(0.0, task.now - edge_state.asked_at), task.now
    route.repeated = False
    if route.age_known:
        edge_state.fingerprint = 0.0
        return
    is_first, seen = edge_state.fingerprint == 0, fingerprint(route, loads)
    route.repeated, edge_state.fingerprint = seen == edge_state.fingerprint, seen
    if task.slotted:
        return
    period = task.load_period
    # Devices may hold different copies of a report, so a change soon after another is no new one.
    if is_first or (not route.repeated and task.now - edge_state.changed_at > LEAST_REPORT_GAP * period):
        edge_state.changed_at = task.now - min(route.silence, period) / 2
    periods = np.floor((task.now - edge_state.changed_at) / period + TOLERANCE)
    route.reported_at = min(task.now, edge_state.changed_at + periods * period)
