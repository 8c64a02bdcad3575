"""Stores a release's decision log, and what its commands make of its files: `python storing.py FOLDER`.

It uses only the command and the gRPC API, so it runs under any version.
"""

import json
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub

EDGEPICK = [sys.executable, "-m", "edgepick_cli"]
SITE = "depot"
TASKS = 60
EDGE_HZ = {"gpu": 2e10, "shared": 1.5e10}
DEVICE_HZ = {"robot-0": 1e9, "robot-1": 1e9, "robot-2": 4e9}
KINDS = {"detect": (4e7, 0.25), "plan": (3e8, 1.0)}  # cycles, and deadline
UPLINK = 4e7
SLOWER = 1.25  # than stated, so that `calibrate` must read the outcomes


def edgepick(folder, *arguments):
    """Runs in the folder, so that no stored file names a path outside it."""
    return subprocess.check_output([*EDGEPICK, *arguments], cwd=folder, text=True)


@contextmanager
def serving(folder, *options):
    command = [*EDGEPICK, "serve", "--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0", *options]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Serving"))
            target = re.search(r" on (\S+),", ready)[1]
            with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
                yield OffloadingServiceStub(channel)
        finally:
            process.terminate()


def draw_query(rng, task_id):
    """The FIFO edge reports its own load and speed. The query states those of the equally shared one."""
    device_id, kind = rng.choice(list(DEVICE_HZ)), rng.choice(list(KINDS))
    cycles, deadline = KINDS[kind]
    task = pb.Task(
        kind=kind,
        size_bits=rng.randrange(200_000, 600_000),
        cycles=round(cycles * rng.uniform(0.5, 1.5)),
        deadline_seconds=deadline,
        result_bits=8000,
    )
    link = {"uplink_bits_per_second": UPLINK, "downlink_bits_per_second": 1e8, "round_trip_seconds": 0.004}
    shared = {"cpu_hz": EDGE_HZ["shared"], "sharing": pb.SHARING_EQUAL, "load_history": [rng.randrange(2)]}
    return pb.DecideRequest(
        site_id=SITE,
        device_id=device_id,
        task_id=task_id,
        task=task,
        device=pb.Device(cpu_hz=DEVICE_HZ[device_id]),
        edges=[pb.Edge(edge_id="gpu", **link), pb.Edge(edge_id="shared", **link, **shared)],
    )


def outcome_of(query, answer):
    run = SLOWER * query.task.cycles / EDGE_HZ.get(answer.edge_id, query.device.cpu_hz)
    network = SLOWER * (query.task.size_bits / UPLINK + 0.004) if answer.edge_id else None
    return pb.Outcome(
        decision_id=answer.decision_id,
        device_id=query.device_id,
        task_id=query.task_id,
        placement=answer.placement,
        edge_id=answer.edge_id,
        delay_seconds=run + (network or 0),
        deadline_seconds=query.task.deadline_seconds,
        run_seconds=run,
        network_seconds=network,
    )


def send_traffic(stub):
    rng = random.Random(1)

    def report(outcome):
        assert not stub.ReportOutcomes(pb.ReportOutcomesRequest(site_id=SITE, outcomes=[outcome])).errors

    gpu = {"edge_id": "gpu", "cpu_hz": EDGE_HZ["gpu"], "workers": 2, "sharing": pb.SHARING_FIFO}
    for number in range(TASKS):
        time.sleep(rng.expovariate(20))
        load = rng.randrange(4)
        stub.ReportLoad(pb.ReportLoadRequest(site_id=SITE, load=load, queued_seconds=0.01 * load, **gpu))
        query = draw_query(rng, f"task-{number}")
        outcome = outcome_of(query, stub.Decide(query))
        outcome.failed = number == TASKS // 2
        report(outcome)
    stub.Decide(query)  # a retry

    report(outcome_of(draw_query(rng, "fallback"), pb.DecideResponse(placement=pb.PLACEMENT_LOCAL)))
    refused, simulated = draw_query(rng, "refused"), draw_query(rng, "simulated")
    refused.task.cycles = -1
    simulated.simulation.run_id = "run"
    simulated.edges[0].cpu_hz = EDGE_HZ["gpu"]
    results = stub.BatchDecide(pb.BatchDecideRequest(requests=[refused, simulated])).results
    assert [result.WhichOneof("result") for result in results] == ["error", "decision"]


def policy_version(folder, file):
    query = draw_query(random.Random(1), "task")
    del query.edges[:]
    with serving(folder, f"--policy={file.name}") as stub:
        return stub.Decide(query).policy_version


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "calibrated").mkdir()  # fails if the release is stored already
    with serving(folder, "--decision-log=decision-log") as stub:
        send_traffic(stub)
    edgepick(folder, "calibrate", "decision-log", "--out=calibrated/site.toml")
    for file in [*folder.glob("user-scenarios/*.toml"), folder / "calibrated/site.toml"]:
        file.with_suffix(".check.json").write_text(edgepick(file.parent, "check", file.name, "--json"))
    versions = {file.name: policy_version(folder, file) for file in sorted(folder.glob("*.safetensors"))}
    (folder / "policy-versions.json").write_text(json.dumps(versions, indent=2) + "\n")
