"""What the ledger learns of a device, and of its site, from their queries."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record
from edgepick_policy.model.objective import miss_cost
from edgepick_policy.model.placement import Place

DEVICE_MEMORY = 24  # tasks
SITE_MEMORY = 400
BURST_MEMORY = 4
RECENT_TASKS = 8
FLOAT32_ROOM = 1.001  # recent tasks are kept in float32, whose rounding must not make one late

# Running means over the tasks of a device, or of the whole site.
ARRIVAL_STATISTICS = record(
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
    quick_site_gap=float,  # the site's: the gap between any two queries, over the last few and over many
    usual_site_gap=float,
    site_gap_spread=float,
    cpu_free_at=float,  # a device's, by the stated work
    booked_from=float,  # these three are in seconds: see device_queues.py
    cpu_booked_until=float,
    uplink_booked_until=float,
    waits_checked=int,  # the site's: how far compute waits stray from that, which shows work to be a guess
    wait_surprise=float,
    recent_local=(np.float32, RECENT_TASKS),  # rings: each task's delay on an idle CPU,
    recent_offloaded=(np.float32, RECENT_TASKS),  # through an idle uplink,
    recent_deadline=(np.float32, RECENT_TASKS),  # and its deadline
    deficit=float,  # a device's: see fairness.py
    turn=int,  # a device's place in the order of first asking; for the site, how many have asked
    index=float,  # the device's Z while training
)


@compiled
def count_task(site: Record, device: Record) -> None:
    if device.tasks == 0:
        device.turn = site.turn
        site.turn += 1
    device.tasks += 1
    site.tasks += 1


@compiled
def note_gap(statistics: Record, gap: float, memory: int) -> None:
    statistics.gaps += 1
    weight = 1 / min(statistics.gaps, memory)
    if statistics.gaps > 1:
        statistics.gap_spread += (abs(gap - statistics.gap) - statistics.gap_spread) / min(
            statistics.gaps - 1, memory
        )
    statistics.gap += weight * (gap - statistics.gap)
    statistics.last_gap = gap


@compiled
def note_task(statistics: Record, task: Record, memory: int) -> None:
    weight = 1 / min(statistics.tasks, memory)
    local_work = min(task.local_work, miss_cost(task.deadline)) if task.runs_locally else 0.0
    statistics.local_work += weight * (local_work - statistics.local_work)
    statistics.upload += weight * (min(task.upload, miss_cost(task.deadline)) - statistics.upload)
    statistics.deadline += weight * (task.deadline - statistics.deadline)
    statistics.regret += weight * (task.regret - statistics.regret)
    statistics.contention += weight * (task.contention - statistics.contention)
    statistics.edge_time += weight * (task.edge_time - statistics.edge_time)


@compiled
def note_wait(site: Record, device: Record, task: Record) -> None:
    expected = max(0.0, device.cpu_free_at - task.now)
    if expected + task.compute_wait > 0:
        site.waits_checked += 1
        surprise = abs(task.compute_wait - expected) / (task.compute_wait + expected + device.local_work)
        site.wait_surprise += (surprise - site.wait_surprise) / min(site.waits_checked + 1, SITE_MEMORY)


@compiled
def note_site_gap(site: Record, task: Record) -> None:
    if site.tasks > 1:
        gap = max(0.0, task.now - site.asked_at)
        site.quick_site_gap += (gap - site.quick_site_gap) / min(site.tasks - 1, BURST_MEMORY)
        site.usual_site_gap += (gap - site.usual_site_gap) / min(site.tasks - 1, SITE_MEMORY)
        site.site_gap_spread += (abs(gap - site.usual_site_gap) - site.site_gap_spread) / min(
            site.tasks - 1, SITE_MEMORY
        )
    site.asked_at = task.now


@compiled
def note_query(site: Record, device: Record, task: Record) -> None:
    note_site_gap(site, task)
    if device.tasks > 1:
        gap = max(0.0, task.now - device.asked_at)
        note_gap(device, gap, DEVICE_MEMORY)
        note_gap(site, gap, SITE_MEMORY)
        note_wait(site, device, task)
    device.asked_at = task.now
    note_task(device, task, DEVICE_MEMORY)
    note_task(site, task, SITE_MEMORY)
    ring = (device.tasks - 1) % RECENT_TASKS
    device.recent_local[ring], device.recent_offloaded[ring] = task.local_work, task.offloaded_delay
    device.recent_deadline[ring] = task.deadline


@compiled
def cost_to_next_task(device: Record, cpu_wait: float, uplink_wait: float) -> float:
    """What those waits would add to the cost of a task like the device's recent ones."""
    if cpu_wait <= 0 and uplink_wait <= 0:
        return 0.0
    added, count = 0.0, min(device.tasks, RECENT_TASKS)
    for i in range(count):
        local, offloaded, deadline = (
            device.recent_local[i],
            device.recent_offloaded[i],
            device.recent_deadline[i],
        )
        delay, unhindered = (
            min(local + max(cpu_wait, 0.0), offloaded + max(uplink_wait, 0.0)),
            min(local, offloaded),
        )
        if unhindered <= FLOAT32_ROOM * deadline:
            added += (delay if delay <= FLOAT32_ROOM * deadline else miss_cost(deadline)) - unhindered
    return added / count


@compiled
def note_placement(site: Record, device: Record, task: Record, kind: int, device_work: float) -> None:
    """`device_work` is the first part of a task that goes to an edge."""
    offloaded = kind == Place.EDGE
    runs_for = (
        min(task.local_delay, task.deadline + task.lingers)
        if kind == Place.LOCAL and task.runs_locally
        else (task.compute_wait + device_work) * offloaded
    )
    device.cpu_free_at = task.now + max(task.compute_wait, runs_for)
    device.offloaded += (offloaded - device.offloaded) / min(device.tasks + 1, DEVICE_MEMORY)
    site.offloaded += (offloaded - site.offloaded) / min(site.tasks + 1, SITE_MEMORY)
