"""A query and its answer as plain Python values. The fields mean what they do in offloading.proto."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_EDGES = 256
HISTORY = 10  # policies read the newest load samples only
DEFAULT_LOAD_PERIOD_SECONDS = 0.1

# An answer's `choice` is an edge's position in the query, or one of these.
LOCAL = -1
NOWHERE = -2


class Edge(NamedTuple):
    edge_id: str
    cpu_hz: float
    uplink_bits_per_second: float  # 0: out of reach
    backlog_cycles: float = 0.0
    load_history: Sequence[float] = ()  # oldest first
    workers: float = 1.0
    fifo: bool = False
    queued_seconds: float = float("nan")  # NaN: not reported
    round_trip_seconds: float = 0.0
    downlink_bits_per_second: float = float("inf")
    load_age_seconds: float = float("nan")  # NaN: not known


class Query(NamedTuple):
    device_id: str
    task_id: str
    now_seconds: float
    size_bits: float
    cycles: float
    deadline_seconds: float
    cpu_hz: float  # 0: the device cannot run this task
    edges: Sequence[Edge] = ()
    compute_wait_seconds: float = 0.0
    uplink_wait_seconds: float = 0.0
    result_bits: float = 0.0
    load_period_seconds: float = DEFAULT_LOAD_PERIOD_SECONDS
    slot_seconds: float = 0.0  # 0: continuous time


class Answer(NamedTuple):
    choice: int
    expected_delay_seconds: float  # may exceed the deadline; 0 with NOWHERE


def ranks_of(edge_ids: Sequence[str]) -> list[int]:
    """Each id's place among them all, sorted."""
    ranks = {edge_id: rank for rank, edge_id in enumerate(sorted(edge_ids))}
    return [ranks[edge_id] for edge_id in edge_ids]
