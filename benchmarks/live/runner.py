"""Plays scripts, several fleets at a time, and is what the benchmarks' command lines share."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import Annotated, TypeVar

from cyclopts import App, Parameter
from cyclopts.validators import Number

from benchmarks.live.fleet import Fleet
from benchmarks.live.script import SERVICE, Played, Script

Count = Annotated[int, Parameter(validator=Number(gte=1))]
Key = TypeVar("Key")


def run_command(main: Callable[..., int], help_text: str | None) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which ends each child
    App(default_command=main, help=help_text)()


def choose(what: str, asked: list[str] | None, known: Collection[str]) -> list[str]:
    """Those asked for, or else all."""
    if unknown := set(asked or []) - set(known):
        sys.exit(f"error: no {what} {min(unknown)!r}: choose from {', '.join(known)}")
    return list(dict.fromkeys(asked or known))


def play(scripts: Mapping[Key, Script], at_once: int, decision_log: Path | None = None) -> dict[Key, Played]:
    """Each service keeps its log in a folder of `decision_log`, which is named for its key."""
    if any(script.needs_haproxy for script in scripts.values()) and not shutil.which("haproxy"):
        sys.exit("error: haproxy is not on PATH")
    # A service that starts takes the CPU from other fleets, so those with a restart run apart.
    restarting = [key for key in scripts if any(event.edge == SERVICE for event in scripts[key].events)]
    played: dict[Key, Played] = {}
    for keys in [key for key in scripts if key not in restarting], restarting:
        for first in range(0, len(keys), at_once):
            print(f"{len(played)} of {len(scripts)} runs done", file=sys.stderr)
            played |= _together({key: scripts[key] for key in keys[first : first + at_once]}, decision_log)
    return played


def _together(scripts: Mapping[Key, Script], decision_log: Path | None) -> dict[Key, Played]:
    """None starts until all are ready, as starting a process takes the CPU from those being measured."""
    stopping = threading.Event()

    def prepare(key: Key) -> Fleet:
        folder = decision_log.resolve() / str(key) if decision_log else None
        return Fleet(stack.enter_context(ExitStack()), scripts[key], folder)

    def direct(fleet: Fleet) -> None:
        fleet.start()
        for event in fleet.script.events:
            if stopping.wait(fleet.zero + event.seconds - monotonic()):
                return
            fleet.apply(event)

    with ExitStack() as stack:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            fleets = list(pool.map(prepare, scripts))
        pool = stack.enter_context(ThreadPoolExecutor(len(fleets)))
        stack.callback(stopping.set)
        list(pool.map(direct, fleets))
        return {key: fleet.played() for key, fleet in zip(scripts, fleets, strict=True)}
