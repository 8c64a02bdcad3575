"""Runs `edgepick-proxy` or `edgepick-edge` on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Literal

import psutil

from benchmarks.harness.servers import Server
from benchmarks.live.wire import HOST

_READY = re.compile(r"listening on ([\d.:]+)")


@contextmanager
def program(name: Literal["edge", "proxy"], target: str, *options: str) -> Iterator[Server]:
    """Entered as soon as it listens. Its log is shown only if it does not start, or has a traceback."""
    command = [sys.executable, "-m", "edgepick_client.http.main", name, f"--target={target}"]
    command += [f"--listen={HOST}:0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log: list[str] = []
        reader = Thread(target=log.extend, args=[process.stderr])
        try:
            while not (ready := _READY.search(line := process.stderr.readline())):
                if not line:
                    raise RuntimeError(f"edgepick-{name} did not start:\n{''.join(log)}")
                log.append(line)
            reader.start()
            yield Server(ready[1], psutil.Process(process.pid))
        finally:
            process.kill()
            if reader.is_alive():
                reader.join()
    if "Traceback" in (text := "".join(log)):
        print(f"edgepick-{name} logged:\n{text}", file=sys.stderr)
