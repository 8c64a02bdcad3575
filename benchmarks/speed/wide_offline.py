"""The CPU time of each offline tool, from 10 devices at one edge to 100,000 at 256, as a Markdown table."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import orjson

from benchmarks.harness.tables import at_most, table
from edgepick_cli.commands.calibrate import calibrate
from edgepick_cli.commands.check import check
from edgepick_cli.output.report import Recorder, write_comparison_report
from edgepick_simulator import evaluate, load_scenario
from edgepick_simulator.environments import SiteEnv
from edgepick_simulator.scoring.evaluation import result_of
from edgepick_simulator.scoring.runners import runner_named
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.studies.sweep import score_trial, sweep_jobs
from edgepick_simulator.workload.episode import draw_episode

SITE = """
duration_seconds = {seconds}
[[devices]]
count = {devices}
cpu_ghz = [1, 3]
uplink_mbps = [10, 60]
[[edges]]
count = {edges}
cpu_ghz = [10, 30]
round_trip_ms = [2, 20]
[[tasks]]
size_mbit = [0.5, 3]
cycles_per_bit = [200, 600]
deadline_seconds = [0.4, 1.2]
"""
TRACE = """
[tasks.trace]
path = "trace.csv"
time = { column = "time", unit = "s" }
size = { column = "size", unit = "bits" }
device = { column = "device" }
"""
TASKS_A_SECOND_FOR_AN_EDGE, MOST_FROM_A_DEVICE = 25, 4  # near what each can serve
MOST_PAIRS = 100_000  # of a task and an edge, where each takes Python's time: in a log, and in a step
TARGETS = {"`calibrate`": 200, "a Gymnasium step": 100}  # microseconds, at 256 edges


class Size(NamedTuple):
    devices: int
    edges: int
    tasks: int


SIZES = [
    Size(10, 1, 10_000),
    Size(10, 1, 100_000),
    Size(100_000, 1, 100_000),
    Size(1000, 16, 10_000),
    Size(1000, 256, 10_000),
    Size(100_000, 256, 100_000),
]


def microseconds(work: Callable[[], object], count: int) -> float:
    started = process_time()
    with redirect_stdout(StringIO()):
        work()
    return (process_time() - started) / count * 1e6


def write_log(folder: Path, size: Size, tasks: Any) -> None:
    """Decisions as the decision log has them, from devices whose speeds and links all differ."""
    rng = np.random.default_rng(0)
    hz, rates = rng.uniform(1e9, 3e9, size.devices).tolist(), rng.uniform(1e7, 6e7, size.devices).tolist()
    edge = {"cpu_hz": 2e10, "round_trip_seconds": 0.01, "workers": 1, "fifo": False, "load_history": [1] * 10}
    edge |= dict.fromkeys(("downlink_bits_per_second", "queued_seconds", "load_age_seconds"))
    same = {"version": 1, "type": "decision", "site_id": "", "policy_version": ""}
    idle = {"compute_wait_seconds": 0, "uplink_wait_seconds": 0, "cannot_run": False}
    with (folder / "decisions-1.jsonl").open("wb") as file:
        for i, (time, device, bits, cycles) in enumerate(
            tasks[["time", "device", "size_bits", "cycles"]].tolist()
        ):
            link = edge | {"uplink_bits_per_second": rates[device]}
            line = same | {
                "time": time,
                "device_id": f"d{device}",
                "task_id": str(i),
                "decision_id": str(i),
                "placement": "edge",
                "edge_id": "e0",
                "task": {
                    "kind": "",
                    "size_bits": bits,
                    "cycles": cycles,
                    "deadline_seconds": 1,
                    "result_bits": 0,
                },
                "device": idle | {"cpu_hz": hz[device]},
                "edges": [{"edge_id": f"e{e}"} | link for e in range(size.edges)],
                "options": [],
                "load_period_seconds": 0.1,
            }
            file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def measure(size: Size, folder: Path) -> Iterator[tuple[str, float]]:
    """Each tool's microseconds for a task."""
    rate = min(TASKS_A_SECOND_FOR_AN_EDGE * size.edges / size.devices, MOST_FROM_A_DEVICE)
    text = SITE.format(seconds=size.tasks / size.devices / rate, **size._asdict())
    site, traced = folder / "site.toml", folder / "traced.toml"
    site.write_text(f"{text}rate_per_second = {rate}\n")
    traced.write_text(text + TRACE)
    episode = draw_episode(load_scenario(site), 0, 0)
    tasks, few = len(episode.tasks), min(len(episode.tasks), MOST_PAIRS // size.edges)

    for name in ("booking", "default", "bound"):
        yield f"`evaluate`, `{name}`", microseconds(lambda n=name: evaluate(site, n, episodes=1), tasks)
    yield "`check`", microseconds(lambda: check(str(site)), tasks)

    def sweep() -> None:
        points = [{"tasks.work_bias": bias} for bias in (0.8, 1.25)]
        for job in sweep_jobs(str(site), {}, points, ["booking"], 1, 0):
            score_trial(job)

    yield "`sweep`, `booking`, a point", microseconds(sweep, 2 * tasks)

    outcome, score, recorder = runner_named("booking")(episode), Score("booking"), Recorder()
    score.add(outcome)

    def report() -> None:
        recorder("booking", 0, outcome)
        write_comparison_report(
            folder / "r.html", title="", results=[result_of(score)], details=recorder.details()
        )

    yield "`--report`", microseconds(report, tasks)

    rows = episode.tasks[["time", "size_bits", "device"]]
    np.savetxt(folder / "trace.csv", rows, "%.6f,%d,d%d", header="time,size,device", comments="")
    yield "reading a trace", microseconds(lambda: load_scenario(traced), tasks)

    write_log(folder, size, episode.tasks[:few])
    yield "`calibrate`", microseconds(lambda: calibrate(folder, out=folder / "drafted.toml"), few)

    env, steps = SiteEnv(site), min(few, 5000)
    env.reset(seed=0)
    yield (
        "a Gymnasium step",
        microseconds(lambda: [env.step(i % (size.edges + 1)) for i in range(steps)], steps),
    )


def figures() -> str:
    with TemporaryDirectory() as folder:
        list(measure(Size(10, 1, 10_000), Path(folder)))  # loads the compiled code
        columns = [dict(measure(size, Path(folder))) for size in SIZES]
    header = ["CPU µs for a task", *(f"{devices:,} × {edges} × {tasks:,}" for devices, edges, tasks in SIZES)]
    widest = [column for column, size in zip(columns, SIZES, strict=True) if size.edges == 256]
    verdicts = {name: at_most(max(each[name] for each in widest), most) for name, most in TARGETS.items()}
    rows = (
        [name, *(f"{each[name]:,.1f}" for each in columns), verdicts.get(name, "")] for name in columns[0]
    )
    return f"The columns are devices × edges × tasks.\n\n{table([*header, 'Target, 256 edges'], rows)}"


if __name__ == "__main__":
    print(figures())
