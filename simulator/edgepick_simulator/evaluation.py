"""Scores policies side by side, on the same episodes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from edgepick_policy.policy import Policy, rule_policy
from edgepick_policy.rules import RULES
from edgepick_simulator.bound import bound_seconds
from edgepick_simulator.episode import Episode
from edgepick_simulator.scores import Score
from edgepick_simulator.simulation import Outcome, simulate

BOUND = "bound"
Player = Callable[[Episode], Outcome]


def in_process(policy: Policy) -> Player:
    return partial(simulate, policy=policy)


def rule_players() -> dict[str, Player]:
    return {name: in_process(rule_policy(name)) for name in RULES}


def evaluate(
    episodes: Iterable[Episode],
    players: Mapping[str, Player | None],
    on_outcome: Callable[[str, int, Outcome], None] | None = None,
) -> dict[str, Score]:
    """A score for each name in `players`, in that order. None in place of a player stands for the bound."""
    scores = {name: Score(name) for name in players}
    for number, episode in enumerate(episodes):
        for name, player in players.items():
            if player is None:
                scores[name].tasks.append(int(episode.asked.sum()))
                scores[name].costs.append(bound_seconds(episode))
                continue
            outcome = player(episode)
            scores[name].add(outcome)
            if on_outcome:
                on_outcome(name, number, outcome)
    return scores


def best_rule(scores: Mapping[str, Score]) -> Score:
    return min((scores[name] for name in RULES), key=lambda score: score.mean_cost_seconds)
