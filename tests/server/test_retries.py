from uuid import uuid4

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.state import recent_decisions
from servers import InProcess, make_edge, make_request


def long_job(site_id, **fields):
    """Takes 100 s on an edge that runs one task at a time."""
    task, edges = pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1e4), [make_edge(sharing="SHARING_FIFO")]
    return make_request(site_id=site_id, task=task, device={"cannot_run": True}, edges=edges, **fields)


def test_a_retry_by_any_call_gets_the_same_response_and_is_booked_once(booking):
    request = long_job(uuid4().hex)
    results = [
        *booking.stub.BatchDecide(pb.BatchDecideRequest(requests=[request, request])).results,
        *booking.stub.BatchDecide(pb.BatchDecideRequest(requests=[request])).results,
        *booking.stub.StreamDecide(iter([request])),
    ]
    assert [result.decision for result in results] == [booking.stub.Decide(request)] * 4
    assert booking.stub.Decide(long_job(request.site_id)).expected_delay_seconds == pytest.approx(
        200, rel=0.1
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"task_id": ""}, {"task_id": ""}),
        ({}, {"device_id": "another"}),
        ({}, {"site_id": "another"}),
        ({}, {"simulation": {"run_id": "run"}}),
        ({"simulation": {"run_id": "run"}}, {"simulation": {"run_id": "run"}}),
    ],
    ids=["no task id", "another device", "another site", "live and simulated", "simulated"],
)
def test_these_are_no_retries(greedy, first, second):
    same = {"task_id": uuid4().hex}
    one, other = (greedy.stub.Decide(make_request(**same | fields)) for fields in (first, second))
    assert one.decision_id != other.decision_id


def test_a_decision_is_repeated_for_a_minute_or_until_newer_ones_take_its_room(monkeypatch):
    monkeypatch.setattr(recent_decisions, "MAX_SITE_DECISIONS", 64)
    server = InProcess()
    first = [server.decide(make_request(task_id=f"task-{number}")) for number in range(100)]
    assert server.decide(make_request(task_id="task-99"), now=59) == first[99]
    assert server.decide(make_request(task_id="task-70"), now=59) == first[70]
    assert server.decide(make_request(task_id="task-0"), now=59).decision_id != first[0].decision_id
    assert server.decide(make_request(task_id="task-99"), now=61).decision_id != first[99].decision_id


def test_the_longest_responses_are_repeated_whole():
    server, name = InProcess(), "𝄞" * 255
    for last in "abcdefghijklmnopqrstuvwxyz":
        request = make_request(task_id=name + last, edges=[make_edge(name + "e")])
        response = server.decide(request)
        assert (response.task_id, response.edge_id) == (name + last, name + "e")
        assert server.decide(request) == response


def test_a_task_that_was_given_up_is_decided_anew_if_it_comes_again_without_may_drop():
    server = InProcess(load_policy("default"))
    request = make_request(task=pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1, may_drop=True))
    given_up = server.decide(request)
    assert (given_up.placement, given_up.reason) == (pb.PLACEMENT_DROP, pb.REASON_TOO_LATE)
    assert server.decide(request) == given_up
    request.task.may_drop = False
    placed = server.decide(request)
    assert placed.placement in (pb.PLACEMENT_LOCAL, pb.PLACEMENT_EDGE)
    assert server.decide(request) == placed
