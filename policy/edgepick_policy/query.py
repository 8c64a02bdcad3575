"""A query and its answer. The fields mean what they do in offloading.proto.

Each number is declared here once, with its default and its limit. The compiled records, the server's checks,
the decision log and the replay client are all derived from these declarations.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from math import inf, nan
from typing import Annotated, Any, NamedTuple, get_type_hints

from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import Placement

MAX_EDGES, MAX_SPLITS = 256, 16
USUAL_BATCH_INCREMENT = 0.25  # a little above that of ResNet-50 on a T4
HISTORY = 10  # policies read the newest load samples only
DEFAULT_LOAD_PERIOD_SECONDS = 0.1


class Limit(IntEnum):
    """What a field may hold."""

    ANY = 0
    AMOUNT = 1  # 0 or more
    POSITIVE = 2
    RATE = 3  # 0, or large enough to divide by
    WORKERS = 4  # a whole number from 1 up
    SHARING = 5  # a Discipline
    ID = 6
    SHARE = 7  # from 0 to 1
    AHEAD = 8  # from 0 to as far ahead as the service books


class Wire(NamedTuple):
    """How a number travels. It is required if it has neither a default nor `absent`."""

    message: str
    limit: Limit
    absent: float | None = None  # what the server reads if it is left out, where that is not its default


class Edge(NamedTuple):
    edge_id: str
    cpu_hz: Annotated[float, Wire("Edge", Limit.POSITIVE, absent=0)]  # 0 leaves it to the edge's report
    uplink_bits_per_second: Annotated[float, Wire("Edge", Limit.RATE, absent=nan)]  # 0: out of reach
    backlog_cycles: Annotated[float, Wire("Edge", Limit.AMOUNT)] = 0.0
    load_history: Sequence[float] = ()  # oldest first
    workers: Annotated[float, Wire("Edge", Limit.WORKERS, absent=0)] = 1.0
    sharing: Annotated[Discipline, Wire("Edge", Limit.SHARING, absent=0)] = Discipline.EQUAL
    queued_seconds: Annotated[float, Wire("Edge", Limit.AMOUNT)] = nan  # NaN: not reported
    round_trip_seconds: Annotated[float, Wire("Edge", Limit.AMOUNT)] = 0.0
    downlink_bits_per_second: Annotated[float, Wire("Edge", Limit.RATE)] = inf
    load_age_seconds: Annotated[float, Wire("Edge", Limit.AMOUNT)] = nan  # NaN: not known
    surcharge_seconds: Annotated[float, Wire("Edge", Limit.AMOUNT)] = 0.0
    price_per_hour: Annotated[float, Wire("Edge", Limit.AMOUNT, absent=nan)] = 0.0
    max_batch: Annotated[float, Wire("Edge", Limit.WORKERS, absent=0)] = 1.0
    batch_increment: Annotated[float, Wire("Edge", Limit.SHARE, absent=nan)] = USUAL_BATCH_INCREMENT

    @property
    def fifo(self) -> bool:
        """Whether tasks wait in one queue for a whole worker."""
        return self.sharing != Discipline.EQUAL or self.max_batch > 1


class Split(NamedTuple):
    name: str
    device_cycles: Annotated[float, Wire("Split", Limit.AMOUNT)]
    size_bits: Annotated[float, Wire("Split", Limit.AMOUNT)]
    edge_cycles: Annotated[float, Wire("Split", Limit.AMOUNT)]


class Query(NamedTuple):
    device_id: str
    task_id: str
    now_seconds: Annotated[float, Wire("Simulation", Limit.AMOUNT, absent=0)]
    size_bits: Annotated[float, Wire("Task", Limit.AMOUNT)]
    cycles: Annotated[float, Wire("Task", Limit.AMOUNT)]
    deadline_seconds: Annotated[float, Wire("Task", Limit.POSITIVE)]
    cpu_hz: Annotated[float, Wire("Device", Limit.AMOUNT, absent=0)]  # 0: the device cannot run this task
    edges: Sequence[Edge] = ()
    compute_wait_seconds: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    uplink_wait_seconds: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    result_bits: Annotated[float, Wire("Task", Limit.AMOUNT)] = 0.0
    load_period_seconds: Annotated[float, Wire("DecideRequest", Limit.POSITIVE)] = DEFAULT_LOAD_PERIOD_SECONDS
    slot_seconds: Annotated[float, Wire("Simulation", Limit.POSITIVE)] = 0.0  # 0: continuous time
    importance: Annotated[float, Wire("Task", Limit.POSITIVE)] = 1.0
    may_drop: Annotated[bool, Wire("Task", Limit.ANY)] = False
    kind: str = ""
    surcharge_seconds: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    surcharge_per_compute_second: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    surcharge_per_upload_second: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    seconds_per_money: Annotated[float, Wire("Device", Limit.AMOUNT)] = 0.0
    access_point: str = ""
    splits: Sequence[Split] = ()
    ahead_seconds: Annotated[float, Wire("DecideRequest", Limit.AHEAD)] = 0.0
    has_unanswered: Annotated[bool, Wire("Device", Limit.ANY)] = False
    local_workers: Annotated[float, Wire("Device", Limit.WORKERS)] = 1.0


class Answer(NamedTuple):
    placement: Placement
    expected_delay_seconds: float  # may exceed the deadline; 0 if the task runs nowhere


class Field(NamedTuple):
    """All that is declared of one number."""

    name: str
    type: type
    message: str
    limit: Limit
    absent: float | None  # None: it is required


def _declared(values: Any) -> tuple[Field, ...]:
    fields = []
    for name, hint in get_type_hints(values, include_extras=True).items():
        for wire in getattr(hint, "__metadata__", ()):
            absent = values._field_defaults.get(name) if wire.absent is None else wire.absent
            fields.append(Field(name, hint.__origin__, wire.message, wire.limit, absent))
    return tuple(fields)


QUERY_FIELDS, EDGE_FIELDS, SPLIT_FIELDS = _declared(Query), _declared(Edge), _declared(Split)


@cache
def fields_of(message: str) -> tuple[Field, ...]:
    return tuple(field for field in (*QUERY_FIELDS, *EDGE_FIELDS, *SPLIT_FIELDS) if field.message == message)
