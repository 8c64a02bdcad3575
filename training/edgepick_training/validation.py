"""Scores checkpoints on episodes that neither training nor evaluation sees."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from edgepick_policy.policy import Policy
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.evaluation import baseline_runners, best_baseline, evaluate, in_process
from edgepick_simulator.workload.episode import Episode, Purpose, draw_episode
from edgepick_training.rollouts import stretch_of

MAX_EPISODES = 200  # for each scenario
LONGEST_STRETCH = 10_000  # tasks


class Baseline(NamedTuple):
    name: str
    cost_seconds: float


def _geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.log(np.maximum(values, 1e-12)).mean()))


def _episodes(scenario: Scenario, seed: int, tasks: int) -> list[Episode]:
    episodes, rng = [], np.random.default_rng([seed, Purpose.VALIDATION])
    for index in count():
        episodes.append(
            stretch_of(draw_episode(scenario, seed, index, Purpose.VALIDATION), LONGEST_STRETCH, rng)
        )
        tasks -= len(episodes[-1].tasks)
        if tasks <= 0 or len(episodes) == MAX_EPISODES:
            break
    return episodes


class Validation:
    """Over several scenarios a cost is the geometric mean, so each counts alike whatever its time scale."""

    def __init__(self, scenarios: Sequence[Scenario], seed: int, tasks: int) -> None:
        self.episodes = [_episodes(scenario, seed, tasks // len(scenarios)) for scenario in scenarios]
        best = [
            best_baseline(evaluate(episodes, baseline_runners(scenario)))
            for scenario, episodes in zip(scenarios, self.episodes, strict=True)
        ]
        names = {score.policy for score in best}
        cost = _geometric_mean([score.mean_cost_seconds for score in best])
        self.best_rule = Baseline(names.pop() if len(names) == 1 else "each fleet's own", cost)

    def cost_seconds(self, policy: Policy) -> float:
        runners = {"": in_process(policy)}
        return _geometric_mean(
            [evaluate(episodes, runners)[""].mean_cost_seconds for episodes in self.episodes]
        )
