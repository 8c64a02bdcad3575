"""Plays one production fleet under a policy and its variants, and beside the rivals and the bound."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.quality.baselines import SEED
from benchmarks.quality.production_fleets import FAMILIES, production_fleet
from edgepick_policy.files import replacing
from edgepick_policy.policy import Policy, load_policy
from edgepick_simulator.engine.simulation import Outcome, simulate
from edgepick_simulator.rivals.catalogue import rivals_for, tuning_plays
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.bound import bound_seconds
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.workload.episode import Episode, draw_episode

ROOT = Path(__file__).parents[2]
CACHE = ROOT / "build" / "production"
RELEASED_POLICY = ROOT / "tests" / "released" / "0.1.0" / "fleet.safetensors"
ASKING_MS = 4
# The code that a cached result depends on. The policy's own is not among it, so it can change freely.
BASELINE_SOURCES = (
    "benchmarks/quality/production_runs.py",
    "policy/edgepick_policy/jit/draws.py",
    "policy/edgepick_policy/model/*.py",
    "simulator/edgepick_simulator/engine/*.py",
    "simulator/edgepick_simulator/rivals/*.py",
    "simulator/edgepick_simulator/scoring/*.py",
    "simulator/edgepick_simulator/workload/*.py",
)


class Result(NamedTuple):
    """Means over tasks, weighted by importance."""

    cost: float
    misses: float


@dataclass
class FleetRun:
    name: str
    rivals: dict[str, Result]  # each figure is the rival's best over the settings that it tries
    bound: float
    policy: Result
    asking: Result  # when each answer takes ASKING_MS
    forecast: Result
    released: Result
    without_may_drop: Result | None  # only on deadline edges


def best_of(results: list[Result]) -> Result:
    """The lowest cost and the fewest misses, even if they come from different results."""
    return Result(*map(min, zip(*results, strict=True)))


def _result(outcome: Outcome) -> Result:
    score = Score("")
    score.add(outcome)
    return Result(score.mean_cost_seconds, score.drop_rate)


@cache
def _source_digest() -> bytes:
    paths = (path for pattern in BASELINE_SOURCES for path in sorted(ROOT.glob(pattern)))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _baselines(scenario: Scenario, episode: Episode, number: int) -> dict[str, Any]:
    drawn_from = f"{SEED} {number} {scenario.spec!r}".encode()
    path = CACHE / f"{hashlib.sha256(_source_digest() + drawn_from).hexdigest()[:24]}.json"
    if not path.exists():
        rivals = {
            name: best_of([_result(outcome) for outcome in tuning_plays(episode, name)])
            for name in rivals_for(scenario)
        }
        bound = bound_seconds(episode) / episode.importance.sum()
        CACHE.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps({"rivals": rivals, "bound": bound}))
    return json.loads(path.read_text())


def forecast_alone(policy: Policy) -> Policy:
    networks = policy.program.networks
    silent = networks._replace(gains=np.zeros_like(networks.gains))
    return replace(policy, program=policy.program._replace(networks=silent))


def run_fleet(policy_name: str, family: str, number: int) -> FleetRun:
    def variant(**changes: Any) -> Result:
        return _result(
            simulate(draw_episode(production_fleet(family, number, **changes), SEED, number), policy)
        )

    policy, scenario = load_policy(policy_name), production_fleet(family, number)
    episode = draw_episode(scenario, SEED, number)
    baselines = _baselines(scenario, episode, number)
    return FleetRun(
        name=scenario.name,
        rivals={name: Result(*figures) for name, figures in baselines["rivals"].items()},
        bound=baselines["bound"],
        policy=_result(simulate(episode, policy)),
        asking=variant(asking_ms=ASKING_MS),
        forecast=_result(simulate(episode, forecast_alone(policy))),
        released=_result(simulate(episode, load_policy(str(RELEASED_POLICY)))),
        without_may_drop=variant(may_drop=False) if FAMILIES[family].sharing == "deadline" else None,
    )
