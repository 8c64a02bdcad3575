"""The Gymnasium environment."""

from typing import Any, SupportsIndex

from gymnasium import Env
from gymnasium.spaces import Discrete

from edgepick_policy.query import Query
from edgepick_simulator.api import AnyScenario
from edgepick_simulator.environments.game import Ended, Game
from edgepick_simulator.environments.observations import Mask, Observation
from edgepick_simulator.environments.rendering import RENDER_METADATA, checked_render_mode, render


class SiteEnv(Env[Observation, Any]):
    """One agent places every task of a site, as the service does. A step is one decision."""

    metadata = RENDER_METADATA

    def __init__(
        self,
        scenario: AnyScenario = "standard",
        *,
        evaluation: bool = False,
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self._game = Game(scenario, evaluation, max_steps)
        self.observation_space = self._game.layout.observation_space()
        self.action_space = Discrete(self._game.layout.actions)

    @property
    def query(self) -> Query | None:
        """The query behind the latest observation, for a wrapper that makes its own."""
        return self._game.query

    def action_masks(self) -> Mask:
        """The name that sb3-contrib's MaskablePPO looks for."""
        return self._game.view(self._game.turn)[1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.reset(seed)
        return self._report([])

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        placed = self._game.turn
        ended = self._game.act(action)
        observation, info = self._report(ended)
        if placed:
            info |= {"task_id": placed.task_id, "device_id": placed.device_id}
        reward = sum((task.reward for task in ended), 0.0)
        return observation, reward, self._game.terminated, self._game.truncated, info

    def render(self) -> Any:
        return render(self.render_mode, self.query)

    def _report(self, ended: list[Ended]) -> tuple[Observation, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        observation, mask = self._game.view(self._game.turn)
        return observation, {"action_mask": mask, "ended": ended}
