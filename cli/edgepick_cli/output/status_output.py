"""Shows a GetStatusResponse."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from google.protobuf.json_format import MessageToJson
from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.output.kinds import printable
from edgepick_cli.output.reasons import in_words
from edgepick_cli.output.report.axes import duration, number


@contextmanager
def status_screen(*, as_json: bool, in_place: bool) -> Iterator[Callable[[pb.GetStatusResponse | str], None]]:
    """Gives the function that shows a status, or why there is none."""
    console = Console(markup=False, highlight=False, emoji=False)

    def print_below(status: pb.GetStatusResponse | str) -> None:
        if isinstance(status, str):
            print(status, file=sys.stderr)
        elif as_json:
            text = MessageToJson(
                status,
                preserving_proto_field_name=True,
                indent=None,
                always_print_fields_with_no_presence=True,
            )
            print(text, flush=True)
        else:
            console.print(_render(status))

    if in_place and console.is_terminal and not as_json:
        with Live(console=console, screen=True, auto_refresh=False) as screen:
            yield lambda status: screen.update(_render(status), refresh=True)
    else:
        yield print_below


def _render(status: pb.GetStatusResponse | str) -> RenderableType:
    if isinstance(status, str):
        return Text(status)
    parts = [part for site in status.sites for part in _site(site)]
    return Group(*parts or [Text("No edge has reported there, and no device has asked.")])


def _site(site: pb.SiteStatus) -> Iterator[RenderableType]:
    name, tasks = f"Site {printable(site.site_id)}" if site.site_id else "The site", _ended(site.tasks)
    summary = f"{tasks:,} tasks in the last {site.window_seconds:.0f} s, {_met(site.tasks)} in time"
    yield Text(f"{name}: {summary if tasks else 'no outcomes in the last minute'}", "bold")

    def share(counts: pb.TaskCounts) -> str:
        return f"{_ended(counts) / tasks:.0%}" if tasks else ""

    edges = _table("edge", "health", "load", "busy", "tasks", "met", "failed", texts=2)
    for edge in site.edges:
        load = (
            (f"{edge.load:g}/{edge.workers:g}", f"{edge.busy_share:.0%}")
            if edge.HasField("load")
            else ("", "")
        )
        health = Text(_health(edge), "red" if edge.trouble else "")
        edges.add_row(
            printable(edge.edge_id), health, *load, share(edge.tasks), _met(edge.tasks), _failed(edge.tasks)
        )
    if _ended(local := site.local_tasks):
        edges.add_row("(devices)", "", "", "", share(local), _met(local), _failed(local))
    kinds = _table("kind", "a second", "met", "late", "failed", "given up", "mean", "p95")
    for kind in site.kinds:
        counts, rate = kind.tasks, number(_ended(kind.tasks) / site.window_seconds)
        has_delays = counts.HasField("mean_delay_seconds")
        delays = map(duration, (counts.mean_delay_seconds, counts.p95_delay_seconds) if has_delays else ())
        kinds.add_row(printable(kind.name) or "(none)", rate, _met(counts), *_misses(counts), *delays)
    devices = _table("worst device", "tasks", "met", "late", "failed", "given up")
    for device in site.worst_devices:
        devices.add_row(
            printable(device.name), f"{_ended(device.tasks):,}", _met(device.tasks), *_misses(device.tasks)
        )
    yield from (table for table in (edges, kinds, devices) if table.row_count)


def _table(*headings: str, texts: int = 1) -> Table:
    words = (Column(heading, overflow="fold") for heading in headings[:texts])
    numbers = (Column(heading, justify="right", no_wrap=True) for heading in headings[texts:])
    return Table(*words, *numbers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _health(edge: pb.EdgeStatus) -> str:
    if not edge.trouble:
        return "healthy" if edge.HasField("load") else "does not report"
    words = in_words(pb.Reason.Name(edge.trouble).removeprefix("REASON_").lower())
    if edge.trouble == pb.REASON_EJECTED:
        return (
            f"{words} of {', '.join(printable(kind) or 'tasks with no kind' for kind in edge.ejected_kinds)}"
        )
    return f"{words}, for {edge.report_age_seconds:.0f} s" if edge.trouble == pb.REASON_SILENT else words


def _ended(counts: pb.TaskCounts) -> int:
    return counts.met + counts.late + counts.failed + counts.given_up


def _met(counts: pb.TaskCounts) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * counts.met // _ended(counts) / 10:g}%" if _ended(counts) else ""


def _failed(counts: pb.TaskCounts) -> str:
    """A place's failures include those that a second try made good."""
    return f"{counts.failed + counts.retried:,}"


def _misses(counts: pb.TaskCounts) -> Iterator[str]:
    return (f"{count:,}" for count in (counts.late, counts.failed, counts.given_up))
