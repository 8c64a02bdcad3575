"""Devices and edges that still have the released SDK work with today's server.

The zip holds the release's `client/edgepick_client` and `proto/edgepick`, unchanged.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from scripted_service import eventually
from servers import make_edge, make_request, running_server

SDK = Path(__file__).with_name("0.1.0") / "sdk" / "edgepick_client.zip"
PRELUDE = """
import json, sys, threading
from edgepick_client import Device, Reporter, Task, Timed

target = sys.argv[1]
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("edgepick")]
print(json.dumps(files), flush=True)
"""
# A device's first query is a single call, and those that follow closely go on a stream.
DEVICE = """
heavy = Task("heavy", 1e4, 60, local_seconds=30, edge_seconds=0.01, budget_seconds=30)
light = Task("light", 1e9, 60, local_seconds=0.001, edge_seconds=30, budget_seconds=30)
with Device(target, "robot", ["gpu"], site_id="yard") as device:
    results = [
        device.run(task, local=lambda: "here", remote=lambda edge_id: Timed(edge_id, 0.01))
        for task in (heavy, heavy, light)
    ]
print(json.dumps([[result.value, result.decision.fallback] for result in results]))
print(device.lost_outcomes)
"""
BUSY_EDGE = """
with Reporter(target, "busy", workers=1, site_id="hall", period_seconds=0.5) as reporter:
    handle = reporter.wrap(threading.Event().wait)
    for _ in range(3):
        threading.Thread(target=handle, daemon=True).start()
    sys.stdin.read()
"""


@contextmanager
def released_sdk(script, server):
    """Runs the script in a process of its own, and gives what it prints."""
    command, pipe = [sys.executable, "-c", PRELUDE + script, server.target], subprocess.PIPE
    environment = os.environ | {"PYTHONPATH": str(SDK)}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:
        imported = [Path(file) for file in json.loads(process.stdout.readline())]
        assert SDK / "edgepick/v1/offloading_pb2.py" in imported
        assert all(file.is_relative_to(SDK) for file in imported)
        yield process.stdout
    assert process.returncode == 0


def test_a_released_device_gets_the_services_decisions_and_its_outcomes_are_counted():
    with running_server("default") as server:
        with released_sdk(DEVICE, server) as printed:
            results, lost_outcomes = map(json.loads, printed)
        assert results == [["gpu", None], ["gpu", None], ["here", None]]  # and no fallback
        assert lost_outcomes == 0
        assert server.metric("edgepick_task_delay_seconds_count", placement="edge") == 2
        assert server.metric("edgepick_task_delay_seconds_count", placement="local") == 1
        assert server.metric("edgepick_refused_outcomes_total") == 0


def test_a_released_reporters_load_lands_and_closing_it_drains_the_edge():
    def expected_delay():
        query = make_request(site_id="hall", edges=[make_edge("busy")])
        return server.stub.Decide(query, timeout=30).expected_delay_seconds

    with running_server("greedy") as server:
        with released_sdk(BUSY_EDGE, server):
            # The upload, the three tasks ahead and the query's own each take 0.1 s.
            eventually(lambda: expected_delay() == pytest.approx(0.5))
        assert server.metric("edgepick_edges", state="draining") == 1
