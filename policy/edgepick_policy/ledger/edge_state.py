"""What the ledger knows of one edge. Its model runs on the booked tasks, and is sampled as the edge is."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.ledger.bookings import add_booking, load_and_work, set_deadline
from edgepick_policy.ledger.demand import DEMAND, scale_demand
from edgepick_policy.ledger.edge_model import run_until
from edgepick_policy.model.routes import delay_after
from edgepick_policy.model.time import TOLERANCE

OWN_SAMPLES, RECENT_KINDS = 32, 24
LAGS = 12  # a report of unknown age is taken to be at most this many samples old
BOOKING_FADE = 0.95  # the weight of a booking beside the one after it
LASTING_FADE = 0.995
MEMORY_DEADLINES = 8.0  # without a query for this long, half of what was learned of an edge is forgotten
LEAST_SPARE_SHARE = 0.05  # of its workers that even a full edge is taken to have free

# What the ledger knows of an edge besides its queue.
EDGE_STATE = record(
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
    offered=int,
    offered_kinds=(np.int32, RECENT_KINDS),  # a ring, of the tasks that it was considered for
    booked=int,
    booked_kinds=(np.int32, RECENT_KINDS),  # the same of those that were booked
    booked_at=float,
    recent_work=float,  # these two fade with each booking
    recent_time=float,
    lasting_work=float,  # the same over far more bookings, which tells a burst from an overload
    lasting_time=float,
    restarted_at=float,  # see restart_utilisation
    usual_surprise=float,  # how far its reports stray from the model in the long run: noise in the work
    set_aside_work=float,  # reports leave it out, and it runs only on workers that are free
    demand=DEMAND,
    reservation_count=int,  # for the rules that keep a reservation timeline
    level=float,
)


@compiled
def catch_up(edge_state: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    """Runs the model up to now, sampling it in step with the edge's reports."""
    period = task.load_period
    queue.slotted, queue.workers = task.slotted, route.workers
    if (queue.max_batch > 1) != (route.max_batch > 1):  # the two models mark running tasks differently
        for i in range(queue.length):
            bookings[i].started = False
    queue.max_batch, queue.batch_increment = route.max_batch, route.batch_increment
    if queue.discipline != route.discipline:
        queue.discipline = route.discipline
        for i in range(queue.length):
            bookings[i].behind = False
    newest = route.reported_at + np.floor((task.now - route.reported_at) / period + TOLERANCE) * period
    missed = min((newest - edge_state.sampled_at) / period + 0.5, OWN_SAMPLES) if edge_state.samples else 1
    for back in range(int(max(missed, 0)) - 1, -1, -1):
        edge_state.sampled_at = newest - back * period
        run_until(queue, bookings, min(edge_state.sampled_at, task.now))
        edge_state.samples += 1
        ring = edge_state.samples % OWN_SAMPLES
        edge_state.own_load[ring], edge_state.own_work[ring] = load_and_work(queue, bookings)
    run_until(queue, bookings, task.now)


@compiled
def forget(edge_state: Record, route: Record, task: Record) -> None:
    """What was learned of an edge fades with time, or one that is avoided would be avoided for ever."""
    kept = 1 / (1 + route.silence / (MEMORY_DEADLINES * task.deadline))
    edge_state.overrun *= kept
    edge_state.typical_weight *= kept


@compiled
def read_recent_tasks(edge_state: Record, route: Record, task: Record) -> None:
    edge_state.typical_weight = BOOKING_FADE * edge_state.typical_weight + 1
    edge_state.typical_work += (
        min(route.work * route.batch_share, task.deadline) - edge_state.typical_work
    ) / edge_state.typical_weight
    route.typical_work = edge_state.typical_work
    route.utilisation = route.lasting_utilisation = 0.0
    if edge_state.recent_work > 0:
        since = max(0.0, task.now - edge_state.booked_at) + route.typical_work
        route.utilisation = edge_state.recent_work / ((edge_state.recent_time + since) * route.workers)
        route.lasting_utilisation = edge_state.lasting_work / (
            (edge_state.lasting_time + since) * route.workers
        )


@compiled
def restart_utilisation(edge_state: Record, since: float) -> None:
    """Once the site has lost an edge, how busy the others were says nothing of how busy they will be."""
    if edge_state.restarted_at < since:
        edge_state.restarted_at = since
        edge_state.recent_work = edge_state.recent_time = 0.0
        edge_state.lasting_work = edge_state.lasting_time = 0.0
        scale_demand(edge_state.demand, 0.0)


@compiled
def run_set_aside(edge_state: Record, route: Record, task: Record) -> None:
    spare_workers = route.workers * max(1 - route.utilisation, LEAST_SPARE_SHARE)
    edge_state.set_aside_work = max(0.0, edge_state.set_aside_work - route.silence * spare_workers)
    route.set_aside_delay = delay_after(route, task, edge_state.set_aside_work / spare_workers + route.work)


@compiled
def book(edge_state: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    if route.arrival >= task.deadline + task.lingers:
        return
    work = route.work * (1 + edge_state.overrun)
    place = add_booking(queue, bookings, task.device_key, task.now + route.arrival, work)
    set_deadline(bookings[place], task, route.return_delay)
    bookings[place].bit_time = route.bit_time
    edge_state.booked += 1
    edge_state.booked_kinds[edge_state.booked % RECENT_KINDS] = bookings[place].kind
    work *= route.batch_share
    gap = max(0.0, task.now - edge_state.booked_at) if edge_state.recent_work else 0.0
    edge_state.booked_at = task.now
    edge_state.recent_work = BOOKING_FADE * edge_state.recent_work + min(work, task.deadline)
    edge_state.recent_time = BOOKING_FADE * edge_state.recent_time + gap
    edge_state.lasting_work = LASTING_FADE * edge_state.lasting_work + min(work, task.deadline)
    edge_state.lasting_time = LASTING_FADE * edge_state.lasting_time + gap
