"""Plays a rule, and tells it how its tasks ended."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import nan
from typing import Any

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import NOWHERE, PLACE_LABELS, WHOLE, Place, Placement
from edgepick_policy.query import Answer, Edge, Query, Split
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.endings import Ending, WatchedSimulation
from edgepick_simulator.scoring.own_rules.answers import can_be_placed, placement_of
from edgepick_simulator.scoring.own_rules.parameters import GENERATOR, Parameters
from edgepick_simulator.scoring.own_rules.seeding import seeded_modules
from edgepick_simulator.workload.episode import Episode

# It answers "local", "drop", one of the query's edges, or an edge and a split. Ids and names will also do.
Rule = Callable[[Query], Edge | str | tuple[Edge | str, Split | str]]
OwnRule = Callable[..., Any]  # a rule that may also take parameters, or a class of rules


@dataclass(frozen=True)
class TaskOutcome:
    """What a rule's `on_outcome` hears."""

    query: Query  # the very one that the rule was asked
    placement: str  # "local", "drop" or an edge's id
    known_at_seconds: float  # on the queries' clock
    dropped: bool
    delay_seconds: float  # NaN for a drop
    cost_seconds: float  # times its importance
    split: str = ""  # its name, if the task was cut
    joules: float = 0.0
    money: float = 0.0


class FittedRule(ABC):
    """A rule whose form depends on the scenario, as an agent's inputs do."""

    @abstractmethod
    def fitted_to(self, episode: Episode) -> Rule: ...


class RuleRunner:
    """One run of a rule, over episodes in turn. State that the rule keeps lasts no longer than this."""

    def __init__(self, rule: OwnRule, name: str, values: Mapping[str, Any] | None = None) -> None:
        self._rule, self._name, self.values = rule, name, dict(values or {})
        self._inner = rule.func if isinstance(rule, partial) else rule
        self.parameters = Parameters(rule, isinstance(self._inner, type))
        self._rng, self._kept = np.random.default_rng(0), None

    def given(self, values: Mapping[str, Any]) -> "RuleRunner":
        """A new run, with those of `values` that the rule takes."""
        taken = {name: value for name, value in values.items() if name in self.parameters}
        self.parameters.check(taken, self._name)
        return RuleRunner(self._rule, self._name, taken)

    def __call__(self, episode: Episode) -> Outcome:
        simulation, seed = WatchedSimulation(episode), int(episode.conditions["salt"][0])
        # In place, as a rule that keeps its state holds on to the generator.
        self._rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        with seeded_modules(seed):
            decide, listener = self._start(episode)
            self._play(simulation, episode.edge_ids, decide, getattr(listener, "on_outcome", None))
            if on_episode_end := getattr(listener, "on_episode_end", None):
                on_episode_end()
        return simulation.outcome()

    def _start(self, episode: Episode) -> tuple[Rule, object]:
        """What answers this episode's queries, and what may have the methods that listen."""
        if isinstance(self._rule, FittedRule):
            return self._rule.fitted_to(episode), self._rule
        arguments = self.values | ({GENERATOR: self._rng} if self.parameters.wants_generator else {})
        if not isinstance(self._inner, type):
            return partial(self._rule, **arguments), self._inner
        instance: Any = self._rule(**arguments) if self._kept is None else self._kept
        if not callable(instance):
            raise UserError(f"policy {self._name} is a class, so it needs a method __call__(self, query)")
        self._kept = instance if getattr(instance, "keep_state", False) else None
        return instance, instance

    def _play(
        self,
        simulation: WatchedSimulation,
        edge_ids: list[str],
        decide: Rule,
        on_outcome: Callable[[TaskOutcome], object] | None,
    ) -> None:
        """The rule is not asked about a task that can run nowhere. It gives no estimate of the delay."""
        under_way: dict[str, tuple[Query, str, str]] = {}
        while (query := simulation.next_query()) is not None:
            placement = NOWHERE
            if can_be_placed(query):
                asked = query._replace(edges=list(query.edges))  # which the rule may sort or shorten
                placement = placement_of(decide(asked), query, edge_ids, self._name)
                if on_outcome:
                    split = "" if placement.split == WHOLE else query.splits[placement.split].name
                    under_way[query.task_id] = asked, _label(placement, edge_ids), split
            simulation.place(Answer(placement, nan))
            if on_outcome:
                for ending in simulation.newly_ended():
                    if placed := under_way.pop(ending.task_id, None):
                        on_outcome(_outcome(*placed, ending))


def _label(placement: Placement, edge_ids: list[str]) -> str:
    return edge_ids[placement.edge] if placement.kind == Place.EDGE else PLACE_LABELS[placement.kind]


def _outcome(query: Query, placement: str, split: str, ending: Ending) -> TaskOutcome:
    return TaskOutcome(
        query=query,
        placement=placement,
        known_at_seconds=query.now_seconds + ending.known_after_seconds,
        dropped=ending.dropped,
        delay_seconds=ending.delay_seconds,
        cost_seconds=ending.cost_seconds,
        split=split,
        joules=ending.joules,
        money=ending.money,
    )
