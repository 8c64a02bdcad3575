"""The rule that a device follows without the service."""

from random import Random

from edgepick_client.device.edge_state import EdgeState
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.device.queues import Waits
from edgepick_client.values import Task


def fall_back(
    task: Task,
    options: dict[str, Option],
    waits: Waits,
    edges: dict[str, EdgeState],
    random: Random,
    now: float,
    due_at: float,
) -> tuple[str, float] | None:
    """The sooner of the device and one random edge, with its delay. None if there is neither.

    Devices that each took their best edge would all take the same one. A draw weighted by speed spreads them
    as the edges can bear. The choice is late only if every place would be.
    """
    delays = {}
    for place, option in options.items():
        if place != LOCAL and place in edges:
            queue = max(waits.backlog_seconds.get(place, 0.0), edges[place].queue_seconds(now))
            delays[place] = waits.uplink_seconds + queue + option.seconds(task)
    choices = []
    if LOCAL in options:
        choices.append((LOCAL, waits.compute_seconds + options[LOCAL].run_seconds))
    in_time = [place for place, delay in delays.items() if now + delay <= due_at]
    # An edge that would be late is left to others, unless the task has nowhere else.
    if candidates := in_time or ([] if choices else list(delays)):
        (drawn,) = random.choices(candidates, [1 / options[place].run_seconds for place in candidates])
        choices.append((drawn, delays[drawn]))
    return min(choices, key=lambda choice: choice[1], default=None)
