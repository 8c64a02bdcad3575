"""Whatever a client sends, a real server gives a valid answer or a clear refusal."""

from math import isfinite

import grpc
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from compiled.fuzzing import arbitrary
from edgepick.v1 import offloading_pb2 as pb
from servers import running_server

METHODS = pb.DESCRIPTOR.services_by_name["OffloadingService"].methods_by_name
PATH = "/edgepick.v1.OffloadingService/"
SEEDED = settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # the server remembers, so a failure cannot be replayed to shrink it
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server("default", "--decision-log", tmp_path_factory.mktemp("log")) as server:
        yield server


def check_decision(decision, request):
    given_up = [pb.PLACEMENT_DROP] * request.task.may_drop
    assert decision.placement in (pb.PLACEMENT_LOCAL, pb.PLACEMENT_EDGE, pb.PLACEMENT_NONE, *given_up)
    assert bool(decision.edge_id) == (decision.placement == pb.PLACEMENT_EDGE)
    assert decision.split in ("", *(split.name for split in request.task.splits))
    assert isfinite(decision.expected_delay_seconds)
    assert decision.expected_delay_seconds >= 0
    assert decision.task_id == request.task_id


def check_results(results, requests):
    for result, request in zip(results, requests, strict=True):
        if result.HasField("decision"):
            check_decision(result.decision, request)
        else:
            assert result.error.code == 3
            assert result.error.message.startswith(f"{result.error.field}: ")


def answer_or_none(call, message):
    try:
        return call(message)
    except grpc.RpcError as error:
        refusal = error
    assert refusal.code() == grpc.StatusCode.INVALID_ARGUMENT, refusal
    assert refusal.details()
    return None


@SEEDED
@given(st.randoms(use_true_random=True), st.sampled_from([0, 0.02, 0.3]))
def test_any_queries_and_reports_get_a_valid_answer_or_a_clear_refusal(server, random, oddness):
    def message(method):
        return arbitrary(METHODS[method].input_type, random, oddness)

    request, batch, report, ended = map(message, ("Decide", "BatchDecide", "ReportLoad", "ReportOutcomes"))
    request.task_id = str(random.random())  # the batch has the retries
    report.site_id = ended.site_id = request.site_id
    for edge in request.edges[:1]:
        report.edge_id = edge.edge_id
        for name in ("cpu_hz", "load_history", "queued_seconds", "workers", "sharing"):
            edge.ClearField(name)

    answer_or_none(server.stub.ReportLoad, report)
    if decision := answer_or_none(server.stub.Decide, request):
        check_decision(decision, request)
        assert request.site_edges or decision.edge_id in ("", *(edge.edge_id for edge in request.edges))
        for outcome in ended.outcomes[:1]:
            outcome.decision_id, outcome.device_id = decision.decision_id, request.device_id
            outcome.placement, outcome.edge_id = decision.placement, decision.edge_id
    if response := answer_or_none(server.stub.ReportOutcomes, ended):
        assert all(error.code == 3 and error.field.startswith("outcomes[") for error in response.errors)
    check_results(server.stub.BatchDecide(batch).results, batch.requests)
    check_results(server.stub.StreamDecide(iter(batch.requests)), batch.requests)


@SEEDED
@given(
    st.sampled_from(["Decide", "BatchDecide", "ReportLoad", "ReportOutcomes", "ListEdges"]),
    st.binary(max_size=40),
)
def test_any_bytes_get_an_answer_or_a_clear_refusal(server, method, data):
    answer_or_none(server.channel.unary_unary(PATH + method), data)
