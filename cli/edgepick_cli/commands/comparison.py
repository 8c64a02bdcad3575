"""Plays some policies on a scenario, and shows how they did."""

import json
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from edgepick_cli.output.display import extent, latency_note, note_first_run, print_results, progress_bar
from edgepick_cli.output.report import REPORT, Recorder, write_comparison_report
from edgepick_cli.output.tasks_csv import TASKS_CSV, writing_tasks
from edgepick_policy.files import check_outputs
from edgepick_simulator.api import usual_episodes
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scenario.changes import parse_change
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import (
    BOUND,
    Runner,
    baselines_for,
    check_tasks_arrived,
    evaluate,
    result_of,
    without_episodes,
)
from edgepick_simulator.scoring.own_rules.parameters import split_changes
from edgepick_simulator.scoring.runners import runner_named, with_parameters
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.workload.episode import draw_episode


def runners_named(names: Iterable[str]) -> dict[str, Runner | None]:
    return {name: runner_named(name) for name in names}


class Comparison:
    def __init__(
        self,
        scenario: str,
        changes: list[str] | None,
        episodes: int | None,
        seed: int,
        tasks_out: Path | None,
        report: Path | None,
        reads: Iterable[Path | None],
    ) -> None:
        """`reads` has the files that the command reads besides the scenario's."""
        of_scenario, self._parameters = split_changes(dict(map(parse_change, changes or ())))
        self._scenario, self._changes, self._seed = load_scenario(scenario, of_scenario), changes or [], seed
        self._tasks_out, self._report, self._recorder = tasks_out, report, Recorder()
        check_outputs([(tasks_out, TASKS_CSV), (report, REPORT)], [*self._scenario.files, *reads])
        self._episodes = episodes or usual_episodes(self._scenario)
        note_first_run()

    def references(self) -> list[str]:
        """What a policy is shown beside."""
        return [*baselines_for(self._scenario), BOUND]

    def run(self, runners: Mapping[str, Runner | None]) -> list[Score]:
        runners = with_parameters(runners, self._parameters)
        with (
            writing_tasks(self._tasks_out) if self._tasks_out else nullcontext() as write,
            progress_bar() as bar,
        ):

            def collect(policy: str, number: int, outcome: Outcome) -> None:
                if write:
                    write(policy, number, outcome)
                if self._report:
                    self._recorder(policy, number, outcome)

            numbers = bar.track(range(self._episodes), description="Playing episodes")
            episodes = (draw_episode(self._scenario, self._seed, i) for i in numbers)
            scores = list(evaluate(episodes, runners, collect).values())
            check_tasks_arrived(self._scenario.name, sum(scores[0].tasks))
        return scores

    def show(self, scores: list[Score], as_json: bool, served: Mapping[str, Any] | None = None) -> None:
        """`served` is what a replay adds to the first result."""
        name, results = self._scenario.name, list(map(result_of, scores))
        results[0].update(served or {})
        if self._report:  # first, since the reader of standard output may stop early
            facts = [
                f"{extent(results[0])}, with seed {self._seed}",
                *self._changes,
                *latency_note(results[0]),
            ]
            write_comparison_report(
                self._report,
                title=name,
                results=results,
                details=self._recorder.details(),
                notes=facts,
            )
        if as_json:
            shown = list(map(without_episodes, results))
            print(json.dumps({"scenario": name, "seed": self._seed, "results": shown}, indent=2))
        else:
            print_results(name, results)
