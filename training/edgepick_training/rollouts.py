"""Plays an episode with exploration, and turns its decisions into transitions once their rewards are known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgepick_policy.compiled import Array, entry_point_for_threads
from edgepick_policy.decision import Program, decide
from edgepick_policy.policy import Policy
from edgepick_policy.records import Books, Desk, empty_books, record
from edgepick_simulator.episode import Episode
from edgepick_simulator.fleet import Fleet
from edgepick_simulator.simulation import Outcome
from edgepick_simulator.state import State, start_state
from edgepick_simulator.steps import next_query, place
from edgepick_training.harm import harm_done
from edgepick_training.memory import Transitions
from edgepick_training.settings import Settings

DECISION = record(action=int, unit=float, idle_cost=float, deadline=float)
LARGEST_REWARD = 12.0  # in units of value
LARGEST_UNIT_RATIO = 2.0  # keeps the noise in a far longer next task's value from drowning this one's


class _Notes(NamedTuple):
    rows: Array  # for each task, where its decision is noted, or -1
    decisions: Array
    inputs: Array
    base: Array


@entry_point_for_threads
def _play_and_note(
    state: State, fleet: Fleet, program: Program, desk: Desk, books: Books, notes: _Notes
) -> None:
    query, task = state.query[0], desk.task[0]
    while next_query(state, fleet):
        decide(program, desk, books, query, state.query_edges, state.loads)
        row = notes.rows[state.cursor[0]]
        if row >= 0:
            noted = notes.decisions[row]
            noted.action, noted.unit, noted.idle_cost = task.action, task.unit, task.idle_cost
            noted.deadline = task.deadline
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


def roll_out(
    episode: Episode, policy: Policy, settings: Settings, rng: np.random.Generator
) -> tuple[Transitions, Outcome]:
    state, desk, books = start_state(episode), policy.new_desk(), empty_books(*episode.fleet.links.shape)
    books.devices["index"] = rng.standard_normal(len(books.devices))  # Z, for each device and episode
    noted = _tasks_to_note(episode, settings.transitions_per_episode, rng)
    notes = _Notes(
        rows=np.full(len(episode.tasks), -1),
        decisions=np.zeros(len(noted), DECISION),
        inputs=np.empty((len(noted), *desk.inputs.shape), np.float32),
        base=np.empty((len(noted), len(desk.base)), np.float32),
    )
    notes.rows[noted] = np.arange(len(noted))
    _play_and_note(state, episode.fleet, policy.program, desk, books, notes)
    outcome = Outcome(episode, state.results)

    decisions, results = notes.decisions, state.results[noted]
    cost = results["cost_seconds"] / episode.tick_seconds
    cost += settings.drop_surcharge * decisions["deadline"] * results["dropped"]
    if settings.harm_weight:
        cost += settings.harm_weight * harm_done(outcome, notes.rows >= 0, settings.drop_surcharge)[noted]
    reward = np.maximum((decisions["idle_cost"] - cost) / decisions["unit"], -LARGEST_REWARD)

    # A device's last decision is left out: the episode was cut off there, and did not end.
    decided = np.flatnonzero(decisions["action"] >= 0)
    devices = episode.tasks["device"][noted[decided]]
    followed = devices[:-1] == devices[1:]
    now, then = decided[:-1][followed], decided[1:][followed]
    action = decisions["action"][now]
    row, output = np.divmod(action, len(desk.outputs))
    unit_ratio = np.minimum(decisions["unit"][then] / decisions["unit"][now], LARGEST_UNIT_RATIO)
    transitions = Transitions(
        inputs=notes.inputs[now, row],
        output=output,
        base=notes.base[now, action],
        reward=reward[now].astype(np.float32),
        discount=(settings.gamma * unit_ratio).astype(np.float32),
        next_inputs=notes.inputs[then],
        next_base=notes.base[then],
    )
    return transitions, outcome
