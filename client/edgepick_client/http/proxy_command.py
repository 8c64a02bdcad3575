"""The `edgepick-proxy` command."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from edgepick.serving.credential_files import File
from edgepick.serving.errors import BadSetting
from edgepick_client.checks import LARGEST, check_id
from edgepick_client.device.device import AsyncDevice
from edgepick_client.http.edge_calls import EdgeCalls
from edgepick_client.http.kinds import Kinds
from edgepick_client.http.options import Options, parse_upstream
from edgepick_client.http.program import Program
from edgepick_client.http.proxy import Proxy
from edgepick_client.http.readings import Reading
from edgepick_client.http.shadow import ShadowProxy
from edgepick_client.http.tasks import KindSettings, Tasks, parse_kinds
from edgepick_client.transport.task_context import read_number


async def run_proxy(
    *,
    device: str,
    local: list[str] | None = None,
    local_workers: int = 1,
    model: str | None = None,
    listen: str = "127.0.0.1:8470",
    deadline_ms: Annotated[float, Parameter(validator=Number(gt=0, lte=LARGEST))] = 30_000,
    may_drop: bool = False,
    kind: list[str] | None = None,
    route: list[str] | None = None,
    shadow: list[str] | None = None,
    compute_watts: float = 0,
    upload_watts: float = 0,
    seconds_per_joule: float = 0,
    seconds_per_money: float = 0,
    battery_file: Path | None = None,
    access_point_file: Path | None = None,
    options: Options | None = None,
) -> None:
    """Take an application's requests, and pass each to this device's model server or to an edge.

    Parameters
    ----------
    device
        This device's id.
    local
        The URL of its own model server, if any. Repeat it, with grpc://, if gRPC has a port of its own.
    local_workers
        How many tasks that server is given at once.
    model
        Names this device's hardware, so that it can start from what like devices have measured.
    listen
        HOST:PORT, for both HTTP and gRPC. Port 0 takes any free port.
    deadline_ms
        The deadline of a task that has no other.
    may_drop
        A late result is of no use, so any task may be given up, with status 429.
    kind
        Settings for one kind, as in detect,deadline-ms=200,importance=5,may-drop. `edges-only` keeps it off
        this device, and `once` forbids a second try. local-penalty-ms=N adds to its cost on this device.
        Repeat it for each kind.
    route
        PATH=KIND makes the requests under that path tasks of that kind. Repeat it for each path.
    shadow
        The URL of your own balancer. Every request then goes there, and edgepick only watches.
    compute_watts
        This device's power above idle while it runs a task.
    upload_watts
        The same while it uploads one.
    seconds_per_joule
        The delay that you would accept to save a joule.
    seconds_per_money
        The same to save one unit of the money in which edges state their prices.
    battery_file
        A file that holds the battery's charge in percent, such as /sys/class/power_supply/BAT0/capacity.
    access_point_file
        A file that holds the name of this device's Wi-Fi access point, or nothing while it has none.
    """
    options, usual = options or Options(), KindSettings(deadline_ms / 1e3, may_drop=may_drop)
    tasks = Tasks(Kinds(dict(map(_parse_route, route or ()))), parse_kinds(kind or (), usual), usual)
    model_server = parse_upstream(local, "--local") if local else None
    balancer = parse_upstream(shadow, "--shadow") if shadow else None
    async with (
        aclosing(Program(listen, options)) as program,
        AsyncDevice(
            options.target,
            device,
            site_id=options.site,
            credentials=options.credentials,
            local_workers=local_workers,
            model=model,
            compute_watts=compute_watts,
            upload_watts=upload_watts,
            seconds_per_joule=seconds_per_joule,
            seconds_per_money=seconds_per_money,
        ) as this_device,
    ):
        for reading in _readings(this_device, battery_file, access_point_file):
            program.keep_running(reading.follow())
        proxy = (
            ShadowProxy(this_device, balancer, tasks)
            if balancer
            else Proxy(this_device, model_server, tasks, EdgeCalls(program.http, program.dialing))
        )
        await program.serve(f"Device {device} is listening on {await program.listen(proxy.handle)}")


def _readings(device: AsyncDevice, battery: Path | None, access_point: Path | None) -> list[Reading]:
    def set_percent(text: str) -> None:
        device.set_battery(read_number("--battery-file", text, 0, 100) / 100)

    files = (
        ("--battery-file", battery, set_percent),
        ("--access-point-file", access_point, device.set_access_point),
    )
    return [Reading(File(option, path), use) for option, path, use in files if path]


def _parse_route(text: str) -> tuple[str, str]:
    path, is_pair, kind = (part.strip() for part in text.partition("="))
    if not (is_pair and path.startswith("/")):
        raise BadSetting(f"--route must be PATH=KIND, such as /api/detect=detect, but is {text!r}")
    check_id("--route", kind)
    return path, kind
