"""The rule that a device follows without the service. The caller holds the lock."""

from collections.abc import Container
from random import Random

from edgepick_client.device.directory import Listing
from edgepick_client.device.observations import Observations
from edgepick_client.device.option import LOCAL, SHORTEST_SECONDS, Option
from edgepick_client.device.queues import Queues
from edgepick_client.device.surcharges import Surcharges
from edgepick_client.values import Split, Task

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
    cheapest = min(edge.surcharge_seconds for edge in edges)
    (drawn,) = random.choices(edges, [_weight(edge, seconds_left, cheapest) for edge in edges])
    first = in_time[0]
    cost = first.delay_seconds + first.surcharge_seconds - drawn.surcharge_seconds
    return first if first.edge_id == LOCAL and cost <= _LOCAL_PATIENCE * drawn.delay_seconds else drawn


def _weight(edge: Option, seconds_left: float, cheapest: float) -> float:
    thrift = edge.delay_seconds / (edge.delay_seconds + (edge.surcharge_seconds - cheapest))
    return edge.workers / edge.run_seconds * ((seconds_left - edge.delay_seconds) * thrift) ** 2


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
    surcharges: Surcharges,
    now: float,
    seconds_left: float,
) -> list[Option]:
    """The device comes first, if it is among them. Each edge comes once, with its best split or none."""
    here = local_option(task, seen, queues, now)
    here.surcharge_seconds = task.local_penalty_seconds + surcharges.of_computing(here.run_seconds)
    options = [] if LOCAL in ruled_out else [here]
    can_compute = LOCAL not in ruled_out and not here.avoided
    splits = [split for split in task.splits if can_compute or not split.device_share]
    waits, backlogs = queues.waits(now), queues.backlogs(now)

    def through(edge_id: str, edge: Listing, run: float, wait: float, split: Split | None) -> Option:
        first, bits = 0.0, task.size_bits
        if split:
            first, bits, run = (
                here.run_seconds * split.device_share,
                split.size_bits,
                run * split.share_on_edge,
            )
        ready = max(waits.compute_seconds + first if first else 0.0, waits.uplink_seconds)
        bit_seconds, run = (
            1 / edge.bits_per_second if edge.bits_per_second else 0.0,
            max(run, SHORTEST_SECONDS),
        )
        upload = bits * bit_seconds
        network = upload + task.result_bits * bit_seconds + edge.round_trip_seconds
        surcharge = surcharges.of_computing(first) + surcharges.of_uploading(upload)
        surcharge += surcharges.of_renting(run, edge.price_per_hour)
        workers = edge.workers * edge.batch_gain
        return Option(
            edge_id, ready + network + wait + run, run, network, upload, split, first, workers, surcharge
        )

    def rank(option: Option) -> tuple[bool, float]:
        is_late = option.delay_seconds >= seconds_left
        return is_late, option.delay_seconds + (0.0 if is_late else option.surcharge_seconds)

    known = [edge.unit_seconds[task.kind] for edge in listings.values() if task.kind in edge.unit_seconds]
    # An edge that the site has not timed is taken to be as slow as the slowest that it has.
    guess = task.edge_seconds or max(known, default=0.0) * task.work or _EDGE_GUESS * task.deadline_seconds
    for edge_id, edge in listings.items():
        if edge_id in ruled_out or not edge.taken.get(task.kind, True):
            continue
        run = seen.run_seconds(task, edge_id, edge.unit_seconds.get(task.kind, 0.0) * task.work or guess, now)
        backlog = backlogs.get(edge_id, 0.0) / edge.workers
        # A batch that has begun cannot be joined, so batching saves nothing on the first task ahead.
        wait = seen.wait_seconds(edge_id, now) + max(backlog / edge.batch_gain, min(backlog, run))
        option = through(edge_id, edge, run, wait, None)
        for split in splits:
            option = min(option, through(edge_id, edge, run, wait, split), key=rank)
        option.avoided = seen.is_failing(task, edge_id, now) or edge.is_doubtful(task.kind, now)
        options.append(option)
    return options
