"""How much CPU time training from scratch on `standard` takes to beat every rule."""

from dataclasses import replace
from statistics import median
from time import process_time

from edgepick_policy.policy import learned_policy
from edgepick_simulator.scenario import load_scenario
from edgepick_training.settings import FLEET
from edgepick_training.trainer import Syllabus, train
from harness.tables import at_most, table
from yardsticks import matches

SEEDS = range(1, 6)
EPISODES = 50
TARGET_SECONDS, PEER_SECONDS = 30, 2112


def time_to_win(seed: int) -> tuple[float, int, float]:
    """CPU seconds and rounds until a checkpoint wins on unseen episodes, and its cost over the rule's.

    To win, it must be ahead of the best rule by more than the paired 95% interval. The clock stops for that
    test, but not for the trainer's own validation.
    """
    scenario, tested = load_scenario("standard"), None
    spent, resumed = 0.0, process_time()
    for progress in train(Syllabus.of([scenario]), replace(FLEET, seed=seed)):
        if progress.best is tested:
            continue
        spent, tested = spent + process_time() - resumed, progress.best
        (match,) = matches(scenario, EPISODES, [learned_policy(tested, "trained")])
        gain = match.rule.mean_cost_seconds - match.policy.mean_cost_seconds
        if gain > match.policy.cost_margin(match.rule):
            return spent, progress.round, match.cost_ratio
        resumed = process_time()
    return float("inf"), progress.round, match.cost_ratio


def figures() -> str:
    time_to_win(0)  # start-up: torch's first use, and loading the compiled code
    seconds, rounds, ratios = zip(*map(time_to_win, SEEDS), strict=True)
    ours = [
        f"edgepick, until it beats every rule; median of {len(SEEDS)} seeds",
        f"{median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
        at_most(median(seconds), TARGET_SECONDS),
        str(median(rounds)),
        f"{median(ratios):.3f}",
    ]
    peer = ["Tang and Wong's code, 611 episodes (quoted)", f"{PEER_SECONDS:,}", "", "", "over 1.11"]
    header = ["Training from scratch on `standard`", "CPU-seconds", "Target", "Rounds", "Cost / best rule's"]
    return table(header, [ours, peer])


if __name__ == "__main__":
    print(figures())
