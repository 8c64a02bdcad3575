"""A blocking and an asyncio device under load, while real processes are killed and frozen."""

import asyncio
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from edgepick_client import AsyncDevice, Device, Task
from scripted_service import eventually
from servers import running_server

TASK = Task("detect", 1e4, 2, local_seconds=1, edge_seconds=0.002, budget_seconds=0.2)
EDGE = """
import socketserver, sys, threading
from edgepick_client import Reporter

reporter = Reporter(sys.argv[1], sys.argv[2], workers=1)
server = socketserver.TCPServer(("127.0.0.1", 0), reporter.wrap(lambda peer, *_: peer.sendall(b"!")))
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def load(target, edges, remote):
    """Two callers on each sort of device. Gives each caller's growing list of results."""
    stop, results = Event(), [[], [], [], []]
    give_up_at = time.monotonic() + 600

    def going():
        return not stop.is_set() and time.monotonic() < give_up_at

    def call(device, seen):
        while going():
            seen.append(device.run(TASK, local=lambda: time.sleep(0.03), remote=remote))
            time.sleep(0.02)

    async def call_async(device, seen):
        while going():
            functions = {
                "local": lambda: asyncio.sleep(0.03),
                "remote": lambda e: asyncio.to_thread(remote, e),
            }
            seen.append(await device.run(TASK, **functions))
            await asyncio.sleep(0.02)

    async def async_callers():
        async with AsyncDevice(target, "asyncio", edges) as device:
            await asyncio.gather(*(call_async(device, seen) for seen in results[2:]))

    with Device(target, "blocking", edges) as device, ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call, device, seen) for seen in results[:2]]
        callers.append(pool.submit(asyncio.run, async_callers()))
        try:
            yield results
        finally:
            stop.set()
            for caller in callers:
                caller.result()


def streak(results, condition):
    """Waits until each caller has had ten new results in a row that meet the condition."""
    for seen in results:
        start = len(seen)
        eventually(lambda s=seen, n=start: len(s) >= n + 10 and all(map(condition, s[-10:])))


def by_service(result):
    return result.decision.fallback is None


def by_fallback(result):
    return result.decision.fallback is not None


@pytest.mark.slow
def test_every_task_is_answered_while_the_server_freezes_dies_and_returns():
    with running_server("default") as server, load(server.target, ["a", "b"], str) as results:
        streak(results, by_service)
        server.process.send_signal(signal.SIGSTOP)
        try:
            streak(results, by_fallback)
        finally:
            server.process.send_signal(signal.SIGCONT)
        streak(results, by_service)

        server.process.kill()
        streak(results, by_fallback)
        with running_server("default", listen=server.target) as restarted:
            streak(results, by_service)
            eventually(lambda: restarted.metric("edgepick_task_delay_seconds_count", placement="edge") > 0)
            assert restarted.metric("edgepick_refused_outcomes_total") == 0


@contextmanager
def edge_process(target, edge_id):
    command = [sys.executable, "-c", EDGE, target, edge_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process, int(process.stdout.readline())


def test_a_killed_edge_loses_no_task_and_gets_no_more():
    with (
        running_server("edge") as server,
        edge_process(server.target, "a") as (doomed, port_a),
        edge_process(server.target, "b") as (_, port_b),
    ):

        def remote(edge_id):
            with socket.create_connection(("127.0.0.1", {"a": port_a, "b": port_b}[edge_id]), 2) as peer:
                if not peer.recv(1):
                    raise ConnectionError("no reply")

        with load(server.target, ["a", "b"], remote) as results:
            eventually(lambda: server.metric("edgepick_edges", state="reporting") == 2)
            streak(results, lambda result: result.placement == "edge")
            doomed.kill()
            eventually(lambda: server.metric("edgepick_edges", state="silent") == 1)
            streak(results, lambda result: result.decision.edge_id == "b")

        rescued = [result for seen in results for result in seen if result.edge_error]
        assert {(result.decision.edge_id, result.edge_id) for result in rescued} == {("a", "b")}
        with Device(server.target, "newcomer", ["a", "b"]) as device:
            patient = Task("detect", 1e4, 2, budget_seconds=10)
            assert {device.decide(patient).edge_id for _ in range(20)} == {"b"}
