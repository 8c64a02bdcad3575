"""Deadlines missed in front of MLServer's adaptive batching, behind edgepick and behind HAProxy.

It needs haproxy, installs MLServer under build/, and exits with 1 if a target is missed. Use a quiet machine.
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, at_most, table
from benchmarks.live.cases import RIVAL, arrivals, simulate, simulate_rival
from benchmarks.live.mlserver import installed, tasks_per_second
from benchmarks.live.runner import Count, choose, play, run_command
from benchmarks.live.script import Arrival, Record, Script, Tuning

SCENARIO = Path(__file__).with_name("batching.toml")
_DEMANDS = "40", "90", "150"  # percent of what the edges serve in full batches
_OURS = Tuning(max_batch_ms=10)
# MLServer closes a batch when its wait is over, even if no worker is free. HAProxy sends tasks as they come,
# so it needs long waits. These did best, each at some demand, in a model of the two.
_THEIRS = Tuning(150, 400), Tuning(500, 400, 1.5, "small"), Tuning(350, 400, 1, "small")
_MOST_MISSES = 0.8  # of HAProxy's
_WARM_UP_DEMAND, _DRAIN_SECONDS = 70, 3.0
_SEEDS_APART = 1000  # so that each demand has arrivals of its own
_NOTES = f"""\
Each MLServer has an edgepick-edge, which learns the increment, and devices use the SDK. Running is a sleep.
HAProxy's figures are the best of {len(_THEIRS)} tunings, for each demand and for misses and cost apart.
A task costs its delay, or twice its deadline if it misses. evaluate and {RIVAL}, an ideal central queue,
are simulated."""


class Run(NamedTuple):
    seed: int
    tuning: Tuning

    def __str__(self) -> str:
        return f"batching-seed{self.seed}"


def main(
    *,
    case: list[str] | None = None,
    seeds: Count = 2,
    seconds: Annotated[float, Parameter(validator=Number(gte=1))] = 24,
    warm_up_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 8,
    at_once: Count = 4,
    policy: str = "default",
    decision_log: Path | None = None,
) -> int:
    """Run batching.toml's fleet behind edgepick and behind HAProxy, on the same arrivals.

    Parameters
    ----------
    case
        40, 90 or 150: the demand, in percent of what the edges serve in full batches. Without it: all.
    seeds
        How many times to run each case.
    seconds
        How long each case lasts.
    warm_up_seconds
        How long a fleet has before its first case, to learn the running times.
    at_once
        How many fleets run at the same time. Each seed has one of edgepick's, and three of HAProxy's.
    policy
        The policy to serve and to predict.
    decision_log
        A folder in which to keep each run's decision log.
    """
    starts = {
        int(name): number * (seconds + _DRAIN_SECONDS)
        for number, name in enumerate(choose("case", case, _DEMANDS))
    }
    scripts = {}
    for seed in range(seeds):
        tasks = _tasks(_WARM_UP_DEMAND, seed, warm_up_seconds, -warm_up_seconds - _DRAIN_SECONDS)
        tasks += [task for demand, start in starts.items() for task in _tasks(demand, seed, seconds, start)]
        for tuning in _OURS, *_THEIRS:
            served = policy if tuning == _OURS else None
            scripts[Run(seed, tuning)] = Script(tables_at(100, seconds), tasks, served, mlserver=tuning)
    installed()  # before several fleets would each try
    records: dict[int, dict[Tuning, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for run, played in play(scripts, at_once, decision_log).items():
        for demand, start in starts.items():
            records[demand][run.tuning] += played.between(start, start + seconds)

    rows = []
    for demand in starts:
        tables, own_seeds = tables_at(demand, seconds), [_seed(demand, seed) for seed in range(seeds)]
        predicted = [met for seed in own_seeds for met in simulate(tables, policy, seed)]
        ideal = [met for seed in own_seeds for met in simulate_rival(tables, seed)]
        theirs = {tuning: records[demand][tuning] for tuning in _THEIRS}
        misses, cost = compare(records[demand][_OURS], theirs)
        rows.append([f"{demand}%", len(predicted), *misses, _missed(predicted), _missed(ideal)])
        rows.append(["", "", *cost, "", ""])
    print(f"Over {seeds} x {seconds:g} s.\n{_NOTES}\n")
    header = ["Demand", "Tasks", "Figure", "edgepick", "HAProxy", "Its tuning", "Target", "evaluate", RIVAL]
    print(text := table(header, rows))
    return int(MISSED in text)


def tables_at(demand: int, seconds: float) -> dict[str, Any]:
    tables = tomllib.loads(SCENARIO.read_text())
    kinds, devices = tables["tasks"], sum(group["count"] for group in tables["devices"])
    capacity = sum(tasks_per_second(edge, kinds) for edge in tables["edges"])
    scale = demand / 100 * capacity / (devices * sum(kind["rate_per_second"] for kind in kinds))
    for kind in kinds:
        kind["rate_per_second"] *= scale
    return tables | {"duration_seconds": seconds}


def compare(ours: list[Record], theirs: Mapping[Tuning, list[Record]]) -> Iterator[list[str]]:
    """The cells for misses, and then for cost."""
    best = min(theirs, key=lambda tuning: _misses(theirs[tuning]))
    figures = [_missed([record.met for record in records]) for records in (ours, theirs[best])]
    target = at_most(_misses(ours), round(_MOST_MISSES * _misses(theirs[best]), 1))
    yield ["missed", *figures, _describe(best), target]
    best = min(theirs, key=lambda tuning: _cost_ms(theirs[tuning]))
    figures = [f"{_cost_ms(records)} ms" for records in (ours, theirs[best])]
    yield ["mean cost", *figures, _describe(best), at_most(_cost_ms(ours), _cost_ms(theirs[best]), " ms")]


def _seed(demand: int, seed: int) -> int:
    return seed + _SEEDS_APART * demand


def _tasks(demand: int, seed: int, seconds: float, start: float) -> list[Arrival]:
    drawn = arrivals(tables_at(demand, seconds), _seed(demand, seed)) if seconds else []
    return [task._replace(seconds=start + task.seconds) for task in drawn]


def _misses(records: list[Record]) -> int:
    return sum(not record.met for record in records)


def _missed(met: list[bool]) -> str:
    return f"{met.count(False)} ({met.count(False) / len(met):.1%})"


def _cost_ms(records: list[Record]) -> int:
    return round(1e3 * fmean(record.cost for record in records))


def _describe(tuning: Tuning) -> str:
    first = f", {tuning.first_kind} first" if tuning.first_kind else ""
    return f"wait {tuning.max_batch_ms:g} ms, maxconn x{tuning.maxconn_batches:g}{first}"


if __name__ == "__main__":
    run_command(main, __doc__)
