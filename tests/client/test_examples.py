import ast
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from servers import running_server

ROOT = Path(__file__).parents[2]


def test_the_manuals_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/using/sdk.md").read_text(), re.DOTALL)
    with running_server("default") as server:
        script = "\n".join(blocks).replace("127.0.0.1:50051", server.target)
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        assert server.metric("edgepick_edges", state="draining") == 2
    assert done.stdout.count("EMARF") == 4


def test_the_examples_import_only_public_names():
    public = {"edgepick_client", "edgepick_simulator", "edgepick_simulator.environments", "edgepick_training"}
    for path in (ROOT / "examples").glob("*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("edgepick"):
                assert node.module in public, path
                assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__), path


@pytest.mark.slow
def test_the_example_fleet_runs_and_calibrates(tmp_path):
    options = ["--policy=default", "--seconds=2", "--warm-up-seconds=0", f"--calibrate={tmp_path / 'log'}"]
    command = [sys.executable, ROOT / "examples/fleet/run.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert re.search(r"^default +\d{2,} +\d+ ms", done.stdout, re.MULTILINE)
    assert re.search(r"measured \d+ ms, predicted \d+ ms", done.stdout)
