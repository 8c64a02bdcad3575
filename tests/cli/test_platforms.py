import subprocess
import sys

import pytest

from edgepick_cli.commands.serve import serve
from edgepick_policy.errors import UserError

IMPORT_WITHOUT_UNIX = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios", "uvloop"]))
for name in ("edgepick_cli", "edgepick_client", "edgepick_policy", "edgepick_simulator"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def test_only_the_server_imports_modules_that_windows_lacks():
    subprocess.run([sys.executable, "-c", IMPORT_WITHOUT_UNIX], check=True, timeout=400)


def test_serve_says_that_it_does_not_run_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(UserError, match="does not run on Windows"):
        serve(listen="no address, so that it can never start")
