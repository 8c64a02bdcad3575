"""Markdown tables, which read as well in a terminal."""

from collections.abc import Iterable, Sequence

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
