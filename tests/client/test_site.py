"""Devices with default settings and a real server, on a site where something is broken or new."""

import asyncio
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import product
from random import Random
from time import sleep

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import AsyncDevice, Device, Reporter, Task, Timed
from scripted_service import eventually
from servers import running_server

TASK = Task("detect", size_bits=1e4, deadline_seconds=2, budget_seconds=10)
EDGE_SECONDS = 0.01


@pytest.fixture(scope="module")
def server():
    with running_server("default") as server:
        yield server


class Site:
    """One for each test. Its edges are reporters in this process."""

    def __init__(self, server, site_id, stack):
        self.handlers, self._server, self._id, self._stack = {}, server, site_id, stack
        self._target = server.target

    def add_edges(self, *edge_ids, handler=lambda: sleep(EDGE_SECONDS), **options):
        for edge_id in edge_ids:
            address = f"http://{edge_id}"
            reporter = Reporter(
                self._target, edge_id, workers=2, site_id=self._id, address=address, **options
            )
            self.handlers[edge_id] = self._stack.enter_context(reporter).timed(handler)

    def wait_for_reports(self):
        for edge_id in self.handlers:
            eventually(lambda edge_id=edge_id: self._is_listed(edge_id))

    def device(self, name="robot", edges=None):
        return self._stack.enter_context(Device(self._target, name, edges, site_id=self._id))

    def async_device(self, name="robot"):
        return AsyncDevice(self._target, name, site_id=self._id)

    def remote(self, edge_id):
        return self.handlers[edge_id]()

    def _is_listed(self, edge_id):
        request = pb.ListEdgesRequest(site_id=self._id, device_id="test")
        return edge_id in [edge.edge_id for edge in self._server.stub.ListEdges(request).edges]


@pytest.fixture
def site(server, request):
    with ExitStack() as stack:
        yield Site(server, request.node.name, stack)


def fail():
    raise OSError


def first_places(results):
    return Counter(result.decision.edge_id for result in results)


def test_an_edge_that_reports_but_fails_is_left_alone_by_devices_that_never_tried_it(site):
    site.add_edges("a", "b")
    site.add_edges("broken", handler=fail)
    site.wait_for_reports()
    devices = [site.device(f"robot-{number}") for number in range(30)]
    results = [device.run(TASK, remote=site.remote) for _ in range(5) for device in devices]
    assert first_places(results)["broken"] <= 20
    assert {result.edge_id for result in results} <= {"a", "b"}  # as the rest had a second try


def test_a_misspelt_edge_gets_few_tasks(site):
    site.add_edges("gpu")
    site.wait_for_reports()
    device = site.device(edges=["gpu", "gpv"])
    results = [device.run(TASK, remote=site.remote) for _ in range(100)]
    assert first_places(results)["gpv"] <= 15


def test_an_edge_that_hangs_is_left_alone_although_the_application_cancels_its_tasks(site):
    async def remote(edge_id):
        sent[edge_id] += 1
        if edge_id == "dead" and has_died:
            await asyncio.Event().wait()
        return await asyncio.to_thread(site.remote, edge_id)

    async def play(count):
        async with site.async_device() as device:
            for _ in range(count):
                with suppress(TimeoutError):
                    await asyncio.wait_for(device.run(task, remote=remote), task.deadline_seconds)

    site.add_edges("dead")
    site.add_edges("slower", handler=lambda: sleep(3 * EDGE_SECONDS))
    site.wait_for_reports()
    task, sent, has_died = Task("detect", 1e4, 0.3, budget_seconds=10), Counter(), False
    asyncio.run(play(30))
    assert sent["dead"] > 15
    sent, has_died = Counter(), True
    asyncio.run(play(60))
    assert sent["dead"] <= 12


def test_a_local_function_that_starts_to_raise_loses_its_tasks_to_the_edges(site):
    site.add_edges("a", handler=lambda: sleep(3 * EDGE_SECONDS))
    site.wait_for_reports()
    device = site.device()
    assert first_places(device.run(TASK, local=str, remote=site.remote) for _ in range(50))[""] > 25
    results = [device.run(TASK, local=fail, remote=site.remote) for _ in range(60)]
    assert first_places(results)[""] <= 15
    assert {result.edge_id for result in results} == {"a"}


def test_a_local_function_that_is_known_to_be_far_too_slow_is_never_tried(site):
    site.add_edges("a", handler=lambda: sleep(0.002))
    site.wait_for_reports()
    device, task = site.device(), Task("detect", 1e4, 0.1, local_seconds=2, budget_seconds=10)
    assert first_places(device.run(task, local=str, remote=site.remote) for _ in range(200)) == {"a": 200}


def test_a_new_edge_gets_tasks_of_its_kinds_at_its_address_from_a_device_that_was_not_told(site):
    def remote(edge_id):
        return site.remote(device.address(edge_id).removeprefix("http://"))

    site.add_edges("old", handler=lambda: sleep(3 * EDGE_SECONDS))
    site.wait_for_reports()
    device = site.device()
    assert first_places(device.run(TASK, remote=remote) for _ in range(10)) == {"old": 10}
    site.add_edges("new", kinds=["detect"])
    site.add_edges("other", kinds=["plan"])
    site.wait_for_reports()
    places = first_places(device.run(TASK, remote=remote) for _ in range(60))
    assert (places["new"] > 30, places["other"]) == (True, 0)


@pytest.mark.slow
@pytest.mark.parametrize("better", ["a", "new"], ids=["faster", "new"])
def test_a_device_that_has_stopped_asking_still_finds_a_better_edge(site, better):
    def run():
        sleep(random.uniform(0, 0.01))  # so that it has no steady period
        return device.run(TASK, local=lambda: sleep(EDGE_SECONDS), remote=site.remote).decision

    seconds, random = {"a": 2 * EDGE_SECONDS}, Random(0)
    site.add_edges("a", handler=lambda: sleep(seconds["a"]))
    site.wait_for_reports()
    device = site.device()
    eventually(lambda: run().basis == "known")
    seconds[better] = EDGE_SECONDS / 10
    site.add_edges(*{better} - {"a"}, handler=lambda: sleep(seconds[better]))
    eventually(lambda: all(run().edge_id == better for _ in range(5)))


def knows_times(device):
    return sum(bool(edge.unit_seconds) for edge in device._directory.listings.values()) == 2


def test_a_device_keeps_the_sites_edges_and_their_speeds_for_an_outage():
    def remote(edge_id):
        sleep(seconds := {"quick": 0.002, "slow": 0.04}[edge_id])
        return Timed(None, seconds)

    with ExitStack() as stack:
        with running_server("default") as server:
            site = Site(server, "", stack)
            site.add_edges("quick", "slow")
            site.wait_for_reports()
            for name, edge_id in product(["one", "another"], site.handlers):
                with site.device(name, [edge_id]) as earlier:
                    for _ in range(5):
                        earlier.run(TASK, remote=remote)
            device = site.device()
            eventually(lambda: device.decide(TASK) and knows_times(device))
        decisions = [device.decide(TASK, runs_locally=False) for _ in range(200)]
    assert {decision.fallback for decision in decisions} == {"down"}
    assert Counter(decision.edge_address for decision in decisions)["http://quick"] > 170
