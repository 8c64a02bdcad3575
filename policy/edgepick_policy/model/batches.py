"""How long a batch takes: its longest task's time, and an increment of each other's."""

from edgepick_policy.jit.compiled import compiled, entry_point


@entry_point
def batch_time(longest: float, total: float, increment: float) -> float:
    """`total` is the time of all its tasks, each alone."""
    return longest + increment * (total - longest)


@compiled
def batch_share(size: float, increment: float) -> float:
    """What each of so many equal tasks takes of a worker's time, over what it would take alone."""
    return batch_time(1.0, size, increment) / size


@compiled
def full_batch_time(alone: float, max_batch: float, increment: float) -> float:
    """In a backlog, the task that is due first has time only for a small batch, and those grow the backlog.

    So where enough waiting tasks of its kind have this much time, a deadline queue takes those instead.
    """
    return batch_time(alone, max_batch * alone, increment)
