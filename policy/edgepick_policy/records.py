"""The records that compiled decision code works on.

Queries come in seconds, bits and cycles. Behind `routes.py` every time is in ticks: slots where
time is slotted, and seconds where it is continuous.
"""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array

MAX_BOOKINGS = 32  # at each edge; past this, the most alike are merged
MAX_MARKS = 128
OWN_SAMPLES = 32
LAGS = 12  # a report of unknown age is taken to be at most this many samples old
RECENT_TASKS = 8
LONGLIST = 12  # edges that get a forecast
SHORTLIST = 5  # edges that get a score


def record(**fields: object) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


QUERY = record(
    device=int,  # row in Books.devices
    device_key=int,
    task_key=int,
    now_seconds=float,
    size_bits=float,
    cycles=float,
    deadline_seconds=float,
    cpu_hz=float,
    compute_wait_seconds=float,
    uplink_wait_seconds=float,
    result_bits=float,
    load_period_seconds=float,
    slot_seconds=float,
    first_edge=int,
    edge_count=int,
    choice=int,  # the answer
    expected_delay_seconds=float,
)

EDGE = record(
    account=int,  # row in Books.accounts
    key=int,
    rank=int,  # among the query's edges, sorted by id
    first_load=int,  # its history is a stretch of a flat array of loads
    load_count=int,
    cpu_hz=float,
    uplink_bits_per_second=float,
    backlog_cycles=float,
    workers=float,
    fifo=bool,
    queued_seconds=float,
    round_trip_seconds=float,
    downlink_bits_per_second=float,
    load_age_seconds=float,
)

# The task being decided.
TASK = record(
    tick_seconds=float,
    slotted=bool,
    now=float,
    deadline=float,
    load_period=float,
    compute_wait=float,
    uplink_wait=float,
    runs_locally=bool,
    local_work=float,
    local_delay=float,
    device_key=int,
    draw=int,
    route_count=int,
    # Set by learned policies, and read by their trainer.
    unit=float,  # ticks to one unit of value
    idle_cost=float,  # the task's lowest cost if it met no queue
    action=int,
    upload=float,  # these three are by the route that would be best if idle
    edge_time=float,
    offloaded_delay=float,  # by the best route as it is, without the uplink wait
    regret=float,
    contention=float,
    waste=float,  # of the chosen route
    displaced=float,  # what it would lose by avoiding the busy edge that would be best if idle
    displaced_from=int,  # that edge's route
)

# The way through one edge in reach. Times count from now, except `reported_at`.
ROUTE = record(
    position=int,  # in the query
    account=int,
    rank=int,
    lot=int,  # breaks ties
    upload=float,
    arrival=float,
    work=float,  # on one worker at full speed, not rounded
    way_back=float,
    backlog=float,
    workers=float,
    fifo=bool,
    first_load=int,
    load_count=int,
    load=float,  # the newest sample, or 0
    has_queued=bool,
    queued=float,
    age_known=bool,
    reported_at=float,
    repeated=bool,  # of unknown age, and the same as the last
    silence=float,  # since a query last named the edge
    # Set by reconciling the report with the ledger.
    utilisation=float,  # the share of the edge's workers that recent bookings took
    lasting_utilisation=float,
    typical_work=float,
    mean_load=float,
    mean_own_load=float,
    strangers=float,  # load that the ledger does not account for, now
    mean_strangers=float,
    stranger_work=float,
    surprise=float,  # how far reports stray from the ledger, as a share of both
    # Set by the forecast.
    delay=float,
    spare=float,  # time left unused in the task's last slot
    harm=float,  # cost added to the tasks already booked
    waste=float,  # the cost to later tasks of the work that it would take before it is dropped
    drops_caused=float,
    company=float,  # booked tasks still there when it arrives, or coming later
    ranking=float,
)

# One task that an edge holds or will get, or `count` alike ones.
BOOKING = record(
    arrives=float,
    work=float,  # left for each
    due=float,
    way_back=float,
    penalty=float,  # what a drop costs beyond waiting until `due`
    count=float,
    stake=float,  # how many of them count towards the cost
    device_key=int,
    behind=bool,  # an earlier task of its device, at an edge that shares equally
    watched=bool,
    speed=float,
    ends=float,
)

# A model of one edge; its bookings, in order of arrival, lie in an array beside it.
QUEUE = record(
    now=float,
    size=int,
    slotted=bool,
    fifo=bool,
    workers=float,
    strangers=float,
    cost=float,  # of the unwatched bookings that have left, up to a constant
    drops=float,
    watched_end=float,
    watched_left=float,  # its work; below 0 if it left a part of its last slot unused
)

# What the ledger knows of an edge besides its queue.
ACCOUNT = record(
    samples=int,
    sampled_at=float,
    own_load=(float, OWN_SAMPLES),  # rings of what the bookings alone would have reported
    own_work=(float, OWN_SAMPLES),
    reconciled_at=float,
    asked_at=float,  # when a query last named the edge
    fingerprint=float,  # of its last report
    changed_at=float,
    report_load=float,  # these four are the model's side of that report
    report_work=float,
    report_mean_load=float,
    report_surprise=float,
    last_backlog=float,
    typical_work=float,  # of the tasks that it was considered for
    typical_weight=float,
    lag=int,  # of reports whose age is not known: the one that fits the ledger best
    lag_misfit=(float, LAGS),
    overrun=float,  # how much longer than stated work takes here, as a share; negative if shorter
    booked_at=float,
    recent_work=float,  # these two fade with each booking
    recent_time=float,
    lasting_work=float,  # the same over far more bookings, which tells a burst from an overload
    lasting_time=float,
    mark_count=int,  # for the rules that keep books
    level=float,
)

# A step in the number of tasks at an edge, or tasks sent to it.
MARK = record(
    time=float,  # of the step, or of arrival
    amount=float,  # the step, or the tasks' work
    device_key=int,
    tasks=float,  # 0 for a step
    # Working space: when the tasks run, and a crew, which has no tie to the mark in its row.
    starts=float,
    ends=float,
    workers=float,
    free_at=float,
)

# Running means over the tasks of a device, or of the whole site.
HABITS = record(
    tasks=int,
    gaps=int,
    asked_at=float,
    last_gap=float,
    gap=float,
    gap_spread=float,
    local_work=float,
    upload=float,
    deadline=float,
    offloaded=float,
    regret=float,  # the best option's forecast cost above the idle cost
    contention=float,  # the part of that which is due to the edges' load
    edge_time=float,  # work over workers
    quick_pace=float,  # the site's: the gap between any two queries, over the last few and over many
    usual_pace=float,
    pace_spread=float,
    cpu_free_at=float,  # a device's, by the stated work
    waits_checked=int,  # the site's: how far compute waits stray from that, which shows work to be a guess
    wait_surprise=float,
    recent_local=(np.float32, RECENT_TASKS),  # rings: each task's delay on an idle CPU,
    recent_offloaded=(np.float32, RECENT_TASKS),  # through an idle uplink,
    recent_deadline=(np.float32, RECENT_TASKS),  # and its deadline
    turn=int,  # a device's place in the order of first asking; for the site, how many have asked
    index=float,  # the device's Z while training
)


class Books(NamedTuple):
    """The ledger of one site. All zeros is an empty one."""

    site: Array
    devices: Array
    accounts: Array
    queues: Array
    bookings: Array
    marks: Array


def empty_books(devices: int, edges: int) -> Books:
    return Books(
        site=np.zeros(1, HABITS),
        devices=np.zeros(devices, HABITS),
        accounts=np.zeros(edges, ACCOUNT),
        queues=np.zeros(edges, QUEUE),
        bookings=np.zeros((edges, MAX_BOOKINGS), BOOKING),
        marks=np.zeros((edges, MAX_MARKS), MARK),
    )


class Desk(NamedTuple):
    """Working space for one decision at a time."""

    task: Array
    routes: Array
    queues: Array  # two, to forecast with and without the task
    bookings: Array
    longlist: Array
    options: Array  # for each action, its route or LOCAL
    base: Array  # for each action, the value that the network adds to; -inf where it is not allowed
    inputs: Array
    named_inputs: Array  # the same memory as records, for recipe `fleet`
    hidden: Array
    outputs: Array
    values: Array
