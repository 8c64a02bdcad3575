"""The numbers of a scenario file, which may be ranges."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, PlainValidator

from edgepick_policy.jit.compiled import Array
from edgepick_simulator.scenario.settings import shown

LARGEST = 1e18
Shape = int | tuple[int, ...]


class Span(NamedTuple):
    """A quantity: drawn uniformly between its ends, which are equal for a plain number."""

    low: float
    high: float

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.low if self.low == self.high else rng.uniform(self.low, self.high, shape)


def _span(value: Any) -> Span:
    ends = value if isinstance(value, list | tuple) else (value, value)
    if len(ends) != 2 or any(isinstance(end, bool) or not isinstance(end, int | float) for end in ends):
        raise ValueError(f"should be a number or [low, high], not {shown(value)}")
    if not all(abs(end) <= LARGEST for end in ends):
        raise ValueError(f"should be finite, and at most {LARGEST:g}")
    if ends[0] > ends[1]:
        raise ValueError(f"should be [low, high], with the lower end first, not {value!r}")
    return Span(float(ends[0]), float(ends[1]))


def within(low: float, high: float = LARGEST) -> AfterValidator:
    def check(span: Span) -> Span:
        if span.low < low:
            raise ValueError(
                "should be above 0" if span.low <= 0 < low < 1e-6 else f"should be at least {low:g}"
            )
        if span.high > high:
            raise ValueError(f"should be at most {high:g}")
        return span

    return AfterValidator(check)


Quantity = Annotated[Span, PlainValidator(_span)]
Positive = Annotated[Quantity, within(1e-12)]
NonNegative = Annotated[Quantity, within(0)]
Decibels = Annotated[Quantity, within(-300, 300)]
Seconds = Annotated[float, Field(strict=True, ge=1e-9, le=1e10)]
ZERO, ONE = Span(0.0, 0.0), Span(1.0, 1.0)
