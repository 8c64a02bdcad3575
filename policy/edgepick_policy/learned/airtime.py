"""Forecasts and books an upload through a shared access point. The ledger keeps the air as one more edge."""

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline
from edgepick_policy.learned.prices import price_of_air
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.bookings import add_booking, copy_queue, set_deadline
from edgepick_policy.ledger.demand import age_demand, note_demand
from edgepick_policy.ledger.edge_model import WITH, WITHOUT, compare_runs, run_until
from edgepick_policy.ledger.edge_state import book, forget, read_recent_tasks
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import Place
from edgepick_policy.model.time import FOREVER

LATER_SENDERS = 0.5  # times the air's utilisation: how much uploads that are not yet booked lengthen this one


@compiled
def describe_upload(air: Record, route: Record, task: Record) -> None:
    """As a route whose work is the upload, and whose way back is all that follows it."""
    air.arrival = max(task.uplink_wait, task.compute_wait + route.device_work if route.device_work else 0.0)
    air.work, air.bit_time, air.return_delay = route.upload, route.bit_time, route.work + route.return_delay
    air.workers = air.batch_share = 1.0


@compiled
def catch_up_air(
    air: Record, state: Record, queue: Record, bookings: Array, route: Record, task: Record
) -> None:
    queue.is_air, queue.discipline, queue.slotted = True, Discipline.EQUAL, task.slotted
    queue.workers = 1.0
    run_until(queue, bookings, task.now)
    describe_upload(air, route, task)
    air.silence, state.asked_at = max(0.0, task.now - state.asked_at), task.now
    forget(state, air, task)
    read_recent_tasks(state, air, task)
    age_demand(state.demand, air.silence)
    air.delay = -1.0  # it has no forecast yet


@compiled
def forecast_air(
    air: Record, state: Record, queue: Record, bookings: Array, task: Record, queues: Array, copies: Array
) -> None:
    """Sets when the upload ends, and what it costs other tasks."""
    starts = task.now + air.arrival
    copy_queue(queue, bookings, queues, copies, WITHOUT)
    run_until(queues[WITHOUT], copies[WITHOUT], starts)
    copy_queue(queues[WITHOUT], copies[WITHOUT], queues, copies, WITH)
    booking = copies[WITH, add_booking(queues[WITH], copies[WITH], task.device_key, starts, air.work)]
    set_deadline(booking, task, air.return_delay)
    booking.bit_time, booking.watched = air.bit_time, True
    air.harm = compare_runs(queues, copies)[0] / task.importance
    takes = max(queues[WITH].watched_end - starts, air.work) * (1 + LATER_SENDERS * min(air.utilisation, 1.0))
    air.delay, air.wait = min(air.arrival + takes, FOREVER), takes - air.work
    air.price = price_of_air(state.demand, air, task) * air.work


@compiled_inline
def wait_for_air(workspace: Workspace, ledger: LedgerArrays, route: Record, query: Record) -> None:
    """Moves the route's arrival. Most edges are reached at one rate, and then share one forecast."""
    task, air, row = workspace.task[0], workspace.air[0], workspace.task[0].air_row
    last = air.arrival, air.work, air.bit_time
    describe_upload(air, route, task)
    if air.delay < 0 or last != (air.arrival, air.work, air.bit_time):
        state, queue, bookings = ledger.edge_states[row], ledger.queues[row], ledger.bookings[row]
        forecast_air(air, state, queue, bookings, task, workspace.queues, workspace.bookings)
    route.device_wait += air.wait
    route.arrival, route.air_harm = air.delay, air.harm + air.price
    route.surcharge = min(route.surcharge + query.surcharge_per_upload_second * air.wait, FOREVER)


@compiled_inline
def remember_upload(workspace: Workspace, ledger: LedgerArrays, chosen: Record, turned_away: bool) -> None:
    task, air, row = workspace.task[0], workspace.air[0], workspace.task[0].air_row
    is_sent = chosen.kind == Place.EDGE
    describe_upload(air, workspace.routes[chosen.route if is_sent else workspace.shortlist[0]], task)
    note_demand(ledger.edge_states[row].demand, air, task, turned_away, air.work)
    if is_sent:
        book(ledger.edge_states[row], ledger.queues[row], ledger.bookings[row], air, task)
