"""Runs a small real fleet on loopback under several policies, and prints what it measured."""

import json
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean
from time import time

import cyclopts
from command_line import edgepick, serving
from devices import Record, run_devices
from edge import run_edge
from plan import DEADLINE_SECONDS, DEVICE_GROUPS, EDGES, SCENARIO, arrivals

CONNECT_SECONDS = 0.5  # for every device to hear when to start
EXIT_SECONDS = 3  # for a child to send its last report and end
MISS_COST_SECONDS = 2 * DEADLINE_SECONDS  # as in the simulator


def main(
    *,
    policy: list[str] | None = None,
    seconds: float = 10,
    warm_up_seconds: float = 3,
    seed: int = 0,
    calibrate: Path | None = None,
) -> None:
    """Run a server, edge workers and devices on loopback, with the same tasks under each policy.

    Parameters
    ----------
    policy
        A policy file, a rule's name or default. Repeat it for several. Without it: default, local and the
        rule that does best on fleet.toml in the simulator.
    seconds
        How long to measure each policy for.
    warm_up_seconds
        How long tasks run before that, while the site learns.
    seed
        Of the tasks' arrival times.
    calibrate
        A new folder, to get the first policy's decision log and the scenario calibrated from it.
    """
    if calibrate and calibrate.exists():
        sys.exit(f"error: {calibrate} exists already, and an old log would be mixed with the new one")
    policies = policy or list(dict.fromkeys(["default", "local", best_rule()]))
    print(f"{'policy':<12} tasks  mean delay  missed  mean cost  offloaded  fell back", flush=True)
    runs: list[list[Record]] = []
    for name in policies:
        options = [f"--decision-log={calibrate}"] if calibrate and not runs else []
        runs.append(run_fleet(name, options, warm_up_seconds + seconds, seed))
        print(row(name, [task for task in runs[-1] if task.arrival_seconds >= warm_up_seconds]), flush=True)
    if calibrate:
        compare_with_calibrated(calibrate, policies[0], runs[0])


def best_rule() -> str:
    from edgepick_simulator import RULES  # slow to import, and each child process imports this file

    options = [f"--policy={rule}" for rule in RULES]
    results = json.loads(edgepick("evaluate", SCENARIO, "--json", *options))["results"]
    best: str = min(results, key=lambda result: result["mean_cost_seconds"])["policy"]
    print(f"Of {len(RULES)} rules, {best} has the lowest cost on {SCENARIO.name} in the simulator.\n")
    return best


def run_fleet(policy: str, server_options: list[str], seconds: float, seed: int) -> list[Record]:
    with serving(policy, *server_options) as target, ExitStack() as children:
        edges = [children.enter_context(child(run_edge, target, edge)) for edge in EDGES]
        groups = []
        for group in DEVICE_GROUPS:
            schedules = {device: arrivals(device, seconds, seed) for device in group}
            groups.append(children.enter_context(child(run_devices, target, schedules)))
        for pipe in edges + groups:
            pipe.recv()
        start = time() + CONNECT_SECONDS
        for pipe in groups:
            pipe.send(start)
        return [record for pipe in groups for record in pipe.recv()]


@contextmanager
def child(function: Callable[..., None], *arguments: object) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
    ours, theirs = context.Pipe()
    process = context.Process(target=function, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        ours.close()
        process.join(EXIT_SECONDS)
        process.kill()


def mean_delay(records: list[Record]) -> float:
    """Of the tasks that were in time, as in the simulator."""
    return fmean([task.delay_seconds for task in records if task.delay_seconds is not None] or [float("nan")])


def row(policy: str, records: list[Record]) -> str:
    if not records:
        return f"{policy:<12} {0:5}"
    missed = fmean(task.delay_seconds is None for task in records)
    cost = fmean(task.delay_seconds or MISS_COST_SECONDS for task in records)
    offloaded, fell_back = (
        fmean(task.offloaded for task in records),
        fmean(task.fell_back for task in records),
    )
    return (
        f"{policy:<12} {len(records):5} {1e3 * mean_delay(records):8.0f} ms {missed:7.1%} "
        f"{1e3 * cost:7.0f} ms {offloaded:10.1%} {fell_back:10.1%}"
    )


def compare_with_calibrated(folder: Path, policy: str, records: list[Record]) -> None:
    scenario = folder / "site.toml"
    edgepick("calibrate", folder, "--out", scenario)
    (result,) = json.loads(edgepick("evaluate", scenario, "--json", f"--policy={policy}"))["results"]
    predicted, measured = result["mean_delay_seconds"], mean_delay(records)
    print(
        f"\nMean delay of {policy}, warm-up included: measured {1e3 * measured:.0f} ms, "
        f"predicted {1e3 * predicted:.0f} ms ({predicted / measured - 1:+.0%}) by {scenario}"
    )


if __name__ == "__main__":
    cyclopts.run(main)
