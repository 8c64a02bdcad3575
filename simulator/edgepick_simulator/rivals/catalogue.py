"""The rivals by name, and how to play one."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import Any, NamedTuple

from edgepick_simulator.engine.simulation import TASKS_BETWEEN_SIGNALS, Outcome
from edgepick_simulator.engine.state import start_state
from edgepick_simulator.rivals.state import QUICKEST, Rival, Tuning, new_balancer
from edgepick_simulator.rivals.steps import play
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.workload.episode import Episode

RIVALS = tuple(rival.name.lower().replace("_", "-") for rival in Rival)
LOCAL_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
QUEUE_TIMEOUTS = (0.3, 0.6, 1.0)  # times the shortest deadline: those that `tuned-queue` tries, beside none


class _Play(NamedTuple):
    outcome: Outcome
    longest_wait_seconds: float  # in a central queue


def rivals_for(scenario: Scenario) -> tuple[str, ...]:
    """Those that join its default comparisons."""
    spec = scenario.spec
    return RIVALS if spec.slot_seconds is None and any(group.count for group in spec.edges) else ()


def _rival_named(name: str) -> Rival:
    return Rival(RIVALS.index(name))


def _play(episode: Episode, rival: Rival, tuning: Tuning) -> _Play:
    state = start_state(episode, asks_service=False)
    balancer = new_balancer(episode, rival, tuning)
    for first in range(0, len(episode.tasks), TASKS_BETWEEN_SIGNALS):
        play(state, episode.fleet, balancer, first + TASKS_BETWEEN_SIGNALS)
    return _Play(Outcome(episode, state.results), balancer.control[0]["longest_wait"] * episode.tick_seconds)


def play_rival(
    episode: Episode, name: str, local_share: float, queue_timeout_seconds: float = inf
) -> Outcome:
    """A device runs a task itself if that would end within `local_share` of its deadline.

    A central queue also discards a task that has waited `queue_timeout_seconds`: HAProxy's `timeout queue`.
    """
    return _play(episode, _rival_named(name), Tuning(local_share, queue_timeout_seconds)).outcome


def _cost(outcome: Outcome) -> float:
    return float(outcome.tasks["cost_seconds"][outcome.episode.scored].sum())


def tuning_plays(episode: Episode, name: str) -> Iterator[Outcome]:
    """A play for each local share, with each split.

    `tuned-queue` goes on by coordinate descent, which takes fewer plays than a grid: the time-outs at the
    best share, and then the other shares at the best time-out.
    """
    rival, fleet = _rival_named(name), episode.fleet
    shares = LOCAL_SHARES if fleet.device_hz[:, fleet.devices["asks"]].any() else LOCAL_SHARES[:1]
    costs: dict[Tuning, float] = {}
    longest_waits: dict[Tuning, float] = {}  # with no time-out

    def varied(key: str, values: Iterable[Any], **fixed: Any) -> Iterator[Outcome]:
        best = min(costs, key=costs.__getitem__, default=Tuning(0.0))
        for tuning in (best._replace(**{key: value}, **fixed) for value in values):
            # A time-out that no task reaches would only repeat the play without one.
            patient = tuning._replace(queue_timeout_seconds=inf)
            if tuning not in costs and tuning.queue_timeout_seconds <= longest_waits.get(patient, inf):
                outcome, longest_waits[tuning] = _play(episode, rival, tuning)
                costs[tuning] = _cost(outcome)
                yield outcome

    yield from varied("local_share", shares)
    if splits := fleet.kinds["split_count"].max():
        for share in shares:  # every pair, as a split is not tried by a device that keeps its tasks
            yield from varied("split", [QUICKEST, *range(splits)], local_share=share)
    if rival == Rival.TUNED_QUEUE:
        shortest = episode.tasks["deadline_seconds"][episode.scored].min(initial=inf)
        yield from varied("queue_timeout_seconds", [times * shortest for times in QUEUE_TIMEOUTS])
        yield from varied("local_share", shares)


def best_play(episode: Episode, name: str) -> Outcome:
    """The play that costs least, and among equals the first."""
    return min(tuning_plays(episode, name), key=_cost)
