"""Each test runs a tiny package of compiled code, which stands in the place of one of the project's."""

import os
import subprocess
import sys

import pytest

HEADER = "from edgepick_policy.jit.compiled import compiled, entry_point\n"
CALLER = HEADER + "from edgepick_server.inner.callee import step\n@entry_point\ndef run(x): return step(x)\n"
CALLEE = HEADER + "from edgepick_server.inner.limits import BASE\n@compiled\ndef step(x): return BASE+x+{}"
SCRIPT = (
    "from edgepick_server.caller import run; print(run(1), 'loaded' if run.stats.cache_hits else 'compiled')"
)


def install(folder, step=1, base=0):
    package = folder / "edgepick_server"
    (package / "inner").mkdir(parents=True, exist_ok=True)
    inner = {"inner/__init__": "", "inner/callee": CALLEE.format(step), "inner/limits": f"BASE = {base}"}
    for name, text in {"__init__": "", "caller": CALLER, **inner}.items():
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


def test_an_edit_in_a_subfolder_is_noticed_in_a_function_and_in_a_plain_constant(run, tmp_path):
    assert run(install(tmp_path)) == "2 compiled"
    assert run(install(tmp_path, step=5)) == "6 compiled"
    assert run(install(tmp_path, step=5, base=10)) == "16 compiled"
    assert run(tmp_path) == "16 loaded"


def test_an_unwritable_cache_costs_one_warning(run, tmp_path):
    warning, answer = run(install(tmp_path), NUMBA_CACHE_DIR=os.devnull).splitlines()
    assert "set NUMBA_CACHE_DIR" in warning
    assert answer == "2 compiled"
