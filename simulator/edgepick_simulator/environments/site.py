"""The Gymnasium environment."""

from typing import Any, SupportsIndex

from gymnasium import Env
from gymnasium.spaces import Discrete

from edgepick_policy.query import Query
from edgepick_simulator.api import AnyScenario
from edgepick_simulator.environments.game import Game
from edgepick_simulator.environments.observations import Mask, Observation, observation_space
from edgepick_simulator.environments.rewards import Ended


class SiteEnv(Env[Observation, Any]):
    """One agent places every task of a site, as the service does. A step is one decision."""

    def __init__(
        self, scenario: AnyScenario = "standard", *, evaluation: bool = False, max_steps: int | None = None
    ) -> None:
        self._game = Game(scenario, evaluation, max_steps)
        self.observation_space = observation_space(self._game.edges)
        self.action_space = Discrete(self._game.edges + 1)

    @property
    def query(self) -> Query | None:
        """The query behind the latest observation, for a wrapper that makes its own."""
        return self._game.query

    def action_masks(self) -> Mask:
        """The name that sb3-contrib's MaskablePPO looks for."""
        return self._game.view(self.query)[1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.reset(seed)
        return self._report([])

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        placed = self.query
        ended = self._game.act(action)
        observation, info = self._report(ended)
        if placed:
            info |= {"task_id": placed.task_id, "device_id": placed.device_id}
        reward = sum((task.reward for task in ended), 0.0)
        return observation, reward, self._game.terminated, self._game.truncated, info

    def _report(self, ended: list[Ended]) -> tuple[Observation, dict[str, Any]]:
        observation, mask = self._game.view(self.query)
        return observation, {"action_mask": mask, "ended": ended}
