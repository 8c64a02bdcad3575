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
AIR = "shared airtime"
HANDOVERS = "handovers"
SEVERAL = "several"
SPEEDUP = 100


def other_parts(scenario: Scenario) -> list[str]:
    """Those to try where more edges do not help."""
    spec = scenario.spec
    has = {
        QUERIES: spec.query_round_trip_ms > 0,
        AIR: any(points.shared_airtime for points in spec.access_points),
        HANDOVERS: any(group.roaming for group in spec.devices),
    }
    return [UPLINKS, RETURN_DELAY, RUNNING_TIME, DEVICE_CPUS, *(part for part in has if has[part])]


def relieved(episode: Episode, part: str) -> Episode:
    """The episode with a worker for everyone at each edge, and with `part` many times as fast, or gone."""
    fleet, tasks, edges = episode.fleet, episode.tasks.copy(), episode.fleet.edges.copy()
    edges["workers"], edges["max_batch"] = UNSHARED_WORKERS, 1  # a batch would only slow its tasks
    if part == UPLINKS:
        tasks["size_bits"] /= SPEEDUP  # which suits every kind of link, and leaves the work as it was
        fleet = fleet._replace(kinds=fleet.kinds.copy())
        fleet.kinds["split_bits"] /= SPEEDUP
    elif part == AIR:
        fleet = fleet._replace(access_points=fleet.access_points.copy())
        fleet.access_points["is_shared"] = False
    elif part == HANDOVERS:
        fleet = fleet._replace(visits=fleet.visits.copy())
        fleet.visits["connected"] = fleet.visits["starts"]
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

    def merit(part: str) -> tuple[float, bool, float]:
        """Faster uplinks also cure crowded air, so where both would do, the air is named."""
        return max(1.0, excess(points[part]["goals"])), part != AIR, points[part]["mean_cost_seconds"]

    # Fast enough devices cure nearly anything, so they are blamed only if offloading cannot be mended.
    best = min((part for part in points if part not in (EDGES, DEVICE_CPUS)), key=merit)
    return best if helps(best) else DEVICE_CPUS if helps(DEVICE_CPUS) else SEVERAL
