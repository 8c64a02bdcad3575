"""Second tries, and tasks that are cancelled."""

import asyncio
from dataclasses import replace

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, DeadlinePassed, Device, InvalidQuery, Task
from scripted_service import eventually, refusing_target, ruled_out

TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10)


def failing(*places, clock=None, seconds=0):
    """For both functions: it raises at these places, and gives the name of any other."""

    def function(place="here"):
        if clock:
            clock.advance(seconds)
        if place in places:
            raise OSError(place)
        return place

    return {"local": function, "remote": function}


def path(service):
    return [(outcome.edge_id, outcome.failed, outcome.retried) for outcome in service.outcomes]


def run_blocking(target, edges, task, **functions):
    with Device(target, "robot", edges) as device:
        return device.run(task, **functions)


def run_async(target, edges, task, **functions):
    async def main():
        awaitables = {name: lambda *a, f=f: asyncio.to_thread(f, *a) for name, f in functions.items()}
        async with AsyncDevice(target, "robot", edges) as device:
            return await device.run(task, **awaitables)

    return asyncio.run(main())


@pytest.mark.parametrize("run", [run_blocking, run_async])
@pytest.mark.parametrize("edges", [["a", "b"], None])
def test_a_failed_task_is_decided_again_elsewhere_and_each_attempt_is_reported(service, clock, run, edges):
    service.site_edges = [pb.SiteEdge(edge_id="a"), pb.SiteEdge(edge_id="b")]
    result = run(service.target, edges, TASK, remote=failing("a", clock=clock, seconds=3)["remote"])

    assert (result.value, result.edge_id, str(result.edge_error)) == ("b", "b", "a")
    assert [decision.edge_id for decision in (result.decision, *result.attempts)] == ["a", "a", "b"]
    assert result.delay_seconds == pytest.approx(6)
    first, second = service.queries
    assert (second.task_id, second.attempt, ruled_out(second)) == (first.task_id, 1, ["a"])
    assert second.task.deadline_seconds == pytest.approx(7)
    assert path(service) == [("a", True, True), ("b", False, False)]
    last = service.outcomes[1]
    assert (last.decision_id, last.task_id, last.attempt) == ("2", first.task_id, 1)
    assert (last.earlier_seconds, last.delay_seconds, last.deadline_seconds) == pytest.approx((3, 3, 7))


def test_a_task_whose_local_function_raises_goes_to_an_edge(service):
    service.place = ""
    result = run_blocking(service.target, ["a"], TASK, **failing("here"))
    assert (result.value, result.edge_error, service.queries[1].device.cannot_run) == ("a", None, True)


def test_after_three_decisions_the_device_runs_the_task_itself(service):
    result = run_blocking(service.target, list("abcd"), TASK, **failing(*"abcd"))
    assert (result.value, result.placement, str(result.edge_error)) == ("here", "local", "a")
    assert len(result.attempts) == len(service.queries) == 3
    assert path(service) == [*((edge_id, True, True) for edge_id in "abc"), ("", False, False)]
    assert (service.outcomes[-1].attempt, service.outcomes[-1].decision_id) == (3, "")


def test_a_task_whose_edge_used_up_its_time_runs_locally_unless_it_may_be_dropped(service, clock):
    functions = failing("a", clock=clock, seconds=11)
    result = run_blocking(service.target, ["a", "b"], TASK, **functions)
    assert (result.value, result.missed_deadline, len(service.queries)) == ("here", True, 1)
    assert 0 < service.outcomes[1].deadline_seconds < 1e-6
    with pytest.raises(DeadlinePassed) as caught:
        run_blocking(service.target, ["a", "b"], replace(TASK, drop_late=True), **functions)
    assert str(caught.value.__cause__) == "a"
    assert path(service)[2:] == [("a", True, False)]


@pytest.mark.parametrize(("place", "error"), [("a", "a"), ("", "here")])
def test_a_task_that_must_not_run_twice_raises_its_first_error(service, place, error):
    service.place = place
    with pytest.raises(OSError, match=error):
        run_blocking(service.target, ["a", "b"], replace(TASK, retry_locally=False), **failing("a", "here"))
    assert path(service) == [(place, True, False)]


def test_a_task_that_fails_everywhere_raises_the_local_error_or_else_the_last_edges(service):
    service.place, functions = "", failing("a", "b", "here")
    with refusing_target() as down:
        for target in (service.target, down):
            with pytest.raises(OSError, match="here"):
                run_blocking(target, ["a", "b"], TASK, **functions)
    with pytest.raises(OSError, match="b"):
        run_blocking(service.target, ["a", "b"], TASK, remote=functions["remote"])
    assert [outcome.retried for outcome in service.outcomes] == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("script", "local", "raised"),
    [
        ({"answer": {"placement": pb.PLACEMENT_NONE}}, None, OSError),
        ({"answer": {"placement": pb.PLACEMENT_DROP}}, None, OSError),
        ({"answer": {"placement": pb.PLACEMENT_DROP}}, pytest.fail, DeadlinePassed),
        ({"error": grpc.StatusCode.INVALID_ARGUMENT}, None, InvalidQuery),
    ],
)
def test_a_second_decision_that_places_nothing_gives_the_last_outcome(service, script, local, raised):
    def remote(edge_id):
        vars(service).update(script)
        raise OSError

    with pytest.raises(raised):
        run_blocking(service.target, ["a", "b"], replace(TASK, drop_late=True), local=local, remote=remote)
    assert path(service) == [("a", True, True), ("", True, False)]
    assert (service.outcomes[1].placement, service.outcomes[1].attempt) == (pb.PLACEMENT_DROP, 1)


def test_an_interrupted_task_is_cancelled_and_not_tried_again(service):
    def remote(edge_id):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_blocking(service.target, ["a", "b"], TASK, local=pytest.fail, remote=remote)
    assert (path(service), service.outcomes[0].cancelled) == ([("a", True, False)], True)


def test_a_task_that_is_cancelled_while_it_waits_for_a_local_worker_is_skipped(service):
    async def main():
        async with AsyncDevice(service.target, "robot", []) as device:
            functions = {"local": asyncio.Event().wait, "remote": pytest.fail}
            running, waiting = (asyncio.create_task(device.run(TASK, **functions)) for _ in range(2))
            await asyncio.sleep(0)
            await device.decide(TASK)  # which waits for both decisions
            for task in (waiting, running):
                task.cancel()
                await asyncio.wait([task])

    asyncio.run(main())
    ends = [(one.placement, one.failed, one.cancelled, one.skipped) for one in service.outcomes]
    assert ends == [(pb.PLACEMENT_LOCAL, True, True, True), (pb.PLACEMENT_LOCAL, True, True, False)]


def test_a_task_that_is_cancelled_while_it_waits_for_its_decision_gives_the_booking_back(service):
    async def main():
        async with AsyncDevice(service.target, "robot", ["a"]) as device:
            asking = asyncio.create_task(device.run(TASK, remote=pytest.fail))
            await asyncio.sleep(0)
            asking.cancel()
            await asyncio.to_thread(eventually, lambda: service.outcomes)
            return await device.decide(TASK)

    service.answer = {"upload_seconds": 50}
    assert asyncio.run(main()).fallback is None
    (outcome,) = service.outcomes
    assert (outcome.decision_id, outcome.placement, outcome.cancelled) == ("1", pb.PLACEMENT_DROP, True)
    assert service.queries[1].device.uplink_wait_seconds == 0
