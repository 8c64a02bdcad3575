import asyncio
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, DeadlinePassed, Device, Edge, InvalidQuery, NoPlacement, Task, Timed
from edgepick_client.device.connection import MAX_WAITING_OUTCOMES
from scripted_service import eventually, refusing_target

TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10)
EITHER = {"local": lambda: "here", "remote": lambda edge_id: edge_id}


def fail(*_):
    raise TimeoutError("no reply")


def test_importing_the_sdk_loads_only_grpcio_and_protobuf():
    code = "import sys, grpc; old = {*sys.modules}; import edgepick_client; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert packages <= {"edgepick_client", "edgepick", "google", "grpc"}


def test_a_task_runs_where_the_service_says_and_its_outcome_is_reported(service, clock):
    def remote(edge_id):
        clock.advance(0.05)
        return Timed(edge_id, run_seconds=0.01, wait_seconds=0.02)

    with Device(service.target, "robot", ["a", "b"], site_id="main hall") as device:
        service.place = "b"
        there = device.run(replace(TASK, edge_seconds=0.01), local=fail, remote=remote)
        service.place = ""
        here = device.run(TASK, local=lambda: clock.advance(0.02), remote=fail)

    assert (there.value, there.placement, there.decision.fallback, here.placement) == (
        "b",
        "edge",
        None,
        "local",
    )
    assert service.metadata["edgepick-site"] == "main%20hall"
    assert service.queries[0].task.kind == "detect"
    first, second = service.outcomes
    assert (first.decision_id, first.edge_id, first.run_seconds) == ("1", "b", 0.01)
    assert (first.network_seconds, first.delay_seconds) == pytest.approx((0.02, 0.05))
    assert second.placement == pb.PLACEMENT_LOCAL
    assert second.run_seconds == pytest.approx(0.02)


def test_an_untimed_edge_call_reports_no_running_time(service):
    with Device(service.target, "robot", ["a"]) as device:
        device.run(TASK, remote=str)
    (outcome,) = service.outcomes
    assert not outcome.HasField("run_seconds")
    assert not outcome.HasField("network_seconds")


def test_a_trial_reports_no_running_time_to_be_set_against_its_made_up_one(service):
    with Device(service.target, "robot", ["a"]) as device:
        for _ in range(2):
            device.run(TASK, remote=lambda _: Timed(None, run_seconds=0.5))
    assert [outcome.HasField("run_seconds") for outcome in service.outcomes] == [False, True]


def test_a_task_sent_on_a_guess_during_a_trial_reports_no_running_time(service):
    with Device(service.target, "robot", ["a"]) as device:
        result = device.run(TASK, remote=lambda _: device.run(TASK, remote=lambda _: Timed(None, 0.5)))
    assert result.value.decision.trial
    assert not service.outcomes[0].HasField("run_seconds")


def test_outcomes_whose_report_fails_are_sent_again(service):
    service.outcome_errors = [grpc.StatusCode.UNAVAILABLE]
    with Device(service.target, "robot", ["a"]) as device:
        device.run(TASK, **EITHER)
        eventually(lambda: service.outcomes)
    assert (len(service.outcomes), device.lost_outcomes) == (1, 0)


def test_a_restarted_device_does_not_reuse_task_ids(service):
    for _ in range(2):
        with Device(service.target, "robot", ["a"]) as device:
            device.decide(TASK)
    assert service.queries[0].task_id != service.queries[1].task_id


def test_each_task_of_a_burst_sees_the_compute_wait_of_those_before_it(service, clock):
    service.place = ""
    task = replace(TASK, local_seconds=100)

    async def local():
        while len(service.queries) < 3:
            await asyncio.sleep(0.01)

    async def burst():
        async with AsyncDevice(service.target, "robot", []) as device:
            await asyncio.gather(*(device.run(task, local=local, remote=fail) for _ in range(3)))
            await device.decide(task)

    asyncio.run(burst())
    waits = [query.device.compute_wait_seconds for query in service.queries]
    assert waits == pytest.approx([0, 100, 200, 0])


def test_earlier_decisions_show_as_backlog_once_uploaded_and_as_uplink_wait_until_then(service, clock):
    service.place = "a"
    with Device(service.target, "robot", [Edge("a", uplink_bits_per_second=1e5)]) as device:
        for size in (0, 8e5, 0):
            device.decide(replace(TASK, size_bits=size, work=7, edge_seconds=2))
    assert service.queries[1].edges[0].backlog_cycles == pytest.approx(7)
    assert service.queries[2].device.uplink_wait_seconds == pytest.approx(8)


def test_a_task_whose_edge_raises_runs_locally_and_the_edge_is_ejected(service, clock):
    with Device(service.target, "robot", ["a", "b"]) as device:
        service.place = "a"
        result = device.run(TASK, local=lambda: "here", remote=fail)
        service.place = ""
        device.decide(TASK)
        clock.advance(1)
        device.decide(TASK)
    assert (result.value, result.placement, result.decision.edge_id) == ("here", "local", "a")
    assert isinstance(result.edge_error, TimeoutError)
    assert [edge.edge_id for edge in service.queries[1].edges] == ["b"]
    assert [edge.edge_id for edge in service.queries[2].edges] == ["a", "b"]


@pytest.mark.parametrize(("local", "retry"), [(None, True), (str, False)])
def test_an_edges_error_is_raised_if_the_task_may_not_run_locally(service, local, retry):
    service.place = "a"
    with Device(service.target, "robot", ["a"]) as device, pytest.raises(TimeoutError, match="no reply"):
        device.run(replace(TASK, retry_locally=retry), local=local, remote=fail)
    assert service.outcomes[0].failed


def test_a_task_that_can_run_nowhere_raises_with_or_without_the_service(service):
    with refusing_target() as down:
        for target in (service.target, down):
            with Device(target, "robot", []) as device, pytest.raises(NoPlacement):
                device.run(TASK, remote=str)


def test_a_late_task_is_dropped_and_a_cancelled_one_frees_the_device(service):
    async def main():
        async with AsyncDevice(service.target, "robot", []) as device:
            hog = asyncio.create_task(device.run(TASK, local=asyncio.Event().wait, remote=fail))
            await asyncio.sleep(0)
            with pytest.raises(DeadlinePassed):
                await device.run(
                    replace(TASK, deadline_seconds=0.05, drop_late=True), local=fail, remote=fail
                )
            hog.cancel()
            return await device.run(TASK, local=lambda: asyncio.sleep(0, "done"), remote=fail)

    assert asyncio.run(main()).value == "done"
    assert [outcome.failed for outcome in service.outcomes] == [True, True, False]
    assert [outcome.skipped for outcome in service.outcomes] == [True, False, False]


def test_an_invalid_query_raises(service):
    with pytest.raises(InvalidQuery, match=r"^size_bits"):
        Task("detect", float("nan"), 1)
    service.error = grpc.StatusCode.INVALID_ARGUMENT
    with Device(service.target, "robot", ["a"]) as device, pytest.raises(InvalidQuery, match="as scripted"):
        device.decide(TASK)


def test_an_overloaded_service_is_left_alone_until_it_recovers(service):
    service.error = grpc.StatusCode.RESOURCE_EXHAUSTED
    with Device(service.target, "robot", ["a"]) as device:
        assert {device.run(TASK, **EITHER).decision.fallback for _ in range(200)} == {"overloaded"}
        assert len(service.queries) < 20
        service.error = None
        eventually(lambda: device.decide(TASK).fallback is None)


def test_a_service_too_slow_for_one_kind_of_task_still_decides_for_a_patient_one(service):
    service.delay_seconds = 0.2
    with Device(service.target, "robot", ["a"]) as device:
        assert {device.decide(replace(TASK, budget_seconds=0.02)).fallback for _ in range(20)} == {"slow"}
        assert device.decide(TASK).fallback is None
    assert len(service.queries) <= 3


def test_the_fallback_spreads_tasks_over_the_edges_that_have_not_failed(clock):
    task = replace(TASK, local_seconds=9, edge_seconds=1e-3, size_bits=0)
    with refusing_target() as target, Device(target, "robot", ["a", "b", "c", "d"]) as device:
        failed = device.run(replace(task, kind="other"), local=str, remote=fail).decision.edge_id
        decisions = [device.decide(task) for _ in range(150)]
    counts = Counter(decision.edge_id for decision in decisions)
    assert {decision.fallback for decision in decisions} == {"down"}
    assert counts.keys() == {"a", "b", "c", "d"} - {failed}
    assert min(counts.values()) > 20


def test_outcomes_that_cannot_be_sent_are_bounded_and_counted():
    with refusing_target() as target, Device(target, "robot", []) as device:
        for _ in range(MAX_WAITING_OUTCOMES + 5):
            device.run(TASK, **EITHER)
        assert device.lost_outcomes == 5
