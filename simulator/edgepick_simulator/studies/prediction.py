"""What edgepick would make of a log's traffic, and how well the same simulation reproduces the log."""

import tomllib
from collections.abc import Iterator
from copy import deepcopy
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from edgepick_policy.model.placement import Place
from edgepick_policy.policy import load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.calibration.draft import Draft
from edgepick_simulator.calibration.saving import save
from edgepick_simulator.calibration.traffic import NO_PLACE, THE_DEVICE, Array, Traffic
from edgepick_simulator.engine.simulation import Outcome, simulate
from edgepick_simulator.rivals.catalogue import RIVALS, play_rival
from edgepick_simulator.scenario.loading import make_scenario
from edgepick_simulator.scoring.kinds import given_up
from edgepick_simulator.workload.episode import Episode, draw_episode

# A simulation this close to the log reproduces it.
MET_TOLERANCE = 0.05  # of all tasks
DELAY_TOLERANCE = 0.10  # of the measured mean
USUAL_QUERY_MS = 1.0  # where the log has no query to measure
_LOCAL_SHARES = np.linspace(0, 1, 11).tolist()


class Figures(NamedTuple):
    tasks: int
    met: float  # shares of those tasks
    given_up: float
    mean_delay_seconds: float | None  # of the tasks that met their deadlines

    def gaps(self, measured: "Figures") -> tuple[float, float]:
        """In the share met, and in the mean delay as a share of the measured one."""
        ours, theirs = self.mean_delay_seconds, measured.mean_delay_seconds
        return self.met - measured.met, ours / theirs - 1 if ours and theirs else 0.0

    def reproduces(self, measured: "Figures") -> bool:
        met, delay = self.gaps(measured)
        return abs(met) <= MET_TOLERANCE and abs(delay) <= DELAY_TOLERANCE


class Fates(NamedTuple):
    """A row for each of the log's tasks, as measured or as simulated."""

    met: Array
    given_up: Array
    delay_seconds: Array
    place: Array  # an edge's number, THE_DEVICE or NO_PLACE

    def figures(self, rows: Array) -> Figures:
        count, delays = int(rows.sum()), self.delay_seconds[rows & self.met]
        mean = float(delays.mean()) if len(delays) else None
        return Figures(count, len(delays) / max(count, 1), self.given_up[rows].sum() / max(count, 1), mean)


class Period(NamedTuple):
    """The tasks that the user's balancer placed, or else those that edgepick did."""

    is_shadow: bool
    rows: Array
    measured: Fates
    reproduced: Fates
    stand_in: str  # the rival or policy that was played to reproduce it
    is_served: bool  # `stand_in` is what really placed them
    predicted: Fates
    giving_up: Fates | None  # were every kind allowed to be given up, unless each already is


class Prediction(NamedTuple):
    periods: list[Period]  # shadow first
    tables: dict[str, Any]  # the scenario that was predicted on


def predict(traffic: Traffic) -> Prediction:
    """Only tasks whose end is known are scored, though all are played."""
    tasks = traffic.tasks
    measured = Fates(traffic.in_time, tasks["given_up"], tasks["delay_seconds"], tasks["sent_to"])
    shadowed, served = traffic.known & tasks["shadow"], traffic.known & ~tasks["shadow"]
    with TemporaryDirectory() as folder:
        simulator = _Simulator(traffic, Path(folder))
        logged = simulator.tables
        tables = _switched_over(logged, bool(tasks["waited"].any())) if shadowed.any() else logged
        predicted, giving_up = simulator.play(tables, "default"), None
        if not all(kind.get("may_drop") for kind in tables["tasks"]):
            kinds = [kind | {"may_drop": True} for kind in tables["tasks"]]
            giving_up = simulator.play(tables | {"tasks": kinds}, "default")
        periods = []
        if shadowed.any():
            name, fates = _closest_rival(simulator, measured, shadowed)
            periods.append(Period(True, shadowed, measured, fates, name, False, predicted, giving_up))
        if served.any():
            name, is_served = _served_policy(traffic)
            fates = predicted if name == "default" and tables is logged else simulator.play(logged, name)
            periods.append(Period(False, served, measured, fates, name, is_served, predicted, giving_up))
    return Prediction(periods, tables)


class _Simulator:
    def __init__(self, traffic: Traffic, folder: Path) -> None:
        self.traffic, self._folder = traffic, folder
        save(Draft(traffic), path := folder / "site.toml", [])
        self.tables = tomllib.loads(path.read_text(encoding="utf-8"))

    def episode(self, tables: dict[str, Any]) -> Episode:
        return draw_episode(make_scenario(tables, "the log's scenario", self._folder), 0, 0)

    def play(self, tables: dict[str, Any], policy: str) -> Fates:
        return self.fates(simulate(self.episode(tables), policy=load_policy(policy)))

    def fates(self, outcome: Outcome) -> Fates:
        """Within a kind, the episode's tasks are in the log's order."""
        results = np.empty_like(outcome.tasks)
        ours, theirs = (
            tasks["kind"].argsort(kind="stable") for tasks in (self.traffic.tasks, outcome.episode.tasks)
        )
        results[ours] = outcome.tasks[theirs]
        kind, edge = results["placement"]["kind"], results["placement"]["edge"]
        place = np.select([kind == Place.EDGE, kind == Place.LOCAL], [edge, THE_DEVICE], NO_PLACE)
        return Fates(~results["dropped"], given_up(results), results["delay_seconds"], place)


def _resharing(tables: dict[str, Any], sharing: str) -> dict[str, Any]:
    """Edges that queue their tasks do so in this order."""
    tables = deepcopy(tables)
    for edge in tables.get("edges", ()):
        if edge["sharing"] != "equal":
            edge["sharing"] = sharing
    return tables


def _switched_over(tables: dict[str, Any], has_queries: bool) -> dict[str, Any]:
    """Edges are told deadlines only once edgepick places the tasks."""
    return _resharing(tables, "deadline") | ({} if has_queries else {"query_round_trip_ms": USUAL_QUERY_MS})


def _served_policy(traffic: Traffic) -> tuple[str, bool]:
    """The log names a policy file only by its version, so `default` stands in for it."""
    version = max(traffic.policies, key=traffic.policies.__getitem__, default="")
    return (version, True) if version in RULES else ("default", version == load_policy("default").version)


def _closest_rival(simulator: _Simulator, measured: Fates, rows: Array) -> tuple[str, Fates]:
    episode, kinds = simulator.episode(_resharing(simulator.tables, "fifo")), simulator.traffic.tasks["kind"]
    by_kind = [rows & (kinds == kind) for kind in np.unique(kinds[rows])]
    wanted = [measured.figures(its) for its in by_kind]

    def error(fates: Fates) -> float:
        """Kind by kind, so that errors cannot cancel out."""
        gaps = np.abs([fates.figures(its).gaps(aim) for its, aim in zip(by_kind, wanted, strict=True)])
        return float([aim.tasks for aim in wanted] @ gaps @ [1 / MET_TOLERANCE, 1 / DELAY_TOLERANCE])

    def play(name: str, share: float, timeout: float = inf) -> Fates:
        return simulator.fates(play_rival(episode, name, share, timeout))

    def local_error(share: float) -> int:
        return int(((play(RIVALS[0], share).place == THE_DEVICE) != local)[rows].sum())

    local = measured.place == THE_DEVICE
    share = min(_LOCAL_SHARES, key=local_error) if local[rows].any() else 0.0
    # How long the tasks that were turned away had waited shows the balancer's time-out.
    waits = measured.delay_seconds[rows & (measured.place == NO_PLACE) & ~np.isnan(measured.delay_seconds)]

    def plays() -> Iterator[tuple[str, Fates]]:
        for name in RIVALS:
            yield name, play(name, share)
            if len(waits) and name.endswith("-queue"):
                yield name, play(name, share, float(np.median(waits)))

    return min(plays(), key=lambda named: error(named[1]))
