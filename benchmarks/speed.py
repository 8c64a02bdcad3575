"""The speed of the simulator and the size of the server, beside their targets. `make bench` runs it."""

import sys
from statistics import median
from time import process_time

import psutil

from edgepick_cli.local_server import child_server
from edgepick_cli.replay.replayer import Replayer
from edgepick_policy.policy import load_policy
from edgepick_simulator.episode import draw_episode
from edgepick_simulator.evaluation import evaluate, in_process
from edgepick_simulator.scenario import load_scenario

RUNS = 5


def tasks_per_cpu_second(policy: str, episodes: int) -> float:
    """Drawing, playing and scoring episodes of `standard`."""
    scenario, players = load_scenario("standard"), {policy: in_process(load_policy(policy))}

    def run(seed: int) -> float:
        started = process_time()
        scores = evaluate((draw_episode(scenario, seed, index) for index in range(episodes)), players)
        return sum(scores[policy].tasks) / (process_time() - started)

    run(0)  # loads the compiled code
    return median(run(seed) for seed in range(1, RUNS + 1))


def served(episodes: int = 10) -> tuple[float, float]:
    """The server's resident megabytes after a replay of `crowded`, and the median query's milliseconds."""
    with child_server("default") as server, Replayer(server.target) as replayer:
        for index in range(episodes):
            replayer.play(draw_episode(load_scenario("crowded"), 0, index))
        return psutil.Process(server.process.pid).memory_info().rss / 1e6, median(
            replayer.latencies_seconds
        ) * 1e3


def main() -> None:
    megabytes, milliseconds = served()
    at_least = {
        f"tasks a CPU-second under {rule}": (tasks_per_cpu_second(rule, 100), 500_000)
        for rule in ("greedy", "booking")
    }
    at_least["tasks a CPU-second under default"] = tasks_per_cpu_second("default", 30), 100_000
    at_most = {"server memory, MB": (megabytes, 300), "median query over a stream, ms": (milliseconds, 1)}
    missed = False
    for name, (figure, target) in (at_least | at_most).items():
        met = figure >= target if name in at_least else figure <= target
        missed |= not met
        print(f"{name:36} {figure:14,.2f}   target {target:9,}   {'met' if met else 'MISSED'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
