"""The features of a hindsight baseline.

They are what a decision had no say in: how soon the device's next tasks came, and how hard they were.

A device with long queues is often one whose tasks come quickly, or whose edges are busy. Left alone,
the value of later tasks blames the queues for that, and overrates keeping them free. So in training
a network that sees this hindsight takes its share of the target. It is the same for all of a decision's
options, and is never served.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array

HINDSIGHT_SIZE = 11


def hindsight(decisions: Array, reward: Array, now: Array, then: Array) -> Array:
    """[len(now), HINDSIGHT_SIZE], for transitions from `now` to `then`. `decisions` go device by device."""
    this, following = decisions[now], decisions[then]
    lasts = np.flatnonzero(np.append(np.diff(decisions["device"]) != 0, True))
    soon, later = (np.minimum(now + ahead, lasts[lasts.searchsorted(now)]) for ahead in (3, 8))
    gaps = [
        following["now"] - this["now"],
        *((decisions["now"][i] - this["now"]) / (i - now) for i in (soon, later)),
    ]
    contention = decisions["contention"].cumsum()
    times = [
        *gaps,
        *(following[name] for name in ("idle_cost", "deadline", "contention")),
        (contention[later] - contention[now]) / (later - now),
        np.full(len(now), -reward.sum() / max(len(reward), 1)),
    ]
    ratios = np.stack(times, axis=1) / this["unit"][:, None]
    ratios /= 1 + np.abs(ratios) / 4  # squashed as the policy's features are
    rates = 1 / (1 + 4 * ratios[:, : len(gaps)])
    return np.concatenate([ratios, rates], axis=1, dtype=np.float32)
