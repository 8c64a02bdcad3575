"""The Python API: what `edgepick evaluate` does, for a script or a notebook."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.query import Edge, Query
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.rivals.catalogue import RIVALS
from edgepick_simulator.scenario.loading import Scenario, load_scenario, make_scenario
from edgepick_simulator.scoring import evaluation
from edgepick_simulator.scoring.evaluation import BOUND, Runner
from edgepick_simulator.scoring.own_rules.playing import OwnRule, RuleRunner, TaskOutcome
from edgepick_simulator.scoring.runners import runner_named, with_parameters
from edgepick_simulator.scoring.task_table import task_columns
from edgepick_simulator.workload.episode import Episode, draw_episode

__all__ = [
    "RIVALS",
    "RULES",
    "Edge",
    "Query",
    "TaskOutcome",
    "UserError",
    "evaluate",
    "load_scenario",
    "make_scenario",
    "tabulate_tasks",
]

AnyScenario = Scenario | str | Path
AnyPolicy = str | Path | OwnRule
Policies = AnyPolicy | Iterable[AnyPolicy] | Mapping[str, AnyPolicy]

USUAL_EPISODES = 20
USUAL_TASKS = 100_000  # over all episodes


def evaluate(
    scenario: AnyScenario,
    policies: Policies | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    parameters: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """Scores policies on the same episodes. A row for each, as in `edgepick evaluate --json`.

    A policy is a name, a policy file, or a function of a query. A dict gives each a name of your own.
    By default they are `default`, the rules, the rivals that apply, and the bound.
    Each rule of your own gets those of `parameters` that it takes.
    """
    scenario = as_scenario(scenario)
    if policies is None:
        policies = ["default", *evaluation.baselines_for(scenario), BOUND]
    scores = evaluation.evaluate(_episodes(scenario, episodes, seed), _runners(policies, parameters))
    results = [score.summary() for score in scores.values()]
    evaluation.check_tasks_arrived(scenario.name, results[0]["tasks"])
    return results


def tabulate_tasks(
    scenario: AnyScenario,
    policies: Policies = "default",
    *,
    episodes: int | None = None,
    seed: int = 0,
    parameters: Mapping[str, Any] | None = None,
) -> dict[str, NDArray[Any]]:
    """The rows of `--tasks-out`, as an array for each column. A pandas or polars DataFrame takes it."""
    runners = {name: runner for name, runner in _runners(policies, parameters).items() if runner}
    if not runners:
        raise UserError("the bound places no tasks: name a policy")
    parts = []
    for number, episode in enumerate(_episodes(as_scenario(scenario), episodes, seed)):
        rows = np.flatnonzero(episode.scored)
        for name, runner in runners.items():
            labels = {"policy": np.full(len(rows), name, object), "episode": np.full(len(rows), number)}
            parts.append(labels | task_columns(runner(episode), rows))
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def as_scenario(scenario: AnyScenario) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else load_scenario(scenario)


def whole_number(name: str, value: object, lowest: int) -> int:
    if not isinstance(value, Integral) or int(value) < lowest:
        raise UserError(f"{name} must be a whole number from {lowest} up, not {value!r}")
    return int(value)


def usual_episodes(scenario: Scenario) -> int:
    if any(scenario.traces):
        return 1
    tasks = len(draw_episode(scenario, 0, 0).tasks)
    return max(1, min(USUAL_EPISODES, USUAL_TASKS // max(tasks, 1)))


def _episodes(scenario: Scenario, count: int | None, seed: int) -> Iterator[Episode]:
    count = usual_episodes(scenario) if count is None else whole_number("episodes", count, 1)
    seed = whole_number("seed", seed, 0)
    return (draw_episode(scenario, seed, number) for number in range(count))


def _name_of(policy: AnyPolicy) -> str:
    if isinstance(policy, str | PathLike):
        return fspath(policy)
    return getattr(policy, "__name__", type(policy).__name__)


def _runners(policies: Policies, parameters: Mapping[str, Any] | None) -> dict[str, Runner | None]:
    named: dict[str, AnyPolicy] = {}
    if isinstance(policies, Mapping):
        named.update(policies)
    else:
        for policy in (
            [policies] if isinstance(policies, str) or not isinstance(policies, Iterable) else policies
        ):
            name = _name_of(policy)
            if named.setdefault(name, policy) != policy:
                raise UserError(f"two policies are named {name!r}: pass a dict, with a name for each")
    if not named:
        raise UserError("name at least one policy")
    if not isinstance(parameters, Mapping | None) or not all(
        isinstance(key, str) for key in parameters or ()
    ):
        raise UserError(f"parameters is a dict by name, and not {parameters!r:.60}")
    return with_parameters({name: _runner(name, policy) for name, policy in named.items()}, parameters or {})


def _runner(name: str, policy: AnyPolicy) -> Runner | None:
    if isinstance(policy, str | PathLike):
        return runner_named(fspath(policy))
    if not callable(policy):
        raise UserError(f"a policy is a name, a file or a function, and not {policy!r:.60}")
    return RuleRunner(policy, name)
