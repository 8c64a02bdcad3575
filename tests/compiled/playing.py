"""Decides some tasks in each way that the product can. `python -m compiled.playing` prints them as JSON."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_server.auth.access import Caller
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.warm_up import warm_up
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scoring.bound import bound_seconds
from fleets import random_episode
from servers import InProcess, make_edge, make_request
from virtual_site import Machine, VirtualSite

PAPER_POLICY = str(Path(__file__).parents[1] / "released/0.1.0/paper.safetensors")


def simulated():
    policies = map(load_policy, (*RULES, "default", PAPER_POLICY))
    episodes = [random_episode(seed, slotted=seed % 2, seconds=2) for seed in range(4)]
    return {
        "placements": {
            policy.name: [simulate(episode, policy).tasks["placement"].tolist() for episode in episodes]
            for policy in policies
        },
        "bounds": list(map(bound_seconds, episodes)),
    }


def served():
    """Has long, numeric and empty ids, a retry, a reported edge, a simulated run and a refusal."""
    policy = load_policy("default")
    warm_up(policy)
    server = InProcess(policy)
    server.report_load(pb.ReportLoadRequest(edge_id="reported", load=1, cpu_hz=1e10))
    edges = [
        make_edge("é" * 200, load_history=np.linspace(0, 2, 20), sharing="SHARING_FIFO"),
        make_edge("1000"),
        make_edge("reported", cpu_hz=None),
    ]
    requests = [
        *(make_request(task_id=task_id, edges=edges) for task_id in ("", "300", "300", *"abcdefgh")),
        make_request(task_id="run", simulation={"run_id": "run", "slot_seconds": 0.1}),
        make_request(task_id="bad", edges=[make_edge(sharing=-1)]),
    ]
    answers = [server.decide(requests[0])]
    batch = server.decider.decide_batch(pb.BatchDecideRequest(requests=requests), Caller())
    results = pb.BatchDecideResponse.FromString(batch).results
    answers += [result.decision for result in results]
    return {
        "answers": [(one.placement, one.edge_id, one.task_id, one.decision_id[-4:]) for one in answers],
        "delays": [one.expected_delay_seconds for one in answers],
        "refusal": results[-1].error.message,
    }


def learned():
    site = VirtualSite({"a": Machine(0.05), "b": Machine(0.1), "broken": Machine(0.01, fault="error")}, 0.2)
    return {"learned": [attempt.place for attempt in site.play(4, rate=15)]}


def logged():
    with TemporaryDirectory() as folder:
        log = DecisionLog(Path(folder), 1 << 20)
        request = make_request(task_id='"é"\n', learned_times=True)
        request.task.splits.add(name="cut", device_cycles=1e6, size_bits=1e3, edge_cycles=1e8)
        InProcess(log=log).decide(request)
        log.close()
        line = json.loads(next(Path(folder).iterdir()).read_bytes())
    return {"logged": [line[name] for name in ("task_id", "split", "task", "device", "edges")]}


def as_json():
    return json.dumps(simulated() | served() | learned() | logged())


if __name__ == "__main__":
    print(as_json())
