"""What both environments share: episodes in turn, played one decision at a time."""

from math import nan
from typing import SupportsIndex

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, NOWHERE, on_edge
from edgepick_policy.query import Answer, Query
from edgepick_simulator.api import AnyScenario, as_scenario, whole_number
from edgepick_simulator.environments.observations import (
    Mask,
    Observation,
    action_mask,
    checked_action,
    observation_space,
    observe,
)
from edgepick_simulator.environments.rewards import Ended, RewardedSimulation
from edgepick_simulator.scoring.own_rules import can_be_placed
from edgepick_simulator.workload.episode import Purpose, draw_episode

MAX_EMPTY_EPISODES = 1000


class Game:
    def __init__(self, scenario: AnyScenario, evaluation: bool, max_steps: int | None) -> None:
        self._scenario = as_scenario(scenario)
        self._purpose = Purpose.EVALUATION if evaluation else Purpose.TRAINING
        self._max_steps = None if max_steps is None else whole_number("max_steps", max_steps, 1)
        self._seed, self._next_episode, self._steps = int(np.random.default_rng().integers(2**63)), 0, 0
        sample = draw_episode(self._scenario, 0, 0, self._purpose)
        asks = sample.fleet.devices["asks"]
        self.device_ids = [name for name, asking in zip(sample.device_ids, asks, strict=True) if asking]
        self.edges = len(sample.edge_ids)
        self._inputs = observation_space(self.edges).shape
        self.query: Query | None = None

    @property
    def terminated(self) -> bool:
        return self.query is None

    @property
    def truncated(self) -> bool:
        return self._steps == self._max_steps and not self.terminated

    def view(self, query: Query | None) -> tuple[Observation, Mask]:
        """All zeros where there is no query."""
        if query is None:
            return np.zeros(self._inputs, np.float32), np.zeros(self.edges + 1, np.int8)
        return observe(query), action_mask(query)

    def reset(self, seed: int | None) -> None:
        """Starts the seed's first episode, or with no seed the next. One with no decision is passed over."""
        if seed is not None:
            self._seed, self._next_episode = whole_number("seed", seed, 0), 0
        for _ in range(MAX_EMPTY_EPISODES):
            episode = draw_episode(self._scenario, self._seed, self._next_episode, self._purpose)
            self._simulation, self._steps = RewardedSimulation(episode), 0
            self._next_episode += 1
            self._advance()
            if not self.terminated:
                return
        raise UserError(f"{self._scenario.name}: no task arrived that could run anywhere")

    def act(self, action: SupportsIndex) -> list[Ended]:
        """Places the present task, and plays on to the next. A masked action drops the task."""
        if self.query is None or self.truncated:
            raise UserError("no episode is under way: call reset")
        action = checked_action(action, self.edges)
        placement = on_edge(action - 1) if action else LOCAL
        self._simulation.place(Answer(placement if action_mask(self.query)[action] else NOWHERE, nan))
        self._steps += 1
        self._advance()
        return self._simulation.newly_ended()

    def _advance(self) -> None:
        while (query := self._simulation.next_query()) is not None and not can_be_placed(query):
            self._simulation.place(Answer(NOWHERE, nan))
        self.query = query
