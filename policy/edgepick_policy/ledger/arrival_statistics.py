"""What the ledger learns of a device, and of its site, from their queries."""

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.records import RECENT_TASKS

DEVICE_MEMORY = 24  # tasks
SITE_MEMORY = 400
BURST_MEMORY = 4


@compiled
def note_gap(habits: Record, gap: float, memory: int) -> None:
    habits.gaps += 1
    weight = 1 / min(habits.gaps, memory)
    if habits.gaps > 1:
        habits.gap_spread += (abs(gap - habits.gap) - habits.gap_spread) / min(habits.gaps - 1, memory)
    habits.gap += weight * (gap - habits.gap)
    habits.last_gap = gap


@compiled
def note_task(habits: Record, task: Record, memory: int) -> None:
    weight = 1 / min(habits.tasks, memory)
    local_work = min(task.local_work, 2 * task.deadline) if task.runs_locally else 0.0
    habits.local_work += weight * (local_work - habits.local_work)
    habits.upload += weight * (min(task.upload, 2 * task.deadline) - habits.upload)
    habits.deadline += weight * (task.deadline - habits.deadline)
    habits.regret += weight * (task.regret - habits.regret)
    habits.contention += weight * (task.contention - habits.contention)
    habits.edge_time += weight * (task.edge_time - habits.edge_time)


@compiled
def note_wait(site: Record, device: Record, task: Record) -> None:
    expected = max(0.0, device.cpu_free_at - task.now)
    if expected + task.compute_wait > 0:
        site.waits_checked += 1
        surprise = abs(task.compute_wait - expected) / (task.compute_wait + expected + device.local_work)
        site.wait_surprise += (surprise - site.wait_surprise) / min(site.waits_checked + 1, SITE_MEMORY)


@compiled
def note_pace(site: Record, task: Record) -> None:
    if site.tasks > 1:
        gap = max(0.0, task.now - site.asked_at)
        site.quick_pace += (gap - site.quick_pace) / min(site.tasks - 1, BURST_MEMORY)
        site.usual_pace += (gap - site.usual_pace) / min(site.tasks - 1, SITE_MEMORY)
        site.pace_spread += (abs(gap - site.usual_pace) - site.pace_spread) / min(site.tasks - 1, SITE_MEMORY)
    site.asked_at = task.now


@compiled
def note_query(site: Record, device: Record, task: Record) -> None:
    note_pace(site, task)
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
        if unhindered <= 1.001 * deadline:  # with room for float32's rounding
            added += (delay if delay <= 1.001 * deadline else 2 * deadline) - unhindered
    return added / count


@compiled
def note_placement(site: Record, device: Record, task: Record, offloaded: bool) -> None:
    runs_for = min(task.local_delay, task.deadline) if task.runs_locally and not offloaded else 0.0
    device.cpu_free_at = task.now + max(task.compute_wait, runs_for)
    device.offloaded += (offloaded - device.offloaded) / min(device.tasks + 1, DEVICE_MEMORY)
    site.offloaded += (offloaded - site.offloaded) / min(site.tasks + 1, SITE_MEMORY)
