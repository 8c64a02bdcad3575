"""Everything that changes while an episode is played. Times are in ticks."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, record
from edgepick_policy.model.placement import PLACEMENT
from edgepick_policy.model.records import default_edges, default_query
from edgepick_simulator.engine.heap import NONE as NONE
from edgepick_simulator.engine.heap import node_pool
from edgepick_simulator.workload.episode import Episode

ON_DEVICE, WAITING, PASSED_OVER, RUNNING, GONE = range(5)  # a task's stages, as an edge sees them
COMPUTE, UPLINK = 0, 1

RESULT = record(
    placement=PLACEMENT,
    dropped=bool,  # it missed its deadline, or was given up
    skipped=bool,  # a queue passed it over, so it never ran
    delay_seconds=float,  # NaN for a drop
    cost_seconds=float,  # times its importance
    expected_delay_seconds=float,
    started=float,  # on the device's CPU or uplink
    left_device=float,
    started_at_edge=float,  # on a worker; when it left, if it never got one
    left_edge=float,  # 0 if it never got there
    worker_time=float,  # that it held at its edge, within the scored period
)
PROGRESS = record(
    served_before=float,  # its edge's `served` when it started to run there, and 0 until then
    next_at_edge=np.int32,
    next_on_device=np.int32,
    left_after=np.int32,  # the task that left its edge before it
    stage=np.int8,
    overran=bool,
)
DEVICE_QUEUE = record(free_at=float, first=np.int32, last=np.int32)

# Some tasks at an edge: one device's, or all. Their stated work left is `work - draining * served`,
# where `draining` counts those that are running and have not outlasted their stated work.
LANE = record(work=float, draining=float, tasks=np.int32, first=np.int32, last=np.int32)

EDGE_STATE = record(
    now=float,
    served=float,  # the work that any task would have got by running since the edge was last idle
    held=float,  # the time on a worker that any running task would have had, within the scored period
    speed=float,
    running=int,
    timers=int,  # roots of its heaps: arrivals and deadlines by time, finishes by `served`
    finishes=int,
    overruns=int,  # tasks that will outlast their stated work, by the `served` at which they do
    next_change=float,  # of speed
    quiet_until=float,
    next_sample=int,
    last_to_leave=int,  # with `left_after`, a stack of departures for whoever watches the edge
)


class State(NamedTuple):
    conditions: Array
    tasks: Array
    cursor: Array  # the next task to place
    results: Array
    progress: Array
    heaps: Array
    device_queues: Array
    lanes: Array  # [device, edge]
    totals: Array  # a lane of all tasks at each edge, but for those passed over
    passed_over: Array  # a line of those at each edge, which run when nothing in time is waiting
    edges: Array
    loads: Array  # for each edge a ring of samples, written twice so that any history is one stretch
    queued: Array  # [edge, ring]
    query: Array
    query_edges: Array


def _lines(shape: int | tuple[int, ...], dtype: np.dtype[np.void]) -> Array:
    lines = np.zeros(shape, dtype)
    lines["first"] = NONE
    return lines


def start_state(episode: Episode, asks_service: bool) -> State:
    """Only devices that ask the service wait for its answers."""
    fleet, conditions = episode.fleet, episode.conditions.copy()
    conditions["query_round_trip"] *= asks_service
    tasks, (devices, edges) = len(episode.tasks), fleet.links.shape
    ring = int(conditions["load_samples"][0] + conditions["load_lag"][0]) + 2
    edge_states = np.zeros(edges, EDGE_STATE)
    edge_states["timers"] = edge_states["finishes"] = edge_states["overruns"] = NONE
    edge_states["speed"], edge_states["last_to_leave"] = 1.0, NONE
    query_edges = default_edges(edges)
    query_edges["row"], query_edges["sharing"] = np.arange(edges), fleet.edges["discipline"]
    for name in ("key", "rank", "workers", "round_trip_seconds"):
        query_edges[name] = fleet.edges[name]
    return State(
        conditions=conditions,
        tasks=episode.tasks,
        cursor=np.zeros(1, int),
        results=np.zeros(tasks, RESULT),
        progress=np.zeros(tasks, PROGRESS),
        heaps=node_pool(3 * tasks),  # a task may be in all three heaps of its edge
        device_queues=_lines((devices, 2), DEVICE_QUEUE),
        lanes=_lines((devices, edges), LANE),
        totals=_lines(edges, LANE),
        passed_over=_lines(edges, LANE),
        edges=edge_states,
        loads=np.zeros(edges * 2 * ring),
        queued=np.zeros((edges, ring)),
        query=default_query(),
        query_edges=query_edges,
    )
