"""What a site must achieve, and whether some episodes show that it does."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.time import TOLERANCE
from edgepick_simulator.scoring.scores import Z_95, ratio_margin

MET, UNSURE, MISSED = _VERDICTS = "met", "unsure", "missed"

_NUMBER = r"(\d{1,12}(?:\.\d+)?|\.\d+)"
_KIND = r"(?:(.+)\.)?"
_DROPS = re.compile(rf"{_KIND}dropped\s*(?:<=|<|=)\s*{_NUMBER}\s*%", re.IGNORECASE)
_PERCENTILE = re.compile(rf"{_KIND}p(\d\d?(?:\.\d+)?)\s*(?:<=|<|=)\s*{_NUMBER}\s*(ms|s)", re.IGNORECASE)
_BUDGET = re.compile(rf"{_KIND}(joules|money)\s*(?:<=|<|=)\s*({_NUMBER}(?:e-?\d\d?)?)", re.IGNORECASE)


class Goal(NamedTuple):
    """A limit on the share of late tasks, or a budget. A dropped task is late, whatever the delay allowed."""

    name: str  # "dropped", "joules", "money", or such as "p95"
    allowed_rate: float  # 1 for a budget
    delay_seconds: float | None = None
    kind: str | None = None  # a name or a number; without one, the goal is for every kind
    budget: float | None = None  # for a task, on average over all its kinds

    def __str__(self) -> str:
        if self.budget is not None:
            return f"under {amount(self.name, self.budget)} a task"
        if self.delay_seconds is None:
            return f"under {self.allowed_rate * 100:g}% dropped"
        return f"{self.name} within {self.delay_seconds * 1e3:g} ms"


def amount(name: str, value: float) -> str:
    return f"{value:.4g} {'J' if name == 'joules' else 'in money'}"


def parse_goals(texts: Iterable[str]) -> list[Goal]:
    goals: dict[tuple[str | None, str], Goal] = {}
    for text in map(str.strip, ",".join(texts).split(",")):
        if match := _DROPS.fullmatch(text):
            goal = Goal("dropped", float(match[2]) / 100, kind=match[1])
        elif match := _PERCENTILE.fullmatch(text):
            rank, seconds = float(match[2]), float(match[3]) / (1e3 if match[4].lower() == "ms" else 1)
            goal = Goal(f"p{rank:g}", round(1 - rank / 100, 12), seconds, match[1])
        elif match := _BUDGET.fullmatch(text):
            goal = Goal(match[2].lower(), 1.0, kind=match[1], budget=float(match[3]))
        else:
            raise UserError(
                "a goal has its unit, as in dropped=1%, p95=200ms or p99.9=1.5s, or is a budget for each "
                "task, as in joules=0.5 or money=0.001. It may start with a kind, "
                f"as in alarm.dropped=0.1%: not {text!r}"
            )
        if goal.budget == 0:
            raise UserError(f"{text}: give a budget above 0")
        if goal.budget is None and not 0 < goal.allowed_rate < 1:
            raise UserError(
                f"{text}: give a share above 0% and below 100%. No number of episodes can show that "
                "no task is ever late, but they can show dropped=0.01%"
            )
        if goals.setdefault((goal.kind, goal.name), goal) is not goal:
            raise UserError(f"there are two goals for {goal.name}")
    return list(goals.values())


def measure(goal: Goal, delays: Sequence[Array]) -> dict[str, Any]:
    """`delays` has an array for each episode, in which a drop is infinite."""
    limit = math.inf if goal.delay_seconds is None else goal.delay_seconds * (1 + TOLERANCE)
    tasks = [len(episode) for episode in delays]
    late = [float(np.count_nonzero(np.isinf(episode) | (episode > limit))) for episode in delays]
    rate = sum(late) / max(sum(tasks), 1)
    # Late tasks come in clumps, which only the spread between episodes shows. Wilson's interval is
    # the wider one where there are few or none.
    margin = ratio_margin(late, tasks) or 0.0
    low, high = _wilson(rate, sum(tasks)) if any(tasks) else (0.0, 1.0)
    low, high = max(0.0, min(low, rate - margin)), min(1.0, max(high, rate + margin))
    measured = {
        "goal": goal.name,
        "verdict": MET if high < goal.allowed_rate else MISSED if low > goal.allowed_rate else UNSURE,
        "tasks": sum(tasks),
        "late_rate": rate,
        "late_rate_low": low,
        "late_rate_high": high,
        "allowed_rate": goal.allowed_rate,
    }
    if goal.delay_seconds is not None:
        every = np.concatenate(delays) if any(tasks) else [math.inf]
        delay = float(np.quantile(every, 1 - goal.allowed_rate, method="inverted_cdf"))
        measured["delay_seconds"] = None if math.isinf(delay) else delay
    return measured


def measure_budget(name: str, budget: float, totals: Array) -> dict[str, Any]:
    """`totals` has a row for each episode: its tasks, what they used, and the sum of the squares of that."""
    tasks, used, squares = totals.sum(axis=0).tolist()
    mean = used / max(tasks, 1)
    over_tasks = Z_95 * math.sqrt(max(0.0, squares - used * mean)) / max(tasks, 1)
    margin = max(over_tasks, ratio_margin(totals[:, 1].tolist(), totals[:, 0].tolist()) or 0.0)
    low, high = max(0.0, mean - margin), mean + margin
    return {
        "goal": name,
        "verdict": MET if tasks and high < budget else MISSED if low > budget else UNSURE,
        "tasks": int(tasks),
        "mean": mean,
        "mean_low": low,
        "mean_high": high,
        "budget": budget,
    }


def tasks_needed(allowed_rate: float) -> int:
    """The fewest tasks that can show a goal to be met: Wilson's interval for none late just fits it."""
    return math.floor(Z_95**2 * (1 / allowed_rate - 1)) + 1


def _wilson(rate: float, count: int, z: float = Z_95) -> tuple[float, float]:
    middle, scale = rate + z**2 / (2 * count), 1 + z**2 / count
    half = z * math.sqrt(rate * (1 - rate) / count + z**2 / (4 * count**2))
    return (middle - half) / scale, (middle + half) / scale


def verdict(measures: Sequence[dict[str, Any]]) -> str:
    return worst(measures)["verdict"]


def worst(measures: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """By verdict, and then by how late its tasks are, or may be."""
    return max(
        measures,
        key=lambda one: (_VERDICTS.index(one["verdict"]), excess([one]), excess([one], "_high")),
    )


def excess(measures: Sequence[dict[str, Any]], end: str = "") -> float:
    """As a multiple of what is allowed, for the goal that fares worst. `end` may be "_low" or "_high"."""
    return max(
        one[f"mean{end}"] / one["budget"] if "budget" in one else one[f"late_rate{end}"] / one["allowed_rate"]
        for one in measures
    )
