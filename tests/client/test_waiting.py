"""Tasks that do not wait a round trip each: bursts, those asked about ahead, and those of a known place."""

import asyncio
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate
from time import monotonic, sleep

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, CredentialError, Device, Edge, InvalidQuery, Split, Task
from edgepick_client.device.ahead import MAX_ANNOUNCED
from edgepick_client.device.calls import _QueryCalls
from edgepick_client.estimates.period import Period
from scripted_service import eventually

TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10)
EITHER = {"local": lambda: "here", "remote": lambda edge_id: edge_id}


def released(service):
    return [outcome for outcome in service.outcomes if outcome.released]


def test_a_first_burst_is_sent_together_booked_in_order_and_run_in_order(service):
    service.delay_seconds, started = 0.02, []

    async def run(device, number):
        async def local():
            started.append(number)

        await device.run(replace(TASK, size_bits=number), local=local, remote=None)

    async def burst():
        async with AsyncDevice(service.target, "robot", [], local_workers=2) as device:
            await asyncio.gather(*(run(device, number) for number in range(5)))
            await device.decide(TASK)

    asyncio.run(burst())
    *firsts, later = {query.task_id: query for query in service.queries}.values()
    assert [query.task.size_bits for query in firsts] == started == [0, 1, 2, 3, 4]
    assert [query.device.has_unanswered for query in (*firsts, later)] == [False, *[True] * 4, False]
    assert firsts[1].device.local_workers == 2


def test_with_no_stream_queries_that_come_during_a_call_share_the_next():
    class Channel:
        def decide(self, request, seconds):
            calls.append([request])
            eventually(lambda: has_sent_all)
            return request

        def decide_all(self, requests, seconds):
            calls.append(requests)
            return requests

    calls, has_sent_all, sender = [], False, _QueryCalls(Channel())
    queries = [(number, monotonic() + 60, Future()) for number in range(4)]
    for query in queries:
        sender.send([query])
        eventually(lambda: calls)
    has_sent_all = True
    assert [future.result(60) for _, _, future in queries] == [0, 1, 2, 3]
    assert calls == [[0], [1, 2, 3]]


@pytest.mark.parametrize(
    ("gaps", "seconds"),
    [([1, 1.1, 0.9], 1), ([5, 1, 1, 1], 1), ([1, 1], None), ([1, 1, 1.3], None), ([1e-4] * 9, None)],
)
def test_a_period_is_steady_after_three_like_gaps(gaps, seconds):
    period = Period()
    for now in accumulate(gaps, initial=7):
        period.add(now)
    assert (period.seconds if period.is_steady else None) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("times", "due_at"),
    [([4.4], 4), ([4.4, 5], 5), ([5], 5), ([4.4, 5.4], 5.4), ([4.4, 5, 5.5], None), ([9], None)],
    ids=["late", "back on time", "one lost", "shifted", "no rhythm", "stopped"],
)
def test_a_steady_period_outlasts_one_late_task(times, due_at):
    period = Period()
    for now in [0, 1, 2, 3, *times]:
        period.add(now)
    assert (period.last_at if period.is_steady else None) == pytest.approx(due_at)


def be_tolerant(monkeypatch):
    """An announced task is asked about at once, and may come at any time."""
    for bound in "LEAST", "MOST":
        monkeypatch.setattr(f"edgepick_client.device.ahead._{bound}_TOLERANCE_SECONDS", 60)


@pytest.fixture
def tolerant(monkeypatch):
    be_tolerant(monkeypatch)


@pytest.mark.parametrize(
    ("changes", "basis"),
    [
        ({"size_bits": 1.4e6, "work": 0.7, "deadline_seconds": 8.5}, "ahead"),
        ({"size_bits": 1.6e6}, "asked"),
        ({"work": 0.6}, "asked"),
        ({"deadline_seconds": 7.5}, "asked"),
        ({"importance": 2}, "asked"),
        ({"drop_late": True}, "asked"),
    ],
)
def test_an_announced_task_takes_its_answer_and_an_unlike_one_asks_anew(service, tolerant, changes, basis):
    service.delay_seconds = 0.02  # so the answer is still on its way
    with Device(service.target, "robot", ["a"]) as device:
        device.expect(TASK, 5)
        (query,) = eventually(lambda: [*service.queries])
        decision = device.run(replace(TASK, **changes), **EITHER).decision
    assert 0 < query.ahead_seconds <= 5
    assert (decision.basis, decision.task_id == query.task_id) == (basis, basis == "ahead")
    freed = [(each.task_id, each.failed, each.invalid) for each in released(service)]
    assert freed == ([] if basis == "ahead" else [(query.task_id, True, True)])


def test_an_answer_for_other_places_is_not_taken(service, tolerant):
    with Device(service.target, "robot", ["a"]) as device:
        device.expect(TASK, 5)
        eventually(lambda: service.queries)
        device.set_edges(["b"])
        assert device.run(TASK, **EITHER).value == "b"


def test_a_booking_is_released_when_its_task_does_not_come_or_the_device_closes(service, monkeypatch):
    with Device(service.target, "robot", ["a"]) as device:
        eventually(lambda: device.expect(TASK, 0.02) or sleep(0.03) or released(service))
    be_tolerant(monkeypatch)
    service.delay_seconds, service.queries, service.outcomes = 0.05, [], []
    with Device(service.target, "robot", ["a"]) as device:
        device.expect(TASK, 5)
        eventually(lambda: service.queries)
    assert (len(released(service)), device.lost_outcomes) == (1, 0)


def test_announcing_has_limits(service):
    with Device(service.target, "robot", ["a"]) as device:
        with pytest.raises(InvalidQuery, match=r"^in_seconds"):
            device.expect(TASK, -1)
        for _ in range(MAX_ANNOUNCED):
            device.expect(TASK, 1e18)
        with pytest.raises(InvalidQuery, match=r"^expect"):
            device.expect(TASK, 600)
    assert not service.queries + service.outcomes


def run_periodically(device, task, period_seconds, until):
    began_at, decisions = monotonic(), []
    while not until(decisions):
        assert monotonic() < began_at + 60
        sleep(period_seconds - (monotonic() - began_at) % period_seconds)
        decisions.append(device.run(task, **EITHER).decision)
    return decisions


def has_two_ahead(decisions):
    return [decision.basis for decision in decisions[-2:]] == ["ahead"] * 2


def test_a_steady_stream_is_asked_about_ahead_and_every_booking_ends(service):
    with Device(service.target, "robot", ["a"]) as device:
        decisions = run_periodically(device, TASK, 0.05, has_two_ahead)
    assert {decision.basis for decision in decisions[:4]} == {"asked"}
    assert max(query.ahead_seconds for query in service.queries) > 0
    assert {query.task_id for query in service.queries} == {each.task_id for each in service.outcomes}


def test_a_service_too_far_for_a_tasks_budget_still_decides_a_steady_stream(service):
    service.delay_seconds = 0.02
    with Device(service.target, "robot", ["a"]) as device:
        decisions = run_periodically(device, replace(TASK, budget_seconds=0.005), 0.05, has_two_ahead)
    assert (decisions[0].basis, decisions[0].fallback) == ("fallback", "slow")


def site_edge(edge_id, seconds):
    kinds = [pb.KindOnEdge(taken=True, seconds_per_cycle=seconds)]
    return pb.SiteEdge(edge_id=edge_id, workers=1, takes_all_kinds=True, kinds=kinds)


@pytest.fixture
def settled(service, clock, monkeypatch):
    """Makes a device that has run a task and has had its list. By its clock, no kind has a period."""

    def make(edges=None, **functions):
        device = stack.enter_context(Device(service.target, "robot", edges))
        device.run(TASK, **functions)
        eventually(lambda: device._directory.has_listed(TASK.kind))
        return device

    monkeypatch.setattr("edgepick_client.device.connection._REPORT_PERIOD_SECONDS", 0.02)
    with ExitStack() as stack:
        yield make


def test_a_device_that_beats_every_idle_edge_asks_about_one_task_in_eight(service, settled, clock):
    service.place, service.site_edges = "", [site_edge("a", 1), site_edge("b", 2)]
    device = settled(**EITHER)
    bases = [device.run(TASK, **EITHER).decision.basis for _ in range(16)]
    assert (bases, len(service.queries)) == ((["known"] * 7 + ["asked"]) * 2, 3)
    clock.advance(3)
    assert device.run(TASK, **EITHER).decision.basis == "asked"
    eventually(lambda: len(service.outcomes) == 18)
    assert sum(outcome.unasked for outcome in service.outcomes) == 14


@pytest.mark.parametrize(
    ("seconds", "changes", "answer"),
    [
        (None, {"edge_seconds": 5, "local_seconds": 1e-3}, {}),
        (1e-9, {}, {}),
        (1, {"local_penalty_seconds": 2}, {}),
        (1, {"splits": [Split("early", 0, 0, edge_share=0)]}, {}),
        (1, {"deadline_seconds": 1e-7}, {}),
        (1, {}, {"trial": True}),
    ],
    ids=["hints", "quicker edge", "surcharge", "quicker split", "late", "trial"],
)
def test_a_device_asks_if_it_might_not_be_the_best(service, settled, seconds, changes, answer):
    service.place, service.site_edges, service.answer = "", [site_edge("a", seconds)], answer
    device = settled([Edge("a", uplink_bits_per_second=1, round_trip_seconds=9)], **EITHER)
    result = device.run(replace(TASK, **changes), local=str, first=str, remote=None)
    assert result.decision.basis == "asked"


def test_a_task_with_one_edge_starts_before_it_is_booked_and_a_new_edge_is_found(service, settled):
    service.site_edges = [site_edge("a", 1)]
    device = settled(remote=str)
    assert device.run(replace(TASK, drop_late=True), remote=str).decision.basis == "asked"
    service.delay_seconds = 0.05
    decision = device.run(TASK, remote=str).decision
    assert (decision.basis, decision.edge_id, decision.fallback) == ("known", "a", None)
    (outcome,) = eventually(lambda: [each for each in service.outcomes if each.task_id == decision.task_id])
    assert (outcome.decision_id, outcome.unasked) == ("3", True)
    service.site_edges, service.delay_seconds = [site_edge("new", 1), site_edge("a", 1)], 0
    eventually(lambda: device.run(TASK, remote=str).value == "new")


@pytest.mark.parametrize("functions", [EITHER, {"remote": str}], ids=["device", "edge"])
def test_a_token_that_comes_to_be_refused_raises_although_the_place_is_known(service, settled, functions):
    service.place, service.site_edges = "", [site_edge("a", 1)]
    device = settled(**functions)
    service.error = grpc.StatusCode.UNAUTHENTICATED
    with pytest.raises(CredentialError):
        eventually(lambda: not device.run(TASK, **functions))
