"""The `[tasks.trace]` table of a scenario file, and the columns that a trace may have."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from edgepick_simulator.scenario.settings import Settings

NANOSECONDS_PER_UNIT = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
# Letter case matters, and "Mb" and "mb" are left out, because people use both for bits and for bytes.
BITS_PER_UNIT = {
    "bits": 1,
    "kbit": 10**3,
    "mbit": 10**6,
    "Mbit": 10**6,
    "gbit": 10**9,
    "Gbit": 10**9,
    "bytes": 8,
    "kB": 8 * 10**3,
    "KB": 8 * 10**3,
    "MB": 8 * 10**6,
    "GB": 8 * 10**9,
    "KiB": 8 * 2**10,
    "MiB": 8 * 2**20,
    "GiB": 8 * 2**30,
}
RATE_UNITS = {"bps": 1, "kbps": 10**3, "mbps": 10**6, "Mbps": 10**6, "gbps": 10**9, "Gbps": 10**9} | {
    f"{unit}/s": bits for unit, bits in BITS_PER_UNIT.items()
}


def _one_of(units: dict[str, int]) -> AfterValidator:
    def check(unit: str) -> str:
        # All are listed, because the nearest spelling may be a thousand times off.
        if unit not in units:
            raise ValueError(f"unknown unit {unit!r}: choose from {', '.join(units)}")
        return unit

    return AfterValidator(check)


TimeUnit = Annotated[str, _one_of(NANOSECONDS_PER_UNIT)]
SizeUnit = Annotated[str, _one_of(BITS_PER_UNIT)]
RateUnit = Annotated[str, _one_of(RATE_UNITS)]


class Column(Settings):
    column: str = Field(min_length=1)


class NumberColumn(Column):
    scale: float = Field(default=1.0, gt=0)

    @property
    def factor(self) -> float:
        """What turns the file's numbers into bits, seconds or cycles."""
        return self.scale


class SizeColumn(NumberColumn):
    unit: SizeUnit

    @property
    def factor(self) -> float:
        return self.scale * BITS_PER_UNIT[self.unit]


class RateColumn(NumberColumn):
    unit: RateUnit

    @property
    def factor(self) -> float:
        return self.scale * RATE_UNITS[self.unit]


class DurationColumn(NumberColumn):
    unit: TimeUnit

    @property
    def factor(self) -> float:
        return self.scale * NANOSECONDS_PER_UNIT[self.unit] / 1e9


class TimeColumn(Column):
    unit: TimeUnit | None = None  # of numbers; date-times need none
    scale: float = Field(default=1.0, gt=0)
    day_first: bool | None = None  # settles dates such as 01/02/2024
    format: str | None = Field(default=None, min_length=1)  # a strptime pattern, for other spellings
    timezone: str | None = Field(default=None, min_length=1)  # of the date-times that name none


class TraceSpec(Settings):
    path: str = Field(min_length=1)  # relative to the scenario file
    time: TimeColumn
    size: SizeColumn | None = None
    device: Column | None = None
    cycles: NumberColumn | None = None
    cycles_per_bit: NumberColumn | None = None
    deadline: DurationColumn | None = None
    result: SizeColumn | None = None
    speedup: float = Field(default=1.0, gt=0)
    # The window, in seconds from the trace's earliest row and before speedup. Its end is left out.
    from_seconds: float = Field(default=0.0, ge=0)
    until_seconds: float | None = Field(default=None, gt=0)
    decimal: Literal[".", ","] | None = None  # settles numbers that hold a comma

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.cycles and self.cycles_per_bit:
            raise ValueError("give a column for cycles or for cycles_per_bit, not both")
        if self.until_seconds is not None and self.until_seconds <= self.from_seconds:
            raise ValueError("until_seconds must be greater than from_seconds")
        return self
