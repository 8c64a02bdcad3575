"""The trivial model server, and what can stand in front of it."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from time import monotonic, sleep
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness.servers import Server, listening
from benchmarks.live.programs import program
from benchmarks.live.trivial import PATH
from benchmarks.live.wire import HOST, reserved_port
from edgepick_cli.local_server import ChildServer, child_server

WORKERS = 8
_JOIN_SECONDS = 30


class Chain(NamedTuple):
    service: ChildServer
    model: str  # HOST:PORT
    grpc_model: str
    edge: Server
    proxy: Server

    def decisions(self) -> float:
        with build_opener(ProxyHandler({})).open(self.service.metrics_url) as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = (sample for family in families for sample in family.samples)
        return sum(sample.value for sample in samples if sample.name == "edgepick_decisions_total")


@contextmanager
def chain(*options: str) -> Iterator[Chain]:
    """Both programs take the options. The device has no model server, so every task goes through both."""
    with ExitStack() as stack:
        service = stack.enter_context(child_server("default"))
        with reserved_port() as grpc_port:
            command = [sys.executable, "-m", f"{__package__}.trivial", str(grpc_port)]
            model, grpc_model = stack.enter_context(listening(command)).target, f"{HOST}:{grpc_port}"
        own = (
            "--edge=edge",
            f"--workers={WORKERS}",
            f"--upstream=http://{model}",
            f"--upstream=grpc://{grpc_model}",
        )
        edge = stack.enter_context(program("edge", service.target, *own, *options))
        proxy = stack.enter_context(program("proxy", service.target, "--device=device", *options))
        wait_until_serving(proxy.target)
        yield Chain(service, model, grpc_model, edge, proxy)


def wait_until_serving(target: str) -> None:
    give_up_at = monotonic() + _JOIN_SECONDS
    while monotonic() < give_up_at:
        with closing(HTTPConnection(target, timeout=_JOIN_SECONDS)) as connection:
            connection.request("POST", PATH, b"")
            if connection.getresponse().status == HTTPStatus.OK:
                return
        sleep(0.01)
    raise RuntimeError(f"{target} ran no task in {_JOIN_SECONDS} s")
