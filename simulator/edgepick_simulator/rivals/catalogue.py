"""The rivals by name, and how to play one."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import inf
from typing import NamedTuple

from edgepick_simulator.engine.simulation import TASKS_BETWEEN_SIGNALS, Outcome
from edgepick_simulator.engine.state import start_state
from edgepick_simulator.rivals.state import Rival, new_balancer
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


def _play(episode: Episode, rival: Rival, local_share: float, queue_timeout_seconds: float) -> _Play:
    state = start_state(episode, asks_service=False)
    balancer = new_balancer(episode, rival, local_share, queue_timeout_seconds / episode.tick_seconds)
    for first in range(0, len(episode.tasks), TASKS_BETWEEN_SIGNALS):
        play(state, episode.fleet, balancer, first + TASKS_BETWEEN_SIGNALS)
    return _Play(Outcome(episode, state.results), balancer.control[0]["longest_wait"] * episode.tick_seconds)


def play_rival(
    episode: Episode, name: str, local_share: float, queue_timeout_seconds: float = inf
) -> Outcome:
    """A device runs a task itself if that would end within `local_share` of its deadline.

    A central queue also discards a task that has waited `queue_timeout_seconds`: HAProxy's `timeout queue`.
    """
    return _play(episode, _rival_named(name), local_share, queue_timeout_seconds).outcome


def _cost(outcome: Outcome) -> float:
    return float(outcome.tasks["cost_seconds"][outcome.episode.scored].sum())


def tuning_plays(episode: Episode, name: str) -> Iterator[Outcome]:
    """A play for each local share.

    `tuned-queue` goes on by coordinate descent, which takes fewer plays than a grid: the time-outs at the
    best share, and then the other shares at the best time-out.
    """
    rival, fleet = _rival_named(name), episode.fleet
    shares = LOCAL_SHARES if fleet.device_hz[:, fleet.devices["asks"]].any() else LOCAL_SHARES[:1]
    costs: dict[tuple[float, float], float] = {}  # by share and time-out
    longest_waits: dict[float, float] = {}  # by share, with no time-out

    def tried(shares: Iterable[float], timeouts: Iterable[float]) -> Iterator[Outcome]:
        for share, timeout in product(shares, timeouts):
            # A time-out that no task reaches would only repeat the play without one.
            if (share, timeout) not in costs and timeout <= longest_waits.get(share, inf):
                outcome, longest_wait = _play(episode, rival, share, timeout)
                costs[share, timeout] = _cost(outcome)
                longest_waits.setdefault(share, longest_wait)
                yield outcome

    yield from tried(shares, [inf])
    if rival == Rival.TUNED_QUEUE:
        shortest = episode.tasks["deadline_seconds"][episode.scored].min(initial=inf)
        best_share, _ = min(costs, key=costs.__getitem__)
        yield from tried([best_share], [times * shortest for times in QUEUE_TIMEOUTS])
        _, best_timeout = min(costs, key=costs.__getitem__)
        yield from tried(shares, [best_timeout])


def best_play(episode: Episode, name: str) -> Outcome:
    """The play that costs least, and among equals the first."""
    return min(tuning_plays(episode, name), key=_cost)
