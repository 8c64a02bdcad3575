"""An agent as a rule, so that it is scored beside other policies."""

from collections.abc import Callable
from typing import SupportsIndex

import numpy as np

from edgepick_policy.model.placement import PLACE_LABELS, Place
from edgepick_policy.model.records import default_edges, default_query
from edgepick_policy.query import EDGE_FIELDS, HISTORY, QUERY_FIELDS, Edge, Query
from edgepick_simulator.api import AnyScenario
from edgepick_simulator.environments.layout import Layout, episode_layout, scenario_layout
from edgepick_simulator.environments.observations import Mask, Observation, Observer, blank_view
from edgepick_simulator.scoring.own_rules.playing import FittedRule, Rule
from edgepick_simulator.workload.episode import Episode

Act = Callable[[Observation, Mask], SupportsIndex]


class _QueryObserver:
    """Writes a Query back into records, so that an agent sees it just as in an environment."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._query, self._edges = layout, default_query(), default_edges(layout.edges)
        self._loads = np.zeros(layout.edges * HISTORY)
        self._edges["first_load"] = np.arange(layout.edges) * HISTORY
        self._query_numbers = self._query[[field.name for field in QUERY_FIELDS]]
        self._edge_numbers = self._edges[["load_count", *(field.name for field in EDGE_FIELDS)]]
        self._observer = Observer(layout, self._query, self._edges, self._loads)

    def view(self, query: Query) -> tuple[Observation, Mask]:
        self._query_numbers[0] = tuple(getattr(query, field.name) for field in QUERY_FIELDS)
        for e, edge in enumerate(query.edges):
            loads = edge.load_history[-HISTORY:]
            self._loads[e * HISTORY : e * HISTORY + len(loads)] = loads
            self._edge_numbers[e] = (len(loads), *(getattr(edge, field.name) for field in EDGE_FIELDS))
        return self._observer.view() or blank_view(self._layout)


class _Agent(FittedRule):
    __name__ = "agent"  # its name in results

    def __init__(self, act: Act, layout: Layout | None) -> None:
        self._act, self._layout = act, layout
        self._observers: dict[Layout, _QueryObserver] = {}

    def fitted_to(self, episode: Episode) -> Rule:
        return _Agent(self._act, self._layout or episode_layout(episode))

    def __call__(self, query: Query) -> Edge | str:
        layout = (self._layout or Layout(0))._replace(edges=len(query.edges))
        if layout not in self._observers:
            self._observers[layout] = _QueryObserver(layout)
        placement = layout.placement(layout.checked(self._act(*self._observers[layout].view(query))))
        return query.edges[placement.edge] if placement.kind == Place.EDGE else PLACE_LABELS[placement.kind]


def agent_rule(act: Act, scenario: AnyScenario | None = None) -> Rule:
    """A policy for `evaluate`, from a function that takes an observation and a mask, and gives an action.

    It is offered `may_drop` and `importance` if `scenario` uses them. By default that is the one played.
    """
    return _Agent(act, None if scenario is None else scenario_layout(scenario))
