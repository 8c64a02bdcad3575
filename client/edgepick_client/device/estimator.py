"""What a device has learned of the places where its tasks can run. The caller holds the lock."""

from collections import OrderedDict
from dataclasses import dataclass, field
from math import exp

from edgepick_client.device.estimates import Link, Pace
from edgepick_client.values import Edge, Task, Timed

LOCAL = ""  # the device, among edge ids
_MAX_KINDS = 256
_SHORTEST_SECONDS = 1e-6
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 1.0, 16.0
_QUEUE_MEMORY_SECONDS = 2.0


@dataclass(slots=True)
class Option:
    """A place for one task, and how long it would take there alone."""

    edge_id: str
    run_seconds: float
    bits_per_second: float = 1e30
    round_trip_seconds: float = 0.0
    trial: bool = False  # its times are guessed or understated, to have it tried

    def seconds(self, task: Task) -> float:
        transfer = (task.size_bits + task.result_bits) / self.bits_per_second
        return self.run_seconds + self.round_trip_seconds + transfer

    def understate(self, factor: float) -> None:
        self.run_seconds = max(self.run_seconds * factor, _SHORTEST_SECONDS)
        self.round_trip_seconds *= factor
        self.bits_per_second = min(self.bits_per_second / factor, 1e30)


class EdgeRecord:
    def __init__(self, edge: Edge) -> None:
        self.link = Link(edge)
        self.rests_until = 0.0  # after a failure
        self._rest_seconds = 0.0
        self._queue_seconds = self._queue_seen_at = 0.0

    def failed(self, now: float) -> None:
        if now >= self.rests_until:  # tasks that fail together count once
            self._rest_seconds = min(max(2 * self._rest_seconds, _FIRST_REST_SECONDS), _LONGEST_REST_SECONDS)
            self.rests_until = now + self._rest_seconds

    def answered(self, queue_seconds: float, now: float) -> None:
        self._rest_seconds = 0.0
        self._queue_seconds, self._queue_seen_at = queue_seconds, now

    def queue_seconds(self, now: float) -> float:
        """The last wait seen there, fading, so that the fallback comes back to an edge that it left."""
        return self._queue_seconds * exp((self._queue_seen_at - now) / _QUEUE_MEMORY_SECONDS)


@dataclass(slots=True)
class _Kind:
    tasks: int = 0  # how many have been placed: the clock for trials
    paces: dict[str, Pace] = field(default_factory=dict)
    used_at: dict[str, int] = field(default_factory=dict)

    def pace(self, place: str, task: Task) -> Pace:
        if place not in self.paces:
            hint = task.local_seconds if place == LOCAL else task.edge_seconds
            self.paces[place] = Pace(hint and hint / task.work)
        return self.paces[place]

    def is_due(self, place: str) -> bool:
        """Each sample that bears an estimate out doubles the wait, so trials end up as 1 task in 512."""
        pace = self.paces[place]
        if pace.seconds is None and place not in self.used_at:
            return True
        return self.tasks - self.used_at.get(place, 0) >= 4 * len(self.paces) * 2**pace.agreement


class Knowledge:
    def __init__(self) -> None:
        self.edges: dict[str, EdgeRecord] = {}
        self._kinds: OrderedDict[str, _Kind] = OrderedDict()

    def set_edges(self, edges: list[Edge]) -> None:
        self.edges = {edge.edge_id: self.edges.get(edge.edge_id) or EdgeRecord(edge) for edge in edges}
        for kind in self._kinds.values():
            for gone in kind.paces.keys() - self.edges.keys() - {LOCAL}:
                del kind.paces[gone]
                kind.used_at.pop(gone, None)

    def options(self, task: Task, runs_locally: bool, explore: bool, now: float) -> dict[str, Option]:
        """With `explore`, a place that is unknown or long unused is made to look the quickest.

        The service still decides, so it books the trial, and keeps it off an edge that is full or gone.
        """
        kind = self._kind(task)
        places = [edge_id for edge_id, edge in self.edges.items() if now >= edge.rests_until]
        places = [LOCAL, *places] if runs_locally else places or list(self.edges)
        options = {place: self._option(kind, place, task) for place in places}
        if explore and (due := {place: options[place] for place in places if kind.is_due(place)}):
            others = [option.seconds(task) for place, option in options.items() if place not in due]
            tempting = max(min([task.deadline_seconds, *others]) / 2, _SHORTEST_SECONDS)
            for option in due.values():
                option.trial = True
                option.understate(min(1.0, tempting / option.seconds(task)) if others else 1.0)
        return options

    def placed(self, task: Task, place: str) -> None:
        kind = self._kind(task)
        kind.tasks += 1
        kind.used_at[place] = kind.tasks

    def ran_locally(self, task: Task, option: Option, seconds: float) -> None:
        pace = self._kind(task).pace(LOCAL, task)
        if option.trial and seconds < (pace.seconds or 0) * task.work / 2:
            pace.forget()  # the slow spell is over
        pace.add(seconds / task.work)

    def ran_on_edge(
        self, task: Task, option: Option, seconds: float, timed: Timed[object] | None, now: float
    ) -> None:
        """`seconds` is the whole call, less its wait for the device's earlier uploads."""
        if (edge := self.edges.get(option.edge_id)) is None:
            return
        pace, link = self._kind(task).pace(option.edge_id, task), edge.link
        bits = task.size_bits + task.result_bits
        alone = seconds - (timed.wait_seconds if timed else 0.0)
        if option.trial and alone < ((pace.seconds or 0) * task.work + link.seconds(bits)) / 2:
            pace.forget()
            link.forget()
        if timed:
            pace.add(timed.run_seconds / task.work)
            link.add(bits, alone - timed.run_seconds)
            edge.answered(timed.wait_seconds, now)
            return
        # What the link is not known to take counts as running. It is safe to overstate an edge's work.
        if link.seconds(bits) > seconds:
            link.add(bits, seconds / 2)
        rest = max(seconds - link.seconds(bits), seconds / 10)
        pace.add(rest / task.work, includes_waits=True)
        edge.answered(max(0.0, rest - (pace.seconds or 0) * task.work), now)

    def _kind(self, task: Task) -> _Kind:
        if task.kind not in self._kinds:
            self._kinds[task.kind] = _Kind()
            if len(self._kinds) > _MAX_KINDS:
                self._kinds.popitem(last=False)
        self._kinds.move_to_end(task.kind)
        return self._kinds[task.kind]

    def _option(self, kind: _Kind, place: str, task: Task) -> Option:
        pace = kind.pace(place, task).seconds
        guess = task.deadline_seconds / (2 if place == LOCAL else 8)
        run_seconds = min(max(guess if pace is None else pace * task.work, _SHORTEST_SECONDS), 1e9)
        if place == LOCAL:
            return Option(place, run_seconds, trial=pace is None)
        link = self.edges[place].link
        return Option(place, run_seconds, link.bits_per_second, link.round_trip_seconds, trial=pace is None)
