"""Shows the energy and money that tasks use, where there is any."""

from collections.abc import Iterable
from typing import Any

_USES = {"mean_joules": "joules", "mean_money": "money"}


def uses_in(results: Iterable[dict[str, Any]]) -> dict[str, str]:
    """The key and the heading of each that some result has."""
    results = list(results)
    return {key: name for key, name in _USES.items() if any(result[key] for result in results)}


def has_surcharges(results: Iterable[dict[str, Any]]) -> bool:
    return any(result["mean_surcharge_seconds"] for result in results)
