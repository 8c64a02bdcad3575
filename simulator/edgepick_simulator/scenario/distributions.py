"""Sizes and work with a long tail, which are drawn for each task."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, TypeAdapter, model_validator

from edgepick_policy.jit.compiled import Array
from edgepick_simulator.scenario.settings import Settings, one_of
from edgepick_simulator.scenario.spans import LARGEST, NonNegative, Positive, Shape, Span


class Distribution(Settings):
    """A quantity with a long tail."""

    distribution: Annotated[
        Literal["exponential", "lognormal", "pareto"], one_of("exponential", "lognormal", "pareto")
    ]
    mean: float = Field(strict=True, ge=1e-12, le=LARGEST)  # before `max` cuts it
    sigma: float | None = Field(default=None, strict=True, ge=0, le=10)  # of the logarithm
    shape: float | None = Field(default=None, strict=True, gt=1, le=1000)  # at 1 or less there is no mean
    max: float = Field(default=LARGEST, strict=True, gt=0, le=LARGEST)

    @model_validator(mode="after")
    def _has_its_own_parameters(self) -> Self:
        for key, owner in (("sigma", "lognormal"), ("shape", "pareto")):
            if self.distribution == owner and getattr(self, key) is None:
                raise ValueError(f"{key} is missing, which {owner} needs")
            if self.distribution != owner and getattr(self, key) is not None:
                raise ValueError(f"{key} is for {owner}, not {self.distribution}")
        if self.max < self.mean:
            raise ValueError("max should be at least the mean")
        return self

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        if self.sigma is not None:
            over_mean = rng.lognormal(-(self.sigma**2) / 2, self.sigma, shape)
        elif self.shape is not None:
            over_mean = (1 + rng.pareto(self.shape, shape)) * (1 - 1 / self.shape)
        else:
            over_mean = rng.exponential(1.0, shape)
        return np.minimum(self.mean * over_mean, self.max)


def _or_distribution(span: Any) -> PlainValidator:
    """A union would name its branches in every error."""
    spans = TypeAdapter(span)
    return PlainValidator(
        lambda value: (
            Distribution.model_validate(value) if isinstance(value, dict) else spans.validate_python(value)
        )
    )


PositiveForEachTask = Annotated[Span | Distribution, _or_distribution(Positive)]
NonNegativeForEachTask = Annotated[Span | Distribution, _or_distribution(NonNegative)]
