"""The PettingZoo environment."""

from typing import Any, SupportsIndex

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv  # type: ignore[import-untyped]

from edgepick_policy.query import Query
from edgepick_simulator.api import AnyScenario
from edgepick_simulator.environments.game import Game
from edgepick_simulator.environments.observations import observation_space


class DevicesEnv(AECEnv):  # type: ignore[misc]
    """Each device that asks is an agent, as in the paper. Its turn comes when a task arrives at it."""

    def __init__(
        self, scenario: AnyScenario = "standard", *, evaluation: bool = False, max_steps: int | None = None
    ) -> None:
        super().__init__()
        self.metadata = {"name": "edgepick_devices_v0", "render_modes": [], "is_parallelizable": False}
        self.render_mode = None
        self._game = Game(scenario, evaluation, max_steps)
        self.possible_agents, edges = self._game.device_ids, self._game.edges
        self.observation_spaces = {
            agent: Dict(observation=observation_space(edges), action_mask=Box(0, 1, (edges + 1,), np.int8))
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(edges + 1) for agent in self.possible_agents}

    @property
    def query(self) -> Query | None:
        """The query of the agent whose turn it is, for a wrapper that makes its own observations."""
        return self._game.query

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Any]:
        """The agent's latest query. A device learns nothing between its tasks."""
        observation, mask = self._game.view(self._queries.get(agent))
        return {"observation": observation, "action_mask": mask}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._game.reset(seed)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {"ended": []} for agent in self.agents}
        self._queries: dict[str, Query] = {}
        self._just_paid: set[str] = set()
        self._pass_turn()

    def step(self, action: SupportsIndex) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        ended = self._game.act(action)
        self._cumulative_rewards[agent], self.infos[agent] = 0.0, {"ended": []}
        # Only the agents that are paid are touched, so that a step costs no more in a large fleet.
        for paid in self._just_paid:
            self.rewards[paid] = 0.0
        self._just_paid = {task.device_id for task in ended}
        for task in ended:
            self.rewards[task.device_id] += task.reward
            self.infos[task.device_id]["ended"].append(task)
        for paid in self._just_paid:  # by the step and not by the task, so that both sums round alike
            self._cumulative_rewards[paid] += self.rewards[paid]
        self._pass_turn()

    def _pass_turn(self) -> None:
        if query := self.query:
            self.agent_selection, self._queries[query.device_id] = query.device_id, query
            self.infos[query.device_id]["task_id"] = query.task_id
        if self._game.terminated:
            self.terminations = dict.fromkeys(self.agents, True)
        if self._game.truncated:
            self.truncations = dict.fromkeys(self.agents, True)
