"""How busy each edge was between the warm-up and the end of arrivals, whoever's tasks it ran."""

from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.workload.fleet import UNSHARED_WORKERS


class EdgeScores:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._busy: Array = 0.0  # both in worker-ticks, for each edge
        self._capacity: Array = 0.0

    def add(self, outcome: Outcome) -> None:
        episode, results = outcome.episode, outcome.tasks
        conditions, workers = episode.conditions[0], episode.fleet.edges["workers"]
        self._names = episode.edge_ids
        edges = results["placement"]["edge"] + 1  # so that NO_EDGE has a bin
        self._busy += np.bincount(edges, results["worker_time"], len(workers) + 1)[1:]
        period = conditions["scored_until"] - conditions["scored_from"]
        self._capacity += np.where(workers < UNSHARED_WORKERS, workers * period, 0.0)

    def summary(self) -> list[dict[str, Any]]:
        return [{"name": name, "busy_share": self._share(e)} for e, name in enumerate(self._names)]

    def _share(self, e: int) -> float | None:
        """An edge with a worker for everyone has none."""
        return min(1.0, float(self._busy[e] / self._capacity[e])) if self._capacity[e] else None
