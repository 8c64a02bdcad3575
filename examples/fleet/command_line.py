"""Runs the `edgepick` command."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

# The one beside this Python comes first, as its environment need not be activated.
EDGEPICK = shutil.which("edgepick", path=sysconfig.get_path("scripts")) or "edgepick"
FREE_PORTS = ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]
READY = re.compile(r"Serving policy .* on (?P<target>\S+), with metrics")


def edgepick(*arguments: object) -> str:
    done = subprocess.run([EDGEPICK, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


@contextmanager
def serving(policy: str, *options: str) -> Iterator[str]:
    """Runs `edgepick serve`, and gives its HOST:PORT."""
    command = [EDGEPICK, "serve", f"--policy={policy}", *FREE_PORTS, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        # The server would block on a full pipe if nothing read the rest of its log.
        relay = Thread(target=sys.stderr.writelines, args=[server.stderr])
        try:
            target = _wait_until_ready(server.stderr)
            relay.start()
            yield target
        finally:
            server.terminate()
            if relay.is_alive():
                relay.join()


def _wait_until_ready(log: Iterator[str]) -> str:
    lines = []
    for line in log:
        if ready := READY.match(line):
            return ready["target"]
        lines.append(line)
    sys.exit("".join(lines))
