"""The `check` command."""

from collections.abc import Iterator
from itertools import groupby
from json import dumps
from operator import itemgetter
from typing import Any

from edgepick_cli.commands.options import Changes

_REASONS = {
    "filtered": "filtered by where",
    "empty": "skipped as empty",
    "unreadable": "skipped as unreadable",
}


def check(scenario: str, /, *, changes: Changes = None, json: bool = False) -> None:
    """Show what is read from a scenario and its traces, and the load that its tasks offer.

    Parameters
    ----------
    scenario
        A TOML file, or a built-in name such as standard.
    changes
        KEY=VALUE, to change a key of the scenario, such as devices.count=80. Repeat it for several.
    json
        Print one JSON object in place of the text.
    """
    from edgepick_cli.commands.inputs import open_scenario
    from edgepick_simulator.workload.overview import overview

    found = overview(open_scenario(scenario, changes))
    print(dumps(found, indent=2) if json else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    time = f"slots of {found['slot_seconds']:g} s" if found["slot_seconds"] else "continuous time"
    tasks, seconds = _count(found["tasks"], "task"), _figure(found["duration_seconds"])
    yield f"{found['scenario']}: {tasks} over {seconds} s, in {time}"
    late = "run to their end" if found["late_tasks"] == "run" else "stop at their deadline"
    asking = found["query_round_trip_seconds"]
    yield f"Late tasks {late}. A query's round trip takes {f'{asking * 1e3:g} ms' if asking else 'no time'}."
    yield ""
    for i, group in enumerate(found["devices"]):
        uplink = f"uplinks of {_figure(group['mean_uplink_bits_per_second'] / 1e6)} Mbit/s on average"
        yield f"devices[{i}] {group['name']!r}: {_count(group['count'], 'device')}, {uplink}"
        if trace := group["uplink_trace"]:
            yield f"  {_extent(trace)}, {_figure(trace['outage_seconds'])} s of outage"
            if trace["averaged_rows"]:
                yield f"  {_count(trace['averaged_rows'], 'row')} with shared times were averaged"
            yield from _left_out(trace["left_out"])
        if trace := group["roaming_trace"]:
            who = (
                f"{_count(trace['devices'], 'device')} among {_count(trace['access_points'], 'access point')}"
            )
            last = f", the last at {_figure(trace['last_move_seconds'])} s" if trace["moves"] else ""
            yield f"  {trace['path']}: {_count(trace['moves'], 'move')} of {who}{last}"
            yield from _left_out(trace["left_out"])
    for i, group in enumerate(found["edges"]):
        workers = f"{_count(group['workers'], 'worker')} each, sharing {group['sharing']!r}"
        workers += f", batches of up to {group['max_batch']:,}" if group["max_batch"] > 1 else ""
        yield f"edges[{i}] {group['name']!r}: {_count(group['count'], 'edge')}, {workers}"
    for table, group in groupby(found["kinds"], key=itemgetter("table")):
        for kind in (kinds := list(group)):
            yield from _kind_lines(table, kind)
        if reading := kinds[0]["reading"]:
            yield from _left_out(reading["left_out"])
    yield ""
    yield "Offered load, if each got every task that it can take. Over 100%, it cannot keep up alone."
    load = {key: "n/a" if share is None else f"{share:.1%}" for key, share in found["offered_load"].items()}
    yield f"  CPUs    {load['cpus']:>8}   busiest {load['busiest_cpu']}"
    yield f"  uplinks {load['uplinks']:>8}   busiest {load['busiest_uplink']}"
    if found["offered_load"]["air"] is not None:
        yield f"  air     {load['air']:>8}   busiest {load['busiest_air']}"
    batches = any(group["max_batch"] > 1 for group in found["edges"])
    yield f"  edges   {load['edges']:>8}{'   in full batches' if batches else ''}"
    if lightest := found["offered_load_with_splits"]:
        shares = (f"{key} {share:.1%}" for key, share in lightest.items() if share is not None)
        yield f"Each at the split that spares it most: {', '.join(shares) or 'n/a'}."


def _kind_lines(number: int, kind: dict[str, Any]) -> Iterator[str]:
    name = f" {kind['name']!r}" if kind["name"] else ""
    rate = f", {_figure(kind['rate_per_second'])} a second" if kind["rate_per_second"] else ""
    peak = f"at most {kind['most_in_a_second']:,} in one second"
    yield f"tasks[{number}]{name}: {_count(kind['tasks'], 'task')}{rate}, {peak}"
    if kind["tasks"]:
        size, deadline = _figure(kind["mean_size_bits"] / 1e6), _figure(kind["mean_deadline_seconds"])
        yield f"  mean size {size} Mbit, mean deadline {deadline} s"
    yield f"  importance {kind['importance']:g}, {'may be' if kind['may_drop'] else 'never'} given up"
    if kind["splits"]:
        is_idle = kind["tasks"] and not kind["runs_on_devices"]
        but = ", but its devices can run no part of it: see run_ms and runs_on" if is_idle else ""
        yield f"  {_count(kind['splits'], 'split')}{but}"
    if trace := kind["trace"]:
        devices = _count(trace["devices"], "device") if trace["devices"] else "no device column"
        yield f"  {_extent(trace)}, {devices}"
    if reading := kind["reading"]:
        if reading["run_seconds"] is not None:
            yield f"  {_figure(reading['run_seconds'])} s of measured work"
        if reading["spread_rows"]:
            rows, seconds = _count(reading["spread_rows"], "row"), _figure(reading["spread_seconds"])
            yield f"  {rows} share stamps, and are spread over {seconds} s (spread = false turns this off)"


def _left_out(rows: dict[str, int]) -> Iterator[str]:
    counts = [f"{_count(count, 'row')} {_REASONS[key]}" for key, count in rows.items() if count]
    if counts:
        yield f"  left out of the file: {', '.join(counts)}"


def _extent(trace: dict[str, Any]) -> str:
    span, gap = _figure(trace["span_seconds"]), _figure(trace["longest_gap_seconds"])
    return f"{trace['path']}: {_count(trace['rows'], 'row')} over {span} s, longest gap {gap} s"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
