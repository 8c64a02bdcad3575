"""The tables that name traces of tasks, uplinks and roaming, and the columns that a trace may have."""

import re
import warnings
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, StrictBool, model_validator

from edgepick_simulator.scenario.settings import Settings, shown
from edgepick_simulator.scenario.spans import NonNegative, Seconds
from edgepick_simulator.traces.text import MAX_COLUMNS

MAX_CONDITIONS, MAX_CHOICES = 100, 10_000  # in `where`, and in each of its lists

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


def groups_of(pattern: str) -> tuple[int, dict[str, int]]:
    """How many groups a regular expression has, and the numbers of the named ones. DuckDB does not tell."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of classes such as [[:alpha:]]
            compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return compiled.groups, dict(compiled.groupindex)


def _with_named_groups(pattern: str) -> str:
    pattern = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern)  # both spellings are common
    if not groups_of(pattern)[1]:
        raise ValueError(r"needs a named group for each column, such as (?P<time>\S+)")
    return pattern


def _with_a_group(pattern: str) -> str:
    if not groups_of(pattern)[0]:
        raise ValueError(r"needs a group around the name, such as (.*):\d+")
    return pattern


class Matches(Settings):
    matches: str = Field(min_length=1)


Choices = tuple[str | float | bool, ...]


class Not(Settings):
    test: Matches | Choices


def _condition(value: Any) -> Not | Matches | Choices:
    if isinstance(value, dict) and list(value) == ["not"]:
        return Not.model_construct(test=_test(value["not"]))
    return _test(value)


def _test(value: Any) -> Matches | Choices:
    if isinstance(value, dict) and list(value) == ["matches"] and isinstance(value["matches"], str):
        return Matches(matches=value["matches"])
    choices = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not choices or not all(isinstance(choice, str | int | float) for choice in choices):
        raise ValueError(
            f'should be a value, a list of values or {{ matches = "..." }}, not {shown(value)}. '
            "Any of these may go in { not = ... }. A column's name with a dot goes in quotes"
        )
    if len(choices) > MAX_CHOICES:
        raise ValueError(f"may list at most {MAX_CHOICES:,} values")
    return choices


Condition = Annotated[Not | Matches | Choices, PlainValidator(_condition)]
Format = Literal["csv", "tsv", "spaces", "jsonl", "json", "parquet", "lines"]


class Column(Settings):
    column: str = Field(min_length=1)


class NameColumn(Column):
    pattern: Annotated[str, AfterValidator(_with_a_group)] | None = None  # its first group is the name


class NumberColumn(Column):
    scale: float = Field(default=1.0, gt=0)
    empty: float | None = Field(default=None, ge=0)  # what an empty or "-" cell stands for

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


class RunTimeColumn(DurationColumn):
    on: str | None = Field(default=None, min_length=1)  # the group where the times were measured


class TimeColumn(Column):
    unit: TimeUnit | None = None  # of numbers; date-times need none
    scale: float = Field(default=1.0, gt=0)
    day_first: bool | None = None  # settles dates such as 01/02/2024
    format: str | None = Field(default=None, min_length=1)  # a strptime pattern, for other spellings
    timezone: str | None = Field(default=None, min_length=1)  # of the date-times that name none


class FileSpec(Settings):
    """How a file is split into rows and columns, and which rows are kept."""

    path: str = Field(min_length=1)  # relative to the scenario file
    format: Format | Literal["mahimahi", "iperf3"] | None = None  # by default, from the content
    pattern: Annotated[str, AfterValidator(_with_named_groups)] | None = None
    columns: (
        Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_COLUMNS, fail_fast=True)] | None
    ) = None
    where: dict[str, Condition] = Field(default_factory=dict, max_length=MAX_CONDITIONS)
    skip_empty: StrictBool = False
    skip_unreadable: StrictBool = False
    decimal: Literal[".", ","] | None = None  # settles numbers that hold a comma

    @property
    def used(self) -> dict[str, Column]:
        """The column that each key names, with the time first."""
        return {key: value for key, value in self if isinstance(value, Column)}

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if self.format == "lines" and not self.pattern:
            raise ValueError('format = "lines" needs a pattern, whose named groups are the columns')
        if self.pattern and (self.columns or self.format not in (None, "lines")):
            raise ValueError("a pattern names the columns of lines of text: leave out format and columns")
        if self.columns and self.format not in (None, "csv", "tsv", "spaces"):
            raise ValueError(f"columns is for a table with no header, and not for format = {self.format!r}")
        return self


class TraceSpec(FileSpec):
    format: Format | None = None
    time: TimeColumn
    size: SizeColumn | None = None
    device: NameColumn | None = None
    kind: NameColumn | None = None
    cycles: NumberColumn | None = None
    cycles_per_bit: NumberColumn | None = None
    run_time: RunTimeColumn | None = None
    deadline: DurationColumn | None = None
    result: SizeColumn | None = None
    speedup: float = Field(default=1.0, gt=0)
    # The window, in seconds from the trace's earliest row and before speedup. Its end is left out.
    from_seconds: float = Field(default=0.0, ge=0)
    until_seconds: float | None = Field(default=None, gt=0)
    spread: StrictBool = True  # rows that share a coarse stamp, over its resolution

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        work = [key for key in ("cycles", "cycles_per_bit", "run_time") if getattr(self, key)]
        if len(work) > 1:
            raise ValueError(f"give a column for {work[0]} or for {work[1]}, not both")
        if self.until_seconds is not None and self.until_seconds <= self.from_seconds:
            raise ValueError("until_seconds must be greater than from_seconds")
        return self


class RoamingTrace(FileSpec):
    """Each row says that a device is at an access point from that time on."""

    format: Format | None = None
    time: TimeColumn
    device: NameColumn
    access_point: NameColumn
    speedup: float = Field(default=1.0, gt=0)
    from_seconds: float = Field(default=0.0, ge=0)  # from the earliest row, and before speedup


class UplinkTrace(FileSpec):
    """An uplink that follows a table of rates, or else a file of Mahimahi or iperf3."""

    time: TimeColumn | None = None
    duration: DurationColumn | None = None  # of each row, where rows have no time
    rate: RateColumn | None = None
    gap_seconds: Seconds | None = None  # rows further apart have missing samples between them
    step_ms: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] = 100  # packets are counted over this
    offset_seconds: NonNegative | None = None  # by default, anywhere in the trace

    @model_validator(mode="after")
    def _is_of_one_format(self) -> Self:
        if self.time and self.duration:
            raise ValueError("give time or duration, not both")
        is_table = self.format not in ("mahimahi", "iperf3") if self.format else bool(self.rate)
        if not is_table == bool(self.rate) == bool(self.time or self.duration):
            raise ValueError("give time and rate for a table, or neither for a file of Mahimahi or iperf3")
        if (is_table or self.format == "iperf3") and "step_ms" in self.model_fields_set:
            raise ValueError("step_ms is for Mahimahi files, which have no time and rate")
        for key in ("pattern", "columns", "where", "skip_empty", "skip_unreadable", "decimal"):
            if getattr(self, key) and not is_table:
                raise ValueError(f"{key} is for tables, which have time and rate")
        if self.gap_seconds and not self.time:
            raise ValueError("gap_seconds is for tables that have time and rate")
        return self
