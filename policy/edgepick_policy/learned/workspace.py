"""Working space for one decision at a time, as compiled code cannot allocate."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.ledger.bookings import MAX_BOOKINGS
from edgepick_policy.model.placement import Place, Reason

LONGLIST = 12  # edges that get a forecast
SHORTLIST = 5  # edges that get a score
SPLIT_EDGES = 2  # the best edges, on which every split is tried
GIVING_UP = SHORTLIST + 1  # the last option, after the device and the edges
FORECAST_BOOKINGS = MAX_BOOKINGS + 5  # with the task, its device's backlog and the background load

OPTION = record(
    kind=np.int8,  # a Place
    ruled_out=np.int8,  # a Reason
    reason=np.int8,  # for giving the task up, if that is what the option does
    route=np.int32,
    base=np.float32,  # its value by the forecast, which the network adds to
    value=np.float32,
)


class Workspace(NamedTuple):
    task: Array
    routes: Array  # one for each edge in reach, and then some with other splits
    air: Array  # one, which describes an upload as a route through the access point
    queues: Array  # two, to forecast with and without the task
    bookings: Array
    longlist: Array  # these two hold numbers of routes, best first
    shortlist: Array
    options: Array  # one for each of the network's actions
    features: Array
    named_features: Array  # the same memory as records, for a recipe that names them
    shared_features: int  # how many of the first are the same in every row, and so are weighed once
    hidden: Array
    scratch: Array
    outputs: Array


@compiled
def is_allowed(option: Record) -> bool:
    return option.ruled_out == Reason.NONE


@compiled
def set_option(option: Record, kind: Place, route: int, base: float) -> None:
    option.kind, option.route, option.base = kind, route, base
    option.ruled_out = option.reason = Reason.NONE


@compiled
def list_local_option(options: Array, task: Record, base: float) -> None:
    """The device is always the first option. The others are out of reach until they are set."""
    for option in options:
        option.ruled_out = Reason.OUT_OF_REACH
    set_option(options[0], Place.LOCAL, 0, base)
    if not task.runs_locally:
        options[0].ruled_out = Reason.CANNOT_RUN
