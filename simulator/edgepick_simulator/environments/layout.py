"""The spaces of a scenario's environment. Action 0 is local, 1 + n is the nth edge, and the next gives up."""

from numbers import Integral
from operator import index
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from gymnasium.spaces import Box

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, Placement, on_edge
from edgepick_simulator.api import AnyScenario, as_scenario
from edgepick_simulator.scoring.own_rules.answers import GIVEN_UP
from edgepick_simulator.workload.episode import Episode, draw_episode

# Times are in deadlines, but for the deadline itself. Loads are for each worker.
TASK_FEATURES = ("deadline_seconds", "slot", "runs_locally", "local_work", "compute_wait", "uplink_wait")
EDGE_FEATURES = ("in_reach", "upload", "work", "backlog", "way_back", "queued", "fifo", "load", "mean_load")
LARGEST = 1000.0


class Layout(NamedTuple):
    """What only some scenarios use comes last, so that the rest is always in the same place."""

    edges: int
    may_drop: bool = False
    importance: bool = False

    @property
    def actions(self) -> int:
        return 1 + self.edges + self.may_drop

    @property
    def inputs(self) -> int:
        return len(TASK_FEATURES) + self.edges * len(EDGE_FEATURES) + self.may_drop + self.importance

    def observation_space(self) -> Box[Any]:
        return Box(0.0, np.ceil(np.log1p(LARGEST)), (self.inputs,), np.float32)

    def checked(self, action: SupportsIndex) -> int:
        try:
            if 0 <= index(action) < self.actions:
                return index(action)
        except TypeError:
            pass
        raise UserError(f"an action is a whole number from 0 to {self.actions - 1}, not {action!r:.60}")

    def placement(self, action: int) -> Placement:
        return LOCAL if action == 0 else on_edge(action - 1) if action <= self.edges else GIVEN_UP


def episode_layout(episode: Episode) -> Layout:
    kinds = episode.fleet.kinds
    return Layout(
        len(episode.edge_ids), bool(kinds["may_drop"].any()), bool((kinds["importance"] != 1).any())
    )


def scenario_layout(scenario: AnyScenario) -> Layout:
    return episode_layout(draw_episode(as_scenario(scenario), 0, 0))


def observation_names(edges: int | AnyScenario) -> list[str]:
    """For a scenario, or for a number of edges in one with neither `may_drop` nor `importance`."""
    layout = Layout(int(edges)) if isinstance(edges, int | Integral) else scenario_layout(edges)
    return [
        *TASK_FEATURES,
        *(f"edge{edge}.{name}" for edge in range(layout.edges) for name in EDGE_FEATURES),
        *(name for name in ("may_drop", "importance") if getattr(layout, name)),
    ]
