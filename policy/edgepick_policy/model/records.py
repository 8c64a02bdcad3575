"""A query as compiled code takes it. Every declared number is a double, whatever its type in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgepick_policy.jit.compiled import Array, entry_point, record
from edgepick_policy.jit.draws import mix
from edgepick_policy.model.placement import PLACEMENT
from edgepick_policy.query import EDGE_FIELDS, MAX_SPLITS, QUERY_FIELDS, SPLIT_FIELDS, Edge, Query, Split

NO_AIR = 0  # the key of no access point

QUERY = record(
    **{field.name: float for field in QUERY_FIELDS},
    device=int,  # its row in the ledger
    device_key=int,
    task_key=int,
    kind_key=int,
    air_key=int,  # its access point's, which no edge has
    air_row=int,  # in the ledger, which books the air as one more edge
    split_count=int,
    **{f"split_{field.name}": (float, MAX_SPLITS) for field in SPLIT_FIELDS},
    first_edge=int,
    edge_count=int,
    placement=PLACEMENT,  # these two are the answer
    expected_delay_seconds=float,
)
EDGE = record(
    **{field.name: float for field in EDGE_FIELDS},
    row=int,  # in the ledger
    key=int,
    rank=int,  # among the query's edges, sorted by id
    first_load=int,  # its history is a stretch of a flat array of loads
    load_count=int,
)
_HISTORY_AT = Edge._fields.index("load_history")


@entry_point
def air_key(access_point_key: int) -> int:
    """Unlike that of an edge with the same name, and never NO_AIR."""
    return mix(access_point_key, 1) | 1


def default_query() -> Array:
    """One record, in which every field that has a default holds it."""
    return _with_defaults(np.zeros(1, QUERY), Query._field_defaults)


def default_edges(count: int) -> Array:
    return _with_defaults(np.zeros(count, EDGE), Edge._field_defaults)


def _with_defaults(records: Array, defaults: dict[str, Any]) -> Array:
    for name in defaults.keys() & records.dtype.names:
        records[name] = defaults[name]
    return records


class RecordReader:
    """Turns some records, as they stand at the time, back into a Query and its Edges."""

    def __init__(self, query: Array, edges: Array, loads: Array) -> None:
        self._query = query[[field.name for field in QUERY_FIELDS]]
        self._edges = edges[["first_load", "load_count", *(field.name for field in EDGE_FIELDS)]]
        self._splits = [query[f"split_{field.name}"][0] for field in SPLIT_FIELDS]
        self._loads = loads
        self._edge_casts = [(Edge._fields.index(f.name), f.type) for f in EDGE_FIELDS if f.type is not float]

    def query(
        self,
        device_id: str,
        task_id: str,
        kind: str,
        edge_ids: Sequence[str],
        access_point: str = "",
        split_names: Sequence[str] = (),
    ) -> Query:
        pairs = zip(QUERY_FIELDS, self._query.item(), strict=True)
        numbers = {field.name: field.type(value) for field, value in pairs}
        splits = [
            Split(name, *(float(values[i]) for values in self._splits)) for i, name in enumerate(split_names)
        ]
        names: dict[str, Any] = {
            "kind": kind,
            "access_point": access_point,
            "edges": self.edges(edge_ids),
            "splits": splits or (),
        }
        return Query(device_id, task_id, **names | numbers)

    def edges(self, edge_ids: Sequence[str]) -> list[Edge]:
        edges = []
        rows = self._edges[: len(edge_ids)].tolist()
        for edge_id, (first, count, *values) in zip(edge_ids, rows, strict=True):
            values.insert(0, edge_id)
            values.insert(_HISTORY_AT, self._loads[first : first + count].tolist())
            for at, cast in self._edge_casts:
                values[at] = cast(values[at])
            edges.append(Edge._make(values))
        return edges
