"""A simulation that says how each task ended, once its device could know."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, bound_to_types, compiled, entry_point, record
from edgepick_policy.model.objective import reward_of
from edgepick_policy.model.placement import Place
from edgepick_policy.model.time import TOLERANCE, deadline_ticks
from edgepick_simulator.engine.simulation import Simulation
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.tasks import deadline_of

FOUND = record(task=int, after=float)


class Ending(NamedTuple):
    task_id: str
    device_id: str
    known_after_seconds: float  # since it arrived
    dropped: bool
    delay_seconds: float
    cost_seconds: float
    joules: float
    money: float
    reward: float  # eq. 11, in seconds: the deadline less the cost


@compiled
def _known_after(conditions: Record, task: Record, result: Record) -> float:
    """In ticks. The engine may know a task's fate as it is placed, but a device must wait to see it."""
    if result.placement.kind == Place.DROP:
        return 0.0
    deadline = deadline_of(conditions, task)
    return deadline if result.dropped else min(deadline, result.delay_seconds / conditions.tick_seconds)


@entry_point
def _find_ended(
    conditions: Array, tasks: Array, results: Array, untold: Array, found: Array, first: int, placed: int
) -> tuple[int, int]:
    """Lists in `found` those known to have ended. Returns how many, and the first that is still untold."""
    now, count, oldest = tasks[placed].time if placed < len(tasks) else np.inf, 0, placed
    for index in range(first, placed):
        if untold[index]:
            after = _known_after(conditions[0], tasks[index], results[index])
            # A task that is still running counts as dropped, so only a result may be told a rounding early.
            if tasks[index].time + after * (1 if results[index].dropped else 1 - TOLERANCE) <= now:
                untold[index], found[count].task, found[count].after = False, index, after
                count += 1
            else:
                oldest = min(oldest, index)
    return count, oldest


class WatchedSimulation(Simulation):
    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        state, self._tick = self._state, episode.tick_seconds
        self._first_id, self._slot = episode.conditions[["salt", "slot_seconds"]].item()
        self._tasks = episode.tasks[["time", "device", "deadline_seconds"]]
        self._results = state.results[["dropped", "delay_seconds", "cost_seconds", "joules", "money"]]
        self._importance, self._oldest = episode.importance, 0
        self._found = np.zeros(len(episode.tasks), FOUND)
        self._arrays = (state.conditions, state.tasks, state.results, episode.asked, self._found)
        self._find_ended = bound_to_types(_find_ended, *self._arrays, 0, 0)

    def newly_ended(self) -> list[Ending]:
        """Since the last call, and up to the present query or the episode's end. The earliest is first."""
        count, self._oldest = self._find_ended(*self._arrays, self._oldest, int(self._state.cursor[0]))
        timed = [self._ending(task, after) for task, after in self._found[:count].tolist()]
        return [ending for _, ending in sorted(timed, key=lambda pair: pair[0])]

    def _ending(self, task: int, after: float) -> tuple[float, Ending]:
        arrival, device, deadline = self._tasks.item(task)
        dropped, delay, cost, joules, money = self._results.item(task)
        deadline = deadline_ticks(deadline, self._slot) * self._tick
        return arrival + after, Ending(
            task_id=str(self._first_id + task),
            device_id=self._episode.device_ids[device],
            known_after_seconds=after * self._tick,
            dropped=dropped,
            delay_seconds=delay,
            cost_seconds=cost,
            joules=joules,
            money=money,
            reward=reward_of(cost, deadline, self._importance.item(task)),
        )
