"""Reconciles an edge's account with the load that the edge reports.

Each reported sample is compared with the model's own from the same moment. Load beyond the model's is
from strangers, and load that is missing was booked for too long. So no work is counted twice.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.edge_model import load_and_work
from edgepick_policy.ledger.edge_state import catch_up, forget, read_recent_tasks
from edgepick_policy.ledger.overrun import learn_from_report
from edgepick_policy.query import HISTORY
from edgepick_policy.records import LAGS, OWN_SAMPLES

SAMPLE_FADE = 0.85  # the weight of a load sample beside the one after it


@compiled
def report_age(route: Record, task: Record) -> float:
    """As far as it is certain."""
    age = task.now - route.reported_at
    return age if route.age_known or task.slotted else np.floor(age / task.load_period) * task.load_period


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


@compiled
def write_off(account: Record, queue: Record, bookings: Array, route: Record, newest: int) -> None:
    """Takes back work that a new report shows to be gone."""
    own_load, own_work = account.own_load[newest % OWN_SAMPLES], account.own_work[newest % OWN_SAMPLES]
    reported, own = (route.queued, own_work) if route.has_queued else (route.load, own_load)
    kept_share = reported / own if own > 0 else 1.0
    if not route.age_known:
        # The report may be older than the bookings, so the whole history has to agree, and is half believed.
        by_history = route.mean_load / route.mean_own_load if route.mean_own_load > 0 else 0.0
        kept_share = (1 + max(kept_share, by_history)) / 2
    if kept_share >= 1 - 1e-6:
        return
    for i in range(queue.size):
        if bookings[i].arrives <= route.reported_at:
            bookings[i].work *= kept_share
    for sample in range(newest + 1, account.samples + 1):  # or a late report would take it back again
        ring = sample % OWN_SAMPLES
        account.own_load[ring] -= (1 - kept_share) * min(own_load, account.own_load[ring])
        account.own_work[ring] -= (1 - kept_share) * min(own_work, account.own_work[ring])


@compiled
def find_strangers(route: Record, task: Record, own_load: float, own_work: float) -> None:
    route.mean_strangers = max(0.0, route.mean_load - route.mean_own_load)
    work = route.typical_work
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


@compiled
def read_report(
    account: Record, queue: Record, bookings: Array, route: Record, task: Record, loads: Array
) -> None:
    """Notes the model's side of a report in the account, and corrects the model if the report is news."""
    reports = route.load_count > 0 or route.has_queued
    is_news = (
        reports and not route.repeated and route.reported_at > account.reconciled_at + task.load_period / 2
    )
    if is_news:
        account.reconciled_at = route.reported_at
    if not route.age_known and route.load_count:
        if is_news:
            fit_lag(account, route)
        route.reported_at -= account.lag * task.load_period

    back = min(max((account.sampled_at - route.reported_at) / task.load_period + 0.5, 0), OWN_SAMPLES - 1)
    newest = account.samples - int(back)
    compare_history(account, route, loads, newest, account.samples - OWN_SAMPLES + 1)
    if route.repeated:  # it may be an old copy, which cannot hold what was booked since
        route.mean_own_load, route.surprise = account.report_mean_load, account.report_surprise
        return
    account.report_mean_load, account.report_surprise = route.mean_own_load, route.surprise
    account.report_load = account.own_load[newest % OWN_SAMPLES]
    account.report_work = account.own_work[newest % OWN_SAMPLES]
    if is_news:
        write_off(account, queue, bookings, route, newest)
        if route.load_count:
            learn_from_report(account, route)
    if not (route.age_known or task.slotted or account.lag):
        # The report may also be newer than the model's last sample, and hold tasks that arrived since.
        load_now, work_now = load_and_work(queue, bookings)
        usual_strangers = max(0.0, route.mean_load - route.mean_own_load)
        account.report_load = max(account.report_load, min(load_now, route.load - usual_strangers))
        if route.queued <= work_now * 1.5:
            account.report_work = max(account.report_work, work_now)


@compiled
def reconcile(
    account: Record, queue: Record, bookings: Array, route: Record, task: Record, loads: Array
) -> None:
    catch_up(account, queue, bookings, route, task)
    forget(account, route, task)
    read_recent_tasks(account, route, task)
    read_report(account, queue, bookings, route, task, loads)
    find_strangers(route, task, account.report_load, account.report_work)
    queue.strangers = 0.0 if route.fifo else route.strangers
