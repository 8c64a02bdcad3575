import asyncio
import subprocess
import sys
from dataclasses import replace

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, DeadlinePassed, Device, Edge, InvalidQuery, NoPlacement, Task, Timed
from edgepick_client.device.connection import MAX_WAITING_OUTCOMES, Connection
from scripted_service import eventually, refusing_target

TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10)
EITHER = {"local": lambda: "here", "remote": lambda edge_id: edge_id}


def fail(*_):
    raise TimeoutError("no reply")


def test_importing_the_sdk_loads_only_grpcio_and_protobuf():
    code = "import sys, grpc; old = {*sys.modules}; import edgepick_client; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert packages <= {"edgepick_client", "edgepick", "google", "grpc", "typing_extensions"}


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
    first, second = service.outcomes
    assert first.task == second.task == pb.Task(kind="detect", cycles=1, size_bits=1e6)
    assert first.device_model == service.queries[0].device.model != ""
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


def test_a_trial_is_the_services_and_reports_its_true_times(service):
    service.answer = {"trial": True}
    with Device(service.target, "robot", ["a"]) as device:
        assert device.run(TASK, remote=lambda _: Timed(None, run_seconds=0.5)).decision.trial
    assert service.outcomes[0].run_seconds == 0.5


def test_a_query_with_no_hints_states_no_speed_or_link(service):
    with Device(service.target, "robot", ["a"], model="arm") as device:
        device.run(TASK, **EITHER)
        device.set_edges(None)
        device.decide(TASK)
    named, sites = service.queries
    assert (named.learned_times, named.site_edges, named.no_outcome) == (True, False, False)
    assert (list(named.edges), named.device) == ([pb.Edge(edge_id="a")], pb.Device(model="arm"))
    assert (sites.learned_times, sites.site_edges, sites.no_outcome) == (True, True, True)
    assert not sites.edges


def test_a_query_states_the_hints_as_given_and_leaves_what_was_measured_to_the_site(service, clock):
    service.place, task = "", replace(TASK, work=6, local_seconds=3, edge_seconds=2)
    edge = Edge("a", uplink_bits_per_second=1e5, round_trip_seconds=0.25)
    with Device(service.target, "robot", [edge]) as device:
        device.run(task, local=lambda: clock.advance(0.5), remote=fail)
        device.decide(replace(task, work=60))
    hinted, measured = service.queries
    (stated,) = hinted.edges
    assert (stated.cpu_hz, stated.uplink_bits_per_second, stated.round_trip_seconds) == (3, 1e5, 0.25)
    assert (hinted.device.cpu_hz, measured.device.cpu_hz) == pytest.approx((2, 20))


@pytest.mark.parametrize(
    ("trial", "run", "network", "urgent"),
    [
        (False, 1.4, 0.7, False),
        (True, 1, 1, True),
        (False, 1.6, 1, True),
        (False, 0.6, 1, True),
        (False, 1, 1.6, True),
    ],
)
def test_the_service_hears_at_once_of_a_trial_or_a_time_that_is_far_from_its_forecast(
    service, clock, monkeypatch, trial, run, network, urgent
):
    def remote(edge_id):
        clock.advance(run + network)
        return Timed(None, run)

    urgencies = []
    monkeypatch.setattr(Connection, "report", lambda _, outcome, urgent=False: urgencies.append(urgent))
    service.answer = {"trial": trial, "run_seconds": 1, "network_seconds": 1}
    with Device(service.target, "robot", ["a"]) as device:
        device.run(TASK, remote=remote)
    assert urgencies == [urgent]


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


def test_each_task_sees_the_compute_wait_of_those_that_were_placed_before_it(service, clock):
    service.answer = {"run_seconds": 100}
    with Device(service.target, "robot", []) as device:
        device.run(TASK, local=lambda: [device.decide(TASK) for _ in range(2)], remote=fail)
        clock.advance(TASK.deadline_seconds)
        device.decide(TASK)
    waits = [query.device.compute_wait_seconds for query in service.queries]
    assert waits == pytest.approx([0, 100, 100 + TASK.deadline_seconds, 0])


def test_earlier_uploads_show_as_uplink_wait(service, clock):
    service.answer = {"upload_seconds": 3}
    with Device(service.target, "robot", ["a"]) as device:
        for _ in range(3):
            device.decide(TASK)
            clock.advance(1)
    assert [query.device.uplink_wait_seconds for query in service.queries] == pytest.approx([0, 2, 4])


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


def test_outcomes_that_cannot_be_sent_are_bounded_and_counted():
    with refusing_target() as target, Device(target, "robot", []) as device:
        for _ in range(MAX_WAITING_OUTCOMES + 5):
            device.run(TASK, **EITHER)
        assert device.lost_outcomes == 5
