"""The arithmetic that the estimates share."""

import numpy as np

from edgepick_simulator.calibration.traffic import Array

FEW = 5  # samples, under which a mean or a slope says little
_ROUNDS = 50


def ratios(groups: Array, above: Array, below: Array, count: int) -> Array:
    """For each of `count` groups, one sum over the other. NaN where the lower sum is 0."""
    lower = np.bincount(groups, below, count)
    return np.bincount(groups, above, count) / np.where(lower > 0, lower, np.nan)


def split_product(
    rows: Array, columns: Array, values: Array, weights: Array, start: Array, width: int
) -> tuple[Array, Array]:
    """Factors such that each value is near its row's times its column's, by least squares on logarithms.

    `start` is a guess at the rows' factors. A row or column with no value gets NaN.
    """
    logs, of_rows = np.log(values), np.log(start)
    for _ in range(_ROUNDS):
        of_columns = ratios(columns, weights * (logs - of_rows[rows]), weights, width)
        of_rows = ratios(rows, weights * (logs - of_columns[columns]), weights, len(start))
    return np.exp(of_rows), np.exp(of_columns)
