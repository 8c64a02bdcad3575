"""The numbers behind each figure: means over the seeds, and differences that are paired by seed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.scoring.evaluation import BOUND
from edgepick_simulator.scoring.scores import student_95
from edgepick_training.paper.design import Point
from edgepick_training.paper.experiments import Findings, Trial
from edgepick_training.paper.runs import MEASURES, Result
from edgepick_training.settings import Settings

BEST_RULE = "best rule"
EPISODES_PER_BLOCK = 10  # a curve of training rewards has the mean of each block

Learners = Mapping[str, Settings]  # by their names in a figure; the first is compared with all the others


class Row(NamedTuple):
    """A margin is half a 95% confidence interval."""

    at: float | str
    measure: str
    policy: str
    rule: str  # which one the best rule is
    mean: float
    margin: float
    difference: float  # this policy less the first, seed by seed
    difference_margin: float


def interval(values: Sequence[float]) -> tuple[float, float]:
    return fmean(values), student_95(len(values) - 1) * stdev(values) / len(values) ** 0.5


def compare(
    at: float | str, measure: str, by_seed: Mapping[str, Sequence[float]], rule: str = ""
) -> Iterator[Row]:
    first = next(iter(by_seed.values()))
    for policy, values in by_seed.items():
        differences = [value - other for value, other in zip(values, first, strict=True)]
        named = rule if policy == BEST_RULE else ""
        yield Row(at, measure, policy, named, *interval(values), *interval(differences))


def _runs(findings: Findings, learners: Learners, point: Point) -> dict[str, list[Result]]:
    return {name: findings.learners[Trial(settings, point)] for name, settings in learners.items()}


def _baselines(findings: Findings, point: Point) -> tuple[str, dict[str, list[Result]]]:
    """The best rule's name, and the results of all that is shown beside the learners."""
    seeds = findings.baselines[point]
    rule = min(RULES, key=lambda name: fmean(seed[name]["mean_cost_seconds"] for seed in seeds))
    shown = {"local": "local", "edge": "edge", "default": "default", BEST_RULE: rule, BOUND: BOUND}
    return rule, {label: [seed[name] for seed in seeds] for label, name in shown.items()}


def _column(results: Mapping[str, list[Result]], measure: str) -> dict[str, list[float]]:
    """Leaves out a policy that lacks the measure, as the bound lacks drops."""
    column = {policy: [seed[measure] for seed in seeds] for policy, seeds in results.items()}
    return {policy: values for policy, values in column.items() if None not in values}


def _blocks(rewards: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    blocks = (rewards[i : i + EPISODES_PER_BLOCK] for i in range(0, len(rewards), EPISODES_PER_BLOCK))
    return [(block[-1][0], fmean(reward for _, reward in block)) for block in blocks]


def reward_rows(findings: Findings, learners: Learners) -> Iterator[Row]:
    """Figures 3 and 4. What does not learn has its reward on the evaluation episodes throughout."""
    runs = _runs(findings, learners, Point())
    rule, baselines = _baselines(findings, Point())
    level = _column(baselines, "reward")
    for measure, curves in {
        "training_reward": {name: [_blocks(run["exploring"]) for run in runs[name]] for name in runs},
        "evaluation_reward": {name: [run["checkpoints"] for run in runs[name]] for name in runs},
    }.items():
        shortest = min((curve for seeds in curves.values() for curve in seeds), key=len)
        for i, (episode, _) in enumerate(shortest):
            rewards = {name: [curve[i][1] for curve in seeds] for name, seeds in curves.items()}
            yield from compare(episode, measure, rewards | level, rule)


def score_rows(findings: Findings, learners: Learners, point: Point, at: float | str) -> Iterator[Row]:
    """One point of figure 5 or 6."""
    rule, baselines = _baselines(findings, point)
    results = _runs(findings, learners, point) | baselines
    for measure in MEASURES:
        yield from compare(at, measure, _column(results, measure), rule)
    costs = _column(results, "mean_cost_seconds")
    excess = {
        policy: [cost - bound for cost, bound in zip(values, costs[BOUND], strict=True)]
        for policy, values in costs.items()
    }
    yield from compare(at, "cost_above_bound_seconds", excess, rule)


def summary_rows(findings: Findings, learners: Learners, figure: str) -> Iterator[Row]:
    """Where a figure's learning curves led, and their mean heights, which tell how soon they rose."""
    yield from score_rows(findings, learners, Point(), figure)
    runs = _runs(findings, learners, Point())

    def heights(curve: str, first_share: float = 0.0) -> dict[str, list[float]]:
        def height(points: Sequence[tuple[int, float]]) -> float:
            return fmean(reward for episode, reward in points if episode > first_share * points[-1][0])

        return {name: [height(run[curve]) for run in seeds] for name, seeds in runs.items()}

    for name, curve in (("training_reward", "exploring"), ("evaluation_reward", "checkpoints")):
        yield from compare(figure, name, heights(curve))
        yield from compare(figure, f"{name}_last_quarter", heights(curve, 0.75))


def tuning_rows(findings: Findings) -> Iterable[Sequence[object]]:
    yield "algorithm", "gamma", "sigma", "epsilon", "validation_cost_seconds", "chosen"
    for settings, cost in findings.tuning.items():
        exploration = ("", settings.epsilon) if settings.algorithm == "dqn" else (settings.sigma, "")
        yield settings.algorithm, settings.gamma, *exploration, cost, settings in findings.tuned.values()
