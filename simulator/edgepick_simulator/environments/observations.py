"""What an agent sees of a query."""

from math import log1p

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.jit.compiled import Array, Record, bound_to_types, compiled, entry_point
from edgepick_policy.model.discipline import shares_workers
from edgepick_policy.model.time import return_delay_seconds
from edgepick_policy.query import HISTORY
from edgepick_simulator.environments.layout import EDGE_FEATURES, LARGEST, TASK_FEATURES, Layout

Observation = NDArray[np.float32]
Mask = NDArray[np.int8]

_TASK_WIDTH, _EDGE_WIDTH = len(TASK_FEATURES), len(EDGE_FEATURES)
_LOG_2 = log1p(1.0)


@compiled
def _squashed(x: float) -> float:
    """log(1 + x), so that one long queue does not swamp a network. What is unreported, as NaN, gives 0."""
    return _LOG_2 if x == 1 else log1p(min(x, LARGEST)) if x > 0 else 0.0


@compiled
def _task_features(query: Record) -> tuple[float, ...]:
    deadline = query.deadline_seconds
    return (
        deadline,
        query.slot_seconds / deadline,
        1.0 if query.cpu_hz > 0 else 0.0,
        query.cycles / query.cpu_hz / deadline if query.cpu_hz > 0 else 0.0,
        query.compute_wait_seconds / deadline,
        query.uplink_wait_seconds / deadline,
    )


@compiled
def _edge_features(query: Record, edge: Record, loads: Array) -> tuple[float, ...]:
    deadline, samples = query.deadline_seconds, min(edge.load_count, HISTORY)
    end, load, total = edge.first_load + edge.load_count, 0.0, 0.0
    for sample in range(end - samples, end):
        load = loads[sample]
        total += load
    back = return_delay_seconds(edge.round_trip_seconds, query.result_bits, edge.downlink_bits_per_second)
    return (
        1.0,
        query.size_bits / edge.uplink_bits_per_second / deadline,
        query.cycles / edge.cpu_hz / deadline,
        edge.backlog_cycles / edge.cpu_hz / deadline,
        back / deadline,
        edge.queued_seconds / edge.workers / deadline,
        0.0 if shares_workers(int(edge.sharing)) else 1.0,
        load / edge.workers,
        total / max(samples, 1) / edge.workers,
    )


@entry_point
def _observe(
    queries: Array, edges: Array, loads: Array, may_drop: bool, importance: bool, seen: Array, mask: Array
) -> bool:
    """Fills `seen` and `mask`, which start as zeros. Returns whether the task can run anywhere."""
    query = queries[0]
    for i, feature in enumerate(_task_features(query)):
        seen[i] = _squashed(feature)
    mask[0] = can_run = query.cpu_hz > 0
    for e in range(len(edges)):
        if edges[e].uplink_bits_per_second > 0:
            mask[1 + e] = can_run = True
            for i, feature in enumerate(_edge_features(query, edges[e], loads)):
                seen[_TASK_WIDTH + e * _EDGE_WIDTH + i] = _squashed(feature)
    if may_drop:
        mask[-1] = query.may_drop > 0
        seen[_TASK_WIDTH + len(edges) * _EDGE_WIDTH] = _squashed(query.may_drop)
    if importance:
        seen[-1] = _squashed(query.importance)
    return can_run


def blank_view(layout: Layout) -> tuple[Observation, Mask]:
    return np.zeros(layout.inputs, np.float32), np.zeros(layout.actions, np.int8)


class Observer:
    """Reads a query's records, as they stand at the time."""

    def __init__(self, layout: Layout, query: Array, edges: Array, loads: Array) -> None:
        self._layout, self._arguments = layout, (query, edges, loads, layout.may_drop, layout.importance)
        self._observe = bound_to_types(_observe, *self._arguments, *blank_view(layout))

    def view(self) -> tuple[Observation, Mask] | None:
        """None if the task can run nowhere."""
        view = blank_view(self._layout)
        return view if self._observe(*self._arguments, *view) else None
