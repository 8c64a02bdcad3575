"""A site's ledger, addressed by ids: the way into the decision code for queries made of Python values."""

from array import array
from collections import OrderedDict
from collections.abc import Sequence
from math import nan

import numpy as np

from edgepick_policy.compiled import Array
from edgepick_policy.decision import PAPER, decide_all
from edgepick_policy.draws import id_key, lasting_id_key
from edgepick_policy.outcomes import close_booking
from edgepick_policy.policy import Policy
from edgepick_policy.query import HISTORY, Answer, Query
from edgepick_policy.records import EDGE, MARK, MAX_MARKS, QUERY, Books, empty_books
from edgepick_policy.rules import BOOKING, HOME, LEAST_WORK

MAX_SITE_DEVICES = 200_000
MAX_SITE_EDGES = 1024

_ID_BYTES = 210  # what Python takes to find one row
_EMPTY_BYTES = 6000  # the objects of a ledger with no rows, and the ids that it is found by


class _Table:
    """Arrays with a row for each id. When none is left, the id that has been idle longest loses its own."""

    def __init__(self, limit: int, *arrays: Array) -> None:
        self._limit = limit
        self._rows: OrderedDict[int, int] = OrderedDict()  # in order of last use
        self._used_at = array("d")  # for each row that has ever been given out
        self._free: list[int] = []
        self.hold(*arrays)

    def __len__(self) -> int:
        return len(self._rows)

    def hold(self, *arrays: Array) -> None:
        self.arrays = arrays
        self.size_bytes = sum(each.nbytes for each in arrays) + _ID_BYTES * len(arrays[0])

    def find(self, key: int) -> int | None:
        return self._rows.get(key)

    def use(self, key: int, now: float) -> int:
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = self._empty_row()
        else:
            self._rows.move_to_end(key)
        self._used_at[row] = now
        return row

    def forget_idle(self, since: float) -> None:
        while self._rows and self._used_at[next(iter(self._rows.values()))] < since:
            self._free.append(self._rows.popitem(last=False)[1])
        if len(self._free) > len(self._rows):
            self.keep_newest(len(self._rows))

    def keep_newest(self, count: int) -> None:
        """Gives back the memory of all other rows."""
        first = len(self._rows) - count
        keys, rows = list(self._rows)[first:], list(self._rows.values())[first:]
        self._rows = OrderedDict(zip(keys, range(count), strict=True))
        self._used_at = array("d", [self._used_at[row] for row in rows])
        self._free = []
        self.hold(*(each.take(rows, axis=0) for each in self.arrays))

    def _empty_row(self) -> int:
        row = len(self._used_at)
        if self._free or row == self._limit:
            row = self._free.pop() if self._free else self._rows.popitem(last=False)[1]
            for each in self.arrays:
                each[row : row + 1].view(np.uint8)[:] = 0
            return row
        if row == len(self.arrays[0]):
            length = min(row + row // 4 + 1, self._limit)
            self.hold(*(_lengthened(each, length) for each in self.arrays))
        self._used_at.append(0.0)
        return row


def _lengthened(rows: Array, length: int) -> Array:
    longer = np.zeros((length, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)].view(np.uint8)[:] = rows.view(np.uint8)  # far quicker than field by field
    return longer


class Ledger:
    def __init__(self) -> None:
        self._books = books = empty_books(devices=4, edges=1)
        self._devices = _Table(MAX_SITE_DEVICES, books.devices)
        # Marks would be most of an edge's memory, so they have no width until a rule needs them.
        no_marks = np.zeros((1, 0), MARK)
        self._edges = _Table(MAX_SITE_EDGES, books.accounts, books.queues, books.bookings, no_marks)
        self._now_seconds = 0.0
        self._bind_books()

    @property
    def device_count(self) -> int:
        return len(self._devices)

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    @property
    def size_bytes(self) -> int:
        """The memory that it takes, or will once its spare rows are in use."""
        return _EMPTY_BYTES + self._devices.size_bytes + self._edges.size_bytes

    def forget_idle(self, since_seconds: float) -> None:
        """Forgets the devices and edges that no query has named since then."""
        for table in (self._devices, self._edges):
            table.forget_idle(since_seconds)
        self._bind_books()

    def forget_half(self) -> None:
        """Forgets the idler half of the devices, or of the edges if those take more memory."""
        table = max(self._devices, self._edges, key=lambda table: table.size_bytes)
        table.keep_newest(len(table) // 2)
        self._bind_books()

    def _bind_books(self) -> None:
        self._books = Books(self._books.site, *self._devices.arrays, *self._edges.arrays)

    def decide(self, policy: Policy, queries: Sequence[Query]) -> list[Answer]:
        """Decides valid queries in order. One that is older than the last counts as asked with it."""
        ranked = policy.program.kind in (HOME, PAPER)
        query_rows: list[tuple[float, ...]] = []
        edge_rows: list[tuple[float, ...]] = []
        loads: list[float] = []
        for query in queries:
            if len(query.edges) > policy.max_edges:
                raise ValueError(f"policy {policy.name} takes at most {policy.max_edges} edges")
            now = self._now_seconds = max(self._now_seconds, query.now_seconds)
            query_rows.append(self._query_row(query, len(edge_rows)))
            ids = sorted(edge.edge_id for edge in query.edges) if ranked else ()
            ranks = {edge_id: rank for rank, edge_id in enumerate(ids)}
            for edge in query.edges:
                key, history = lasting_id_key(edge.edge_id), edge.load_history[-HISTORY:]
                place = (self._edges.use(key, now), key, ranks.get(edge.edge_id, 0), len(loads), len(history))
                edge_rows.append(place + edge[1:4] + edge[5:])  # EDGE has Edge's numbers in Edge's order
                loads += history
        *others, marks = self._edges.arrays
        if policy.program.kind in (BOOKING, LEAST_WORK) and marks.shape[1] == 0:
            self._edges.hold(*others, np.zeros((len(marks), MAX_MARKS), MARK))
        self._bind_books()
        records = np.array(query_rows, QUERY)
        edges = np.array(edge_rows, EDGE)
        decide_all(policy.program, policy.shared_desk, self._books, records, edges, np.array(loads, float))
        return list(map(Answer, records["choice"].tolist(), records["expected_delay_seconds"].tolist()))

    def close(self, device_id: str, edge_id: str, due_seconds: float, overrun: float = nan) -> None:
        """Takes a live task off the edge that it was booked on: it has ended, or went elsewhere.

        `due_seconds` is its query's time plus its deadline. `overrun` is its real running time there
        over the stated one, less 1.
        """
        row = self._edges.find(lasting_id_key(edge_id))
        if row is not None:
            close_booking(self._books, row, id_key(device_id), due_seconds, overrun)

    def _query_row(self, query: Query, first_edge: int) -> tuple[float, ...]:
        device_key = id_key(query.device_id)
        return (
            self._devices.use(device_key, self._now_seconds),
            device_key,
            id_key(query.task_id),
            self._now_seconds,
            query.size_bits,
            query.cycles,
            query.deadline_seconds,
            query.cpu_hz,
            query.compute_wait_seconds,
            query.uplink_wait_seconds,
            query.result_bits,
            query.load_period_seconds,
            query.slot_seconds,
            first_edge,
            len(query.edges),
            0,
            0.0,
        )
