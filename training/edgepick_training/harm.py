"""The cost that each task added to other tasks at its edge, found in hindsight.

Its edge is played twice from the moment that it arrived, with it and without it, on the tasks that
were there and those that came soon after. Later ones are left out: their decisions saw it, and
would have differed without it.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled_inline, entry_point_for_threads
from edgepick_policy.ledger.bookings import BOOKING, QUEUE, add_booking, copy_queue, set_deadline
from edgepick_policy.ledger.edge_model import WITH, WITHOUT, compare_runs, run_until
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.tasks import deadline_of, edge_work, return_delay

PRESENT, LATER = 48, 40  # bookings
STAYS_AHEAD = 2.0  # how far past a task's own stay at the edge later arrivals are included


@compiled_inline
def _add(
    queue: Array,
    bookings: Array,
    conditions: Array,
    fleet: Fleet,
    task: Array,
    result: Array,
    surcharge: float,
) -> int:
    server = fleet.edges[result.placement.edge]
    work = edge_work(conditions, fleet, task, result.placement.edge)
    troubled = (
        server.trouble_from_seconds
        <= result.left_device * conditions.tick_seconds
        < server.trouble_until_seconds
    )
    if troubled and server.speed_in_trouble > 0:
        work /= server.speed_in_trouble
    place = add_booking(queue, bookings, fleet.devices[task.device].key, result.left_device, work)
    set_deadline(
        bookings[place],
        task.time,
        deadline_of(conditions, task),
        return_delay(conditions, fleet, task, result.placement.edge),
    )
    bookings[place].penalty *= 1 + surcharge
    bookings[place].weight = fleet.devices[task.device].asks
    return place


@entry_point_for_threads
def _find_harm(
    conditions: Array,
    fleet: Fleet,
    tasks: Array,
    results: Array,
    order: Array,
    wanted: Array,
    surcharge: float,
    queues: Array,
    copies: Array,
    harm: Array,
) -> None:
    queue, bookings = queues[2], copies[2, :PRESENT]
    for n in range(len(order)):
        task, result = tasks[order[n]], results[order[n]]
        if n == 0 or result.placement.edge != results[order[n - 1]].placement.edge:
            server = fleet.edges[result.placement.edge]
            queue.length, queue.now, queue.slotted = 0, 0.0, conditions[0].slotted
            queue.discipline, queue.workers = server.discipline, server.workers
        run_until(queue, bookings, result.left_device)
        if wanted[order[n]]:
            horizon = result.left_edge + STAYS_AHEAD * (result.left_edge - result.left_device)
            for row in (WITHOUT, WITH):
                copy_queue(queue, bookings, queues, copies, row)
                for later in range(n if row == WITH else n + 1, min(n + LATER, len(order))):
                    other = results[order[later]]
                    if other.placement.edge != result.placement.edge or other.left_device > horizon:
                        break
                    place = _add(
                        queues[row], copies[row], conditions[0], fleet, tasks[order[later]], other, surcharge
                    )
                    if later == n:
                        copies[row, place].weight = 0.0
            harm[order[n]] = compare_runs(queues, copies)[0]
        _add(queue, bookings, conditions[0], fleet, task, result, surcharge)


def harm_done(outcome: Outcome, tasks: Array, drop_surcharge: float) -> Array:
    """In ticks, for each of the episode's tasks: 0 except for `tasks`."""
    episode, results = outcome.episode, outcome.tasks
    reached = np.flatnonzero(results["left_edge"] > 0)
    order = reached[np.lexsort((results["left_device"][reached], results["placement"]["edge"][reached]))]
    harm, wanted = np.zeros(len(results)), np.zeros(len(results), bool)
    wanted[tasks] = True
    queues, copies = np.zeros(3, QUEUE), np.zeros((3, PRESENT + LATER), BOOKING)
    _find_harm(
        episode.conditions,
        episode.fleet,
        episode.tasks,
        results,
        order,
        wanted,
        drop_surcharge,
        queues,
        copies,
        harm,
    )
    return harm
