"""Plays a rule that a user wrote in plain Python, and finds one by its name."""

import os
import sys
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from math import nan
from pathlib import Path
from types import ModuleType
from typing import Any

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.model.placement import LOCAL, NOWHERE, Placement, on_edge
from edgepick_policy.query import Answer, Edge, Query
from edgepick_simulator.engine.simulation import Outcome, Simulation
from edgepick_simulator.workload.episode import Episode

Rule = Callable[[Query], Edge | str]  # answers "local", one of the query's edges, or that edge's id
OwnRule = Rule | type[Any]  # a class is called with no arguments, to make a rule for each episode


def can_be_placed(query: Query) -> bool:
    return query.cpu_hz > 0 or any(edge.uplink_bits_per_second > 0 for edge in query.edges)


def play_rule(episode: Episode, rule: OwnRule, name: str) -> Outcome:
    """The rule is not asked about a task that can run nowhere. It gives no estimate of the delay."""
    decide = rule() if isinstance(rule, type) else rule
    if not callable(decide):
        raise UserError(f"policy {name} is a class, so it needs a method __call__(self, query)")
    simulation = Simulation(episode)
    while (query := simulation.next_query()) is not None:
        # The rule gets a list of its own, which it may sort or shorten.
        asked = query._replace(edges=list(query.edges))
        placement = (
            _placement(decide(asked), query, episode.edge_ids, name) if can_be_placed(query) else NOWHERE
        )
        simulation.place(Answer(placement, nan))
    return simulation.outcome()


def _placement(answer: object, query: Query, edge_ids: list[str], name: str) -> Placement:
    edge_id = answer.edge_id if isinstance(answer, Edge) else answer
    if isinstance(answer, str) and answer == "local":
        if query.cpu_hz > 0:
            return LOCAL
        mistake = "which that device cannot run: its cpu_hz is 0"
    elif not isinstance(edge_id, str):
        mistake = 'but must return "local" or one of query.edges'
    elif edge_id not in edge_ids:
        mistake = f"but there is no such edge: {suggestion(edge_id, ['local', *edge_ids])}"
    elif query.edges[position := edge_ids.index(edge_id)].uplink_bits_per_second > 0:
        return on_edge(position)
    else:
        mistake = "but that edge is out of reach: its uplink_bits_per_second is 0"
    raise UserError(
        f"policy {name} returned {edge_id!r:.60} for a task of {query.device_id} "
        f"at {query.now_seconds:g} s, {mistake}"
    )


def load_rule(source: str, attribute: str) -> OwnRule:
    """`source` is a module's name or a .py file. What the module's own code raises is passed on."""
    module = _run_file(Path(source)) if source.endswith(".py") else _import(source)
    rule = getattr(module, attribute, None)
    if not callable(rule):
        own = [
            name
            for name, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        raise UserError(
            f"{source} has no function or class named {attribute!r}: {suggestion(attribute, own)}"
        )
    return rule


def rule_file(source: str) -> Path | None:
    file = source if source.endswith(".py") else getattr(_import(source), "__file__", None)
    return Path(file) if file else None


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    invalidate_caches()


def _import(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"{name!r} is neither a module's name nor a path that ends in .py")
    _search(Path.cwd())
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that the module itself imports
            raise
        raise UserError(f"there is no module {name!r} in the current folder, or installed") from None


def _run_file(path: Path) -> ModuleType:
    # Named by its whole path, so that it takes no other module's place.
    spec = spec_from_file_location(str(path.resolve().with_suffix("")).replace(".", "_"), path)
    if not (os.path.isfile(path) and spec and spec.loader):
        raise UserError(f"there is no file {path}")
    _search(path.resolve().parent)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
