"""Keeps each edge's account true: books tasks, and reconciles them with the load that the edge reports.

The account runs a model of the edge on the booked tasks, and samples that model when the edge samples
itself. Load reported beyond the model's is from strangers. Load that is missing was booked too long.
"""

import numpy as np

from edgepick_policy.compiled import Array, Record, compiled
from edgepick_policy.edge_model import add_booking, load_and_work, run_until, set_deadline
from edgepick_policy.query import HISTORY
from edgepick_policy.records import LAGS, MAX_BOOKINGS, OWN_SAMPLES
from edgepick_policy.ticks import TOLERANCE

SAMPLE_FADE = 0.85  # the weight of a load sample beside the one after it
BOOKING_FADE = 0.95
LEAST_OVERRUN, MOST_OVERRUN = -0.7, 5.0


@compiled
def catch_up(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    """Runs the model up to now, sampling it in step with the edge's reports."""
    period = task.load_period
    queue.slotted, queue.workers = task.slotted, route.workers
    if queue.fifo != route.fifo:
        queue.fifo = route.fifo
        for i in range(queue.size):
            bookings[i].behind = False
    newest = route.reported_at + np.floor((task.now - route.reported_at) / period + TOLERANCE) * period
    missed = min((newest - account.sampled_at) / period + 0.5, OWN_SAMPLES) if account.samples else 1
    for back in range(int(max(missed, 0)) - 1, -1, -1):
        account.sampled_at = newest - back * period
        run_until(queue, bookings, min(account.sampled_at, task.now))
        account.samples += 1
        ring = account.samples % OWN_SAMPLES
        account.own_load[ring], account.own_work[ring] = load_and_work(queue, bookings)
    run_until(queue, bookings, task.now)


@compiled
def report_age(route: Record, task: Record) -> float:
    """As far as it is certain."""
    age = task.now - route.reported_at
    return age if route.age_known or task.slotted else np.floor(age / task.load_period) * task.load_period


@compiled
def typical_work(account: Record, route: Record) -> float:
    return (account.recent_work + route.work) / (account.recent_tasks + 1)


@compiled
def utilisation(account: Record, route: Record, task: Record) -> float:
    """The share of the edge's workers that recent bookings took."""
    time = account.recent_time + max(0.0, task.now - account.booked_at) + typical_work(account, route)
    return account.recent_work / (time * route.workers) if account.recent_work > 0 else 0.0


@compiled
def shorten(queue: Record, bookings: Array, reported_at: float, kept_share: float) -> None:
    for i in range(queue.size):
        if bookings[i].arrives <= reported_at:
            bookings[i].work *= kept_share


@compiled
def compare_history(account: Record, route: Record, loads: Array, newest: int, oldest: int) -> None:
    weight, total, reported, own, strayed = 1.0, 0.0, 0.0, 0.0, 0.0
    for back in range(min(route.load_count, HISTORY)):
        load = loads[route.first_load + route.load_count - 1 - back]
        own_load = account.own_load[max(newest - back, oldest) % OWN_SAMPLES]
        total += weight
        reported += weight * load
        own += weight * own_load
        strayed += weight * abs(load - own_load)
        weight *= SAMPLE_FADE
    route.mean_load = reported / max(total, 1.0)
    route.mean_own_load = own / max(total, 1.0)
    route.surprise = strayed / (reported + own + 1)
    route.mean_strangers = max(0.0, route.mean_load - route.mean_own_load)


@compiled
def write_off(
    account: Record, queue: Record, bookings: Array, route: Record, newest: int
) -> None:
    """Takes back work that a new report shows to be gone."""
    own_load, own_work = account.own_load[newest % OWN_SAMPLES], account.own_work[newest % OWN_SAMPLES]
    if route.has_queued:
        kept_share = route.queued / own_work if own_work > 0 else 1.0
    else:
        kept_share = route.load / own_load if own_load > 0 else 1.0
    if not route.age_known:
        # The report may be older than the bookings, so the whole history has to agree, and is half believed.
        by_history = route.mean_load / route.mean_own_load if route.mean_own_load > 0 else 0.0
        kept_share = (1 + max(kept_share, by_history)) / 2
    if kept_share < 1 - 1e-6:
        shorten(queue, bookings, route.reported_at, kept_share)
        for sample in range(newest + 1, account.samples + 1):  # or a late report would take it back again
            account.own_load[sample % OWN_SAMPLES] -= (1 - kept_share) * min(own_load, account.own_load[sample % OWN_SAMPLES])
            account.own_work[sample % OWN_SAMPLES] -= (1 - kept_share) * min(own_work, account.own_work[sample % OWN_SAMPLES])
    if route.load_count:
        missing = (route.mean_own_load - route.mean_load) / (route.mean_own_load + route.mean_load + 1)
        if missing > 0.05 or account.overrun < 0:
            account.overrun += 0.005 - 0.01 * account.overrun - 0.1 * missing
            account.overrun = max(min(account.overrun, 0.0) if missing <= 0.05 else account.overrun, LEAST_OVERRUN)


@compiled
def fit_lag(account: Record, route: Record) -> None:
    """Finds how stale reports are, by which of the model's past samples they follow."""
    account.lag = 0
    for lag in range(LAGS):
        misfit = route.load - account.own_load[(account.samples - lag) % OWN_SAMPLES]
        account.lag_misfit[lag] = 0.97 * account.lag_misfit[lag] + misfit**2
        if account.lag_misfit[lag] < (1.0 if account.lag else 0.8) * account.lag_misfit[account.lag]:
            account.lag = lag


@compiled
def unbooked_backlog(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> float:
    """The device's backlog beyond what is booked for it. That also shows an edge to be slower than stated."""
    if route.backlog == 0 and account.overrun <= 0:
        return 0.0
    booked = 0.0
    for i in range(queue.size):
        if bookings[i].device_key == task.device_key and bookings[i].arrives <= task.now:
            booked += bookings[i].work
    backlog = route.backlog * (1 + account.overrun)
    if account.recent_tasks > 0 and backlog + booked > 0 and queue.size < MAX_BOOKINGS - 1:
        change = 0.05 * (1 + account.overrun) * (backlog - booked) / (backlog + booked + route.work)
        account.overrun = min(max(account.overrun + change, min(account.overrun, 0.0)), MOST_OVERRUN)
    return backlog - booked if backlog - booked > 1e-6 * backlog else 0.0


@compiled
def reconcile(
    account: Record, queue: Record, bookings: Array, route: Record, task: Record, loads: Array
) -> None:
    catch_up(account, queue, bookings, route, task)
    oldest = account.samples - OWN_SAMPLES + 1
    reports = route.load_count > 0 or route.has_queued
    is_news = reports and route.reported_at > account.reconciled_at + task.load_period / 2
    if is_news:
        account.reconciled_at = route.reported_at
    if not route.age_known and route.load_count:
        if is_news:
            fit_lag(account, route)
        route.reported_at -= account.lag * task.load_period
    if account.overrun > 0:
        account.overrun *= 0.998  # or an edge that is avoided would never be found to have recovered
    lag = min(max((account.sampled_at - route.reported_at) / task.load_period + 0.5, 0), OWN_SAMPLES - 1)
    newest = account.samples - int(lag)
    compare_history(account, route, loads, newest, oldest)
    own_load, own_work = account.own_load[newest % OWN_SAMPLES], account.own_work[newest % OWN_SAMPLES]
    if is_news:
        write_off(account, queue, bookings, route, newest)
    if not (route.age_known or task.slotted or account.lag):
        # The report may also be newer than the model's last sample, and hold tasks that arrived since.
        load_now, work_now = load_and_work(queue, bookings)
        own_load = max(own_load, min(load_now, route.load - route.mean_strangers))
        if route.queued <= work_now * 1.5:
            own_work = max(own_work, work_now)

    work = typical_work(account, route)
    extra_load, extra_work = route.load - own_load, max(0.0, route.queued - own_work)
    if not route.has_queued:
        extra_work = max(0.0, extra_load) * work
    elif route.load == 0 and extra_work > 0:
        extra_load = route.workers if route.fifo else min(extra_work / work, 1e6)
    route.stranger_work = extra_work
    if route.fifo:
        route.strangers = max(0.0, extra_load)
    else:
        # The newest sample says less about the time of arrival the more quickly tasks come and go.
        usual = route.mean_load - route.mean_own_load if route.load_count else extra_load
        stay = work * max(1.0, max(route.load, route.mean_load) / route.workers)
        ahead = route.arrival + report_age(route, task)
        lasting = stay / (stay + ahead) if stay > 0 else 0.0
        route.strangers = max(0.0, usual + lasting * (extra_load - usual))
    queue.strangers = 0.0 if route.fifo else route.strangers


@compiled
def book(account: Record, queue: Record, bookings: Array, route: Record, task: Record) -> None:
    if route.arrival >= task.deadline:
        return
    work = route.work * (1 + account.overrun)
    place = add_booking(queue, bookings, task.device_key, task.now + route.arrival, work)
    set_deadline(bookings[place], task.now, task.deadline, route.way_back)
    gap = max(0.0, task.now - account.booked_at) if account.recent_tasks else 0.0
    account.booked_at = task.now
    account.recent_tasks = BOOKING_FADE * account.recent_tasks + 1
    account.recent_work = BOOKING_FADE * account.recent_work + min(work, task.deadline)
    account.recent_time = BOOKING_FADE * account.recent_time + gap
