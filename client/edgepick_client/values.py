"""What an application gives the SDK, and what it gets back."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Generic, Literal, TypeVar

from edgepick_client.checks import MAX_SPLITS, check_id, check_number
from edgepick_client.errors import InvalidQuery

Value = TypeVar("Value")
Value_co = TypeVar("Value_co", covariant=True)
Placement = Literal["local", "edge"]
Basis = Literal["asked", "ahead", "known", "fallback"]
Fallback = Literal["slow", "down", "overloaded"]


@dataclass(frozen=True, slots=True)
class Split:
    """A place to cut a task. Each share is of the time that the whole task takes in that place."""

    name: str
    device_share: float
    size_bits: float  # to upload after the first part
    _: KW_ONLY
    edge_share: float | None = None  # None: the rest

    def __post_init__(self) -> None:
        check_id("name", self.name, required=True)
        check_number("device_share", self.device_share, 0, 1)
        check_number("size_bits", self.size_bits, 0)
        check_number("edge_share", self.edge_share, 0, 1)

    @property
    def share_on_edge(self) -> float:
        return 1 - self.device_share if self.edge_share is None else self.edge_share


@dataclass(frozen=True, slots=True)
class Task:
    """Describes a piece of work. One Task may be used for many runs."""

    kind: str  # running times are learned for each kind
    size_bits: float  # to upload
    deadline_seconds: float  # from the call
    _: KW_ONLY
    work: float = 1.0  # in any unit that running time is proportional to, such as pixels or tokens
    result_bits: float = 0.0  # to download
    local_seconds: float | None = None  # this task's running time on the device, until one is learned
    edge_seconds: float | None = None  # the same on an edge
    budget_seconds: float | None = None  # the longest wait for a decision; None: a tenth of the deadline
    retry_locally: bool = True  # it may run twice: if a function raises, it is decided again
    drop_late: bool = False  # a late result is of no use, so the task may be given up or skipped
    importance: float = 1.0  # multiplies its cost, beside other tasks'
    local_penalty_seconds: float = 0.0  # added to the cost of running it whole on the device
    splits: Sequence[Split] = ()

    def __post_init__(self) -> None:
        check_id("kind", self.kind)
        check_number("size_bits", self.size_bits, 0)
        check_number("deadline_seconds", self.deadline_seconds)
        check_number("work", self.work)
        check_number("result_bits", self.result_bits, 0)
        check_number("local_seconds", self.local_seconds)
        check_number("edge_seconds", self.edge_seconds)
        check_number("budget_seconds", self.budget_seconds)
        check_number("importance", self.importance)
        if self.local_penalty_seconds:
            check_number("local_penalty_seconds", self.local_penalty_seconds, 0)
        if self.splits != ():
            object.__setattr__(self, "splits", tuple(self.splits))
            if not len({split.name for split in self.splits}) == len(self.splits) <= MAX_SPLITS:
                raise InvalidQuery(f"splits: takes at most {MAX_SPLITS}, with no name repeated")


@dataclass(frozen=True, slots=True)
class Edge:
    """An edge with what is known of the link to it. Where nothing is, its id alone will do."""

    edge_id: str
    _: KW_ONLY
    uplink_bits_per_second: float | None = None  # until the site has learned the link
    round_trip_seconds: float = 0.0
    price_per_hour: float | None = None  # of one worker's work; None: as the edge reports

    def __post_init__(self) -> None:
        check_id("edge_id", self.edge_id, required=True)
        check_number("uplink_bits_per_second", self.uplink_bits_per_second)
        check_number("round_trip_seconds", self.round_trip_seconds, 0)
        check_number("price_per_hour", self.price_per_hour, 0)


@dataclass(frozen=True, slots=True)
class Timed(Generic[Value_co]):
    """A value with the edge's own timing. `Reporter.timed` makes one, and an edge function may return one."""

    value: Value_co
    run_seconds: float  # on a worker
    wait_seconds: float = 0.0  # for a worker

    def __post_init__(self) -> None:
        check_number("run_seconds", self.run_seconds, 0)
        check_number("wait_seconds", self.wait_seconds, 0)


@dataclass(frozen=True, slots=True)
class Decision:
    placement: Placement
    edge_id: str  # empty on the device
    expected_delay_seconds: float
    fallback: Fallback | None  # why the service could not decide, if it could not
    waited_seconds: float  # for this decision
    task_id: str
    decision_id: str = ""  # both are empty unless the service decided
    policy_version: str = ""
    trial: bool = False  # the service is trying the place out: its time is in doubt, or it has been failing
    set_aside: bool = False  # its edge is to run it when nothing in time is waiting
    edge_address: str = ""  # as the edge reports it, if it does
    split: str = ""  # where to cut the task; empty if it runs whole
    basis: Basis = "asked"  # "ahead": asked before the task came; "known": there was no need to ask


@dataclass(frozen=True, slots=True)
class Result(Generic[Value_co]):
    value: Value_co
    decision: Decision  # the first
    placement: Placement  # where the value came from: not as first decided if that attempt failed
    delay_seconds: float  # from the call
    missed_deadline: bool
    edge_error: Exception | None = None  # the first that the edge function raised
    edge_id: str = ""  # where the value came from; empty on the device
    attempts: tuple[Decision, ...] = ()  # every decision, in order
    split: str = ""  # where the attempt that gave the value was cut; empty if it ran whole
