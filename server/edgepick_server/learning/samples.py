"""The recent samples of one time. Each device has one vote, however many samples it sends."""

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.jit.draws import mix

WINDOW = 16
MOST_OF_ONE_DEVICE = 8
# A busy device pushes out others' samples once they are this old, or devices that have left would outvote it.
FRESH_SECONDS = 5.0

# Oldest first. The types are narrow, as a site has these for each of its devices.
SAMPLES = record(
    count=int,
    voters=(np.uint32, WINDOW),
    taken_at=(np.uint32, WINDOW),  # in whole seconds
    amounts=(np.float32, WINDOW),  # cycles or bits
    seconds=(np.float32, WINDOW),
)
BALLOT = record(values=(float, WINDOW), votes=(float, WINDOW))  # scratch: what each sample says


@compiled
def voter_of(device_key: int) -> int:
    return mix(device_key, 0) & 0xFFFFFFFF


@compiled
def remove_sample(samples: Record, place: int) -> None:
    samples.count -= 1
    for i in range(place, samples.count):
        samples.voters[i], samples.taken_at[i] = samples.voters[i + 1], samples.taken_at[i + 1]
        samples.amounts[i], samples.seconds[i] = samples.amounts[i + 1], samples.seconds[i + 1]


@compiled
def count_of(samples: Record, voter: int) -> int:
    count = 0
    for i in range(samples.count):
        count += samples.voters[i] == voter
    return count


@compiled
def add_sample(samples: Record, voter: int, amount: float, seconds: float, now: float) -> None:
    if count_of(samples, voter) >= MOST_OF_ONE_DEVICE:
        oldest = 0
        while samples.voters[oldest] != voter:
            oldest += 1
        remove_sample(samples, oldest)
        if samples.voters[0] != voter and now - samples.taken_at[0] > FRESH_SECONDS:
            remove_sample(samples, 0)
    elif samples.count == WINDOW:
        remove_sample(samples, 0)
    new = samples.count
    samples.voters[new], samples.taken_at[new] = voter, int(now)
    samples.amounts[new], samples.seconds[new] = amount, seconds
    samples.count += 1


@compiled
def deal_votes(votes: Array, samples: Record, least: float, most: float) -> None:
    """Shares each device's vote among its samples whose amounts are in that range."""
    for i in range(WINDOW):
        votes[i] = 0.0
        if i < samples.count and least <= samples.amounts[i] <= most:
            for j in range(samples.count):
                votes[i] += samples.voters[j] == samples.voters[i] and least <= samples.amounts[j] <= most
            votes[i] = 1 / votes[i]


@compiled
def median(values: Array, votes: Array) -> float:
    """The lower one, so that of two devices which disagree, the one that says "slow" cannot stop all work."""
    half, lowest = 0.0, np.inf
    for vote in votes:
        half += vote * (0.5 - 1e-9)
    for i in range(WINDOW):
        if votes[i] > 0 and values[i] < lowest:
            below = 0.0
            for j in range(WINDOW):
                below += votes[j] if values[j] <= values[i] else 0.0
            if below >= half:
                lowest = float(values[i])
    return lowest


@compiled
def count_voters(samples: Record, votes: Array) -> int:
    """The devices that still have some of their vote."""
    count = 0
    for i in range(samples.count):
        is_first = votes[i] > 0
        for j in range(i):
            is_first &= not (votes[j] > 0 and samples.voters[j] == samples.voters[i])
        count += is_first
    return count
