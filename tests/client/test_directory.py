"""When a device asks for the site's edges, and what it keeps."""

from dataclasses import replace

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import Device, Edge, Task
from edgepick_client.device.directory import Directory
from scripted_service import eventually

TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10)
TIMED = pb.SiteEdge(edge_id="a", kinds=[pb.KindOnEdge(taken=True, seconds_per_cycle=2)])
UNTIMED = pb.SiteEdge(edge_id="a", kinds=[pb.KindOnEdge(taken=True)])


@pytest.fixture
def directory():
    directory = Directory("hall", "robot", "arm")
    directory.set_edges(None)
    return directory


def times_asked(directory, start, end, edges, task=("detect", "", "")):
    """With a turn every 0.1 s, and a task before each unless `task` is None."""
    times = []
    for now in (tick / 10 for tick in range(10 * start, 10 * end)):
        if task:
            directory.note_task(*task)
        if request := directory.wanted(now):
            directory.take(request, pb.ListEdgesResponse(edges=edges), now)
            times.append(now)
    return times


def test_an_idle_device_asks_once_and_a_busy_one_every_five_to_ten_seconds(directory):
    assert times_asked(directory, 0, 100, [TIMED], task=None) == [0]
    assert 10 <= len(times_asked(directory, 100, 200, [TIMED])) <= 20


def test_it_asks_sooner_while_times_are_missing_but_not_for_ever(directory):
    assert len(times_asked(directory, 0, 4, [UNTIMED])) >= 2
    assert len(times_asked(directory, 4, 104, [UNTIMED])) <= 22


@pytest.mark.parametrize("task", [("plan", "", ""), ("detect", "new", "")])
def test_a_new_kind_or_edge_has_it_ask_soon(directory, task):
    assert times_asked(directory, 0, 1, [TIMED]) == [0]
    assert times_asked(directory, 1, 2, [TIMED], task)[0] == 1


def test_a_request_that_fails_is_made_again_and_names_only_the_latest_kinds(directory):
    for number in range(40):
        directory.note_task(str(number), "", "")
    directory.wanted(0)
    assert directory.wanted(10).kinds == [str(number) for number in range(8, 40)]


def test_a_device_with_no_edges_never_asks(directory):
    directory.set_edges([])
    assert times_asked(directory, 0, 20, [TIMED]) == []


def test_a_restarted_service_does_not_wipe_the_list(directory):
    for start, edges in [(0, [TIMED]), (20, []), (40, [UNTIMED])]:
        assert times_asked(directory, start, start + 20, edges)
        assert directory.listings["a"].unit_seconds == {"detect": 2}


def test_an_answer_about_edges_that_have_been_replaced_is_ignored(directory):
    request = directory.wanted(0)
    directory.set_edges([Edge("b")])
    directory.take(request, pb.ListEdgesResponse(edges=[TIMED]), 0)
    assert list(directory.listings) == directory.wanted(10).edge_ids == ["b"]


def test_an_edge_function_gets_the_address_from_the_decision_or_the_list(service):
    service.site_edges = [pb.SiteEdge(edge_id="a", address="listed")]
    with Device(service.target, "robot") as device:
        eventually(lambda: device.address("a") == "listed")
        service.site_edges, service.answer = [pb.SiteEdge(edge_id="a")], {"edge_address": "moved"}
        result = device.run(TASK, remote=device.address)
        assert (result.value, result.decision.edge_address, device.address("b")) == ("moved", "moved", "")


def test_a_hint_reaches_only_the_sites_edges_that_take_the_kind_and_have_no_time(service):
    service.site_edges = [
        pb.SiteEdge(edge_id="timed", kinds=TIMED.kinds),
        pb.SiteEdge(edge_id="untimed", kinds=UNTIMED.kinds),
        pb.SiteEdge(edge_id="unable", kinds=[pb.KindOnEdge()]),
    ]
    with Device(service.target, "robot") as device:
        eventually(lambda: device.decide(replace(TASK, edge_seconds=4)) and service.queries[-1].edges)
    assert list(service.queries[-1].edges) == [pb.Edge(edge_id="untimed", cpu_hz=0.25)]
