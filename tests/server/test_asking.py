"""Tasks that are asked about ahead, and those that do not wait for an answer."""

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.refusals import BadRequest
from servers import InProcess, make_edge, make_request, outcome_of, report

RELEASED = {"failed": True, "invalid": True, "released": True, "delay_seconds": 0}
TIMES = {"run_seconds": 0.1, "network_seconds": 0.1, "delay_seconds": 0.2}


def to_edge(device="device", **fields):
    edges = [make_edge(sharing=pb.SHARING_FIFO)]
    return make_request(device_id=device, device=pb.Device(cannot_run=True), edges=edges, **fields)


@pytest.mark.parametrize(("releases", "delay"), [(False, 0.3), (True, 0.2)])
def test_a_released_booking_is_freed_and_is_no_task(releases, delay):
    server = InProcess(load_policy("default"))
    decision = server.decide(to_edge(ahead_seconds=1.5), now=1)
    if releases:
        server.report_outcomes(outcome_of(decision, **RELEASED), now=1.1)
    later = server.decide(to_edge("other", ahead_seconds=1.301), now=1.2)
    assert later.expected_delay_seconds == pytest.approx(delay, abs=0.02)
    metrics = server.metrics
    assert (metrics.released_bookings, metrics.invalid_tasks) == (releases, 0)
    assert not any(metrics.outcomes.values())
    assert not server.status()[0].kinds


def test_options_count_from_the_tasks_arrival():
    decision = InProcess(load_policy("default")).decide(make_request(ahead_seconds=60, explain=True))
    assert [option.delay_seconds for option in decision.options[:2]] == pytest.approx([1, 0.2])


def test_a_query_may_be_at_most_a_minute_ahead():
    with pytest.raises(BadRequest, match=r"ahead_seconds.* from 0 to 60"):
        InProcess().decide(make_request(ahead_seconds=60.1))


def trouble_after(ask, now):
    """What the site holds against a proven edge, which takes no more tasks, once six devices have asked."""
    server, devices = InProcess(), "uvwxyz"
    server.report_load(report(arrivals=6), now=1)
    for device in devices * 3:
        decision = server.decide(to_edge(device, learned_times=True), now=1)
        server.report_outcomes(outcome_of(decision, device_id=device, **TIMES), now=1)
    server.report_load(report(arrivals=18), now=2)
    for device in devices:
        ask(server, to_edge(device, learned_times=True))
    server.report_load(report(arrivals=18), now=now)
    server.decide(make_request(), now=now)
    (edge,) = server.status()[0].edges
    return edge.trouble or len(edge.ejected_kinds)


@pytest.mark.parametrize(
    ("now", "releases", "is_blamed"), [(4.2, False, False), (8, False, True), (8, True, False)]
)
def test_an_edge_is_blamed_only_for_tasks_that_should_have_come(now, releases, is_blamed):
    def ask(server, request):
        request.ahead_seconds = 2
        decision = server.decide(request, now=2)
        if releases:
            server.report_outcomes(outcome_of(decision, device_id=request.device_id, **RELEASED), now=2)

    assert bool(trouble_after(ask, now)) == is_blamed


def test_an_outcome_that_overtakes_its_query_is_no_fallback_and_is_not_awaited():
    def ask(server, request):
        names = {"device_id": request.device_id, "task_id": request.task_id, "edge_id": "a"}
        outcome = pb.Outcome(placement=pb.PLACEMENT_EDGE, task=request.task, unasked=True, **names, **TIMES)
        server.report_outcomes(outcome, now=2)
        server.decide(request, now=2.5)
        assert server.metrics.outcomes["unasked"]
        assert not server.metrics.outcomes["fallback"]

    assert not trouble_after(ask, 8)
