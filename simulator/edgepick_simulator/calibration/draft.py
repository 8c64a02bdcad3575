"""Turns a site's traffic into the text of a scenario, and a trace for each kind of task."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from textwrap import wrap

import numpy as np

from edgepick_simulator.calibration.airtime import find_whereabouts
from edgepick_simulator.calibration.groups import group_devices
from edgepick_simulator.calibration.network import asking_seconds, fit_network
from edgepick_simulator.calibration.surcharges import fit_surcharges
from edgepick_simulator.calibration.toml_text import line, quoted
from edgepick_simulator.calibration.traffic import Array, Traffic
from edgepick_simulator.calibration.work import fit_work, one_speed_each
from edgepick_simulator.traces.quantities import LARGEST_VALUE

_IDS_SHOWN = 8
_LEAD_SECONDS = 1.0
_WORTH_STATING = 1.1  # the least factor by which stated work is off that gets a key
_OUR_NAMES = re.compile(r"devices-\d+|renamed-[a-z]+-\d+")
_MOST = 1e12  # of a scenario's rates of exchange, penalties and sizes of splits


class Draft:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic, self.kinds = traffic, len(traffic.kinds)
        self._network = fit_network(traffic)
        self._asking_seconds = asking_seconds(traffic, self._network)
        self._work = fit_work(traffic, self._network, self._asking_seconds)
        self._speeds = one_speed_each(self._work.seconds)
        self._surcharges, self._whereabouts = fit_surcharges(traffic), find_whereabouts(traffic)
        self._groups = group_devices(traffic, self._network, self._work, self._surcharges, self._whereabouts)
        self._group_names = [f"devices-{number}" for number in range(len(self._groups))]
        self._edge_names = _names(traffic.edges, "edge")
        self._point_names = _names(traffic.access_points, "ap")
        self._seconds = traffic.tasks["time"] - traffic.tasks["time"].min()
        # A trace's labels take the devices in natural order, so the log's own ids would land in wrong groups.
        self._labels = np.empty(len(traffic.devices), object)
        for name, members in zip(self._group_names, self._groups, strict=True):
            self._labels[members] = [f"{name}-{number}" for number in range(len(members))]

    def summary(self) -> list[str]:
        """What the log shows, to hold a simulation against."""
        traffic, delays = self._traffic, self._traffic.tasks["delay_seconds"]
        ended, in_time = np.isfinite(delays).sum(), traffic.in_time
        policies = ", ".join(quoted(version) for version, _ in traffic.policies.most_common(_IDS_SHOWN))
        shadowed = traffic.tasks["shadow"].sum()
        lines = [
            f"Site {quoted(traffic.site_id)}: {len(delays):,} tasks in {self._seconds.max():,.1f} s. "
            f"Kinds: {len(traffic.kinds)}. Devices: {len(traffic.devices):,}. Edges: {len(traffic.edges)}. "
            f"Policy: {policies or 'none'}.",
            *([f"{shadowed:,} tasks were watched in shadow."] if shadowed else []),
            *traffic.caveats,
        ]
        given_up = traffic.tasks["given_up"]
        if given_up.any():
            lines.append(f"{given_up.sum():,} tasks were given up or skipped, and count as missed.")
        if not ended:
            return [*lines, "The log has no outcomes, so every time is as the queries stated it."]
        lines.append(f"{ended:,} tasks have an outcome, and {self._work.measured:,} a real running time.")
        missed = f"{1 - in_time.sum() / traffic.known.sum():.2%} failed or missed their deadline."
        mean = (
            f" The mean delay of the rest was {delays[in_time].mean() * 1e3:.2f} ms." if in_time.any() else ""
        )
        return [*lines, missed + mean]

    def scenario(self, traces: list[Path]) -> Iterator[str]:
        traffic = self._traffic
        yield from (f"# {sentence}" for sentence in self.summary())
        yield from _comment(
            "Times are as measured wherever tasks ran, and elsewhere as stated, with the same correction."
            + (" Speeds are relative: the median machine has 1 GHz." if self._speeds else "")
        )
        yield ""
        yield line("load_period_seconds", _bounded(traffic.load_period_seconds, 1e-3, 1e10))
        yield line("query_round_trip_ms", _bounded(self._asking_seconds * 1e3, 0, 1e7))
        if not any(edge.load_history for edge in traffic.latest.values()):
            yield line("load_samples", 0, "no edge's load was known")
        elif all(edge.load_age_seconds is None for edge in traffic.latest.values()):
            yield line("load_age_known", False)
        if joule := self._surcharges.seconds_per_joule:
            yield line(
                "seconds_per_joule", _bounded(joule, 0, _MOST), "watts are relative: the median device has 1"
            )
        if money := self._surcharges.seconds_per_money:
            yield line("seconds_per_money", _bounded(money, 0, _MOST))
        used = {name for members in self._groups for name in self._access_points_of(members)}
        for name in filter(used.__contains__, self._point_names):
            yield from ("\n[[access_points]]", line("name", name))
        ids = list(traffic.devices)
        for name, members in zip(self._group_names, self._groups, strict=True):
            more = f", and {len(members) - _IDS_SHOWN:,} more" if len(members) > _IDS_SHOWN else ""
            yield f"\n# {', '.join(quoted(ids[device]) for device in members[:_IDS_SHOWN])}{more}"
            yield from self._device_table(name, members)
        for edge in traffic.edges.values():
            yield from self._edge_table(edge)
        for name, kind in traffic.kinds.items():
            yield from self._task_table(name, kind)
            yield from self._trace_table(traces[kind])

    def _device_table(self, name: str, members: Array) -> Iterator[str]:
        network, edges = self._network, len(self._edge_names)
        yield "[[devices]]"
        yield line("name", name)
        yield line("count", len(members))
        if self._speeds:
            yield line("cpu_ghz", _bounded(self._speeds[1][edges + members].mean() / 1e9))
        reached = [
            name for edge, name in enumerate(self._edge_names) if (members[0], edge) in self._traffic.links
        ]
        yield line(
            "uplink_mbps", _bounded(network.uplink_bits_per_second[members].mean() / 1e6) if reached else 0
        )
        if np.isfinite(downlink := network.downlink_bits_per_second[members].mean()):
            yield line("downlink_mbps", _bounded(downlink / 1e6))
        if 0 < len(reached) < edges:
            yield line("edges", reached)
        for key in ("compute_watts", "upload_watts"):
            if watts := getattr(self._surcharges, key)[members].mean():
                yield line(key, _bounded(watts))
        if points := self._access_points_of(members):
            yield line("access_points", points)
            if moves := self._whereabouts.moves[members].sum():
                yield "\n[devices.roaming]"
                yield line(
                    "stay_seconds", _bounded(self._whereabouts.seconds[members].sum() / moves, 1e-3, 1e10)
                )

    def _access_points_of(self, members: Array) -> list[str]:
        if np.isnan(self._network.uplink_bits_per_second[members[0]]):  # they reach no edge
            return []
        return list(compress(self._point_names, self._whereabouts.used[members].sum(axis=0)))

    def _edge_table(self, edge: int) -> Iterator[str]:
        stated, name = self._traffic.latest[edge], self._edge_names[edge]
        yield "\n[[edges]]"
        yield line("name", name, "" if name == stated.edge_id else quoted(stated.edge_id))
        if self._speeds:
            yield line("cpu_ghz", _bounded(self._speeds[1][edge] / 1e9))
        yield line("workers", int(_bounded(stated.workers, 1, 1e6)))
        queues = stated.fifo or stated.max_batch > 1
        yield line("sharing", "deadline" if stated.sharing == "deadline" else "fifo" if queues else "equal")
        if stated.max_batch > 1:
            yield line("max_batch", int(_bounded(stated.max_batch, 1, 1e6)))
            yield line("batch_increment", stated.batch_increment)
        if stated.price_per_hour:
            yield line("price_per_hour", _bounded(stated.price_per_hour))
        yield line("reports_queued_seconds", stated.queued_seconds is not None)
        yield line("round_trip_ms", _bounded(self._network.round_trip_seconds[edge] * 1e3, 0))

    def _task_table(self, name: str, kind: int) -> Iterator[str]:
        tasks, work, edges = self._traffic.tasks, self._work, len(self._edge_names)
        rows = tasks["kind"] == kind
        senders = set(tasks["device"][rows].tolist())
        groups = {
            n: members
            for n, members in zip(self._group_names, self._groups, strict=True)
            if members[0] in senders
        }
        seconds = {group: work.seconds[kind, edges + members].mean() for group, members in groups.items()}
        seconds |= zip(self._edge_names, work.seconds[kind, :edges], strict=True)
        run_ms = {group: _bounded(time * 1e3) for group, time in seconds.items() if not np.isnan(time)}
        yield "\n[[tasks]]"
        if name.strip():
            yield line("name", name[:100])
        if len(groups) < len(self._groups):
            yield line("devices", list(groups))
        yield from _worth(tasks["importance"][rows], tasks["may_drop"][rows])
        if not self._speeds:
            yield line("run_ms", run_ms)
            reach = min(work.scale[rows].std() * np.sqrt(3), 0.99)  # a uniform draw with the same variance
            yield line("run_scale", [1 - reach, 1 + reach], "how much running times vary")
        elif len(run_ms) < len(seconds):
            yield line("runs_on", list(run_ms))
        if not 1 / _WORTH_STATING < work.bias[kind] < _WORTH_STATING:
            yield line("work_bias", _bounded(work.bias[kind], 1e-3, 1e3), "stated time over measured time")
        if work.noise[kind] > _WORTH_STATING:
            yield line(
                "work_noise", _bounded(work.noise[kind], 1, 1e3), "how far one task's stated time is off"
            )
        if penalty := self._surcharges.local_penalty_seconds[kind]:
            yield line("local_penalty_seconds", _bounded(penalty, 0, _MOST))
        yield from _split_tables(self._traffic.splits.get(kind, {}))

    def _trace_table(self, path: Path) -> Iterator[str]:
        yield "\n[tasks.trace]"
        yield line("path", path.name)
        yield line("time", {"column": "seconds", "unit": "s"})
        yield line("device", {"column": "device"})
        yield line("size", {"column": "size_bits", "unit": "bits"})
        yield line("result", {"column": "result_bits", "unit": "bits"})
        yield line("deadline", {"column": "deadline_seconds", "unit": "s"})
        if self._speeds:
            yield line("cycles", {"column": "cycles"})
        yield line("spread", False, "the times are exact")
        yield line("from_seconds", _LEAD_SECONDS, "the row at 0 is no task: it keeps the kinds on one clock")

    def trace(self, kind: int) -> Iterator[str]:
        tasks = self._traffic.tasks
        rows = np.flatnonzero(tasks["kind"] == kind)
        rows = np.concatenate([rows[:1], rows])  # the first stands in for the row at 0
        seconds = self._seconds[rows] + _LEAD_SECONDS
        seconds[0] = 0
        columns = {
            "size_bits": tasks["size_bits"][rows],
            "result_bits": tasks["result_bits"][rows],
            "deadline_seconds": tasks["deadline_seconds"][rows].clip(1e-9, 1e10),
        }
        if self._speeds:
            columns["cycles"] = (self._work.scale[rows] * self._speeds[0][kind]).clip(max=LARGEST_VALUE)
        yield f"seconds,device,{','.join(columns)}\n"
        row_format = "%.6f,%s" + ",%.9g" * len(columns) + "\n"
        labels = self._labels[tasks["device"][rows]]
        yield from (row_format % row for row in zip(seconds, labels, *columns.values(), strict=True))


def _worth(importance: Array, may_drop: Array) -> Iterator[str]:
    """A scenario has one of each for a kind, where its queries may have differed."""
    if (importance != 1).any():
        comment = "the mean, as tasks differed" if np.ptp(importance) else ""
        yield line("importance", _bounded(importance.mean(), 1e-6, 1e6), comment)
    if may_drop.any():
        comment = "" if may_drop.all() else f"{may_drop.mean():.0%} of tasks had it"
        yield line("may_drop", bool(may_drop.mean() >= 0.5), comment)


def _split_tables(splits: dict[str, list[float]]) -> Iterator[str]:
    """Each is the mean of those that were offered under its name."""
    for name, (count, device_share, edge_share, bits) in zip(
        _names(splits, "split"), splits.values(), strict=True
    ):
        yield "\n[[tasks.splits]]"
        yield line("name", name)
        yield line("device_share", _bounded(device_share / count, 0, 1))
        yield line("edge_share", _bounded(edge_share / count, 0, 1))
        yield line("size_mbit", _bounded(bits / count / 1e6, 0, _MOST))


def _names(ids: Iterable[str], what: str) -> list[str]:
    def is_usable(name: str) -> bool:
        return 0 < len(name) <= 100 and name == name.strip() and not _OUR_NAMES.fullmatch(name)

    return [name if is_usable(name) else f"renamed-{what}-{number}" for number, name in enumerate(ids)]


def _bounded(value: float, low: float = 1e-12, high: float = 1e18) -> float:
    """Queries may hold more extreme numbers than scenarios."""
    return float(min(max(value, low), high))


def _comment(text: str) -> list[str]:
    return wrap(text, 110, initial_indent="# ", subsequent_indent="# ")
