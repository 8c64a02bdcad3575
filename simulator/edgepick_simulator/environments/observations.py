"""What an agent sees of a query, and what its actions mean: 0 is local, and 1 + n is the nth edge."""

from collections.abc import Callable
from operator import index
from typing import Any, SupportsIndex

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.query import HISTORY, Edge, Query
from edgepick_simulator.scoring.own_rules import Rule

Observation = NDArray[np.float32]
Mask = NDArray[np.int8]

# Times are in deadlines, but for the deadline itself. Loads are for each worker.
TASK_FEATURES = ("deadline_seconds", "slot", "runs_locally", "local_work", "compute_wait", "uplink_wait")
EDGE_FEATURES = ("in_reach", "upload", "work", "backlog", "way_back", "queued", "fifo", "load", "mean_load")
LARGEST = 1000.0
_OUT_OF_REACH = (0.0,) * len(EDGE_FEATURES)


def observation_names(edges: int) -> list[str]:
    return [*TASK_FEATURES, *(f"edge{edge}.{name}" for edge in range(edges) for name in EDGE_FEATURES)]


def observation_space(edges: int) -> Box[Any]:
    return Box(0.0, np.ceil(np.log1p(LARGEST)), (len(observation_names(edges)),), np.float32)


def _edge_features(query: Query, edge: Edge) -> tuple[float, ...]:
    if edge.uplink_bits_per_second <= 0:
        return _OUT_OF_REACH
    deadline, loads = query.deadline_seconds, edge.load_history[-HISTORY:] or (0.0,)
    download = query.result_bits / edge.downlink_bits_per_second if query.result_bits else 0.0
    return (
        1.0,
        query.size_bits / edge.uplink_bits_per_second / deadline,
        query.cycles / edge.cpu_hz / deadline,
        edge.backlog_cycles / edge.cpu_hz / deadline,
        (edge.round_trip_seconds + download) / deadline,
        edge.queued_seconds / edge.workers / deadline
        if edge.queued_seconds > 0
        else 0.0,  # NaN if unreported
        edge.fifo,
        loads[-1] / edge.workers,
        sum(loads) / len(loads) / edge.workers,
    )


def observe(query: Query) -> Observation:
    """log(1 + x) of each input, so that one long queue does not swamp a network."""
    deadline = query.deadline_seconds
    features = [
        deadline,
        query.slot_seconds / deadline,
        query.cpu_hz > 0,
        query.cycles / query.cpu_hz / deadline if query.cpu_hz else 0.0,
        query.compute_wait_seconds / deadline,
        query.uplink_wait_seconds / deadline,
    ]
    for edge in query.edges:
        features += _edge_features(query, edge)
    return np.log1p(np.minimum(np.maximum(features, 0.0), LARGEST)).astype(np.float32)


def action_mask(query: Query) -> Mask:
    return np.array([query.cpu_hz > 0, *(edge.uplink_bits_per_second > 0 for edge in query.edges)], np.int8)


def checked_action(action: SupportsIndex, edges: int) -> int:
    try:
        if 0 <= index(action) <= edges:
            return index(action)
    except TypeError:
        pass
    raise UserError(f"an action is a whole number from 0 to {edges}, not {action!r:.60}")


def agent_rule(act: Callable[[Observation, Mask], SupportsIndex]) -> Rule:
    """A policy for `evaluate`, from a function that takes an observation and a mask, and gives an action."""

    def agent(query: Query) -> Edge | str:
        action = checked_action(act(observe(query), action_mask(query)), len(query.edges))
        return query.edges[action - 1] if action else "local"

    return agent
