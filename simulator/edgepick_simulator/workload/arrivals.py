"""When the tasks of one kind arrive, and at which of its devices. Each process returns (seconds, device)."""

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.time import TOLERANCE
from edgepick_simulator.scenario.schema import TaskKind
from edgepick_simulator.traces.tasks import TaskTrace


def _poisson(rates: Array, duration: float, rng: np.random.Generator) -> tuple[Array, Array]:
    device = np.arange(len(rates)).repeat(rng.poisson(rates * duration))
    return rng.uniform(0, duration, len(device)), device


def _bernoulli(rates: Array, duration: float, slot: float, rng: np.random.Generator) -> tuple[Array, Array]:
    # Drawing which (slot, device) pairs have a task costs nothing for the empty ones.
    pairs, highest = int(np.ceil(duration / slot - TOLERANCE)) * len(rates), rates.max()
    chosen = np.sort(
        rng.choice(pairs, rng.binomial(pairs, min(highest * slot, 1)), replace=False, shuffle=False)
    )
    if rates.min() < highest:
        chosen = chosen[rng.random(len(chosen)) * highest < rates[chosen % len(rates)]]
    slots, device = np.divmod(chosen, len(rates))
    return slots * slot, device


def _periodic(kind: TaskKind, rates: Array, duration: float, rng: np.random.Generator) -> tuple[Array, Array]:
    phases = np.zeros(len(rates)) if kind.in_step else rng.random(len(rates))
    counts = np.ceil(rates * duration - phases - TOLERANCE).clip(0).astype(int)
    device = np.arange(len(rates)).repeat(counts)
    number = np.arange(len(device)) - (counts.cumsum() - counts)[device]
    jitter = kind.jitter_seconds.draw(rng, len(device)) * rng.random(len(device))
    return (number + phases[device]) / rates[device] + jitter, device


def _bursts(kind: TaskKind, rates: Array, duration: float, rng: np.random.Generator) -> tuple[Array, Array]:
    if kind.in_step:
        moments, _ = _poisson(rates.max(keepdims=True) / kind.burst_size, duration, rng)
        moment, device = np.nonzero(rng.random((len(moments), len(rates))) * rates.max() < rates)
        starts = moments[moment]
    else:
        starts, device = _poisson(rates / kind.burst_size, duration, rng)
    within = kind.burst_seconds.draw(rng, (len(starts), 1)) * rng.random((len(starts), kind.burst_size))
    # A burst that runs past the end goes on at the start, which keeps the stated rate.
    return (starts[:, None] + within).ravel() % duration, device.repeat(kind.burst_size)


def draw_arrivals(
    kind: TaskKind, devices: int, duration: float, slot: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    assert kind.rate_per_second
    rates = np.full(devices, kind.rate_per_second.draw(rng, devices))
    if duration == 0 or not rates.any():
        return np.zeros(0), np.zeros(0, int)
    match kind.arrivals:
        case "poisson":
            return _poisson(rates, duration, rng)
        case "bernoulli":
            return _bernoulli(rates, duration, slot, rng)
        case "periodic":
            return _periodic(kind, rates, duration, rng)
        case "bursts":
            return _bursts(kind, rates, duration, rng)


def traced_arrivals(trace: TaskTrace, duration: float, rng: np.random.Generator) -> Array:
    """The seconds of the rows stamped before `duration`. Tied ones fall anywhere within their stamp."""
    count = trace.seconds.searchsorted(duration)
    if trace.is_tied is None:
        return trace.seconds[:count]
    # A stream of its own, so that `spread` changes no other draw.
    delays = rng.spawn(1)[0].uniform(0, trace.spread_seconds, count)
    return trace.seconds[:count] + delays * trace.is_tied[:count]
