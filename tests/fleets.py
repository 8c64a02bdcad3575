"""Small episodes, built by hand or at random, and a way to play them with fixed placements."""

import random
from dataclasses import replace
from itertools import repeat

import numpy as np

from edgepick_policy.model.placement import Placement
from edgepick_policy.query import Answer
from edgepick_simulator.engine.simulation import Simulation
from edgepick_simulator.scenario.loading import make_scenario
from edgepick_simulator.workload.episode import ARRIVAL, draw_episode

# With these, a task's gigacycles are its seconds of work, and its megabits its seconds of upload.
DEVICES = {"count": 4, "cpu_ghz": 1, "uplink_mbps": 1}
EDGE = {"cpu_ghz": 1}
KIND = {"rate_per_second": 1, "size_mbit": 1, "cycles": 1e9, "deadline_seconds": 100}


def _groups(defaults, groups):
    merged = [defaults | group for group in groups]
    return [{key: value for key, value in group.items() if value is not None} for group in merged]


def scenario(devices=({},), edges=({},), kinds=({},), **keys):
    """Each group is given as its differences from the defaults above. None takes a key away."""
    groups = {
        "devices": _groups(DEVICES, devices),
        "edges": _groups(EDGE, edges),
        "tasks": _groups(KIND, kinds),
    }
    (tables,) = _groups({"duration_seconds": 1}, [groups | keys])
    return make_scenario(tables)


def drawn(seed=0, **keys):
    return draw_episode(scenario(**keys), seed, 0)


def task(at=0, device=0, *, work=1, mbit=0, deadline=100, stated=None, result_mbit=0, kind=0):
    """`at` is in slots where there are slots. `work` and `stated` are in gigacycles."""
    stated = work if stated is None else stated
    return (at, device, kind, mbit * 1e6, stated * 1e9, work * 1e9, deadline, result_mbit * 1e6)


def episode_of(tasks, **keys):
    return replace(drawn(**keys), tasks=np.array(tasks, ARRIVAL))


def play(episode, placements, asks_service=False):
    """The queries and the results, with a placement for each task or one for all."""
    placements = repeat(placements) if isinstance(placements, Placement) else iter(placements)
    simulation, queries = Simulation(episode, asks_service), []
    while query := simulation.next_query():
        queries.append(query)
        simulation.place(Answer(next(placements), 0.0))
    return queries, simulation.outcome().tasks


def placements_of(results):
    return [Placement(*fields) for fields in results["placement"].tolist()]


def delays_of(results):
    """In seconds, with None for a drop."""
    return [None if result["dropped"] else float(result["delay_seconds"]) for result in results]


def random_episode(seed, slotted, seconds=3, uplink_trace=None, production=False, site=False):
    """A small, busy fleet with a random mix of all features. Its first group may follow an uplink trace.

    With `production`, it may also have deadline edges, giving up, importance and a wait for each answer.
    With `site`, it may also have batches, surcharges, splits and, in continuous time, access points.
    """
    rng = random.Random(seed)

    def maybe(**keys):
        return keys if rng.random() < 0.4 else {}

    radio = {"bandwidth_mhz": [1, 4], "noise_dbm": -80, "distance_m": [20, 100], "coherence_seconds": 0.13}
    devices = [
        {"name": name, "count": rng.randint(1, 3), "cpu_ghz": [0.5, 3], "uplink_mbps": [2, 20]}
        | maybe(uplink_mbps=None, radio=radio)
        | maybe(downlink_mbps=[5, 50])
        | maybe(edges_in_reach=rng.randint(0, 2))
        | (maybe(asks=False) if name == "b" else {})
        for name in "ab"
    ]
    if uplink_trace:
        devices[0] |= {"uplink_mbps": None, "radio": None, "uplink_trace": uplink_trace}
    edges = [
        {"name": name, "cpu_ghz": [1, 8], "workers": rng.randint(1, 3)}
        | {"sharing": rng.choice(["equal", "fifo", "none"])}
        | maybe(round_trip_ms=[0, 150])
        | maybe(reports_queued_seconds=rng.random() < 0.5)
        | (
            maybe(fails_at_seconds=[0, seconds], **maybe(recovers_after_seconds=[0.1, 1]))
            or maybe(slows_at_seconds=[0, seconds], slows_to=[0.1, 1])
        )
        for name in "xyz"
    ]
    kinds = [
        {"rate_per_second": [1, 4], "size_mbit": [0, 2], "cycles": [0, 1e9], "deadline_seconds": [0.2, 1.5]}
        | {"arrivals": rng.choice(["poisson", "periodic", "bursts"])}
        | maybe(result_mbit=[0, 1])
        | maybe(work_noise=2, work_bias=rng.choice([0.5, 1, 2]))
        | (
            maybe(runs_on=rng.sample("abxyz", 3))
            or maybe(cycles=None, run_ms={"a": 400, "x": [20, 200], "y": 90})
        )
        for _ in range(2)
    ]
    keys = {"duration_seconds": seconds, "slot_seconds": 0.1 if slotted else None} | maybe(load_lag_samples=2)
    if production:
        keys |= {"late_tasks": rng.choice(["run", "stop"])} | maybe(query_round_trip_ms=rng.uniform(0, 120))
        for edge in edges:
            edge |= maybe(sharing="deadline")
        for kind in kinds:
            kind |= maybe(may_drop=True) | maybe(importance=rng.choice([0.5, 20]))
            kind |= maybe(rate_per_second=[4, 12])
    if site:
        keys |= maybe(seconds_per_joule=rng.choice([0.02, 0.5])) | maybe(seconds_per_money=1)
        points = [
            {"name": name, "count": rng.randint(1, 2), "uplink_mbps": [2, 20]}
            | maybe(**maybe(shared_airtime=False))
            | maybe(edges=rng.sample("xyz", 2))
            for name in "pq"
        ]
        for group in devices:
            group |= {"compute_watts": [0, 4], "upload_watts": [0, 4]} | maybe(battery_joules=[1, 20])
            if not (slotted or group.get("uplink_trace")) and rng.random() < 0.6:
                keys["access_points"] = points
                group |= {"access_points": ["p", "q"], "radio": None}
                group |= maybe(roaming={"stay_seconds": rng.uniform(0.2, 2), "gap_ms": [0, 300]})
        for edge in edges:
            batching = {"max_batch": rng.randint(2, 6), "batch_increment": rng.choice([0, 0.2, 1])}
            edge |= maybe(sharing=rng.choice(["fifo", "deadline"]), **batching) | maybe(price_per_hour=3600)
        for kind in kinds:
            splits = [
                {"name": str(share), "device_share": share, "size_mbit": rng.uniform(0, 1)}
                | maybe(edge_share=rng.random())
                for share in rng.sample([0, 0.1, 0.3, 0.6, 1], 3)
            ]
            kind |= maybe(splits=splits) | maybe(local_penalty_seconds=0.3)
    return drawn(seed, devices=devices, edges=edges, kinds=kinds, **keys)
