"""How much CPU time training from scratch on `standard` takes to beat every rule, and to match `default`."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from time import process_time
from typing import NamedTuple

from benchmarks.harness.tables import at_most, table
from benchmarks.quality.baselines import matches
from edgepick_policy.policy import learned_policy, load_policy
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_training.settings import FLEET
from edgepick_training.trainer import Syllabus, train

SEEDS = range(1, 6)
EPISODES = 50
TARGET_SECONDS, PEER_SECONDS = 30, 2112
NEAR = 1.002  # times the cost of `default`


class Checkpoint(NamedTuple):
    seconds: float
    round: float
    cost_ratio: float
    beats_rules: bool  # by more than the paired 95% interval
    is_near_default: bool


NEVER = Checkpoint(float("inf"), float("inf"), float("inf"), False, False)


def checkpoints(seed: int) -> Iterator[Checkpoint]:
    """Each new best, on unseen episodes. The clock stops for that, but not for the trainer's validation."""
    scenario, tested = load_scenario("standard"), None
    spent, resumed = 0.0, process_time()
    for progress in train(Syllabus.of([scenario]), replace(FLEET, seed=seed)):
        if progress.best is tested:
            continue
        spent, tested = spent + process_time() - resumed, progress.best
        match, default = matches(scenario, EPISODES, [learned_policy(tested, ""), load_policy("default")])
        gain = match.rule.mean_cost_seconds - match.policy.mean_cost_seconds
        beats_rules = gain > match.policy.cost_margin(match.rule)
        is_near = match.cost_ratio <= NEAR * default.cost_ratio
        yield Checkpoint(spent, progress.round, match.cost_ratio, beats_rules, is_near)
        if beats_rules and is_near:
            return
        resumed = process_time()


def figures() -> str:
    list(checkpoints(0))  # start-up: torch's first use, and loading the compiled code
    runs = [list(checkpoints(seed)) for seed in SEEDS]

    def row(name: str, goal: str) -> list[str]:
        firsts = (next((each for each in run if getattr(each, goal)), NEVER) for run in runs)
        seconds, rounds, ratios, *_ = zip(*firsts, strict=True)
        return [
            f"edgepick, until it {name}",
            f"{median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
            at_most(median(seconds), TARGET_SECONDS) if goal == "beats_rules" else "",
            str(median(rounds)),
            f"{median(ratios):.3f}",
        ]

    rows = [
        row("beats every rule", "beats_rules"),
        row(f"is within {NEAR - 1:.1%} of `default`", "is_near_default"),
        ["Tang and Wong's code, 611 episodes (quoted)", f"{PEER_SECONDS:,}", "", "", "over 1.11"],
    ]
    header = ["Training from scratch on `standard`", "CPU-seconds", "Target", "Rounds", "Cost / best rule's"]
    return table(header, rows)


if __name__ == "__main__":
    print(figures())
