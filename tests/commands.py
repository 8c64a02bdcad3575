"""Runs the edgepick command as a user does."""

import json
import subprocess
import sys

EDGEPICK = [sys.executable, "-m", "edgepick_cli"]


def edgepick(*arguments, status=0):
    done = subprocess.run([*EDGEPICK, *map(str, arguments)], capture_output=True, text=True, timeout=400)
    assert done.returncode == status, done.stderr
    return done


def results(*arguments):
    return {
        result["policy"]: result for result in json.loads(edgepick(*arguments, "--json").stdout)["results"]
    }
