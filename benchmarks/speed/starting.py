"""Seconds by the clock until a command has finished, or the server is ready, once the code is compiled."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from time import perf_counter

from benchmarks.harness import servers
from benchmarks.harness.tables import at_most, table

RUNS = 5


def until_done(*arguments: str) -> float:
    began_at = perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return perf_counter() - began_at


def until_ready() -> float:
    began_at = perf_counter()
    with servers.edgepick():
        return perf_counter() - began_at


def row(name: str, time: Callable[[], float], target: float | None = None) -> list[str]:
    time()  # compiles, and fills the disk's cache
    seconds = median(time() for _ in range(RUNS))
    return [name, f"{seconds:.2f}", at_most(seconds, target, " s") if target else ""]


def figures() -> str:
    edgepick = partial(until_done, "-m", "edgepick_cli")
    rows = [
        row("`python -c pass` (the floor)", partial(until_done, "-c", "pass")),
        row("`edgepick --help`", partial(edgepick, "--help"), 0.3),
        row("`edgepick evaluate paper`", partial(edgepick, "evaluate", "paper"), 2),
        row("`edgepick serve`, until ready", until_ready, 2),
    ]
    return table(["Command", "Seconds", "Target"], rows)


if __name__ == "__main__":
    print(figures())
