"""Plays an episode with exploration, and turns its decisions into transitions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgepick_policy.decision import Program, decide
from edgepick_policy.jit.compiled import Array, entry_point_for_threads
from edgepick_policy.policy import Policy
from edgepick_policy.records import Books, Desk, empty_books
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.engine.state import State, start_state
from edgepick_simulator.engine.steps import next_query, place
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_training.hindsight_baseline import luck
from edgepick_training.memory import Transitions
from edgepick_training.rewards import DECISION, DETOUR, rewards, successors
from edgepick_training.settings import Settings

LARGEST_REWARD = 20.0  # in units of value
CALM_ERROR = 0.1  # an episode whose rewards stray further than this from their forecasts weighs less
LARGEST_UNIT_RATIO = 2.0  # keeps the noise in a far longer next task's value from drowning this one's


class _Notes(NamedTuple):
    rows: Array  # for each task, where its decision is noted, or -1
    decisions: Array
    detours: Array  # for each task
    inputs: Array
    base: Array


@entry_point_for_threads
def _play_and_note(
    state: State, fleet: Fleet, program: Program, desk: Desk, books: Books, notes: _Notes
) -> None:
    query, task = state.query[0], desk.task[0]
    while next_query(state, fleet):
        decide(program, desk, books, query, state.query_edges, state.loads)
        if task.displaced > 0 and task.displaced_from >= 0:
            detour, route = notes.detours[state.cursor[0]], desk.routes[task.displaced_from]
            detour.edge, detour.time, detour.cost = route.position, task.now + route.arrival, task.displaced
        row = notes.rows[state.cursor[0]]
        if row >= 0:
            noted = notes.decisions[row]
            noted.action, noted.unit, noted.idle_cost = task.action, task.unit, task.idle_cost
            noted.waste, noted.contention = task.waste, task.contention
            noted.device, noted.now, noted.deadline = query.device, task.now, task.deadline
            for i in range(len(desk.base)):
                notes.base[row, i] = desk.base[i]
            for i in range(desk.inputs.shape[0]):
                for j in range(desk.inputs.shape[1]):
                    notes.inputs[row, i, j] = desk.inputs[i, j]
        place(state, fleet, query.choice, query.expected_delay_seconds)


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
    state, desk, books = start_state(episode), policy.new_desk(), empty_books(*episode.fleet.links.shape)
    books.devices["index"] = rng.standard_normal(len(books.devices))  # Z, for each device and episode
    noted = _tasks_to_note(episode, settings.transitions_per_episode, rng)
    notes = _Notes(
        rows=np.full(len(episode.tasks), -1),
        decisions=np.zeros(len(noted), DECISION),
        detours=np.zeros(len(episode.tasks), DETOUR),
        inputs=np.empty((len(noted), *desk.inputs.shape), np.float32),
        base=np.empty((len(noted), len(desk.base)), np.float32),
    )
    notes.rows[noted] = np.arange(len(noted))
    _play_and_note(state, episode.fleet, policy.program, desk, books, notes)
    return _transitions(Outcome(episode, state.results), noted, notes, len(desk.outputs), settings)


def _transitions(
    outcome: Outcome, noted: Array, notes: _Notes, outputs: int, settings: Settings
) -> Transitions:
    rows = np.flatnonzero(notes.decisions["action"] >= 0)  # a task that can run nowhere is no decision
    decisions, fleet_recipe = notes.decisions[rows], settings.recipe == "fleet"
    tick_reward = rewards(outcome, noted[rows], decisions, notes.detours, settings)
    successor, skipped_reward = successors(decisions, tick_reward, over_small_tasks=fleet_recipe)
    # A device's last decision is left out: the episode was cut off there, and did not end.
    now = np.flatnonzero(successor >= 0)
    then, action, unit = successor[now], decisions["action"][now], decisions["unit"][now]

    def in_units(ticks: Array) -> Array:
        return (ticks[now] / unit).clip(-LARGEST_REWARD if fleet_recipe else -np.inf).astype(np.float32)

    reward, weight = in_units(tick_reward), 1.0
    bases = np.where(np.isinf(notes.base), notes.base, notes.base.clip(-LARGEST_REWARD))
    base = bases[rows[now], action]
    if fleet_recipe and len(now):
        weight = (1 + np.mean((reward - base) ** 2 + reward**2) / CALM_ERROR) ** -settings.calm
    unit_ratio = np.minimum(decisions["unit"][then] / unit, LARGEST_UNIT_RATIO)
    return Transitions(
        inputs=notes.inputs[rows[now], action // outputs],
        output=action % outputs,
        base=base,
        reward=reward,
        skipped_reward=in_units(skipped_reward),
        discount=(settings.gamma * unit_ratio).astype(np.float32),
        weight=np.full(len(now), weight, np.float32),
        luck=luck(decisions, tick_reward, now, then),
        next_inputs=notes.inputs[rows[then]],
        next_base=bases[rows[then]],
    )
