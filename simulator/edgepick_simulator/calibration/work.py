"""How long each kind of task runs on each machine, and how much work each task was.

Machines are numbered with the edges first, and then the devices.
"""

from typing import NamedTuple

import numpy as np

from edgepick_simulator.calibration.fitting import FEW, ratios, split_product
from edgepick_simulator.calibration.network import Network
from edgepick_simulator.calibration.traffic import THE_DEVICE, Array, Traffic, at_idle_edge

_STATED_WEIGHT = 1e-3  # of a stated speed, where a measured task has 1
_SHORTEST_SECONDS = 1e-9
_ONE_SPEED_ERROR = 0.15  # the root mean square, in logarithms, within which one speed fits all kinds


class Work(NamedTuple):
    seconds: Array  # [kind, machine], for the kind's mean task; NaN: it cannot run there
    scale: Array  # [task]: its work over that of its kind's mean task
    bias: Array  # [kind]: stated time over measured time
    noise: Array  # [kind]: as a scenario's work_noise
    measured: int  # tasks with a real running time


def fit_work(traffic: Traffic, network: Network, asking_seconds: float) -> Work:
    tasks, kinds, edges = traffic.tasks, len(traffic.kinds), len(traffic.edges)
    run = _run_seconds(tasks, network, asking_seconds)
    routes = np.array(list(traffic.stated_hz), int).reshape(-1, 3)
    stated_hz = np.array(list(traffic.stated_hz.values()))
    seconds = np.full((kinds, edges + len(traffic.devices)), np.nan)
    scale, bias, noise = np.ones(len(tasks)), np.ones(kinds), np.ones(kinds)
    for kind in np.unique(routes[:, 0]):
        rows, its = tasks["kind"] == kind, routes[:, 0] == kind
        seconds[kind], scale[rows], bias[kind], noise[kind] = _fit_kind(
            traffic, tasks[rows], run[rows], routes[its], stated_hz[its]
        )
    return Work(seconds, scale, bias, noise, int(np.isfinite(run).sum()))


def _run_seconds(tasks: Array, network: Network, asking_seconds: float) -> Array:
    """As measured, or else what is left of a delay whose waits are known. NaN where neither can be had."""
    local, delay = tasks["place"] == THE_DEVICE, tasks["delay_seconds"]
    measured, asking = tasks["run_seconds"], asking_seconds * tasks["waited"]
    # A device's queues move on while it asks, so a task waits for the longer of the two.
    left = np.select(
        [local, at_idle_edge(tasks)],
        [
            delay - tasks["compute_wait_seconds"].clip(asking),
            delay - tasks["uplink_wait_seconds"].clip(asking) - network.seconds,
        ],
        np.nan,
    )
    return np.where(np.isnan(measured), np.where(left > 0, left, np.nan), measured).clip(_SHORTEST_SECONDS)


def _fit_kind(
    traffic: Traffic, tasks: Array, run: Array, routes: Array, stated_hz: Array
) -> tuple[Array, Array, float, float]:
    devices, edges = len(traffic.devices), len(traffic.edges)
    _, device, place = routes.T
    cycles = tasks["cycles"].clip(1e-30)
    timed = ~np.isnan(run)
    number = {pair: i for i, pair in enumerate(zip(device.tolist(), place.tolist(), strict=True))}
    pairs = zip(tasks["device"][timed].tolist(), tasks["place"][timed].tolist(), strict=True)
    route = np.array([number[pair] for pair in pairs], int)
    # The first part of a split times its device too.
    at_home = np.array([number.get((each, THE_DEVICE), -1) for each in range(devices)])[tasks["device"]]
    cut = ~np.isnan(tasks["device_run_seconds"]) & (at_home >= 0)
    sampled = np.r_[route, at_home[cut]]
    samples = np.r_[run[timed], tasks["device_run_seconds"][cut].clip(_SHORTEST_SECONDS)]
    counts = np.bincount(sampled, minlength=len(routes))
    # Seconds for each stated cycle, and not for each task, or the edges would look slow for getting big ones.
    cycle_time = ratios(sampled, samples, np.r_[cycles[timed], cycles[cut]], len(routes))
    # An untried route is taken to be as misstated as the tried ones, or it would look the best of all.
    stated = cycles[timed] / stated_hz[route]
    bias = stated.sum() / run[timed].sum() if timed.sum() >= FEW else 1.0
    cycle_time = np.where(counts > 0, cycle_time, 1 / stated_hz / bias)

    # Each device may count cycles in a unit of its own. The edges that they share tell how those compare.
    far = place != THE_DEVICE
    at = device[far], place[far]
    unit, _ = split_product(*at, 1 / stated_hz[far], np.ones(far.sum()), np.ones(devices), edges)
    unit, edge_cycle_time = split_product(*at, cycle_time[far], counts[far] + _STATED_WEIGHT, unit, edges)
    work = cycles * unit[tasks["device"]]
    usual = np.nanmean(work) if np.isfinite(work).any() else 1.0
    unit = np.where(
        np.isnan(unit), usual / ratios(tasks["device"], cycles, np.ones(len(tasks)), devices), unit
    )
    scale = cycles * unit[tasks["device"]] / usual
    seconds = np.concatenate([edge_cycle_time * usual, np.full(devices, np.nan)])
    seconds[edges + device[~far]] = cycle_time[~far] / unit[device[~far]] * usual

    machine = np.where(far, place, edges + device)
    real = run[timed] / seconds[machine[route]]
    noise = np.exp(np.log(real / scale[timed]).std() * np.sqrt(3)) if timed.sum() >= FEW else 1.0
    scale[timed] = real
    return seconds * scale.mean(), scale / scale.mean(), bias, noise


def one_speed_each(seconds: Array) -> tuple[Array, Array] | None:
    """Cycles for each kind and a speed for each machine, with a median of 1 GHz, if they fit `seconds`."""
    kind, machine = np.nonzero(~np.isnan(seconds))
    known = seconds[kind, machine]
    work, cycle_time = split_product(
        kind, machine, known, np.ones(len(known)), np.ones(len(seconds)), seconds.shape[1]
    )
    if not len(known) or np.log(work[kind] * cycle_time[machine] / known).std() > _ONE_SPEED_ERROR:
        return None
    usual = np.nanmedian(cycle_time) * 1e9
    return np.nan_to_num(work * usual), np.nan_to_num(usual / cycle_time, nan=1e9)
