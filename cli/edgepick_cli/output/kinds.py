"""Shows how each kind of task fared, where a scenario has several."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Column, Table

Result = dict[str, Any]

MOST_KINDS_IN_A_TABLE = 5  # as many as fit 80 columns
_COLUMNS_FOR_KINDS = 60


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def is_weighted(result: Result) -> bool:
    return len({kind["importance"] for kind in result["kinds"]}) > 1


def worst_kind(result: Result) -> Result | None:
    """The kind with the highest drop rate, if any task was dropped."""
    dropping = (kind for kind in result["kinds"] if kind["dropped"])
    return max(dropping, key=lambda kind: kind["drop_rate"], default=None)


def drops_table(results: Sequence[Result]) -> Table:
    """A row for each policy. Of many kinds, it has those that fare worst under the first."""
    kinds = results[0]["kinds"]
    worst_first = sorted(range(len(kinds)), key=lambda k: -(kinds[k]["drop_rate"] or 0))
    shown = sorted(worst_first[:MOST_KINDS_IN_A_TABLE])
    width = _COLUMNS_FOR_KINDS // len(shown) - 2  # long names wrap, so that figures need not
    table = Table(
        Column("dropped, by kind", overflow="fold"),
        *(
            Column(printable(kinds[k]["name"]), justify="right", overflow="fold", max_width=width)
            for k in shown
        ),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for result in results:
        rates = (result["kinds"][k]["drop_rate"] for k in shown)
        table.add_row(result["policy"], *("" if rate is None else f"{rate:.2%}" for rate in rates))
    table.add_section()
    table.add_row("tasks", *(f"{kinds[k]['tasks']:,}" for k in shown))
    if is_weighted(results[0]):
        table.add_row("importance", *(f"{kinds[k]['importance']:g}" for k in shown))
    return table
