"""Reconciles the ledger's model of an edge with the load that the edge reports.

Each reported sample is compared with the model's own from the same moment. Load beyond the model's is
background load, and load that is missing was booked for too long. So no work is counted twice.
"""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.ledger.bookings import load_and_work
from edgepick_policy.ledger.disciplines.dispatch import set_background_load
from edgepick_policy.ledger.edge_state import LAGS, OWN_SAMPLES, catch_up, forget, read_recent_tasks
from edgepick_policy.ledger.overrun import learn_from_report
from edgepick_policy.model.time import NEGLIGIBLE
from edgepick_policy.query import HISTORY

# Where tasks leave by the batch, much of a report's difference from the model is only timing.
BATCH_TRUST = 0.65
SAMPLE_FADE = 0.85  # the weight of a load sample beside the one after it
SURPRISE_REPORTS = 16  # that the usual surprise is a mean of
MISFIT_FADE = 0.97  # a lag is judged on about the last 30 reports, as any one of them fits many lags
LAG_EVIDENCE = 0.8  # reports count as stale only if that cuts the misfit to this share, as most are fresh
NEWER_REPORT_WORK = 1.5  # up to this many times the model's work, a report is just newer than its sample


@compiled
def fit_lag(edge_state: Record, route: Record) -> None:
    """Finds how stale reports are, by which of the model's past samples they follow."""
    edge_state.lag = 0
    for lag in range(LAGS):
        misfit = route.load - edge_state.own_load[(edge_state.samples - lag) % OWN_SAMPLES]
        edge_state.lag_misfit[lag] = MISFIT_FADE * edge_state.lag_misfit[lag] + misfit**2
        if (
            edge_state.lag_misfit[lag]
            < (1.0 if edge_state.lag else LAG_EVIDENCE) * edge_state.lag_misfit[edge_state.lag]
        ):
            edge_state.lag = lag


@compiled
def compare_history(edge_state: Record, route: Record, loads: Array, newest: int, oldest: int) -> None:
    weight, total, reported, own, strayed = 1.0, 0.0, 0.0, 0.0, 0.0
    for back in range(min(route.load_count, HISTORY)):
        load = loads[route.first_load + route.load_count - 1 - back]
        own_load = edge_state.own_load[max(newest - back, oldest) % OWN_SAMPLES]
        total += weight
        reported += weight * load
        own += weight * own_load
        strayed += weight * abs(load - own_load)
        weight *= SAMPLE_FADE
    route.mean_load = reported / max(total, 1.0)
    route.mean_own_load = own / max(total, 1.0)
    route.surprise = strayed / (reported + own + 1)


@compiled
def write_off(edge_state: Record, queue: Record, bookings: Array, route: Record, newest: int) -> None:
    """Takes back work that a new report shows to be gone."""
    own_load, own_work = edge_state.own_load[newest % OWN_SAMPLES], edge_state.own_work[newest % OWN_SAMPLES]
    reported, own = (route.queued, own_work) if route.has_queued else (route.load, own_load)
    kept_share = reported / own if own > 0 else 1.0
    if not route.age_known:
        # The report may be older than the bookings, so the whole history has to agree, and is half believed.
        by_history = route.mean_load / route.mean_own_load if route.mean_own_load > 0 else 0.0
        kept_share = (1 + max(kept_share, by_history)) / 2
    if route.max_batch > 1:
        kept_share = 1 - BATCH_TRUST * (1 - kept_share)
    if kept_share >= 1 - NEGLIGIBLE:
        return
    for i in range(queue.length):
        # Where tasks leave by the batch, a lower load only means that those that were running have ended.
        if bookings[i].arrives <= route.reported_at and (bookings[i].started or route.max_batch == 1):
            bookings[i].work *= kept_share
    for sample in range(newest + 1, edge_state.samples + 1):  # or a late report would take it back again
        ring = sample % OWN_SAMPLES
        edge_state.own_load[ring] -= (1 - kept_share) * min(own_load, edge_state.own_load[ring])
        edge_state.own_work[ring] -= (1 - kept_share) * min(own_work, edge_state.own_work[ring])


@compiled
def find_background_load(edge_state: Record, queue: Record, route: Record, task: Record) -> None:
    route.mean_background_load = max(0.0, route.mean_load - route.mean_own_load)
    extra_load = route.load - edge_state.report_load
    if route.has_queued:
        route.background_work = max(0.0, route.queued - edge_state.report_work)
    else:
        route.background_work = max(0.0, extra_load) * route.typical_work
    if route.max_batch > 1:
        route.background_work *= BATCH_TRUST
        route.mean_background_load *= BATCH_TRUST
    set_background_load(queue, route, task, extra_load)


@compiled
def read_report(
    edge_state: Record, queue: Record, bookings: Array, route: Record, task: Record, loads: Array
) -> None:
    """Notes the model's side of a report, and corrects the model if the report is news."""
    reports = route.load_count > 0 or route.has_queued
    is_news = (
        reports and not route.repeated and route.reported_at > edge_state.reconciled_at + task.load_period / 2
    )
    if is_news:
        edge_state.reconciled_at = route.reported_at
    if not route.age_known and route.load_count:
        if is_news:
            fit_lag(edge_state, route)
        route.reported_at -= edge_state.lag * task.load_period

    back = min(max((edge_state.sampled_at - route.reported_at) / task.load_period + 0.5, 0), OWN_SAMPLES - 1)
    newest = edge_state.samples - int(back)
    compare_history(edge_state, route, loads, newest, edge_state.samples - OWN_SAMPLES + 1)
    if route.repeated:  # a device may be sending a stale report, so compare it with the model as it was
        route.mean_own_load, route.surprise = edge_state.report_mean_load, edge_state.report_surprise
        return
    edge_state.report_mean_load, edge_state.report_surprise = route.mean_own_load, route.surprise
    edge_state.report_load = edge_state.own_load[newest % OWN_SAMPLES]
    edge_state.report_work = edge_state.own_work[newest % OWN_SAMPLES]
    if is_news:
        write_off(edge_state, queue, bookings, route, newest)
        if route.load_count:
            learn_from_report(edge_state, route)
            edge_state.usual_surprise += (route.surprise - edge_state.usual_surprise) / SURPRISE_REPORTS
    if not (route.age_known or task.slotted or edge_state.lag):
        # The report may also be newer than the model's last sample, and hold tasks that arrived since.
        load_now, work_now = load_and_work(queue, bookings)
        usual_background = max(0.0, route.mean_load - route.mean_own_load)
        edge_state.report_load = max(edge_state.report_load, min(load_now, route.load - usual_background))
        if route.queued <= work_now * NEWER_REPORT_WORK:
            edge_state.report_work = max(edge_state.report_work, work_now)


@compiled
def reconcile(
    edge_state: Record, queue: Record, bookings: Array, route: Record, task: Record, loads: Array
) -> None:
    catch_up(edge_state, queue, bookings, route, task)
    forget(edge_state, route, task)
    read_recent_tasks(edge_state, route, task)
    read_report(edge_state, queue, bookings, route, task, loads)
    find_background_load(edge_state, queue, route, task)
