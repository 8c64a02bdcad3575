"""Load reports and outcomes. Expected delays are worked by hand from `make_request` and `make_edge`."""

import time
from math import nan
from uuid import uuid4

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.ledger.ledger import MAX_SITE_EDGES
from edgepick_server.auth.access import Caller
from edgepick_server.feedback import Feedback
from edgepick_server.limits import IDLE_SECONDS, RETRY_SECONDS
from edgepick_server.refusals import Exhausted
from edgepick_server.telemetry.metrics import Metrics
from servers import InProcess, make_edge, make_request, outcome_of, report, running_server

NAMED = make_edge(cpu_hz=None)
LONG_JOB = {
    "task": pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1e4),  # 100 s on the edge
    "device": pb.Device(cannot_run=True),
    "edges": [make_edge(sharing=pb.SHARING_FIFO)],
}


@pytest.fixture
def site():
    return uuid4().hex


@pytest.fixture(scope="module")
def default():
    with running_server("default") as server:
        yield server


def edge_as_read(server, now, **fields):
    return server.read(make_request(**fields), now)[1][0]


@pytest.mark.parametrize(
    ("reported", "edge", "delay"),
    [
        ({"load": 2}, NAMED, 0.4),
        ({"load": 2, "workers": 4}, NAMED, 0.2),
        ({"load": 2, "sharing": pb.SHARING_FIFO, "queued_seconds": 0.5}, NAMED, 0.7),
        ({"load": 2}, make_edge(cpu_hz=2e10), 0.25),
        ({"load": 2}, make_edge(load_history=[1]), 0.3),
        ({"load": 2, "workers": 4, "sharing": pb.SHARING_FIFO}, make_edge(workers=2, sharing=1), 0.25),
    ],
)
def test_reports_fill_in_only_what_a_query_leaves_out(greedy, site, reported, edge, delay):
    greedy.stub.ReportLoad(report(site, **reported))
    response = greedy.stub.Decide(make_request(site_id=site, edges=[edge]))
    assert response.expected_delay_seconds == pytest.approx(delay)


@pytest.mark.parametrize(
    ("period", "history"),
    [(0.1, range(11, 21)), (0.5, [0, 5, 10, 15, 20]), (0.04, [16, 17, 17, 18, 18, 18, 19, 19, 20, 20])],
)
def test_the_history_has_the_querys_period_and_its_exact_age(period, history):
    server = InProcess()
    for number in range(21):
        server.report_load(report(load=number), now=number / 10 + 0.003 * (number % 2))
    edge = edge_as_read(server, 2.07, load_period_seconds=period)
    assert (edge.load_history, edge.load_age_seconds) == (list(history), pytest.approx(0.07))


def test_a_draining_edge_is_out_of_reach_for_its_own_sites_live_queries_only(greedy, site):
    greedy.stub.ReportLoad(report(site, draining=True))
    assert greedy.metric("edgepick_edges", state="draining") >= 1
    assert greedy.stub.Decide(make_request(site_id=site)).placement == pb.PLACEMENT_LOCAL
    assert greedy.stub.Decide(make_request(site_id="another")).edge_id == "a"
    assert greedy.stub.Decide(make_request(site_id=site, simulation={"run_id": site})).edge_id == "a"


def test_a_silent_edge_gets_no_tasks_until_it_reports_again(greedy, site):
    def placed():
        return greedy.stub.Decide(make_request(site_id=site, edges=[make_edge(load_history=[0])])).edge_id

    greedy.stub.ReportLoad(report(site, period_seconds=0.01))
    time.sleep(1.05)
    assert placed() == ""
    assert greedy.metric("edgepick_edges", state="silent") >= 1
    greedy.stub.ReportLoad(report(site))
    assert placed() == "a"


def test_a_silent_edge_is_forgotten_only_once_queries_stop_naming_it():
    server = InProcess()
    server.report_load(report(), now=0)
    for share, uplink in [(0.9, 0), (1.8, 0), (3, 1e7)]:
        server.state.expire(share * IDLE_SECONDS)
        assert edge_as_read(server, share * IDLE_SECONDS).uplink_bits_per_second == uplink


@pytest.mark.parametrize("reported", [{"edge_id": "b"}, {"cpu_hz": None}, {"cpu_hz": None, "draining": True}])
def test_an_edge_with_no_speed_from_the_query_or_a_report_is_refused(greedy, site, reported):
    greedy.stub.ReportLoad(report(site, **reported))
    with pytest.raises(grpc.RpcError) as caught:
        greedy.stub.Decide(make_request(site_id=site, edges=[NAMED]))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert caught.value.details().startswith("edges[0].cpu_hz: ")


def test_a_reported_speed_outlasts_a_report_without_one(greedy, site):
    greedy.stub.ReportLoad(report(site))
    greedy.stub.ReportLoad(report(site, cpu_hz=None, draining=True))
    assert greedy.stub.Decide(make_request(site_id=site, edges=[NAMED])).placement == pb.PLACEMENT_LOCAL


def test_a_site_that_is_full_of_edges_takes_a_new_one_only_in_place_of_silent_ones():
    server = InProcess()
    for number in range(MAX_SITE_EDGES):
        server.report_load(report(edge_id=str(number), period_seconds=60 if number else 0.1))
    with pytest.raises(Exhausted, match="already has 1024"):
        server.report_load(report(load=7), now=0.5)
    server.report_load(report("another site"), now=0.5)
    server.report_load(report(load=7), now=2)
    assert edge_as_read(server, 2).load_history == [7]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("edge_id", ""),
        ("load", None),
        ("load", nan),
        ("cpu_hz", 0),
        ("workers", 1.5),
        ("period_seconds", 61),
        ("address", "x" * 257),
        ("kinds", ["x"] * 257),
    ],
)
def test_a_bad_load_report_is_refused_by_name(greedy, site, field, value):
    with pytest.raises(grpc.RpcError) as caught:
        greedy.stub.ReportLoad(report(site, **{field: value}))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert caught.value.details().startswith(f"{field}: ")


def send(server, site, *outcomes):
    return server.stub.ReportOutcomes(pb.ReportOutcomesRequest(site_id=site, outcomes=outcomes)).errors


@pytest.mark.parametrize(
    ("other_site", "fields", "closed"),
    [
        ("", {}, True),
        ("", {"task_id": ""}, True),
        ("", {"decision_id": "", "placement": pb.PLACEMENT_LOCAL}, True),
        ("", {"decision_id": "", "placement": pb.PLACEMENT_DROP, "edge_id": "", "failed": True}, True),
        ("", {"failed": True, "skipped": True}, True),
        ("", {"device_id": "another"}, False),
        ("another", {}, False),
    ],
    ids=["its own", "no task id", "fell back", "gave up", "skipped", "another device's", "another site's"],
)
def test_an_outcome_takes_only_its_own_task_off_the_edge(default, site, other_site, fields, closed):
    first = default.stub.Decide(make_request(site_id=site, **LONG_JOB))
    assert not send(default, other_site or site, outcome_of(first, **fields))
    second = default.stub.Decide(make_request(site_id=site, device_id="next", **LONG_JOB))
    assert second.expected_delay_seconds == pytest.approx(100 if closed else 200, rel=0.1)


def test_tasks_that_run_longer_than_stated_are_booked_for_longer(default, site):
    for device_id in "ab" * 10:
        decision = default.stub.Decide(make_request(site_id=site, device_id=device_id, **LONG_JOB))
        send(default, site, outcome_of(decision, device_id=device_id, run_seconds=300))
    default.stub.Decide(make_request(site_id=site, device_id="ahead", **LONG_JOB))
    assert default.stub.Decide(make_request(site_id=site, **LONG_JOB)).expected_delay_seconds > 250


def test_an_outcome_counts_once_for_each_decision_whichever_id_names_it():
    server = InProcess()
    metrics = Metrics(server.state)
    for now in (0, RETRY_SECONDS + 1):  # the task's id is free again by then
        decision = server.decide(make_request(task_id="1"), now)
        both = [outcome_of(decision, decision_id=""), outcome_of(decision)]
        Feedback(server.state, metrics).report_outcomes(pb.ReportOutcomesRequest(outcomes=both), Caller())
    assert metrics.outcomes == {"fallback": 2, "service": 0, "forgotten": 0, "shadow": 0, "unasked": 0}


def test_outcomes_count_once_in_the_metrics_and_a_bad_one_fails_alone(greedy, site):
    def counts():
        return [
            *(
                greedy.metric("edgepick_outcomes_total", source=s)
                for s in ("service", "fallback", "forgotten")
            ),
            *(greedy.metric("edgepick_missed_deadlines_total", source=s) for s in ("service", "fallback")),
            greedy.metric("edgepick_task_delay_seconds_sum", placement="edge"),
            greedy.metric("edgepick_prediction_error_seconds_sum"),
        ]

    quick, late = (greedy.stub.Decide(make_request(site_id=site)) for _ in range(2))
    outcomes = [
        outcome_of(quick, delay_seconds=0.5),
        outcome_of(late, delay_seconds=-1),
        outcome_of(late, delay_seconds=3),
        outcome_of(late, decision_id="", task_id="unasked", failed=True),
        outcome_of(late, decision_id="from before a restart", placement=pb.PLACEMENT_LOCAL),
    ]
    before = counts()
    for _ in range(2):
        assert [error.field for error in send(greedy, site, *outcomes)] == ["outcomes[1].delay_seconds"]
    changes = [after - earlier for after, earlier in zip(counts(), before, strict=True)]
    assert changes == pytest.approx([2, 1, 1, 1, 1, 3.5, 0.3 + 2.8])


@pytest.mark.parametrize("failed", [True, False])
def test_a_task_that_is_given_up_or_skipped_is_one_miss_with_no_delay(failed):
    server = InProcess()
    metrics = Metrics(server.state)
    given_up, skipped = (server.decide(make_request()) for _ in range(2))
    outcomes = [
        outcome_of(given_up, placement=pb.PLACEMENT_DROP, edge_id="", failed=failed),
        outcome_of(skipped, skipped=True, failed=failed),
    ]
    report = pb.ReportOutcomesRequest(outcomes=outcomes * 2)
    assert not Feedback(server.state, metrics).report_outcomes(report, Caller()).errors
    assert metrics.outcomes["service"] == metrics.missed_deadlines["service"] == 2
    assert metrics.given_up == {"decision": 1, "queue": 1}
    assert not any(
        one.sum for one in (*metrics.task_delay_seconds.values(), metrics.prediction_error_seconds)
    )
