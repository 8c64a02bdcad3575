"""What a device tells the service of its energy, prices and access point, and how its fallback uses them."""

from collections import Counter
from dataclasses import replace

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import Device, Edge, InvalidQuery, Task
from scripted_service import refusing_target

TASK = Task("detect", 1e6, 10, budget_seconds=10, local_seconds=1, edge_seconds=0.5)


def test_a_query_holds_the_rates_and_follows_the_battery_and_the_access_point(service):
    rates = {"compute_watts": 4, "upload_watts": 2, "seconds_per_joule": 0.5, "seconds_per_money": 7}
    edges = [Edge("a", price_per_hour=3), "b"]
    with Device(service.target, "robot", edges, access_point="hall", **rates) as device:
        device.decide(replace(TASK, local_penalty_seconds=0.25))
        device.set_access_point("dock")
        for charge in (0.5, 0):
            device.set_battery(charge)
            device.decide(TASK)
    stated = [query.device for query in service.queries]
    assert [each.surcharge_per_compute_second for each in stated] == [2, 4, 20]
    assert [each.surcharge_per_upload_second for each in stated] == [1, 2, 10]
    assert [each.seconds_per_money for each in stated] == [7, 7, 7]
    assert [each.surcharge_seconds for each in stated] == [0.25, 0, 0]
    assert [each.access_point for each in stated] == ["hall", "dock", "dock"]
    priced, unpriced = service.queries[-1].edges
    assert (priced.price_per_hour, unpriced.HasField("price_per_hour")) == (3, False)


def test_a_device_that_uses_none_of_them_sends_none(service):
    with Device(service.target, "robot", ["a"]) as device:
        device.decide(TASK)
    (query,) = service.queries
    assert {field.name for field, _ in query.device.ListFields()} == {"model", "cpu_hz"}
    assert list(query.edges) == [pb.Edge(edge_id="a", cpu_hz=2)]


def test_bad_values_are_refused_by_name(service):
    with pytest.raises(InvalidQuery, match=r"^compute_watts"):
        Device(service.target, "robot", compute_watts=-1)
    with pytest.raises(InvalidQuery, match=r"^local_penalty_seconds"):
        replace(TASK, local_penalty_seconds=float("nan"))
    with Device(service.target, "robot") as device:
        with pytest.raises(InvalidQuery, match=r"^charge: must be from 0 to 1"):
            device.set_battery(80)
        with pytest.raises(InvalidQuery, match=r"^access_point"):
            device.set_access_point("x" * 257)


# The device takes 1 s and the edge 0.6 s, so the device is preferred until it is 2 s dearer.
@pytest.mark.parametrize(
    ("watts", "charge", "changes", "placement"),
    [
        ({}, 1, {"local_penalty_seconds": 1.9}, "local"),
        ({}, 1, {"local_penalty_seconds": 2.1}, "edge"),
        ({"compute_watts": 1.5}, 1, {}, "local"),
        ({"compute_watts": 1.5}, 0.5, {}, "edge"),
        ({"compute_watts": 1.5, "upload_watts": 6}, 0.5, {}, "local"),
        ({}, 1, {"local_penalty_seconds": 100, "edge_seconds": 11}, "local"),  # a miss is worse
    ],
)
def test_the_fallback_counts_surcharges(clock, watts, charge, changes, placement):
    edges = [Edge("a", uplink_bits_per_second=1e7)]
    with refusing_target() as target, Device(target, "robot", edges, seconds_per_joule=1, **watts) as device:
        device.set_battery(charge)
        assert device.decide(replace(TASK, **changes)).placement == placement


def test_the_fallback_keeps_off_a_dear_edge(clock):
    edges, counts = [Edge("rented", price_per_hour=3.6), "own"], Counter()
    with refusing_target() as target, Device(target, "robot", edges, seconds_per_money=1e4) as device:
        for _ in range(200):
            clock.advance(10)
            counts[device.decide(TASK, runs_locally=False).edge_id] += 1
    assert counts["own"] > 185
