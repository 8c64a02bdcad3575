"""Shows a plan's answers: as a table with a sentence for each policy, as JSON and as a report."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from edgepick_cli.output.display import episodes_note, round_trip_note
from edgepick_cli.output.kinds import printable
from edgepick_cli.output.report import Limit, Point, write_study_report
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scoring.evaluation import without_episodes
from edgepick_simulator.studies import bottleneck
from edgepick_simulator.studies.counts import Counts
from edgepick_simulator.studies.goals import MET, UNSURE, Goal, amount, tasks_needed, worst

Result = dict[str, Any]

_BOTTLENECKS = {
    bottleneck.EDGES: "the edges",
    bottleneck.UPLINKS: "the uplinks",
    bottleneck.RETURN_DELAY: "the return delay",
    bottleneck.RUNNING_TIME: "the task's own running time",
    bottleneck.DEVICE_CPUS: "the device CPUs",
    bottleneck.QUERIES: "the query round trip",
    bottleneck.AIR: "the shared airtime",
    bottleneck.HANDOVERS: "the handovers",
}
_FASTER = {
    bottleneck.UPLINKS: "uplinks",
    bottleneck.RETURN_DELAY: "return delay",
    bottleneck.RUNNING_TIME: "edge CPUs",
    bottleneck.DEVICE_CPUS: "device CPUs",
    bottleneck.QUERIES: "query round trip",
    bottleneck.AIR: "contention for the air",
    bottleneck.HANDOVERS: "handover gaps",
}
_GONE = (bottleneck.QUERIES, bottleneck.AIR, bottleneck.HANDOVERS)
_RATES_OF_EXCHANGE = {"joules": "seconds_per_joule", "money": "seconds_per_money"}


def shown_count(result: Result) -> int:
    """The answer, or else the count that came closest."""
    return result["closest"] if result["count"] is None else result["count"]


def _points(result: Result) -> dict[int, Result]:
    return {point["count"]: point for point in result["points"]}


def _share(rate: float) -> str:
    return f"{rate:.2%}" if rate == 0 or rate >= 1e-3 else f"{rate * 100:.2g}%"


def _late(measured: Result) -> str:
    return "dropped" if measured["goal"] == "dropped" else "late"


def _figure(measured: Result) -> str:
    if "budget" in measured:
        return amount(measured["goal"], measured["mean"])
    return _share(measured["late_rate"])


def _whose(measured: Result) -> str:
    """A general budget is for all kinds together."""
    return "all" if measured["kind"] is None else printable(measured["kind"])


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

    @property
    def _by_kind(self) -> bool:
        return len(self.scenario.spec.tasks) > 1

    def _scope(self, goal: Goal) -> str:
        if goal.kind is not None:
            return f" in kind {printable(goal.kind)}"
        if goal.budget is not None:
            return ""
        has_exceptions = any(other.name == goal.name and other is not goal for other in self.goals)
        return " in every other kind" if has_exceptions else " in every kind" if self._by_kind else ""

    def _title(self) -> str:
        wanted = "the fewest edges" if self._fewest else "the most devices"
        goals = sorted(self.goals, key=lambda goal: goal.kind is None)
        return f"{self.scenario.name}: {wanted} for {' and '.join(f'{g}{self._scope(g)}' for g in goals)}"

    def _notes(self) -> Iterator[str]:
        yield episodes_note(self.episodes, self.seed)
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
        return " ".join([f"{result['policy']}:", *said, *self._limit(result), *self._bottleneck(result)])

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

    def _limit(self, result: Result) -> Iterator[str]:
        """Names the kind that keeps the answer from being better, and says if its tasks are too few."""
        if not (count := result["limited_at"]) and result["count"] is not None:
            return  # no kind stands out where there are no edges at all
        measured = worst(_points(result)[count]["goals"])
        if "budget" in measured:
            whose = "" if measured["kind"] is None else f" of {_whose(measured)}"
            uses = f"a task{whose} uses {_figure(measured)}"
            yield f"The budget sets the limit: {uses} with {self._amount(count)}."
            yield f"A higher {_RATES_OF_EXCHANGE[measured['goal']]} asks policies to use less."
            return
        kind, tasks, needed = (
            printable(measured["kind"]),
            measured["tasks"],
            tasks_needed(measured["allowed_rate"]),
        )
        if measured["verdict"] == UNSURE and tasks < needed:
            whose = f"Kind {kind}" if self._by_kind else "The site"
            advice = (
                f", or about --episodes {math.ceil(1.2 * self.episodes * needed / tasks)}" if tasks else ""
            )
            yield f"{whose} had {tasks:,} tasks, and showing its goal takes at least {needed:,}{advice}."
        elif self._by_kind:
            rate = f"{_share(measured['late_rate'])} of its tasks are {_late(measured)}"
            yield f"Kind {kind} sets the limit: {rate} with {self._amount(count)}."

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
        goals = relieved[bottleneck.EDGES]["goals"]
        measured = worst(goals)
        whose = f" of {_whose(measured)}" if self._by_kind and measured["kind"] is not None else ""
        if "budget" in measured:
            before = f"a task{whose} uses {_figure(measured)}"
        else:
            before = f"{_figure(measured)}{whose} are {_late(measured)}"
        if part in _FASTER:
            same = relieved[part]["goals"][goals.index(measured)]
            after = next(one for one in same.get("kinds", [same]) if one["kind"] == measured["kind"])
            yield f"{before} with unlimited edge workers, and {_figure(after)} with"
            gain = "gone" if part in _GONE else f"{bottleneck.SPEEDUP} times as fast"
            yield f"the {_FASTER[part]} also {gain}."
        else:
            yield f"{before} with unlimited edge workers."
        cures = [one for one in _FASTER if one != part and relieved.get(one, {}).get("verdict") == MET]
        for verb, is_gone in (("Speeding up", False), ("Removing", True)):
            if others := [_FASTER[one] for one in cures if (one in _GONE) == is_gone]:
                yield f"{verb} the {' or the '.join(others)} instead would meet the goal."

    def _cells(self, point: Result) -> Iterator[str]:
        for measured in point["goals"]:
            if "budget" in measured:
                yield f"{measured['mean']:.3g} ±{measured['mean_high'] - measured['mean']:.1g}"
                continue
            if "delay_seconds" in measured:
                delay = measured["delay_seconds"]
                yield "a drop" if delay is None else f"{delay * 1e3:,.{0 if delay >= 0.1 else 1}f}"
            rate = measured["late_rate"]
            margin = max(measured["late_rate_high"] - rate, rate - measured["late_rate_low"])
            yield f"{_share(rate)} ±{_share(margin)[:-1]}"
        if self._by_kind:
            yield _whose(worst(point["goals"]))

    def print_table(self) -> None:
        headings = []
        for goal in self.goals:
            delay, kind = goal.delay_seconds, "" if goal.kind is None else f"{printable(goal.kind)}\n"
            names = [goal.name] if delay is None else [f"{goal.name}\nms", f"late for\n{delay * 1e3:g} ms"]
            headings += [kind + name for name in names]
        headings += ["worst\nkind"] if self._by_kind else []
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
        if self._by_kind:
            but = ", but a budget's is a mean" if any(goal.budget for goal in self.goals) else ""
            console.print(f"Each figure is that of the kind that fares worst by its goal{but}.")
        for note in round_trip_note(result["points"][0] for result in self.results):
            console.print(f"{note}.", soft_wrap=True)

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

    def _limit_line(self, number: int) -> tuple[str, Limit]:
        """The key under which the report finds a goal's figure, and the line to draw."""
        goal = self.goals[number]
        if goal.budget is not None:
            key = f"mean_{goal.name}" if goal.kind is None else f"goal_{number}_{goal.name}"
            return key, Limit(f"{goal.name.capitalize()} for each {goal.kind or 'task'}", goal.budget)
        whose = f", {goal.kind or 'worst kind'}" if self._by_kind else ""
        if goal.delay_seconds is None:
            return f"goal_{number}_rate" if whose else "drop_rate", Limit(
                f"Dropped{whose}", goal.allowed_rate
            )
        key = f"goal_{number}_seconds" if whose else f"{goal.name}_delay_seconds"
        return key, Limit(f"{goal.name} of delay{whose}", goal.delay_seconds)

    def write_report(self, path: Path, details: Mapping[int, Result], changes: Sequence[str]) -> None:
        limits = dict(map(self._limit_line, range(len(self.goals))))
        by_count: dict[int, list[Result]] = {}
        for point in (point for result in self.results for point in result["points"]):
            # A goal's line must not be drawn against figures that pool the kinds, or leave out the drops.
            figures = [
                one.get("delay_seconds", one.get("mean", one.get("late_rate"))) for one in point["goals"]
            ]
            by_count.setdefault(point["count"], []).append(point | dict(zip(limits, figures, strict=False)))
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
