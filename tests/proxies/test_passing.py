"""What goes through a proxy and an edge comes out as it went in."""

import gzip
import re
import socket
from contextlib import closing
from random import Random
from threading import Event

import grpc
import pytest

from proxy_fleet import INFER, Fleet
from servers import wait_until


@pytest.fixture(scope="module")
def chain(service):
    with Fleet(service) as fleet:
        fleet.edge("gpu 1", "--workers", 2)
        yield fleet.proxy(), fleet.models["gpu 1"]


@pytest.mark.parametrize("size", [0, 2000, 5 << 20])
def test_a_binary_body_and_its_headers_pass_both_ways(chain, size):
    (proxy, model), body = chain, Random(size).randbytes(size)
    target = f"{INFER}?a=%2F+b&a=%zz"
    answer = proxy.call(
        body, target, Authorization="Bearer own", X_Hop="1", Connection="X-Hop", Edgepick_Work=2
    )
    assert (answer.status, answer.body == body) == (200, True)
    assert answer.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert (answer.headers["Edgepick-Placement"], answer.headers["Edgepick-Edge"]) == ("edge", "gpu%201")
    timing = ", ".join(answer.headers.get_all("Server-Timing"))
    assert re.findall(r"edgepick-(\w+);dur=[\d.]+", timing) == ["wait", "run", "place"]
    seen = model.seen[-1]
    assert (seen.target, seen.body == body) == (target, True)
    assert dict(seen.headers) == {
        "Host": model.url.removeprefix("http://"),
        "Accept-Encoding": "identity",
        "Content-Length": str(size),
        "Authorization": "Bearer own",
    }


def test_compressed_and_chunked_bodies_are_left_alone(chain):
    body = gzip.compress(b"0" * 10_000)
    answer = chain[0].call(iter([body[:9], body[9:]]), Content_Encoding="gzip")
    assert (answer.body, answer.headers["Content-Encoding"]) == (body, "gzip")


@pytest.mark.parametrize("status", [204, 304, 307, 404, 429, 500])
def test_statuses_pass_and_redirects_are_not_followed(chain, status):
    (proxy, model), before = chain, len(chain[1].seen)
    answer = proxy.call(b"", x_status=status)
    assert (answer.status, answer.headers["Location"], len(model.seen) - before) == (status, "/moved", 1)
    assert "Edgepick-Reason" not in answer.headers


def test_a_streamed_answer_arrives_piece_by_piece(chain):
    proxy, model = chain
    model.next_piece = Event()
    with closing(proxy.send(b"data: token\n", x_pieces=3)) as connection:
        response = connection.getresponse()
        assert response.readline() == b"data: token\n"
        assert model.running == 1
        model.next_piece.set()
        assert response.read() == b"data: token\n" * 2


def raw_answer(address, request):
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), 20) as connection, connection.makefile("rb") as answer:
        connection.sendall(request.encode())
        return answer.read()


def test_a_streamed_answer_to_http_1_0_ends_with_its_connection(chain):
    head = f"POST {INFER} HTTP/1.0\r\nConnection: keep-alive\r\nx-pieces: 2\r\nContent-Length: 1"
    assert raw_answer(chain[0].address, f"{head}\r\n\r\nz").endswith(b"\r\n\r\nzz")


def test_a_malformed_request_is_not_quoted_in_the_log(chain):
    proxy = chain[0]
    assert b" 400 " in raw_answer(proxy.address, "GET / HTTP/1.1\r\nEdgepick-Token: SECRET\r\r\n\r\n")
    wait_until(lambda: "malformed" in str(proxy.log))
    assert "SECRET" not in str(proxy.log)


def test_a_caller_that_asks_before_it_sends_is_told_to_go_on(chain):
    host, port = chain[0].address.split(":")
    with socket.create_connection((host, int(port)), 20) as connection:
        connection.sendall(
            f"POST {INFER} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 100 ")
        connection.sendall(b"x")
        assert connection.recv(100).startswith(b"HTTP/1.1 200 ")


@pytest.mark.parametrize("target", ["http://{}/x", "//{}/x", "/@{}/x", "/../x?{}"])
def test_no_request_chooses_the_host(chain, fleet, target):
    (proxy, model), other = chain, fleet.model("other")
    host = other.url.removeprefix("http://")
    assert proxy.call(path=target.format(host), Host=host).headers["X-Server"] == model.name
    assert not other.seen


@pytest.mark.parametrize("size", [0, 6 << 20])
def test_a_grpc_call_passes_with_its_metadata(chain, size):
    (proxy, model), body = chain, b"\x0a\x06detect" + bytes(size)
    message, call = proxy.call_grpc(body, authorization="own", x_in_bin=b"\xff", edgepick_importance="2")
    assert message == body
    assert ("x-first", "1") in call.initial_metadata()
    last = dict(call.trailing_metadata())
    assert (last["x-last-bin"], last["edgepick-placement"]) == (b"\0\xff", "edge")
    assert {key: value for key, value in model.seen[-1].headers if key != "user-agent"} == {
        "authorization": "own",
        "x-in-bin": b"\xff",
    }


@pytest.mark.parametrize("code", ["NOT_FOUND", "INTERNAL"])
def test_a_grpc_error_passes(chain, code):
    _, call = chain[0].call_grpc(x_status=code)
    assert (call.code().name, call.details()) == (code, "as asked")


def test_a_grpc_stream_is_refused_and_not_mangled(chain):
    with grpc.insecure_channel(chain[0].address, [("grpc.enable_http_proxy", 0)]) as channel:
        with pytest.raises(grpc.RpcError, match="only unary") as caught:
            channel.stream_unary("/some.Service/Upload")(iter([b"1", b"2"]))
        assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_health_and_metadata_calls_are_no_tasks(chain, service):
    proxy, before = chain[0], service.metric("edgepick_decisions_total", placement="edge")
    for method, path in [
        ("GET", "/v2/health/ready"),
        ("HEAD", "/v2/models/detect"),
        ("POST", "/v2/repository/index"),
    ]:
        assert proxy.call(b"", path, method, Edgepick_Kind="detect", Edgepick_Deadline_Ms=1).status == 200
    assert proxy.call_grpc(b"", "/inference.GRPCInferenceService/ServerReady")[0] == b"\x08\x01"
    assert service.metric("edgepick_decisions_total", placement="edge") == before
