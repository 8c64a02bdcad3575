"""Measures a policy against the best rule or rival and the bound, on episodes that training never sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgepick_policy.policy import Policy
from edgepick_simulator.rivals.catalogue import best_play, rivals_for
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.evaluation import BOUND, best_rule, evaluate, in_process, rule_runners
from edgepick_simulator.scoring.scores import Score, student_95
from edgepick_simulator.workload.episode import draw_episode

SEED = 2027
DROP_ALLOWANCE = 0.001  # added to both drop rates before they are divided
ROOM_TO_GAIN = 1.01  # where the best baseline is closer to the bound than this, excess means nothing


@dataclass
class Match:
    name: str
    policy: Score
    baselines: dict[str, Score]  # the rules, and the rivals where they apply
    bound: Score
    summary: dict | None = None  # the policy's

    @property
    def rule(self) -> Score:
        return best_rule(self.baselines)

    @property
    def best(self) -> Score:
        return min(self.baselines.values(), key=lambda score: score.mean_cost_seconds)

    @property
    def cost_ratio(self) -> float:
        return self.policy.mean_cost_seconds / self.best.mean_cost_seconds

    @property
    def drop_ratio(self) -> float:
        return (self.policy.drop_rate + DROP_ALLOWANCE) / (self.best.drop_rate + DROP_ALLOWANCE)

    @property
    def excess(self) -> float | None:
        best, bound = self.best.mean_cost_seconds, self.bound.mean_cost_seconds
        if best <= ROOM_TO_GAIN * bound:
            return None
        # A policy that met the bound exactly would bring a geometric mean to 0 all by itself.
        return max((self.policy.mean_cost_seconds - bound) / (best - bound), 0.01)


def matches(scenario: Scenario, episodes: int, policies: Sequence[Policy]) -> list[Match]:
    runners = {f"policy {number}": in_process(policy) for number, policy in enumerate(policies)}
    baselines = rule_runners() | {name: partial(best_play, name=name) for name in rivals_for(scenario)}
    drawn = (draw_episode(scenario, SEED, index) for index in range(episodes))
    scores = evaluate(drawn, runners | baselines | {BOUND: None})
    # Without each task's delay, the scores of hundreds of fleets fit in memory.
    counts = {name: Score(name, s.tasks, s.costs, s.drops, s.weights) for name, s in scores.items()}
    others = {name: counts[name] for name in baselines}
    return [
        Match(scenario.name, counts[name], others, counts[BOUND], scores[name].summary()) for name in runners
    ]


def geometric_mean(values: Sequence[float | None]) -> float:
    return float(np.exp(np.log([value for value in values if value is not None]).mean()))


def with_interval(values: Sequence[float | None]) -> str:
    """The geometric mean of independent values, and its 95% confidence interval."""
    logs = np.log([value for value in values if value is not None])
    margin = student_95(len(logs) - 1) * logs.std(ddof=1) / np.sqrt(len(logs))
    return "{:.3f} ({:.3f} to {:.3f})".format(*np.exp(logs.mean() + np.array([0, -margin, margin])))


def resampled(match: Match, rng: np.random.Generator) -> Match:
    """The same match on episodes drawn with replacement, for a bootstrap."""
    picks = rng.integers(len(match.policy.tasks), size=len(match.policy.tasks))

    def again(score: Score) -> Score:
        counts = (score.tasks, score.costs, score.drops, score.weights)
        return Score(score.policy, *([values[i] for i in picks] if values else [] for values in counts))

    baselines = {name: again(score) for name, score in match.baselines.items()}
    return Match(match.name, again(match.policy), baselines, again(match.bound))
