"""Uplinks: a fixed rate, a trace, access points, or Shannon's rate (eq. 5) under Rayleigh fading."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, compiled_inline
from edgepick_policy.jit.draws import mix, uniform
from edgepick_policy.model.time import TOLERANCE, service_time
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.traced_links import bits_between, seconds_to_send, traced_rate
from edgepick_simulator.workload.visits import seconds_alone, visit_at


@compiled
def is_steady(device: Record) -> bool:
    return device.fading_hz == 0 and device.closing_step == 0 and device.visit_count == 0


@compiled
def fade_length(conditions: Record, device: Record) -> float:
    ticks = device.coherence_seconds / conditions.tick_seconds
    return max(1.0, np.rint(ticks)) if conditions.slotted else ticks


@compiled
def faded_rate(conditions: Record, device: Record, edge: int, signal_to_noise: float, fade: float) -> float:
    # A hash of the link and the time, so that every policy meets the same channel and none is stored.
    gain = -np.log(uniform(mix(mix(conditions.salt, device.key), edge), int(fade)))
    return device.fading_hz * np.log1p(gain * signal_to_noise) / np.log(2)


@compiled_inline
def rate_at(conditions: Record, fleet: Fleet, device: int, edge: int, time: float) -> float:
    """Bits a second."""
    sender, link = fleet.devices[device], fleet.links[device, edge]
    if is_steady(sender) or link == 0:
        return link
    if sender.visit_count:
        visit = fleet.visits[visit_at(fleet.visits, sender, time)]
        return visit.bits_per_second * fleet.access_points[visit.access_point].reaches[edge]
    if sender.closing_step:
        return traced_rate(fleet.rate_steps, sender, time * conditions.tick_seconds)
    return faded_rate(conditions, sender, edge, link, np.floor(time / fade_length(conditions, sender)))


@compiled
def send_fading(
    conditions: Record, sender: Record, edge: int, link: float, bits: float, start: float, until: float
) -> tuple[float, float]:
    """How long the upload takes (inf if it outlasts `until`), and the bits that are left at `until`."""
    length = fade_length(conditions, sender)
    time, fade = start, np.floor(start / length)
    while time < until:
        rate = faded_rate(conditions, sender, edge, link, fade) * conditions.tick_seconds
        span = min((fade + 1) * length, until) - time
        if bits <= rate * span * (1 + TOLERANCE):
            return time - start + bits / rate, 0.0
        bits -= rate * span
        fade += 1
        time = fade * length
    return np.inf, bits


@compiled_inline
def bits_left(
    conditions: Record, fleet: Fleet, device: int, edge: int, bits: float, start: float, now: float
) -> float:
    """Of an upload on a link that is not steady."""
    sender, tick = fleet.devices[device], conditions.tick_seconds
    if sender.closing_step:
        return max(0.0, bits - bits_between(fleet.rate_steps, sender, start * tick, now * tick))
    return send_fading(conditions, sender, edge, fleet.links[device, edge], bits, start, now)[1]


@compiled_inline
def upload_time(
    conditions: Record, fleet: Fleet, device: int, edge: int, bits: float, start: float, until: float
) -> float:
    """With the air to itself."""
    sender, link = fleet.devices[device], fleet.links[device, edge]
    tick = conditions.tick_seconds
    if is_steady(sender):
        ticks = bits / link / tick
    elif sender.visit_count:
        ticks = seconds_alone(fleet.visits, sender, bits, start)
    elif sender.closing_step:
        ticks = seconds_to_send(fleet.rate_steps, sender, bits, start * tick) / tick
    else:
        ticks = send_fading(conditions, sender, edge, link, bits, start, until)[0]
    return service_time(ticks, conditions.slotted)
