"""Deadlines met on a live fleet as demand passes capacity, beside HAProxy and the simulator's predictions.

`make bench-live` runs it. It needs haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

import shutil
import signal
import sys
from contextlib import ExitStack
from statistics import fmean, median
from typing import Annotated, NamedTuple

from cyclopts import App, Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED
from benchmarks.live.cases import CASES, RIVAL, Case, arrivals, simulate, simulate_haproxy
from benchmarks.live.fleet import Arrival, Record, fleet
from benchmarks.live.shares import HAPROXY, LIVE, PREDICTED, Shares, shares_table

_WARM_UP = Case(90)  # busy enough for every edge to be tried
_DRAIN_SECONDS = 3.0  # after the warm-up, as the simulator's queues start empty
_WARM_UP_SEEDS = 1_000_000  # added to a seed


class Run(NamedTuple):
    case: Case
    seed: int
    policy: str | None  # None: HAProxy


def main(
    *,
    case: list[str] | None = None,
    seeds: Annotated[int, Parameter(validator=Number(gte=1))] = 3,
    seconds: Annotated[float, Parameter(validator=Number(gte=1))] = 40,
    warm_up_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 20,
    at_once: Annotated[int, Parameter(validator=Number(gte=1))] = 4,
    policy: str = "default",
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
        How long the devices have before that, to learn the edges' running times.
    at_once
        How many fleets run at the same time. They mostly sleep.
    policy
        The policy to serve and to predict.
    """
    if unknown := set(case or []) - CASES.keys():
        sys.exit(f"error: no case {min(unknown)!r}: choose from {', '.join(CASES)}")
    if not shutil.which("haproxy"):
        sys.exit("error: haproxy is not on PATH")
    cases = {name: CASES[name] for name in case or CASES}
    pairs = [_pair(one, seed, policy) for one in cases.values() for seed in range(seeds)]
    runs = list(dict.fromkeys(run for pair in pairs for run in pair))
    records: dict[Run, list[Record]] = {}
    for done in range(0, len(runs), at_once):
        print(f"{done} of {len(runs)} runs done", file=sys.stderr)
        records |= _play(runs[done : done + at_once], seconds, warm_up_seconds)

    rows = []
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


def _play(runs: list[Run], seconds: float, warm_up_seconds: float) -> dict[Run, list[Record]]:
    """None starts until all are ready, as starting a process takes the CPU from those being measured."""
    with ExitStack() as stack:
        fleets = {}
        for run in runs:
            tables = run.case.tables(seconds)
            warm_up = _warm_up(warm_up_seconds, run.seed) if run.policy and warm_up_seconds else []
            fleets[run] = stack.enter_context(fleet(tables, warm_up + arrivals(tables, run.seed), run.policy))
        for ready in fleets.values():
            ready.start()
        return {run: running.records() for run, running in fleets.items()}


def _warm_up(seconds: float, seed: int) -> list[Arrival]:
    tasks = arrivals(_WARM_UP.tables(seconds), seed + _WARM_UP_SEEDS)
    return [task._replace(seconds=task.seconds - seconds - _DRAIN_SECONDS) for task in tasks]


def _score(shares: Shares, ours: Run, theirs: Run, records: dict[Run, list[Record]], seconds: float) -> None:
    assert ours.policy
    tables = ours.case.tables(seconds, _round_trip_ms(records[ours]))
    tasks = arrivals(tables, ours.seed)
    shares.add(LIVE, tasks, [record.met for record in records[ours]])
    shares.add(HAPROXY, tasks, [record.met for record in records[theirs]])
    shares.add(PREDICTED, tasks, simulate(tables, ours.policy, ours.seed))
    shares.add(RIVAL, tasks, simulate_haproxy(theirs.case, seconds, theirs.seed))


def _round_trip_ms(records: list[Record]) -> float:
    return 1e3 * median([record.asked_seconds for record in records if record.asked_seconds] or [0.0])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which ends each child
    App(default_command=main, help=__doc__)()
