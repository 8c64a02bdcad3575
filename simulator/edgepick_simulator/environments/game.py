"""What both environments share: episodes in turn, played one decision at a time."""

from math import nan
from typing import NamedTuple, SupportsIndex

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import NOWHERE
from edgepick_policy.query import Answer, Query
from edgepick_simulator.api import AnyScenario, as_scenario, whole_number
from edgepick_simulator.environments.layout import episode_layout
from edgepick_simulator.environments.observations import Mask, Observation, Observer, blank_view
from edgepick_simulator.scoring.endings import WatchedSimulation
from edgepick_simulator.workload.episode import Purpose, draw_episode

MAX_EMPTY_EPISODES = 1000


class Ended(NamedTuple):
    task_id: str
    device_id: str
    reward: float
    cost_seconds: float


class Turn(NamedTuple):
    """A task that awaits an action."""

    device_id: str
    task_id: str
    observation: Observation
    mask: Mask


class Game:
    def __init__(self, scenario: AnyScenario, evaluation: bool, max_steps: int | None) -> None:
        self._scenario = as_scenario(scenario)
        self._purpose = Purpose.EVALUATION if evaluation else Purpose.TRAINING
        self._max_steps = None if max_steps is None else whole_number("max_steps", max_steps, 1)
        self._seed, self._next_episode, self._steps = int(np.random.default_rng().integers(2**63)), 0, 0
        sample = draw_episode(self._scenario, 0, 0, self._purpose)
        asks = sample.fleet.devices["asks"]
        self.device_ids = [name for name, asking in zip(sample.device_ids, asks, strict=True) if asking]
        self.layout = episode_layout(sample)
        self.turn: Turn | None = None
        self._query: Query | None = None

    @property
    def query(self) -> Query | None:
        """Built only if it is asked for, as that takes longer than a step."""
        if self.turn and self._query is None:
            self._query = self._simulation.next_query()
        return self._query

    @property
    def terminated(self) -> bool:
        return self.turn is None

    @property
    def truncated(self) -> bool:
        return self._steps == self._max_steps and not self.terminated

    def view(self, turn: Turn | None) -> tuple[Observation, Mask]:
        """Arrays that the caller may change. They are all zeros where there is no turn."""
        return (turn.observation.copy(), turn.mask.copy()) if turn else blank_view(self.layout)

    def reset(self, seed: int | None) -> None:
        """Starts the seed's first episode, or with no seed the next. One with no decision is passed over."""
        if seed is not None:
            self._seed, self._next_episode = whole_number("seed", seed, 0), 0
        for _ in range(MAX_EMPTY_EPISODES):
            episode = draw_episode(self._scenario, self._seed, self._next_episode, self._purpose)
            self._simulation, self._steps = WatchedSimulation(episode), 0
            self._observer = Observer(self.layout, *self._simulation.records)
            self._next_episode += 1
            self._advance()
            if not self.terminated:
                return
        raise UserError(f"{self._scenario.name}: no task arrived that could run anywhere")

    def act(self, action: SupportsIndex) -> list[Ended]:
        """Places the present task, and plays on to the next. A masked action drops the task."""
        if self.turn is None or self.truncated:
            raise UserError("no episode is under way: call reset")
        action = self.layout.checked(action)
        placement = self.layout.placement(action) if self.turn.mask[action] else NOWHERE
        self._simulation.place(Answer(placement, nan))
        self._steps += 1
        self._advance()
        ended = self._simulation.newly_ended()
        return [Ended(task.task_id, task.device_id, task.reward, task.cost_seconds) for task in ended]

    def _advance(self) -> None:
        """To the next task that can run somewhere."""
        self.turn = self._query = None
        while ids := self._simulation.next_ids():
            if view := self._observer.view():
                self.turn = Turn(*ids, *view)
                return
            self._simulation.place(Answer(NOWHERE, nan))
