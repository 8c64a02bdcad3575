"""An episode: one fleet and all its tasks, drawn before any policy sees them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from edgepick_policy.jit.compiled import Array, record
from edgepick_policy.model.time import DIVISION_ERROR, TOLERANCE
from edgepick_policy.query import DEFAULT_LOAD_PERIOD_SECONDS
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.scenario.traced_kinds import NOMINAL_CYCLES
from edgepick_simulator.workload.arrivals import draw_arrivals, traced_arrivals
from edgepick_simulator.workload.fleet import Fleet, access_point_ids, draw_fleet, members, rosters

# Relative, and a few units in the last place. Late in a long episode it outgrows TOLERANCE, and without it
# a task that arrives as a slot starts could be put in the slot before.

ARRIVAL = record(
    time=float,  # in ticks
    device=np.int32,
    kind=np.int32,
    size_bits=float,
    cycles=float,  # as stated in the query
    true_cycles=float,
    deadline_seconds=float,
    result_bits=float,
)
CONDITIONS = record(
    slot_seconds=float,  # 0: continuous time
    slotted=bool,
    tick_seconds=float,
    load_period=float,  # in ticks
    load_samples=int,
    load_lag=int,
    load_age_known=bool,
    work_is_exact=bool,
    late_tasks_run=bool,
    query_round_trip=float,  # in ticks
    scored_from=float,  # the end of the warm-up, in ticks
    scored_until=float,  # when tasks stop arriving
    seconds_per_joule=float,
    seconds_per_money=float,
    defers_uploads=bool,  # some wait for a split's first part, or for the air
    salt=int,  # the first task's id, and the seed of fading
)


class Purpose(IntEnum):
    """Episodes of different purposes never coincide, whatever their seeds."""

    EVALUATION = 0
    TRAINING = 1
    VALIDATION = 2


@dataclass(frozen=True, eq=False)
class Episode:
    conditions: Array  # one record
    fleet: Fleet
    tasks: Array  # in order of arrival
    device_ids: list[str]
    edge_ids: list[str]
    kind_names: list[str]
    access_point_ids: list[str]
    split_names: list[list[str]]  # by kind

    @property
    def tick_seconds(self) -> float:
        return float(self.conditions["tick_seconds"][0])

    @property
    def asked(self) -> Array:
        """For each task, whether its device asks the policy."""
        return self.fleet.devices["asks"][self.tasks["device"]]

    @property
    def scored(self) -> Array:
        """For each task, whether results count it: its device asks, and it comes after the warm-up."""
        return self.asked & (self.tasks["time"] >= self.conditions["scored_from"][0])

    @property
    def importance(self) -> Array:
        """For each task."""
        return self.fleet.kinds["importance"][self.tasks["kind"]]


def _draw_kind(scenario: Scenario, k: int, rng: np.random.Generator) -> Array:
    spec = scenario.spec
    kind, trace = spec.tasks[k], scenario.traces[k]
    senders = np.flatnonzero(members(spec.devices, kind.devices))
    slot = spec.slot_seconds or 0.0
    if trace is None:
        seconds, device = draw_arrivals(kind, len(senders), scenario.duration_seconds, slot, rng)
    else:
        seconds = traced_arrivals(trace, spec.duration_seconds or np.inf, rng)
        if trace.device is None:
            device = rng.integers(len(senders), size=len(seconds))
        else:
            senders, device = np.array(list(scenario.labels[k].values())), trace.device[: len(seconds)]
    count = len(seconds)

    def traced(column: str) -> Array:
        values = getattr(trace, column, None)
        return None if values is None else values[:count]

    def quantity(column: str, key: str, scale: float = 1.0) -> Array:
        values = traced(column)
        return getattr(kind, key).draw(rng, count) * scale if values is None else values

    tasks = np.zeros(count, ARRIVAL)
    tasks["time"] = np.floor(seconds / slot * (1 + DIVISION_ERROR) + TOLERANCE) if slot else seconds
    tasks["device"], tasks["kind"] = senders[device], k
    tasks["size_bits"] = quantity("size_bits", "size_mbit", 1e6)
    tasks["result_bits"] = quantity("result_bits", "result_mbit", 1e6)
    tasks["deadline_seconds"] = quantity("deadline_seconds", "deadline_seconds")
    if kind.run_ms is not None and traced("cycles") is None:
        cycles = NOMINAL_CYCLES
    elif traced("cycles") is not None or (kind.cycles and traced("cycles_per_bit") is None):
        cycles = quantity("cycles", "cycles")
    else:
        cycles = quantity("cycles_per_bit", "cycles_per_bit") * tasks["size_bits"]
    tasks["true_cycles"] = cycles * kind.run_scale.draw(rng, count)
    error = kind.work_noise ** rng.uniform(-1, 1, count) if kind.work_noise > 1 else 1.0
    tasks["cycles"] = tasks["true_cycles"] * (kind.work_bias * error)
    return tasks


def _conditions(scenario: Scenario, salt: int) -> Array:
    spec = scenario.spec
    conditions = np.zeros(1, CONDITIONS)

    def ticks(seconds: float) -> float:
        return np.ceil(seconds / spec.slot_seconds - TOLERANCE).clip(0) if spec.slot_seconds else seconds

    conditions[0] = (
        spec.slot_seconds or 0.0,
        spec.slot_seconds is not None,
        spec.slot_seconds or 1.0,
        1.0 if spec.slot_seconds else spec.load_period_seconds or DEFAULT_LOAD_PERIOD_SECONDS,
        spec.load_samples,
        spec.load_lag_samples,
        spec.load_age_known,
        all(kind.work_noise == kind.work_bias == 1 for kind in spec.tasks),
        spec.late_tasks_run,
        ticks(spec.query_round_trip_ms / 1e3),
        ticks(spec.warm_up_seconds),
        ticks(scenario.duration_seconds),
        spec.seconds_per_joule,
        spec.seconds_per_money,
        bool(spec.access_points) or any(kind.splits for kind in spec.tasks),
        salt,
    )
    return conditions


def draw_episode(scenario: Scenario, seed: int, index: int, purpose: Purpose = Purpose.EVALUATION) -> Episode:
    def stream(part: int) -> np.random.Generator:
        # A stream for each part, so that a change to the edges, say, leaves the tasks as they were.
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, index, part)))

    rng = stream(0)
    conditions = _conditions(scenario, int(rng.integers(1, 2**53)))
    kinds = [_draw_kind(scenario, k, stream(k + 1)) for k in range(len(scenario.spec.tasks))]
    tasks = kinds[0] if len(kinds) == 1 else np.concatenate(kinds, dtype=ARRIVAL)
    del kinds  # or sorting would hold a third copy of the tasks
    if (np.diff(tasks["time"]) < 0).any():
        tasks = tasks.take(tasks["time"].argsort(kind="stable"))
    devices, edges = rosters(scenario)
    return Episode(
        conditions,
        draw_fleet(scenario, rng),
        tasks,
        devices.ids,
        edges.ids,
        scenario.spec.kind_names,
        access_point_ids(scenario.spec),
        [[split.name for split in kind.splits] for kind in scenario.spec.tasks],
    )
