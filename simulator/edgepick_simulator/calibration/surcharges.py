"""Watts and rates of exchange. A query gives only their products."""

from typing import NamedTuple

import numpy as np

from edgepick_simulator.calibration.fitting import ratios
from edgepick_simulator.calibration.traffic import Array, Traffic


class Surcharges(NamedTuple):
    seconds_per_joule: float  # such that the median device computes with 1 W, or else uploads with it
    seconds_per_money: float
    compute_watts: Array  # these two are by device
    upload_watts: Array
    local_penalty_seconds: Array  # by kind


def fit_surcharges(traffic: Traffic) -> Surcharges:
    tasks = traffic.tasks[traffic.tasks["decided"]]

    def means(column: str, by: str, count: int) -> Array:
        return np.nan_to_num(ratios(tasks[by], tasks[column], np.ones(len(tasks)), count))

    compute, upload = (
        means(f"surcharge_per_{what}_second", "device", len(traffic.devices))
        for what in ("compute", "upload")
    )
    rates = compute if compute.any() else upload
    joule = float(np.median(rates[rates > 0])) if rates.any() else 0.0
    money = float(tasks["seconds_per_money"].mean()) if len(tasks) else 0.0
    penalties = means("surcharge_seconds", "kind", len(traffic.kinds))
    return Surcharges(joule, money, compute / (joule or 1), upload / (joule or 1), penalties)
