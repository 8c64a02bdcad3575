"""Scores policies at every point of a grid, on the same episodes at each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_simulator.api import usual_episodes
from edgepick_simulator.engine.simulation import check_fit
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import BASELINES, BOUND, baselines_for, paired_margin, result_of
from edgepick_simulator.studies.store import Job
from edgepick_simulator.studies.trials import (
    compiled_policy,
    describe_point,
    play_trial,
    policy_source,
    scenario_source,
    trial,
)
from edgepick_simulator.workload.episode import draw_episode


def score_trial(job: Job) -> dict[str, Any]:
    return result_of(play_trial(job))


def sweep_jobs(
    name: str,
    changes: Mapping[str, Any],
    points: Iterable[dict[str, Any]],
    policies: Sequence[str] | None,
    episodes: int | None,
    seed: int,
) -> list[Job]:
    """A job for each point and, within it, each policy. Every point is loaded, so no mistake waits.

    Without `policies`, they are `default`, each baseline that applies at any point, and the bound.
    """
    runners = list(map(policy_source, policies or ()))
    compiled = list(filter(None, map(compiled_policy, policies or ())))
    sources, usual, applying = [], [], set[str]()
    for point in points:
        for key in point.keys() & changes.keys():
            raise UserError(f"{key} is both set and varied")
        try:
            scenario = load_scenario(name, {**changes, **point})
            edges = sum(group.count for group in scenario.spec.edges)
            for policy in compiled:
                if edges > policy.max_edges:
                    check_fit(draw_episode(scenario, seed, 0), policy)
        except UserError as error:
            raise UserError(f"{error} (at {describe_point(point)})") from None
        sources.append(scenario_source(scenario, {**changes, **point}))
        usual.append(episodes or usual_episodes(scenario))
        applying.update(baselines_for(scenario))
    baselines = (name for name in BASELINES if name in applying)
    runners = runners or list(map(policy_source, ["default", *baselines, BOUND]))
    return [trial(source, runner, min(usual), seed) for source in sources for runner in runners]


def paired(results: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The results at one point, each with its cost less that of the first policy."""
    return [
        one
        | {
            "cost_difference_seconds": one["mean_cost_seconds"] - results[0]["mean_cost_seconds"],
            "cost_difference_margin_seconds": paired_margin(one, results[0]),
        }
        for one in results
    ]
