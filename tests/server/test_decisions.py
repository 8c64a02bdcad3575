"""What a valid query gets. Expected delays are worked by hand from `make_request` and `make_edge`."""

from uuid import uuid4

import pytest

from edgepick.v1 import offloading_pb2 as pb
from servers import make_edge, make_request

WITH_RESULT = pb.Task(size_bits=1e6, cycles=1e9, deadline_seconds=2, result_bits=1e6)
CANNOT_RUN = pb.Device(cannot_run=True)


def test_a_live_task_goes_to_the_edge_that_finishes_it_first(greedy):
    edges = [make_edge("slow", cpu_hz=2e9), make_edge("fast"), make_edge("busy", load_history=[0, 5])]
    response = greedy.stub.Decide(make_request(task_id="frame-7", edges=edges))
    assert (response.placement, response.edge_id, response.task_id) == (pb.PLACEMENT_EDGE, "fast", "frame-7")
    assert response.expected_delay_seconds == pytest.approx(0.2)
    assert response.policy_version


@pytest.mark.parametrize(
    "fields",
    [
        {"edges": []},
        {"edges": [make_edge(uplink_bits_per_second=0)]},
        {"edges": [make_edge(downlink_bits_per_second=0)], "task": WITH_RESULT},
    ],
    ids=["no edges", "no uplink", "no downlink for a result"],
)
def test_with_no_edge_in_reach_a_task_stays_local_or_has_nowhere_to_go(greedy, fields):
    local = greedy.stub.Decide(make_request(device=pb.Device(cpu_hz=1e9, compute_wait_seconds=0.5), **fields))
    assert (local.placement, local.edge_id) == (pb.PLACEMENT_LOCAL, "")
    assert local.expected_delay_seconds == pytest.approx(1.5)
    assert greedy.stub.Decide(make_request(device=CANNOT_RUN, **fields)).placement == pb.PLACEMENT_NONE


def test_cannot_run_overrides_a_stated_speed(greedy):
    response = greedy.stub.Decide(make_request(device=pb.Device(cpu_hz=1e15, cannot_run=True)))
    assert response.placement == pb.PLACEMENT_EDGE


@pytest.mark.parametrize(
    ("edge", "delay"),
    [
        (make_edge(), 0.2),
        (make_edge(round_trip_seconds=0.05), 0.25),
        (make_edge(downlink_bits_per_second=4e6), 0.45),
        (make_edge(backlog_cycles=1e9), 0.3),
        (make_edge(load_history=[50] * 500 + [2]), 0.4),
        (make_edge(load_history=[2], workers=4), 0.2),
    ],
    ids=["plain", "round trip", "downlink", "backlog", "newest load", "workers"],
)
def test_an_edges_fields_reach_the_expected_delay(greedy, edge, delay):
    response = greedy.stub.Decide(make_request(task=WITH_RESULT, edges=[edge]))
    assert response.expected_delay_seconds == pytest.approx(delay)


def test_a_slotted_query_is_answered_in_whole_slots(greedy):
    response = greedy.stub.Decide(make_request(simulation=pb.Simulation(run_id="slots", slot_seconds=0.25)))
    assert response.expected_delay_seconds == pytest.approx(0.5)


def test_every_decision_has_its_own_id_even_across_servers(greedy, booking):
    batch = pb.BatchDecideRequest(requests=[make_request(task_id="")] * 20)
    results = [result for server in (greedy, booking) for result in server.stub.BatchDecide(batch).results]
    assert len({result.decision.decision_id for result in results}) == 40


def long_job(site_id, **fields):
    """Keeps an idle edge busy for 100 s, so that its booking outlasts the test."""
    task = pb.Task(size_bits=1e6, cycles=1e12, deadline_seconds=1e3)
    return make_request(site_id=site_id, device_id=uuid4().hex, task=task, device=CANNOT_RUN, **fields)


def test_a_site_remembers_its_own_decisions_and_no_others(booking):
    delays = [
        booking.stub.Decide(long_job(site)).expected_delay_seconds for site in ("north", "north", "south")
    ]
    assert delays[0] == delays[2] == pytest.approx(100.1, rel=0.05)
    assert delays[1] > 130


def test_simulated_runs_share_a_ledger_with_neither_the_live_site_nor_each_other(booking):
    def delay(site="shared", **simulation):
        request = long_job(site, simulation=pb.Simulation(**simulation) if simulation else None)
        return booking.stub.Decide(request).expected_delay_seconds

    idle = pytest.approx(100.1, rel=0.05)
    assert delay(run_id="one") == idle
    assert delay() == idle
    assert delay(run_id="two") == idle
    assert delay(run_id="one", site="other") == idle
    assert delay(run_id="one", slot_seconds=1) == idle
    assert delay(run_id="one") > 130
    assert delay(run_id="one", now_seconds=5000) == idle


def test_batches_and_streams_decide_as_single_calls_in_order_do(booking):
    def requests():
        simulation = pb.Simulation(run_id=uuid4().hex)
        return [
            make_request(
                site_id=f"site-{number % 3}",
                device_id=f"device-{number}",
                task_id=str(number),
                edges=[make_edge("a"), make_edge("b")],
                simulation=simulation,
            )
            for number in range(30)
        ]

    def gist(responses):
        return [(each.task_id, each.edge_id, each.expected_delay_seconds) for each in responses]

    singly = gist(map(booking.stub.Decide, requests()))
    batch = booking.stub.BatchDecide(pb.BatchDecideRequest(requests=requests()))
    assert gist(result.decision for result in batch.results) == singly
    assert gist(result.decision for result in booking.stub.StreamDecide(iter(requests()))) == singly
    assert singly[-1][2] > singly[0][2]  # the order mattered
