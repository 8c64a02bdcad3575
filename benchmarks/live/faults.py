"""A live fleet whose edges break, whose service dies, and which edges and devices join, beside HAProxy.

It needs haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, table
from benchmarks.live.fault_cases import (
    FIRST_SECONDS,
    BrokenEdge,
    FaultCase,
    NewDevices,
    NewEdge,
    NoHints,
    Outage,
    Runs,
)
from benchmarks.live.runner import Count, choose, play, run_command
from benchmarks.live.script import Action

_FAULTS: tuple[Action, ...] = ("hang-inside", "hang-before", "error", "kill")
_EDGES = ("fast", "middling", "slow")
_NOTES = """\
Edges break at 60% demand, and the service at 90%. `fast` is 60% of the capacity, and `middling` 30%.
A task counts where it arrives. Its cost is its delay, or twice its deadline for a miss.
The SDK takes one running time for all edges, so "true hints" are true local times and links, and a long
warm-up. A new device has no hints, and is made as its first task arrives. Later tasks are of the same kinds
and models, and also found their devices idle."""


class Run(NamedTuple):
    case: str
    seed: int
    script: str

    def __str__(self) -> str:
        return f"{self.case}-{self.script}-seed{self.seed}"


def main(
    *,
    case: list[str] | None = None,
    edge: list[str] | None = None,
    seeds: Count = 2,
    seconds: Annotated[float, Parameter(validator=Number(gt=FIRST_SECONDS))] = 16,
    at_once: Count = 13,  # the long cases then share one turn
    policy: str = "default",
    decision_log: Path | None = None,
) -> int:
    """Run overload.toml's fleet through faults, behind edgepick and behind HAProxy, on the same arrivals.

    Parameters
    ----------
    case
        hang-inside, hang-before, error, kill, slow, outage, new-edge, no-hints or new-device.
        Repeat it for several. Without it: all.
    edge
        The edge that suffers the first four. Repeat it for several. Without it: fast and middling.
    seeds
        How many times to run each case.
    seconds
        How long a fault lasts. Warm-ups and the other cases grow with it.
    at_once
        How many fleets run at the same time. They mostly sleep.
    policy
        The policy to serve.
    decision_log
        A folder in which to keep each run's decision log.
    """
    known = _cases(seconds, choose("edge", edge or ["fast", "middling"], _EDGES))
    cases = {name: one for group in choose("case", case, known) for name, one in known[group].items()}
    scripts = {
        Run(name, seed, role): script
        for name, one in cases.items()
        for seed in range(seeds)
        for role, script in one.scripts(policy, seed).items()
    }
    played = play(scripts, at_once, decision_log)
    runs: dict[str, Runs] = {name: {} for name in cases}
    for run in scripts:
        runs[run.case].setdefault(run.script, []).append(played[run])
    rows = [[name, *row] for name, one in cases.items() for row in one.rows(runs[name])]
    print(f"Faults of {seconds:g} s, with {seeds} seeds.\n{_NOTES}\n")
    print(text := table(["Case", "Figure", "edgepick", "Beside", "Target"], rows))
    return int(MISSED in text)


def _cases(seconds: float, edges: list[str]) -> dict[str, dict[str, FaultCase]]:
    """By the name that chooses them, and then by the name in the table."""
    return {
        **{
            fault: {f"{fault}-{edge}": BrokenEdge(seconds, fault, edge) for edge in edges}
            for fault in _FAULTS
        },
        "slow": {"slow-fast": BrokenEdge(seconds, "slow", "fast")},
        "outage": {"outage": Outage(seconds)},
        "new-edge": {"new-edge": NewEdge(seconds)},
        "no-hints": {f"no-hints-{demand}": NoHints(seconds, demand) for demand in (60, 90)},
        "new-device": {"new-device": NewDevices(seconds)},
    }


if __name__ == "__main__":
    run_command(main, __doc__)
