"""Link rates and round trips: those that queries stated, corrected by the times that devices measured."""

from typing import NamedTuple

import numpy as np

from edgepick_simulator.calibration.airtime import shared_the_air
from edgepick_simulator.calibration.fitting import FEW, ratios
from edgepick_simulator.calibration.traffic import THE_DEVICE, Array, Traffic, at_idle_edge

_MOST_SPEEDUP = 100  # over a stated rate; beyond it, a transfer is lost in the round trip's noise
_UNUSED_LINK_WEIGHT = 0.01  # where a sent task has 1, so that a device that sent none keeps its stated rates
_LEAST_SPREAD = 0.01  # of transfer times, over their mean; with less, a slope would fit only noise
_STANDARD_ERRORS = 3  # by which a fitted slope must differ from the stated one, as chance rarely does that
_UNQUEUED_QUANTILE = 0.1  # low enough to leave out tasks that queued, and steadier than the minimum


class Network(NamedTuple):
    uplink_bits_per_second: Array  # [device]; NaN where no edge is in reach
    downlink_bits_per_second: Array  # [device]; infinite where results take no time
    round_trip_seconds: Array  # [edge]
    seconds: Array  # [task]: on the network, measured or else estimated; 0 unless it ran on an edge


def fit_network(traffic: Traffic) -> Network:
    devices, edges, tasks = len(traffic.devices), len(traffic.edges), traffic.tasks
    link_device, link_edge = np.array(list(traffic.links), int).reshape(-1, 2).T
    up, down, stated_trip = np.array(list(traffic.links.values())).reshape(-1, 3).T
    sent = tasks[tasks["place"] >= 0]
    device, edge, measured = sent["device"], sent["place"], sent["network_seconds"]
    link_number = {pair: number for number, pair in enumerate(traffic.links)}
    link = np.array([link_number[pair] for pair in zip(device.tolist(), edge.tolist(), strict=True)], int)
    transfer = sent["sent_bits"] / up[link] + sent["result_bits"] / down[link]

    # A scenario adds the wait for shared air by itself.
    known = ~np.isnan(measured) & ~shared_the_air(tasks)[tasks["place"] >= 0]
    stated = ratios(link_edge, stated_trip, np.ones(len(up)), edges)
    round_trip = np.full(edges, np.nan)
    for number in np.unique(edge[known]):
        rows = known & (edge == number)
        round_trip[number] = _round_trip(device[rows], transfer[rows], measured[rows])
    # An untried edge is taken to be as understated as the tried ones, or it would look the best of all.
    excess = (round_trip - stated)[edge[known]].mean() if known.sum() >= FEW else 0.0
    round_trip = np.where(np.isnan(round_trip), stated + max(excess, 0.0), round_trip)

    # What the round trip leaves of the measured time is the transfer: this many times as long as stated.
    left = (measured - round_trip[edge])[known]
    usual = left.sum() / transfer[known].sum() if transfer[known].any() else 1.0
    slowdown = ratios(device[known], left, transfer[known], devices)
    slowdown[np.isnan(slowdown) | (np.bincount(device[known], minlength=devices) < FEW)] = usual
    slowdown = slowdown.clip(1 / _MOST_SPEEDUP)

    # A scenario has one rate for each device, so its links count by how much they were used.
    use = np.bincount(link, minlength=len(up)) + _UNUSED_LINK_WEIGHT
    with np.errstate(divide="ignore"):
        uplink, downlink = (
            1 / ratios(link_device, use / rate, use, devices) / slowdown for rate in (up, down)
        )
    seconds = np.zeros(len(tasks))
    seconds[tasks["place"] >= 0] = np.where(
        np.isnan(measured), round_trip[edge] + transfer * slowdown[device], measured
    )
    return Network(uplink, downlink, round_trip, seconds)


def _round_trip(device: Array, transfer: Array, measured: Array) -> float:
    """The part of one edge's network times that does not grow with the bits sent."""
    slope = 1.0  # the stated rates stand, unless the sizes vary enough to show otherwise
    if len(measured) >= FEW and transfer.std() > _LEAST_SPREAD * transfer.mean():
        spread = transfer - transfer.mean()
        fitted = spread @ measured / (spread @ spread)
        error = (measured - fitted * spread).std() / np.sqrt(spread @ spread)
        if abs(fitted - 1) > _STANDARD_ERRORS * error:
            slope = max(fitted, 0.0)
    counts = np.bincount(device)
    # One device's slow link is not the edge's round trip.
    quickest = (np.bincount(device, measured)[counts >= FEW] / counts[counts >= FEW]).min(initial=np.inf)
    return float(np.clip(measured.mean() - slope * transfer.mean(), 0, quickest))


def asking_seconds(traffic: Traffic, network: Network) -> float:
    """What a task takes beyond its run and the network when nothing is in its way: mostly the query."""
    tasks = traffic.tasks
    spare = np.where(tasks["waited"], tasks["delay_seconds"] - tasks["run_seconds"] - network.seconds, np.nan)
    # An idle device states no wait, or else the time to ask as both of its waits.
    wait = tasks["compute_wait_seconds"]
    idle = (wait == 0) | (wait == tasks["uplink_wait_seconds"])
    local = (tasks["place"] == THE_DEVICE) & idle & ~np.isnan(spare)
    if local.sum() >= FEW:
        return max(0.0, float(np.median(spare[local])))
    sent = at_idle_edge(tasks) & ~np.isnan(spare)
    # An edge's load is old news, so these too may have queued. The luckiest hardly did.
    return max(0.0, float(np.quantile(spare[sent], _UNQUEUED_QUANTILE))) if sent.sum() >= FEW else 0.0
