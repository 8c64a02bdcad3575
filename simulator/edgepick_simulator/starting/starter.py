"""Writes a commented scenario to start from. What a trace leaves unclear is marked TODO."""

import os
from dataclasses import dataclass
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.calibration.toml_text import line
from edgepick_simulator.scenario.schema import MAX_DEVICES
from edgepick_simulator.starting.proposal import UNKNOWN, WORK_KEYS, Proposal, listed
from edgepick_simulator.starting.recognising import propose
from edgepick_simulator.traces.tasks import TaskTrace

USUAL_DEVICES = 20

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
_EXAMPLE_TASKS = """\
rate_per_second = 3  # from each device
# arrivals = "periodic"  # or "bursts"; "poisson" if absent
size_mbit = [2, 5]  # to upload
cycles_per_bit = 297  # or measured times: run_ms = { device = 38, edge = 4 }
deadline_seconds = 1.0
# result_mbit = 0.01  # what comes back from an edge"""


@dataclass
class Starter:
    text: str
    source: str | None  # what the trace was taken for
    placeholders: list[str]  # the keys of a task that the trace says nothing of
    todo: list[str]


def draft_starter(trace: Path | None, folder: Path) -> Starter:
    """The scenario for a file in `folder`."""
    if trace is None:
        duration, count = "duration_seconds = 10  # of arrivals", line("count", USUAL_DEVICES)
        return Starter(_TEMPLATE.format(duration=duration, count=count, tasks=_EXAMPLE_TASKS), None, [], [])
    proposal = propose(trace)
    found = _try_reading(proposal)
    devices = min(len(found.device_names), MAX_DEVICES) if found else 0
    placeholders = _placeholders(proposal)
    tasks = [
        *(line(key, value, "a placeholder: the trace does not say") for key, value in placeholders.items()),
        *(
            line(f"{key}_mbit", mbit, "the trace's total, over its requests")
            for key, mbit in proposal.mean_mbit.items()
        ),
        "",
        f"[tasks.trace]  # read as {proposal.source}. A column here replaces its key under [[tasks]]",
        line("path", os.path.relpath(trace.parent.resolve() / trace.name, folder.resolve())),
        *proposal.lines,
    ]
    if others := [name for name in proposal.sample if name and name not in proposal.named]:
        tasks.append(f"# Other columns: {listed(others)}")
    tasks.append('# For other units, add a scale. Tokens of 4 bytes are: unit = "bytes", scale = 4')
    tasks.append("# speedup = 2  # plays the arrivals twice as fast")
    text = _TEMPLATE.format(
        duration="# duration_seconds = 60  # to play only the start of the trace",
        count=line("count", devices or USUAL_DEVICES, "as many as the trace names" if devices else ""),
        tasks="\n".join(tasks),
    )
    return Starter(
        text, proposal.source + (_counts(found) if found else ""), list(placeholders), proposal.todo
    )


def _placeholders(proposal: Proposal) -> dict[str, object]:
    known = proposal.keys.keys() | proposal.mean_mbit.keys()
    keys: dict[str, object] = {} if "size" in known else {"size_mbit": [2, 5]}
    if not known & set(WORK_KEYS):
        # A request may have no body, and its work is still not nothing.
        keys |= {"run_ms": {"device": 38, "edge": 4}} if proposal.is_of_requests else {"cycles_per_bit": 297}
    return keys | ({} if "deadline" in known else {"deadline_seconds": 1.0})


def _try_reading(proposal: Proposal) -> TaskTrace | None:
    """Marks whatever would stop a run, such as dates that can be read in two ways."""
    time = proposal.keys["time"]
    if time["column"] == UNKNOWN:
        return None
    try:
        found = proposal.read(time=time | {"unit": "s"} if time.get("unit") == UNKNOWN else time)
    except UserError as error:
        proposal.mark("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error)))
        return None
    if (devices := len(found.device_names)) > MAX_DEVICES:
        proposal.mark(
            f"device: the column has {devices:,} names, and the limit is {MAX_DEVICES:,}: remove the key"
        )
    return found


def _counts(found: TaskTrace) -> str:
    skipped = found.left_out.unreadable + found.left_out.empty
    return f", skipping {skipped:,} of its lines" if skipped else ""
