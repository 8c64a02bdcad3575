"""Overload, failures and hang-ups, between real proxies and edges."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import IncompleteRead
from threading import Event

import grpc
import pytest

from servers import wait_until


def test_a_task_runs_locally_with_no_edge_and_on_an_edge_once_that_fails(fleet):
    proxy = fleet.proxy(local=True)
    assert proxy.call().headers["Edgepick-Placement"] == "local"
    fleet.edge("a")
    fleet.models["local"].fault = "error"
    assert {proxy.call().headers["X-Server"] for _ in range(10)} == {"a"}
    assert proxy.call_grpc()[1].code() == grpc.StatusCode.OK


def test_with_no_place_to_go_the_answer_says_so(fleet):
    proxy = fleet.proxy()
    for answer in (proxy.call(), proxy.call(method="GET")):
        assert (answer.status, answer.headers["Edgepick-Reason"]) == (503, "no_place")


@pytest.mark.parametrize("fault", ["error", "killed", "frozen"])
def test_a_broken_edge_costs_the_application_nothing(fleet, fault):
    edges, proxy = {name: fleet.edge(name) for name in "ab"}, fleet.proxy("--deadline-ms", 2000, "--may-drop")
    favourite = [proxy.call().headers["X-Server"] for _ in range(8)][-1]
    if fault == "error":
        fleet.models[favourite].fault = fault
    else:
        edges[favourite].process.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(lambda _: proxy.call(), range(12))]
    assert {(answer.status, answer.headers["X-Server"] == favourite) for answer in answers} == {(200, False)}


def test_a_4xx_is_not_tried_again_or_timed_or_held_against_the_edge(fleet):
    fleet.edge("a")
    fleet.edge("b")
    proxy = fleet.proxy()
    assert {proxy.call(x_status=422).status for _ in range(10)} == {422}
    assert sum(len(model.seen) for model in fleet.models.values()) == 10
    proxy.process.terminate()  # which sends its last outcomes
    assert proxy.process.wait() == 0
    kinds = [edge.kinds[0] for edge in fleet.edges("detect").values()]
    assert not any(kind.ejected or kind.HasField("seconds_per_cycle") for kind in kinds)


def test_a_model_that_only_one_place_has_is_found_there(fleet):
    fleet.edge("a")
    fleet.edge("b")
    proxy = fleet.proxy(local=True)
    fleet.models["local"].fault = fleet.models["a"].fault = "absent"
    assert {proxy.call().headers["X-Server"] for _ in range(10)} == {"b"}
    assert proxy.call(b"", "/v2/models/detect", "GET").status == 200
    assert not fleet.edges("detect")["a"].kinds[0].ejected


def test_a_call_that_may_change_something_is_made_once(fleet):
    fleet.edge("a")
    proxy = fleet.proxy(local=True)
    fleet.models["local"].fault = "error"
    assert proxy.call(path="/v2/repository/models/detect/unload").status == 500
    unload = "/inference.GRPCInferenceService/RepositoryModelUnload"
    assert proxy.call_grpc(method=unload)[1].code() == grpc.StatusCode.INTERNAL
    assert not fleet.models["a"].seen


def test_a_model_server_that_blocks_for_a_long_task_is_not_taken_for_down(fleet):
    edge, proxy = fleet.edge("a"), fleet.proxy("--may-drop")
    assert proxy.call().status == 200
    fleet.models["a"].fault = "block"
    assert proxy.call().status == 200
    assert "taking no tasks" not in str(edge.log)


def test_an_answer_that_breaks_off_is_not_tried_again_and_does_not_look_whole(fleet):
    for name in "ab":
        fleet.edge(name)
        fleet.models[name].fault, fleet.models[name].next_piece = "break", Event()
    with closing(fleet.proxy().send(b"piece\n", x_pieces=3)) as connection:
        response = connection.getresponse()
        assert response.readline() == b"piece\n"
        fleet.models[response.headers["X-Server"]].next_piece.set()
        with pytest.raises(IncompleteRead):
            response.read()
    assert sum(len(model.seen) for model in fleet.models.values()) == 1


@pytest.mark.parametrize("headers", [{"x_sleep": 600}, {"x_pieces": 2}], ids=["waiting", "streaming"])
def test_a_caller_that_hangs_up_frees_its_place(fleet, headers):
    fleet.edge("a")
    proxy, model = fleet.proxy(), fleet.models["a"]
    model.next_piece = Event()
    with closing(proxy.send(**headers)) as connection:
        wait_until(lambda: model.running)
        if "x_pieces" in headers:
            connection.getresponse().close()
    wait_until(lambda: model.cancelled)
    model.next_piece.set()
    assert proxy.call().status == 200


def test_an_edge_runs_its_workers_at_once_and_by_deadline(fleet):
    edge, model = fleet.edge("a", "--workers", 2), fleet.models["a"]
    model.next_piece = Event()
    held = [edge.send(b"held", x_pieces=1) for _ in range(2)]
    wait_until(lambda: model.running == 2)
    waiting = [
        edge.send(b"%d" % ms, Edgepick_Deadline_Ms=ms, x_sleep=0.05)
        for ms in (90_000, 70_000, 60_000, 80_000)
    ]
    assert edge.call(method="GET", path="/v2/health/ready").status == 200
    assert (
        edge.call(Edgepick_Deadline_Ms=20, Edgepick_May_Drop="true").headers["Edgepick-Reason"] == "skipped"
    )
    model.next_piece.set()
    for connection in held + waiting:
        with closing(connection):
            assert connection.getresponse().status == 200
    assert model.most_running == 2
    assert {seen.body for seen in model.seen[2:4]} == {b"60000", b"70000"}


def test_a_task_that_is_given_up_gets_429_with_the_reason(fleet):
    fleet.edge("a")
    proxy, model = fleet.proxy(), fleet.models["a"]
    proxy.call(x_sleep=0.3)
    wait_until(lambda: fleet.edges("detect")["a"].kinds[0].seconds_per_cycle)
    answer = proxy.call(Edgepick_Deadline_Ms=100, Edgepick_May_Drop="true")
    assert (answer.status, answer.headers["Edgepick-Reason"]) == (429, "too_late")
    assert json.loads(answer.body)["reason"] == "too_late"
    _, call = proxy.call_grpc(edgepick_deadline_ms="100", edgepick_may_drop="true")
    assert (call.code(), len(model.seen)) == (grpc.StatusCode.RESOURCE_EXHAUSTED, 1)


@pytest.mark.parametrize("fault", ["loading", "hang"])
def test_an_edge_takes_tasks_only_while_its_model_server_is_ready(fleet, fault):
    model = fleet.model("a")
    model.health = 503
    edge = fleet.edge("a", wait=False)
    assert (edge.call().headers["Edgepick-Reason"], fleet.edges()) == ("not_ready", {})
    model.health = 200
    wait_until(fleet.edges)
    assert edge.call().status == 200
    model.health, model.fault = (400, None) if fault == "loading" else (200, fault)
    wait_until(lambda: not fleet.edges())


def test_an_edge_drains_on_sigterm(fleet):
    edge, model = fleet.edge("a"), fleet.models["a"]
    model.next_piece = Event()
    with closing(fleet.proxy().send(b"piece", x_pieces=2)) as connection:
        response = connection.getresponse()
        edge.process.terminate()
        wait_until(lambda: not fleet.edges())
        assert edge.call().headers["Edgepick-Reason"] == "draining"
        model.next_piece.set()
        assert response.read() == b"piecepiece"
    assert edge.process.wait() == 0


def test_with_the_service_down_a_proxy_goes_on_with_the_edges_that_it_knows(fleet):
    fleet.edge("a")
    proxy = fleet.proxy()
    assert proxy.call().status == 200
    fleet.service.process.send_signal(signal.SIGSTOP)
    try:
        assert {proxy.call().headers["X-Server"] for _ in range(3)} == {"a"}
    finally:
        fleet.service.process.send_signal(signal.SIGCONT)


def test_bodies_and_requests_past_the_limits_are_refused(fleet):
    proxy, model = fleet.proxy("--max-body-mb", 1, "--max-requests", 6, local=True), fleet.models["local"]
    too_large = bytes((1 << 20) + 1)
    assert proxy.call(too_large).status == proxy.call(iter([too_large])).status == 413
    assert proxy.call_grpc(too_large)[1].code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    held = [proxy.send(bytes(1 << 20), method="PUT", x_sleep=600) for _ in range(4)]
    wait_until(lambda: model.running == 4)
    assert b"--max-body-mb" in proxy.call().body
    held += [proxy.send(b"", method="PUT", x_sleep=600) for _ in range(2)]
    wait_until(lambda: model.running == 6)
    assert (proxy.call(b"").status, proxy.call(b"").headers["Edgepick-Reason"]) == (429, "full")
    for connection in held:
        connection.close()
    wait_until(lambda: proxy.call().status == 200)
