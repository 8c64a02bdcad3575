"""Checks that every dependency has a wheel on each platform that the manual names."""

import os
import subprocess
import sys

import pytest

from checkout import ROOT

PLATFORMS = ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "windows"]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_dependencies_have_wheels(platform):
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--constraint=constraints.txt"]
    command += ["--only-binary=:all:", "--python-version=3.11", f"--python-platform={platform}"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "numba==" in done.stdout
    assert ("uvloop==" in done.stdout) == (platform != "windows")
