"""The rule that a device follows without the service. The caller holds the lock."""

from collections.abc import Container
from random import Random

from edgepick_client.device.directory import Listing
from edgepick_client.device.observations import Observations
from edgepick_client.device.option import LOCAL, SHORTEST_SECONDS, Option
from edgepick_client.device.queues import Queues
from edgepick_client.values import Task

# With nothing to go by, in deadlines: both look in time, and an edge looks worth the upload.
_LOCAL_GUESS, _EDGE_GUESS = 1 / 2, 1 / 8
_LOCAL_PATIENCE = 5.0  # times an edge's delay, as a task on the edge also holds up other devices' tasks


def choose(options: list[Option], seconds_left: float, random: Random) -> Option | None:
    """One that looks in time, or else the soonest. None if there are no options.

    Devices that each took their best edge would all take the same one. A draw by capacity spreads them as the
    edges can bear, and it favours an edge with slack, as other devices' tasks will take some of that.
    """
    options = [option for option in options if not option.avoided] or options
    in_time = [option for option in options if option.delay_seconds < seconds_left]
    edges = [option for option in in_time if option.edge_id != LOCAL]
    if not edges:
        return min(options, key=lambda option: option.delay_seconds, default=None)
    weights = [edge.workers / edge.run_seconds * (seconds_left - edge.delay_seconds) ** 2 for edge in edges]
    (drawn,) = random.choices(edges, weights)
    first = in_time[0]
    relieves = first.edge_id == LOCAL and first.delay_seconds <= _LOCAL_PATIENCE * drawn.delay_seconds
    return first if relieves else drawn


def local_option(task: Task, seen: Observations, queues: Queues, now: float) -> Option:
    run = seen.local_seconds(task) or _LOCAL_GUESS * task.deadline_seconds
    delay = queues.waits(now).compute_seconds + run
    return Option(LOCAL, delay, run, avoided=seen.is_failing(task, LOCAL, now))


def list_options(
    task: Task,
    ruled_out: Container[str],
    listings: dict[str, Listing],
    seen: Observations,
    queues: Queues,
    now: float,
) -> list[Option]:
    """The device comes first, if it is among them."""
    options = [] if LOCAL in ruled_out else [local_option(task, seen, queues, now)]
    uplink_wait, backlogs = queues.waits(now).uplink_seconds, queues.backlogs(now)
    known = [edge.unit_seconds[task.kind] for edge in listings.values() if task.kind in edge.unit_seconds]
    # An edge that the site has not timed is taken to be as slow as the slowest that it has.
    guess = task.edge_seconds or max(known, default=0.0) * task.work or _EDGE_GUESS * task.deadline_seconds
    for edge_id, edge in listings.items():
        if edge_id in ruled_out or not edge.taken.get(task.kind, True):
            continue
        listed = edge.unit_seconds.get(task.kind, 0.0) * task.work or guess
        run = max(seen.run_seconds(task, edge_id, listed, now), SHORTEST_SECONDS)
        bit_seconds = 1 / edge.bits_per_second if edge.bits_per_second else 0.0
        upload = task.size_bits * bit_seconds
        network = upload + task.result_bits * bit_seconds + edge.round_trip_seconds
        wait = seen.wait_seconds(edge_id, now) + backlogs.get(edge_id, 0.0) / edge.workers
        avoided = seen.is_failing(task, edge_id, now) or edge.is_doubtful(task.kind, now)
        options.append(
            Option(edge_id, uplink_wait + network + wait + run, run, network, upload, edge.workers, avoided)
        )
    return options
