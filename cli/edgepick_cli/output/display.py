"""What the commands show: results on standard output, and progress on standard error."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from edgepick_cli.output.kinds import MOST_KINDS_IN_A_TABLE, drops_table, is_weighted, printable
from edgepick_cli.output.uses import has_surcharges, uses_in
from edgepick_policy.jit.code_cache import is_first_run

MOST_EDGES_NAMED = 6
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note_first_run() -> None:
    if is_first_run():
        messages.print("Compiling for this machine. It takes about a minute, once.")


def progress_bar() -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn())
    return Progress(
        *columns, TimeRemainingColumn(), console=messages, transient=True, disable=not messages.is_terminal
    )


def seconds_format(typical: float) -> tuple[str, Callable[[float], str]]:
    """A unit, and a format that shows a value like `typical` to four figures."""
    unit, scale = ("s", 1.0) if typical >= 1 else ("ms", 1e3)
    decimals = max(0, 3 - math.floor(math.log10(typical * scale))) if typical > 0 else 0
    return unit, lambda seconds: f"{seconds * scale:.{decimals}f}"


def extent(result: dict[str, Any]) -> str:
    episodes = f"{result['episodes']:,} episodes" if result["episodes"] > 1 else "one episode"
    return f"{result['tasks']:,} tasks in {episodes}"


def latency_note(result: dict[str, Any]) -> list[str]:
    """A line for a result that came from a server, or else none."""
    if not result.get("p50_query_latency_seconds"):
        return []
    latencies = (f"p{rank} {result[f'p{rank}_query_latency_seconds'] * 1e3:.2f} ms" for rank in (50, 95, 99))
    return [f"Query latency over gRPC: {', '.join(latencies)}"]


def episodes_note(episodes: int, seed: int) -> str:
    return f"{f'{episodes:,} episodes' if episodes > 1 else 'one episode'} at each point, with seed {seed}"


def round_trip_note(results: Iterable[dict[str, Any]]) -> list[str]:
    """A line that names the policies that waited for the service's answers, or else none."""
    paid = [result for result in results if result["query_round_trip_seconds"]]
    if not paid:
        return []
    names = ", ".join(dict.fromkeys(result["policy"] for result in paid))
    times = {result["query_round_trip_seconds"] for result in paid}
    length = f" of {times.pop() * 1e3:g} ms" if len(times) == 1 else ""
    return [f"Only these pay the query round trip{length}: {names}"]


def weighting_note(results: Iterable[dict[str, Any]]) -> list[str]:
    weighted = any(map(is_weighted, results))
    return ["The overall cost and drop rate weigh each task by its importance"] if weighted else []


def busy_note(result: dict[str, Any]) -> str:
    shares = {edge["name"]: edge["busy_share"] for edge in result["edges"] if edge["busy_share"] is not None}
    if not shares:
        return ""
    shown = ", ".join(f"{printable(name)} {share:.0%}" for name, share in shares.items())
    if len(shares) > MOST_EDGES_NAMED:
        shown = f"from {min(shares.values()):.0%} to {max(shares.values()):.0%}"
    return f"The edges' busy share under {result['policy']}: {shown}."


def _uses_table(results: list[dict[str, Any]], unit: str, time: Callable[[float], str]) -> Table:
    uses = uses_in(results)
    headings = (Column(name, justify="right") for name in (*uses.values(), f"surcharge {unit}"))
    table = Table(Column("for each task", overflow="fold"), *headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for result in results:
        amounts = (f"{result[key]:#.4g}" for key in uses)
        table.add_row(result["policy"], *amounts, time(result["mean_surcharge_seconds"]))
    return table


def print_results(scenario: str, results: list[dict[str, Any]]) -> None:
    lowest = min((r["mean_cost_seconds"] for r in results if r["dropped"] is not None), default=None)
    unit, time = seconds_format(lowest or results[0]["mean_cost_seconds"])
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "mean_cost_seconds": (f"cost\n{unit}", time),
        "mean_cost_margin_seconds": ("±", time),
        "drop_rate": ("dropped", "{:.2%}".format),
        "given_up": ("given\nup", lambda count: f"{count / results[0]['tasks']:.0%}"),
        "mean_delay_seconds": ("delay\nmean", time),
        "p50_delay_seconds": ("p50", time),
        "p95_delay_seconds": ("p95", time),
        "p99_delay_seconds": ("p99", time),
        "offloaded_rate": ("to\nedges", "{:.0%}".format),
    }
    # 80 columns have room for only one of the two.
    del columns["p50_delay_seconds" if any(result["given_up"] for result in results) else "given_up"]
    headings = (Column(heading, justify="right", no_wrap=True) for heading, _ in columns.values())
    table = Table(
        Column("policy", overflow="fold"),
        *headings,
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for result in results:
        cells = ("" if result[key] is None else show(result[key]) for key, (_, show) in columns.items())
        table.add_row(
            result["policy"], *cells, style="bold" if result["mean_cost_seconds"] == lowest else None
        )

    console, first = Console(markup=False, highlight=False, emoji=False), results[0]
    console.print(f"{scenario}: {extent(first)}", soft_wrap=True)
    console.print(table)
    kinds, played = len(first["kinds"]), [result for result in results if result["dropped"] is not None]
    if kinds > 1 and played:
        console.print(drops_table(played))
        if kinds > MOST_KINDS_IN_A_TABLE:
            console.print(
                f"These are the worst {MOST_KINDS_IN_A_TABLE} of {kinds} kinds. --json has them all."
            )
    if uses_in(played) or has_surcharges(played):
        console.print(_uses_table(played, unit, time))
    if shares := busy_note(first):
        console.print(shares, soft_wrap=True)
    cost = "the mean delay and surcharge" if has_surcharges(played) else "the mean delay"
    console.print(
        f"Cost is {cost}, with a drop counted as twice its deadline. Lower is better.", soft_wrap=True
    )
    for note in (*weighting_note(results), *round_trip_note(results), *latency_note(first)):
        console.print(f"{note}.", soft_wrap=True)
