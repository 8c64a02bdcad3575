"""Scores policies side by side, on the same episodes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_policy.policy import Policy, rule_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.engine.simulation import Outcome, simulate
from edgepick_simulator.rivals.catalogue import RIVALS, best_play, rivals_for
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.bound import bound_seconds
from edgepick_simulator.scoring.scores import Score, ratio_margin
from edgepick_simulator.workload.episode import Episode

BOUND = "bound"
BASELINES = (*RULES, *RIVALS)
Runner = Callable[[Episode], Outcome]


@dataclass(frozen=True)
class AsksService:
    """A runner whose devices wait out the scenario's query round trip for each answer."""

    play: Runner

    def __call__(self, episode: Episode) -> Outcome:
        return self.play(episode)


def in_process(policy: Policy) -> Runner:
    play = partial(simulate, policy=policy)
    return AsksService(play) if policy.needs_service else play


def rule_runners() -> dict[str, Runner]:
    return {name: in_process(rule_policy(name)) for name in RULES}


def rival_runner(name: str) -> Runner:
    return partial(best_play, name=name)


def baselines_for(scenario: Scenario) -> list[str]:
    """The rules, and the rivals that apply."""
    return [*RULES, *rivals_for(scenario)]


def baseline_runners(scenario: Scenario) -> dict[str, Runner]:
    return rule_runners() | {name: rival_runner(name) for name in rivals_for(scenario)}


def evaluate(
    episodes: Iterable[Episode],
    runners: Mapping[str, Runner | None],
    on_outcome: Callable[[str, int, Outcome], None] | None = None,
) -> dict[str, Score]:
    """A score for each name in `runners`, in that order. None in place of a runner stands for the bound."""
    scores = {name: Score(name) for name in runners}
    for number, episode in enumerate(episodes):
        for name, runner in runners.items():
            if runner is None:
                scores[name].add_cost(episode, bound_seconds(episode))
                continue
            outcome = runner(episode)
            scores[name].add(outcome)
            if isinstance(runner, AsksService):
                ticks = float(episode.conditions["query_round_trip"][0])
                scores[name].query_round_trip_seconds = ticks * episode.tick_seconds
            if on_outcome:
                on_outcome(name, number, outcome)
            del outcome  # or it would stay in memory while the next is played
    return scores


def best_rule(scores: Mapping[str, Score]) -> Score:
    return min((scores[name] for name in RULES), key=lambda score: score.mean_cost_seconds)


def best_baseline(scores: Mapping[str, Score]) -> Score:
    baselines = (scores[name] for name in BASELINES if name in scores)
    return min(baselines, key=lambda score: score.mean_cost_seconds)


def result_of(score: Score) -> dict[str, Any]:
    """The summary, and the totals by episode that pair it with another policy's. It is plain JSON."""
    return score.summary() | {"episode_weights": score.weights, "episode_costs": score.costs}


def paired_margin(result: Mapping[str, Any], other: Mapping[str, Any]) -> float | None:
    """Half the 95% interval of the difference in mean cost, between two of `result_of`'s results."""
    costs = zip(result["episode_costs"], other["episode_costs"], strict=True)
    return ratio_margin([one - another for one, another in costs], result["episode_weights"])


def without_episodes(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if not key.startswith("episode_")}


def check_tasks_arrived(scenario: str, tasks: int) -> None:
    if not tasks:
        raise UserError(f"{scenario}: no task arrived; raise rate_per_second or duration_seconds")
