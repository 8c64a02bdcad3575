"""Follows each page of the manual from top to bottom, in a copy of the checkout.

A command is run as it is written, but for its ports and what SHORTENED adds.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from certificates import Certificates
from checkout import ROOT, copy_checkout
from deployments import free_ports, get, program, wait_until
from edgepick_cli.main import app
from pages import PAGES, blocks, commands

TRACE = ROOT.parent / "shared/traces/azure-llm-code.csv"
# These are not run here, though the options of `edgepick` and the targets of `make` are still checked.
NOT_RUN = {
    r"make ": "CI runs demo and test itself, and the others are slow",
    r"(git clone|pip install) ": "tests/install installs in each way",
    r"docker ": "needs an engine: tests/image runs the image, and tests/deploy checks the Compose file",
    r"sudo ": "changes the machine: tests/deploy checks the systemd units, and runs their environment files",
    r"(kubectl|helm (install|upgrade)) ": "needs a cluster",
    r"(edgepick .*--scheduler|dask )": "needs a Dask cluster: tests/simulator starts one",
    r"edgepick .*--target[ =](?!127\.0\.0\.1:50051)": "names a server that is not here",
    r"edgepick reproduce ": "takes many minutes: tests/training runs a small one",
    r"\S*python -m benchmarks": "a measurement, and no example",
    r"python examples/research/sb3_dqn.py": "takes a minute: tests/research runs it for fewer steps",
}
if not TRACE.exists():
    NOT_RUN[r"edgepick .*azure-llm-code"] = "the trace has its own licence, and is not here"
SHORTENED = {"edgepick train": "--rounds 2", "edgepick replay": "--episodes 1"}
SETS_UP_THE_SHELL = r"(cd|umask|export|\.) [^&]*$|\w+=\S*$"
KEEPS_RUNNING = "edgepick-edge", "edgepick-proxy", "python deploy/demo_model.py"
PROGRAMS = {"edgepick", "python", ".venv/bin/python", "cd", "echo", "openssl", "grpcurl", "npm", "node"}


def shortened(command):
    for start, option in SHORTENED.items():
        if command.startswith(start):
            return re.sub(rf" {option.split()[0]}[ =]\S+", "", command) + f" {option}"
    return command


class Reader:
    """Someone at a shell in a clone, with `.venv` active, who has the files that the manual calls theirs."""

    def __init__(self, folder):
        self.folder = copy_checkout(folder)
        self.grpc, self.metrics, self.edge, self.proxy = (f"127.0.0.1:{port}" for port in free_ports(4))
        self.variables = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "EDGEPICK_LISTEN": self.grpc,
            "EDGEPICK_METRICS_LISTEN": self.metrics,
            "EDGEPICK_EDGE_LISTEN": "127.0.0.1:0",
            "EDGEPICK_EDGE_TARGET": self.grpc,
            "EDGEPICK_PROXY_LISTEN": self.proxy,
            "EDGEPICK_PROXY_TARGET": self.grpc,
            "no_proxy": "127.0.0.1",
        }
        self.running = ExitStack()  # the server, and whatever else runs until it is stopped
        self._copies = {}  # for each program that runs in the background, what stops it
        (folder / ".venv").symlink_to(sys.prefix)
        (folder / "examples/traces" / TRACE.name).symlink_to(TRACE)
        shutil.copy(folder / "examples/site.toml", folder / "my-site.toml")
        rows = (
            f"2026-01-01T00:00:{row / 10:04.1f},{1000 + 37 * row},client-{row % 5}\n" for row in range(300)
        )
        (folder / "requests.csv").write_text("Received,size_bytes,Client\n" + "".join(rows))
        (folder / "metrics").write_text('tasks_running{model="detect"} 2\ntasks_waiting{model="detect"} 1\n')
        Certificates(folder)

    def follow(self, block):
        setup = ""
        for command in commands(block):
            command = command.removesuffix("&").strip()
            if re.match(SETS_UP_THE_SHELL, command):
                setup += f"{command}; "
            elif any(re.match(pattern, command) for pattern in NOT_RUN):
                self._check_spelling(command)
            elif command.startswith("edgepick serve"):
                self.serve(setup + "exec " + command)
            elif command.startswith("edgepick report-load"):
                self._report_load(setup + "exec " + command)
            elif command.startswith(KEEPS_RUNNING):
                self._keep_running(setup, command)
            elif re.match(r"curl .*:8470/", command):
                self.call_proxy(setup + command)
            else:
                name = command.split()[0]
                assert name in PROGRAMS, f"add {name} to PROGRAMS, or say in NOT_RUN why not"
                if name in ("grpcurl", "npm", "node"):
                    program(name)
                self.run(setup + shortened(command))

    def run(self, command):
        done = subprocess.run(**self._shell(command), capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    def serve(self, command="exec edgepick serve"):
        self.running.close()
        server = self.running.enter_context(self._in_background(command))
        health = self._shell("edgepick-health 2>/dev/null")
        wait_until(
            lambda: server.poll() is not None or subprocess.run(**health).returncode == 0, "the server"
        )
        assert server.poll() is None, command
        if "--decision-log" in command:
            self.run("python tests/manual/traffic.py 127.0.0.1:50051")

    def call_proxy(self, command):
        """Gives the answer. A reader takes a moment between commands, in which the programs start."""
        program("curl")
        curl = self._shell(f"{command} --fail --silent --output /dev/null")
        wait_until(lambda: subprocess.run(**curl).returncode == 0, f"this succeeds: {command}", seconds=30)
        return self.run(command)

    def _keep_running(self, setup, command):
        """In place of any earlier copy of that program."""
        copy = self._copies.setdefault(command.split()[0], ExitStack())
        copy.close()
        self.running.push(copy).enter_context(self._in_background(f"{setup}exec {command}"))

    def _report_load(self, command):
        handler = partial(SimpleHTTPRequestHandler, directory=self.folder)
        with ThreadingHTTPServer(("127.0.0.1", int(self.edge.split(":")[1])), handler) as edge:
            Thread(target=edge.serve_forever, daemon=True).start()
            with self._in_background(f"{command} --target {self.grpc}"):
                reporting = 'edgepick_edges{state="reporting"} 1'
                wait_until(lambda: reporting in get(f"http://{self.metrics}/metrics"), "a load report")
            edge.shutdown()

    def _check_spelling(self, command):
        name, *arguments = shlex.split(command)
        if name == "edgepick":
            app.parse_args(arguments, exit_on_error=False)
        elif name == "make":
            self.run(f"{command} --dry-run")

    @contextmanager
    def _in_background(self, command):
        with subprocess.Popen(**self._shell(command)) as process:
            try:
                yield process
            finally:
                process.terminate()
        assert process.returncode == 0, command

    def _shell(self, command):
        command = re.sub(r"(127\.0\.0\.1|0\.0\.0\.0|localhost):50051", self.grpc, command)
        command = command.replace("127.0.0.1:9464", self.metrics).replace("127.0.0.1:8000", self.edge)
        command = command.replace("127.0.0.1:8470", self.proxy).replace(" /tmp/", f" {self.folder}/")
        return {"args": ["bash", "-ec", command], "cwd": self.folder, "env": self.variables}


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    with reader.running:
        yield reader


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_the_pages_examples_run(page, reader):
    reader.serve()
    if python := blocks(page, "python"):
        reader.run(f"python -c {shlex.quote(''.join(python))}")
    for block in blocks(page, "sh"):
        reader.follow(block)


def test_grpcurl_and_node_get_the_decisions_that_the_manual_says(reader):
    program("grpcurl"), program("npm")
    reader.serve()
    shell, node = (
        reader.run("\n".join(commands(block))) for block in blocks(ROOT / "docs/using/languages.md", "sh")
    )
    assert re.search(r'"placement": "PLACEMENT_EDGE",\s+"edge_id": "gpu-1"', shell)
    assert re.search(r"^PLACEMENT_EDGE gpu-2 0\.\d+ s$", node, re.MULTILINE)

    reader.running.close()
    assert "no decision from" in reader.run("! node examples/node/decide.js 127.0.0.1:50051 2>&1")


def test_the_worked_decision_is_what_the_server_answers(reader):
    page = ROOT / "docs/how-it-works/deciding.md"
    (script,), (printed,) = blocks(page, "python"), blocks(page, "text")
    reader.serve()
    assert reader.run(f"python -c {shlex.quote(script)}") == printed


def test_the_proxies_answer_with_the_headers_that_the_manual_shows(reader):
    page = ROOT / "docs/using/proxies.md"
    example, (shown,) = blocks(page, "sh")[0], blocks(page, "text")
    reader.follow(example)
    answer = reader.call_proxy(commands(example)[-1])
    shown, answer = (set(re.sub(r"dur=[\d.]+", "", text).splitlines()) for text in (shown, answer))
    assert shown <= answer
