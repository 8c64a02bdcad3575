"""The points of a sweep: every combination of the values of some keys."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import product
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.bounded_toml import parse_toml
from edgepick_simulator.scenario.changes import parse_change

MAX_POINTS = 1000

_NUMBER = r"\s*([-+]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?")
_FORMS = "a list such as edges.count=1,2,4, or a range such as devices.count=10..50:10 (FIRST..LAST:STEP)"


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """KEY=A,B,C with values as in TOML, or KEY=FIRST..LAST:STEP."""
    key, _, values = (part.strip() for part in text.partition("="))
    if match := _RANGE.fullmatch(values):
        return key, _range(text, *match.groups("1"))
    if not (key and values) or re.fullmatch(r"[\d.\s]+(:|\.\.|-)[-\d.:,\s]*", values):
        raise UserError(f"--vary takes {_FORMS}, and not {text!r}")
    try:
        listed = parse_toml(f"values = [{values}]")["values"]
    except ValueError:  # bare words
        listed = [parse_change(f"{key}={word}")[1] for word in values.split(",") if word.strip()]
    if not listed:
        raise UserError(f"--vary takes {_FORMS}, and not {text!r}")
    return key, listed


def _range(text: str, *numbers: str) -> list[Any]:
    first, last, step = map(Decimal, numbers)  # so that 0.1..0.3:0.1 ends on 0.3
    if step <= 0 or last < first:
        raise UserError(f"{text}: a range goes upwards, in steps above 0")
    count = int((last - first) / step) + 1
    _check_size(count)
    if count == 1 and last > first:
        raise UserError(f"{text}: the step of {step} is longer than the range: write FIRST..LAST:STEP")
    kind = int if first == int(first) and step == int(step) else float
    return [kind(first + step * i) for i in range(count)]


def _check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise UserError(f"the sweep has {points:,} points, and the limit is {MAX_POINTS:,}")


def grid(texts: Iterable[str]) -> list[dict[str, Any]]:
    """The last key varies fastest."""
    axes: dict[str, list[Any]] = {}
    for key, values in map(parse_axis, texts):
        if key in axes:
            raise UserError(f"{key} is varied twice: give all its values in one list")
        axes[key] = values
        _check_size(math.prod(map(len, axes.values())))
    if not axes:
        raise UserError(f"say what to vary with --vary: {_FORMS}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
