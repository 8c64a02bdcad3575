"""Scenarios, traces, queues, scores and the hindsight bound. docs/simulating/python.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgepick_simulator.api import (
        RIVALS,
        RULES,
        Edge,
        Query,
        TaskOutcome,
        UserError,
        evaluate,
        load_scenario,
        make_scenario,
        tabulate_tasks,
    )

__all__ = [
    "RIVALS",
    "RULES",
    "Edge",
    "Query",
    "TaskOutcome",
    "UserError",
    "evaluate",
    "load_scenario",
    "make_scenario",
    "tabulate_tasks",
]


def __getattr__(name: str) -> Any:
    # On first use, so that importing one module of the package does not load them all.
    if name in __all__:
        return getattr(import_module(f"{__name__}.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
