"""Deadlines missed by plain HTTP clients and servers, behind edgepick's two proxies and behind HAProxy.

It needs haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, at_most, table
from benchmarks.live.cases import Case, arrivals, warm_up
from benchmarks.live.runner import Count, choose, play, run_command
from benchmarks.live.script import Action, Event, Script

_NOTES = """\
Each device calls its own edgepick-proxy, and each model server has an edgepick-edge. Neither uses the SDK.
Uploads are left out on both sides: requests have no body, and loopback takes no time. Running is a sleep.
Edges break at 60% demand. A kill ends the model server, and its edgepick-edge too.
A fleet plays several cases in turn, so it keeps what it has learned. A task counts where it arrives."""
_DRAIN_SECONDS = 3.0  # after a load
_MEND_SECONDS = 10.0  # of tasks that are not counted. HAProxy takes 6 s to give an edge its full share again.
_SEEDS_APART = 1000  # so that each case has arrivals of its own

Seconds = Annotated[float, Parameter(validator=Number(gte=1))]


class Stage(NamedTuple):
    demand: int
    fault: Action | None = None
    edge: str = "middling"

    def __str__(self) -> str:
        return f"{self.fault}-{self.edge}" if self.fault else str(self.demand)


# A fleet takes long to start, so each plays several cases. HAProxy is tuned apart for loads and for faults.
_FLEETS = (
    [Stage(demand) for demand in (60, 90, 130, 175)],
    [Stage(60, "hang-inside"), Stage(60, "slow", "fast"), Stage(60, "error"), Stage(60, "kill")],
    [Stage(60, "hang-before"), Stage(60, "kill", "fast"), Stage(60, "slow")],
)
_STAGES = {str(stage): stage for stages in _FLEETS for stage in stages}


class Run(NamedTuple):
    seed: int
    fleet: int
    policy: str | None  # None: HAProxy

    def __str__(self) -> str:
        return f"fleet{self.fleet}-seed{self.seed}"


def main(
    *,
    case: list[str] | None = None,
    seeds: Count = 2,
    seconds: Seconds = 24,
    fault_seconds: Seconds = 16,
    warm_up_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 10,
    at_once: Count = 6,
    policy: str = "default",
    decision_log: Path | None = None,
) -> int:
    """Run overload.toml's fleet behind the two proxies and behind HAProxy, on the same arrivals.

    Parameters
    ----------
    case
        60, 90, 130, 175, slow-fast, kill-fast, or one of hang-inside, hang-before, error, kill and slow
        followed by -middling. Repeat it for several. Without it: all.
    seeds
        How many times to run each case.
    seconds
        How long each load lasts.
    fault_seconds
        How long each fault lasts.
    warm_up_seconds
        How long a fleet has before its first case, to learn the running times.
    at_once
        How many fleets run at the same time. Every second one is edgepick's, and takes about 1.5 GB.
    policy
        The policy to serve.
    decision_log
        A folder in which to keep each run's decision log.
    """
    chosen = [_STAGES[name] for name in choose("case", case, _STAGES)]
    scripts: dict[Run, Script] = {}
    spans: dict[Run, dict[Stage, tuple[float, float]]] = {}
    for seed in range(seeds):
        for fleet, every in enumerate(_FLEETS):
            if stages := {one: fault_seconds if one.fault else seconds for one in every if one in chosen}:
                script, when = in_turn(stages, warm_up_seconds, seed)
                for run in Run(seed, fleet, policy), Run(seed, fleet, None):
                    scripts[run], spans[run] = script._replace(policy=run.policy), when

    met: dict[tuple[Stage, str | None], list[bool]] = defaultdict(list)
    for run, played in play(scripts, at_once, decision_log).items():
        for stage, span in spans[run].items():
            met[stage, run.policy] += [record.met for record in played.between(*span)]
    print(f"Deadlines missed, over {seeds} x {seconds:g} s of a load or {fault_seconds:g} s of a fault.")
    print(f"{_NOTES}\n")
    rows = (list(stage_row(stage, met[stage, policy], met[stage, None])) for stage in chosen)
    print(text := table(["Case", "Tasks", "edgepick", "HAProxy", "Target"], rows))
    return int(MISSED in text)


def in_turn(
    stages: dict[Stage, float], warm_up_seconds: float, seed: int
) -> tuple[Script, dict[Stage, tuple[float, float]]]:
    """One script for stages of those lengths, and when each starts and ends."""
    tasks, events, spans, start = warm_up(warm_up_seconds, seed), [], {}, 0.0
    for number, (stage, seconds) in enumerate(stages.items(), 1):
        end = start + seconds
        spans[stage] = start, end
        if stage.fault:
            mend: Action = "start" if stage.fault == "kill" else "mend"
            events += Event(start, stage.fault, stage.edge), Event(end, mend, stage.edge)
        mending = _MEND_SECONDS if stage.fault and number < len(stages) else 0
        own_seed = seed + _SEEDS_APART * list(_STAGES.values()).index(stage)
        drawn = arrivals(Case(stage.demand).tables(seconds + mending), own_seed)
        tasks += [task._replace(seconds=start + task.seconds) for task in drawn]
        start = end + (mending or _DRAIN_SECONDS)
    tables = Case(60).tables(start)
    for group in tables["devices"]:
        group["uplink_mbps"] = inf  # a device cannot sleep for an upload that its proxy makes
    return Script(tables, tasks, None, tuple(events), proxied=True), spans


def stage_row(stage: Stage, ours: list[bool], theirs: list[bool]) -> Iterator[object]:
    yield from (stage, len(ours))
    yield from (f"{met.count(False)} ({met.count(False) / len(met):.1%})" for met in (ours, theirs))
    is_overload = stage.demand > 100
    most = theirs.count(False) / (2 if is_overload else 1)
    yield at_most(ours.count(False), most, " (half of HAProxy's)" if is_overload else " (HAProxy's)")


if __name__ == "__main__":
    run_command(main, __doc__)
