from queue import SimpleQueue

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.refusals import StatusCode
from servers import make_request, wait_until

SERVICE = "edgepick.v1.OffloadingService"


@pytest.mark.parametrize("service", ["", SERVICE])
def test_a_ready_server_is_serving(greedy, service):
    response = health_pb2_grpc.HealthStub(greedy.channel).Check(
        health_pb2.HealthCheckRequest(service=service)
    )
    assert response.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection_describes_the_service(greedy):
    database = ProtoReflectionDescriptorDatabase(greedy.channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    (service,) = database.FindFileContainingSymbol(SERVICE).service
    assert {"Decide", "BatchDecide", "StreamDecide"} <= {method.name for method in service.method}


def test_metrics_count_calls_by_status_and_decisions_by_placement(greedy):
    def handled(method, code):
        return greedy.metric("grpc_server_handled_total", grpc_method=method, grpc_code=code)

    def counts():
        return {
            "started": greedy.metric("grpc_server_started_total", grpc_service=SERVICE, grpc_method="Decide"),
            "timed calls": greedy.metric("grpc_server_handling_seconds_count", grpc_method="Decide"),
            "ok": handled("Decide", "OK"),
            "invalid": handled("Decide", "INVALID_ARGUMENT"),
            "batches": handled("BatchDecide", "OK"),
            "streams": handled("StreamDecide", "OK"),
            "edge": greedy.metric("edgepick_decisions_total", placement="edge"),
            "local": greedy.metric("edgepick_decisions_total", placement="local"),
            "none": greedy.metric("edgepick_decisions_total", placement="none"),
            "timed decisions": greedy.metric("edgepick_decision_seconds_count"),
            "refused": greedy.metric("edgepick_refused_queries_total"),
            "sites": greedy.metric("edgepick_ledgers", kind="site"),
        }

    edge, local = (
        make_request(site_id="counted", task_id=""),
        make_request(site_id="counted", task_id="", edges=[]),
    )
    nowhere = make_request(site_id="counted", task_id="", edges=[], device=pb.Device(cannot_run=True))
    bad = make_request(site_id="never booked", device_id="")
    before = counts()
    greedy.stub.Decide(edge)
    with pytest.raises(grpc.RpcError):
        greedy.stub.Decide(bad)
    greedy.stub.BatchDecide(pb.BatchDecideRequest(requests=[edge, edge, bad, local]))
    list(greedy.stub.StreamDecide(iter([local, nowhere, bad])))
    assert {name: value - before[name] for name, value in counts().items()} == {
        "started": 2,
        "timed calls": 2,
        "ok": 1,
        "invalid": 1,
        "batches": 1,
        "streams": 1,
        "edge": 3,
        "local": 2,
        "none": 1,
        "timed decisions": 6,
        "refused": 3,
        "sites": 1,
    }


@pytest.mark.parametrize("code", StatusCode, ids=lambda code: code.name)
def test_each_status_has_grpcs_name_and_number_and_a_series_from_the_start(greedy, code):
    assert code == grpc.StatusCode[code.name].value[0]
    assert greedy.metric("grpc_server_handled_total", grpc_method="ReportLoad", grpc_code=code.name) >= 0


def test_metrics_name_the_policy_that_answers(greedy):
    version = greedy.stub.Decide(make_request()).policy_version
    assert greedy.metric("edgepick_policy_info", name="greedy", version=version) == 1


def test_an_abandoned_stream_is_ended_and_is_no_server_error(greedy):
    def open_streams():
        started = greedy.metric("grpc_server_started_total", grpc_method="StreamDecide")
        return started - greedy.metric("grpc_server_handling_seconds_count", grpc_method="StreamDecide")

    requests = SimpleQueue()
    for _ in range(200):
        requests.put(make_request())
    call = greedy.stub.StreamDecide(iter(requests.get, None))
    next(call)
    call.cancel()
    requests.put(None)
    wait_until(lambda: open_streams() == 0)
    assert greedy.metric("grpc_server_handled_total", grpc_method="StreamDecide", grpc_code="UNKNOWN") == 0
