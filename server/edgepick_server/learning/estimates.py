"""A robust estimate of a time: a fixed part, plus a part for each cycle or bit. Only links have the first."""

import numpy as np

from edgepick_policy.jit.compiled import Record, compiled, record
from edgepick_server.learning.samples import (
    SAMPLES,
    WINDOW,
    add_sample,
    count_voters,
    deal_votes,
    median,
)

MAD_TO_DEVIATION = 1.48  # for a normal distribution
STRAY_DEVIATIONS, LEAST_STRAY_FACTOR = 3.0, 1.5  # a sample further than both from the median is left out
SETTLED_FACTOR = 1.3  # a sample within this of the estimate, and twice its spread, bears it out
# While the window's mean stays within this many standard errors, the estimate is a mean of many windows'.
NOISE_ERRORS, MOST_STEADY_FITS = 4.0, 48
MOST_AGREEMENT = 7
RECOVERED_SHARE = 0.5  # of the estimate: a trial that is quicker shows that a slow spell is over
BEST_FADE = 1.25  # with each trial, so that a place which has slowed for good is let alone in the end
PACKET_BITS = 12_000.0  # a task that is no larger shows only the round trip
UNLIKE_SIZES = 2.0  # a line through sizes that are closer than this is mostly noise
LEAST_TRANSFER_SHARE = 0.05  # of a link's time, or its rate would be infinite
SHORTEST_SECONDS = 1e-6

ESTIMATE = record(
    samples=SAMPLES,
    fixed_seconds=float,
    unit_seconds=float,  # for each cycle or bit
    spread=float,  # the standard deviation of its logarithm
    voters=int,  # the devices whose samples it rests on
    steady_fits=int,
    fitted_bits=float,  # a link's: the size that its rate was measured with
    best_unit_seconds=float,
    sampled_at=float,
    # The rest are for trials.py.
    agreement=int,  # rises with each sample that bears it out
    passed_over=int,  # tasks since the place was last chosen
    hearsay_uses=int,  # queries that have had to take one other device's word for it
    rechecks=int,  # trials made long after the last sample
    trial_until=float,
)


@compiled
def seconds_for(estimate: Record, amount: float) -> float:
    return estimate.fixed_seconds + amount * estimate.unit_seconds


@compiled
def unit_seconds_of(estimate: Record, sample: int) -> float:
    seconds = float(estimate.samples.seconds[sample])
    varying = max(seconds - estimate.fixed_seconds, LEAST_TRANSFER_SHARE * seconds)
    return varying / float(estimate.samples.amounts[sample])


@compiled
def fit_unit_seconds(estimate: Record, ballot: Record, least_amount: float) -> None:
    """The mean of the samples near the median. Queues grow by the mean, which skewed times put above it."""
    samples, values, votes = estimate.samples, ballot.values, ballot.votes
    deal_votes(votes, samples, least_amount, np.inf)
    for i in range(samples.count):
        values[i] = np.log(unit_seconds_of(estimate, i))
    middle = median(values, votes)
    for i in range(samples.count):
        values[i] = abs(values[i] - middle)
    estimate.spread = MAD_TO_DEVIATION * median(values, votes)
    total = weight = 0.0
    for i in range(samples.count):
        if values[i] > max(STRAY_DEVIATIONS * estimate.spread, np.log(LEAST_STRAY_FACTOR)):
            votes[i] = 0.0
        total += votes[i] * unit_seconds_of(estimate, i)
        weight += votes[i]
    estimate.voters, recent = count_voters(samples, votes), total / weight
    noise = NOISE_ERRORS * estimate.spread / np.sqrt(samples.count)
    is_steady = estimate.steady_fits > 0 and abs(np.log(recent / estimate.unit_seconds)) < noise
    estimate.steady_fits = min(estimate.steady_fits + 1, MOST_STEADY_FITS) if is_steady else 1
    estimate.unit_seconds = recent + (estimate.unit_seconds - recent) * (1 - 1 / estimate.steady_fits)


@compiled
def median_sample(samples: Record, ballot: Record, least: float, most: float) -> tuple[float, float]:
    """The amount and the seconds, among the samples whose amounts are in that range."""
    deal_votes(ballot.votes, samples, least, most)
    return median(samples.amounts, ballot.votes), median(samples.seconds, ballot.votes)


@compiled
def fit_link(link: Record, ballot: Record) -> None:
    """Small tasks show the round trip, and large ones the rate. Those of one size show only one of them."""
    samples, smallest, largest = link.samples, np.inf, 0.0
    for bits in samples.amounts[: samples.count]:
        smallest, largest = min(smallest, float(bits)), max(largest, float(bits))
    has_both = largest > UNLIKE_SIZES * smallest
    divide = np.sqrt(smallest * largest) if has_both else 0.0
    large, slow = median_sample(samples, ballot, divide, np.inf)
    if has_both:
        small, quick = median_sample(samples, ballot, 0.0, divide)
        link.fixed_seconds = quick - small * max(0.0, slow - quick) / max(large - small, 1.0)
    elif link.fitted_bits > UNLIKE_SIZES * large and slow > large * link.unit_seconds:
        link.fixed_seconds = slow - large * link.unit_seconds
        link.voters = count_voters(samples, ballot.votes)
        return
    elif large <= PACKET_BITS:
        link.fixed_seconds = slow
    link.fixed_seconds = min(max(link.fixed_seconds, 0.0), (1 - LEAST_TRANSFER_SHARE) * slow)
    link.fitted_bits = large
    fit_unit_seconds(link, ballot, divide)


@compiled
def bears_out(estimate: Record, ratio: float) -> bool:
    return bool(abs(np.log(ratio)) <= np.log(SETTLED_FACTOR) + 2 * estimate.spread)


@compiled
def note_sample(
    estimate: Record, voter: int, amount: float, seconds: float, was_trial: bool, now: float
) -> None:
    """Call a `fit` function next, and then `note_fit`."""
    seconds = max(seconds, SHORTEST_SECONDS)
    if estimate.samples.count:
        ratio = seconds / seconds_for(estimate, amount)
        agreement = estimate.agreement + 1 if bears_out(estimate, ratio) else estimate.agreement // 2
        estimate.agreement = min(agreement, MOST_AGREEMENT)
        if was_trial and ratio < RECOVERED_SHARE * np.exp(-estimate.spread):
            estimate.samples.count = estimate.rechecks = 0
    if was_trial:
        estimate.best_unit_seconds *= BEST_FADE
    estimate.sampled_at, estimate.trial_until = now, 0.0
    add_sample(estimate.samples, voter, amount, seconds, now)


@compiled
def note_fit(estimate: Record) -> None:
    if estimate.agreement > 1:
        estimate.best_unit_seconds = min(estimate.best_unit_seconds or np.inf, estimate.unit_seconds)
    if estimate.voters > 1:
        estimate.hearsay_uses = 0


@compiled
def own_unit_seconds(estimate: Record, ballot: Record, voter: int) -> float:
    """By one device's samples alone. Infinite if it has none."""
    samples, is_alone = estimate.samples, True
    for i in range(WINDOW):
        ballot.votes[i] = i < samples.count and samples.voters[i] == voter
        is_alone &= i >= samples.count or samples.voters[i] == voter
    if is_alone:
        return estimate.unit_seconds
    for i in range(samples.count):
        ballot.values[i] = unit_seconds_of(estimate, i)
    return median(ballot.values, ballot.votes)
