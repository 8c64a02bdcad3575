"""All that one site has learned, in two tables, and the key of each row."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled
from edgepick_policy.jit.draws import mix
from edgepick_policy.jit.table import Index, Table, has_room
from edgepick_server.learning.estimates import ESTIMATE
from edgepick_server.learning.health import HEALTH
from edgepick_server.learning.outsized import LONGEST_DEADLINES
from edgepick_server.limits import MAX_SITE_ESTIMATES

# These stand in for the key of an id, which is never negative.
WHOLE_SITE, ON_DEVICE, ANY = -1, -2, -3
# What a row is about, and whose it is.
EDGE_TIME, DEVICE_TIME, MODEL_TIME, DEVICE_LINK, MODEL_LINK, OVERRUN = range(6)
ROWS_FOR_A_TASK = 6  # the most that one outcome adds to a table, or one query besides its edges'


class OpenKnowledge(NamedTuple):
    estimate_rows: Index
    estimates: Array
    health_rows: Index
    health: Array
    longest_deadlines: Array


@compiled
def estimate_key(about: int, owner: int, subject: int) -> int:
    """The owner is an edge, a device or a model. The subject is a kind, or the far end of a link."""
    return mix(mix(about, owner), subject)


@compiled
def health_key(witness: int, kind: int, place: int) -> int:
    """The witness is a device or WHOLE_SITE, and the place is an edge or ON_DEVICE."""
    return mix(mix(witness, kind), place)


@compiled
def has_room_to_learn(knowledge: OpenKnowledge, edge_count: int) -> bool:
    has_estimates = has_room(knowledge.estimate_rows, ROWS_FOR_A_TASK + edge_count)
    return has_room(knowledge.health_rows, ROWS_FOR_A_TASK) and has_estimates


class Knowledge:
    def __init__(self) -> None:
        self._estimates, self._health = Table(np.zeros(0, ESTIMATE)), Table(np.zeros(0, HEALTH))
        self._longest_deadlines = np.zeros(2, LONGEST_DEADLINES)

    @property
    def size_bytes(self) -> int:
        return self._estimates.size_bytes + self._health.size_bytes

    def open(self) -> OpenKnowledge:
        estimates, health = self._estimates, self._health
        return OpenKnowledge(
            estimates.index, estimates.arrays[0], health.index, health.arrays[0], self._longest_deadlines
        )

    def make_room(self) -> None:
        """Rows with no sample go first, so that a flood of new kinds does not push out what was learned."""
        estimates = self._estimates
        if estimates.is_short and estimates.capacity == MAX_SITE_ESTIMATES:
            empty = np.flatnonzero(estimates.arrays[0]["samples"]["count"][: len(estimates)] == 0)
            if len(empty) > MAX_SITE_ESTIMATES // 4:
                estimates.forget(empty)
        estimates.make_room(MAX_SITE_ESTIMATES)
        self._health.make_room(MAX_SITE_ESTIMATES)

    def forget_idle(self, since_seconds: float) -> None:
        self._estimates.forget_idle(since_seconds)
        self._health.forget_idle(since_seconds)

    def forget_half(self) -> None:
        max(self._estimates, self._health, key=lambda table: table.size_bytes).forget_half()
