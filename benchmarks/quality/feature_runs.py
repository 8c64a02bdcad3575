"""Plays one fleet of `feature_fleets` under a policy, the rivals and the rules, and finds its bound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchmarks.quality.baselines import SEED
from benchmarks.quality.feature_fleets import air_fleet, batching_fleet, energy_fleet, split_fleet
from edgepick_policy.policy import Policy, load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.engine.simulation import Outcome, simulate
from edgepick_simulator.rivals.catalogue import RIVALS, tuning_plays
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.bound import bound_seconds
from edgepick_simulator.workload.episode import Episode, draw_episode

SECONDS_PER_JOULE = (0.0, 0.1, 0.3, 1.0, 3.0)
UNSENDABLE = 1000  # times its size, which leaves a task only its device and its splits


class Result(NamedTuple):
    """Means over tasks, which are equally important."""

    cost: float
    misses: float
    delay: float  # the cost without surcharges
    joules: float


@dataclass
class FleetRun:
    name: str
    policy: Result
    rivals: dict[str, list[Result]]  # one for each setting that a rival tries
    rules: list[Result]
    bound: float


class SplitRun(NamedTuple):
    """Beside the run, the same policy's costs with less to choose from."""

    run: FleetRun
    unsplit: float
    fixed_cut: float  # at the best one, where every task that is sent is cut
    one_cut: float  # at the best one, where a task may also be sent whole


def _result(outcome: Outcome) -> Result:
    keys = ("cost_seconds", "dropped", "surcharge_seconds", "joules")
    cost, misses, surcharge, joules = (float(outcome.tasks[key].mean()) for key in keys)
    return Result(cost, misses, cost - surcharge, joules)


def _run(policy: Policy, scenario: Scenario, number: int) -> FleetRun:
    episode = draw_episode(scenario, SEED, number)
    return FleetRun(
        name=scenario.name,
        policy=_result(simulate(episode, policy)),
        rivals={name: list(map(_result, tuning_plays(episode, name))) for name in RIVALS},
        rules=[_result(simulate(episode, load_policy(name))) for name in RULES],
        bound=bound_seconds(episode) / len(episode.tasks),
    )


def run_batching(policy: str, sharing: str, number: int) -> FleetRun:
    return _run(load_policy(policy), batching_fleet(number, sharing), number)


def run_air(policy: str, roaming: bool, number: int) -> FleetRun:
    return _run(load_policy(policy), air_fleet(number, roaming), number)


def run_energy(policy: str, number: int) -> list[FleetRun]:
    """One for each rate of exchange. At each, a rival may play as it did at any, if that costs less."""
    runs = [_run(load_policy(policy), energy_fleet(number, rate), number) for rate in SECONDS_PER_JOULE]
    plays = {name: [play for run in runs for play in run.rivals[name]] for name in RIVALS}
    for run, rate in zip(runs, SECONDS_PER_JOULE, strict=True):
        run.rivals = {
            name: [play._replace(cost=play.delay + rate * play.joules) for play in found]
            for name, found in plays.items()
        }
    return runs


def delay_on_curve(plays: Sequence[Result], joules: float) -> float:
    """The lowest delay that any mix of two plays has within that energy. It is infinite if none is within."""
    delays, used = np.array([(play.delay, play.joules) for play in plays], float).T
    within = used <= joules
    low, high = delays[within, None], delays[~within]
    mixes = low + (high - low) * (joules - used[within, None]) / (used[~within] - used[within, None])
    return float(min(low.min(initial=np.inf), mixes.min(initial=np.inf)))


def with_cuts(episode: Episode, cuts: list[int], may_send_whole: bool = True) -> Episode:
    kinds, tasks = episode.fleet.kinds.copy(), episode.tasks.copy()
    kinds["split_count"] = len(cuts)
    for key in ("device_shares", "edge_shares", "split_bits"):
        kinds[key][:, : len(cuts)] = kinds[key][:, cuts]
    tasks["size_bits"] *= 1 if may_send_whole else UNSENDABLE
    names = [[names[cut] for cut in cuts] for names in episode.split_names]
    return replace(episode, fleet=episode.fleet._replace(kinds=kinds), tasks=tasks, split_names=names)


def run_splits(policy_name: str, number: int) -> SplitRun:
    policy, scenario = load_policy(policy_name), split_fleet(number)
    episode = draw_episode(scenario, SEED, number)

    def cost(cuts: list[int], may_send_whole: bool = True) -> float:
        return _result(simulate(with_cuts(episode, cuts, may_send_whole), policy)).cost

    each = range(len(episode.split_names[0]))
    fixed_cut, one_cut = (min(cost([cut], whole) for cut in each) for whole in (False, True))
    return SplitRun(_run(policy, scenario, number), cost([]), fixed_cut, one_cut)
