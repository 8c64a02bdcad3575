"""One site's traffic: a row for each task, and what queries last stated."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS
from edgepick_simulator.calibration.log import Edge, ReportedEdge

MAX_TASKS = 1_000_000
MAX_ROUTES = 1_000_000
LONGEST_SECONDS = 1e8  # three years: anything longer is a Unix time, and no duration
THE_DEVICE, NO_PLACE = -1, -2  # in a column of edges' numbers
NO_ACCESS_POINT = -1
SURCHARGES = (
    "surcharge_seconds",
    "surcharge_per_compute_second",
    "surcharge_per_upload_second",
    "seconds_per_money",
)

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
        ("stated_deadline_seconds", float),  # the same, even if that is set aside as odd
        ("importance", float),
        ("may_drop", bool),
        ("shadow", bool),  # the user's own balancer placed it
        ("decided", bool),  # it has a query, without which its waits are NaN
        ("unasked", bool),  # its device knew where it should go, and started it at once
        ("waited", bool),  # for the answer to its query, so its delay includes the time to ask
        ("compute_wait_seconds", float),
        ("uplink_wait_seconds", float),
        ("idle_edge", np.int32),  # the chosen edge, if it was known to have no load; or else NO_PLACE
        ("given_up", bool),  # as it was decided, which needs no outcome to be known, or later in a queue
        # From the outcome. The seconds are NaN where it is missing, or does not say.
        ("sent_to", np.int32),  # as `place`, but also where it failed
        ("place", np.int32),  # where it gave a result: an edge's number, THE_DEVICE or NO_PLACE
        ("delay_seconds", float),
        ("run_seconds", float),  # after a split, this and the next are what the whole task would have taken
        ("device_run_seconds", float),
        ("network_seconds", float),
        # Where it was cut, or was told to cut.
        ("split", int),  # a hash of the name
        ("device_share", float),
        ("edge_share", float),
        ("sent_bits", float),
        # As its device stated them.
        ("access_point", np.int32),
        *((name, float) for name in SURCHARGES),
    ]
)


def check_routes(count: int) -> None:
    if count > MAX_ROUTES:
        raise UserError(
            f"the site has over {MAX_ROUTES:,} combinations of a kind, a device and a place to run: "
            "calibrate from fewer of the log's files"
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

    Of what queries state, the latest counts, since by then a device has learned the most.
    """

    site_id: str
    tasks: Array = field(default_factory=lambda: np.zeros(MAX_TASKS, TASK))  # memory is taken as it fills
    kinds: dict[str, int] = field(default_factory=dict)
    devices: dict[str, int] = field(default_factory=dict)
    edges: dict[str, int] = field(default_factory=dict)
    access_points: dict[str, int] = field(default_factory=dict)
    # By kind and name: how often it was offered, and the sums of its two shares and its bits.
    splits: dict[int, dict[str, list[float]]] = field(default_factory=dict)
    latest: dict[int, Edge] = field(default_factory=dict)
    links: dict[tuple[int, int], Link] = field(default_factory=dict)  # by device and edge
    stated_hz: dict[tuple[int, int, int], float] = field(default_factory=dict)  # by kind, device and place
    load_period_seconds: float = DEFAULT_LOAD_PERIOD_SECONDS
    policies: Counter[str] = field(default_factory=Counter)
    # From the outcomes of tasks that have no query.
    models: dict[int, str] = field(default_factory=dict)  # by device
    reported: dict[int, ReportedEdge] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)  # what was set aside or guessed, a sentence each

    @property
    def known(self) -> Array:
        """For each task, whether the log tells how it ended."""
        return np.isfinite(self.tasks["delay_seconds"]) | self.tasks["given_up"]

    @property
    def fell_back(self) -> Array:
        """For each task, whether its device had to decide because no query reached the service."""
        tasks: Array = self.tasks
        return np.logical_not(tasks["decided"] | tasks["shadow"] | tasks["unasked"])

    @property
    def in_time(self) -> Array:
        tasks = self.tasks
        return (tasks["place"] != NO_PLACE) & (tasks["delay_seconds"] <= tasks["stated_deadline_seconds"])
