"""The variations on overload.toml, and what the simulator makes of each."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.live.script import Arrival
from edgepick_simulator import make_scenario, tabulate_tasks
from edgepick_simulator.rivals.catalogue import best_play
from edgepick_simulator.workload.episode import draw_episode

SCENARIO = Path(__file__).with_name("overload.toml")
_FILES_DEMAND = 130  # percent of the edges' capacity
IMPORTANT_KIND = "small"
RIVAL = "tuned-queue"
_DRAIN_SECONDS = 3.0  # after a warm-up, as the simulator's queues start empty
_WARM_UP_SEEDS = 1_000_000  # added to a seed


class Case(NamedTuple):
    demand: int  # percent of the edges' capacity
    sharing: str = "deadline"
    importance: float = 1.0  # of IMPORTANT_KIND

    def tables(self, seconds: float, query_round_trip_ms: float = 0.0) -> dict[str, Any]:
        tables = tomllib.loads(SCENARIO.read_text())
        for edge in tables["edges"]:
            edge["sharing"] = self.sharing
        for kind in tables["tasks"]:
            kind["rate_per_second"] *= self.demand / _FILES_DEMAND
            kind["importance"] = self.importance if kind["name"] == IMPORTANT_KIND else 1.0
            kind["may_drop"] = True
        return tables | {"duration_seconds": seconds, "query_round_trip_ms": query_round_trip_ms}


CASES = {
    **{str(demand): Case(demand) for demand in (60, 90, 130, 175)},
    **{f"{demand}-fifo": Case(demand, "fifo") for demand in (130, 175)},
    "175-important": Case(175, importance=20.0),
}


def arrivals(tables: dict[str, Any], seed: int) -> list[Arrival]:
    """Those of the first episode of `evaluate --seed`."""
    columns = tabulate_tasks(make_scenario(tables), "local", episodes=1, seed=seed)
    rows = zip(*(columns[name].tolist() for name in ("arrival_seconds", "device", "kind")), strict=True)
    return [Arrival(seconds, device, tables["tasks"][kind]["name"]) for seconds, device, kind in rows]


def warm_up(seconds: float, seed: int) -> list[Arrival]:
    """Tasks before time 0, busy enough for every edge to be tried."""
    tasks = arrivals(Case(90).tables(seconds), seed + _WARM_UP_SEEDS) if seconds else []
    return [task._replace(seconds=task.seconds - seconds - _DRAIN_SECONDS) for task in tasks]


def simulate(tables: dict[str, Any], policy: str, seed: int) -> list[bool]:
    """Whether each of `arrivals` meets its deadline."""
    return (~tabulate_tasks(make_scenario(tables), policy, episodes=1, seed=seed)["dropped"]).tolist()


def simulate_rival(tables: dict[str, Any], seed: int) -> list[bool]:
    """The same under the rival that stands for a well-tuned HAProxy."""
    episode = draw_episode(make_scenario(tables), seed, 0)
    return (~best_play(episode, RIVAL).tasks["dropped"]).tolist()
