"""A trial: one policy on the episodes of one scenario, as a job that any worker can play."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_policy.policy import Policy, load_policy
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.rivals.catalogue import RIVALS
from edgepick_simulator.scenario.loading import Scenario, load_scenario
from edgepick_simulator.scoring.evaluation import BOUND, evaluate
from edgepick_simulator.scoring.own_rules.loading import forgetting_modules
from edgepick_simulator.scoring.own_rules.parameters import RULE_TABLE
from edgepick_simulator.scoring.own_rules.playing import RuleRunner
from edgepick_simulator.scoring.runners import names_own_rule, policy_file, runner_named, with_parameters
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.studies.cluster import local_copy
from edgepick_simulator.studies.store import Job
from edgepick_simulator.workload.episode import Episode, draw_episode
from edgepick_simulator.workload.fleet import rosters

OnOutcome = Callable[[str, int, Outcome], None]


def scenario_source(scenario: Scenario, changes: Mapping[str, Any]) -> dict[str, Any]:
    """What a worker needs to load `scenario`, which came from `load_scenario` with these changes."""
    traces = {key: str(path) for key, path in scenario.trace_files.items()}
    return {"file": str(scenario.file), "changes": dict(changes), "traces": traces}


class PolicySources:
    """What a worker needs to load each of some policies. A wrong name or parameter is refused here."""

    def __init__(self, names: Iterable[str]) -> None:
        self._runners = {name: runner_named(name) for name in names}
        self._files = {name: (file := policy_file(name)) and str(file.absolute()) for name in self._runners}

    def given(self, parameters: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "name": name,
                "file": self._files[name],
                "parameters": runner.values if isinstance(runner, RuleRunner) else {},
            }
            for name, runner in with_parameters(self._runners, parameters).items()
        }


def compiled_policy(name: str) -> Policy | None:
    """None for the bound, a rival and a user's own rule, which suit any number of edges."""
    return None if name in (BOUND, *RIVALS) or names_own_rule(name) else load_policy(name)


def trial(scenario: dict[str, Any], policy: dict[str, Any], episodes: int, seed: int) -> Job:
    return {
        "scenario": scenario,
        "policy": policy,
        "episodes": episodes,
        "seed": seed,
        "files": [scenario["file"], *scenario["traces"].values(), *filter(None, [policy["file"]])],
        "temporary": names_own_rule(policy["name"]),  # there is no telling what else Python code reads
    }


def _name_here(name: str, file: str | None) -> str:
    if file is None:
        return name
    copy = local_copy(file)
    if not names_own_rule(name):
        return str(copy)
    module, _, attribute = name.rpartition(":")
    carried_module = copy != Path(file) and copy.name == f"{module}.py"  # a package has to be installed
    return f"{copy}:{attribute}" if carried_module or module.endswith(".py") else name


def play_trial(
    job: Job, on_outcome: OnOutcome | None = None, alter: Callable[[Episode], Episode] | None = None
) -> Score:
    source, name = job["scenario"], job["policy"]["name"]
    traces = {key: str(local_copy(path)) for key, path in source["traces"].items()}
    changes = {key: value for key, value in source["changes"].items() if key not in traces}
    scenario = load_scenario(local_copy(source["file"]), changes | traces)
    episodes = (draw_episode(scenario, job["seed"], number) for number in range(job["episodes"]))
    here, parameters = _name_here(name, job["policy"]["file"]), job["policy"]["parameters"]
    try:
        with forgetting_modules(here.rpartition(":")[0]) if names_own_rule(here) else nullcontext():
            runners = with_parameters({name: runner_named(here)}, parameters)
            return evaluate(map(alter, episodes) if alter else episodes, runners, on_outcome)[name]
    except UserError as error:
        point = changes | {f"{RULE_TABLE}.{key}": value for key, value in parameters.items()}
        raise UserError(f"at {describe_point(point)}: {error}" if point else str(error)) from None
    finally:
        rosters.cache_clear()  # which would keep many scenarios' traces in a worker's memory


def describe_point(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in changes.items())
