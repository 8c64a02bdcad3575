"""Each test runs a tiny package of compiled code, which stands in the place of one of the project's."""

import os
import subprocess
import sys

import pytest

HEADER = "from edgepick_policy.compiled import compiled, entry_point\n"
CALLER = HEADER + "from edgepick_server.callee import step\n@entry_point\ndef run(x):\n    return step(x)\n"
CALLEE = HEADER + "@compiled\ndef step(x):\n    return x + {}\n"
SCRIPT = (
    "from edgepick_server.caller import run; print(run(1), 'loaded' if run.stats.cache_hits else 'compiled')"
)


def install(folder, step=1):
    package = folder / "edgepick_server"
    package.mkdir(parents=True, exist_ok=True)
    for name, text in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(step)}.items():
        (package / f"{name}.py").write_text(text)
    return folder


@pytest.fixture
def run(tmp_path):
    def run(folder, **variables):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", SCRIPT]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=True)
        return (done.stderr + done.stdout).strip()

    return run


def test_portable_code_serves_another_cpu_and_install_until_a_called_function_changes(run, tmp_path):
    assert run(install(tmp_path / "one"), NUMBA_CPU_NAME="generic") == "2 compiled"
    assert run(install(tmp_path / "other")) == "2 loaded"
    assert run(install(tmp_path / "other", step=5)) == "6 compiled"
    assert (
        run(tmp_path / "other", NUMBA_CPU_NAME="generic") == "6 compiled"
    )  # this CPU's code is not portable


def test_an_unwritable_cache_costs_one_warning(run, tmp_path):
    warning, answer = run(install(tmp_path), NUMBA_CACHE_DIR=os.devnull).splitlines()
    assert "set NUMBA_CACHE_DIR" in warning
    assert answer == "2 compiled"
