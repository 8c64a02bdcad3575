"""A device's tasks that are given up, or skipped in a queue."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, DeadlinePassed, Device, InvalidQuery, Task
from scripted_service import refusing_target

TASK = Task("detect", 1e6, 10, local_seconds=4, edge_seconds=1, budget_seconds=10, drop_late=True)
GIVE_UP = {"placement": pb.PLACEMENT_DROP, "edge_id": "", "reason": pb.REASON_CROWDED_OUT}
NEITHER = {"local": pytest.fail, "remote": pytest.fail}


def skipping(clock, after_seconds):
    def remote(edge_id):
        clock.advance(after_seconds)
        raise DeadlinePassed

    return remote


def test_a_query_says_what_its_task_is_worth(service):
    with Device(service.target, "robot", ["a"]) as device:
        device.decide(replace(TASK, importance=20))
        device.decide(replace(TASK, drop_late=False))
    assert [(query.task.importance, query.task.may_drop) for query in service.queries] == [
        (20, True),
        (1, False),
    ]
    with pytest.raises(InvalidQuery, match=r"^importance"):
        replace(TASK, importance=0)


def test_a_querys_waits_are_at_least_the_time_to_ask(service):
    service.delay_seconds = 0.02
    with Device(service.target, "robot", ["a"]) as device:
        for _ in range(2):
            device.run(TASK, remote=str)
    first, second = (query.device for query in service.queries)
    assert first.compute_wait_seconds == first.uplink_wait_seconds == 0
    assert second.compute_wait_seconds == second.uplink_wait_seconds >= 0.02


def test_a_task_that_is_given_up_raises_with_the_reason_and_runs_nowhere(service):
    async def with_asyncio(method, **functions):
        async with AsyncDevice(service.target, "camera", ["a"]) as device:
            await getattr(device, method)(TASK, **functions)

    service.answer = GIVE_UP
    with Device(service.target, "robot", ["a"]) as device:
        for call in (
            lambda: device.run(TASK, **NEITHER),
            lambda: device.decide(TASK),
            lambda: asyncio.run(with_asyncio("run", **NEITHER)),
            lambda: asyncio.run(with_asyncio("decide")),
        ):
            with pytest.raises(DeadlinePassed, match="crowded_out") as caught:
                call()
            assert caught.value.reason == "crowded_out"
    outcomes = sorted((one.decision_id, one.placement, one.failed, one.skipped) for one in service.outcomes)
    assert outcomes == [("1", pb.PLACEMENT_DROP, True, False), ("3", pb.PLACEMENT_DROP, True, False)]


def test_the_fallback_gives_up_only_a_droppable_task_that_is_late_everywhere(clock):
    hopeless = replace(TASK, local_seconds=11, edge_seconds=12)
    with refusing_target() as target, Device(target, "robot", ["a"]) as device:
        with pytest.raises(DeadlinePassed) as caught:
            device.run(hopeless, **NEITHER)
        assert caught.value.reason == "too_late"
        assert device.decide(replace(hopeless, drop_late=False)).placement == "local"
        assert device.decide(replace(hopeless, kind="quick there", edge_seconds=9)).placement == "edge"


def test_one_slow_run_does_not_have_a_kind_given_up_for_ever(clock):
    task, results = replace(TASK, local_seconds=None), []
    with refusing_target() as target, Device(target, "robot", []) as device:
        device.run(task, local=lambda: clock.advance(60), remote=pytest.fail)
        for _ in range(20):
            clock.advance(2)
            with suppress(DeadlinePassed):
                results.append(device.run(task, local=lambda: clock.advance(1), remote=pytest.fail))
    assert 10 < len(results) < 20


def test_a_task_that_is_skipped_at_its_deadline_is_not_run_again(service, clock):
    with Device(service.target, "robot", ["a", "b"]) as device, pytest.raises(DeadlinePassed) as caught:
        device.run(TASK, local=pytest.fail, remote=skipping(clock, 10))
    (outcome,) = service.outcomes
    assert (outcome.edge_id, outcome.failed, outcome.skipped, outcome.retried) == ("a", True, True, False)
    assert caught.value.reason == "skipped"


def test_a_skipped_task_is_decided_again_if_there_is_still_time(service, clock):
    with Device(service.target, "robot", ["a"]) as device:
        result = device.run(TASK, local=lambda: "here", remote=skipping(clock, 5))
    assert (result.value, type(result.edge_error)) == ("here", DeadlinePassed)
    assert [(one.edge_id, one.skipped) for one in service.outcomes] == [("a", True), ("", False)]
