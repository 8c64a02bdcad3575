"""Builds the Dockerfile with buildah, and runs it on a read-only root. Needs root, but no container engine.

BASE names the base image. Without it, debootstrap makes one, so that no image registry is needed.
"""

import json
import os
import re
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from certificates import Certificates
from checkout import ROOT
from commands import results
from deployments import free_ports, program
from edgepick_policy.learned.file import write_model
from pages import readme_command
from policies import random_model

IMAGE, DEBIAN = "localhost/edgepick-test", "localhost/edgepick-base"
ENGINELESS = os.environ | {"STORAGE_DRIVER": "vfs", "BUILDAH_ISOLATION": "chroot"}


def buildah(*arguments):
    done = subprocess.run([program("buildah"), *arguments], env=ENGINELESS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Container:
    """Runs commands with `buildah run`."""

    def __init__(self, name):
        self.name = name
        self.config = json.loads(buildah("inspect", "--type=image", IMAGE))["Docker"]["config"]
        self.target, metrics = (f"127.0.0.1:{port}" for port in free_ports(2))
        # The container shares this machine's network, so it is kept to loopback.
        self.on_loopback = [f"EDGEPICK_LISTEN={self.target}", f"EDGEPICK_METRICS_LISTEN={metrics}"]

    def launcher(self, variables):
        return ["buildah", "run", *(f"--env={variable}" for variable in variables), self.name, "--"]

    def start(self, command, *variables):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(self.launcher(variables) + command, env=ENGINELESS, text=True, **pipes)

    def run(self, command, *variables):
        with self.start(command, *variables) as process:
            output, _ = process.communicate(timeout=300)
        return process.returncode, output

    def is_healthy(self):
        kind, *command = self.config["Healthcheck"]["Test"]
        assert kind == "CMD"
        return self.run(command, *self.on_loopback)[0] == 0

    @contextmanager
    def serving(self, arguments, *variables):
        """Checks that the server is ready without compiling, and that SIGTERM ends it cleanly."""
        with self.start([*self.config["Entrypoint"], *arguments], *self.on_loopback, *variables) as process:
            line = process.stdout.readline()
            server = psutil.Process(process.pid).children(recursive=True)[-1]
            try:
                # It cannot write to the cache, so after compiling its first line would be a warning.
                assert line.startswith("Serving policy"), line
                assert server.uids().real == 10001
                yield line
            finally:
                server.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=30) == ("", None)
        assert process.returncode == 0


class ReadOnlyContainer(Container):
    """As `docker run --read-only -v MOUNTED:/mnt:ro`, which buildah cannot do. The command is process 1."""

    MOUNTS = """
        mount --bind -o ro "$1" "$1"
        mount --bind -o ro "$2" "$1/mnt"
        mount --bind -o ro /dev "$1/dev"
        mount -t proc proc "$1/proc"
        shift 2 && exec "$@"
    """

    def __init__(self, name, mounted):
        super().__init__(name)
        self.root, self.mounted = Path(buildah("mount", name)), mounted
        mounted.chmod(0o755)

    def launcher(self, variables):
        user = self.config["User"]
        apart = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", self.MOUNTS, "sh"]
        inside = ["chroot", f"--userspec={user}:{user}", self.root, "/usr/bin/env", "-i"]
        return [*apart, self.root, self.mounted, *inside, *self.config["Env"], *variables]


class OfflineContainer(ReadOnlyContainer):
    """In a network of its own, so that it can be asked to listen on every address."""

    def launcher(self, variables):
        return ["unshare", "--net", *super().launcher(variables)]


@pytest.fixture(scope="module")
def name():
    if os.geteuid() != 0:
        pytest.skip("needs root")
    base = os.environ.get("BASE", DEBIAN)
    if base == DEBIAN and DEBIAN not in buildah("images", "--format={{.Name}}").split():
        program("debootstrap")
        subprocess.run([ROOT / "tests/image/base.sh", DEBIAN], env=ENGINELESS, check=True)
    buildah("bud", "--format=docker", f"--build-arg=BASE={base}", f"--tag={IMAGE}", ROOT)
    name = buildah("from", IMAGE)
    yield name
    buildah("rm", name)
    buildah("rmi", IMAGE)


@pytest.fixture
def container(name, tmp_path):
    return ReadOnlyContainer(name, tmp_path)


def test_nothing_can_be_written_in_these_tests(container):
    status, output = container.run(["touch", "/tmp/file"])
    assert status != 0
    assert "Read-only file system" in output


def test_it_has_no_torch_and_no_compiler(container):
    assert container.run(["python", "-c", "import numba"])[0] == 0
    assert "No module named 'torch'" in container.run(["python", "-c", "import torch"])[1]
    assert container.run(["sh", "-c", "for c in cc gcc g++ clang as ld; do command -v $c; done"])[1] == ""


def test_it_will_not_serve_a_network_without_credentials(name, tmp_path):
    container = OfflineContainer(name, tmp_path)
    status, output = container.run(container.config["Entrypoint"] + container.config["Cmd"])
    assert status == 2
    assert "will not listen on 0.0.0.0" in output


@pytest.mark.parametrize("runner", ["read-only", "buildah run"])
def test_the_readme_leads_to_a_decision_and_a_replay_agrees_with_evaluate(runner, name, container):
    container = container if runner == "read-only" else Container(name)
    program("grpcurl")
    assert readme_command("docker build") == "docker build -t edgepick ."
    words = shlex.split(readme_command("docker run"))
    assert not container.is_healthy()
    with container.serving(words[words.index("edgepick") + 1 :]):
        assert container.is_healthy()
        ask = shlex.split(readme_command("grpcurl").replace("127.0.0.1:50051", container.target))
        decision = json.loads(subprocess.check_output(ask))
        (replayed,) = results("replay", "paper", "--episodes=1", f"--target={container.target}").values()
    assert not container.is_healthy()
    assert (decision["placement"], decision["edge_id"]) == ("PLACEMENT_EDGE", "gpu-1")
    evaluated = results("evaluate", "paper", "--episodes=1", "--policy=default")["default"]
    assert replayed["mean_cost_seconds"] == pytest.approx(evaluated["mean_cost_seconds"], rel=1e-3)


@pytest.mark.parametrize("recipe", ["fleet", "paper"])
def test_it_serves_a_mounted_policy(recipe, container):
    write_model(random_model(recipe), container.mounted / "own.safetensors")
    with container.serving(["serve", "--policy=/mnt/own.safetensors"]) as line:
        (replayed,) = results("replay", "paper", "--episodes=1", f"--target={container.target}").values()
    assert re.match(rf"Serving policy \S*own\S* \({replayed['policy_version']}\)", line)


def test_the_health_check_works_under_mutual_tls(container):
    Certificates(container.mounted)
    tls = ["--tls-cert=/mnt/server.pem", "--tls-key=/mnt/server.key", "--tls-client-ca=/mnt/ca.pem"]
    with container.serving(["serve", *tls]):
        assert container.is_healthy()


def test_each_form_of_the_compiled_code_serves_and_evaluates(container):
    families = {folder.name for folder in container.root.glob("opt/edgepick/cache/edgepick/*/*")}
    assert "generic" in families
    assert families <= {"generic", "x86-64-v3", "x86-64-v4"}  # and none is tied to the builder's CPU
    for family in families:
        only = [f"NUMBA_CPU_NAME={family}", "NUMBA_CPU_FEATURES="]
        with container.serving(["serve"], *only):
            status, output = container.run(["edgepick", "evaluate", "paper", "--episodes=1"], *only)
        assert status == 0
        assert "ompil" not in output


@pytest.mark.parametrize(
    "command",
    [
        ["edgepick-edge", "--edge=gpu", "--upstream=http://127.0.0.1:8000"],
        ["edgepick-proxy", "--device=robot"],
    ],
    ids=["edge", "proxy"],
)
def test_the_proxies_will_not_serve_a_network_without_credentials(command, name, tmp_path):
    status, output = OfflineContainer(name, tmp_path).run(command)
    assert status == 2
    assert "will not listen on 0.0.0.0" in output
