"""The `edgepick-edge` command."""

import asyncio
import socket
from contextlib import aclosing
from ipaddress import ip_address

from edgepick.serving.addresses import Address
from edgepick.serving.errors import BadSetting
from edgepick_client.edge.reporter import Reporter
from edgepick_client.http.edge import Edge
from edgepick_client.http.options import Options, parse_upstream
from edgepick_client.http.program import Program
from edgepick_client.http.readiness import USUAL_PATHS, Readiness


async def run_edge(
    *,
    upstream: list[str],
    edge: str,
    workers: int = 1,
    max_batch: int = 1,
    batch_increment: float | None = None,
    price_per_hour: float | None = None,
    listen: str = "127.0.0.1:8471",
    advertise: str | None = None,
    kind: list[str] | None = None,
    health_path: str | None = None,
    options: Options | None = None,
) -> None:
    """Stand in front of a model server, queue its tasks by deadline, and report to the service.

    Parameters
    ----------
    upstream
        The model server's URL. Repeat it, with grpc://, if gRPC has a port of its own.
    edge
        This edge's id.
    workers
        How many tasks the model server is given at once. If it batches: its instances, with --max-batch.
    max_batch
        The largest batch that the model server runs. Without it, a worker is given one task at a time.
    batch_increment
        What each further task adds to a batch's time, as a share of its time alone. Without it: learned.
    price_per_hour
        Money for an hour of one worker's work, for devices that weigh it.
    listen
        HOST:PORT, for both HTTP and gRPC. Port 0 takes any free port.
    advertise
        The URL at which devices reach this edge. Without it: the address listened on.
    kind
        A kind of task, such as a model's name, that this edge takes. Repeat it for several. Without it: all.
    health_path
        Where the model server says whether it is ready. Without it: /v2/health/ready, or else /health.
    """
    options, model_server = options or Options(), parse_upstream(upstream, "--upstream")
    if advertise:
        parse_upstream([advertise], "--advertise")
    if health_path and not health_path.startswith("/"):
        raise BadSetting("--health-path must start with a slash")
    async with aclosing(Program(listen, options)) as program:
        paths = [health_path] if health_path else USUAL_PATHS
        readiness = Readiness(model_server, paths, program.http, program.grpc)
        front = Edge(edge, model_server, readiness)
        address = await program.listen(front.handle)
        url = advertise or _url_of(address, uses_tls=program.security.tls is not None)
        with Reporter(
            options.target,
            edge,
            workers=workers,
            max_batch=max_batch,
            batch_increment=batch_increment,
            price_per_hour=price_per_hour,
            site_id=options.site,
            credentials=options.credentials,
            address=url,
            kinds=kind or (),
            ready=False,
        ) as reporter:
            front.queue_with(reporter.workers)
            program.keep_running(readiness.follow(reporter.set_ready))

            async def drain() -> None:
                front.is_draining = True
                await asyncio.to_thread(reporter.close)

            each = f"in batches of up to {max_batch}" if max_batch > 1 else "unbatched"
            summary = (
                f"It gives devices {url}, and the model server {workers} at a time (--workers), "
                f"{each} (--max-batch)."
            )
            await program.serve(f"Edge {edge} is listening on {address} for tasks. {summary}", drain)


def _url_of(address: Address, uses_tls: bool) -> str:
    """A device cannot call "every address", so the machine's name stands for that."""
    if address.host[0] in "0:" and ip_address(address.host).is_unspecified:
        address = address._replace(host=socket.gethostname())
    return f"http{'s' * uses_tls}://{address}"
