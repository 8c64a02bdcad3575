"""What a fleet is given to play, and what it gives back."""

from typing import Any, Literal, NamedTuple

from benchmarks.live.faulty import Fault

Action = Fault | Literal["kill", "start"]
# "local": a device knows its own running times. "true": its links too, which takes a list of edges.
Hints = Literal["none", "local", "true"]
SERVICE = ""  # in place of an edge's name


class Arrival(NamedTuple):
    seconds: float  # below 0 in the warm-up
    device: str  # GROUP-ANYTHING. One that the scenario does not have is made as its first task arrives.
    kind: str


class Event(NamedTuple):
    seconds: float
    action: Action  # an edge whose first is "start" is absent until then
    edge: str


class Tuning(NamedTuple):
    """How MLServer is set up, and HAProxy if it stands in front."""

    max_batch_ms: float  # how long MLServer waits for a batch to fill
    queue_ms: int = 0  # HAProxy's `timeout queue`
    maxconn_batches: float = 1  # its `maxconn`, in full batches for each worker
    first_kind: str | None = None  # which has a priority class


class Script(NamedTuple):
    tables: dict[str, Any]
    arrivals: list[Arrival]
    policy: str | None  # None: HAProxy takes the place of the service, the SDK and the reporters
    events: tuple[Event, ...] = ()
    hints: Hints = "local"
    proxied: bool = False  # edgepick-proxy and edgepick-edge take the place of the SDK and the reporters
    shadow_until: float | None = None  # HAProxy places the earlier tasks, and the service only watches
    mlserver: Tuning | None = (
        None  # MLServer takes the place of the edges, and edgepick-edge of their reporters
    )
    round_trip_seconds: float = 0.0  # from devices with the SDK to the service. Edges stay next door.

    @property
    def needs_haproxy(self) -> bool:
        return not self.policy or self.shadow_until is not None


class Record(NamedTuple):
    arrival: Arrival
    met: bool
    ended_seconds: float
    cost: float  # its delay, or twice its deadline for a miss
    asked_seconds: float | None  # the wait for its decision, if the service placed it
    fell_back: bool
    attempts: list[tuple[float, str]]  # when the SDK called the edge function, and for which edge


class Played(NamedTuple):
    records: list[Record]  # one for each arrival after the warm-up, in order
    event_seconds: list[float]  # when each event took effect

    def between(self, start: float, end: float) -> list[Record]:
        return [record for record in self.records if start <= record.arrival.seconds < end]

    def attempts(self, edge: str) -> list[float]:
        return sorted(at for record in self.records for at, edge_id in record.attempts if edge_id == edge)
