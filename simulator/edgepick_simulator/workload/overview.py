"""What a scenario amounts to: what was read from its traces, and the load that its tasks offer."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.model.batches import batch_time
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.traces.tasks import TaskTrace
from edgepick_simulator.workload.episode import Episode, draw_episode
from edgepick_simulator.workload.fleet import Fleet, rosters

Floats = NDArray[np.float64]
_GAINS = -np.log((np.arange(100) + 0.5) / 100)  # evenly spaced quantiles of Rayleigh fading's power


def overview(scenario: Scenario) -> dict[str, Any]:
    """Figures of the first episode of seed 0. Those that have no meaning are None."""
    episode, spec, seconds = draw_episode(scenario, 0, 0), scenario.spec, scenario.duration_seconds
    uplinks = _best_uplinks(episode.fleet)
    return {
        "scenario": scenario.name,
        "duration_seconds": seconds,
        "slot_seconds": spec.slot_seconds,
        "late_tasks": "run" if spec.late_tasks_run else "stop",
        "query_round_trip_seconds": spec.query_round_trip_ms / 1e3,
        "tasks": len(episode.tasks),
        "devices": [
            {
                "name": group.name,
                "count": group.count,
                "mean_uplink_bits_per_second": float(uplinks[rows].mean()),
                "uplink_trace": _uplink_trace(scenario, i),
                "roaming_trace": _roaming_trace(scenario, i),
            }
            for i, (group, rows) in enumerate(zip(spec.devices, rosters(scenario)[0].groups, strict=True))
        ],
        "edges": [
            group.model_dump(include={"name", "count", "workers", "sharing", "max_batch"})
            for group in spec.edges
        ],
        "kinds": [_kind(scenario, episode, k) for k in range(len(spec.tasks))],
        "offered_load": _offered_load(episode, uplinks, seconds),
        "offered_load_with_splits": _lightest_load(episode, uplinks, seconds),
    }


def _best_uplinks(fleet: Fleet) -> Floats:
    """Each device's mean bits a second on its best link."""
    best, hz = fleet.links.max(axis=1, initial=0), fleet.devices["fading_hz"]
    fades = hz > 0
    best[fades] = hz[fades] * np.log2(1 + np.outer(best[fades], _GAINS)).mean(axis=1)
    return best


def _uplink_trace(scenario: Scenario, group: int) -> dict[str, Any] | None:
    spec = scenario.spec.devices[group].uplink_trace
    if spec is None:
        return None
    trace = scenario.uplinks[group]
    return {
        "path": spec.path,
        "rows": trace.rows,
        "span_seconds": trace.span_seconds,
        "longest_gap_seconds": trace.longest_gap_seconds,
        "period_seconds": trace.period_seconds,
        "mean_bits_per_second": trace.mean_bits_per_second,
        "outage_seconds": trace.outage_seconds,
        "averaged_rows": trace.averaged_rows,
        "left_out": asdict(trace.left_out),
    }


def _roaming_trace(scenario: Scenario, group: int) -> dict[str, Any] | None:
    roaming = scenario.spec.devices[group].roaming
    if roaming is None or roaming.trace is None:
        return None
    trace = scenario.moves[group]
    return {
        "path": roaming.trace.path,
        "moves": trace.moves,
        "last_move_seconds": float(trace.seconds.max()),
        "devices": len(trace.device_names),
        "access_points": len(trace.access_point_names),
        "left_out": asdict(trace.left_out),
    }


def _task_trace(scenario: Scenario, k: int) -> dict[str, Any] | None:
    spec, trace = scenario.spec.tasks[k].trace, scenario.traces[k]
    if spec is None or trace is None:
        return None
    return {
        "path": spec.path,
        "rows": len(trace.seconds),
        "span_seconds": float(np.ptp(trace.seconds)),
        "longest_gap_seconds": float(np.diff(trace.seconds).max(initial=0)),
        "devices": len(trace.device_names) or None,
    }


def _reading(trace: TaskTrace | None) -> dict[str, Any] | None:
    """What became of a trace's rows. Those left out are of the whole file, which kinds may share."""
    if trace is None:
        return None
    return {
        "run_seconds": None if trace.run_seconds is None else float(trace.run_seconds.sum()),
        "spread_rows": 0 if trace.is_tied is None else int(trace.is_tied.sum()),
        "spread_seconds": trace.spread_seconds,
        "left_out": asdict(trace.left_out),
    }


def _kind(scenario: Scenario, episode: Episode, k: int) -> dict[str, Any]:
    tasks, chosen = episode.tasks, episode.tasks["kind"] == k
    count, seconds = int(chosen.sum()), scenario.duration_seconds
    whole_seconds = np.floor(tasks["time"][chosen] * episode.tick_seconds + 1e-9)

    def mean(column: str) -> float | None:
        return float(tasks[column][chosen].mean()) if count else None

    return {
        "name": scenario.spec.tasks[k].name,
        "table": scenario.tables[k],
        "importance": scenario.spec.tasks[k].importance,
        "may_drop": scenario.spec.tasks[k].may_drop,
        "splits": len(scenario.spec.tasks[k].splits),
        "runs_on_devices": bool(episode.fleet.device_hz[k, tasks["device"][chosen]].any()),
        "tasks": count,
        "rate_per_second": count / seconds if seconds else None,
        "most_in_a_second": int(np.unique(whole_seconds, return_counts=True)[1].max(initial=0)),
        "mean_size_bits": mean("size_bits"),
        "mean_deadline_seconds": mean("deadline_seconds"),
        "trace": _task_trace(scenario, k),
        "reading": _reading(scenario.traces[k]),
    }


def _offered_load(episode: Episode, uplinks: Floats, seconds: float) -> dict[str, float | None]:
    """The share of its time that each resource would be busy, if it got every task that it can take."""
    fleet, tasks = episode.fleet, episode.tasks

    def totals(column: str) -> Floats:
        sums = np.zeros(fleet.device_hz.shape)  # [kind, device]
        np.add.at(sums, (tasks["kind"], tasks["device"]), tasks[column])
        return sums

    cycles, bits = totals("true_cycles"), totals("size_bits")
    offloadable = (fleet.edge_hz > 0) @ (fleet.links > 0).T
    batches = fleet.edges[["max_batch", "batch_increment"]].tolist()
    speedups = [size / batch_time(1.0, size, increment) for size, increment in batches]
    capacity = fleet.edge_hz @ (fleet.edges["workers"] * speedups)  # for each kind, in full batches
    air = _airtimes(episode, offloadable[tasks["kind"], tasks["device"]])
    cpus = _seconds(cycles, fleet.device_hz).sum(axis=0)[fleet.device_hz.any(axis=0)]
    links = _seconds((bits * offloadable).sum(axis=0), uplinks)[uplinks > 0]
    edges = _seconds((cycles * offloadable).sum(axis=1), capacity).sum()
    return {
        "cpus": float(cpus.mean()) / seconds if seconds and len(cpus) else None,
        "busiest_cpu": float(cpus.max()) / seconds if seconds and len(cpus) else None,
        "uplinks": float(links.mean()) / seconds if seconds and len(links) else None,
        "busiest_uplink": float(links.max()) / seconds if seconds and len(links) else None,
        "air": float(air.mean()) / seconds if seconds and len(air) else None,
        "busiest_air": float(air.max()) / seconds if seconds and len(air) else None,
        "edges": float(edges) / seconds if seconds and capacity.any() else None,
    }


def _airtimes(episode: Episode, is_sent: NDArray[np.bool_]) -> Floats:
    """For each access point whose air is shared, the seconds that uploads take where they arise."""
    fleet, points = episode.fleet, episode.fleet.access_points
    tasks = episode.tasks[is_sent & (fleet.devices["visit_count"] > 0)[episode.tasks["device"]]]
    owners = np.arange(len(fleet.devices)).repeat(fleet.devices["visit_count"])
    starts = owners + 1j * fleet.visits["starts"]  # complex numbers sort as pairs
    visits = fleet.visits[starts.searchsorted(tasks["device"] + 1j * tasks["time"], "right") - 1]
    seconds = np.bincount(visits["access_point"], tasks["size_bits"] / visits["bits_per_second"], len(points))
    return seconds[points["is_shared"]].astype(float)


def _lightest_load(episode: Episode, uplinks: Floats, seconds: float) -> dict[str, float | None] | None:
    """The same for what splits can relieve, with every task cut wherever that resource has least to do."""
    fleet = episode.fleet
    if not fleet.kinds["split_count"].any():
        return None
    tasks = episode.tasks.copy()
    for k, kind in enumerate(fleet.kinds):
        of_kind, can_compute = tasks["kind"] == k, fleet.device_hz[k, tasks["device"]] > 0
        for split in range(kind["split_count"]):
            cut = of_kind & (can_compute | (kind["device_shares"][split] == 0))
            cycles = kind["edge_shares"][split] * episode.tasks["true_cycles"][cut]
            tasks["size_bits"][cut] = np.minimum(tasks["size_bits"][cut], kind["split_bits"][split])
            tasks["true_cycles"][cut] = np.minimum(tasks["true_cycles"][cut], cycles)
    load = _offered_load(replace(episode, tasks=tasks), uplinks, seconds)
    return {key: load[key] for key in ("uplinks", "air", "edges")}


def _seconds(amounts: Floats, speeds: Floats) -> Floats:
    return np.divide(amounts, speeds, out=np.zeros(amounts.shape), where=speeds > 0)
