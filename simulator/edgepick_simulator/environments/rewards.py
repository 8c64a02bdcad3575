"""A simulation that also says which tasks have ended, and their rewards."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.model.objective import reward_of
from edgepick_policy.model.time import TOLERANCE, deadline_ticks
from edgepick_simulator.engine.simulation import Simulation
from edgepick_simulator.workload.episode import Episode


class Ended(NamedTuple):
    task_id: str
    device_id: str
    reward: float  # eq. 11, in seconds: the deadline less the cost
    cost_seconds: float


class RewardedSimulation(Simulation):
    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        conditions, deadlines = episode.conditions[0], episode.tasks["deadline_seconds"]
        self._tick, self._first_id = episode.tick_seconds, int(conditions["salt"])
        slot = float(conditions["slot_seconds"])
        self._deadlines = np.array([deadline_ticks(seconds, slot) for seconds in deadlines.tolist()])
        self._arrivals, self._devices = episode.tasks["time"], episode.tasks["device"]
        self._due, self._delays = self._arrivals + self._deadlines, self._state.results["delay_seconds"]
        self._costs = self._state.results["cost_seconds"]
        self._importance = episode.importance
        self._unpaid, self._oldest = episode.asked.copy(), 0
        self._paid_until = -np.inf

    def newly_ended(self) -> list[Ended]:
        """The tasks that ended since the last call, up to the present query or to the episode's end."""
        placed = int(self._state.cursor[0])
        now = self._arrivals[placed] if self._waiting else np.inf
        if now == self._paid_until:
            return []
        self._paid_until, open_ = now, slice(self._oldest, placed)
        # A local task's cost is known once it is placed, and must be kept from the agent until it ends.
        delays, unpaid = self._delays[open_], self._unpaid[open_]
        finished = (delays > 0) & (self._arrivals[open_] + delays / self._tick * (1 - TOLERANCE) <= now)
        ended = np.flatnonzero(unpaid & (finished | (self._due[open_] <= now))) + self._oldest
        self._unpaid[ended] = False
        while self._oldest < placed and not self._unpaid[self._oldest]:
            self._oldest += 1
        return [self._ended(task) for task in ended.tolist()]

    def _ended(self, task: int) -> Ended:
        cost, deadline = float(self._costs[task]), float(self._deadlines[task]) * self._tick
        device_id = self._episode.device_ids[self._devices[task]]
        reward = reward_of(cost, deadline, float(self._importance[task]))
        return Ended(str(self._first_id + task), device_id, reward, cost)
