"""How many tasks of `standard` are drawn, played and scored in a CPU-second."""

from statistics import median
from time import process_time

from benchmarks.harness.tables import at_least, table
from edgepick_policy.policy import load_policy
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import evaluate, in_process
from edgepick_simulator.workload.episode import draw_episode

RUNS = 5
PEER_RATE = 3700
TARGETS = {"greedy": 2_000_000, "booking": 2_000_000, "default": 400_000}


def tasks_per_cpu_second(policy: str, episodes: int = 100) -> float:
    scenario, runners = load_scenario("standard"), {policy: in_process(load_policy(policy))}

    def run(seed: int) -> float:
        started = process_time()
        scores = evaluate((draw_episode(scenario, seed, index) for index in range(episodes)), runners)
        return sum(scores[policy].tasks) / (process_time() - started)

    run(0)  # loads the compiled code
    return median(run(seed) for seed in range(1, RUNS + 1))


def figures() -> str:
    rates = {policy: tasks_per_cpu_second(policy) for policy in TARGETS}
    rows = [
        [f"edgepick, `{policy}`", f"{rate:,.0f}", f"{rate / PEER_RATE:,.0f}", at_least(rate, TARGETS[policy])]
        for policy, rate in rates.items()
    ]
    rows.append(["Tang and Wong's code (quoted, and not run here)", f"{PEER_RATE:,}", "1", ""])
    return table(["Simulating `standard`", "Tasks a CPU-second", "× peer", "Target"], rows)


if __name__ == "__main__":
    print(figures())
