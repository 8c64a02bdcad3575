"""Boils outcomes down to what a report shows, in space that does not grow with the tasks."""

from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.placement import Place
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.kinds import given_up
from edgepick_simulator.scoring.stages import stage_seconds
from edgepick_simulator.workload.episode import Episode

Details = dict[str, dict[str, Any]]  # by policy

STAGES = (
    "device wait",
    "local run",
    "uplink wait",
    "upload",
    "edge wait",
    "edge run",
    "return delay",
    "drops",
    "surcharges",
)
DROP_PLACES = ("on the device", "on the uplink", "at or after the edge", "nowhere to run", "given up")
WORST_DEVICES = 10

_TASKS_AT_A_TIME = 250_000
_BINS_IN_A_DECADE, _FIRST_DECADE, _DECADES = 200, -9, 20  # a nanosecond to past the longest deadline
_DELAY_POINTS = 200
_LOAD_STEPS, _LOAD_CELLS = 120, 6144  # with many edges, each gets fewer steps


class Recorder:
    """An `on_outcome` for `evaluation.evaluate`. Use one for each scenario."""

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

    def __call__(self, policy: str, number: int, outcome: Outcome) -> None:
        if policy not in self._tallies:
            self._tallies[policy] = _Tally(outcome)
        self._tallies[policy].add(outcome)

    def details(self) -> Details:
        """Plain JSON, by policy: under 10 kB each for a few edges, and under 100 kB for the most.

        | Key | Holds |
        | --- | --- |
        | `tasks` | how many were scored |
        | `unfinished` | pairs of a delay in seconds and the share of tasks that took longer or were dropped |
        | `stage_seconds` | the mean cost, split among `STAGES` |
        | `drops` | how many were dropped, by `DROP_PLACES` |
        | `load` | `seconds` of the first episode, and for each of `edges` its mean tasks in equal steps |
        | `worst_devices` | `device`, `tasks`, `mean_cost_seconds`, `drop_rate` and `offloaded_rate` |
        """
        return {policy: tally.details() for policy, tally in self._tallies.items()}


class _Tally:
    def __init__(self, first: Outcome) -> None:
        self._device_ids = first.episode.device_ids
        self._load = _edge_load(first)  # episodes differ in their edges and failures, so a mean would blur
        self._delays = np.zeros(_BINS_IN_A_DECADE * _DECADES, int)
        self._stages = np.zeros(len(STAGES))
        self._drops = np.zeros(len(DROP_PLACES), int)
        self._devices = np.zeros((5, len(self._device_ids)))  # tasks, offloaded, weight, cost, drops

    def add(self, outcome: Outcome) -> None:
        episode, scored = outcome.episode, outcome.episode.scored
        for part in _parts(episode):
            tasks, results = episode.tasks[part][scored[part]], outcome.tasks[part][scored[part]]
            bins = _delay_bins(results["delay_seconds"][~results["dropped"]])
            self._delays += np.bincount(bins, minlength=len(self._delays))
            importance = episode.fleet.kinds["importance"][tasks["kind"]]
            self._stages += _cost_by_stage(tasks, results, importance, episode.tick_seconds)
            self._drops += _drop_places(
                tasks[results["dropped"]], results[results["dropped"]], episode.tick_seconds
            )
            weights = (
                None,
                results["placement"]["kind"] == Place.EDGE,
                importance,
                results["cost_seconds"],
                importance * results["dropped"],
            )
            self._devices += [np.bincount(tasks["device"], each, len(self._device_ids)) for each in weights]

    def details(self) -> dict[str, Any]:
        tasks, weight = int(self._devices[0].sum()), self._devices[2].sum()
        return {
            "tasks": tasks,
            "unfinished": _unfinished(self._delays, tasks),
            "stage_seconds": dict(zip(STAGES, (self._stages / (weight or 1)).tolist(), strict=True)),
            "drops": dict(zip(DROP_PLACES, self._drops.tolist(), strict=True)),
            "load": self._load,
            "worst_devices": self._worst_devices(),
        }

    def _worst_devices(self) -> list[dict[str, Any]]:
        tasks, offloaded, weight = self._devices[:3]
        cost, drops = self._devices[3:] / np.where(tasks, weight, 1)
        active = np.flatnonzero(tasks)
        return [
            {
                "device": self._device_ids[d],
                "tasks": int(tasks[d]),
                "mean_cost_seconds": float(cost[d]),
                "drop_rate": float(drops[d]),
                "offloaded_rate": float(offloaded[d] / tasks[d]),
            }
            for d in active[np.argsort(-cost[active], kind="stable")[:WORST_DEVICES]]
        ]


def _parts(episode: Episode) -> list[slice]:
    return [slice(i, i + _TASKS_AT_A_TIME) for i in range(0, len(episode.tasks), _TASKS_AT_A_TIME)]


def _delay_bins(seconds: Array) -> Array:
    """Each delay is rounded up to the end of its bin, by at most 1.2%."""
    decades = np.log10(np.maximum(seconds, 10.0**_FIRST_DECADE)) - _FIRST_DECADE
    return np.ceil(decades * _BINS_IN_A_DECADE - 1e-6).astype(int)


def _unfinished(counts: Array, tasks: int) -> list[list[float]]:
    bins = np.flatnonzero(counts)
    if len(bins) > _DELAY_POINTS:
        bins = bins[np.linspace(0, len(bins) - 1, _DELAY_POINTS).round().astype(int)]
    seconds = 10 ** (bins / _BINS_IN_A_DECADE + _FIRST_DECADE)
    return np.column_stack([seconds, (tasks - counts.cumsum()[bins]) / max(tasks, 1)]).tolist()


def _cost_by_stage(tasks: Array, results: Array, importance: Array, tick_seconds: float) -> list[float]:
    dropped, stages = results["dropped"], stage_seconds(tasks, results, tick_seconds)
    finished = [float(seconds @ (importance * ~dropped)) for seconds in stages.values()]
    surcharges = importance * results["surcharge_seconds"]
    return [*finished, (results["cost_seconds"] - surcharges)[dropped].sum(), surcharges.sum()]


def _drop_places(tasks: Array, dropped: Array, tick_seconds: float) -> Array:
    """By where each was when it fell due. A late task may have run on from there."""
    left_in_time = (dropped["left_device"] - tasks["time"]) * tick_seconds < tasks["deadline_seconds"]
    kind, arrived = dropped["placement"]["kind"], (dropped["left_edge"] > 0) & left_in_time
    places = (kind == Place.LOCAL, (kind == Place.EDGE) & ~arrived, arrived, kind == Place.NONE)
    gave_up = given_up(dropped)
    return np.count_nonzero([*(place & ~gave_up for place in places), gave_up], axis=1)


def _edge_load(outcome: Outcome) -> dict[str, Any]:
    """The mean number of tasks at each edge in each step, counting those of devices that never ask."""
    episode = outcome.episode
    edges = len(episode.edge_ids)
    if not edges or not len(episode.tasks):
        return {"seconds": 0.0, "edges": {}}
    steps, last = min(_LOAD_STEPS, _LOAD_CELLS // edges), episode.tasks[-1]
    seconds = float(last["time"] * episode.tick_seconds + last["deadline_seconds"])
    changes = np.zeros(edges * (steps + 2))
    for part in _parts(episode):
        results = outcome.tasks[part]
        results = results[results["left_edge"] > 0]
        for moment, sign in (("left_device", 1), ("left_edge", -1)):
            # A task that comes part of the way through a step counts for the rest of it, then in full.
            into, step = np.modf(np.minimum(results[moment] * episode.tick_seconds / seconds, 1) * steps)
            cell = results["placement"]["edge"].astype(int) * (steps + 2) + step.astype(int)
            changes += sign * np.bincount(cell, 1 - into, len(changes))
            changes += sign * np.bincount(cell + 1, into, len(changes))
    loads = np.abs(changes.reshape(edges, -1).cumsum(axis=1)[:, :steps].round(6))
    return {"seconds": seconds, "edges": dict(zip(episode.edge_ids, loads.tolist(), strict=True))}
