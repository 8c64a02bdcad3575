"""Markdown tables, which read as well in a terminal."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

MISSED = "**missed**"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *(list(map(str, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def at_most(figure: float, target: float, unit: str = "") -> str:
    return _verdict(f"at most {target:,g}{unit}", figure <= target)


def at_least(figure: float, target: float, unit: str = "") -> str:
    return _verdict(f"at least {target:,.0f}{unit}", figure >= target)


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else MISSED}"


def without_targets(text: str) -> str:
    """Takes the targets' column out of each table. Targets are for a benchmark's output, and not the docs."""

    def trimmed(found: re.Match[str]) -> str:
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in found[0].splitlines()
        )
        kept = [not heading.startswith("Target") for heading in header]
        return table(list(compress(header, kept)), (list(compress(row, kept)) for row in rows))

    return re.sub(r"^\|.*(\n\|.*)+", trimmed, text, flags=re.MULTILINE)
