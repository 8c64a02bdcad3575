"""Finds the tasks whose place is known without asking. The caller holds the lock.

A place counts as known only while the service's last answer for that kind agrees. So a trial, or an edge that
is new or has become faster, sets the device asking again.
"""

from dataclasses import dataclass
from math import inf

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.device.directory import Directory, Listing
from edgepick_client.device.fallback import list_options, local_option
from edgepick_client.device.observations import Observations
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.device.queues import Queues
from edgepick_client.device.recent import Recent
from edgepick_client.device.surcharges import Surcharges
from edgepick_client.transport.interface import Answer
from edgepick_client.values import Task

_MOST_UNASKED = 7  # in a row on the device, as only a task that asks can be a trial
_FRESH_SECONDS = 2.0  # for which an answer counts


@dataclass(slots=True)
class _LastAnswer:
    place: str | None = None  # None if it was anything but a plain placement
    at: float = -inf
    unasked: int = 0  # local tasks since


class Known:
    def __init__(self, directory: Directory, seen: Observations, queues: Queues) -> None:
        self._directory, self._seen, self._queues = directory, seen, queues
        self._answers: Recent[_LastAnswer] = Recent()  # by kind

    def note_answer(self, kind: str, answer: Answer, now: float) -> None:
        last = self._answers.use(kind, _LastAnswer)
        last.place, last.at, last.unasked = None, now, 0
        if (
            isinstance(answer, pb.DecideResponse)
            and answer.placement in (pb.PLACEMENT_LOCAL, pb.PLACEMENT_EDGE)
            and not (answer.trial or answer.set_aside)
        ):
            last.place = answer.edge_id

    def place(
        self, task: Task, ruled_out: tuple[str, ...], surcharges: Surcharges, now: float, has_unanswered: bool
    ) -> Option | None:
        """None if the task must ask."""
        last = self._answers.get(task.kind)
        if last is None or last.place is None or now > last.at + _FRESH_SECONDS:
            return None
        if (last.place == LOCAL) == (LOCAL in ruled_out) or not self._directory.has_listed(task.kind):
            return None
        edges = {
            edge_id: edge
            for edge_id, edge in self._directory.listings.items()
            if not edge.is_absent and edge.taken.get(task.kind, True)
        }
        if last.place != LOCAL:
            return self._only_edge(task, edges, surcharges, now) if edges.keys() == {last.place} else None
        if last.unasked >= _MOST_UNASKED or not self._seen.has_run_locally(task):
            return None
        here = local_option(task, self._seen, self._queues, now)
        is_only_place = not (edges or task.splits or task.drop_late)
        # With answers still to come, the device does not know its own wait.
        if here.avoided or not (
            is_only_place or (not has_unanswered and _wins(task, here, edges, surcharges))
        ):
            return None
        last.unasked += 1
        return here

    def _only_edge(
        self, task: Task, edges: dict[str, Listing], surcharges: Surcharges, now: float
    ) -> Option | None:
        """A task that gets no second try asks, in case the edge has just left."""
        (edge,) = edges.values()
        if task.splits or task.drop_late or not task.retry_locally or task.kind not in edge.unit_seconds:
            return None
        known = edges, self._seen, self._queues, surcharges
        (option,) = list_options(task, (LOCAL,), *known, now, task.deadline_seconds)
        return None if option.avoided else option


def _wins(task: Task, here: Option, edges: dict[str, Listing], surcharges: Surcharges) -> bool:
    """Whether the device is in time, and costs less than any edge could if that were idle."""
    cost = here.delay_seconds + task.local_penalty_seconds + surcharges.of_computing(here.run_seconds)
    cuts = [(0.0, task.size_bits, 1.0)]
    cuts += [(here.run_seconds * cut.device_share, cut.size_bits, cut.share_on_edge) for cut in task.splits]
    for edge in edges.values():
        if task.kind not in edge.unit_seconds:
            return False
        bit_seconds = round_trip = 0.0  # a link that has not been learned may be as quick as any
        if edge.is_link_learned and edge.bits_per_second:
            bit_seconds, round_trip = 1 / edge.bits_per_second, edge.round_trip_seconds
        for first, bits, share in cuts:
            upload, run = bits * bit_seconds, edge.unit_seconds[task.kind] * task.work * share
            delay = first + upload + run + task.result_bits * bit_seconds + round_trip
            surcharge = surcharges.of_computing(first) + surcharges.of_uploading(upload)
            if delay + surcharge + surcharges.of_renting(run, edge.price_per_hour) <= cost:
                return False
    return here.delay_seconds < task.deadline_seconds
