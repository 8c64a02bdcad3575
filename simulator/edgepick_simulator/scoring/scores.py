"""Scores of a policy over some episodes. Only the tasks of devices that ask are counted."""

from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.placement import Place
from edgepick_simulator.engine.simulation import Outcome

MOST_DELAYS_IN_MEMORY = 1_000_000  # of one episode


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _on_disk(values: Array) -> Array:
    """Takes no memory until it is read, so that ten policies on a long trace need no more than one."""
    with TemporaryFile() as file:
        values.tofile(file)
        return np.memmap(file, values.dtype, "r")


def percentiles(values: Array, name: str, ranks: tuple[int, ...] = (50, 95, 99)) -> dict[str, float | None]:
    found = np.percentile(values, ranks).tolist() if len(values) else [None] * len(ranks)
    return {f"p{rank}_{name}_seconds": value for rank, value in zip(ranks, found, strict=True)}


@dataclass
class Score:
    """Counts are kept for each episode, so that two policies can be compared in pairs."""

    policy: str
    tasks: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    drops: list[int] = field(default_factory=list)
    offloaded: int = 0
    _delays: list[Array] = field(default_factory=list, repr=False)
    _estimate_error: float = 0.0
    _estimate_bias: float = 0.0

    def add(self, outcome: Outcome) -> None:
        asked = outcome.episode.asked
        results = outcome.tasks if asked.all() else outcome.tasks[asked]
        finished = ~results["dropped"]
        delays = results["delay_seconds"][finished]
        errors = results["expected_delay_seconds"][finished] - delays
        self.tasks.append(len(results))
        self.costs.append(float(results["cost_seconds"].sum()))
        self.drops.append(len(results) - len(delays))
        self.offloaded += int(np.count_nonzero(results["placement"]["kind"] == Place.EDGE))
        self._delays.append(delays if len(delays) <= MOST_DELAYS_IN_MEMORY else _on_disk(delays))
        self._estimate_error += float(np.abs(errors).sum())
        self._estimate_bias += float(errors.sum())

    @property
    def mean_cost_seconds(self) -> float:
        return sum(self.costs) / max(sum(self.tasks), 1)

    @property
    def drop_rate(self) -> float:
        return sum(self.drops) / max(sum(self.tasks), 1)

    def cost_margin(self, other: "Score | None" = None) -> float | None:
        """Half the 95% confidence interval of the mean cost, or of its paired difference from `other`'s."""
        tasks, costs = np.array(self.tasks), np.array(self.costs) - (np.array(other.costs) if other else 0)
        if len(tasks) < 2 or not tasks.any():
            return None
        residuals = costs - tasks * costs.sum() / tasks.sum()
        return float(student_95(len(tasks) - 1) * residuals.std(ddof=1) / np.sqrt(len(tasks)) / tasks.mean())

    def summary(self) -> dict[str, Any]:
        """Figures that have no meaning, such as the bound's drops or the delay of no task, are None."""
        played, tasks = bool(self.drops), sum(self.tasks)
        delays = np.concatenate([np.zeros(0), *self._delays])
        estimates = 0 if np.isnan(self._estimate_error) else len(delays)  # a user's own rule gives none
        return {
            "policy": self.policy,
            "episodes": len(self.tasks),
            "tasks": tasks,
            "dropped": sum(self.drops) if played else None,
            "drop_rate": self.drop_rate if played else None,
            "mean_cost_seconds": self.mean_cost_seconds,
            "mean_cost_margin_seconds": self.cost_margin(),
            "mean_delay_seconds": _share(float(delays.sum()), len(delays)),
            **percentiles(delays, "delay"),
            "offloaded_rate": self.offloaded / max(tasks, 1) if played else None,
            "estimate_error_seconds": _share(self._estimate_error, estimates),
            "estimate_bias_seconds": _share(self._estimate_bias, estimates),
        }


def student_95(degrees: int) -> float:
    """The 97.5th percentile of Student's t: exact for 1 and 2 degrees of freedom, then within 1%."""
    return {1: 12.706, 2: 4.303}.get(
        degrees, 1.96 + 2.372 / degrees + 2.823 / degrees**2 + 2.556 / degrees**3
    )
