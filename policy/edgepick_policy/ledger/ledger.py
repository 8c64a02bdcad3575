"""A site's ledger, addressed by ids."""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from edgepick_policy.decision import Program, decide
from edgepick_policy.jit.compiled import Array, Record, entry_point, pasted
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW, Index, Table, find_row, use_row
from edgepick_policy.ledger.outcomes import close_booking
from edgepick_policy.policy import Policy
from edgepick_policy.query import HISTORY, Answer, Query, ranks_of
from edgepick_policy.records import EDGE, MARK, MAX_MARKS, QUERY, Books, Desk, empty_books
from edgepick_policy.rules.catalogue import BOOKING, LEAST_WORK

MAX_SITE_DEVICES = 200_000
MAX_SITE_EDGES = 1024  # a quarter of them must hold a query's edges

_EMPTY_BYTES = 6000  # the objects of a ledger with no rows, and the ids that it is found by


class OpenLedger(NamedTuple):
    """A ledger, as compiled code takes it. It is stale once the ledger has made room or forgotten."""

    books: Books
    devices: Index
    edges: Index
    clock: Array  # the time of the latest query


@pasted
def find_rows(ledger: OpenLedger, query: Record, edges: Array) -> bool:
    """Whether the device and all the edges have one. A query older than the last counts as asked with it."""
    now = query.now_seconds = ledger.clock[0] = max(ledger.clock[0], query.now_seconds)
    query.device = use_row(ledger.devices, query.device_key, now)
    found = query.device != NO_ROW
    for position in range(query.first_edge, query.first_edge + query.edge_count):
        edges[position].account = use_row(ledger.edges, edges[position].key, now)
        found &= edges[position].account != NO_ROW
    return found


@entry_point
def decide_by_keys(
    program: Program, desk: Desk, ledger: OpenLedger, queries: Array, edges: Array, loads: Array
) -> bool:
    """Decides `queries[0]`, unless the ledger must first make room."""
    if not find_rows(ledger, queries[0], edges):
        return False
    decide(program, desk, ledger.books, queries[0], edges, loads)
    return True


class Ledger:
    def __init__(self) -> None:
        books = empty_books(devices=4, edges=1)
        self._site, self._clock = books.site, np.zeros(1)
        self._devices = Table(books.devices)
        # Marks would be most of an edge's memory, so they have no width until a rule needs them.
        self._edges = Table(books.accounts, books.queues, books.bookings, np.zeros((1, 0), MARK))
        self._reopen()

    @property
    def device_count(self) -> int:
        return len(self._devices)

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    def open_for(self, policy: Policy) -> OpenLedger:
        if policy.program.kind in (BOOKING, LEAST_WORK) and self._open.books.marks.shape[1] == 0:
            *others, marks = self._edges.arrays
            self._edges.arrays = (*others, np.zeros((len(marks), MAX_MARKS), MARK))
            self._reopen()
        return self._open

    def make_room(self) -> None:
        """For the ids of a query that found none. It may take several turns."""
        self._devices.make_room(MAX_SITE_DEVICES)
        self._edges.make_room(MAX_SITE_EDGES)
        self._reopen()

    def forget_idle(self, since_seconds: float) -> None:
        """Forgets the devices and edges that no query has named since then."""
        for table in (self._devices, self._edges):
            table.forget(np.flatnonzero(table.used_at < since_seconds))
            table.trim()
        self._reopen()

    def forget_half(self) -> None:
        """Forgets the idler half of the devices, or of the edges if those take more memory."""
        table = max(self._devices, self._edges, key=lambda table: table.size_bytes)
        table.forget(table.idlest((len(table) + 1) // 2))
        table.trim()
        self._reopen()

    def _reopen(self) -> None:
        books = Books(self._site, *self._devices.arrays, *self._edges.arrays)
        self._open = OpenLedger(books, self._devices.index, self._edges.index, self._clock)
        # The memory that it takes, or will once its spare rows are in use.
        self.size_bytes = _EMPTY_BYTES + self._devices.size_bytes + self._edges.size_bytes

    def decide(self, policy: Policy, queries: Sequence[Query]) -> list[Answer]:
        """Decides valid queries in order."""
        return [self._decide(policy, query) for query in queries]

    def _decide(self, policy: Policy, query: Query) -> Answer:
        if len(query.edges) > policy.max_edges:
            raise ValueError(f"policy {policy.name} takes at most {policy.max_edges} edges")
        records = _records_of(query)
        while not decide_by_keys(policy.program, policy.shared_desk, self.open_for(policy), *records):
            self.make_room()
        return Answer(*records[0][["choice", "expected_delay_seconds"]].item())

    def close(self, device_key: int, edge_key: int, due_seconds: float, overrun: float = nan) -> None:
        """Takes a live task off the edge that it was booked on: it has ended, or went elsewhere.

        `due_seconds` is its query's time plus its deadline. `overrun` is its real running time there
        over the stated one, less 1.
        """
        row = find_row(self._edges.index, edge_key)
        if row != NO_ROW:
            close_booking(self._open.books, row, device_key, due_seconds, overrun)


def _records_of(query: Query) -> tuple[Array, Array, Array]:
    asked, edges = np.zeros(1, QUERY), np.zeros(len(query.edges), EDGE)
    _copy_fields(query, asked[0])
    asked["device_key"], asked["task_key"] = id_key(query.device_id), id_key(query.task_id)
    asked["edge_count"] = len(edges)
    edges["rank"] = ranks_of([edge.edge_id for edge in query.edges])
    loads: list[float] = []
    for edge, row in zip(query.edges, edges, strict=True):
        history = edge.load_history[-HISTORY:]
        _copy_fields(edge, row)
        row["key"], row["first_load"], row["load_count"] = id_key(edge.edge_id), len(loads), len(history)
        loads += history
    return asked, edges, np.array(loads, float)


def _copy_fields(values: NamedTuple, row: Record) -> None:
    for name in row.dtype.fields.keys() & values._fields:
        row[name] = getattr(values, name)
