"""Plays the same arrivals through edgepick and through HAProxy, and writes a picture and its data."""

import asyncio
import csv
import shutil
import signal
import sys
from argparse import ArgumentParser
from pathlib import Path

import psutil

from benchmarks.demo import plan, report
from benchmarks.demo.fleet import model_servers, with_edgepick, with_haproxy
from benchmarks.demo.model import Model
from benchmarks.demo.play import play
from benchmarks.harness.servers import BUILD
from edgepick_policy.files import replacing


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.demo", description=__doc__)
    parser.add_argument("--out", type=Path, default=BUILD, help="the folder for demo-live.png and .csv")
    folder = parser.parse_args().out
    if not shutil.which("haproxy"):
        sys.exit("error: the demo needs haproxy on PATH. Debian and Homebrew have a package of that name.")
    folder.mkdir(parents=True, exist_ok=True)
    model, arrivals, met = Model(), list(plan.arrivals()), {}
    print(f"Starting {len(plan.EDGES)} edges, and {len(plan.DEVICES)} devices,", end=" ")
    print(f"of which {len(plan.ROBOTS)} can run the model.\n{report.EMULATED}\n{report.RIVAL}", flush=True)
    with model_servers(model) as servers, (BUILD / "demo-live.log").open("w") as log:
        for name, balancer in ("edgepick", with_edgepick(servers, log)), ("HAProxy", with_haproxy(servers)):
            print(f"\nBehind {name}:", flush=True)
            with balancer as route:
                psutil.cpu_percent()  # starts the measurement
                met[name] = asyncio.run(play(arrivals, route, servers))
                print(f"  This computer was {psutil.cpu_percent():.0f}% busy. Near 100%, it sets the result.")
    rows = report.count(arrivals, met)
    print(f"\n{report.table(rows)}")
    with replacing(folder / "demo-live.csv") as path, path.open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    with replacing(folder / "demo-live.png") as path:
        report.draw(rows, path)
    print(f"\nThe picture is {folder / 'demo-live.png'}")


signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it ignored
for number in signal.SIGTERM, signal.SIGHUP:  # these too must stop the fleet
    signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
try:
    main()
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
