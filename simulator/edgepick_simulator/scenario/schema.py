"""The tables and keys of a scenario file. docs/simulating/scenarios.md describes each."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from edgepick_policy.query import HISTORY, MAX_EDGES, MAX_SPLITS, USUAL_BATCH_INCREMENT
from edgepick_simulator.scenario.distributions import NonNegativeForEachTask, PositiveForEachTask
from edgepick_simulator.scenario.settings import Settings, one_of
from edgepick_simulator.scenario.spans import (
    ONE,
    ZERO,
    Decibels,
    NonNegative,
    Positive,
    Quantity,
    Seconds,
    Span,
    within,
)
from edgepick_simulator.traces.spec import RoamingTrace, TraceSpec, UplinkTrace

MAX_DEVICES = 100_000
MAX_KINDS, MAX_ACCESS_POINTS = 64, 256
MAX_LOAD_SAMPLES = 1000


def _few_names(names: Any) -> Any:
    """Checked first, since an error for each of a million names would fill the memory."""
    if isinstance(names, list | dict) and len(names) > MAX_DEVICES + MAX_EDGES:
        raise ValueError("names more groups than a scenario can have")
    return [names] if isinstance(names, str) else names


Name = Annotated[str, Field(min_length=1, max_length=100)]
Amount = Annotated[float, Field(strict=True, ge=0, le=1e12)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_few_names)]


class Radio(Settings):
    """An uplink by Shannon's formula, eq. 5."""

    place = "under [devices.radio]"

    bandwidth_mhz: Positive
    power_dbm: Decibels = Span(23.0, 23.0)
    noise_dbm: Decibels
    distance_m: Annotated[Quantity, within(1)]
    path_loss_at_1m_db: Decibels = Span(40.0, 40.0)
    path_loss_exponent: Annotated[Quantity, within(0, 10)] = Span(3.0, 3.0)
    fading: Annotated[Literal["rayleigh", "none"], one_of("rayleigh", "none")] = "rayleigh"
    coherence_seconds: Seconds = 0.1


class AccessPointGroup(Settings):
    place = "under [[access_points]]"

    name: Name = "ap"
    count: Annotated[int, Field(strict=True, ge=1, le=MAX_ACCESS_POINTS)] = 1
    uplink_mbps: Positive | None = None  # by default, each device's own
    edges: Names | None = None
    shared_airtime: StrictBool = True


class Roaming(Settings):
    place = "under [devices.roaming]"

    stay_seconds: Seconds | None = None  # the mean of an exponential
    trace: RoamingTrace | None = None
    gap_ms: NonNegative = Span(50.0, 50.0)

    @model_validator(mode="after")
    def _moves_in_one_way(self) -> Self:
        if (self.stay_seconds is None) == (self.trace is None):
            raise ValueError("give either stay_seconds or a trace")
        return self


class DeviceGroup(Settings):
    place = "under [[devices]]"

    name: Name = "device"
    count: Annotated[int, Field(strict=True, ge=1, le=MAX_DEVICES)] = 1
    cpu_ghz: Positive | None = None
    uplink_mbps: NonNegative | None = None
    radio: Radio | None = None
    uplink_trace: UplinkTrace | None = None
    downlink_mbps: NonNegative | None = None
    edges: Names | None = None
    edges_in_reach: Annotated[int, Field(strict=True, ge=0)] | None = None
    asks: StrictBool = True
    access_points: Names | None = None
    roaming: Roaming | None = None
    compute_watts: NonNegative = ZERO  # both above idle
    upload_watts: NonNegative = ZERO
    battery_joules: Positive | None = None

    @model_validator(mode="after")
    def _has_one_uplink(self) -> Self:
        given = [key for key in ("uplink_mbps", "radio", "uplink_trace") if getattr(self, key)]
        if self.access_points and (self.radio or self.uplink_trace):
            raise ValueError(f"give access_points or {given[-1]}, not both")
        if self.roaming and not self.access_points:
            raise ValueError("roaming needs access_points")
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        return self


class EdgeGroup(Settings):
    place = "under [[edges]]"

    name: Name = "edge"
    count: Annotated[int, Field(strict=True, ge=0, le=MAX_EDGES)] = 1
    cpu_ghz: Positive | None = None
    workers: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] = 1
    sharing: Annotated[
        Literal["equal", "fifo", "deadline", "none"], one_of("equal", "fifo", "deadline", "none")
    ] = "equal"
    max_batch: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] = 1
    batch_increment: Share = USUAL_BATCH_INCREMENT
    price_per_hour: NonNegative = ZERO  # of one worker's work
    round_trip_ms: NonNegative = ZERO
    reports_queued_seconds: StrictBool | None = None  # by default, FIFO and deadline edges do
    fails_at_seconds: NonNegative | None = None
    slows_at_seconds: NonNegative | None = None
    slows_to: Annotated[Quantity, within(1e-6, 1)] = Span(0.5, 0.5)
    recovers_after_seconds: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _queues_if_it_batches(cls, table: Any) -> Any:
        """Even with batches of 1, so that a sweep of `max_batch` changes nothing else."""
        return {"sharing": "fifo"} | table if isinstance(table, dict) and "max_batch" in table else table

    @model_validator(mode="after")
    def _can_batch(self) -> Self:
        if self.max_batch > 1 and self.sharing not in ("fifo", "deadline"):
            raise ValueError("max_batch needs sharing = 'fifo' or 'deadline'")
        return self

    @model_validator(mode="after")
    def _has_one_kind_of_trouble(self) -> Self:
        if self.fails_at_seconds and self.slows_at_seconds:
            raise ValueError("give fails_at_seconds or slows_at_seconds, not both")
        if "slows_to" in self.model_fields_set and not self.slows_at_seconds:
            raise ValueError("slows_to needs slows_at_seconds")
        if self.recovers_after_seconds and not (self.fails_at_seconds or self.slows_at_seconds):
            raise ValueError("recovers_after_seconds needs fails_at_seconds or slows_at_seconds")
        return self


class Split(Settings):
    """Shares are of the time that the whole task takes in that place."""

    place = "under [[tasks.splits]]"

    name: Name
    device_share: Share
    edge_share: Share | None = None  # by default, the rest
    size_mbit: Amount


class TaskKind(Settings):
    place = "under [[tasks]]"

    name: Name | None = None
    devices: Names | None = None
    arrivals: Annotated[
        Literal["poisson", "bernoulli", "periodic", "bursts"],
        one_of("poisson", "bernoulli", "periodic", "bursts"),
    ] = "poisson"
    rate_per_second: NonNegative | None = None
    burst_size: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] = 5
    burst_seconds: NonNegative = ZERO
    jitter_seconds: NonNegative = ZERO
    in_step: StrictBool = False
    trace: TraceSpec | None = None
    size_mbit: NonNegativeForEachTask | None = None
    result_mbit: NonNegativeForEachTask = ZERO
    deadline_seconds: Annotated[Quantity, within(1e-9, 1e10)] | None = None
    cycles_per_bit: NonNegativeForEachTask | None = None
    cycles: NonNegativeForEachTask | None = None
    run_ms: Annotated[dict[Name, Positive], BeforeValidator(_few_names)] | None = None
    run_scale: PositiveForEachTask = ONE
    runs_on: Names | None = None
    work_noise: Annotated[float, Field(strict=True, ge=1, le=1000)] = 1.0
    work_bias: Annotated[float, Field(strict=True, ge=0.001, le=1000)] = 1.0
    may_drop: StrictBool = False
    importance: Annotated[float, Field(strict=True, ge=1e-6, le=1e6)] = 1.0
    local_penalty_seconds: Amount = 0.0
    splits: Annotated[tuple[Split, ...], Field(max_length=MAX_SPLITS, fail_fast=True)] = ()

    @model_validator(mode="after")
    def _names_each_split_once(self) -> Self:
        names = [split.name for split in self.splits]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two splits are named {name!r}")
        return self

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        trace = self.trace
        for key, column in (
            ("rate_per_second", "time"),
            ("size_mbit", "size"),
            ("deadline_seconds", "deadline"),
        ):
            if getattr(self, key) is None and getattr(trace, column, None) is None:
                raise ValueError(f"{key} is missing")
        stated = [key for key in ("cycles_per_bit", "cycles", "run_ms") if getattr(self, key) is not None]
        traced = trace is not None and (trace.cycles is not None or trace.cycles_per_bit is not None)
        timed = trace is not None and trace.run_time is not None
        if len(stated) > 1 or not (stated or traced or timed) or (traced and self.run_ms is not None):
            raise ValueError("give the work in one way: cycles_per_bit, cycles or run_ms")
        needs = {
            "burst_size": ("bursts",),
            "burst_seconds": ("bursts",),
            "jitter_seconds": ("periodic",),
            "in_step": ("periodic", "bursts"),
        }
        for key, arrivals in needs.items():
            if key in self.model_fields_set and self.arrivals not in arrivals:
                raise ValueError(f"{key} needs arrivals = {' or '.join(map(repr, arrivals))}")
        return self


class ScenarioSpec(Settings):
    place = "at the top of the file"

    slot_seconds: Seconds | None = None
    duration_seconds: Seconds | None = None
    warm_up_seconds: Annotated[float, Field(strict=True, ge=0, le=1e10)] = 0.0
    load_period_seconds: Seconds | None = None
    load_samples: Annotated[int, Field(strict=True, ge=0, le=MAX_LOAD_SAMPLES)] = HISTORY
    load_lag_samples: Annotated[int, Field(strict=True, ge=0, le=MAX_LOAD_SAMPLES)] = 0
    load_age_known: StrictBool = True
    late_tasks: Annotated[Literal["stop", "run"], one_of("stop", "run")] | None = None
    query_round_trip_ms: Annotated[float, Field(strict=True, ge=0, le=1e7)] = 0.0
    seconds_per_joule: Amount = 0.0
    seconds_per_money: Amount = 0.0
    access_points: Annotated[
        tuple[AccessPointGroup, ...], Field(max_length=MAX_ACCESS_POINTS, fail_fast=True)
    ] = ()
    devices: Annotated[tuple[DeviceGroup, ...], Field(min_length=1, max_length=MAX_DEVICES, fail_fast=True)]
    edges: Annotated[tuple[EdgeGroup, ...], Field(max_length=MAX_DEVICES, fail_fast=True)] = ()
    tasks: Annotated[tuple[TaskKind, ...], Field(min_length=1, max_length=MAX_KINDS, fail_fast=True)]

    @property
    def late_tasks_run(self) -> bool:
        """By default they run on in continuous time, and are stopped where there are slots."""
        return self.late_tasks == "run" if self.late_tasks else self.slot_seconds is None

    @property
    def kind_names(self) -> list[str]:
        return [kind.name or f"tasks[{number}]" for number, kind in enumerate(self.tasks)]
