"""Prints every speed figure beside its target, and writes the figures alone to docs/figures/speed.md.

`make bench` runs it. It exits with 1 if a target is missed. Use a quiet machine.
"""

import json
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from string import Template

import psutil
from cyclopts import App

from benchmarks.harness.servers import BUILD
from benchmarks.harness.tables import MISSED, without_targets
from edgepick_policy.files import replacing

HERE = Path(__file__).parent
CACHE, PAGE = BUILD / "speed", HERE.parents[1] / "docs" / "figures" / "speed.md"
# Each prints Markdown, and has a process to itself so that none is billed for another's threads.
SECTIONS = {
    "serving": "serving --with-peers --seconds=1.5",
    "latency": "latency",
    "sdk": "sdk",
    "wide_service": "wide_service",
    "goodput": "overload goodput",
    "fairness": "overload fairness",
    "memory": "overload memory",
    "starting": "starting",
    "simulating": "simulating",
    "learning": "learning",
    "wide_offline": "wide_offline",
}


def measure(section: str) -> None:
    module, *arguments = SECTIONS[section].split()
    print(f"\n{section}", flush=True)
    busy_percent = psutil.cpu_percent(interval=1)
    command = [sys.executable, "-m", f"benchmarks.speed.{module}", *arguments]
    text = subprocess.check_output(command, text=True).strip()
    print(text, flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with replacing(CACHE / f"{section}.json") as draft:
        draft.write_text(json.dumps({"text": text, "busy_percent": busy_percent}))


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    libraries = ", ".join(f"{name} {version(name)}" for name in ("grpcio", "protobuf", "uvloop", "numba"))
    processor, python = next(names, platform.machine()), platform.python_version()
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, Python {python}, {libraries}"


def main(*sections: str, page_only: bool = False) -> int:
    """
    Parameters
    ----------
    sections
        Measure only these, and take the others from build/speed/.
    page_only
        Measure nothing.
    """
    if unknown := set(sections) - SECTIONS.keys():
        sys.exit(f"there is no section {min(unknown)!r}: choose from {', '.join(SECTIONS)}")
    for section in () if page_only else sections or SECTIONS:
        measure(section)
    if lacking := [section for section in SECTIONS if not (CACHE / f"{section}.json").exists()]:
        print(f"\n{PAGE} is left as it was, until these are measured too: {' '.join(lacking)}")
        return 0

    results = {section: json.loads((CACHE / f"{section}.json").read_text()) for section in SECTIONS}
    page = Template((HERE / "speed.template.md").read_text()).substitute(
        {section: without_targets(result["text"]) for section, result in results.items()},
        machine=machine(),
        busy_percent=round(max(result["busy_percent"] for result in results.values())),
    )
    with replacing(PAGE) as draft:
        draft.write_text(page)
    missed = [section for section, result in results.items() if MISSED in result["text"]]
    print(f"\nwrote {PAGE}; sections with a missed target: {', '.join(missed) or 'none'}")
    return int(bool(missed))


if __name__ == "__main__":
    App(default_command=main, help=__doc__)()
