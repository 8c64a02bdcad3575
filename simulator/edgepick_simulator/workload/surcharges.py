"""The energy and money that a task uses, and what they add to its cost. Times are in ticks."""

from edgepick_policy.jit.compiled import Record, compiled
from edgepick_policy.model.time import SECONDS_IN_AN_HOUR

LOWEST_CHARGE = 0.1  # so that an empty battery raises the rate of exchange tenfold


@compiled
def joules_of(conditions: Record, device: Record, computing: float, sending: float) -> float:
    return (device.compute_watts * computing + device.upload_watts * sending) * conditions.tick_seconds


@compiled
def money_of(conditions: Record, server: Record, work: float) -> float:
    """A task pays for its own work, whether or not it runs in a batch."""
    return server.price_per_hour * work * conditions.tick_seconds / SECONDS_IN_AN_HOUR


@compiled
def joule_seconds(conditions: Record, device: Record, joules_used: float) -> float:
    """What a joule is worth to a device. It rises as the battery runs down."""
    return conditions.seconds_per_joule / max(1 - joules_used / device.battery_joules, LOWEST_CHARGE)
