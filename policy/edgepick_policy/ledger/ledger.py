"""A site's ledger, addressed by ids."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, inlined
from edgepick_policy.jit.table import NO_ROW, Index, Table, use_row
from edgepick_policy.ledger.arrays import LedgerArrays, empty_ledger
from edgepick_policy.ledger.reservations import MAX_RESERVATIONS, RESERVATION
from edgepick_policy.model.records import NO_AIR

MAX_SITE_DEVICES = 200_000
MAX_SITE_EDGES = 1024  # with access points; a quarter of them must hold a query's edges

_EMPTY_BYTES = 9000  # the objects of a ledger with no rows, and the ids that it is found by


class OpenLedger(NamedTuple):
    """A ledger, as compiled code takes it. It is stale once the ledger has made room or forgotten."""

    arrays: LedgerArrays
    devices: Index
    edges: Index
    clock: Array  # the time of the latest query


@inlined
def find_rows(ledger: OpenLedger, query: Record, edges: Array) -> bool:
    """Whether the device and all the edges have one. A query older than the last counts as asked with it."""
    now = query.now_seconds = ledger.clock[0] = max(ledger.clock[0], query.now_seconds)
    query.device = use_row(ledger.devices, query.device_key, now)
    found = query.device != NO_ROW
    for position in range(query.first_edge, query.first_edge + query.edge_count):
        edges[position].row = use_row(ledger.edges, edges[position].key, now)
        found &= edges[position].row != NO_ROW
    if query.air_key != NO_AIR:
        query.air_row = use_row(ledger.edges, query.air_key, now)
        found &= query.air_row != NO_ROW
    return found


class Ledger:
    def __init__(self) -> None:
        arrays = empty_ledger(devices=4, edges=1)
        self._site, self._clock = (arrays.site, arrays.fairness), np.zeros(1)
        self._devices = Table(arrays.devices)
        # Timelines would be most of an edge's memory, so they have no width until a rule needs them.
        self._edges = Table(arrays.edge_states, arrays.queues, arrays.bookings, np.zeros((1, 0), RESERVATION))
        self._reopen()

    @property
    def device_count(self) -> int:
        return len(self._devices)

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    def open(self, with_timelines: bool) -> OpenLedger:
        if with_timelines and self._open.arrays.timelines.shape[1] == 0:
            *others, timelines = self._edges.arrays
            self._edges.arrays = (*others, np.zeros((len(timelines), MAX_RESERVATIONS), RESERVATION))
            self._reopen()
        return self._open

    def make_room(self) -> None:
        """For the ids of a query that found none. It may take several turns."""
        self._devices.make_room(MAX_SITE_DEVICES)
        self._edges.make_room(MAX_SITE_EDGES)
        self._reopen()

    def forget_idle(self, since_seconds: float) -> None:
        """Forgets the devices and edges that no query has named since then."""
        self._devices.forget_idle(since_seconds)
        self._edges.forget_idle(since_seconds)
        self._reopen()

    def forget_half(self) -> None:
        """Forgets the idler half of the devices, or of the edges if those take more memory."""
        max(self._devices, self._edges, key=lambda table: table.size_bytes).forget_half()
        self._reopen()

    def _reopen(self) -> None:
        arrays = LedgerArrays(*self._site, *self._devices.arrays, *self._edges.arrays)
        self._open = OpenLedger(arrays, self._devices.index, self._edges.index, self._clock)
        # The memory that it takes, or will once its spare rows are in use.
        self.size_bytes = _EMPTY_BYTES + self._devices.size_bytes + self._edges.size_bytes
