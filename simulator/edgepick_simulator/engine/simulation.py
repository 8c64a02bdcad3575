"""Plays an episode: under a policy in this process, or one query at a time for a caller who answers."""

from dataclasses import dataclass

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import Array
from edgepick_policy.policy import Policy
from edgepick_policy.query import Answer, Edge, Query
from edgepick_policy.records import empty_books
from edgepick_simulator.engine.state import start_state
from edgepick_simulator.engine.steps import play, step
from edgepick_simulator.workload.episode import Episode

_TASKS_BETWEEN_SIGNALS = 50_000  # compiled code does not hear Ctrl-C
_EDGE_NUMBERS = [name for name in Edge._fields if name not in ("edge_id", "load_history")]
_QUERY_NUMBERS = [name for name in Query._fields if name not in ("device_id", "task_id", "edges")]


@dataclass(frozen=True, eq=False)
class Outcome:
    episode: Episode
    tasks: Array  # a RESULT for each of the episode's tasks


def check_fit(episode: Episode, policy: Policy) -> None:
    if len(episode.edge_ids) > policy.max_edges:
        raise UserError(
            f"policy {policy.name} was trained by recipe paper for {policy.max_edges} edges, "
            f"and the scenario has {len(episode.edge_ids)}"
        )


def simulate(episode: Episode, policy: Policy) -> Outcome:
    check_fit(episode, policy)
    state, desk, books = start_state(episode), policy.new_desk(), empty_books(*episode.fleet.links.shape)
    for first in range(0, len(episode.tasks), _TASKS_BETWEEN_SIGNALS):
        play(state, episode.fleet, policy.program, desk, books, first + _TASKS_BETWEEN_SIGNALS)
    return Outcome(episode, state.results)


class Simulation:
    """Call `next_query` and `place` in turn until there is no query, and then `outcome`."""

    def __init__(self, episode: Episode) -> None:
        self._episode, self._state = episode, start_state(episode)
        self._edge_numbers = self._state.query_edges[["first_load", "load_count", *_EDGE_NUMBERS]]
        self._query_numbers = self._state.query[["device", "task_key", *_QUERY_NUMBERS]]
        self._waiting = step(self._state, episode.fleet, False)

    def next_query(self) -> Query | None:
        if not self._waiting:
            return None
        loads = self._state.loads
        edges = [
            Edge(edge_id, hz, uplink, backlog, loads[first : first + count].tolist(), *rest)
            for edge_id, (first, count, hz, uplink, backlog, *rest) in zip(
                self._episode.edge_ids, self._edge_numbers.tolist(), strict=True
            )
        ]
        device, task_key, *numbers = self._query_numbers.item()
        named = dict(zip(_QUERY_NUMBERS, numbers, strict=True))
        return Query(self._episode.device_ids[device], str(task_key), edges=edges, **named)

    def place(self, answer: Answer) -> None:
        if not self._waiting:
            raise RuntimeError("the episode has no task left to place")
        self._state.query["choice"], self._state.query["expected_delay_seconds"] = answer
        self._waiting = step(self._state, self._episode.fleet, True)

    def outcome(self) -> Outcome:
        if self._waiting:
            raise RuntimeError("the episode still has tasks to place")
        return Outcome(self._episode, self._state.results)
