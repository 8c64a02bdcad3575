"""Shows a plan's answers: as a table with a sentence for each policy, as JSON and as a report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from edgepick_cli.commands.study_run import setting
from edgepick_cli.output.report import Point, write_study_report
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.evaluation import without_episodes
from edgepick_simulator.studies import bottleneck
from edgepick_simulator.studies.counts import Counts
from edgepick_simulator.studies.goals import MET, UNSURE, Goal

Result = dict[str, Any]

_BOTTLENECKS = {
    bottleneck.EDGES: "the edges",
    bottleneck.UPLINKS: "the uplinks",
    bottleneck.WAY_BACK: "the way back",
    bottleneck.RUNNING_TIME: "the task's own running time",
    bottleneck.DEVICE_CPUS: "the device CPUs",
}
_FASTER = {
    bottleneck.UPLINKS: "uplinks",
    bottleneck.WAY_BACK: "way back",
    bottleneck.RUNNING_TIME: "edge CPUs",
    bottleneck.DEVICE_CPUS: "device CPUs",
}


def shown_count(result: Result) -> int:
    """The answer, or else the count that came closest."""
    return result["closest"] if result["count"] is None else result["count"]


def _points(result: Result) -> dict[int, Result]:
    return {point["count"]: point for point in result["points"]}


def _share(rate: float) -> str:
    return f"{rate:.2%}" if rate == 0 or rate >= 1e-3 else f"{rate * 100:.2g}%"


def _worst(point: Result) -> Result:
    return max(point["goals"], key=lambda one: one["late_rate"] / one["allowed_rate"])


@dataclass(frozen=True)
class Answers:
    scenario: Scenario
    counts: Counts
    goals: Sequence[Goal]
    episodes: int
    seed: int
    results: Sequence[Result]

    @property
    def _fewest(self) -> bool:
        return self.counts.table == "edges"

    def _title(self) -> str:
        wanted = "the fewest edges" if self._fewest else "the most devices"
        return f"{self.scenario.name}: {wanted} for {' and '.join(map(str, self.goals))}"

    def _notes(self) -> Iterator[str]:
        yield setting(self.episodes, self.seed)
        if self.counts.others:
            names = dict.fromkeys(group.name for group in self.counts.groups.values())
            yield f"Counts are of {', '.join(names)}, beside {self.counts.others:,} in other groups"
        if len(self.counts.groups) > 1:
            yield "The groups keep the scenario's proportions"
        if self.episodes == 1:
            yield "With one episode the intervals are too narrow: they take tasks to be independent"
        if any(self.scenario.traces):
            yield "Every episode replays the same trace, so the intervals do not cover other traffic"

    def _amount(self, count: int) -> str:
        words = f"{count:,} {self.counts.table.removesuffix('s' if count == 1 else '')}"
        if len(self.counts.groups) == 1 or not count:
            return words
        shares = zip(self.counts.groups.values(), self.counts.changes(count).values(), strict=True)
        return f"{words} ({', '.join(f'{share:,} {group.name}' for group, share in shares)})"

    def verdict(self, result: Result) -> str:
        said = self._no_answer(result) if result["count"] is None else self._answer(result)
        return " ".join([f"{result['policy']}:", *said, *self._bottleneck(result)])

    def _answer(self, result: Result) -> Iterator[str]:
        count, miss = result["count"], result["first_miss"]
        beyond = [n for n in _points(result) if (n < count if self._fewest else n > count)]
        unsure = [n for n in beyond if miss is None or abs(n - count) < abs(miss - count)]
        if self._fewest or beyond:
            yield f"{self._amount(count)}."
        else:
            yield f"at least {self._amount(count)}, where the search ends (--up-to)."
        if unsure:
            span = f"{unsure[0]:,}" if len(unsure) == 1 else f"{unsure[0]:,} to {unsure[-1]:,}"
            yield f"{span} may also do: more --episodes would tell."
        if result["exceptions"]:
            listed = ", ".join(f"{n:,}" for n in result["exceptions"])
            yield f"Beware: it misses the goal with {listed}, which should have been easier."

    def _no_answer(self, result: Result) -> Iterator[str]:
        closest, top = result["closest"], result["searched_up_to"]
        if _points(result)[closest]["verdict"] == UNSURE:
            yield f"too close to call. {self._amount(closest)} may do: more --episodes would tell."
        elif not self._fewest:
            yield f"no number of devices will do, not even {self.counts.lowest}."
        elif result["bottleneck"] == bottleneck.EDGES:
            yield f"no number of edges up to {top:,} will do."
        else:
            yield f"no number of edges will do (tried up to {top:,})."

    def _bottleneck(self, result: Result) -> Iterator[str]:
        part, relieved = result["bottleneck"], result["relieved"]
        if not relieved:
            return
        at = "" if result["count"] is None else f" at {result['relieved_at']:,}"
        yield (
            f"No one part is the bottleneck{at}:"
            if part == bottleneck.SEVERAL
            else (f"The bottleneck{at} is {_BOTTLENECKS[part]}:")
        )
        worst = _worst(relieved[bottleneck.EDGES])
        before = f"{_share(worst['late_rate'])} are {'dropped' if worst['goal'] == 'dropped' else 'late'}"
        if part in _FASTER:
            after = next(one for one in relieved[part]["goals"] if one["goal"] == worst["goal"])
            yield f"{before} with unlimited edge workers, and {_share(after['late_rate'])} with"
            yield f"the {_FASTER[part]} also {bottleneck.SPEEDUP} times as fast."
        else:
            yield f"{before} with unlimited edge workers."
        others = [
            _FASTER[one] for one in _FASTER if one != part and relieved.get(one, {}).get("verdict") == MET
        ]
        if others:
            yield f"Speeding up the {' or the '.join(others)} instead would meet the goal."

    def _cells(self, point: Result) -> Iterator[str]:
        for measured in point["goals"]:
            if "delay_seconds" in measured:
                delay = measured["delay_seconds"]
                yield "a drop" if delay is None else f"{delay * 1e3:,.{0 if delay >= 0.1 else 1}f}"
            rate = measured["late_rate"]
            margin = max(measured["late_rate_high"] - rate, rate - measured["late_rate_low"])
            yield f"{_share(rate)} ±{_share(margin)[:-1]}"

    def print_table(self) -> None:
        headings = []
        for goal in self.goals:
            delay = goal.delay_seconds
            headings += (
                ["dropped"] if delay is None else [f"{goal.name}\nms", f"late for\n{delay * 1e3:g} ms"]
            )
        table = Table(
            Column("policy", overflow="fold"),
            *(Column(name, justify="right", overflow="fold") for name in (self.counts.table, *headings)),
            Column("goal", no_wrap=True),
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            collapse_padding=True,
        )
        for result in self.results:
            points, first = _points(result), shown_count(result)
            beside = [] if result["count"] is None else [first + (-1 if self._fewest else 1)]
            for count in dict.fromkeys([first, *beside, result["first_miss"]]):
                if count in points:
                    name, point = result["policy"] if count == first else "", points[count]
                    style = "bold" if count == result["count"] else None
                    table.add_row(name, f"{count:,}", *self._cells(point), point["verdict"], style=style)

        console = Console(markup=False, highlight=False, emoji=False)
        console.print(self._title(), *(f"{note}." for note in self._notes()), sep="\n", soft_wrap=True)
        console.print(table)
        for result in self.results:
            console.print(self.verdict(result), soft_wrap=not console.is_terminal)
        console.print("\nMet means that the whole 95% interval (±) is within the goal. Drops are late.")

    def print_json(self) -> None:
        results = [
            result
            | {
                "answer": self.verdict(result),
                "relieved": {part: without_episodes(point) for part, point in result["relieved"].items()},
                "points": list(map(without_episodes, result["points"])),
            }
            for result in self.results
        ]
        question = {"find": self.counts.table, "goals": [goal._asdict() for goal in self.goals]}
        print(
            json.dumps(
                {"scenario": self.scenario.name, "seed": self.seed, **question, "results": results}, indent=2
            )
        )

    def write_report(self, path: Path, details: Mapping[int, Result], changes: Sequence[str]) -> None:
        by_count: dict[int, list[Result]] = {}
        for point in (point for result in self.results for point in result["points"]):
            # The goal's line must not be drawn against a percentile that leaves out the drops.
            delays = {
                f"{one['goal']}_delay_seconds": one["delay_seconds"]
                for one in point["goals"]
                if "delay_seconds" in one
            }
            by_count.setdefault(point["count"], []).append(point | delays)
        limits = {
            "drop_rate" if goal.delay_seconds is None else f"{goal.name}_delay_seconds": (
                goal.allowed_rate if goal.delay_seconds is None else goal.delay_seconds
            )
            for goal in self.goals
        }
        honest = [
            f"{goal.name} counts a drop as endless, and is blank where it falls on one"
            for goal in self.goals
            if goal.delay_seconds is not None
        ]
        write_study_report(
            path,
            title=self._title(),
            points=[Point({self.counts.table: n}, by_count[n], details.get(n)) for n in sorted(by_count)],
            goal=limits,
            verdicts=list(map(self.verdict, self.results)),
            notes=[*self._notes(), *changes, *honest],
        )
