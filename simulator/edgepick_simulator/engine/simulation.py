"""Plays an episode: under a policy in this process, or one query at a time for a caller who answers."""

from dataclasses import dataclass

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import Array, bound_to_types
from edgepick_policy.model.records import NO_AIR, RecordReader
from edgepick_policy.policy import Policy
from edgepick_policy.query import Answer, Query
from edgepick_simulator.engine.state import ledger_for, start_state
from edgepick_simulator.engine.steps import play, step
from edgepick_simulator.workload.episode import Episode

TASKS_BETWEEN_SIGNALS = 50_000  # compiled code does not hear Ctrl-C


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
    state, workspace, ledger = (
        start_state(episode, policy.needs_service),
        policy.new_workspace(),
        ledger_for(episode),
    )
    for first in range(0, len(episode.tasks), TASKS_BETWEEN_SIGNALS):
        play(state, episode.fleet, policy.program, workspace, ledger, first + TASKS_BETWEEN_SIGNALS)
    return Outcome(episode, state.results)


class Simulation:
    """Call `next_query` and `place` in turn until there is no query, and then `outcome`."""

    def __init__(self, episode: Episode, asks_service: bool = False) -> None:
        self._episode, self._state = episode, start_state(episode, asks_service)
        self._reader = RecordReader(*self.records)
        self._asker = self._state.query[["device", "task_key"]]
        self._air = self._state.query[["air_key", "air_row"]]
        self._answer = self._state.query[list(Answer._fields)]
        self._step = bound_to_types(step, self._state, episode.fleet, False)
        self._waiting = self._step(self._state, episode.fleet, False)

    @property
    def records(self) -> tuple[Array, Array, Array]:
        """The query, its edges and their loads, as compiled code takes them. Each step writes over them."""
        return self._state.query, self._state.query_edges, self._state.loads

    def next_ids(self) -> tuple[str, str] | None:
        """The `device_id` and `task_id` of the next query, which is slow to build if it has many edges."""
        if not self._waiting:
            return None
        device, task_key = self._asker.item()
        return self._episode.device_ids[device], str(task_key)

    def next_query(self) -> Query | None:
        if not (ids := self.next_ids()):
            return None
        episode = self._episode
        kind, (air_key, air_row) = episode.tasks["kind"][self._state.cursor[0]], self._air.item()
        point = "" if air_key == NO_AIR else episode.access_point_ids[air_row - len(episode.edge_ids)]
        names = episode.kind_names[kind], episode.edge_ids, point, episode.split_names[kind]
        return self._reader.query(*ids, *names)

    def place(self, answer: Answer) -> None:
        if not self._waiting:
            raise RuntimeError("the episode has no task left to place")
        self._answer[0] = answer
        self._waiting = self._step(self._state, self._episode.fleet, True)

    def outcome(self) -> Outcome:
        if self._waiting:
            raise RuntimeError("the episode still has tasks to place")
        return Outcome(self._episode, self._state.results)
