"""What befalls the fleet in each case of the faults benchmark, and how each is scored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, inf, sqrt
from statistics import fmean, variance
from typing import NamedTuple, Protocol

from benchmarks.harness.tables import MISSED, at_least, at_most
from benchmarks.live.cases import Case, arrivals, warm_up
from benchmarks.live.script import SERVICE, Action, Arrival, Event, Played, Record, Script

OURS, HAPROXY, HINTED = "edgepick", "haproxy", "hinted"
Runs = dict[str, list[Played]]  # by script, and then by seed

_SETTLE_SECONDS = 5.0  # for a site to learn, after a start or a mend
FIRST_SECONDS = 2.0  # of a fault, in which a site should notice it
_MOST_FIRST_ATTEMPTS = 12  # "about 10"
_LEAST_PROBE_SECONDS = 2.0  # "every few seconds"
_RESTART_SECONDS = 10.0  # the longest that the service may take to start
_STAY_SECONDS = 2.0  # of a new device


class Row(NamedTuple):
    figure: str
    ours: str
    beside: str = ""
    target: str = ""


class FaultCase(Protocol):
    def scripts(self, policy: str, seed: int) -> dict[str, Script]: ...
    def rows(self, runs: Runs) -> Iterator[Row]: ...


@dataclass(frozen=True)
class BrokenEdge:
    seconds: float
    action: Action
    edge: str

    def scripts(self, policy: str, seed: int) -> dict[str, Script]:
        start, end = _span(self.seconds)
        mend: Action = "start" if self.action == "kill" else "mend"
        events = Event(start, self.action, self.edge), Event(end, mend, self.edge)
        ours = _steady(60, end + _SETTLE_SECONDS, policy, seed)._replace(events=events)
        return {OURS: ours, HAPROXY: ours._replace(policy=None)}

    def rows(self, runs: Runs) -> Iterator[Row]:
        start, end = _span(self.seconds)
        ours, theirs = (_percent_met(_between(runs[name], start, end)) for name in (OURS, HAPROXY))
        target = _verdict("at least 97% and HAProxy's", ours >= max(97, theirs))
        yield Row("met in the fault", f"{ours:.1f}%", f"HAProxy: {theirs:.1f}%", target)

        noticed = start + FIRST_SECONDS
        for when, since, until, most in (
            (f"in its first {FIRST_SECONDS:g} s", start, noticed, _MOST_FIRST_ATTEMPTS),
            ("in the rest of it", noticed, end, ceil((end - noticed) / _LEAST_PROBE_SECONDS)),
        ):
            count = fmean(sum(since <= at < until for at in run.attempts(self.edge)) for run in runs[OURS])
            target = "" if self.action == "slow" else at_most(count, most)  # a slow edge is still of use
            yield Row(f"attempts at the edge {when}", f"{count:.1f}", target=target)

        ours, theirs = (_percent_met(_between(runs[name], end, inf)) for name in (OURS, HAPROXY))
        yield Row(f"met in the {_SETTLE_SECONDS:g} s after it", f"{ours:.1f}%", f"HAProxy: {theirs:.1f}%")


@dataclass(frozen=True)
class Outage:
    seconds: float

    def scripts(self, policy: str, seed: int) -> dict[str, Script]:
        """The tasks before the outage come again after it, in a loop, so that like is compared with like."""
        start, end = _span(self.seconds)
        plain, period = _steady(90, end, policy, seed), start - _SETTLE_SECONDS
        again = [
            task._replace(seconds=task.seconds - _SETTLE_SECONDS + end + lap * period)
            for lap in range(ceil((_RESTART_SECONDS + _SETTLE_SECONDS) / period) + 1)
            for task in plain.arrivals
            if _SETTLE_SECONDS <= task.seconds < start
        ]
        events = Event(start, "kill", SERVICE), Event(end, "start", SERVICE)
        ours = plain._replace(arrivals=plain.arrivals + again, events=events)
        return {OURS: ours, HAPROXY: plain._replace(policy=None)}

    def rows(self, runs: Runs) -> Iterator[Row]:
        start, end = _span(self.seconds)
        ours, theirs = (_percent_met(_between(runs[name], start, end)) for name in (OURS, HAPROXY))
        beside = f"HAProxy, left running: {theirs:.1f}%"
        yield Row("met in the outage", f"{ours:.1f}%", beside, at_least(ours, 95, "%"))

        before, after = _between(runs[OURS], _SETTLE_SECONDS, start), []
        for run in runs[OURS]:
            if (back := run.event_seconds[-1]) > end + _RESTART_SECONDS:
                raise RuntimeError(f"the service took {back - end:.0f} s to start: is the machine busy?")
            after += run.between(back + _SETTLE_SECONDS, back + start)
        when = f"from {_SETTLE_SECONDS:g} s after it is back"
        yield Row(f"met {when}", f"{_percent_met(after):.1f}%", f"before: {_percent_met(before):.1f}%")
        yield Row(f"mean cost {when}", f"{_cost_ms(after):.0f} ms", f"before: {_cost_ms(before):.0f} ms")


@dataclass(frozen=True)
class NewEdge:
    seconds: float
    edge: str = "middling"  # without it, demand is 83% of the capacity

    def scripts(self, policy: str, seed: int) -> dict[str, Script]:
        start, end = _span(self.seconds)
        return {OURS: _steady(60, end, policy, seed)._replace(events=(Event(start, "start", self.edge),))}

    def rows(self, runs: Runs) -> Iterator[Row]:
        longest = max(min(run.attempts(self.edge), default=inf) - run.event_seconds[0] for run in runs[OURS])
        figure = "longest from its reporter to its first task"
        # A task that comes before the edge exists would pass for a prompt one.
        yield Row(figure, f"{longest:.2f} s", target=_verdict("at most 1 s", 0 <= longest <= 1))


@dataclass(frozen=True)
class NoHints:
    seconds: float
    demand: int

    def scripts(self, policy: str, seed: int) -> dict[str, Script]:
        cold = _steady(self.demand, _SETTLE_SECONDS + self.seconds, policy, seed)
        warm = cold._replace(arrivals=warm_up(2 * self.seconds, seed) + cold.arrivals)
        return {OURS: cold._replace(hints="none"), HINTED: warm._replace(hints="true")}

    def rows(self, runs: Runs) -> Iterator[Row]:
        ours, hinted = (_cost_ms(_between(runs[name], _SETTLE_SECONDS, inf)) for name in (OURS, HINTED))
        figure, excess = f"mean cost from {_SETTLE_SECONDS:g} s after a cold start", 100 * (ours / hinted - 1)
        yield Row(figure, f"{ours:.0f} ms", f"true hints: {hinted:.0f} ms", at_most(excess, 3, "% more"))


@dataclass(frozen=True)
class NewDevices:
    seconds: float

    def scripts(self, policy: str, seed: int) -> dict[str, Script]:
        steady = _steady(60, 2 * self.seconds, policy, seed)
        tasks = warm_up(self.seconds, seed) + [_with_turnover(task) for task in steady.arrivals]
        return {OURS: steady._replace(arrivals=tasks, hints="none")}

    def rows(self, runs: Runs) -> Iterator[Row]:
        first: dict[tuple[str, str], list[float]] = defaultdict(list)
        later: dict[tuple[str, str], list[float]] = defaultdict(list)
        for run in runs[OURS]:
            busy_until: dict[str, float] = {}
            for record in run.records:
                seconds, device, kind = record.arrival
                like = device.rpartition("-")[0], kind
                if "+" in device and device not in busy_until:
                    first[like].append(1e3 * record.cost)
                elif busy_until.get(device, 0) <= seconds:  # a first task always finds its device idle
                    later[like].append(1e3 * record.cost)
                busy_until[device] = max(busy_until.get(device, 0), record.ended_seconds)
        pairs = [(cost, fmean(later[like])) for like in first if later[like] for cost in first[like]]
        ours, usual = (fmean(costs) for costs in zip(*pairs, strict=True))
        error = sqrt(variance(cost - mean for cost, mean in pairs) / len(pairs))
        target = at_most(ours - usual, round(2 * error), " ms more (2 standard errors)")
        yield Row(
            f"mean cost of {len(pairs)} first tasks", f"{ours:.0f} ms", f"later: {usual:.0f} ms", target
        )


def _with_turnover(task: Arrival) -> Arrival:
    """Every second device is replaced again and again, each at its own times, so that demand stays level."""
    number = int(task.device.rpartition("-")[2])
    turn = int(task.seconds / _STAY_SECONDS + number / 10)
    return task._replace(device=f"{task.device}+{turn}") if number % 2 else task


def _span(seconds: float) -> tuple[float, float]:
    """When a fault of that length starts and ends."""
    start = _SETTLE_SECONDS + seconds / 2
    return start, start + seconds


def _steady(demand: int, seconds: float, policy: str, seed: int) -> Script:
    tables = Case(demand).tables(seconds)
    return Script(tables, arrivals(tables, seed), policy)


def _between(runs: Iterable[Played], start: float, end: float) -> list[Record]:
    return [record for run in runs for record in run.between(start, end)]


def _percent_met(records: list[Record]) -> float:
    return 100 * fmean(record.met for record in records)


def _cost_ms(records: list[Record]) -> float:
    return 1e3 * fmean(record.cost for record in records)


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else MISSED}"
