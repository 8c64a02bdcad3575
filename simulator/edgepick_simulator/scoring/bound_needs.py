"""The least that a task can use of energy, money, a worker and the air, if it is to be in time.

Surcharges are in ticks, at a full battery's rate of exchange, which is the lowest.
"""

from typing import NamedTuple

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.model.batches import batch_share
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import fade_length, faded_rate, is_steady, upload_time
from edgepick_simulator.workload.surcharges import joules_of, money_of
from edgepick_simulator.workload.tasks import can_go_to, deadline_of, due_time, local_time, parts_of
from edgepick_simulator.workload.traced_links import peak_traced_rate
from edgepick_simulator.workload.visits import visit_at


class Cut(NamedTuple):
    """A task as it is sent: whole, or at one of its splits."""

    computing: float  # its time on the device; 0 if nothing runs there
    bits: float
    edge_cycles: float


@compiled
def cut_of(conditions: Record, fleet: Fleet, task: Record, split: int) -> Cut:
    device_share, bits, edge_share = parts_of(fleet.kinds[task.kind], task, split)
    computing = local_time(conditions, fleet, task, device_share * task.true_cycles) if device_share else 0.0
    return Cut(computing, bits, edge_share * task.true_cycles)


@compiled
def visits_of(conditions: Record, fleet: Fleet, task: Record) -> tuple[int, int]:
    """The stretch of `fleet.visits` between the task's arrival and its deadline."""
    device = fleet.devices[task.device]
    if not device.visit_count:
        return 0, 0
    last = visit_at(fleet.visits, device, due_time(conditions, task))
    return visit_at(fleet.visits, device, task.time), last + 1


@compiled
def reach_of(conditions: Record, fleet: Fleet, task: Record, e: int) -> tuple[bool, bool]:
    """Whether the task has a way to the edge at some time until it is due, and whether at all times."""
    first, last = visits_of(conditions, fleet, task)
    if not can_go_to(fleet, task, e):
        return False, False
    reaching = 0
    for number in range(first, last):
        reaching += 1 if fleet.access_points[fleet.visits[number].access_point].reaches[e] else 0
    return first == last or reaching > 0, reaching == last - first


@compiled
def _peak_rate(conditions: Record, fleet: Fleet, task: Record, link: int) -> float:
    """Of an uplink that is not steady, until the task is due."""
    device, due, peak = fleet.devices[task.device], due_time(conditions, task), 0.0
    if device.closing_step:
        tick = conditions.tick_seconds
        return peak_traced_rate(fleet.rate_steps, device, task.time * tick, due * tick)
    if device.fading_hz:
        length = fade_length(conditions, device)
        for fade in range(int(task.time / length), int(due / length) + 1):
            peak = max(
                peak, faded_rate(conditions, device, link, fleet.links[task.device, link], float(fade))
            )
    first, last = visits_of(conditions, fleet, task)
    for number in range(first, last):
        peak = max(peak, fleet.visits[number].bits_per_second)
    return peak


@compiled_inline
def energy_surcharge(conditions: Record, device: Record, computing: float, sending: float) -> float:
    joules = joules_of(conditions, device, computing, sending)
    return joules * conditions.seconds_per_joule / conditions.tick_seconds


@compiled
def sending_surcharge(conditions: Record, fleet: Fleet, task: Record, link: int, bits: float) -> float:
    """Where the rate changes, a later upload may be shorter, so this takes the highest rate."""
    device = fleet.devices[task.device]
    if not (bits and device.upload_watts and conditions.seconds_per_joule):
        return 0.0
    if is_steady(device):
        sending = upload_time(conditions, fleet, task.device, link, bits, 0.0, 0.0)
    else:
        sending = bits / _peak_rate(conditions, fleet, task, link) / conditions.tick_seconds
    return energy_surcharge(conditions, device, 0.0, sending)


@compiled_inline
def local_surcharge(conditions: Record, fleet: Fleet, task: Record, takes: float) -> float:
    penalty = fleet.kinds[task.kind].local_penalty_seconds / conditions.tick_seconds * (takes > 0)
    return penalty + energy_surcharge(conditions, fleet.devices[task.device], takes, 0.0)


@compiled_inline
def edge_surcharge(conditions: Record, server: Record, work: float) -> float:
    return money_of(conditions, server, work) * conditions.seconds_per_money / conditions.tick_seconds


@compiled
def largest_batch(conditions: Record, server: Record, task: Record, work: float) -> float:
    """That the edge allows, and that ends within the task's deadline. It need not be a whole number."""
    increment = work * server.batch_increment
    if server.max_batch == 1 or increment == 0:
        return server.max_batch
    return min(server.max_batch, 1 + max(0.0, deadline_of(conditions, task) - work) / increment)


@compiled
def in_batch(server: Record, work: float, size: float) -> tuple[float, float]:
    """How long a batch of so many such tasks lasts, and each one's part of that.

    Among unlike tasks, one whose batch lasts as long never has a smaller part, if parts follow the work.
    """
    part = work * batch_share(size, server.batch_increment)
    return part * size, part


@compiled_inline
def airtime(fleet: Fleet, number: int, bits: float) -> float:
    """During that visit. With equal turns, bits use the air for as long as they take at their own rate."""
    visit = fleet.visits[number]
    return bits / visit.bits_per_second * fleet.access_points[visit.access_point].is_shared
