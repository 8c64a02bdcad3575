"""The `report-load` command."""

from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from edgepick_cli.commands.credentials import NO_CREDENTIALS, CredentialOptions
from edgepick_policy.errors import UserError


def report_load(
    url: str,
    /,
    *,
    edge: str,
    preset: Literal["vllm", "triton", "llama.cpp"] | None = None,
    gauge: list[str] | None = None,
    label: list[str] | None = None,
    queued_seconds_gauge: str | None = None,
    target: str = "127.0.0.1:50051",
    site: str = "",
    address: str = "",
    kind: list[str] | None = None,
    workers: Annotated[int, Parameter(validator=Number(gte=1, lte=1_000_000))] = 1,
    max_batch: Annotated[int, Parameter(validator=Number(gte=1, lte=1_000_000))] = 1,
    batch_increment: Annotated[float | None, Parameter(validator=Number(gte=0, lte=1))] = None,
    price_per_hour: Annotated[float | None, Parameter(validator=Number(gte=0))] = None,
    cpu_hz: float | None = None,
    sharing: Literal["fifo", "deadline", "equal"] = "fifo",
    period_seconds: Annotated[float, Parameter(validator=Number(gte=0.01, lte=60))] = 0.2,
    credentials: CredentialOptions = NO_CREDENTIALS,
) -> None:
    """Report an edge's load from a gauge on its Prometheus page, until SIGTERM or Ctrl-C.

    Parameters
    ----------
    url
        The edge's metrics page, such as http://127.0.0.1:8000/metrics.
    edge
        The id that devices give this edge.
    preset
        The model server whose page it is, in place of --gauge.
    gauge
        A gauge that counts its tasks. Repeat it, so that running and waiting tasks are both counted.
    label
        NAME=VALUE, to read only the series with that label. Repeat a NAME to allow several values.
    queued_seconds_gauge
        A gauge of the seconds of one worker's work that the edge holds.
    target
        HOST:PORT of the service.
    site
        The edge's site.
    address
        Where devices reach the edge, such as a URL.
    kind
        A kind of task that the edge takes. Repeat it for several. With none, it takes every kind.
    workers
        How many tasks the edge runs at full speed at once, or how many batches.
    max_batch
        The largest batch that a worker runs.
    batch_increment
        What each further task adds to a batch's time, as a share of its time alone. Without it: 0.25.
    price_per_hour
        Money for an hour of one worker's work, for devices that weigh it.
    cpu_hz
        One worker's cycles a second, for queries that leave it out.
    sharing
        Whether further tasks wait in order of arrival, wait in order of deadline, or all slow down equally.
    period_seconds
        Time between reports.
    credentials.token_file
        A file that holds the edge's token alone.
    """
    from edgepick.v1 import offloading_pb2 as pb
    from edgepick_cli.gauges.page import GaugeError
    from edgepick_cli.gauges.presets import PRESETS, LoadMetrics
    from edgepick_cli.gauges.reader import Reader
    from edgepick_cli.gauges.relay import Relay
    from edgepick_client import EdgepickError
    from edgepick_client.edge.load_sender import LoadSender

    if bool(preset) == bool(gauge):
        raise UserError("give either --preset or --gauge")
    metrics = PRESETS[preset] if preset else LoadMetrics(tuple(gauge or ()))
    fixed = pb.ReportLoadRequest(
        site_id=site,
        edge_id=edge,
        workers=workers,
        max_batch=max_batch,
        batch_increment=batch_increment,
        price_per_hour=price_per_hour,
        cpu_hz=cpu_hz,
        sharing=pb.Sharing.Value(f"SHARING_{sharing.upper()}"),
        period_seconds=period_seconds,
        address=address,
        kinds=kind,
    )
    try:
        reader = Reader(url, metrics, queued_seconds_gauge, label or [], workers * max_batch)
        Relay(reader, LoadSender(target, credentials.for_sdk(), fixed), period_seconds).run()
    except (EdgepickError, GaugeError) as error:
        raise UserError(str(error)) from None
