"""A site's ledger, addressed by ids: the way into the decision code for queries made of Python values."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from math import nan

import numpy as np

from edgepick_policy.compiled import Array
from edgepick_policy.decision import PAPER, decide_all
from edgepick_policy.draws import id_key, lasting_id_key
from edgepick_policy.outcomes import close_booking
from edgepick_policy.policy import Policy
from edgepick_policy.query import HISTORY, Answer, Query
from edgepick_policy.records import EDGE, QUERY, empty_books
from edgepick_policy.rules import HOME

MAX_SITE_DEVICES = 200_000
MAX_SITE_EDGES = 1024


class _Rows:
    """Gives each id a row. When none is left, the id that has been idle longest loses its own."""

    def __init__(self, limit: int, prepare: Callable[[int], None]) -> None:
        self._limit, self._prepare = limit, prepare
        self._rows: OrderedDict[int, int] = OrderedDict()

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    def __getitem__(self, key: int) -> int:
        row = self._rows.get(key)
        if row is None:
            row = len(self._rows) if len(self._rows) < self._limit else self._rows.popitem(last=False)[1]
            self._rows[key] = row
            self._prepare(row)
        else:
            self._rows.move_to_end(key)
        return row


def _with_empty_row(array: Array, row: int) -> Array:
    if row == len(array):
        return np.concatenate([array, np.zeros_like(array)])
    array[row : row + 1].view(np.uint8)[:] = 0
    return array


class Ledger:
    def __init__(self) -> None:
        self._books = empty_books(devices=4, edges=1)
        self._devices = _Rows(MAX_SITE_DEVICES, self._open_device)
        self._edges = _Rows(MAX_SITE_EDGES, self._open_account)
        self._now_seconds = 0.0

    @property
    def device_count(self) -> int:
        return len(self._devices)

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    def _open_device(self, row: int) -> None:
        self._books = self._books._replace(devices=_with_empty_row(self._books.devices, row))

    def _open_account(self, row: int) -> None:
        names = ("accounts", "queues", "bookings", "marks")
        self._books = self._books._replace(
            **{name: _with_empty_row(getattr(self._books, name), row) for name in names}
        )

    def decide(self, policy: Policy, queries: Sequence[Query]) -> list[Answer]:
        """Decides valid queries in order. One that is older than the last counts as asked with it."""
        ranked = policy.program.kind in (HOME, PAPER)
        query_rows: list[tuple[float, ...]] = []
        edge_rows: list[tuple[float, ...]] = []
        loads: list[float] = []
        for query in queries:
            if len(query.edges) > policy.max_edges:
                raise ValueError(f"policy {policy.name} takes at most {policy.max_edges} edges")
            self._now_seconds = max(self._now_seconds, query.now_seconds)
            query_rows.append(self._query_row(query, len(edge_rows)))
            ids = sorted(edge.edge_id for edge in query.edges) if ranked else ()
            ranks = {edge_id: rank for rank, edge_id in enumerate(ids)}
            for edge in query.edges:
                key, history = lasting_id_key(edge.edge_id), edge.load_history[-HISTORY:]
                place = (self._edges[key], key, ranks.get(edge.edge_id, 0), len(loads), len(history))
                edge_rows.append(place + edge[1:4] + edge[5:])  # EDGE has Edge's numbers in Edge's order
                loads += history
        records = np.array(query_rows, QUERY)
        edges = np.array(edge_rows, EDGE)
        decide_all(policy.program, policy.shared_desk, self._books, records, edges, np.array(loads, float))
        return list(map(Answer, records["choice"].tolist(), records["expected_delay_seconds"].tolist()))

    def close(self, device_id: str, edge_id: str, due_seconds: float, overrun: float = nan) -> None:
        """Takes a live task off the edge that it was booked on: it has ended, or went elsewhere.

        `due_seconds` is its query's time plus its deadline. `overrun` is its real running time there
        over the stated one, less 1.
        """
        key = lasting_id_key(edge_id)
        if key in self._edges:
            close_booking(self._books, self._edges[key], id_key(device_id), due_seconds, overrun)

    def _query_row(self, query: Query, first_edge: int) -> tuple[float, ...]:
        device_key = id_key(query.device_id)
        return (
            self._devices[device_key],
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
