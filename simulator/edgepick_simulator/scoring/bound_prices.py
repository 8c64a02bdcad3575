"""Prices for the edges' time and the air's: the dual values of a small fluid linear programme.

It shares a sample of the tasks out among their devices and the edges, to save the most within each edge's
and access point's time. Any prices give a true bound, so sampling and pooling cost only tightness.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, record
from edgepick_policy.model.time import TOLERANCE
from edgepick_simulator.scoring.bound_routes import Prices, no_prices
from edgepick_simulator.scoring.bound_sample import Sample, sample_of
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet

MAX_WINDOWS = 8
WINDOW_DEADLINES = 20  # in shorter windows, too many tasks could choose between two prices
MAX_POOLS = 16
MAX_ITERATIONS = 50_000  # a limit in seconds would give another bound on another machine
# One way to serve a sampled task at an edge. It takes time from a pool of edges, and one of access points.
OPTION = record(task=np.int32, saving=float, limits=(np.int32, 2), times=(float, 2))


def capacity_ticks(episode: Episode, times: Array) -> Array:
    """As `Prices.per_tick`: all the time that each could give between each time and the next."""
    edges = episode.fleet.edges
    trouble = np.array([edges["trouble_from_seconds"], edges["trouble_until_seconds"]]) / episode.tick_seconds
    starts, ends = np.ceil(trouble - TOLERANCE) if episode.conditions["slotted"][0] else trouble
    troubled = (np.minimum(times[1:, None], ends) - np.maximum(times[:-1, None], starts)).clip(0)
    lengths = np.diff(times)[:, None]
    work = edges["workers"] * (lengths - troubled * (1 - edges["speed_in_trouble"]))
    return np.hstack([work, lengths.repeat(len(episode.fleet.access_points), axis=1)])


def _windows(episode: Episode, sample: Sample) -> Array:
    """Equal ones while tasks arrive, and one more until the last is due."""
    first, last = episode.tasks["time"][[0, -1]]
    deadline = (sample.tasks["due"] - sample.tasks["time"]).mean()
    count = int(np.clip((last - first) / (WINDOW_DEADLINES * deadline), 1, MAX_WINDOWS))
    return np.unique([*np.linspace(first, last, count + 1), sample.last_due])


def _pools(fleet: Fleet) -> tuple[Array, Array]:
    """Each edge's and access point's pool, and its relative speed. Like edges have one price for a cycle."""
    speeds = (fleet.edge_hz / fleet.edge_hz.max(axis=1, keepdims=True).clip(1e-300)).mean(axis=0)
    in_reach = np.count_nonzero(fleet.links, axis=0)
    traits = [speeds, in_reach, fleet.edges["round_trip_seconds"], fleet.edges["trouble_from_seconds"]]
    _, ranks = np.unique(np.transpose(traits), axis=0, return_inverse=True)
    pools = ranks.ravel() * min(MAX_POOLS, ranks.max() + 1) // (ranks.max() + 1)
    points = len(fleet.access_points)
    air_pools = pools.max() + 1 + np.arange(points) * min(MAX_POOLS, points) // max(points, 1)
    return np.r_[pools, air_pools], np.r_[speeds, np.ones(points)]


def _options(sample: Sample, times: Array, pools: Array, speeds: Array) -> Array:
    """For each task, cut and size of batch, the best edge of each pool, in each window that it could use."""
    edge_pools, air_pools = np.split(pools, [sample.at_edges.shape[2]])
    savings = sample.at_edges["saving"]
    best = np.stack(
        [np.where(edge_pools == pool, savings, -1).argmax(axis=2) for pool in range(edge_pools.max() + 1)], 2
    )
    at_pools = np.take_along_axis(sample.at_edges, best, axis=2)
    is_open = (sample.tasks["time"][:, None] < times[1:]) & (sample.tasks["due"][:, None] > times[:-1])
    task, window, way, pool = np.nonzero(is_open[:, :, None, None] & (at_pools["saving"] > 0)[:, None])
    found, weights, options = at_pools[task, way, pool], sample.weights[task], np.zeros(len(task), OPTION)
    air_pool = air_pools[sample.tasks["access_point"][task]] if len(air_pools) else pool
    options["task"], options["saving"] = task, weights * found["saving"]
    options["limits"] = window[:, None] * (pools.max() + 1) + np.c_[pool, air_pool]
    options["times"] = (
        weights[:, None] * np.c_[found["work"] * speeds[best[task, way, pool]], found["airtime"]]
    )
    return options


def _could_overload(options: Array, capacities: Array) -> bool:
    """If every task went to the edge that is best for it."""
    ranked = options[np.argsort(-options["saving"], kind="stable")]
    best = ranked[np.unique(ranked["task"], return_index=True)[1]]
    return bool(
        (np.bincount(best["limits"].ravel(), best["times"].ravel(), len(capacities)) > capacities).any()
    )


def _dual_values(sample: Sample, options: Array, capacities: Array) -> Array:
    """What a unit more of each capacity would save. A row for each task keeps its shares within 1."""
    import highspy  # only an episode that could overload an edge waits for this

    tasks, count = len(sample.tasks), len(options)
    unit_saving, unit_work = (
        options["saving"].mean(),
        options["times"].sum(axis=1).mean(),
    )  # keeps the numbers near 1
    savings = np.r_[options["saving"], sample.weights * sample.tasks["local_saving"]] / unit_saving
    limits = np.r_[np.ones(tasks), capacities / unit_work]
    programme = highspy.HighsLp()
    programme.num_col_, programme.num_row_ = len(savings), len(limits)
    programme.col_cost_ = -savings
    programme.col_lower_, programme.col_upper_ = (
        np.zeros(len(savings)),
        np.r_[np.ones(count), sample.local_shares],
    )
    programme.row_lower_, programme.row_upper_ = np.full(len(limits), -np.inf), limits
    # By column: an edge's option is in its task's row and its limits', and a local one in its task's only.
    rows = np.c_[options["task"], tasks + options["limits"]]
    values = np.c_[np.ones(count), options["times"] / unit_work]
    matrix, used = programme.a_matrix_, values > 0
    matrix.start_ = np.r_[0, used.sum(axis=1), np.ones(tasks, int)].cumsum()
    matrix.index_, matrix.value_ = np.r_[rows[used], np.arange(tasks)], np.r_[values[used], np.ones(tasks)]
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("simplex_iteration_limit", MAX_ITERATIONS)
    solver.passModel(programme)
    solver.run()
    solution = solver.getSolution()
    if not solution.dual_valid:
        return np.zeros(len(capacities))
    return (-np.array(solution.row_dual[tasks:])).clip(0) * unit_saving / unit_work


def capacity_prices(episode: Episode) -> Prices:
    if not (len(episode.tasks) and episode.edge_ids):
        return no_prices(episode)
    sample = sample_of(episode)
    if not sample.at_edges["saving"].any():
        return no_prices(episode)
    times, (pools, speeds) = _windows(episode, sample), _pools(episode.fleet)
    capacities = np.array([np.bincount(pools, ticks * speeds) for ticks in capacity_ticks(episode, times)])
    options = _options(sample, times, pools, speeds)
    if not _could_overload(options, capacities.ravel()):
        return no_prices(episode)
    values = _dual_values(sample, options, capacities.ravel()).reshape(capacities.shape)
    return Prices(times, np.ascontiguousarray(values[:, pools] * speeds))
