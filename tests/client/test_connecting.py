"""Devices and reporters on networks that are slow, dead or in the way. The floors of gRPC run these too."""

import logging
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from queue import SimpleQueue
from threading import Thread, Timer

import grpc
import pytest

from certificates import Certificates
from edgepick.v1.offloading_pb2_grpc import add_OffloadingServiceServicer_to_server
from edgepick_client import Credentials, Device, Reporter, Task
from scripted_service import ScriptedService, eventually

TASK = Task("detect", 1e6, 60, local_seconds=1, budget_seconds=1.5)
HANG_SECONDS = 15  # less than gRPC's own limit on connecting, so that the SDK cannot pass by waiting for that


def in_background(function, *arguments):
    def run():
        with suppress(OSError):  # its socket was closed
            function(*arguments)

    Thread(target=run, daemon=True).start()


@contextmanager
def listening(handle):
    """Gives a target, each of whose connections goes to `handle`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def accept():
            while True:
                in_background(handle, listener.accept()[0])

        in_background(accept)
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


class Relay:
    """Passes connections on to `target`, with a delay."""

    def __init__(self, target, round_trip_seconds=0.0, opening_seconds=0.0):
        self.connections = 0
        self.dead_up_to = 0  # connections up to this number carry nothing more, and stay open
        self._port = int(target.rpartition(":")[2])
        self._delay_seconds, self._opening_seconds = round_trip_seconds / 2, opening_seconds

    def __call__(self, client):
        self.connections = number = self.connections + 1
        time.sleep(self._opening_seconds)
        with client, socket.create_connection(("127.0.0.1", self._port)) as server:
            in_background(self._carry, server, client, number)
            self._carry(client, server, number)

    def _carry(self, source, sink, number):
        chunks = SimpleQueue()

        def deliver():
            for due_at, chunk in iter(chunks.get, None):
                time.sleep(max(0, due_at - time.monotonic()))
                if number > self.dead_up_to:
                    sink.sendall(chunk)

        in_background(deliver)
        try:
            while chunk := source.recv(1 << 16):
                chunks.put((time.monotonic() + self._delay_seconds, chunk))
        finally:
            chunks.put(None)


@contextmanager
def slow_name_server(seconds):
    """Gives its address. Every name is 127.0.0.1, and has no other record."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))

        def serve():
            while True:
                query, asker = server.recvfrom(512)
                question = query[12 : query.index(0, 12) + 5]
                wants_ipv4 = question[-4:-2] == b"\0\1"
                reply = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0) + question
                if wants_ipv4:
                    reply += struct.pack("!3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1)
                Timer(seconds, in_background, [server.sendto, reply, asker]).start()

        in_background(serve)
        yield f"127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def tls_service(certificate, client_ca=None):
    pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
    tls = grpc.ssl_server_credentials([pair], client_ca, require_client_auth=client_ca is not None)
    service, server = ScriptedService(), grpc.server(ThreadPoolExecutor(8))
    add_OffloadingServiceServicer_to_server(service, server)
    service.target = f"127.0.0.1:{server.add_secure_port('127.0.0.1:0', tls)}"
    server.start()
    try:
        yield service
    finally:
        server.stop(0)


@contextmanager
def device_and_edge(target, credentials=None):
    with (
        Reporter(target, "a", workers=1, credentials=credentials) as edge,
        Device(target, "robot", ["a"], credentials=credentials) as device,
    ):
        yield device, edge


def both_get_through(device, service):
    service.place, reports = "a", len(service.reports)
    eventually(lambda: device.decide(TASK).fallback is None, HANG_SECONDS)
    return eventually(lambda: len(service.reports) > reports + 1, HANG_SECONDS)


@pytest.fixture
def files(tmp_path):
    return Certificates(tmp_path)


@pytest.mark.slow
def test_tls_connects_over_a_600_ms_round_trip(files):
    with tls_service(files.authority.issue_cert("127.0.0.1")) as service:
        relay = Relay(service.target, round_trip_seconds=0.6, opening_seconds=1.2)  # for DNS and TCP
        with (
            listening(relay) as target,
            device_and_edge(target, Credentials(ca_file=files.ca)) as (device, _),
        ):
            assert both_get_through(device, service)


@pytest.mark.slow
def test_a_name_that_takes_longer_than_any_call_to_resolve_is_waited_for(service):
    port = service.target.rpartition(":")[2]
    with (
        slow_name_server(2.2) as names,
        device_and_edge(f"dns://{names}/edgepick.test.:{port}") as (device, _),
    ):
        assert both_get_through(device, service)


def test_a_connection_that_dies_in_silence_is_replaced(service):
    relay = Relay(service.target)
    with listening(relay) as target, device_and_edge(target) as (device, _):
        assert both_get_through(device, service)
        relay.dead_up_to = relay.connections
        assert device.decide(TASK).fallback == "slow"
        assert both_get_through(device, service)


def test_a_connection_that_never_opens_does_not_hold_up_the_next(service):
    relay = Relay(service.target)
    relay.dead_up_to = 2
    with listening(relay) as target, device_and_edge(target) as (device, _):
        assert both_get_through(device, service)


@pytest.fixture(
    params=["portal", "clock", "authority", "host", "client certificate", "no certificate", "no TLS"]
)
def failing_tls(request, files, tmp_path):
    """A target and credentials with which TLS fails."""
    fault, other = request.param, Certificates(tmp_path / "other")

    def portal(peer):
        with peer:
            peer.recv(1 << 16)
            peer.sendall(b"HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n")

    tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
    certificate = (other if fault == "authority" else files).authority.issue_cert(
        "other.example" if fault == "host" else "127.0.0.1", not_before=tomorrow if fault == "clock" else None
    )
    credentials = {
        "client certificate": Credentials(ca_file=files.ca, cert_file=other.cert, key_file=other.key),
        "no TLS": None,
    }.get(fault, Credentials(ca_file=files.ca))
    client_ca = files.ca.read_bytes() if "certificate" in fault else None
    with listening(portal) as portal_target, tls_service(certificate, client_ca) as service:
        yield portal_target if fault == "portal" else service.target, credentials


def test_a_tls_failure_is_logged_once_as_an_error_and_fails_no_task(failing_tls, caplog):
    def errors():
        return [record.message for record in caplog.records if record.levelno == logging.ERROR]

    with device_and_edge(*failing_tls) as (device, edge):
        results = [device.run(TASK, local=lambda: "done", remote=lambda _: "done") for _ in range(20)]
        eventually(lambda: len(errors()) >= 2, HANG_SECONDS)
    assert {(result.value, result.decision.fallback) for result in results} == {("done", "down")}
    assert edge.error is None
    assert sorted(message.split()[0] for message in errors()) == ["cannot", "deciding"]
    assert all("TLS" in message for message in errors())
