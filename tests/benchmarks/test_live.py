import re
import subprocess
import sys

from checkout import ROOT
from deployments import program


def test_the_live_overload_benchmark_fills_its_table():
    program("haproxy")
    options = ["--case=175-important", "--seeds=1", "--seconds=2", "--warm-up-seconds=0"]
    command = [sys.executable, "-m", "benchmarks.live.overload", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=ROOT)
    assert "Traceback" not in done.stderr, done.stderr
    rows = re.findall(
        r"^\| 175-important +\| (\w+) +\| (\d+) +(?:\| [\d.]+ +){4}\|", done.stdout, re.MULTILINE
    )
    tasks = {kind: int(count) for kind, count in rows}
    assert tasks["all"] == tasks["small"] + tasks["large"] > 50
    assert done.returncode == ("missed" in done.stdout)
