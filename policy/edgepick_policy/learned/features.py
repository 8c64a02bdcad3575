"""Recipe `fleet`: what the network is told about each option.

Every feature is a ratio, and is squashed into a fixed range, so no query can drive the network far
from where it was trained. Times are in the task's unit of value, and the small factors bring each
feature's usual values near 1. Policy files name their features, so each must keep its meaning.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, record
from edgepick_policy.learned.options import edge_options
from edgepick_policy.learned.workspace import GIVING_UP, Workspace, is_allowed
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.arrival_statistics import cost_to_next_task
from edgepick_policy.ledger.demand import offered_load, usual_deadline
from edgepick_policy.model.discipline import Discipline, shares_workers
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.placement import Place, Reason

# The value of the device's later tasks is estimated from these two groups alone. They do not say which
# option was taken, so an error in that estimate is the same for all options and cannot sway the choice.
ARRIVAL_FEATURES = (
    "slot",
    "unit_over_deadline",
    "task_rate",
    "site_task_rate",
    "gap_spread",
    "site_gap_spread",
    "last_gap",
    "gaps_seen",
    "usual_local_work",
    "usual_upload",
    "usual_deadline",
    "site_deadline",
    "usually_offloaded",
    "usual_regret",
    "site_regret",
    "site_contention",
    "edges_in_reach",
    "mean_utilisation",
    "mean_edge_slowdown",
    "mean_surprise",
    "wait_surprise",
    "lull",
    "burstiness",
    "may_give_up",
    "miss_surcharge",
    "offered_load",
    "usual_surprise",
)
AFTERMATH_FEATURES = (
    "cpu_busy_after",
    "uplink_busy_after",
    "cpu_overlap",
    "uplink_overlap",
    "cost_to_next_task",
    "cost_to_later_tasks",
)
OPTION_FEATURES = (
    "delay",
    "slack",
    "late",
    "behind_best",
    "wait",
    "work_over_usual",
    "is_edge",
    "fifo",
    "one_over_workers",
    "upload",
    "work",
    "work_per_worker",
    "stay",
    "slack_over_stay",
    "spare",
    "harm",
    "drops_caused",
    "concurrent_tasks",
    "mean_load",
    "background_load",
    "surprise",
    "report_freshness",
    "utilisation",
    "lasting_utilisation",
    "work_over_typical",
    "backlog",
    "rough_future_harm",
    "utilisation_above_mean",
    "priced_work",
    "stay_overlap",
    "overrun",
    "gives_up",
    "risk",
    "price",
    "by_deadline",
    "edge_wait",
    "work_over_slack",
    "usual_importance",
    "deadline_over_usual",
    "batch_saving",
    "air_harm",
    "device_work",
)
FLEET_FEATURES = ARRIVAL_FEATURES + AFTERMATH_FEATURES + OPTION_FEATURES
FEATURE_RECORD = record(**dict.fromkeys(FLEET_FEATURES, np.float32))
ARRIVAL_SIZE, LATER_SIZE = len(ARRIVAL_FEATURES), len(ARRIVAL_FEATURES + AFTERMATH_FEATURES)
RENAMED_FEATURES = {
    "company": "concurrent_tasks",
    "strangers": "background_load",
}  # as 0.1.0's files have them

SITE_GAPS = 4  # a device's own rate is noisy at first, so the site's counts as this many more gaps
MOST_WORKERS = 4.0  # in a mean over edges, so that a far region with many idle workers hides no busy edge
USUAL_WAIT_SURPRISE, USUAL_EDGES = 0.1, 4  # at which their features are a half
GAUSS_POINTS = (0.21, 0.79)  # of two-point quadrature


@compiled
def ratio(top: float, bottom: float) -> float:
    """Close to top / bottom while that is small, and never beyond ±4."""
    scale = bottom + 0.25 * abs(top)
    return top / scale if 0 < scale < np.inf else 0.0


@compiled
def describe_device(row: Record, task: Record, device: Record, site: Record) -> None:
    unit = task.unit
    row.slot = ratio(4.0 * task.slotted, unit)
    row.unit_over_deadline = ratio(unit, task.deadline)
    row.task_rate = ratio(unit, 3 * device.gap) if device.gaps else 0.0
    row.site_task_rate = ratio(unit, 3 * site.gap) if site.gaps else 0.0
    row.gap_spread = ratio(device.gap_spread, device.gap)
    row.site_gap_spread = ratio(site.gap_spread, site.gap)
    row.last_gap = ratio(device.last_gap, 2 * device.gap)
    row.gaps_seen = device.gaps / (device.gaps + SITE_GAPS)
    row.usual_local_work = ratio(device.local_work, unit)
    row.usual_upload = ratio(device.upload, unit)
    row.usual_deadline = ratio(device.deadline, 2 * task.deadline)
    row.site_deadline = ratio(site.deadline, 2 * task.deadline)
    row.usually_offloaded = device.offloaded
    row.wait_surprise = site.wait_surprise / (site.wait_surprise + USUAL_WAIT_SURPRISE)
    row.miss_surcharge = ratio(task.miss_surcharge, 2 * task.deadline)
    row.lull = ratio(site.quick_site_gap, 2 * site.usual_site_gap)
    row.burstiness = ratio(site.site_gap_spread, site.usual_site_gap)
    row.usual_regret = ratio(device.regret, unit)
    row.site_regret = ratio(site.regret, unit)
    row.site_contention = ratio(2 * site.contention, unit)


@compiled
def describe_edges(row: Record, task: Record, options: Array, routes: Array, edge_states: Array) -> None:
    used = workers = 0.0
    for i in range(task.route_count):
        weight = min(routes[i].workers, MOST_WORKERS)
        used += weight * min(routes[i].utilisation, 4.0)
        workers += weight
    slowdown = surprise = offered = noise = 0.0
    for action in edge_options(task):
        route = routes[options[action].route]
        slowdown += ratio(max(0.0, route.delay - route.return_delay - route.arrival - route.work), task.unit)
        surprise += route.surprise
        offered += offered_load(edge_states[route.row].demand)
        noise += edge_states[route.row].usual_surprise
    listed = max(1, len(edge_options(task)))
    row.edges_in_reach = task.route_count / (task.route_count + USUAL_EDGES)
    row.mean_utilisation = ratio(used, workers)
    row.mean_edge_slowdown = 2 * slowdown / listed
    row.mean_surprise = 2 * surprise / listed
    row.offered_load = ratio(offered, listed)
    row.usual_surprise = 3 * noise / listed
    row.may_give_up = options[GIVING_UP].ruled_out != Reason.OUT_OF_REACH


@compiled
def describe_aftermath(
    row: Record, task: Record, device: Record, gap: float, cpu: float, uplink: float
) -> None:
    """`cpu` and `uplink` are how long the device's queues are busy once the task is placed."""
    row.cpu_busy_after = ratio(cpu, task.unit)
    row.uplink_busy_after = ratio(uplink, task.unit)
    if gap < 0:
        return
    row.cpu_overlap = ratio(cpu, 2 * gap)
    row.uplink_overlap = ratio(uplink, 2 * gap)
    row.cost_to_next_task = ratio(2 * cost_to_next_task(device, cpu - gap, uplink - gap), task.unit)
    # The integral over when a task may come, in two stretches: while both queues are busy, and one is.
    both, one, integral = min(cpu, uplink), abs(cpu - uplink), 0.0
    for share in GAUSS_POINTS:
        if both > 0:
            integral += both * cost_to_next_task(device, cpu - share * both, uplink - share * both) / 2
        integral += one * cost_to_next_task(device, cpu - both - share * one, uplink - both - share * one) / 2
    row.cost_to_later_tasks = ratio(integral, task.unit * gap)


@compiled
def describe_delay(row: Record, task: Record, delay: float, wait: float, work: float) -> None:
    row.delay = ratio(delay, task.unit)
    row.slack = ratio(task.deadline - delay, 0.5 * task.unit)
    row.late = not in_time(delay, task.deadline)
    row.wait = ratio(wait, task.unit)
    row.work = ratio(2 * work, task.unit)


@compiled
def describe_route(
    row: Record, task: Record, route: Record, edge_state: Record, site: Record, gap: float
) -> None:
    unit, stay = task.unit, max(0.0, route.delay - route.arrival - route.return_delay)
    used, places = route.utilisation, route.workers * route.max_batch
    taken = route.work * route.batch_share
    row.is_edge, row.batch_saving = 1.0, 1 - route.batch_share
    row.air_harm, row.device_work = ratio(2 * route.air_harm, unit), ratio(2 * route.device_work, unit)
    row.fifo = not shares_workers(route.discipline)
    row.one_over_workers = 1 / route.workers
    row.upload = ratio(route.upload, unit)
    row.work_per_worker = ratio(8 * taken, unit * route.workers)
    row.stay = ratio(2 * stay, unit)
    row.slack_over_stay = ratio(task.deadline - route.delay, 2 * stay)
    row.spare = ratio(route.spare, route.work)
    row.harm = ratio(2 * route.harm, unit)
    row.drops_caused = ratio(route.drops_caused, 1.0)
    row.concurrent_tasks = ratio(route.concurrent_tasks, 3 * places)
    row.mean_load = ratio(route.mean_load, 3 * places)
    row.background_load = ratio(route.background_load, 2 * places)
    row.surprise = 2 * route.surprise
    reports = route.load_count > 0 or route.has_queued
    row.report_freshness = (0.5 + 0.5 * route.age_known) if reports else 0.0
    row.utilisation = ratio(used, 1.0)
    row.lasting_utilisation = ratio(route.lasting_utilisation, 1.0)
    row.work_over_typical = ratio(taken, 2 * route.typical_work)
    row.backlog = ratio(2 * route.backlog, unit)
    row.rough_future_harm = ratio(4 * stay * used, unit)
    row.utilisation_above_mean = row.utilisation - row.mean_utilisation
    row.priced_work = ratio(site.contention * taken / route.workers, unit * site.edge_time)
    row.stay_overlap = ratio(stay, 2 * gap) if gap >= 0 else 0.0
    row.overrun = ratio(edge_state.overrun, 1.0)
    row.risk, row.price, row.edge_wait = 2 * route.risk, ratio(route.price, unit), ratio(2 * route.wait, unit)
    row.by_deadline, demand = route.discipline == Discipline.DEADLINE, edge_state.demand
    if demand.tasks:
        row.work_over_slack = ratio(route.work * demand.urgency, demand.weight)
        row.usual_importance = ratio(demand.weight, 2 * demand.tasks * task.importance)
        row.deadline_over_usual = ratio(task.deadline, 2 * usual_deadline(demand))


@compiled_inline
def write_features(workspace: Workspace, ledger: LedgerArrays, device: Record) -> None:
    task, site, features = workspace.task[0], ledger.site[0], workspace.features
    rows = workspace.named_features
    features[:] = 0.0
    describe_device(rows[0], task, device, site)
    describe_edges(rows[0], task, workspace.options, workspace.routes, ledger.edge_states)
    gap = (device.gap * device.gaps + site.gap * SITE_GAPS) / (device.gaps + SITE_GAPS) if site.gaps else -1.0
    best, last_action, last_queues = -np.inf, 0, (-1.0, -1.0)
    for option in workspace.options:
        if is_allowed(option):
            best = max(best, option.base)
    for action, option in enumerate(workspace.options):
        if not is_allowed(option):
            continue
        row = rows[action]
        for i in range(ARRIVAL_SIZE):
            features[action, i] = features[0, i]
        row.work_over_usual = ratio(task.local_work, device.local_work) if task.runs_locally else 0.0
        row.behind_best = ratio(best - option.base, 0.5)
        if option.reason != Reason.NONE:
            uplink = workspace.routes[option.route].arrival if option.kind == Place.EDGE else task.uplink_wait
            describe_aftermath(row, task, device, gap, task.compute_wait, uplink)
            row.gives_up = 1.0
            continue
        if option.kind == Place.LOCAL:
            row.risk = 2 * task.local_risk
            cpu = max(task.compute_wait, min(task.local_delay, task.deadline + task.lingers))
            describe_aftermath(row, task, device, gap, cpu, task.uplink_wait)
            describe_delay(row, task, task.local_delay, task.compute_wait, task.local_work)
            continue
        route = workspace.routes[option.route]
        uplink = max(task.uplink_wait, min(route.arrival, task.deadline + task.lingers))
        cpu = task.compute_wait + route.device_work
        if (cpu, uplink) == last_queues:
            for i in range(ARRIVAL_SIZE, LATER_SIZE):
                features[action, i] = features[last_action, i]
        else:
            describe_aftermath(row, task, device, gap, cpu, uplink)
        last_action, last_queues = action, (cpu, uplink)
        describe_delay(row, task, route.delay, route.device_wait, route.work)
        describe_route(row, task, route, ledger.edge_states[route.row], site, gap)
