"""One device, whatever it says, cannot spoil the decisions of its site's others."""

import pytest

from edgepick.v1 import offloading_pb2 as pb
from servers import InProcess, make_request
from virtual_site import LOCAL, Machine, VirtualSite, mean_cost, share_at

UNIX_TIME = 1.8e9


def make_site(*, stated, reports=True):
    site = VirtualSite({name: Machine(0.04, workers=2, reports=reports) for name in "ab"}, local_seconds=0.3)

    def describe(request):
        request.site_edges, request.learned_times = False, not stated
        del request.edges[:]
        for name in site.edges:
            edge = request.edges.add(edge_id=name, workers=2, sharing=pb.SHARING_FIFO)
            if stated:
                edge.cpu_hz, edge.uplink_bits_per_second, request.device.cpu_hz = 25, 1e8, 1 / 0.3

    site.edit_query = describe
    return site


@pytest.mark.parametrize("seconds_before", [0, 5])
@pytest.mark.parametrize("stated", [True, False])
def test_outcomes_in_milliseconds(stated, seconds_before):
    site = make_site(stated=stated)
    site.play(seconds_before, 20)

    def in_milliseconds(outcome):
        outcome.run_seconds, outcome.network_seconds = (
            1e3 * outcome.run_seconds,
            1e3 * outcome.network_seconds,
        )

    site.edit_outcome, site.processors["odd"] = in_milliseconds, Machine(None)
    site.play(2, 30, ["odd"])
    site.edit_outcome = lambda outcome: None
    assert share_at(site.play(3, 20), LOCAL) < 0.2


@pytest.mark.parametrize("seconds_before", [0, 5])
@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize(
    "absurd",
    [
        {"task": {"cycles": 6e5, "deadline_seconds": UNIX_TIME}},
        {"task": {"cycles": 2e3, "deadline_seconds": UNIX_TIME}},
        {"task": {"cycles": 1e30, "deadline_seconds": 3600}},
        {"task": {"deadline_seconds": 1e30}},
        {"task": {"deadline_seconds": 1e-30}},
        {"task": {"size_bits": 1e18, "deadline_seconds": UNIX_TIME}},
        {"task": {"importance": 1e30}},
        {"device": {"uplink_wait_seconds": UNIX_TIME, "compute_wait_seconds": UNIX_TIME}},
        {"load_period_seconds": 1e30},
        {"edge": {"backlog_cycles": 1e12}},
        {"edge": {"cpu_hz": 1e-9}},
        {"edge": {"workers": 1e9}},
        {"edge": {"queued_seconds": 1e9, "load_history": [1e9]}},
        {"edge": {"round_trip_seconds": 1e9}},
    ],
    ids=str,
)
def test_absurd_queries(absurd, reports, seconds_before):
    def cost(is_disturbed):
        site = make_site(stated=True, reports=reports)
        site.play(seconds_before, 40)
        for _ in range(4 * is_disturbed):
            request = pb.DecideRequest(device_id="odd", device={"cannot_run": True})
            request.task.MergeFrom(pb.Task(size_bits=1e5, cycles=1, deadline_seconds=0.5))
            site.edit_query(request)
            request.MergeFrom(pb.DecideRequest(**{key: absurd[key] for key in absurd.keys() - {"edge"}}))
            for edge in request.edges:
                edge.MergeFrom(pb.Edge(**absurd.get("edge", {})))
            site.server.decide(request, site.now)
        site.play(3, 40, may_drop=True)  # no longer than a task of the site's usual sort can be booked for
        return mean_cost(site.play(5, 40, may_drop=True))

    assert cost(True) < 1.15 * cost(False)


def test_the_deadline_of_a_device_that_has_gone_stops_making_long_jobs_outsized():
    server, job = InProcess(), pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1e3)  # 100 s on the edge
    server.decide(make_request(device_id="brief"))
    for now in (1, 70, 71):
        server.decide(make_request(task=job), now)
    assert server.metrics.outsized_queries == 1


def test_a_flood_of_kinds_stays_in_its_budget_and_spares_what_was_learned():
    site = VirtualSite({f"edge-{n}": Machine(0.04) for n in range(200)})
    site.wait_until(0)
    site.ask("device")
    site.wait_until(1)
    for number in range(700):
        site.server.decide(
            pb.DecideRequest(
                device_id="odd",
                task={"kind": f"id-{number}", "size_bits": 1, "cycles": 1, "deadline_seconds": 1},
                site_edges=True,
            ),
            site.now,
        )
    learned = [
        edge.kinds[0].seconds_per_cycle for edge in site.server.list_edges(1, kinds=["detect"]).values()
    ]
    assert max(learned) == pytest.approx(0.04)
    assert site.server.state.sites.size_bytes < 30 << 20
