"""What a call and a connection cost behind the chart's proxy, with TLS on both hops. Needs helm and haproxy.

PYTHONPATH=tests python -m benchmarks.speed.proxy_cost
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import trustme

from deployments import Cluster, internal_secret
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_cli.replay.stream import DecisionStream
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.grpc_dialer import GrpcDialer
from servers import make_request

TOKEN = "a-token-for-the-benchmark"
CALLS, CONNECTIONS = 5000, 500


def measure(folder: Path, shared: bool) -> None:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server = authority.issue_cert("127.0.0.1")
    sources = {
        "public": {"tls.crt": server.cert_chain_pems[0].bytes(), "tls.key": server.private_key_pem.bytes()},
        "internal": internal_secret(folder),
        "tokens": {"tokens": f'device "" {TOKEN}'.encode()},
    }
    values = {
        "secrets": {"tls": "public", "internalTls": "internal", "tokens": "tokens"},
        "replicas": {"count": 1},
        "proxy": {"count": 1, "maxConnections": 2 * CONNECTIONS, "shareConnections": shared},
    }
    with Cluster(folder, values, sources) as cluster, ExitStack() as stack:
        family = psutil.Process(cluster.proxies[0].process.pid).children(recursive=True)
        (worker,) = (each for each in family if each.parent().name() == "haproxy")
        processes = {"proxy": worker, "replica": psutil.Process(cluster.replicas[0].process.pid)}
        dialer = GrpcDialer(cluster.proxies[0].target, Credentials(token=TOKEN, ca_file=folder / "ca.pem"))
        channel = stack.enter_context(dialer.open())
        stub = OffloadingServiceStub(channel)
        stream = stack.enter_context(closing(DecisionStream(stack.enter_context(closing(dialer.dial())), 10)))

        def connect() -> None:
            OffloadingServiceStub(stack.enter_context(dialer.open())).Decide(
                make_request(), 10, dialer.metadata
            )

        print(f"shareConnections: {shared}")
        show("single call", CALLS, lambda: stub.Decide(make_request(), 10, dialer.metadata), processes)
        show("streamed query", CALLS, lambda: stream.ask(make_request()), processes)
        show("connection and call", CONNECTIONS, connect, processes)


def show(name: str, times: int, action: Callable[[], object], processes: dict[str, psutil.Process]) -> None:
    def usage() -> list[tuple[float, int]]:
        return [(sum(process.cpu_times()[:2]), process.memory_info().rss) for process in processes.values()]

    before = usage()
    for _ in range(times):
        action()
    costs = (
        f"{who} {1e6 * (cpu - old_cpu) / times:5.0f} µs {(rss - old_rss) / 1e3 / times:3.0f} kB"
        for who, (old_cpu, old_rss), (cpu, rss) in zip(processes, before, usage(), strict=True)
    )
    print(f"  {name:<20}", *costs, sep="   ")


if __name__ == "__main__":
    for shared in (False, True):
        with TemporaryDirectory() as folder:
            measure(Path(folder), shared)
