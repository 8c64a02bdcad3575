"""The time and memory that `edgepick evaluate` takes on long traces: its arguments are numbers of rows."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import duckdb

ROWS = (1_000_000, 10_000_000)
POLICIES = ("default", "booking", "bound")
SCENARIO = """
[[devices]]
count = 1000
cpu_ghz = 2.5
uplink_mbps = 14

[[edges]]
count = 5
cpu_ghz = 41.8

[[tasks]]
cycles_per_bit = 297

[tasks.trace]
path = "trace.csv"
time = { column = "time", unit = "ms" }
size = { column = "size", unit = "bytes" }
deadline = { column = "deadline", unit = "ms" }
device = { column = "device" }
"""


def write_trace(path: Path, rows: int) -> None:
    """About 140 tasks a second, a little out of order, with an idle day after every 100,000."""
    with duckdb.connect(config={"threads": 1}) as database:
        database.sql(
            f"""SELECT 1700000000000 + 7 * i + (hash(i, 1) % 50)::BIGINT + i // 100000 * 86400000 AS time,
                250000 + hash(i, 2) % 375000 AS size, 500 + hash(i, 3) % 1000 AS deadline,
                'phone-' || hash(i, 4) % 1000 AS device FROM range({rows}) AS numbers(i)"""
        ).write_csv(str(path))


def measure(folder: Path, rows: int) -> tuple[float, float, float]:
    """CPU seconds, seconds on the clock and peak resident megabytes of the whole command."""
    write_trace(folder / "trace.csv", rows)
    command = [sys.executable, "-m", "edgepick_cli", "evaluate", "site.toml", "--json"]
    command += [f"--policy={name}" for name in POLICIES]
    started = perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, _, usage = os.wait4(child.pid, 0)
    assert json.loads(output)["results"][0]["tasks"] == rows
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, perf_counter() - started, peak_bytes / 1e6


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.toml").write_text(SCENARIO)
        measure(folder, 1000)  # compiles, if need be
        print("| Rows | CPU, s | Clock, s | Peak memory, MB |\n| --- | --- | --- | --- |")
        for rows in (1000, *([int(text) for text in sys.argv[1:]] or ROWS)):
            cpu, clock, megabytes = measure(folder, rows)
            print(f"| {rows:,} | {cpu:.1f} | {clock:.1f} | {megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
