"""How `edgepick serve` starts, refuses to start, and stops."""

import os
import signal
import socket
import subprocess
import sys
from queue import SimpleQueue

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from edgepick.serving.addresses import Address, check_bindable, parse_address
from edgepick.serving.errors import BadSetting
from edgepick_cli.local_server import local_server
from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from servers import ANY_PORT, HANG_SECONDS, SERVE, make_request, running_server


def failure(*options, **environment):
    """The one message with which `serve` refuses to start."""
    environment = (
        os.environ | {"EDGEPICK_LISTEN": ANY_PORT, "EDGEPICK_METRICS_LISTEN": ANY_PORT} | environment
    )
    done = subprocess.run([*SERVE, *options], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    return message


def test_a_second_server_cannot_share_a_port(greedy):
    message = failure("--policy", "greedy", EDGEPICK_LISTEN=greedy.target)
    assert f"cannot listen on {greedy.target}: Address already in use" in message
    assert "--listen" in message


def test_a_metrics_port_in_use_stops_serve():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = failure("--metrics-listen", address, EDGEPICK_POLICY="greedy")
    assert f"cannot listen on {address}: Address already in use" in message
    assert "--metrics-listen" in message


def test_a_host_name_is_in_use_if_any_of_its_addresses_is():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="in use"):
        check_bindable(Address("localhost", taken.getsockname()[1]))


def test_a_bad_policy_file_reaches_the_parent_as_the_childs_one_message(tmp_path):
    path = tmp_path / "foreign.safetensors"
    path.write_text("not a policy")
    with pytest.raises(UserError) as in_process:
        load_policy(str(path))
    with pytest.raises(UserError) as from_child, local_server(str(path)):
        pass
    assert str(from_child.value) == str(in_process.value)


@pytest.mark.parametrize("text", ["", "50051", ":50051", "localhost", "localhost:x", "a:65536", "::1:80"])
def test_an_address_needs_a_host_and_a_port(text):
    with pytest.raises(BadSetting, match="--listen must be HOST:PORT"):
        parse_address(text, "--listen")


def test_an_ipv6_address_is_written_in_brackets():
    address = parse_address("[::1]:80", "--listen")
    assert (address, str(address)) == (("::1", 80), "[::1]:80")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_ends_idle_streams_and_exits_cleanly(number, capsys):
    with running_server("greedy") as server:
        requests = SimpleQueue()
        requests.put(make_request())
        stream = server.stub.StreamDecide(iter(requests.get, None))
        watch = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(stream).decision.edge_id == "a"
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING

        server.process.send_signal(number)
        assert server.process.wait(timeout=HANG_SECONDS) == 0
        # Calls that outlast the grace period are cancelled by gRPC, which gives other details.
        for call in (stream, watch):
            with pytest.raises(grpc.RpcError):
                list(call)
            assert (call.code(), call.details()) == (
                grpc.StatusCode.UNAVAILABLE,
                "the server is shutting down",
            )
        requests.put(None)
    assert capsys.readouterr().err == ""


def test_a_child_server_stops_when_its_parent_is_gone():
    with running_server("greedy") as server:
        server.process.stdin.close()  # as the parent's death would
        assert server.process.wait(timeout=HANG_SECONDS) == 0


def test_the_server_loads_neither_torch_nor_the_simulator():
    check = "import sys, edgepick_server.run; assert not {'torch', 'edgepick_simulator'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
