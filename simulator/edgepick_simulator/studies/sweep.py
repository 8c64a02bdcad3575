"""Scores policies at every point of a grid, on the same episodes at each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_simulator.api import usual_episodes
from edgepick_simulator.engine.simulation import check_fit
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import BASELINES, BOUND, baselines_for, paired_margin, result_of
from edgepick_simulator.scoring.own_rules.parameters import split_changes
from edgepick_simulator.studies.store import Job
from edgepick_simulator.studies.trials import (
    PolicySources,
    compiled_policy,
    describe_point,
    play_trial,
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
    named = PolicySources(policies or ())
    compiled = list(filter(None, map(compiled_policy, policies or ())))
    sources, at_points, usual, applying = [], [], [], set[str]()
    for point in points:
        for key in point.keys() & changes.keys():
            raise UserError(f"{key} is both set and varied")
        try:
            of_scenario, parameters = split_changes({**changes, **point})
            at_points.append(named.given(parameters))
            scenario = load_scenario(name, of_scenario)
            edges = sum(group.count for group in scenario.spec.edges)
            for policy in compiled:
                if edges > policy.max_edges:
                    check_fit(draw_episode(scenario, seed, 0), policy)
        except UserError as error:
            raise UserError(f"{error} (at {describe_point(point)})") from None
        sources.append(scenario_source(scenario, of_scenario))
        usual.append(episodes or usual_episodes(scenario))
        applying.update(baselines_for(scenario))
    if not policies:
        baselines = (name for name in BASELINES if name in applying)
        at_points = [PolicySources(["default", *baselines, BOUND]).given({})] * len(sources)
    return [
        trial(source, policy, min(usual), seed)
        for source, played in zip(sources, at_points, strict=True)
        for policy in played.values()
    ]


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
