"""tritonclient and curl, unmodified, against KServe with a real ONNX model."""

import json
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.demo.model import Model, request_for
from deployments import free_ports, run

HELLO_WORLD = [101, 7592, 2088, 102]


class Both(NamedTuple):
    direct: dict
    proxied: dict


@pytest.fixture(scope="module")
def kserve():
    (port,) = free_ports(1)
    with Model().serve({"minilm": 0}, grpc_port=port) as server:
        yield {"http": server.target, "grpc": f"127.0.0.1:{port}"}


@pytest.fixture(scope="module", params=["edge", "local"])
def placement(request):
    return request.param


@pytest.fixture(scope="module")
def proxy(placement, kserve, proxy_to):
    with proxy_to(placement, *(f"{scheme}://{address}" for scheme, address in kserve.items())) as running:
        yield running.address


@pytest.fixture(scope="module", params=["http", "grpc"])
def triton(request, kserve, proxy, outside):
    addresses = kserve[request.param], proxy
    return Both(*(json.loads(outside("call_triton.py", request.param, each)) for each in addresses))


@pytest.mark.parametrize(("call", "shape"), [("sentence", [1, 4, 384]), ("batch", [8, 128, 384])])
def test_tritonclient_gets_the_same_tensors_as_from_a_direct_call(triton, call, shape):
    assert triton.proxied[call]["shape"] == shape
    proxied, direct = (np.frombuffer(bytes.fromhex(each[call]["bytes"]), np.float32) for each in triton)
    assert direct.std() > 0.1
    np.testing.assert_array_equal(proxied, direct)


def test_tritonclient_gets_health_and_metadata(triton):
    assert triton.proxied["health"] == [True, True, True]
    assert triton.proxied["server"] == triton.direct["server"]
    assert triton.proxied["model"] == triton.direct["model"]
    assert "input_ids" in [each["name"] for each in triton.proxied["model"]["inputs"]]


@pytest.mark.parametrize(
    ("call", "words"), [("unknown token", "out of data bounds"), ("unknown model", "absent")]
)
def test_tritonclient_gets_the_servers_own_error(triton, call, words):
    assert triton.proxied[call] == triton.direct[call]
    assert words in triton.proxied[call][1]


def curl(address, body):
    """Gives the status, the placement and the body."""
    options = "--silent", "--noproxy", "*", "--write-out", "\n%{http_code}\n%header{edgepick-placement}"
    sending = "--header", "Content-Type: application/json", "--data-binary", body
    text = run("curl", *options, *sending, f"http://{address}/v2/models/minilm/infer").stdout
    answer, status, placement = text.rsplit("\n", 2)
    return int(status), placement, answer


def test_curl_gets_the_same_json_and_is_told_where_it_ran(kserve, proxy, placement):
    body = json.dumps(request_for(HELLO_WORLD) | {"id": "task"})
    _, _, direct = curl(kserve["http"], body)
    assert len(json.loads(direct)["outputs"][0]["data"]) == 4 * 384
    assert curl(proxy, body) == (200, placement, direct)


def test_curl_gets_the_servers_own_error_for_broken_json(kserve, proxy, placement):
    status, _, direct = curl(kserve["http"], '{"inputs": [')
    assert 400 <= status < 500
    assert curl(proxy, '{"inputs": [') == (status, placement, direct)
