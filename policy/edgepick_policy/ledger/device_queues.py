"""How long a device's queues are booked, which one that asks about a burst cannot know yet."""

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.model.placement import Place


@compiled
def allow_for_unanswered(query: Record, device: Record) -> None:
    """A task that was booked further ahead counts only for its work, and not for the time until it comes."""
    arrives = max(query.now_seconds + query.ahead_seconds, device.booked_from)
    query.compute_wait_seconds = max(query.compute_wait_seconds, device.cpu_booked_until - arrives)
    query.uplink_wait_seconds = max(query.uplink_wait_seconds, device.uplink_booked_until - arrives)


@compiled
def book_device(device: Record, query: Record, task: Record) -> None:
    """For the placement that the query now holds. A task holds a queue for at most its deadline."""
    computing, uplink = task.local_work * (query.placement.kind == Place.LOCAL), task.uplink_wait
    if query.placement.kind == Place.EDGE:
        computing = task.first_part
        uplink = max(uplink, task.compute_wait + computing if computing else 0.0) + min(
            task.chosen_upload, task.deadline
        )
    cpu = task.compute_wait + min(computing, task.deadline) / query.local_workers
    device.booked_from = query.now_seconds + query.ahead_seconds
    device.cpu_booked_until = query.now_seconds + cpu * task.tick_seconds
    device.uplink_booked_until = query.now_seconds + uplink * task.tick_seconds
