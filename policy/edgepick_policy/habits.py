"""What the ledger learns of a device, and of its site, from their queries."""

from edgepick_policy.compiled import Record, compiled

DEVICE_MEMORY = 24  # tasks
SITE_MEMORY = 400


@compiled
def note_gap(habits: Record, gap: float, memory: int) -> None:
    habits.gaps += 1
    weight = 1 / min(habits.gaps, memory)
    if habits.gaps > 1:
        habits.gap_spread += (abs(gap - habits.gap) - habits.gap_spread) / min(habits.gaps - 1, memory)
    habits.gap += weight * (gap - habits.gap)
    habits.last_gap = gap


@compiled
def note_task(habits: Record, task: Record, upload: float, memory: int) -> None:
    weight = 1 / min(habits.tasks, memory)
    local_work = min(task.local_work, 2 * task.deadline) if task.runs_locally else 0.0
    habits.local_work += weight * (local_work - habits.local_work)
    habits.upload += weight * (min(upload, 2 * task.deadline) - habits.upload)
    habits.deadline += weight * (task.deadline - habits.deadline)


@compiled
def note_query(site: Record, device: Record, task: Record, upload: float) -> None:
    if device.tasks > 1:
        gap = max(0.0, task.now - device.asked_at)
        note_gap(device, gap, DEVICE_MEMORY)
        note_gap(site, gap, SITE_MEMORY)
    device.asked_at = task.now
    note_task(device, task, upload, DEVICE_MEMORY)
    note_task(site, task, upload, SITE_MEMORY)


@compiled
def note_placement(site: Record, device: Record, offloaded: bool) -> None:
    device.offloaded += (offloaded - device.offloaded) / min(device.tasks + 1, DEVICE_MEMORY)
    site.offloaded += (offloaded - site.offloaded) / min(site.tasks + 1, SITE_MEMORY)
