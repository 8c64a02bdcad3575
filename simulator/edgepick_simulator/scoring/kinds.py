"""How each kind of task fared. A kind's tasks are equally important, so its means are plain ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.placement import Place
from edgepick_simulator.scoring.delays import delay_summary, split_by_kind
from edgepick_simulator.workload.episode import Episode

USES = ("joules", "money", "surcharge_seconds")  # what a task's result has beside its delay


def given_up(results: Array) -> Array:
    """For each task, whether it was given up: as it was decided, or later by a queue."""
    return (results["placement"]["kind"] == Place.DROP) | results["skipped"]


@dataclass
class KindScore:
    name: str
    importance: float
    tasks: int = 0
    dropped: int = 0
    given_up: int = 0
    offloaded: int = 0
    cost_seconds: float = 0.0  # in all, times its importance
    used: dict[str, float] = field(default_factory=lambda: dict.fromkeys(USES, 0.0))  # in all
    delays: list[Array] = field(default_factory=list, repr=False)  # one for each episode that was played

    def summary(self) -> dict[str, Any]:
        played = bool(self.delays)  # the bound only counts tasks

        def mean(total: float) -> float | None:
            return total / self.tasks if played and self.tasks else None

        return {
            "name": self.name,
            "importance": self.importance,
            "tasks": self.tasks,
            "dropped": self.dropped if played else None,
            "given_up": self.given_up if played else None,
            "drop_rate": mean(self.dropped),
            "mean_cost_seconds": mean(self.cost_seconds / self.importance),
            **delay_summary(self.delays),
            "offloaded_rate": mean(self.offloaded),
            **{f"mean_{key}": mean(total) for key, total in self.used.items()},
        }


def kind_scores(episode: Episode) -> list[KindScore]:
    return list(map(KindScore, episode.kind_names, episode.fleet.kinds["importance"].tolist()))


def add_results(scores: Sequence[KindScore], kinds: Array, results: Array) -> None:
    """`kinds` has the kind of each result."""

    def totals(values: Array) -> Array:
        return np.bincount(kinds, values, len(scores))

    finished = ~results["dropped"]
    delays = split_by_kind(results["delay_seconds"][finished], kinds[finished], len(scores))
    dropped, gave_up = totals(results["dropped"]), totals(given_up(results))
    offloaded, costs = totals(results["placement"]["kind"] == Place.EDGE), totals(results["cost_seconds"])
    used = {key: totals(results[key]) for key in USES}
    for k, score in enumerate(scores):
        score.dropped += int(dropped[k])
        score.given_up += int(gave_up[k])
        score.offloaded += int(offloaded[k])
        score.cost_seconds += float(costs[k])
        score.used = {key: total + float(used[key][k]) for key, total in score.used.items()}
        score.delays.append(delays[k])
