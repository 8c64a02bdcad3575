"""A decision's reward, once its task has ended, and the decision that follows it. Costs are in ticks."""

import numpy as np

from edgepick_policy.jit.compiled import Array, entry_point_for_threads, record
from edgepick_simulator.engine.simulation import Outcome
from edgepick_training.harm import harm_done
from edgepick_training.settings import Settings

DECISION = record(
    action=int,
    device=int,
    now=float,
    unit=float,
    idle_cost=float,
    deadline=float,
    priced=bool,
    miss_surcharge=float,
    price=float,
    contention=float,
)
DETOUR = record(edge=int, time=float, cost=float)  # a task that kept away from an edge because it was busy
FAR_SMALLER = 3.0
MAX_SKIPPED = 300


def displacement(outcome: Outcome, detours: Array) -> Array:
    """For each task, its share of the cost of the detours that others took while it was at its edge."""
    results, detours = outcome.tasks, detours[detours["cost"] > 0]
    charges, reached = np.zeros(len(results)), results["left_edge"] > 0
    for edge in np.unique(detours["edge"]):
        here = np.flatnonzero(reached & (results["placement"]["edge"] == edge))
        avoided = detours[detours["edge"] == edge]
        avoided = avoided[avoided["time"].argsort()]
        first, last = (
            avoided["time"].searchsorted(results[name][here]) for name in ("left_device", "left_edge")
        )
        size = len(avoided) + 1
        present = (np.bincount(first, minlength=size) - np.bincount(last, minlength=size)).cumsum()[:-1]
        charged = np.concatenate([[0], (avoided["cost"] / np.maximum(present, 1)).cumsum()])
        charges[here] = charged[last] - charged[first]
    return charges


def rewards(outcome: Outcome, tasks: Array, decisions: Array, detours: Array, settings: Settings) -> Array:
    """Eq. 11, for the decisions on `tasks`, each over its own importance as its values are.

    Recipe `fleet` also charges a task for what it does to others.
    """
    results, importance = outcome.tasks[tasks], outcome.episode.importance[tasks]
    priced = decisions["priced"]
    cost = results["cost_seconds"] / outcome.episode.tick_seconds / importance
    cost += (
        np.where(priced, decisions["miss_surcharge"], settings.drop_surcharge * decisions["deadline"])
        * results["dropped"]
    )
    if settings.harm_weight:
        harm = harm_done(outcome, tasks, settings.drop_surcharge)[tasks] / importance
        cost += np.where(priced, settings.priced_harm_weight, settings.harm_weight) * harm
        cost += decisions["price"]
    if settings.displacement_weight:  # a price already covers the tasks that are kept away
        cost += settings.displacement_weight * ~priced * displacement(outcome, detours)[tasks] / importance
    return decisions["idle_cost"] - cost


@entry_point_for_threads
def _find_successors(
    decisions: Array, reward: Array, skips: int, successor: Array, skipped_reward: Array
) -> None:
    for i in range(len(decisions)):
        this = decisions[i]
        for j in range(i + 1, len(decisions)):
            other = decisions[j]
            if other.device != this.device:
                break
            smaller = FAR_SMALLER * min(other.deadline / this.deadline, other.idle_cost / this.idle_cost) < 1
            if not (smaller and other.now < this.now + this.unit and j - i <= skips):
                successor[i] = j
                break
            skipped_reward[i] += reward[j]


def successors(decisions: Array, reward: Array, over_small_tasks: bool) -> tuple[Array, Array]:
    """For each decision the same device's next (-1 if it has none), and the rewards that lie between.

    One long task can hold up a hundred short ones, far more than a discount for each decision lets
    it see. With `over_small_tasks`, those are stepped over, and their rewards counted in full.
    """
    successor, skipped_reward = np.full(len(decisions), -1), np.zeros(len(decisions))
    _find_successors(decisions, reward, MAX_SKIPPED * over_small_tasks, successor, skipped_reward)
    return successor, skipped_reward
