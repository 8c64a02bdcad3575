"""A sample of an episode's tasks, and what each place would save them. The bound's prices are set from it."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, entry_point_for_threads, record
from edgepick_policy.model.objective import cost_of, miss_cost
from edgepick_policy.model.placement import WHOLE
from edgepick_policy.model.time import service_time
from edgepick_simulator.scoring.bound_needs import (
    Cut,
    airtime,
    cut_of,
    edge_surcharge,
    energy_surcharge,
    in_batch,
    largest_batch,
    local_surcharge,
    sending_surcharge,
    visits_of,
)
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import upload_time
from edgepick_simulator.workload.tasks import (
    can_split,
    deadline_of,
    due_time,
    edge_time,
    has_way_to,
    local_time,
    return_delay,
)

FEWEST_TASKS, MOST_TASKS = 400, 2000  # between these, a tenth of the episode's
MOST_CANDIDATES = 200_000  # a longer episode is first thinned at random
SAMPLED = record(time=float, due=float, local_saving=float, access_point=int)
# A saving is against a miss, with no wait in any queue.
AT_EDGE = record(saving=float, work=float, airtime=float)
CUTS = 3  # that a task with splits keeps: those that save most in all, for their work, and for their airtime
BATCH_SIZES = 4  # that are tried where edges batch, in equal ratios from 1 to the largest


class Sample(NamedTuple):
    tasks: Array
    at_edges: Array  # [task, cut and size of batch, edge]
    weights: Array  # how many of the episode's tasks each stands for
    local_shares: Array  # how many of those their devices have time to run
    last_due: float  # of all the episode's tasks


@entry_point_for_threads
def _survey(conditions: Array, fleet: Fleet, tasks: Array, local_work: Array) -> float:
    """Adds up the work that each device could do in time, and gives when the last task is due."""
    last_due = 0.0
    for task in tasks:
        last_due = max(last_due, due_time(conditions[0], task))
        if fleet.device_hz[task.kind, task.device] > 0:
            takes = local_time(conditions[0], fleet, task, task.true_cycles)
            local_work[task.device] += takes if takes <= deadline_of(conditions[0], task) else 0.0
    return last_due


@compiled
def _saving(conditions: Record, fleet: Fleet, task: Record, delay: float, surcharge: float) -> float:
    deadline = deadline_of(conditions, task)
    saving = miss_cost(deadline) - cost_of(delay, deadline) - surcharge
    return fleet.kinds[task.kind].importance * max(0.0, saving)


@compiled
def _keep_if_best(conditions: Record, fleet: Fleet, task: Record, cut: Cut, e: int, kept: Array) -> None:
    """`kept` is the task's [cut, size of batch, edge]."""
    work, start = edge_time(conditions, fleet, task, e, cut.edge_cycles), task.time + cut.computing
    delay = upload_time(conditions, fleet, task.device, e, cut.bits, start, due_time(conditions, task))
    delay += cut.computing + return_delay(conditions, fleet, task, e)
    surcharge = energy_surcharge(conditions, fleet.devices[task.device], cut.computing, 0.0)
    surcharge += sending_surcharge(conditions, fleet, task, e, cut.bits)
    surcharge += edge_surcharge(conditions, fleet.edges[e], work)
    first, last = visits_of(conditions, fleet, task)
    air = airtime(fleet, first, cut.bits) if first < last else 0.0
    cuts, sizes, _ = kept.shape
    for step in range(sizes):
        size = largest_batch(conditions, fleet.edges[e], task, work) ** (step / max(sizes - 1, 1))
        lasts, part = in_batch(fleet.edges[e], work, size)
        saving = _saving(conditions, fleet, task, delay + service_time(lasts, conditions.slotted), surcharge)
        for number in range(cuts):
            best = kept[number, step, e]
            ours, its = (1.0, part, air)[number], (1.0, best.work, best.airtime)[number]
            if not best.saving or saving * its > best.saving * ours:
                best.saving, best.work, best.airtime = saving, part, air


@entry_point_for_threads
def _list_savings(all_conditions: Array, fleet: Fleet, tasks: Array, sampled: Array, at_edges: Array) -> None:
    conditions = all_conditions[0]
    for i, task in enumerate(tasks):
        sampled[i].time, sampled[i].due = task.time, due_time(conditions, task)
        first, last = visits_of(conditions, fleet, task)
        sampled[i].access_point = fleet.visits[first].access_point if first < last else 0
        if fleet.device_hz[task.kind, task.device] > 0:
            takes = local_time(conditions, fleet, task, task.true_cycles)
            surcharge = local_surcharge(conditions, fleet, task, takes)
            sampled[i].local_saving = _saving(conditions, fleet, task, takes, surcharge)
        for split in range(WHOLE, fleet.kinds[task.kind].split_count):
            for e in range(len(fleet.edges)):
                if can_split(fleet, task, split) and has_way_to(conditions, fleet, task, e):
                    _keep_if_best(
                        conditions, fleet, task, cut_of(conditions, fleet, task, split), e, at_edges[i]
                    )


def _choose(episode: Episode) -> tuple[Array, Array]:
    """Tasks and their weights. A task's chance follows its work, so that rare large ones are seen."""
    scored, thinning = np.flatnonzero(episode.scored), 1.0
    fewest = MOST_TASKS if len(episode.fleet.access_points) else FEWEST_TASKS  # there are more prices to find
    count = min(max(len(scored) // 10, fewest), MOST_TASKS)
    if len(scored) <= count:
        return episode.tasks[scored], np.ones(len(scored))
    if len(scored) > MOST_CANDIDATES:
        thinning = len(scored) / MOST_CANDIDATES
        scored = scored[np.sort(np.random.default_rng(0).integers(len(scored), size=MOST_CANDIDATES))]
    tasks = episode.tasks[
        scored[episode.tasks["kind"][scored].argsort(kind="stable")]
    ]  # each kind gets its share
    hz = episode.fleet.edge_hz.max(axis=1, initial=0)[tasks["kind"]]
    work = np.divide(tasks["true_cycles"], hz, out=np.zeros(len(tasks)), where=hz > 0)
    step = work.sum() / count
    if not step:
        return tasks[:0], work[:0]
    chosen, times = np.unique(work.cumsum().searchsorted((np.arange(count) + 0.5) * step), return_counts=True)
    return tasks[chosen], thinning * times * step / work[chosen]


def sample_of(episode: Episode) -> Sample:
    tasks, weights = _choose(episode)
    cuts = CUTS if episode.fleet.kinds["split_count"].any() else 1
    sizes = BATCH_SIZES if (episode.fleet.edges["max_batch"] > 1).any() else 1
    sampled = np.zeros(len(tasks), SAMPLED)
    at_edges = np.zeros((len(tasks), cuts, sizes, len(episode.edge_ids)), AT_EDGE)
    _list_savings(episode.conditions, episode.fleet, tasks, sampled, at_edges)
    local_work = np.zeros(len(episode.device_ids))
    last_due = _survey(episode.conditions, episode.fleet, episode.tasks, local_work)
    utilisation = local_work[tasks["device"]] / (last_due - episode.tasks["time"][0])
    by_edge = at_edges.reshape(len(tasks), cuts * sizes, len(episode.edge_ids))
    return Sample(sampled, by_edge, weights, 1 / np.maximum(1, utilisation), last_due)
