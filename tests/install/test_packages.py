"""Installs the packages in each way that the manual gives, in clean environments outside the checkout."""

import json
import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest

from checkout import ROOT, copy_checkout
from deployments import free_ports, program, wait_until
from model_server import model_server
from proxy_fleet import Running
from servers import running_server

ASK = """
import sys
from edgepick_client import Device, Task
with Device(sys.argv[1], "robot", edges=["gpu"]) as device:
    decision = device.decide(Task("plan", 2e6, 60, local_seconds=50, edge_seconds=0.25, budget_seconds=10))
assert not decision.fallback, decision
print(decision.edge_id)
"""
IMPORT_ALL = """
import importlib, pkgutil
import edgepick, edgepick_client
for package in (edgepick, edgepick_client):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.startswith("edgepick_client.http."):  # which needs the proxy extra
            importlib.import_module(module.name)
"""
PROXIES = "edgepick-edge", "edgepick-proxy"


class Environment:
    def __init__(self, folder, python=sys.executable, *, pip=True):
        subprocess.run([python, "-m", "venv", *([] if pip else ["--without-pip"]), folder], check=True)
        self.folder = folder
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
        }

    def run(self, program, *arguments, status=0, **variables):
        command = [self.folder / "bin" / program if program != "sh" else program, *arguments]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables | variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def install(self, source):
        """Gives the names of the packages that came from an index."""
        report = self.run("pip", "install", "--quiet", "--no-compile", "--report=-", source).stdout
        added = json.loads(report)["install"]
        return {item["metadata"]["name"].lower().replace("_", "-") for item in added if not item["is_direct"]}

    def install_unconstrained(self, *requirements):
        """With uv, which is quick, and can resolve MLServer's dependencies where pip cannot."""
        uv = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", self.folder / "bin/python"]
        subprocess.run([*uv, *requirements], check=True)

    def replays(self, **variables):
        done = self.run("edgepick", "replay", "paper", "--episodes=1", "--json", **variables)
        (result,) = json.loads(done.stdout)["results"]
        return result["policy"] == "default" and result["tasks"] > 100 and result["offloaded_rate"] > 0

    def sdk_gets_a_decision(self, target):
        return self.run("python", "-c", ASK, target).stdout == "gpu\n"

    def proxies_carry_a_request(self, target):
        edge_address, proxy_address = (f"127.0.0.1:{port}" for port in free_ports(2))
        with ExitStack() as stack:
            model = stack.enter_context(model_server("gpu"))
            edge = ["edgepick-edge", "--edge=gpu", f"--upstream={model.url}", f"--listen={edge_address}"]
            edge.append(f"--upstream={model.grpc_url}")
            proxy = ["edgepick-proxy", "--device=robot", f"--listen={proxy_address}"]
            shared, processes = [f"--target={target}", f"--site={uuid4().hex}"], []
            for name, *options in (edge, proxy):
                command = [self.folder / "bin" / name, *options, *shared]
                processes.append(stack.enter_context(subprocess.Popen(command, env=self.variables)))
                stack.callback(processes[-1].kill)
            caller = Running(proxy_address, None, [])
            wait_until(lambda: caller.call().status == 200, "a request is answered", seconds=60)
            loaded = "".join(Path(f"/proc/{process.pid}/maps").read_text() for process in processes)
            assert set(re.findall("grpc|numba|numpy|torch", loaded.replace(str(self.folder), ""))) == {"grpc"}
            return caller.call(b"image").body == b"image" and caller.call_grpc()[0] == b"\x0a\x06detect"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("clone"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message=All"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def sources(clone):
    make = ["make", "dist", f"BIN={os.path.dirname(sys.executable)}", "--assume-old=.venv/.ready"]
    subprocess.run(make, cwd=clone, check=True, capture_output=True)
    built = {"wheel": "edgepick-*.whl", "sdist": "edgepick-*.tar.gz", "client wheel": "edgepick_client-*.whl"}
    files = {name: next((clone / "dist").glob(pattern)) for name, pattern in built.items()}
    with tarfile.open(files["sdist"]) as sdist:
        sdist.extractall(clone / "build", filter="data")
    return files | {
        "git": f"git+file://{clone}",
        "client from git": f"git+file://{clone}#subdirectory=client",
        "client from the sdist": next(clone.glob("build/*/client")),
    }


@pytest.fixture(scope="module")
def target():
    with running_server("default") as server:
        yield server.target


@pytest.fixture
def clean(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture(scope="module")
def installed(sources, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.install(sources["wheel"])
    return environment


def test_no_file_is_in_both_wheels_and_each_has_the_licence(sources):
    full, client = (set(zipfile.ZipFile(sources[name]).namelist()) for name in ("wheel", "client wheel"))
    assert "edgepick/v1/offloading.proto" in client
    assert not full & client
    assert all(any(name.endswith("/licenses/LICENSE") for name in names) for names in (full, client))


@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_edgepick_alone_replays_and_has_the_sdk(route, sources, clean, target):
    from_an_index = clean.install(sources[route])
    assert "numba" in from_an_index
    assert not from_an_index & {"edgepick", "edgepick-client", "torch"}
    assert clean.replays()
    assert clean.sdk_gets_a_decision(target)
    assert clean.proxies_carry_a_request(target)


@pytest.mark.parametrize("route", ["client wheel", "client from git", "client from the sdist"])
def test_the_client_needs_only_three_packages(route, sources, clean, target):
    assert clean.install(sources[route]) == {"grpcio", "protobuf", "typing-extensions"}
    clean.run("python", "-c", IMPORT_ALL)
    for name in PROXIES:
        assert "[proxy]" in clean.run(name, status=1).stderr
    assert clean.sdk_gets_a_decision(target)


@pytest.fixture
def oldest_python(tmp_path):
    return Environment(tmp_path / "venv", program("python3.10"), pip=False)


def test_the_client_works_at_its_floors(sources, oldest_python, target):
    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    floors = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
    oldest_python.install_unconstrained(sources["client wheel"], *floors)
    oldest_python.run("python", "-c", IMPORT_ALL)
    assert oldest_python.sdk_gets_a_decision(target)

    oldest_python.install_unconstrained("pytest", "trustme", *floors)
    tests = [
        ROOT / f"tests/client/test_{name}.py"
        for name in ("concurrency", "connecting", "reporter", "transport")
    ]
    oldest_python.run("pytest", "-q", "-p", "no:cacheprovider", *tests)


@pytest.mark.parametrize("versions", ["floors", "newest"])
def test_the_proxy_extra_works_on_the_oldest_python(versions, sources, oldest_python, target):
    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    needs = project["dependencies"] + project["optional-dependencies"]["proxy"]
    floors = [requirement.replace(">=", "==") for requirement in needs] if versions == "floors" else []
    oldest_python.install_unconstrained(f"{sources['client wheel']}[proxy]", *floors)
    assert not [*oldest_python.folder.glob("lib/*/site-packages/num[bp][ay]")]
    assert oldest_python.proxies_carry_a_request(target)


@pytest.mark.parametrize(
    ("neighbour", "module"),
    [(None, "grpc"), ("kserve==0.21.0", "kserve"), ("mlserver==1.7.1", "mlserver")],
    ids=["the newest dependencies", "KServe", "MLServer"],
)
def test_the_client_works_on_the_oldest_python_beside(neighbour, module, sources, oldest_python, target):
    oldest_python.install_unconstrained(sources["client wheel"], *filter(None, [neighbour]))
    assert oldest_python.run("python", "-c", f"import {module}{ASK}", target).stdout == "gpu\n"


def test_removing_either_package_leaves_the_others_modules(sources, installed, target):
    installed.install(sources["client wheel"])
    installed.run("pip", "uninstall", "--yes", "edgepick")
    assert installed.sdk_gets_a_decision(target)

    installed.install(sources["wheel"])
    installed.run("pip", "uninstall", "--yes", "edgepick-client")
    assert installed.replays()
    assert installed.sdk_gets_a_decision(target)

    # pip has removed the two commands that both own, and the manual says how to get them back.
    assert not any((installed.folder / "bin" / name).exists() for name in PROXIES)
    installed.run("pip", "install", "--force-reinstall", "--no-deps", "--no-compile", sources["wheel"])
    assert installed.proxies_carry_a_request(target)


def test_the_commands_ignore_a_client_of_another_version(sources, installed):
    installed.install(sources["client wheel"])
    try:
        for package in ("edgepick", "edgepick_client"):
            (module,) = installed.folder.glob(f"lib/*/site-packages/{package}/__init__.py")
            module.write_text("raise SystemExit(7)")
            installed.run("python", "-c", f"import {package}", status=7)
        assert installed.replays()
    finally:
        installed.run("pip", "uninstall", "--yes", "edgepick-client")


def test_a_user_with_no_home_is_warned_and_still_served(installed):
    homeless = {"HOME": os.devnull, "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
    done = installed.run("edgepick", "evaluate", "paper", "--policy=default", "--episodes=1", **homeless)
    assert done.stderr.count("set NUMBA_CACHE_DIR") == 1
    assert "set NUMBA_CACHE_DIR" in installed.run("edgepick", "compile", status=2, **homeless).stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["edgepick", "train", "paper", "--rounds=1", "--out=policy.safetensors"], 2),
        (["python", "-c", "import edgepick_simulator.environments"], 1),
    ],
    ids=["train", "gym"],
)
def test_the_install_line_for_a_missing_extra_works(command, status, installed):
    add_the_extra(installed, installed.run(*command, status=status).stderr)
    installed.run(*command)


def test_the_install_line_for_dask_works(installed):
    sweep = ["edgepick", "sweep", "paper", "--vary=devices.count=5,10", "--scheduler=tcp://127.0.0.1:1"]
    add_the_extra(installed, installed.run(*sweep, status=2).stderr)
    installed.run("python", "-c", "import distributed")


def test_the_install_line_for_the_proxy_extra_works(sources, clean, target):
    clean.install(sources["client wheel"])
    add_the_extra(clean, clean.run("edgepick-proxy", status=1).stderr, "edgepick-client")
    assert clean.proxies_carry_a_request(target)


def add_the_extra(environment, message, package="edgepick"):
    line = re.search(r"(\S+ -m )?pip install .*", message)[0]
    output = environment.run("sh", "-c", f"{line} --no-compile").stdout
    assert f"Requirement already satisfied: {package}[" in output
    assert "Collecting edgepick" not in output
