"""Deadlines met on a live fleet as demand passes capacity, beside HAProxy and the simulator's predictions.

`make bench-live` runs it. It needs haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

from pathlib import Path
from statistics import fmean, median
from typing import Annotated, NamedTuple

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED
from benchmarks.live.cases import CASES, RIVAL, Case, arrivals, simulate, simulate_rival, warm_up
from benchmarks.live.runner import Count, choose, play, run_command
from benchmarks.live.script import Record, Script
from benchmarks.live.shares import HAPROXY, LIVE, PREDICTED, Shares, shares_table


class Run(NamedTuple):
    case: Case
    seed: int
    policy: str | None  # None: HAProxy

    def __str__(self) -> str:
        return f"{self.case.demand}-{self.case.sharing}-importance{self.case.importance:g}-seed{self.seed}"

    def script(self, seconds: float, warm_up_seconds: float) -> Script:
        tables = self.case.tables(seconds)
        early = warm_up(warm_up_seconds, self.seed) if self.policy else []
        return Script(tables, early + arrivals(tables, self.seed), self.policy)


def main(
    *,
    case: list[str] | None = None,
    seeds: Count = 3,
    seconds: Annotated[float, Parameter(validator=Number(gte=1))] = 40,
    warm_up_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 5,
    at_once: Count = 4,
    policy: str = "default",
    decision_log: Path | None = None,
) -> int:
    """Run overload.toml's fleet behind edgepick and behind HAProxy, on the same arrivals.

    Parameters
    ----------
    case
        60, 90, 130, 175, 130-fifo, 175-fifo or 175-important. Repeat it for several. Without it: all.
    seeds
        How many times to run each case.
    seconds
        How long tasks arrive for.
    warm_up_seconds
        How long the site has before that, to learn the edges' running times.
    at_once
        How many fleets run at the same time. They mostly sleep.
    policy
        The policy to serve and to predict.
    decision_log
        A folder in which to keep each run's decision log.
    """
    cases = {name: CASES[name] for name in choose("case", case, CASES)}
    pairs = [_pair(one, seed, policy) for one in cases.values() for seed in range(seeds)]
    runs = {run: run.script(seconds, warm_up_seconds) for pair in pairs for run in pair}
    records = {run: played.records for run, played in play(runs, at_once, decision_log).items()}

    rows: list[list[object]] = []
    for name, one in cases.items():
        shares = Shares()
        for seed in range(seeds):
            _score(shares, *_pair(one, seed, policy), records, seconds)
        rows += shares.rows(name, one)
    ours = [record for run in runs if run.policy for record in records[run]]
    print(f"Percent of deadlines met, over {seeds} x {seconds:g} s. {PREDICTED} and {RIVAL} are simulated.")
    print(f"HAProxy has one queue time-out throughout, and {RIVAL} takes the best of several for each run.\n")
    print(text := shares_table(rows))
    print(
        f"\nThe median query took {_round_trip_ms(ours):.2f} ms, "
        f"and the fallback placed {fmean(record.fell_back for record in ours):.2%} of tasks."
    )
    return int(MISSED in text)


def _pair(case: Case, seed: int, policy: str) -> tuple[Run, Run]:
    """HAProxy holds the queue itself, so one run of it does for both sorts of edge."""
    return Run(case, seed, policy), Run(case._replace(sharing="fifo"), seed, None)


def _score(shares: Shares, ours: Run, theirs: Run, records: dict[Run, list[Record]], seconds: float) -> None:
    assert ours.policy
    tables = ours.case.tables(seconds, _round_trip_ms(records[ours]))
    tasks = arrivals(tables, ours.seed)
    shares.add(LIVE, tasks, [record.met for record in records[ours]])
    shares.add(HAPROXY, tasks, [record.met for record in records[theirs]])
    shares.add(PREDICTED, tasks, simulate(tables, ours.policy, ours.seed))
    shares.add(RIVAL, tasks, simulate_rival(theirs.case.tables(seconds), theirs.seed))


def _round_trip_ms(records: list[Record]) -> float:
    return 1e3 * median([record.asked_seconds for record in records if record.asked_seconds] or [0.0])


if __name__ == "__main__":
    run_command(main, __doc__)
