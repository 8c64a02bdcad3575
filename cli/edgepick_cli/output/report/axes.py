"""Axes with round ticks, and numbers as a page writes them. Places on an axis are in percent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median

Spell = Callable[[float], str]
_MOST_TICKS = 6  # as many as fit across a phone
_WIDE_RATIO = 30  # values that differ by more are drawn on a logarithmic axis
_CROWDED_RATIO = 5  # of the highest value to the median


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds * 1e9)} ns" if seconds else "0"


def percent(share: float) -> str:
    """A rare event shows neither as none nor with an exponent."""
    return f"{Decimal(f'{share * 100:.1g}'):f}%" if 0 < share < 1e-5 else f"{number(share * 100)}%"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """A value beyond the axis goes at its end."""
        warp: Callable[[float], float] = math.log if self.logarithmic else float
        value = min(max(value, self.low), self.high)
        return round(100 * (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low)), 2)


def linear(low: float, high: float, spell: Spell, whole: bool = False) -> Axis:
    """Ends at round values, which with `whole` are never fractions."""
    if high <= low:
        high = low + (abs(low) or 1)
    least = max((high - low) / (_MOST_TICKS - 1), whole)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    ticks = [step * i for i in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
    return Axis(ticks[0], ticks[-1], {tick: spell(tick) for tick in ticks})


def logarithmic(low: float, high: float, spell: Spell, base: float = 10.0) -> Axis:
    first = math.floor(math.log(low, base) + 1e-9)
    last = max(math.ceil(math.log(high, base) - 1e-9), first + 1)
    powers = range(first, last + 1, math.ceil((last - first + 1) / _MOST_TICKS))
    return Axis(base**first, base**last, {base**power: spell(base**power) for power in powers}, True)


def time_axis(seconds: Sequence[float]) -> Axis:
    low, high = min(filter(None, seconds), default=0.0), max(seconds, default=0.0)
    return logarithmic(low, high, duration) if high > _WIDE_RATIO * low else linear(0, high, duration)


def amount_axis(amounts: Sequence[float]) -> Axis:
    return linear(0, max(amounts, default=0.0), number)


def share_axis(shares: Sequence[float]) -> Axis:
    """Logarithmic, so that rare drops show. Its foot is a step below the least share, and stands for none."""
    least = min(filter(None, shares), default=0.1)
    axis = logarithmic(least * 0.99, max([*shares, least]), percent)
    if 0 in shares:
        axis.ticks[axis.low] = "0"
    return axis


def key_axis(values: Sequence[float]) -> Axis:
    """Logarithmic where most values crowd near the start, as those of a search by doubling do."""
    low, high, whole = min(values), max(values), all(type(value) is int for value in values)
    spell = number if whole else "{:g}".format
    if low < 0 or median(set(values)) * _CROWDED_RATIO >= high:
        return linear(low, high, spell, whole)
    axis = logarithmic(min(filter(None, values)), high, spell, 2.0 if whole else 10.0)
    return axis if low else Axis(axis.low / 2, axis.high, {0: "0", **axis.ticks}, True)


def categories(labels: Sequence[str]) -> Axis:
    """Label `i` stands at `i`."""
    every = math.ceil(len(labels) / _MOST_TICKS)
    return Axis(-0.5, len(labels) - 0.5, {i: labels[i] for i in range(0, len(labels), every)})
