"""The PettingZoo environment."""

from typing import Any, SupportsIndex

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv  # type: ignore[import-untyped]

from edgepick_policy.query import Query
from edgepick_simulator.api import AnyScenario
from edgepick_simulator.environments.game import Game, Turn
from edgepick_simulator.environments.rendering import RENDER_METADATA, checked_render_mode, render


class DevicesEnv(AECEnv):  # type: ignore[misc]
    """Each device that asks is an agent, as in the paper. Its turn comes when a task arrives at it."""

    metadata = {"name": "edgepick_devices_v0", "is_parallelizable": False} | RENDER_METADATA

    def __init__(
        self,
        scenario: AnyScenario = "standard",
        *,
        evaluation: bool = False,
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        self.render_mode = checked_render_mode(render_mode)
        self._game = Game(scenario, evaluation, max_steps)
        self.possible_agents, layout = self._game.device_ids, self._game.layout
        self.observation_spaces = {
            agent: Dict(
                observation=layout.observation_space(), action_mask=Box(0, 1, (layout.actions,), np.int8)
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(layout.actions) for agent in self.possible_agents}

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
        observation, mask = self._game.view(self._turns.get(agent))
        return {"observation": observation, "action_mask": mask}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._game.reset(seed)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {"ended": []} for agent in self.agents}
        self._turns: dict[str, Turn] = {}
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

    def render(self) -> str | None:
        return render(self.render_mode, self.query)

    def close(self) -> None:
        """There is nothing to release, but PettingZoo asks for this beside `render`."""

    def _pass_turn(self) -> None:
        if turn := self._game.turn:
            self.agent_selection, self._turns[turn.device_id] = turn.device_id, turn
            self.infos[turn.device_id]["task_id"] = turn.task_id
        if self.render_mode == "human":
            self.render()
        if self._game.terminated:
            self.terminations = dict.fromkeys(self.agents, True)
        if self._game.truncated:
            self.truncations = dict.fromkeys(self.agents, True)
