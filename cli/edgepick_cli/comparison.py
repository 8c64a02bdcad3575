"""Plays some policies on a scenario, and shows how they did."""

import json
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from edgepick_cli.display import note_first_run, print_results, progress_bar
from edgepick_cli.inputs import check_output, open_scenario
from edgepick_cli.tasks_csv import writing_tasks
from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from edgepick_simulator.episode import draw_episode
from edgepick_simulator.evaluation import BOUND, Player, evaluate, in_process

USUAL_EPISODES = 20
USUAL_TASKS = 100_000  # over all episodes


def players_named(names: Iterable[str]) -> dict[str, Player | None]:
    return {name: None if name == BOUND else in_process(load_policy(name)) for name in names}


class Comparison:
    def __init__(
        self,
        scenario: str,
        changes: list[str] | None,
        episodes: int | None,
        seed: int,
        tasks_out: Path | None,
    ) -> None:
        self._scenario, self._seed, self._tasks_out = open_scenario(scenario, changes), seed, tasks_out
        if tasks_out:
            check_output(tasks_out, [self._scenario])
        self._episodes = episodes or self._usual_episodes()
        note_first_run()

    def _usual_episodes(self) -> int:
        if any(self._scenario.traces):
            return 1
        tasks = len(draw_episode(self._scenario, 0, 0).tasks)
        return max(1, min(USUAL_EPISODES, USUAL_TASKS // max(tasks, 1)))

    def run(self, players: Mapping[str, Player | None]) -> list[dict[str, Any]]:
        with (
            writing_tasks(self._tasks_out) if self._tasks_out else nullcontext() as write,
            progress_bar() as bar,
        ):
            numbers = bar.track(range(self._episodes), description="Playing episodes")
            scores = evaluate((draw_episode(self._scenario, self._seed, i) for i in numbers), players, write)
            results = [score.summary() for score in scores.values()]
            if not results[0]["tasks"]:
                raise UserError(
                    f"{self._scenario.name}: no task arrived; raise rate_per_second or duration_seconds"
                )
        return results

    def show(self, results: list[dict[str, Any]], as_json: bool) -> None:
        if as_json:
            print(
                json.dumps(
                    {"scenario": self._scenario.name, "seed": self._seed, "results": results}, indent=2
                )
            )
        else:
            print_results(self._scenario.name, results)
