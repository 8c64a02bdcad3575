"""Scores of a policy over some episodes. Only the scored tasks are counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.delays import delay_summary
from edgepick_simulator.scoring.edges import EdgeScores
from edgepick_simulator.scoring.kinds import KindScore, add_results, kind_scores
from edgepick_simulator.workload.episode import Episode

Z_95 = 1.96  # 95% of a normal distribution lies within this many standard deviations


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass
class Score:
    """Totals are kept for each episode, so that two policies can be compared in pairs.

    The mean cost, its surcharge and the drop rate weigh each task by its importance. All other figures
    count tasks alike.
    """

    policy: str
    tasks: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)  # times importance
    drops: list[float] = field(default_factory=list)  # times importance
    weights: list[float] = field(default_factory=list)  # the tasks' total importance; by default 1 each
    kinds: list[KindScore] = field(default_factory=list)
    edges: EdgeScores = field(default_factory=EdgeScores)
    query_round_trip_seconds: float = 0.0  # what each task waited for its answer
    _estimate_error: float = 0.0
    _estimate_bias: float = 0.0

    def __post_init__(self) -> None:
        self.weights = self.weights or list(self.tasks)

    def add(self, outcome: Outcome) -> None:
        episode, scored = outcome.episode, outcome.episode.scored
        results, kinds = (
            outcome.tasks if scored.all() else outcome.tasks[scored],
            episode.tasks["kind"][scored],
        )
        self.add_cost(episode, float(results["cost_seconds"].sum()))
        self.drops.append(float(episode.fleet.kinds["importance"][kinds[results["dropped"]]].sum()))
        add_results(self.kinds, kinds, results)
        self.edges.add(outcome)
        errors = (results["expected_delay_seconds"] - results["delay_seconds"])[~results["dropped"]]
        self._estimate_error += float(np.abs(errors).sum())
        self._estimate_bias += float(errors.sum())

    def add_cost(self, episode: Episode, cost_seconds: float) -> None:
        """Adds an episode by its total cost alone, which is all that the bound gives."""
        self.kinds = self.kinds or kind_scores(episode)
        counts = np.bincount(episode.tasks["kind"][episode.scored], minlength=len(self.kinds))
        for kind, count in zip(self.kinds, counts.tolist(), strict=True):
            kind.tasks += count
        self.tasks.append(int(counts.sum()))
        self.weights.append(float(counts @ episode.fleet.kinds["importance"]))
        self.costs.append(cost_seconds)

    @property
    def mean_cost_seconds(self) -> float:
        return sum(self.costs) / (sum(self.weights) or 1)

    @property
    def drop_rate(self) -> float:
        return min(1.0, sum(self.drops) / (sum(self.weights) or 1))  # the two sums may round apart

    def cost_margin(self, other: "Score | None" = None) -> float | None:
        """Half the 95% confidence interval of the mean cost, or of its paired difference from `other`'s."""
        return ratio_margin(np.subtract(self.costs, other.costs if other else 0).tolist(), self.weights)

    def _mean_uses(self) -> dict[str, float]:
        tasks, weight = sum(self.tasks) or 1, sum(self.weights) or 1
        surcharge = sum(kind.importance * kind.used["surcharge_seconds"] for kind in self.kinds)
        means = {key: sum(kind.used[key] for kind in self.kinds) / tasks for key in ("joules", "money")}
        return means | {"surcharge_seconds": surcharge / weight}

    def summary(self) -> dict[str, Any]:
        """Figures that have no meaning, such as the bound's drops or the delay of no task, are None."""
        played, tasks = bool(self.drops), sum(self.tasks)
        dropped = sum(kind.dropped for kind in self.kinds)
        estimates = tasks - dropped if played and not np.isnan(self._estimate_error) else 0  # some give none
        return {
            "policy": self.policy,
            "episodes": len(self.tasks),
            "tasks": tasks,
            "dropped": dropped if played else None,
            "given_up": sum(kind.given_up for kind in self.kinds) if played else None,
            "drop_rate": self.drop_rate if played else None,
            "drop_rate_margin": ratio_margin(self.drops, self.weights) if played else None,
            "mean_cost_seconds": self.mean_cost_seconds,
            "mean_cost_margin_seconds": self.cost_margin(),
            **delay_summary(part for kind in self.kinds for part in kind.delays),
            "offloaded_rate": sum(kind.offloaded for kind in self.kinds) / max(tasks, 1) if played else None,
            **{f"mean_{key}": mean if played else None for key, mean in self._mean_uses().items()},
            "estimate_error_seconds": _share(self._estimate_error, estimates),
            "estimate_bias_seconds": _share(self._estimate_bias, estimates),
            "query_round_trip_seconds": self.query_round_trip_seconds,
            "kinds": [kind.summary() for kind in self.kinds],
            "edges": self.edges.summary(),
        }


def ratio_margin(totals: Sequence[float], weights: Sequence[float]) -> float | None:
    """Half the 95% confidence interval of Σ totals / Σ weights, where each episode has one of each."""
    if len(weights) < 2 or not any(weights):
        return None
    residuals = np.array(totals) - np.array(weights) * sum(totals) / sum(weights)
    standard_error = residuals.std(ddof=1) / np.sqrt(len(weights)) / np.mean(weights)
    return float(student_95(len(weights) - 1) * standard_error)


def student_95(degrees: int) -> float:
    """The 97.5th percentile of Student's t: exact for 1 and 2 degrees of freedom, then within 1%."""
    return {1: 12.706, 2: 4.303}.get(
        degrees, Z_95 + 2.372 / degrees + 2.823 / degrees**2 + 2.556 / degrees**3
    )
