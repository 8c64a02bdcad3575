"""The rivals by name, and how to play one."""

from math import inf

from edgepick_simulator.engine.simulation import TASKS_BETWEEN_SIGNALS, Outcome
from edgepick_simulator.engine.state import start_state
from edgepick_simulator.rivals.state import Rival, new_balancer
from edgepick_simulator.rivals.steps import play
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.workload.episode import Episode

RIVALS = tuple(rival.name.lower().replace("_", "-") for rival in Rival)
LOCAL_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


def rivals_for(scenario: Scenario) -> tuple[str, ...]:
    """Those that join its default comparisons."""
    spec = scenario.spec
    if spec.slot_seconds is not None or not any(group.count for group in spec.edges):
        return ()
    importance_differs = len({kind.importance for kind in spec.tasks}) > 1
    return tuple(RIVALS[rival] for rival in Rival if importance_differs or rival != Rival.PRIORITY_QUEUE)


def play_rival(
    episode: Episode, name: str, local_share: float, queue_timeout_seconds: float = inf
) -> Outcome:
    """A device runs a task itself if that would end within `local_share` of its deadline.

    A central queue also discards a task that has waited `queue_timeout_seconds`: HAProxy's `timeout queue`.
    """
    state = start_state(episode, asks_service=False)
    rival, queue_timeout = Rival(RIVALS.index(name)), queue_timeout_seconds / episode.tick_seconds
    balancer = new_balancer(episode, rival, local_share, queue_timeout)
    for first in range(0, len(episode.tasks), TASKS_BETWEEN_SIGNALS):
        play(state, episode.fleet, balancer, first + TASKS_BETWEEN_SIGNALS)
    return Outcome(episode, state.results)


def best_play(episode: Episode, name: str) -> Outcome:
    """With the local share that costs least, and among equals the smallest."""
    fleet, asked = episode.fleet, episode.asked
    shares = LOCAL_SHARES if fleet.device_hz[:, fleet.devices["asks"]].any() else LOCAL_SHARES[:1]
    plays = (play_rival(episode, name, share) for share in shares)
    return min(plays, key=lambda outcome: outcome.tasks["cost_seconds"][asked].sum())
