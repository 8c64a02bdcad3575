"""Finds what holds a site back, by playing it again with one part at a time out of the way.

Where the late tasks spent their time would mislead: short of edges, a good policy queues them on devices.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.studies.goals import MET, excess
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import UNSHARED_WORKERS

# These name the parts in `plan --json`, so they stay as they were released.
EDGES = "edges"
UPLINKS = "uplinks"
RETURN_DELAY = "way back"
RUNNING_TIME = "running time"
DEVICE_CPUS = "device CPUs"
QUERIES = "query round trip"
SEVERAL = "several"
SPEEDUP = 100


def other_parts(scenario: Scenario) -> list[str]:
    """Those to try where more edges do not help."""
    queries = [QUERIES] if scenario.spec.query_round_trip_ms else []
    return [UPLINKS, RETURN_DELAY, RUNNING_TIME, DEVICE_CPUS, *queries]


def relieved(episode: Episode, part: str) -> Episode:
    """The episode with a worker for everyone at each edge, and with `part` many times as fast."""
    fleet, tasks, edges = episode.fleet, episode.tasks.copy(), episode.fleet.edges.copy()
    edges["workers"] = UNSHARED_WORKERS
    if part == UPLINKS:
        tasks["size_bits"] /= SPEEDUP  # which suits every kind of link, and leaves the work as it was
    elif part == RETURN_DELAY:
        tasks["result_bits"] /= SPEEDUP
        edges["round_trip_seconds"] /= SPEEDUP
    elif part == RUNNING_TIME:
        fleet = fleet._replace(edge_hz=fleet.edge_hz * SPEEDUP)
    elif part == DEVICE_CPUS:
        fleet = fleet._replace(device_hz=fleet.device_hz * SPEEDUP)
    elif part == QUERIES:
        episode = replace(episode, conditions=episode.conditions.copy())
        episode.conditions["query_round_trip"] = 0
    return replace(episode, fleet=fleet._replace(edges=edges), tasks=tasks)


def name_bottleneck(points: Mapping[str, Mapping[str, Any]]) -> str:
    """`points` has the result with each part relieved. If EDGES met the goal, the others are not needed."""
    if points[EDGES]["verdict"] == MET or excess(points[EDGES]["goals"]) < 1:
        return EDGES
    halfway = (excess(points[EDGES]["goals"]) + 1) / 2

    def helps(part: str) -> bool:
        return excess(points[part]["goals"]) < halfway

    def merit(part: str) -> tuple[float, float]:
        return max(1.0, excess(points[part]["goals"])), points[part]["mean_cost_seconds"]

    # Fast enough devices cure nearly anything, so they are blamed only if offloading cannot be mended.
    best = min((part for part in points if part not in (EDGES, DEVICE_CPUS)), key=merit)
    return best if helps(best) else DEVICE_CPUS if helps(DEVICE_CPUS) else SEVERAL
