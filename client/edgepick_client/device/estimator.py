"""What a device has learned of the places where its tasks can run. The caller holds the lock."""

from collections import OrderedDict
from dataclasses import dataclass, field

from edgepick_client.device.edge_state import EdgeState
from edgepick_client.device.option import LOCAL, SHORTEST_SECONDS, Option
from edgepick_client.estimates.service_time import MOST_AGREEMENT, ServiceTime
from edgepick_client.values import Edge, Task, Timed

_MAX_KINDS = 256  # bounds the memory, should an application put an id in each kind
_LONGEST_SECONDS = 1e9  # keeps the speed that a query states inside the service's limits
# With no hint or sample, in deadlines: both look in time, and an edge looks worth the upload.
_LOCAL_GUESS, _EDGE_GUESS = 1 / 2, 1 / 8
_FIRST_TRIAL_GAP = 4  # tasks for each place, so that trials start as at most 1 task in 4
_TRIAL_SHARE = 0.5  # of the best other place's time, which is enough for the service to pick the trial
_RECOVERED_SHARE = 0.5  # of the estimate: a trial that is quicker shows that a slow spell is over
# For an edge call that comes without the edge's own timing:
_UNTIMED_LINK_SHARE = 0.5  # a link whose estimate exceeds the whole call gets an even share of it
_MOST_CALL_TO_RUN_RATIO = 10  # however slow the link looks, running is never taken to be free
_MOST_RISE_BY_SKIP = 2.0  # times the estimate, as an edge may have skipped a task for another reason


@dataclass(slots=True)
class _Kind:
    tasks: int = 0  # how many have been placed: the clock for trials
    service_times: dict[str, ServiceTime] = field(default_factory=dict)
    used_at: dict[str, int] = field(default_factory=dict)  # `tasks` at each place's last use, so from 1

    def service_time(self, place: str, task: Task) -> ServiceTime:
        if place not in self.service_times:
            hint = task.local_seconds if place == LOCAL else task.edge_seconds
            self.service_times[place] = ServiceTime(hint and hint / task.work)
        return self.service_times[place]

    def due_for_trial(self, places: list[str], importance: float) -> list[str]:
        """Each sample that bears an estimate out doubles the wait, so trials end up as 1 task in 512.

        An important kind gets there sooner, as a trial risks its deadline.
        """
        due, first_gap, caution = [], _FIRST_TRIAL_GAP * len(self.service_times), max(importance, 1)
        for place in places:
            known, used_at = self.service_times[place], self.used_at.get(place, 0)
            gap = first_gap * min(2**known.agreement * caution, 2**MOST_AGREEMENT)
            if self.tasks - used_at >= gap or (known.seconds is None and not used_at):
                due.append(place)
        return due


class Estimator:
    """Gives a task's options, and learns from how long it then took."""

    def __init__(self) -> None:
        self.edges: dict[str, EdgeState] = {}
        self._kinds: OrderedDict[str, _Kind] = OrderedDict()

    def set_edges(self, edges: list[Edge]) -> None:
        self.edges = {edge.edge_id: self.edges.get(edge.edge_id) or EdgeState(edge) for edge in edges}
        for kind in self._kinds.values():
            for gone in kind.service_times.keys() - self.edges.keys() - {LOCAL}:
                del kind.service_times[gone]
                kind.used_at.pop(gone, None)

    def options(self, task: Task, runs_locally: bool, explore: bool, now: float) -> dict[str, Option]:
        """With `explore`, a place that is unknown or long unused is made to look the quickest.

        The service still decides, so it books the trial, and keeps it off an edge that is full or gone.
        """
        kind = self._kind(task)
        places = [edge_id for edge_id, edge in self.edges.items() if now >= edge.ejected_until]
        places = [LOCAL, *places] if runs_locally else places or list(self.edges)
        options = self._estimate(kind, places, task)
        if explore and (due := kind.due_for_trial(places, task.importance)):
            others = [option.seconds(task) for place, option in options.items() if place not in due]
            tempting = max(min([task.deadline_seconds, *others]) * _TRIAL_SHARE, SHORTEST_SECONDS)
            for place in due:
                option = options[place]
                option.trial = True
                if others or task.drop_late:  # then it has to beat being given up
                    option.understate(min(1.0, tempting / option.seconds(task)))
        return options

    def placed(self, task: Task, place: str) -> None:
        kind = self._kind(task)
        kind.tasks += 1
        kind.used_at[place] = kind.tasks

    def gave_up(self, task: Task) -> None:
        """Trials must still come due, or estimates that are too high would give every task up for ever."""
        self._kind(task).tasks += 1

    def skipped(
        self, task: Task, edge_id: str, waited_seconds: float, seconds_left: float, now: float
    ) -> None:
        """An edge skips only what takes longer than is left, which may be all that the device ever learns."""
        if (edge := self.edges.get(edge_id)) is None:
            return
        edge.answered(waited_seconds, now)
        kind = self._kind(task)
        expected = self._estimate(kind, [edge_id], task)[edge_id].run_seconds
        if seconds_left > expected:
            kind.service_time(edge_id, task).add(min(seconds_left, _MOST_RISE_BY_SKIP * expected) / task.work)

    def ran_locally(self, task: Task, option: Option, seconds: float) -> None:
        service_time = self._kind(task).service_time(LOCAL, task)
        if option.trial and seconds < (service_time.seconds or 0) * task.work * _RECOVERED_SHARE:
            service_time.forget()
        service_time.add(seconds / task.work)

    def ran_on_edge(
        self, task: Task, option: Option, seconds: float, timed: Timed[object] | None, now: float
    ) -> None:
        """`seconds` is the whole call, less its wait for the device's earlier uploads."""
        if (edge := self.edges.get(option.edge_id)) is None:
            return
        service_time, link = self._kind(task).service_time(option.edge_id, task), edge.link
        bits = task.size_bits + task.result_bits
        alone = seconds - (timed.wait_seconds if timed else 0.0)
        if (
            option.trial
            and alone < ((service_time.seconds or 0) * task.work + link.seconds(bits)) * _RECOVERED_SHARE
        ):
            service_time.forget()
            link.forget()
        if timed:
            service_time.add(timed.run_seconds / task.work)
            link.add(bits, alone - timed.run_seconds)
            edge.answered(timed.wait_seconds, now)
            return
        # What the link is not known to take counts as running. It is safe to overstate an edge's work.
        if link.seconds(bits) > seconds:
            link.add(bits, seconds * _UNTIMED_LINK_SHARE)
        rest = max(seconds - link.seconds(bits), seconds / _MOST_CALL_TO_RUN_RATIO)
        service_time.add(rest / task.work, includes_waits=True)
        edge.answered(max(0.0, rest - (service_time.seconds or 0) * task.work), now)

    def _kind(self, task: Task) -> _Kind:
        if task.kind not in self._kinds:
            self._kinds[task.kind] = _Kind()
            if len(self._kinds) > _MAX_KINDS:
                self._kinds.popitem(last=False)
        self._kinds.move_to_end(task.kind)
        return self._kinds[task.kind]

    def _estimate(self, kind: _Kind, places: list[str], task: Task) -> dict[str, Option]:
        """One loop that calls little, as it runs for every place of every decision."""
        options = {}
        for place in places:
            unit_seconds = (kind.service_times.get(place) or kind.service_time(place, task)).seconds
            if unit_seconds is None:
                seconds = task.deadline_seconds * (_LOCAL_GUESS if place == LOCAL else _EDGE_GUESS)
            else:
                seconds = unit_seconds * task.work
            if not SHORTEST_SECONDS <= seconds <= _LONGEST_SECONDS:
                seconds = min(max(seconds, SHORTEST_SECONDS), _LONGEST_SECONDS)
            guessed = unit_seconds is None
            if place == LOCAL:
                options[place] = Option(place, seconds, trial=guessed)
            else:
                link = self.edges[place].link
                options[place] = Option(
                    place, seconds, link.bits_per_second, link.round_trip_seconds, guessed
                )
        return options
