"""Sets each policy's cost against the best baseline's, episode by episode."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edgepick_simulator.scoring.evaluation import BASELINES, BOUND, paired_margin

Result = dict[str, Any]


class Gap(NamedTuple):
    """How far a cost lies above the best baseline's, as a share of that."""

    share: float
    margin: float | None  # half the paired 95% interval; None with one episode

    @property
    def verdict(self) -> str:
        if self.margin is None or abs(self.share) <= self.margin:
            return "unclear"
        return "better" if self.share < 0 else "worse"


def best_baseline(results: Sequence[Result]) -> Result:
    """The cheapest baseline, or else the first policy."""
    baselines = [result for result in results if result["policy"] in BASELINES]
    first = next((result for result in results if result["policy"] != BOUND), results[0])
    return min(baselines, key=lambda result: result["mean_cost_seconds"], default=first)


def gaps(results: Sequence[Result]) -> dict[str, Gap]:
    """By policy, for all but the best baseline."""
    base = best_baseline(results)
    cost, found = base["mean_cost_seconds"], {}
    for result in results:
        if result is not base and cost > 0:
            paired = result["episode_weights"] == base["episode_weights"]
            margin = paired_margin(result, base) if paired else None
            found[result["policy"]] = Gap(result["mean_cost_seconds"] / cost - 1, margin and margin / cost)
    return found


def leaders(results: Sequence[Result]) -> set[str]:
    """Those that a reader looks at first: the best baseline, and whatever is not a baseline."""
    return {result["policy"] for result in results} - set(BASELINES) | {best_baseline(results)["policy"]}
