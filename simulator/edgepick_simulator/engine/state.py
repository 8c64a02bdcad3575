"""Everything that changes while an episode is played. Times are in ticks."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, record
from edgepick_policy.ledger.arrays import LedgerArrays, empty_ledger
from edgepick_policy.model.placement import PLACEMENT
from edgepick_policy.model.records import default_edges, default_query
from edgepick_simulator.engine.heap import NONE as NONE
from edgepick_simulator.engine.heap import node_pool
from edgepick_simulator.workload.episode import Episode

ON_DEVICE, WAITING, PASSED_OVER, RUNNING, GONE = range(5)  # a task's stages, as an edge sees them
COMPUTE, UPLINK = 0, 1
SPLITTING = 1  # in the cursor

RESULT = record(
    placement=PLACEMENT,
    dropped=bool,  # it missed its deadline, or was given up
    skipped=bool,  # a queue passed it over, so it never ran
    batch_size=np.int32,  # 0 if it never ran at an edge
    delay_seconds=float,  # NaN for a drop
    cost_seconds=float,  # times its importance
    expected_delay_seconds=float,
    surcharge_seconds=float,
    joules=float,
    money=float,
    started=float,  # on the device's CPU; this and the next are its arrival, if no part ran there
    left_cpu=float,
    sending=float,  # this and the next are `left_cpu`, if it was not sent
    left_device=float,
    started_at_edge=float,  # on a worker; when it left, if it never got one
    left_edge=float,  # 0 if it never got there
    worker_time=float,  # that it held at its edge, within the scored period
)
PROGRESS = record(
    served_before=float,  # its edge's `served` when it started to run there, and 0 until then
    served_after=float,  # the same when it ends
    device_cycles=float,  # as stated
    answer_wait=float,
    next_at_edge=np.int32,
    next_on_device=(np.int32, 2),  # in each of its queues
    leader=np.int32,  # of its batch
    batch_left=np.int32,  # a leader's: how many of its batch are still running
    left_after=np.int32,  # the task that left its edge before it
    stage=np.int8,
    overran=bool,
    starts_unanswered=bool,
    gets_through=bool,  # its upload
)
DEVICE_QUEUE = record(free_at=float, first=np.int32, last=np.int32, joules_used=float)
# The upload that is first in a device's queue, where it uses access points.
STATION = record(
    bits_left=float,
    bits_behind=float,  # of those that wait for it
    speed=float,  # bits a second; 0 while it waits for an answer or a handover
    ends=float,  # at that speed
    stops=float,
    visit=np.int32,
    next_station=np.int32,
)
# What a device remembers of one kind, to spare its tasks the wait for an answer. Times are in seconds.
RHYTHM = record(
    period=float,
    steady_gaps=int,
    strays=int,
    beat=float,  # when its latest task came, or was due if that strayed
    time=float,  # these four are of its latest task
    size_bits=float,
    cycles=float,
    deadline_seconds=float,
    answered_edge=int,  # by the service's latest answer
    answer_holds_until=float,
    unasked=int,
)
AIR = record(now=float, next_event=float, first_station=int, next_to_act=int)  # of an access point

# Some tasks at an edge: one device's, or all. Their stated work left is `work - draining * served`,
# where `draining` counts those that are running and have not outlasted their stated work.
LANE = record(work=float, draining=float, tasks=np.int32, first=np.int32, last=np.int32)

EDGE_STATE = record(
    now=float,
    served=float,  # the work that any task would have got by running since the edge was last idle
    held=float,  # the time on a worker that any running task would have had, within the scored period
    speed=float,
    running=int,
    batches=int,  # that those make up; a task that runs alone is one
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
    tasks: Array  # once a task is split, its size and work here are those of its second part
    cursor: Array  # the next task to place, and the root of a heap of split ones by their first parts' ends
    results: Array
    progress: Array
    heaps: Array
    device_queues: Array
    rhythms: Array  # [device, kind], where asking takes time
    stations: Array
    air: Array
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


def ledger_for(episode: Episode) -> LedgerArrays:
    """Access points have the rows after the edges'."""
    devices, edges = episode.fleet.links.shape
    return empty_ledger(devices, edges + len(episode.fleet.access_points))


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
    for name in (
        "key",
        "rank",
        "workers",
        "round_trip_seconds",
        "max_batch",
        "batch_increment",
        "price_per_hour",
    ):
        query_edges[name] = fleet.edges[name]
    air = np.zeros(len(fleet.access_points), AIR)
    air["next_event"], air["first_station"] = np.inf, NONE
    return State(
        conditions=conditions,
        tasks=episode.tasks.copy() if fleet.kinds["split_count"].any() else episode.tasks,
        cursor=np.array([0, NONE]),
        results=np.zeros(tasks, RESULT),
        progress=np.zeros(tasks, PROGRESS),
        heaps=node_pool(3 * tasks),  # a task may be in all three heaps of its edge
        device_queues=_lines((devices, 2), DEVICE_QUEUE),
        rhythms=np.zeros((devices if conditions["query_round_trip"][0] else 0, len(fleet.kinds)), RHYTHM),
        stations=np.zeros(devices if len(air) else 0, STATION),
        air=air,
        lanes=_lines((devices, edges), LANE),
        totals=_lines(edges, LANE),
        passed_over=_lines(edges, LANE),
        edges=edge_states,
        loads=np.zeros(edges * 2 * ring),
        queued=np.zeros((edges, ring)),
        query=default_query(),
        query_edges=query_edges,
    )
