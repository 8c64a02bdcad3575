"""Where a device sends its tasks while the service is away."""

import asyncio
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, DeadlinePassed, Device, Task, Timed
from edgepick_client.device.directory import Listing
from scripted_service import eventually, refusing_target, scripted_service

TASK = Task("detect", size_bits=0, deadline_seconds=10, budget_seconds=10)


def listed(edge_id, seconds=0.1, workers=1, **kind):
    kinds = [pb.KindOnEdge(**{"taken": True, "seconds_per_cycle": seconds} | kind)]
    return pb.SiteEdge(edge_id=edge_id, address=f"http://{edge_id}", workers=workers, kinds=kinds)


@contextmanager
def after_listing(*edges):
    """A device whose service listed these edges for TASK's kind, and then went down."""
    with scripted_service() as service:
        service.place, service.answer = "", {"expected_delay_seconds": 0}
        device = Device(service.target, "robot")
        eventually(lambda: device.decide(TASK) and any(request.kinds for request in service.list_requests))
        service.site_edges = edges
        eventually(lambda: device.decide(TASK) and device.address(edges[0].edge_id))
    with device:
        yield device


@contextmanager
def never_served(*edges):
    with refusing_target() as target, Device(target, "robot", edges) as device:
        yield device


def places(device, count, run_seconds, task=TASK, local=None):
    """How many tasks each place gets, where an edge answers with its `run_seconds`."""
    functions = {"local": local, "remote": lambda edge_id: Timed(None, run_seconds[edge_id])}
    decisions = [device.run(task, **functions).decision for _ in range(count)]
    assert {decision.fallback for decision in decisions} == {"down"}
    return Counter(decision.edge_id for decision in decisions)


def fail(*_):
    raise OSError


def test_tasks_are_spread_by_the_capacities_that_the_service_last_gave(clock):
    edges = [listed("wide", workers=6), listed("quick", 0.1 / 3), listed("plain")]
    unfit = [listed("unable", taken=False), listed("ejected", ejected=True), listed("too slow", 11, 100)]
    with after_listing(*edges, *unfit) as device:
        counts = places(device, 2000, {"wide": 0.1, "quick": 0.1 / 3, "plain": 0.1})
        decision = device.decide(TASK, runs_locally=False)
    assert counts == pytest.approx({"wide": 1200, "quick": 600, "plain": 200}, abs=120)
    assert decision.edge_address == f"http://{decision.edge_id}"


def test_an_edge_that_the_service_had_ejected_is_a_last_resort_and_is_used_again_in_time(clock):
    with after_listing(listed("a", ejected=True), listed("b")) as device:
        assert device.run(TASK, remote=lambda edge_id: {"a": str, "b": fail}[edge_id]()).edge_id == "a"
        clock.advance(600)
        assert places(device, 100, {"a": 0.1, "b": 0.1}).keys() == {"a", "b"}


def test_the_device_relieves_the_edges_if_it_is_in_time_and_not_far_slower(clock):
    def placement(kind, local_seconds, edge_seconds):
        clock.advance(100)
        task = replace(TASK, kind=kind, local_seconds=local_seconds, edge_seconds=edge_seconds)
        return device.decide(task).placement

    with never_served("a") as device:
        assert placement("a little slower", 3, 1) == "local"
        assert placement("far slower", 3, 0.1) == "edge"
        assert placement("late", 11, 9) == "edge"


@pytest.mark.parametrize("timed", [True, False])
def test_a_device_that_never_reached_the_service_goes_by_the_edges_answers(clock, timed):
    def remote(edge_id):
        clock.advance(seconds := {"quick": 0.002, "slow": 0.04}[edge_id])
        return Timed(None, seconds) if timed else None

    task = replace(TASK, deadline_seconds=0.1)
    with never_served("quick", "slow") as device:
        counts = Counter(device.run(task, remote=remote).edge_id for _ in range(300))
    assert counts["quick"] > 270


def test_an_edge_with_a_long_wait_or_a_skip_is_left_alone_for_a_while(clock):
    def skip(edge_id):
        raise DeadlinePassed

    task, times = replace(TASK, edge_seconds=1, retry_locally=False), {"a": 1, "b": 1}
    for remote in (skip, lambda _: Timed(None, 1, wait_seconds=20)):
        with never_served("a") as device:
            with suppress(DeadlinePassed):
                device.run(task, remote=remote)
            device.set_edges(["a", "b"])
            assert places(device, 20, times, task) == {"b": 20}
            clock.advance(60)
            assert places(device, 100, times, task)["a"] > 20


def test_its_own_unfinished_tasks_keep_a_device_from_filling_an_edge(clock):
    with never_served("a", "b") as device:
        decisions = [device.decide(replace(TASK, edge_seconds=3), runs_locally=False) for _ in range(6)]
    assert Counter(decision.edge_id for decision in decisions) == {"a": 3, "b": 3}


def test_an_edge_that_batches_takes_more_of_a_burst(clock):
    with never_served("a", "b") as device:
        device._directory.listings = {"a": Listing(batch_gain=3), "b": Listing()}
        decisions = [device.decide(replace(TASK, edge_seconds=3), runs_locally=False) for _ in range(10)]
    assert Counter(decision.edge_id for decision in decisions) == {"a": 7, "b": 3}


@pytest.mark.parametrize("broken", ["", "a"])
def test_a_place_that_fails_is_avoided_for_ever_longer(clock, broken):
    def function(place=""):
        if place == broken:
            failed_at.append(round(clock.now - start))
            raise OSError
        clock.advance(0.5 if place == "" else 0)
        return Timed(None, 0.001 if broken else 9)

    failed_at, start = [], clock.now
    task = replace(TASK, local_seconds=0.5, edge_seconds=0.001 if broken else 9)
    with never_served("a") as device:
        for second in range(50):
            clock.now = start + 1.001 * second
            assert device.run(task, local=function, remote=function).edge_id != broken
    assert failed_at == [0, 1, 3, 7, 15, 31, 47]


@pytest.mark.parametrize(("seconds", "next_placement"), [(0.005, "edge"), (9.9, "local")])
def test_a_cancellation_counts_against_an_edge_only_if_the_task_was_overdue(clock, seconds, next_placement):
    async def remote(edge_id):
        clock.advance(seconds)
        raise asyncio.CancelledError

    async def main(target):
        async with AsyncDevice(target, "robot", ["a"]) as device:
            with pytest.raises(asyncio.CancelledError):
                await device.run(task, local=pytest.fail, remote=remote)
            clock.advance(seconds)  # as a slow failure is remembered for longer
            return await device.decide(task)

    task = replace(TASK, local_seconds=9, edge_seconds=0.01)
    with refusing_target() as target:
        assert asyncio.run(main(target)).placement == next_placement
