"""Measures a policy on unseen fleets with batching, batteries, shared Wi-Fi and split models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.harness.tables import at_most, table
from benchmarks.quality.baselines import geometric_mean, with_interval
from benchmarks.quality.command import print_tables
from benchmarks.quality.feature_fleets import BATCH_DEMANDS, batch_demand
from benchmarks.quality.feature_runs import (
    SECONDS_PER_JOULE,
    FleetRun,
    Result,
    SplitRun,
    delay_on_curve,
    run_air,
    run_batching,
    run_energy,
    run_splits,
)
from benchmarks.quality.production import EXTRA_RIVAL, MISS_ALLOWANCE, PROXIES

FLEETS = 96  # in each family
LEVEL = 1.01  # a ratio up to this is no loss
RIVALS_ON = {"fifo": PROXIES, "deadline": (*PROXIES, "deadline-queue")}
BATCHING_TARGETS, AIR_TARGETS, SPLIT_TARGET = (0.8, 1.0), (0.5, None), 0.8


class Row(NamedTuple):
    name: str
    runs: Sequence[FleetRun]
    rivals: tuple[str, ...]
    targets: tuple[float | None, float | None] = (None, None)  # for misses and cost, over the best rival's


def _plays(run: FleetRun, rivals: Sequence[str]) -> list[Result]:
    return [play for name in rivals for play in run.rivals[name]]


def _over_best(ours: Result, others: Sequence[Result]) -> tuple[float, float]:
    """Misses over the fewest, and cost over the lowest, even if those come from different plays."""
    fewest, lowest = min(other.misses for other in others), min(other.cost for other in others)
    return (ours.misses + MISS_ALLOWANCE) / (fewest + MISS_ALLOWANCE), ours.cost / lowest


def _mean(values: Sequence[float]) -> str:
    return with_interval(values) if len(values) > 1 else f"{values[0]:.3f}"


def _with_extra_rival(row: Row) -> Iterator[Row]:
    yield row
    yield Row(f"{row.name}, with `{EXTRA_RIVAL}`", row.runs, (*row.rivals, EXTRA_RIVAL))


def ratio_table(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> list[str]:
        misses, costs = zip(
            *(_over_best(run.policy, _plays(run, row.rivals)) for run in row.runs), strict=True
        )
        fewest = [min(play.misses for play in _plays(run, row.rivals)) for run in row.runs]
        targets = row.targets if np.mean(fewest) > MISS_ALLOWANCE else (None, row.targets[1])  # none to save
        return [
            row.name,
            _mean(misses),
            _mean(costs),
            f"{max(costs):.2f}",
            f"{np.mean([run.policy.misses for run in row.runs]):.1%}",
            f"{np.mean(fewest):.1%}",
            f"{geometric_mean([_over_best(run.policy, run.rules)[1] for run in row.runs]):.3f}",
            f"{geometric_mean([run.policy.cost / run.bound for run in row.runs]):.2f}",
            *(
                at_most(geometric_mean(ratios), target) if target else ""
                for ratios, target in zip((misses, costs), targets, strict=True)
            ),
        ]

    headings = ["Fleets", "Misses", "Cost", "Worst cost", "Mean misses", "Best rival's", "Cost / best rule's"]
    return table([*headings, "Cost / bound", "Target for misses", "Target for cost"], map(cells, rows))


def batching_rows(sharing: str, runs: Sequence[FleetRun]) -> Iterator[Row]:
    whole = Row(
        f"{'FIFO' if sharing == 'fifo' else sharing} edges", runs, RIVALS_ON[sharing], BATCHING_TARGETS
    )
    yield from _with_extra_rival(whole)
    for demand in BATCH_DEMANDS:
        if some := [run for number, run in enumerate(runs) if batch_demand(number) == demand]:
            yield whole._replace(name=f"{whole.name} at {demand:.0%}", runs=some)


def energy_table(fleets: Sequence[Sequence[FleetRun]]) -> str:
    def relative(step: int, key: str) -> float:
        """The policy's figure over its own where energy is free."""
        return geometric_mean(
            [getattr(runs[step].policy, key) / getattr(runs[0].policy, key) for runs in fleets]
        )

    def row(step: int, rivals: tuple[str, ...]) -> list[object]:
        runs = [fleet[step] for fleet in fleets]
        heights = [run.policy.delay / delay_on_curve(_plays(run, rivals), run.policy.joules) for run in runs]
        above, is_target = sum(height > LEVEL for height in heights), rivals == PROXIES
        return [
            f"{SECONDS_PER_JOULE[step]:g}" + ("" if is_target else f", with `{EXTRA_RIVAL}`"),
            *(f"{relative(step, key):.2f}" for key in ("delay", "joules")),
            _mean([_over_best(run.policy, _plays(run, rivals))[1] for run in runs]),
            above,
            f"{max(heights):.2f}" if any(heights) else "",
            f"{geometric_mean([_over_best(run.policy, run.rules)[1] for run in runs]):.3f}",
            f"{geometric_mean([run.policy.cost / run.bound for run in runs]):.2f}",
            at_most(above, 0) if is_target else "",
        ]

    headings = ["Seconds a joule", "Delay", "Joules", "Cost", "Above the curve", "Highest"]
    rows = (
        row(step, rivals) for rivals in (PROXIES, (*PROXIES, EXTRA_RIVAL)) for step in range(len(fleets[0]))
    )
    return table([*headings, "Cost / best rule's", "Cost / bound", "Target"], rows)


def split_table(found: Sequence[SplitRun]) -> str:
    def row(key: str, name: str) -> list[object]:
        ratios = [one.run.policy.cost / getattr(one, key) for one in found]
        worse = sum(ratio > LEVEL for ratio in ratios)
        verdicts = [at_most(geometric_mean(ratios), SPLIT_TARGET), at_most(worse, 0)]
        return [
            name,
            _mean(ratios),
            worse,
            f"{max(ratios):.2f}",
            *(["", ""] if key == "one_cut" else verdicts),
        ]

    others = {
        "unsplit": "no splits",
        "fixed_cut": "the best fixed cut",
        "one_cut": "the best one cut, or none",
    }
    headings = [
        "The same policy with",
        "Cost",
        "Over 1% worse",
        "Worst",
        "Target for cost",
        "Target for losses",
    ]
    return table(headings, (row(*other) for other in others.items()))


def feature_tables(policy: str, fleets: int, map_over: Callable = map) -> dict[str, str]:
    """By their names in the results page's template."""

    def runs(run: Callable, *variant: object) -> list:
        return list(map_over(partial(run, policy, *variant), range(fleets)))

    batching = (row for sharing in RIVALS_ON for row in batching_rows(sharing, runs(run_batching, sharing)))
    air = (
        Row(name, runs(run_air, roaming), PROXIES, AIR_TARGETS)
        for name, roaming in (("shared air", False), ("shared air and roaming", True))
    )
    splits = runs(run_splits)
    return {
        "batching": ratio_table(batching),
        "energy": energy_table(runs(run_energy)),
        "air": ratio_table(row for family in air for row in _with_extra_rival(family)),
        "splits": ratio_table(_with_extra_rival(Row("splits", [one.run for one in splits], PROXIES))),
        "split_choices": split_table(splits),
    }


if __name__ == "__main__":
    print_tables("features", __doc__, feature_tables, FLEETS)
