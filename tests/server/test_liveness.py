"""The server stays up, and says so only while it is."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import grpc
import pytest

from certificates import Certificates
from edgepick.serving.addresses import Address
from edgepick.serving.security import Security
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_server.server import Server, Settings
from edgepick_server.telemetry import monitoring
from servers import ANY_PORT, HANG_SECONDS, SERVE, RunningServer, make_request, running_server, wait_until

DIRECT = [("grpc.enable_http_proxy", 0)]


def fill(pipe):
    os.set_blocking(pipe, False)
    for size in (4096, 1):
        with suppress(BlockingIOError):
            while True:
                os.write(pipe, b"." * size)
    os.set_blocking(pipe, True)


def socket_pair():
    """As systemd gives a service."""
    return [end.detach() for end in socket.socketpair()]


@contextmanager
def with_stderr_piped(command, connect=os.pipe, **options):
    source, sink = connect()
    with open(source) as log, open(sink), subprocess.Popen(command, stderr=sink, **options) as process:
        try:
            yield process, log, sink
        finally:
            process.kill()


def test_a_full_stderr_holds_up_no_decision_and_no_shutdown(tmp_path):
    tls, tokens = Certificates(tmp_path), tmp_path / "tokens"
    tokens.write_text(f'device "" {"t" * 16}')
    command = [*SERVE, "--policy=greedy", f"--listen={ANY_PORT}", f"--metrics-listen={ANY_PORT}"]
    command += [f"--tls-cert={tls.cert}", f"--tls-key={tls.key}", f"--token-file={tokens}"]
    with with_stderr_piped([*command, "--policy-poll-seconds=0.01"]) as (process, log, sink):
        target, metrics_url = re.search(r" on (\S+), with metrics at (\S+)", log.readline()).groups()
        fill(sink)
        tokens.write_text("a mistake, which the loop logs")
        server = RunningServer(target, metrics_url, process, None, None)
        wait_until(lambda: server.metric("edgepick_credential_reloads_total", result="refused"))
        with grpc.secure_channel(target, tls.channel_credentials(), DIRECT) as channel:
            metadata = [("authorization", f"Bearer {'t' * 16}")]
            assert OffloadingServiceStub(channel).Decide(make_request(), HANG_SECONDS, metadata).decision_id
        process.terminate()
        assert process.wait(HANG_SECONDS) == 0


@pytest.mark.parametrize("connect", [os.pipe, socket_pair])
def test_the_message_of_a_crash_gets_out(connect):
    program = """
import ctypes, resource
from edgepick.serving.process import unblock_stderr
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
unblock_stderr()
ctypes.pythonapi.Py_FatalError(b"the cause")
"""
    source, sink = connect()
    with open(source) as log:
        with open(sink):
            assert subprocess.run(
                [sys.executable, "-c", program], stderr=sink, timeout=HANG_SECONDS
            ).returncode
            assert os.get_blocking(sink)
        assert "the cause" in log.read()


@pytest.mark.parametrize("connect", [os.pipe, socket_pair])
@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("raise RuntimeError('x' * 99_999)", 1)])
def test_no_kind_of_write_waits_for_a_stderr_that_is_never_read(ending, status, connect):
    program = f"""
import ctypes, logging, sys
from edgepick.serving.process import unblock_stderr
unblock_stderr()
for _ in range(500):
    ctypes.PyDLL(None).write(2, b"c" * 999, 999)  # as gRPC's core may, with the GIL held
    logging.warning("l" * 999)
    print("p" * 999, file=sys.stderr)
{ending}
"""
    with with_stderr_piped([sys.executable, "-c", program], connect) as (process, _, _):
        assert process.wait(HANG_SECONDS) == status


def test_healthz_fails_while_the_loop_stands_still_and_not_while_it_is_busy(monkeypatch):
    monkeypatch.setattr(monitoring, "STALL_SECONDS", 1.0)
    anywhere, security = Address("127.0.0.1", 0), Security(None, None, False)

    async def scene():
        server = Server(Settings("greedy", 1, anywhere, anywhere, security, None, 0, 1, 60))

        def healthz():
            with closing(HTTPConnection(*server.metrics_address, timeout=HANG_SECONDS)) as connection:
                connection.request("GET", "/healthz")
                return connection.getresponse().status

        async def work():
            for _ in range(15):
                time.sleep(0.01)
                assert healthz() == 200
                await asyncio.sleep(0)

        await server.start()
        try:
            await asyncio.gather(*(work() for _ in range(10)))  # never idle for 1.5 s
            time.sleep(1.1)
            assert healthz() == 503
            await asyncio.sleep(0.01)
            assert healthz() == 200
        finally:
            await server.stop()

    asyncio.run(scene())


@pytest.mark.slow
def test_an_idle_connection_closes_within_the_stated_time():
    with running_server("greedy", "--quiet-seconds=4") as server:
        server.stub.Decide(make_request())
        states, idle_since = [], time.monotonic()
        server.channel.subscribe(states.append)
        wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
        assert 1.5 < time.monotonic() - idle_since < 6  # gRPC adds a tenth at random
