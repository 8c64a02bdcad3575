"""What a rival keeps, beside the engine's state. Times are in ticks."""

from enum import IntEnum
from math import inf
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, compiled_inline, record
from edgepick_policy.model.placement import WHOLE
from edgepick_simulator.engine.heap import NONE, node_pool, pop, push
from edgepick_simulator.workload.episode import Episode


class Rival(IntEnum):
    CENTRAL_QUEUE = 0
    DEADLINE_QUEUE = 1
    LEAST_REQUEST = 2
    PEAK_EWMA = 3
    TUNED_QUEUE = 4


UNSEEN, QUEUED, SENT, CLOSED = range(4)  # a request's stages

QUICKEST = -2  # in place of a fixed split: for each task, the one that costs least on an idle edge


class Tuning(NamedTuple):
    local_share: float  # of its deadline: a device runs a task itself if that would end within it
    queue_timeout_seconds: float = inf  # HAProxy's `timeout queue`
    split: int = WHOLE  # for a kind that has fewer, its last


CONTROL = record(
    rival=int,
    local_share=float,
    queue_timeout=float,
    split=int,
    importance_differs=bool,
    timers=int,
    longest_wait=float,  # in the central queue, so far
)
REQUEST = record(order=float, before=int, after=int, stage=np.int8, leads=bool)  # a batch, or itself alone
ESTIMATE = record(latency=float, updated=float, outstanding=int)


class Balancer(NamedTuple):
    control: Array  # one record
    heap: Array
    requests: Array  # one for each task, and a last that closes the central queue into a ring
    sent: Array  # for each edge, the workers that a central queue holds there, or the uploads to it
    estimates: Array  # [device, edge], for peak-ewma


def new_balancer(episode: Episode, rival: Rival, tuning: Tuning) -> Balancer:
    queue_timeout = tuning.queue_timeout_seconds / episode.tick_seconds
    tasks, (devices, edges) = len(episode.tasks), episode.fleet.links.shape
    importance_differs = np.ptp(episode.fleet.kinds["importance"]) > 0
    requests = np.zeros(tasks + 1, REQUEST)
    requests[tasks] = (-np.inf, tasks, tasks, UNSEEN, False)
    return Balancer(
        control=np.array(
            [(rival, tuning.local_share, queue_timeout, tuning.split, importance_differs, NONE, 0.0)], CONTROL
        ),
        heap=node_pool(2 * tasks),
        requests=requests,
        sent=np.zeros(edges, int),
        estimates=np.zeros((devices if rival == Rival.PEAK_EWMA else 0, edges), ESTIMATE),
    )


@compiled
def is_central(rival: int) -> bool:
    return rival != Rival.LEAST_REQUEST and rival != Rival.PEAK_EWMA


@compiled_inline
def set_timer(balancer: Balancer, index: int, time: float) -> None:
    balancer.control[0].timers = push(balancer.heap, balancer.control[0].timers, index, time)


@compiled_inline
def next_timer(balancer: Balancer) -> float:
    root = balancer.control[0].timers
    return np.inf if root == NONE else balancer.heap[root].key


@compiled_inline
def take_timer(balancer: Balancer) -> int:
    """The task whose timer is next."""
    control = balancer.control[0]
    index = balancer.heap[control.timers].task
    control.timers = pop(balancer.heap, control.timers)
    return index
