"""Plays an episode with exploration, and turns its decisions into transitions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgepick_policy.decision import Program, decide
from edgepick_policy.jit.compiled import Array, entry_point_for_threads
from edgepick_policy.learned.network import NO_ACTION
from edgepick_policy.learned.workspace import Workspace, is_allowed
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.policy import Policy
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.engine.state import State, ledger_for, start_state
from edgepick_simulator.engine.steps import next_query, place
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_training.hindsight_baseline import hindsight
from edgepick_training.memory import Transitions
from edgepick_training.rewards import DECISION, DETOUR, rewards, successors
from edgepick_training.settings import Settings

CALM_ERROR = 0.1  # an episode whose rewards stray further than this from their forecasts weighs less
LARGEST_UNIT_RATIO = 2.0  # keeps the noise in a far longer next task's value from drowning this one's


class _Notes(NamedTuple):
    rows: Array  # for each task, where its decision is noted, or -1
    decisions: Array
    detours: Array  # for each task
    features: Array
    base: Array


@entry_point_for_threads
def _play_and_note(
    state: State, fleet: Fleet, program: Program, workspace: Workspace, ledger: LedgerArrays, notes: _Notes
) -> None:
    query, task = state.query[0], workspace.task[0]
    while next_query(state, fleet):
        decide(program, workspace, ledger, query, state.query_edges, state.loads)
        if task.displaced > 0 and task.displaced_from >= 0:
            detour, route = notes.detours[state.cursor[0]], workspace.routes[task.displaced_from]
            detour.edge, detour.time, detour.cost = (
                route.position,
                task.now + route.arrival,
                task.displaced * task.importance,
            )
        row = notes.rows[state.cursor[0]]
        if row >= 0:
            noted = notes.decisions[row]
            noted.action, noted.unit = task.action, task.unit
            noted.idle_cost = task.idle_cost + task.least_surcharge
            noted.priced, noted.miss_surcharge = task.priced, task.miss_surcharge
            noted.price, noted.contention = task.price, task.contention
            noted.device, noted.now, noted.deadline = query.device, task.now, task.deadline
            for i, option in enumerate(workspace.options):
                notes.base[row, i] = option.base if is_allowed(option) else -np.inf
            for i in range(workspace.features.shape[0]):
                for j in range(workspace.features.shape[1]):
                    notes.features[row, i, j] = workspace.features[i, j]
        place(state, fleet)


def stretch_of(episode: Episode, tasks: int, rng: np.random.Generator) -> Episode:
    """A part of a long episode, with enough tasks from each device to learn from."""
    tasks = min(max(tasks, 12 * len(episode.device_ids)), 40 * tasks)
    if len(episode.tasks) <= tasks:
        return episode
    first = rng.integers(len(episode.tasks) - tasks + 1)
    return replace(episode, tasks=episode.tasks[first : first + tasks])


def _tasks_to_note(episode: Episode, most: int, rng: np.random.Generator) -> Array:
    """Device by device, in order of arrival: a stretch of all tasks that are asked about."""
    asked = np.flatnonzero(episode.asked)
    turns = rng.permutation(len(episode.device_ids))[episode.tasks["device"][asked]]
    first = rng.integers(max(len(asked) - most, 0) + 1)
    return asked[turns.argsort(kind="stable")[first : first + most]]


def roll_out(episode: Episode, policy: Policy, settings: Settings, rng: np.random.Generator) -> Transitions:
    state, workspace, ledger = (
        start_state(episode, policy.needs_service),
        policy.new_workspace(),
        ledger_for(episode),
    )
    ledger.devices["index"] = rng.standard_normal(len(ledger.devices))  # Z, for each device and episode
    noted = _tasks_to_note(episode, settings.transitions_per_episode, rng)
    notes = _Notes(
        rows=np.full(len(episode.tasks), -1),
        decisions=np.zeros(len(noted), DECISION),
        detours=np.zeros(len(episode.tasks), DETOUR),
        features=np.empty((len(noted), *workspace.features.shape), np.float32),
        base=np.empty((len(noted), len(workspace.options)), np.float32),
    )
    notes.rows[noted] = np.arange(len(noted))
    _play_and_note(state, episode.fleet, policy.program, workspace, ledger, notes)
    return _transitions(Outcome(episode, state.results), noted, notes, len(workspace.outputs), settings)


def _transitions(
    outcome: Outcome, noted: Array, notes: _Notes, outputs: int, settings: Settings
) -> Transitions:
    rows = np.flatnonzero(
        notes.decisions["action"] != NO_ACTION
    )  # a task that can run nowhere is no decision
    decisions = notes.decisions[rows]
    tick_reward = rewards(outcome, noted[rows], decisions, notes.detours, settings)
    successor, skipped_reward = successors(decisions, tick_reward, settings.steps_over_small_tasks)
    # A device's last decision is left out: the episode was cut off there, and did not end.
    now = np.flatnonzero(successor >= 0)
    then, action, unit = successor[now], decisions["action"][now], decisions["unit"][now]

    def in_units(ticks: Array) -> Array:
        return (ticks[now] / unit).clip(-settings.largest_loss).astype(np.float32)

    reward, weight = in_units(tick_reward), 1.0
    bases = np.where(np.isinf(notes.base), notes.base, notes.base.clip(-settings.largest_loss))
    base = bases[rows[now], action]
    if len(now):
        weight = (1 + np.mean((reward - base) ** 2 + reward**2) / CALM_ERROR) ** -settings.calm
    unit_ratio = np.minimum(decisions["unit"][then] / unit, LARGEST_UNIT_RATIO)
    return Transitions(
        features=notes.features[rows[now], action // outputs],
        output=action % outputs,
        base=base,
        reward=reward,
        skipped_reward=in_units(skipped_reward),
        discount=(settings.gamma * unit_ratio).astype(np.float32),
        weight=np.full(len(now), weight, np.float32),
        hindsight=hindsight(decisions, tick_reward, now, then),
        next_features=notes.features[rows[then]],
        next_base=bases[rows[then]],
    )
