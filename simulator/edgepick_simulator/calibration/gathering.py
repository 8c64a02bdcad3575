"""Gathers one site's traffic in one pass over its log."""

from collections import Counter
from collections.abc import Callable, Iterable
from math import inf, nan
from typing import Any, TypeVar

from edgepick_policy.errors import UserError
from edgepick_policy.query import MAX_EDGES, MAX_SPLITS
from edgepick_simulator.calibration.announced import without_released
from edgepick_simulator.calibration.log import Decision, Outcome, Split, Task
from edgepick_simulator.calibration.outliers import set_aside_outliers
from edgepick_simulator.calibration.traffic import (
    LONGEST_SECONDS,
    MAX_TASKS,
    NO_ACCESS_POINT,
    NO_PLACE,
    SURCHARGES,
    THE_DEVICE,
    Link,
    Traffic,
    check_routes,
)
from edgepick_simulator.calibration.unstated import fill_in_unstated
from edgepick_simulator.scenario.schema import MAX_ACCESS_POINTS, MAX_DEVICES, MAX_KINDS

_SITES_SHOWN = 10
_LEAST_SHARE = 0.1  # of a task's work: a smaller part's time is mostly overhead
Key = TypeVar("Key")


def gather(
    records: Iterable[Decision | Outcome], site_id: str | None, note: Callable[[str], None]
) -> Traffic:
    """`site_id` may be None if the log has one site."""
    sites = Counter[str]()
    gatherer = None
    for record in without_released(records):
        if isinstance(record, Decision) or _undecided_task(record):
            sites[record.site_id] += 1
            if gatherer is None and site_id in (None, record.site_id):
                gatherer = _Gatherer(Traffic(record.site_id))
        if gatherer and record.site_id == gatherer.traffic.site_id:
            gatherer.add(record)
    if not sites:
        raise UserError(
            "the log has no live decisions or shadowed tasks. Refusals and simulated queries do not count."
        )
    if site_id is None and len(sites) > 1:
        busiest = ", ".join(f"{site!r} ({count:,})" for site, count in sites.most_common(_SITES_SHOWN))
        raise UserError(f"the log has {len(sites):,} sites: choose one with --site. By tasks: {busiest}")
    if gatherer is None:
        known = (repr(site) for site, _ in sites.most_common(_SITES_SHOWN))
        raise UserError(f"the log has no site {site_id!r}: choose from {', '.join(known)}")
    return gatherer.finish(note)


class _Gatherer:
    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self._count = self._over_limit = self._unmatched = 0
        # Keyed by hashes, which take far less memory than ids.
        self._row_of_decision: dict[int, int] = {}
        self._row_of_task: dict[int, int] = {}
        # The last three of what queries stated.
        self._speeds: dict[tuple[int, int, int], tuple[float, ...]] = {}
        self._links: dict[tuple[int, int], tuple[Link, ...]] = {}
        self._workers: dict[int, tuple[float, ...]] = {}

    def add(self, record: Decision | Outcome) -> None:
        if record.attempt:  # which is no new task
            if isinstance(record, Outcome):
                self._add_second_try(record)
        elif isinstance(record, Outcome):
            self._add_outcome(record)
        elif self._count == MAX_TASKS:
            self._over_limit += 1
        elif (key := hash((record.device_id, record.decision_id))) not in self._row_of_decision:
            row = self._earlier_try(record, record.arrival)
            self._row_of_decision[key] = self._add_decision(record) if row is None else row

    def finish(self, note: Callable[[str], None]) -> Traffic:
        if self._over_limit:
            note(f"Took the first {MAX_TASKS:,} tasks, and left out {self._over_limit:,}.")
        elif self._unmatched:
            note(f"Left out {self._unmatched:,} outcomes that name no decision in the log.")
        traffic, tasks = self.traffic, self.traffic.tasks[: self._count]
        traffic.tasks = tasks[tasks["time"].argsort(kind="stable")]
        traffic.stated_hz = {route: _settled(speeds) for route, speeds in self._speeds.items()}
        traffic.links = {
            pair: Link(*map(_settled, zip(*links, strict=True))) for pair, links in self._links.items()
        }
        for edge, workers in self._workers.items():
            traffic.latest[edge].workers = _settled(workers)
        if any(edge.surcharge_seconds for edge in traffic.latest.values()):
            traffic.caveats.append(
                "Left out the surcharge_seconds of edges, as a scenario has only their prices."
            )
        set_aside_outliers(traffic)
        fill_in_unstated(traffic)
        return traffic

    def _earlier_try(self, record: Decision | Outcome, time: float) -> int | None:
        """A retry has a new decision id, and a fallback from a late answer has none. Both come soon."""
        row = self._row_of_task.get(hash((record.device_id, record.task_id)))
        if row is None or not record.task_id:
            return None
        earlier = self.traffic.tasks[row]
        return row if abs(time - earlier["time"]) < earlier["deadline_seconds"] else None

    def _add_task(self, record: Decision | Outcome, time: float, task: Task) -> int:
        traffic = self.traffic
        kind = _number(traffic.kinds, task.kind, MAX_KINDS, "kinds of task")
        device = _number(traffic.devices, record.device_id, MAX_DEVICES, "devices")
        row = self._row_of_task[hash((record.device_id, record.task_id))] = self._count
        traffic.tasks[row] = (
            *(time, kind, device, task.size_bits, task.result_bits, task.cycles),
            *(task.deadline_seconds, task.deadline_seconds, task.importance, task.may_drop),
            *(False, False, False, False, nan, nan, NO_PLACE, False),
            *(NO_PLACE, NO_PLACE, nan, nan, nan, nan),
            *(hash(""), 0.0, 1.0, task.size_bits),
            *(NO_ACCESS_POINT, *[0.0] * len(SURCHARGES)),
        )
        for split in task.splits:
            known = traffic.splits.setdefault(kind, {})
            if split.name in known or len(known) < MAX_SPLITS:
                sums = zip(known.get(split.name, [0.0] * 4), (1, *_parts(task, split)), strict=True)
                known[split.name] = [total + each for total, each in sums]
        self._count += 1
        return row

    def _add_decision(self, decision: Decision) -> int:
        traffic, stated = self.traffic, decision.device
        row = self._add_task(decision, decision.arrival, decision.task)
        task = traffic.tasks[row]
        kind, device = int(task["kind"]), int(task["device"])
        task["decided"], task["given_up"] = True, decision.placement == "drop"
        task["waited"] = not decision.ahead_seconds
        task["compute_wait_seconds"] = stated.compute_wait_seconds
        task["uplink_wait_seconds"] = stated.uplink_wait_seconds
        for name in SURCHARGES:
            task[name] = getattr(stated, name)
        if stated.access_point:
            points = traffic.access_points
            task["access_point"] = _number(points, stated.access_point, MAX_ACCESS_POINTS, "access points")
        _note_split(task, decision.task, decision.split)
        if stated.cpu_hz and not stated.cannot_run:
            _remember(self._speeds, (kind, device, THE_DEVICE), stated.cpu_hz)
        for edge in decision.edges:
            downlink = inf if edge.downlink_bits_per_second is None else edge.downlink_bits_per_second
            returns = downlink or not decision.task.result_bits
            if not (edge.uplink_bits_per_second and edge.cpu_hz and returns):
                continue  # out of reach
            number = _number(traffic.edges, edge.edge_id, MAX_EDGES, "edges")
            traffic.latest[number] = edge
            link = Link(edge.uplink_bits_per_second, downlink or inf, edge.round_trip_seconds)
            _remember(self._links, (device, number), link)
            _remember(self._speeds, (kind, device, number), edge.cpu_hz)
            _remember(self._workers, number, edge.workers)
            if edge.edge_id == decision.edge_id and edge.load_history[-1:] == [0]:
                task["idle_edge"] = number
        check_routes(len(self._speeds))
        traffic.load_period_seconds = decision.load_period_seconds
        traffic.policies[decision.policy_version] += 1
        return row

    def _add_undecided(self, outcome: Outcome, task: Task) -> None:
        traffic = self.traffic
        since = (outcome.age_seconds, outcome.delay_seconds)
        arrived = outcome.time - sum(seconds for seconds in since if seconds < LONGEST_SECONDS)
        row = None if outcome.shadow else self._earlier_try(outcome, arrived)
        if row is None and self._count == MAX_TASKS:
            self._over_limit += 1
            return
        if row is None:
            row = self._add_task(outcome, arrived, task)
        traffic.tasks[row]["shadow"] = outcome.shadow
        _note_split(traffic.tasks[row], task, outcome.split)
        traffic.models[traffic.devices[outcome.device_id]] = outcome.device_model
        if outcome.placement == "edge":
            number = _number(traffic.edges, outcome.edge_id, MAX_EDGES, "edges")
            if outcome.edge:
                traffic.reported[number] = outcome.edge
        self._end(row, outcome)

    def _add_outcome(self, outcome: Outcome) -> None:
        if outcome.invalid:
            return
        if task := _undecided_task(outcome):
            self._add_undecided(outcome, task)
        elif (row := self._row_of_decision.get(hash((outcome.device_id, outcome.decision_id)))) is None:
            self._unmatched += 1
        else:
            self._end(row, outcome)

    def _add_second_try(self, outcome: Outcome) -> None:
        """It settles how the task ended. No running time is worked out from a delay that spans several."""
        if (row := self._row_of_task.get(hash((outcome.device_id, outcome.task_id)))) is not None:
            self._end(row, outcome)
            task = self.traffic.tasks[row]
            task["delay_seconds"] += outcome.earlier_seconds
            task["compute_wait_seconds"], task["idle_edge"] = nan, NO_PLACE

    def _end(self, row: int, outcome: Outcome) -> None:
        task = self.traffic.tasks[row]
        task["delay_seconds"] = outcome.delay_seconds
        if outcome.unasked:
            task["unasked"], task["waited"] = True, False
        task["given_up"] = outcome.skipped or outcome.placement == "drop"
        place = NO_PLACE
        if outcome.placement in ("local", "edge"):
            is_local = outcome.placement == "local"
            place = THE_DEVICE if is_local else self.traffic.edges.get(outcome.edge_id, NO_PLACE)
        task["sent_to"] = place
        # A failure's times say nothing of how long the work takes.
        if not (outcome.failed or outcome.cancelled or task["given_up"] or place == NO_PLACE):
            task["place"] = place
            task["run_seconds"] = nan if outcome.run_seconds is None else outcome.run_seconds
            task["network_seconds"] = nan if outcome.network_seconds is None else outcome.network_seconds
        if outcome.split and place >= 0:
            _scale_to_whole(task, outcome)
        else:
            task["sent_bits"] = task["size_bits"]


def _parts(task: Task, split: Split) -> tuple[float, float, float]:
    """The device's share of the work, the edge's, and the bits."""
    whole = max(task.cycles, 1e-30)
    return split.device_cycles / whole, split.edge_cycles / whole, split.size_bits


def _note_split(row: Any, task: Task, name: str) -> None:
    for split in task.splits:
        if split.name == name:
            row["split"] = hash(name)
            row["device_share"], row["edge_share"], row["sent_bits"] = _parts(task, split)


def _scale_to_whole(row: Any, outcome: Outcome) -> None:
    """No running time is worked out from a delay that spans two places."""
    is_known, row["idle_edge"] = row["split"] == hash(outcome.split), NO_PLACE
    for column, share in (("run_seconds", row["edge_share"]), ("device_run_seconds", row["device_share"])):
        seconds = getattr(outcome, column)
        is_usable = is_known and row["place"] >= 0 and seconds is not None and share >= _LEAST_SHARE
        row[column] = seconds / share if is_usable else nan
    if not is_known:
        row["network_seconds"] = nan


def _undecided_task(outcome: Outcome) -> Task | None:
    task = outcome.task
    return task if task and task.deadline_seconds and not outcome.invalid else None


def _remember(recent: dict[Key, tuple[Any, ...]], key: Key, value: Any) -> None:
    recent[key] = (*recent.get(key, ())[-2:], value)


def _settled(recent: tuple[float, ...]) -> float:
    """The median of the last three, so that one odd query cannot have the last word."""
    return sorted(recent)[1] if len(recent) == 3 else recent[-1]


def _number(numbers: dict[str, int], name: str, limit: int, what: str) -> int:
    number = numbers.setdefault(name, len(numbers))
    if number == limit:
        raise UserError(f"the site has over {limit:,} {what}, which is more than a scenario can have")
    return number
