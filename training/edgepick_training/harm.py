"""The cost that each task added to other tasks at its edge, found in hindsight.

Its edge is played twice from the moment that it arrived, with it and without it, on the tasks that
were there and those that came soon after. Later ones are left out: their decisions saw it, and
would have differed without it.
"""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled_inline, entry_point_for_threads
from edgepick_policy.ledger.bookings import BOOKING, QUEUE, add_booking, copy_queue, set_deadline
from edgepick_policy.ledger.edge_model import WITH, WITHOUT, compare_runs, run_until
from edgepick_policy.model.placement import Reason
from edgepick_policy.model.routes import LATE_STAY_DEADLINES, TASK
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of, edge_work, parts_of, return_delay

PRESENT, LATER = 48, 40  # bookings
STAYS_AHEAD = 2.0  # how far past a task's own stay at the edge later arrivals are included
SO_FAR = 2  # the row, after WITHOUT and WITH, of the edge as it really went


class _Replay(NamedTuple):
    conditions: Array
    fleet: Fleet
    tasks: Array
    results: Array
    miss_surcharge: float  # in deadlines
    terms: Array  # a TASK, to hand a task's deadline and importance to its booking
    queues: Array
    copies: Array


@compiled_inline
def _add(replay: _Replay, queue: Record, bookings: Array, index: int) -> Record:
    conditions, fleet, terms = replay.conditions[0], replay.fleet, replay.terms[0]
    task, result = replay.tasks[index], replay.results[index]
    edge, device = result.placement.edge, fleet.devices[task.device]
    server, work = fleet.edges[edge], edge_work(conditions, fleet, task, edge)
    work *= parts_of(fleet.kinds[task.kind], task, result.placement.split)[2]
    seconds = result.left_device * conditions.tick_seconds
    if server.trouble_from_seconds <= seconds < server.trouble_until_seconds and server.speed_in_trouble > 0:
        work /= server.speed_in_trouble
    terms.now, terms.deadline, terms.kind_key = task.time, deadline_of(conditions, task), task.kind
    terms.importance = fleet.kinds[task.kind].importance
    terms.miss_surcharge = replay.miss_surcharge * terms.deadline
    terms.lingers = LATE_STAY_DEADLINES * terms.deadline * conditions.late_tasks_run
    booking = bookings[add_booking(queue, bookings, device.key, result.left_device, work)]
    set_deadline(booking, terms, return_delay(conditions, fleet, task, edge))
    booking.weight *= device.asks
    return booking


@entry_point_for_threads
def _find_harm(replay: _Replay, order: Array, wanted: Array, harm: Array) -> None:
    queues, copies, results = replay.queues, replay.copies, replay.results
    queue, bookings = queues[SO_FAR], copies[SO_FAR, :PRESENT]
    for n in range(len(order)):
        result = results[order[n]]
        if n == 0 or result.placement.edge != results[order[n - 1]].placement.edge:
            server = replay.fleet.edges[result.placement.edge]
            queue.length, queue.now, queue.slotted = 0, 0.0, replay.conditions[0].slotted
            queue.discipline, queue.workers = server.discipline, server.workers
            queue.max_batch, queue.batch_increment = server.max_batch, server.batch_increment
        run_until(queue, bookings, result.left_device)
        if wanted[order[n]]:
            horizon = result.left_edge + STAYS_AHEAD * (result.left_edge - result.left_device)
            for row in (WITHOUT, WITH):
                copy_queue(queue, bookings, queues, copies, row)
                for later in range(n if row == WITH else n + 1, min(n + LATER, len(order))):
                    other = results[order[later]]
                    if other.placement.edge != result.placement.edge or other.left_device > horizon:
                        break
                    booking = _add(replay, queues[row], copies[row], order[later])
                    if later == n:
                        booking.weight = 0.0
            harm[order[n]] = compare_runs(queues, copies)[0]
        _add(replay, queue, bookings, order[n])


def harm_done(outcome: Outcome, tasks: Array, drop_surcharge: float) -> Array:
    """In ticks times importance, for each of the episode's tasks: 0 except for `tasks`."""
    episode, results = outcome.episode, outcome.tasks
    reached = np.flatnonzero((results["left_edge"] > 0) & (results["placement"]["reason"] == Reason.NONE))
    order = reached[np.lexsort((results["left_device"][reached], results["placement"]["edge"][reached]))]
    harm, wanted = np.zeros(len(results)), np.zeros(len(results), bool)
    wanted[tasks] = True
    space = np.zeros(1, TASK), np.zeros(3, QUEUE), np.zeros((3, PRESENT + LATER), BOOKING)
    replay = _Replay(episode.conditions, episode.fleet, episode.tasks, results, float(drop_surcharge), *space)
    _find_harm(replay, order, wanted, harm)
    return harm
