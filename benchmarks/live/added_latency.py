"""What each thing in front of the trivial model server adds to a direct call, one request at a time."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from time import perf_counter

import grpc
import numpy as np

from benchmarks.harness.tables import at_most, table
from benchmarks.live.chain import Chain, wait_until_serving
from benchmarks.live.haproxy import configured_haproxy
from benchmarks.live.ray_serve import ray_serve
from benchmarks.live.trivial import ANSWER, METHOD, PATH
from benchmarks.live.wire import HOST

_DIRECT, _OURS, _FLOOR = "direct", "edgepick", "HAProxy"
_BODIES = {"2 kB": 2_000, "1 MB": 1_000_000}
_WARM_UP_SHARE = 0.2
_TIMEOUT_SECONDS = 30
_HAPROXY = """\
global
    maxconn 100
    nbthread 1
defaults
    mode http
    timeout connect 1s
    timeout client 60s
    timeout server 60s
listen model
    bind fd@{descriptor} {protocol}
    server model {model} {protocol}
"""
Call = Callable[[bytes], bytes]


def latency_table(chain: Chain, ray_modes: list[str], requests: int) -> str:
    """Each mode of Ray Serve has a round of its own, as even an idle Ray takes CPU."""
    rows = []
    for mode in ray_modes or [None]:
        with ExitStack() as stack:
            targets = {_DIRECT: chain.model, _FLOOR: _floor(stack, chain.model), _OURS: chain.proxy.target}
            if mode:
                targets[mode] = stack.enter_context(ray_serve(mode))
                wait_until_serving(targets[mode])
            calls = {name: _http(stack, target) for name, target in targets.items()}
            rows += _rows(chain, "HTTP", calls, mode, requests)
    with ExitStack() as stack:
        floor = _floor(stack, chain.grpc_model, "proto h2")
        targets = {_DIRECT: chain.grpc_model, _FLOOR: floor, _OURS: chain.proxy.target}
        calls = {name: _grpc(stack, target) for name, target in targets.items()}
        rows += _rows(chain, "gRPC", calls, None, requests)
    header = ["Call", "Through", "Median, ms", "99th, ms", "Added median", "Added 99th"]
    return table([*header, "Target for the median", "Target for the 99th"], rows)


def _rows(
    chain: Chain, protocol: str, calls: dict[str, Call], ray_mode: str | None, requests: int
) -> Iterator[list[str]]:
    for size, length in _BODIES.items():
        before = chain.decisions()
        times = _interleaved(calls, random.randbytes(length), requests)
        if (decided := chain.decisions() - before) < requests:  # the fallback would be quicker
            raise RuntimeError(f"the service placed only {decided:g} of {requests} tasks")
        ms = {name: 1e3 * np.percentile(seconds, [50, 99]) for name, seconds in times.items()}
        added = {name: figures - ms[_DIRECT] for name, figures in ms.items()}
        for name in calls:
            targets = ["", ""]
            if name == _OURS and ray_mode:
                pairs = zip(added[name], added[ray_mode], strict=True)
                targets = [at_most(ours, round(theirs / 2, 2), " ms") for ours, theirs in pairs]
            yield [f"{protocol}, {size}", name, *(f"{x:.2f}" for x in (*ms[name], *added[name])), *targets]


def _interleaved(calls: dict[str, Call], body: bytes, requests: int) -> dict[str, list[float]]:
    """In a new order each time, so that none always pays for what another does after it has answered."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    order = random.Random(0)
    for _ in range(round(requests * (1 + _WARM_UP_SHARE))):
        for name in order.sample(list(calls), len(calls)):
            began_at = perf_counter()
            answer = calls[name](body)
            times[name].append(perf_counter() - began_at)
            if answer != ANSWER:
                raise RuntimeError(f"{name} answered {answer!r}")
    return {name: seconds[-requests:] for name, seconds in times.items()}


def _floor(stack: ExitStack, model: str, protocol: str = "") -> str:
    def config(descriptor: int) -> str:
        return _HAPROXY.format(descriptor=descriptor, model=model, protocol=protocol)

    return f"{HOST}:{stack.enter_context(configured_haproxy(config))}"


def _http(stack: ExitStack, target: str) -> Call:
    connection = stack.enter_context(closing(HTTPConnection(target, timeout=_TIMEOUT_SECONDS)))

    def call(body: bytes) -> bytes:
        connection.request("POST", PATH, body)
        return connection.getresponse().read()

    return call


def _grpc(stack: ExitStack, target: str) -> Call:
    channel = stack.enter_context(grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]))
    method = channel.unary_unary(METHOD)
    return lambda body: method(body, _TIMEOUT_SECONDS)
