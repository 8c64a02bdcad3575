"""Tasks that start on the device and end on an edge."""

import asyncio
from dataclasses import replace

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import (
    AsyncDevice,
    DeadlinePassed,
    Device,
    Edge,
    InvalidQuery,
    Split,
    Task,
    TaskContext,
    Timed,
)
from scripted_service import refusing_target
from servers import running_server

SPLITS = [Split("early", 0.25, 1e5), Split("late", 0.75, 1e4, edge_share=0.5)]
TASK = Task("detect", 1e7, 10, work=8, budget_seconds=10, local_seconds=4, edge_seconds=0.4, splits=SPLITS)


def fail(*_):
    raise OSError


def echo(*arguments):
    return arguments


def offered(task):
    return [(each.name, each.device_cycles, each.size_bits, each.edge_cycles) for each in task.splits]


@pytest.fixture
def device(service, clock):
    service.answer = {"split": "early", "device_run_seconds": 1}
    with Device(service.target, "robot", ["a", "b"]) as made:
        yield made


def test_each_part_runs_in_its_place_and_is_timed_apart(service, device, clock):
    def first(split):
        clock.advance(1)
        return f"up to {split}"

    def remote(*arguments):
        context = TaskContext.current()
        assert (context.split, context.work, context.seconds_left) == ("early", 6, pytest.approx(9))
        clock.advance(0.5)
        return Timed(arguments, 0.3)

    result = device.run(TASK, local=pytest.fail, first=first, remote=remote)
    device.close()
    assert (result.value, result.split, result.decision.split) == (
        ("a", "early", "up to early"),
        "early",
        "early",
    )
    assert offered(service.queries[0].task) == [("early", 2, 1e5, 6), ("late", 6, 1e4, 4)]
    (outcome,) = service.outcomes
    assert (outcome.split, outcome.task.cycles, offered(outcome.task)) == ("early", 8, [("early", 2, 1e5, 6)])
    times = outcome.device_run_seconds, outcome.run_seconds, outcome.network_seconds
    assert times == pytest.approx((1, 0.3, 0.2))


def test_a_task_that_is_sent_whole_has_no_first_part(service, device):
    service.answer = {}
    assert device.run(TASK, local=pytest.fail, first=pytest.fail, remote=echo).value == ("a", "", None)


def test_a_first_part_takes_a_local_worker_and_is_in_the_stated_waits(service):
    async def main():
        began, go_on = asyncio.Queue(), asyncio.Event()

        async def first(split):
            began.put_nowait(split)
            await go_on.wait()

        async def remote(*_):
            await asyncio.sleep(0)

        async with AsyncDevice(service.target, "robot", ["a"]) as device:
            runs = [
                asyncio.create_task(device.run(TASK, local=fail, first=first, remote=remote)) for _ in "12"
            ]
            await began.get()
            await device.decide(TASK)  # which waits for the second's answer
            await device.decide(TASK)
            assert began.empty()
            go_on.set()
            assert [result.split for result in await asyncio.gather(*runs)] == ["early"] * 2

    service.answer = {"split": "early", "device_run_seconds": 1, "upload_seconds": 3}
    asyncio.run(main())
    stated = service.queries[-1].device  # behind both runs and the first `decide`
    assert (stated.compute_wait_seconds, stated.uplink_wait_seconds) == pytest.approx((3, 10), abs=0.5)


def test_a_decided_split_holds_the_device_only_for_its_first_part(service, device, clock):
    for seconds in (0.25, 2, 0):
        assert device.decide(TASK).split == "early"
        clock.advance(seconds)
    assert [query.device.compute_wait_seconds for query in service.queries] == pytest.approx([0, 0.75, 0])


def test_the_first_part_does_not_run_again_when_its_edge_fails(service, device):
    def remote(edge_id, split, value):
        return fail() if edge_id == "a" else value

    values = ["once"]
    result = device.run(TASK, local=pytest.fail, first=lambda _: values.pop(), remote=remote)
    device.close()
    assert (result.value, result.edge_id, result.split) == ("once", "b", "early")
    assert offered(service.queries[1].task) == [("early", 0, 1e5, 6), ("late", 6, 1e4, 4)]
    ends = [(each.edge_id, each.failed, each.HasField("device_run_seconds")) for each in service.outcomes]
    assert ends == [("a", True, True), ("b", False, False)]


def test_a_first_part_that_raises_is_the_devices_fault_and_the_task_goes_whole(service, device):
    result = device.run(TASK, local=pytest.fail, first=fail, remote=echo)
    assert (result.value, result.split, result.edge_error) == (("a", "", None), "", None)
    with pytest.raises(OSError):  # noqa: PT011
        device.run(replace(TASK, retry_locally=False), local=pytest.fail, first=fail, remote=pytest.fail)
    device.close()
    assert service.queries[1].device.cannot_run
    failure = service.outcomes[0]
    assert (failure.placement, failure.edge_id, failure.failed) == (pb.PLACEMENT_LOCAL, "", True)


def test_a_task_that_is_late_after_its_first_part_is_sent_only_if_it_is_still_wanted(service, device, clock):
    functions = {"local": pytest.fail, "first": lambda _: clock.advance(11)}
    with pytest.raises(DeadlinePassed):
        device.run(replace(TASK, drop_late=True), remote=pytest.fail, **functions)
    assert device.run(TASK, remote=echo, **functions).missed_deadline
    device.close()
    assert [(each.edge_id, each.skipped) for each in service.outcomes] == [("", True), ("a", False)]


@pytest.mark.parametrize(
    ("bits_per_second", "runs_locally", "split"),
    [(1e9, True, ""), (1e6, True, "early"), (1e4, True, "late"), (1e6, False, "")],
)
def test_the_fallback_cuts_where_the_link_calls_for_it(clock, bits_per_second, runs_locally, split):
    edges, task = (
        [Edge("a", uplink_bits_per_second=bits_per_second)],
        replace(TASK, local_penalty_seconds=100),
    )
    with refusing_target() as target, Device(target, "robot", edges) as device:
        result = device.run(task, local=fail if runs_locally else None, first=str.upper, remote=echo)
    assert result.value == ("a", split, split.upper() or None)


@pytest.mark.slow
def test_the_real_service_cuts_a_task_on_a_slow_link_and_takes_its_outcome():
    edges = [Edge("a", uplink_bits_per_second=1e6)]
    with running_server("default") as server, Device(server.target, "robot", edges) as device:
        result = device.run(TASK, local=str, first=str.upper, remote=echo)
    assert (result.value, result.decision.fallback, device.lost_outcomes) == (
        ("a", "early", "EARLY"),
        None,
        0,
    )


def test_bad_splits_are_refused_by_name(device):
    for splits in (SPLITS * 2, [Split(str(number), 0.5, 1) for number in range(17)]):
        with pytest.raises(InvalidQuery, match=r"^splits: takes at most 16"):
            replace(TASK, splits=splits)
    with pytest.raises(InvalidQuery, match=r"^device_share"):
        Split("early", 1.5, 1)
    with pytest.raises(InvalidQuery, match=r"^first: is required"):
        device.run(TASK, remote=echo)
