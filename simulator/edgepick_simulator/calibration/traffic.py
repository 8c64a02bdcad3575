"""One site's traffic, from one pass over its log: a row for each task, and what queries last stated."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.query import MAX_EDGES
from edgepick_simulator.calibration.log import Decision, Edge, Outcome
from edgepick_simulator.scenario.schema import MAX_DEVICES, MAX_KINDS

MAX_TASKS = 1_000_000
MAX_ROUTES = 1_000_000
_SITES_SHOWN = 10
THE_DEVICE, NO_PLACE = -1, -2  # in a column of edges' numbers

Array = NDArray[Any]

TASK = np.dtype(
    [
        ("time", float),
        ("kind", np.int32),
        ("device", np.int32),
        ("size_bits", float),
        ("result_bits", float),
        ("cycles", float),  # in the device's own unit
        ("deadline_seconds", float),
        ("importance", float),
        ("may_drop", bool),
        ("compute_wait_seconds", float),
        ("uplink_wait_seconds", float),
        ("idle_edge", np.int32),  # the chosen edge, if it was known to have no load; or else NO_PLACE
        ("given_up", bool),  # as it was decided, which needs no outcome to be known, or later in a queue
        # From the outcome. The seconds are NaN where it is missing, or does not say.
        ("place", np.int32),  # where it gave a result: an edge's number, THE_DEVICE or NO_PLACE
        ("delay_seconds", float),
        ("run_seconds", float),
        ("network_seconds", float),
    ]
)


def at_idle_edge(tasks: Array) -> Array:
    return (tasks["place"] >= 0) & (tasks["place"] == tasks["idle_edge"])


class Link(NamedTuple):
    uplink_bits_per_second: float
    downlink_bits_per_second: float
    round_trip_seconds: float


@dataclass
class Traffic:
    """Kinds, devices and edges are numbered as they first appear.

    Of what queries state, the latest is kept, since by then a device has learned the most.
    """

    site_id: str
    tasks: Array = field(default_factory=lambda: np.zeros(MAX_TASKS, TASK))  # memory is taken as it fills
    kinds: dict[str, int] = field(default_factory=dict)
    devices: dict[str, int] = field(default_factory=dict)
    edges: dict[str, int] = field(default_factory=dict)
    latest: dict[int, Edge] = field(default_factory=dict)
    links: dict[tuple[int, int], Link] = field(default_factory=dict)  # by device and edge
    stated_hz: dict[tuple[int, int, int], float] = field(default_factory=dict)  # by kind, device and place
    load_period_seconds: float = nan
    policies: Counter[str] = field(default_factory=Counter)

    @property
    def in_time(self) -> Array:
        tasks = self.tasks
        return (tasks["place"] != NO_PLACE) & (tasks["delay_seconds"] <= tasks["deadline_seconds"])


def gather(
    records: Iterable[Decision | Outcome], site_id: str | None, note: Callable[[str], None]
) -> Traffic:
    """`site_id` may be None if the log has one site."""
    sites = Counter[str]()
    gatherer = None
    for record in records:
        if isinstance(record, Decision):
            sites[record.site_id] += 1
            if gatherer is None and site_id in (None, record.site_id):
                gatherer = _Gatherer(Traffic(record.site_id))
        if gatherer and record.site_id == gatherer.traffic.site_id:
            gatherer.add(record)
    if not sites:
        raise UserError("the log has no live decisions. Refusals and simulated queries do not count.")
    if site_id is None and len(sites) > 1:
        busiest = ", ".join(f"{site!r} ({count:,})" for site, count in sites.most_common(_SITES_SHOWN))
        raise UserError(f"the log has {len(sites):,} sites: choose one with --site. By decisions: {busiest}")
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

    def add(self, record: Decision | Outcome) -> None:
        if record.attempt:
            return  # a second try is no new task, and the simulator plays none
        if isinstance(record, Outcome):
            self._add_outcome(record)
        elif self._count == MAX_TASKS:
            self._over_limit += 1
        elif (key := hash((record.device_id, record.decision_id))) not in self._row_of_decision:
            row = self._earlier_try(record)
            self._row_of_decision[key] = self._add_task(record) if row is None else row

    def finish(self, note: Callable[[str], None]) -> Traffic:
        if self._over_limit:
            note(f"Took the first {MAX_TASKS:,} tasks, and left out {self._over_limit:,}.")
        elif self._unmatched:
            note(
                f"Left out {self._unmatched:,} outcomes that name no decision in the log, "
                "such as those of tasks that a device placed by itself."
            )
        self.traffic.tasks = self.traffic.tasks[: self._count]
        return self.traffic

    def _earlier_try(self, decision: Decision) -> int | None:
        """A retry that reached a restarted server has a new decision id, but comes within the deadline."""
        row = self._row_of_task.get(hash((decision.device_id, decision.task_id)))
        if row is None or not decision.task_id:
            return None
        earlier = self.traffic.tasks[row]
        return row if abs(decision.time - earlier["time"]) < earlier["deadline_seconds"] else None

    def _add_task(self, decision: Decision) -> int:
        traffic, task, stated = self.traffic, decision.task, decision.device
        kind = _number(traffic.kinds, task.kind, MAX_KINDS, "kinds of task")
        device = _number(traffic.devices, decision.device_id, MAX_DEVICES, "devices")
        if stated.cpu_hz and not stated.cannot_run:
            traffic.stated_hz[kind, device, THE_DEVICE] = stated.cpu_hz
        idle_edge = NO_PLACE
        for edge in decision.edges:
            downlink = inf if edge.downlink_bits_per_second is None else edge.downlink_bits_per_second
            if not (edge.uplink_bits_per_second and edge.cpu_hz and (downlink or not task.result_bits)):
                continue  # out of reach
            number = _number(traffic.edges, edge.edge_id, MAX_EDGES, "edges")
            traffic.latest[number] = edge
            link = Link(edge.uplink_bits_per_second, downlink or inf, edge.round_trip_seconds)
            traffic.links[device, number] = link
            traffic.stated_hz[kind, device, number] = edge.cpu_hz
            if edge.edge_id == decision.edge_id and edge.load_history[-1:] == [0]:
                idle_edge = number
        if len(traffic.stated_hz) > MAX_ROUTES:
            raise UserError(
                f"the site has over {MAX_ROUTES:,} combinations of a kind, a device and a place to run: "
                "calibrate from fewer of the log's files"
            )
        traffic.load_period_seconds = decision.load_period_seconds
        traffic.policies[decision.policy_version] += 1
        row = self._row_of_task[hash((decision.device_id, decision.task_id))] = self._count
        traffic.tasks[row] = (
            *(decision.time, kind, device, task.size_bits, task.result_bits, task.cycles),
            *(task.deadline_seconds, task.importance, task.may_drop),
            *(
                stated.compute_wait_seconds,
                stated.uplink_wait_seconds,
                idle_edge,
                decision.placement == "drop",
            ),
            *(NO_PLACE, nan, nan, nan),
        )
        self._count += 1
        return row

    def _add_outcome(self, outcome: Outcome) -> None:
        row = self._row_of_decision.get(hash((outcome.device_id, outcome.decision_id)))
        if row is None:
            self._unmatched += 1
            return
        task = self.traffic.tasks[row]
        task["delay_seconds"] = outcome.delay_seconds
        task["given_up"] = outcome.skipped or outcome.placement == "drop"
        place = (
            THE_DEVICE if outcome.placement == "local" else self.traffic.edges.get(outcome.edge_id, NO_PLACE)
        )
        # A failure's times say nothing of how long the work takes.
        gave_result = not (outcome.failed or task["given_up"])
        if gave_result and (task["kind"], task["device"], place) in self.traffic.stated_hz:
            task["place"] = place
            task["run_seconds"] = nan if outcome.run_seconds is None else outcome.run_seconds
            task["network_seconds"] = nan if outcome.network_seconds is None else outcome.network_seconds


def _number(numbers: dict[str, int], name: str, limit: int, what: str) -> int:
    number = numbers.setdefault(name, len(numbers))
    if number == limit:
        raise UserError(f"the site has over {limit:,} {what}, which is more than a scenario can have")
    return number
