"""Measures a policy against the rivals on unseen production fleets, and prints whether it meets its targets.

The rivals' and the bound's results are kept under build/production, so trying another policy is quick.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.harness.tables import at_most, table
from benchmarks.quality.baselines import geometric_mean, with_interval
from benchmarks.quality.command import print_tables
from benchmarks.quality.production_fleets import FAMILIES, FLEETS
from benchmarks.quality.production_runs import ASKING_MS, FleetRun, Result, best_of, run_fleet

MISS_ALLOWANCE = 0.005  # added to both miss rates before they are divided
MOST_LOSS = 0.1  # in cost, on any one fleet
MOST_GAP_POINTS = 5  # in the share in time, without may_drop
LISTED_LOSSES = 12
PROXIES = ("central-queue", "least-request", "peak-ewma")
EXTRA_RIVAL = "tuned-queue"  # stronger than the rivals that the targets are set against

Runs = Mapping[str, Sequence[FleetRun]]


class Target(NamedTuple):
    rivals: tuple[str, ...]
    misses: float
    cost: float


TARGETS = {
    "within capacity": Target(PROXIES, 0.5, 0.9),
    "overload": Target(PROXIES, 0.2, 0.65),
    "overload with importance": Target(PROXIES, 0.15, 0.5),
    "overload on deadline edges": Target((*PROXIES, "deadline-queue"), 0.5, 0.75),
}


def best_rival(run: FleetRun, rivals: Sequence[str]) -> Result:
    return best_of([run.rivals[name] for name in rivals])


def ratios(runs: Sequence[FleetRun], variant: str, rivals: Sequence[str]) -> tuple[list[float], list[float]]:
    """Each fleet's misses and its cost, over the best rival's."""
    pairs = [(getattr(run, variant), best_rival(run, rivals)) for run in runs]
    misses = [(ours.misses + MISS_ALLOWANCE) / (best.misses + MISS_ALLOWANCE) for ours, best in pairs]
    return misses, [ours.cost / best.cost for ours, best in pairs]


def _comparisons(runs: Runs) -> Iterator[tuple[str, Sequence[FleetRun], tuple[str, ...]]]:
    """Each family against its rivals, and again with the extra one among them."""
    for family, found in runs.items():
        yield family, found, TARGETS[family].rivals
        yield f"{family}, with `{EXTRA_RIVAL}`", found, (*TARGETS[family].rivals, EXTRA_RIVAL)


def rival_table(runs: Runs) -> str:
    def row(name: str, found: Sequence[FleetRun], rivals: Sequence[str]) -> list[str]:
        misses, cost = ratios(found, "policy", rivals)
        verdicts = ["", ""]
        if target := TARGETS.get(name):
            verdicts = [
                at_most(geometric_mean(misses), target.misses),
                at_most(geometric_mean(cost), target.cost),
            ]
        return [name, *map(with_interval, (misses, cost, *ratios(found, "asking", rivals))), *verdicts]

    asking = f"Misses at {ASKING_MS} ms", f"Cost at {ASKING_MS} ms"
    headings = ["Fleets", "Misses", "Cost", *asking, "Target for misses", "Target for cost"]
    return table(headings, (row(*comparison) for comparison in _comparisons(runs)))


def level_table(runs: Runs) -> str:
    def row(family: str, found: Sequence[FleetRun]) -> list[str]:
        best = [best_rival(run, TARGETS[family].rivals) for run in found]
        return [
            family,
            f"{np.mean([run.policy.misses for run in found]):.1%}",
            f"{np.mean([result.misses for result in best]):.1%}",
            with_interval([run.policy.cost / run.bound for run in found]),
            with_interval([result.cost / run.bound for result, run in zip(best, found, strict=True)]),
        ]

    headings = ["Fleets", "Mean misses", "Best rival's", "Cost / bound", "Best rival's"]
    return table(headings, (row(*family) for family in runs.items()))


def loss_table(runs: Runs) -> str:
    def row(name: str, found: Sequence[FleetRun], rivals: Sequence[str]) -> list[object]:
        free, asking = (np.array(ratios(found, variant, rivals)[1]) - 1 for variant in ("policy", "asking"))
        cells = [cell for loss in (free, asking) for cell in ((loss > MOST_LOSS).sum(), f"{loss.max():+.1%}")]
        return [name, *cells, at_most(cells[0], 0) if name in TARGETS else ""]

    over = f"Over {MOST_LOSS:.0%} worse"
    headings = ["Fleets", over, "Worst", f"{over} at {ASKING_MS} ms", f"Worst at {ASKING_MS} ms", "Target"]
    return table(headings, (row(*comparison) for comparison in _comparisons(runs)))


def worst_fleets(runs: Runs) -> str:
    lost = []
    for family, found in runs.items():
        for run in found:
            name = min(TARGETS[family].rivals, key=lambda name, run=run: run.rivals[name].cost)
            if (loss := run.policy.cost / run.rivals[name].cost - 1) > MOST_LOSS:
                misses = f"{run.policy.misses:.1%}", f"{run.rivals[name].misses:.1%}"
                lost.append((loss, [run.name, f"`{name}`", f"{loss:+.1%}", *misses]))
    rows = [row for _, row in sorted(lost, reverse=True)[:LISTED_LOSSES]]
    return table(["Worst fleets", "Best rival", "Cost", "Misses", "Rival's"], rows) if rows else ""


def may_drop_table(runs: Runs) -> str:
    def row(family: str, found: Sequence[FleetRun]) -> list[object]:
        with_it, without = 1 - np.array([(run.policy.misses, run.without_may_drop.misses) for run in found]).T
        gaps = 100 * (with_it - without)
        shares = f"{with_it.mean():.1%}", f"{without.mean():.1%}"
        verdict = at_most(gaps.mean(), MOST_GAP_POINTS, " points in the mean")
        return [family, *shares, (gaps > MOST_GAP_POINTS).sum(), f"{gaps.max():.1f} points", verdict]

    over = f"Over {MOST_GAP_POINTS} points lower"
    headings = ["Fleets", "In time with `may_drop`", "Without", over, "Largest gap", "Target"]
    return table(
        headings, (row(family, found) for family, found in runs.items() if found[0].without_may_drop)
    )


def learning_table(runs: Runs) -> str:
    variants = {"policy": "the policy", "forecast": "its forecast alone", "released": "0.1.0's policy file"}

    def row(family: str, variant: str) -> list[str]:
        found = runs[family]
        paired = [run.policy.cost / getattr(run, variant).cost for run in found]
        figures = map(with_interval, ratios(found, variant, TARGETS[family].rivals))
        return [family, variants[variant], *figures, "" if variant == "policy" else with_interval(paired)]

    headings = ["Fleets", "Decided by", "Misses", "Cost", "The policy's cost / this one's"]
    return table(headings, (row(family, variant) for family in runs for variant in variants))


def production_tables(policy: str, fleets: int, map_over: Callable = map) -> dict[str, str]:
    """By their names in the results page's template."""
    runs = {family: list(map_over(partial(run_fleet, policy, family), range(fleets))) for family in FAMILIES}
    return {
        "production_rivals": rival_table(runs),
        "production_levels": level_table(runs),
        "production_losses": f"{loss_table(runs)}\n\n{worst_fleets(runs)}".strip(),
        "production_may_drop": may_drop_table(runs),
        "production_learning": learning_table(runs),
    }


if __name__ == "__main__":
    print_tables("production", __doc__, production_tables, FLEETS)
