"""Finds the fewest edges, or the most devices, with which each policy meets a goal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import Array
from edgepick_simulator.api import usual_episodes
from edgepick_simulator.engine.simulation import Outcome, check_fit
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.delays import split_by_kind
from edgepick_simulator.scoring.evaluation import BOUND, result_of
from edgepick_simulator.studies.bottleneck import EDGES, name_bottleneck, other_parts, relieved
from edgepick_simulator.studies.counts import Counts
from edgepick_simulator.studies.goals import MET, MISSED, Goal, measure_budget, verdict, worst
from edgepick_simulator.studies.jobs import Runner
from edgepick_simulator.studies.kinds import kinds_held_to, measure_kinds
from edgepick_simulator.studies.search import Search
from edgepick_simulator.studies.store import Job
from edgepick_simulator.studies.trials import (
    PolicySources,
    compiled_policy,
    play_trial,
    scenario_source,
    trial,
)
from edgepick_simulator.workload.episode import draw_episode

MIN_USUAL_EPISODES = 5  # with fewer, the margins are too wide to settle much


def judge_trial(job: Job) -> dict[str, Any]:
    delays: defaultdict[int, list[Array]] = defaultdict(list)  # by kind, and then by episode
    goals = [Goal(*goal) for goal in job["goals"]]
    spent: defaultdict[Goal, list[list[float]]] = defaultdict(list)  # by episode

    def collect(_policy: str, _episode: int, outcome: Outcome) -> None:
        episode, scored = outcome.episode, outcome.episode.scored
        every = np.where(outcome.tasks["dropped"], np.inf, outcome.tasks["delay_seconds"])[scored]
        for k, part in enumerate(
            split_by_kind(every, episode.tasks["kind"][scored], len(episode.kind_names))
        ):
            delays[k].append(part)
        for goal, kinds in zip(goals, job["kinds"], strict=True):
            if goal.budget is not None:
                used = outcome.tasks[goal.name][scored & np.isin(episode.tasks["kind"], kinds)]
                spent[goal].append([len(used), used.sum(), used @ used])

    def measured(goal: Goal, kinds: list[int]) -> dict[str, Any]:
        if goal.budget is None:
            return measure_kinds(goal, [(score.kinds[k].name, delays[k]) for k in kinds])
        kind = None if goal.kind is None else score.kinds[kinds[0]].name
        return {"kind": kind} | measure_budget(goal.name, goal.budget, np.array(spent[goal]))

    score = play_trial(job, collect, partial(relieved, part=job["relieve"]) if job["relieve"] else None)
    measures = list(map(measured, goals, job["kinds"]))
    return {"verdict": verdict(measures), "goals": measures, **result_of(score)}


class Planner:
    """Making one checks the inputs, and `run` does the work. `scenario` was loaded with `changes`."""

    def __init__(
        self,
        scenario: Scenario,
        changes: Mapping[str, Any],
        counts: Counts,
        goals: Sequence[Goal],
        policies: Sequence[str],
        episodes: int | None,
        seed: int,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        if BOUND in policies:
            raise UserError("the bound places no tasks, so it has no drops or percentiles to plan by")
        self.episodes = episodes or max(MIN_USUAL_EPISODES, usual_episodes(scenario))
        self._scenario, self._changes, self._counts = scenario, changes, counts
        self._goals, self._kinds, self._seed = goals, kinds_held_to(goals, scenario), seed
        self._policies = PolicySources(policies).given(parameters or {})
        self._searches = {name: self._new_search(name) for name in policies}

    def _new_search(self, name: str) -> Search:
        counts, policy = self._counts, compiled_policy(name)
        highest = counts.highest
        if policy and counts.table == "edges" and counts.others <= policy.max_edges:
            highest = min(highest, policy.max_edges - counts.others)
        elif policy:
            check_fit(draw_episode(self._scenario, self._seed, 0), policy)
        return Search(counts.table == "edges", counts.lowest, highest, counts.stated)

    def job(self, policy: str, count: int, relieve: str | None = None) -> Job:
        found = self._counts.changes(count)
        changes = {key: value for key, value in self._changes.items() if key not in found} | found
        job = trial(
            scenario_source(self._scenario, changes), self._policies[policy], self.episodes, self._seed
        )
        return job | {"goals": self._goals, "kinds": self._kinds, "relieve": relieve}

    def run(self, run: Runner) -> list[dict[str, Any]]:
        """The policies' searches go in step, so that each round has work for many cores."""
        searches = self._searches
        while wanted := [(name, count) for name in searches for count in searches[name].next_counts()]:
            points = run(judge_trial, [self.job(name, count) for name, count in wanted])
            for (name, count), point in zip(wanted, points, strict=True):
                searches[name].tried[count] = point
        reliefs = self._reliefs(run)
        return [self._result(name, reliefs.get(name)) for name in searches]

    def _reliefs(self, run: Runner) -> dict[str, dict[str, Any]]:
        failing = {name: count for name, s in self._searches.items() if (count := _to_explain(s)) is not None}
        reliefs: dict[str, dict[str, Any]] = {name: {} for name in failing}
        for parts in ([EDGES], other_parts(self._scenario)):
            unsolved = [name for name in failing if reliefs[name].get(EDGES, {}).get("verdict") != MET]
            wanted = [(name, part) for name in unsolved for part in parts]
            points = run(judge_trial, [self.job(name, failing[name], part) for name, part in wanted])
            for (name, part), point in zip(wanted, points, strict=True):
                reliefs[name][part] = point
        return reliefs

    def _result(self, name: str, reliefs: dict[str, Any] | None) -> dict[str, Any]:
        search = self._searches[name]
        answer, limit = search.answer, search.limit
        miss = None if answer is None else search.first_miss(answer)
        # That adding edges met the goal is evidence enough.
        bottleneck = name_bottleneck(reliefs) if reliefs else EDGES if miss is not None else None
        return {
            "policy": name,
            "count": answer,
            "changes": None if answer is None else self._counts.changes(answer),
            "first_miss": miss,
            "exceptions": [] if answer is None else search.exceptions(answer),
            "closest": search.closest if answer is None else None,
            "searched_up_to": max(search.tried),
            "limiting_kind": None if limit is None else worst(search.tried[limit]["goals"])["kind"],
            "limited_at": limit,
            "bottleneck": bottleneck,
            "relieved_at": _to_explain(search),
            "relieved": reliefs or {},
            "points": [{"count": count, **search.tried[count]} for count in sorted(search.tried)],
        }


def _to_explain(search: Search) -> int | None:
    """The count at which the goal was missed for a reason yet to be found."""
    if search.answer is None:
        return search.closest if search.tried[search.closest]["verdict"] == MISSED else None
    return None if search.fewest else search.first_miss(search.answer)
