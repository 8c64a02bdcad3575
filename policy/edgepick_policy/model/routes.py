"""Turns a query into times: the task's on its device, and one route for each edge in reach.

Queries come in seconds, bits and cycles. From here on every time is in ticks.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, record
from edgepick_policy.jit.draws import NO_TASK_KEY, mix
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.model.batches import batch_share
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.objective import in_time, miss_penalty
from edgepick_policy.model.placement import WHOLE
from edgepick_policy.model.records import NO_AIR
from edgepick_policy.model.time import (
    DIVISION_ERROR,
    FOREVER,
    SECONDS_IN_AN_HOUR,
    TOLERANCE,
    deadline_ticks,
    return_delay_seconds,
    rounded_up,
    service_time,
)

# A query does not say whether late tasks are stopped. In continuous time they usually run on, so the ledger
# keeps one for this long. If it stays longer than that, or leaves sooner, the edge's reports show it.
LATE_STAY_DEADLINES = 4.0

# The task being decided.
TASK = record(
    tick_seconds=float,
    slotted=bool,
    now=float,
    ahead=float,  # until the task arrives; the deadline and the waits here include it
    deadline=float,
    importance=float,
    may_drop=bool,
    lingers=float,  # how long it is taken to stay at an edge once it is late
    priced=bool,  # false in the paper's model, where a late task is stopped and none is given up
    kind_key=int,
    load_period=float,
    compute_wait=float,
    uplink_wait=float,
    runs_locally=bool,
    local_work=float,
    local_delay=float,
    local_surcharge=float,
    least_surcharge=float,  # of any place where it can run
    air_row=int,  # its access point's in the ledger, or NO_ROW
    device_key=int,
    draw=int,
    route_count=int,
    first_part=float,  # these two are of the route that it is placed on
    chosen_upload=float,
    # Set by learned policies, and read by their trainer.
    listed_count=int,  # of the routes on the shortlist
    miss_surcharge=float,  # what a miss costs the policy beyond the objective's cost
    site_time=float,  # its work, if all edges that could finish it in time shared it
    log_importance=float,
    log_deadline=float,
    slack=float,  # on the best edge, were it idle
    gain=float,  # of an idle edge over its device, or over a miss
    deficit=float,  # see ledger/fairness.py
    local_risk=float,
    local_harm=float,  # as a route's `device_harm`
    unit=float,  # ticks to one unit of value
    idle_cost=float,  # the task's lowest cost if it met no queue
    action=int,  # the number of the chosen option, or NO_ACTION
    upload=float,  # these three are by the route that would be best if idle
    edge_time=float,
    offloaded_delay=float,  # by the best route as it is, without the uplink wait
    regret=float,
    contention=float,
    price=float,  # of the chosen route
    displaced=float,  # what it would lose by avoiding the busy edge that would be best if idle
    displaced_from=int,  # that edge's route
)

# The way through one edge in reach. Times count from now, except `reported_at`.
ROUTE = record(
    position=int,  # in the query
    row=int,  # in the ledger
    rank=int,
    tie_break=int,
    split=int,  # the next seven depend on it
    device_work=float,
    device_wait=float,  # for the CPU, the uplink and the air
    upload=float,  # with the air to itself
    arrival=float,
    work=float,  # alone on one worker at full speed, not rounded
    batch_share=float,  # of that, which it takes in the largest batch that its deadline allows
    surcharge=float,
    bit_time=float,
    return_delay=float,
    backlog=float,
    workers=float,
    discipline=int,
    max_batch=float,
    batch_increment=float,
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
    background_load=float,  # load that the ledger does not account for, now
    mean_background_load=float,
    background_work=float,
    surprise=float,  # how far reports stray from the ledger, as a share of both
    # Set by the forecast.
    air_harm=float,  # what its upload costs other tasks, booked or still to come: a part of `harm`
    device_harm=float,  # of a task that offers splits: see learned/splitting.py; also a part of `harm`
    delay=float,
    spare=float,  # time left unused in the task's last slot
    harm=float,  # the cost added to the tasks already booked, and the price
    price=float,  # the cost to later tasks of the edge's time that it takes
    risk=float,  # the chance of a miss
    set_aside_delay=float,  # if it ran only when nothing in time was waiting
    wait=float,  # at the edge, beyond its own work
    work_ahead=float,  # that the concurrent tasks have left
    drops_caused=float,
    concurrent_tasks=float,  # booked tasks still there when it arrives, or coming later
    ranking=float,
)


@compiled
def ticks(task: Record, seconds: float) -> float:
    return min(seconds / task.tick_seconds, FOREVER)


@compiled
def read_task(task: Record, query: Record, device: Record) -> None:
    slotted = query.slot_seconds > 0
    task.slotted = slotted
    task.tick_seconds = query.slot_seconds if slotted else 1.0
    now = ticks(task, query.now_seconds)
    task.now = np.floor(now * (1 + DIVISION_ERROR) + TOLERANCE) if slotted else now
    task.ahead = rounded_up(ticks(task, query.ahead_seconds), slotted)
    task.deadline = min(task.ahead + deadline_ticks(query.deadline_seconds, query.slot_seconds), FOREVER)
    task.importance, task.may_drop, task.kind_key = query.importance, query.may_drop != 0, query.kind_key
    task.priced = task.may_drop or not slotted
    task.lingers = 0.0 if slotted else LATE_STAY_DEADLINES * (task.deadline - task.ahead)
    task.load_period = 1.0 if slotted else min(max(query.load_period_seconds, 1 / FOREVER), FOREVER)
    task.compute_wait = task.ahead + rounded_up(ticks(task, query.compute_wait_seconds), slotted)
    task.uplink_wait = task.ahead + rounded_up(ticks(task, query.uplink_wait_seconds), slotted)
    task.runs_locally = query.cpu_hz > 0
    work = ticks(task, query.cycles / query.cpu_hz) if task.runs_locally else FOREVER
    task.local_work = service_time(work, slotted)
    task.local_delay = task.compute_wait + task.local_work
    task.local_surcharge = ticks(task, query.surcharge_seconds)
    if task.runs_locally:
        task.local_surcharge += min(query.surcharge_per_compute_second * task.local_work, FOREVER)
    task.air_row = NO_ROW if query.air_key == NO_AIR else query.air_row
    task.device_key = query.device_key
    # A device that names no tasks would otherwise make the same draw every time.
    task.draw = mix(query.device_key, device.tasks if query.task_key == NO_TASK_KEY else query.task_key)


@compiled
def in_reach(query: Record, edge: Record) -> bool:
    return edge.uplink_bits_per_second > 0 and (query.result_bits == 0 or edge.downlink_bits_per_second > 0)


@compiled
def read_report_time(route: Record, task: Record, edge: Record) -> None:
    route.age_known = not np.isnan(edge.load_age_seconds)
    if route.age_known:
        route.reported_at = task.now - rounded_up(ticks(task, edge.load_age_seconds), task.slotted)
    else:
        route.reported_at = task.now - task.slotted


@compiled
def set_split(route: Record, task: Record, query: Record, edge: Record, split: int) -> None:
    """With WHOLE, the task is sent as it is."""
    bits, cycles, route.split = query.size_bits, query.cycles, split
    route.device_work, route.device_wait = 0.0, task.uplink_wait
    if split != WHOLE:
        bits, cycles = query.split_size_bits[split], query.split_edge_cycles[split]
        if query.split_device_cycles[split] > 0:
            work = ticks(task, query.split_device_cycles[split] / query.cpu_hz)
            route.device_work = service_time(work, task.slotted)
            route.device_wait = max(task.compute_wait, task.uplink_wait - route.device_work)
    route.upload = service_time(ticks(task, bits / edge.uplink_bits_per_second), task.slotted)
    route.arrival = route.device_wait + route.device_work + route.upload
    route.work, route.batch_share = ticks(task, cycles / edge.cpu_hz), 1.0
    if route.max_batch > 1:  # a task may wait for one batch and run in the next
        room = (task.deadline - route.arrival - route.return_delay) / 2 - route.work
        size = 1 + max(room, 0.0) / max(route.batch_increment * route.work, 1e-300)
        route.batch_share = batch_share(min(size, route.max_batch), route.batch_increment)
    surcharge = (
        ticks(task, edge.surcharge_seconds)
        + query.surcharge_per_compute_second * route.device_work
        + query.surcharge_per_upload_second * route.upload
        + query.seconds_per_money * edge.price_per_hour / SECONDS_IN_AN_HOUR * route.work
    )
    route.surcharge = min(surcharge, FOREVER)


@compiled
def can_split(task: Record, query: Record, split: int) -> bool:
    return split == WHOLE or task.runs_locally or query.split_device_cycles[split] == 0


@compiled
def set_quickest_split(route: Record, task: Record, query: Record, edge: Record) -> None:
    """The one that costs least if the edge is idle."""
    best, lowest = WHOLE, np.inf
    for split in range(WHOLE, query.split_count):
        if can_split(task, query, split):
            set_split(route, task, query, edge, split)
            delay = idle_delay(route, task)
            cost = delay + route.surcharge + miss_penalty(task.deadline) * (not in_time(delay, task.deadline))
            if cost < lowest:
                best, lowest = split, cost
    set_split(route, task, query, edge, best)


@compiled_inline
def read_routes(routes: Array, task: Record, query: Record, edges: Array, loads: Array) -> None:
    task.route_count, task.least_surcharge = 0, task.local_surcharge if task.runs_locally else FOREVER
    for position in range(query.edge_count):
        edge = edges[query.first_edge + position]
        if not in_reach(query, edge):
            continue
        route = routes[task.route_count]
        task.route_count += 1
        route.position = position
        route.row = edge.row
        route.rank = edge.rank
        route.tie_break = mix(task.draw, edge.key)
        batches = edge.max_batch > 1  # then a sum of work says little, as it depends on the batches to come
        route.backlog = 0.0 if batches else ticks(task, edge.backlog_cycles / edge.cpu_hz)
        route.return_delay = ticks(
            task,
            return_delay_seconds(edge.round_trip_seconds, query.result_bits, edge.downlink_bits_per_second),
        )
        route.workers = edge.workers
        route.discipline = max(edge.sharing, Discipline.FIFO.value * batches)
        route.max_batch, route.batch_increment = edge.max_batch, edge.batch_increment
        route.bit_time, route.air_harm, route.device_harm = 1 / edge.uplink_bits_per_second, 0.0, 0.0
        if query.split_count:
            set_quickest_split(route, task, query, edge)
        else:
            set_split(route, task, query, edge, WHOLE)
        task.least_surcharge = min(task.least_surcharge, route.surcharge)
        route.first_load = edge.first_load
        route.load_count = edge.load_count
        route.load = loads[edge.first_load + edge.load_count - 1] if edge.load_count else 0.0
        route.has_queued = not (batches or np.isnan(edge.queued_seconds))
        route.queued = ticks(task, edge.queued_seconds) if route.has_queued else 0.0
        read_report_time(route, task, edge)


@compiled
def delay_after(route: Record, task: Record, time_at_edge: float) -> float:
    return route.arrival + service_time(time_at_edge, task.slotted) + route.return_delay


@compiled
def report_age(route: Record, task: Record) -> float:
    """As far as it is certain."""
    age = task.now - route.reported_at
    return age if route.age_known or task.slotted else np.floor(age / task.load_period) * task.load_period


@compiled
def idle_delay(route: Record, task: Record) -> float:
    return delay_after(route, task, route.work)
