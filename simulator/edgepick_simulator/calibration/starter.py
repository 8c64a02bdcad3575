"""Writes a commented scenario to start from. What a trace leaves unclear is marked TODO."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.calibration.toml_text import line, quoted
from edgepick_simulator.scenario.schema import MAX_DEVICES
from edgepick_simulator.traces.guesses import UNKNOWN, Guess, guess_columns
from edgepick_simulator.traces.spec import BITS_PER_UNIT, NANOSECONDS_PER_UNIT, TraceSpec
from edgepick_simulator.traces.tasks import read_tasks

USUAL_DEVICES = 20
MAX_LISTED = 8  # columns in one comment

_TEMPLATE = """\
# A site for edgepick. The numbers are examples: put in your own.
# Most may also be [low, high], for a uniform draw. Keys that start with # are optional.
# `edgepick check` shows what is read from this file, and `edgepick evaluate` plays it.

{duration}
# late_tasks = "stop"  # if your workers abandon a task at its deadline; "run" if absent
# query_round_trip_ms = 2  # how long a device waits for edgepick's answer

[[devices]]  # repeat the table for each group of alike devices
{count}
cpu_ghz = 2.5
uplink_mbps = 14  # or, in its place, a measured link: uplink_trace = {{ path = "lte.up" }}
# downlink_mbps = 100  # for results; unlimited if absent

[[edges]]
count = 2
cpu_ghz = 40  # of each worker
# workers = 4
# sharing = "fifo"  # as on most GPU servers, or "deadline" for the earliest first; "equal" if absent
# round_trip_ms = 10

[[tasks]]  # repeat the table for each kind of task
# name = "detection"
# may_drop = true  # a task may be given up, where a late result is of no use
# importance = 10  # multiplies a task's cost; 1 if absent
{tasks}
"""
# Each of these keys is left out where the trace has one of its columns.
_TASK_KEYS = {
    (
        "time",
    ): 'rate_per_second = 3  # from each device\n# arrivals = "periodic"  # or "bursts"; "poisson" if absent',
    ("size",): "size_mbit = [2, 5]  # to upload",
    (
        "cycles",
        "cycles_per_bit",
    ): "cycles_per_bit = 297  # or measured times: run_ms = { device = 38, edge = 4 }",
    ("deadline",): "deadline_seconds = 1.0",
    ("result",): "# result_mbit = 0.01  # what comes back from an edge",
}


@dataclass
class Starter:
    text: str
    todo: list[str]


@dataclass
class _TraceTable:
    lines: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # those that are in use

    def mark(self, doubt: str) -> None:
        self.todo.append(doubt)
        self.lines.append(f"# TODO {doubt}")

    def add(self, key: str, guess: Guess) -> None:
        column = {"column": guess.column} | ({"unit": guess.unit} if guess.unit else {})
        # No unit is made up. The time is needed, so its unknown unit stops any run until it is set.
        in_use = key == "time" or guess.unit != UNKNOWN
        if guess.rivals:
            self.mark(f"{key}: is {quoted(guess.column)} the column? These fit too: {_listed(guess.rivals)}")
        if guess.unit == UNKNOWN:
            units = ", ".join(BITS_PER_UNIT if key in ("size", "result") else NANOSECONDS_PER_UNIT)
            advice = "set its unit" if in_use else "to use it, remove the # and set its unit"
            self.mark(f"{key}: the file does not say what {quoted(guess.column)} counts: {advice} ({units})")
        self.lines.append(line(key, column) if in_use else f"# {line(key, column)}")
        if in_use:
            self.columns[key] = column


def draft_starter(trace: Path | None, folder: Path) -> Starter:
    """The scenario for a file in `folder`."""
    table, devices = _TraceTable(), 0
    duration = "duration_seconds = 10  # of arrivals"
    if trace is not None:
        table, devices = _describe(trace, folder)
        duration = "# duration_seconds = 60  # to play only the start of the trace"
    tasks = [text for keys, text in _TASK_KEYS.items() if not table.columns.keys() & keys]
    count = line("count", devices or USUAL_DEVICES, "as many as the trace names" if devices else "")
    text = _TEMPLATE.format(duration=duration, count=count, tasks="\n".join(tasks + table.lines))
    return Starter(text, table.todo)


def _describe(trace: Path, folder: Path) -> tuple[_TraceTable, int]:
    """The trace's table, and how many devices it names."""
    guesses, names = guess_columns(trace)
    path = os.path.relpath(trace.parent.resolve() / trace.name, folder.resolve())
    table = _TraceTable(
        ["", "[tasks.trace]  # a column here replaces its key under [[tasks]]", line("path", path)]
    )
    if time := guesses.pop("time", None):
        table.add("time", time)
    else:
        table.mark(f"time: name the column of arrival times, and for numbers its unit: {_listed(names)}")
        table.add("time", Guess(UNKNOWN, None, []))
    for key, guess in guesses.items():
        table.add(key, guess)
    devices = _try_reading(trace, table) if time else 0
    guessed = {guess.column for guess in (time, *guesses.values()) if guess}
    if others := [name for name in names if name not in guessed]:
        table.lines.append(f"# Other columns: {_listed(others)}")
    table.lines.append('# For other units, add a scale. Tokens of 4 bytes are: unit = "bytes", scale = 4')
    table.lines.append("# speedup = 2  # plays the arrivals twice as fast")
    return table, devices


def _try_reading(trace: Path, table: _TraceTable) -> int:
    """Marks whatever would stop a run, such as dates that can be read in two ways. Counts the devices."""
    time = table.columns["time"]
    stand_in = time | {"unit": "s"} if time.get("unit") == UNKNOWN else time
    spec = TraceSpec.model_validate(table.columns | {"path": str(trace), "time": stand_in})
    try:
        devices = len(read_tasks(spec, Path()).device_names)
    except UserError as error:
        table.mark("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error)))
        return 0
    if devices > MAX_DEVICES:
        table.mark(
            f"device: the column has {devices:,} names, and the limit is {MAX_DEVICES:,}: remove the key"
        )
    return min(devices, MAX_DEVICES)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(quoted, names[:MAX_LISTED])) + more
