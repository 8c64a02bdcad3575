"""Asks a policy about plain Python queries, with no server or simulator in between."""

from collections.abc import Sequence

import numpy as np

from edgepick_policy.decision import decide_by_keys
from edgepick_policy.jit.compiled import Array
from edgepick_policy.jit.draws import id_key
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.placement import Placement
from edgepick_policy.model.records import NO_AIR, air_key, default_edges, default_query
from edgepick_policy.policy import Policy
from edgepick_policy.query import EDGE_FIELDS, HISTORY, QUERY_FIELDS, SPLIT_FIELDS, Answer, Query


def decide(policy: Policy, queries: Sequence[Query], ledger: Ledger | None = None) -> list[Answer]:
    """Decides valid queries in order, on a new ledger unless one is given."""
    ledger, answers = ledger or Ledger(), []
    for query in queries:
        records = _records_of(query)
        workspace = policy.shared_workspace
        while not decide_by_keys(policy.program, workspace, ledger.open(policy.keeps_timelines), *records):
            ledger.make_room()
        answer = records[0][0]
        answers.append(
            Answer(Placement(*answer["placement"].item()), float(answer["expected_delay_seconds"]))
        )
    return answers


def _records_of(query: Query) -> tuple[Array, Array, Array]:
    asked, edges = default_query(), default_edges(len(query.edges))
    for field in QUERY_FIELDS:
        asked[field.name] = getattr(query, field.name)
    for field in EDGE_FIELDS:
        edges[field.name] = [getattr(edge, field.name) for edge in query.edges]
    asked["device_key"], asked["task_key"] = id_key(query.device_id), id_key(query.task_id)
    asked["kind_key"], asked["edge_count"] = id_key(query.kind), len(edges)
    asked["air_key"] = air_key(id_key(query.access_point)) if query.access_point else NO_AIR
    asked["split_count"] = len(query.splits)
    for field in SPLIT_FIELDS:
        asked[f"split_{field.name}"][0, : len(query.splits)] = [
            getattr(each, field.name) for each in query.splits
        ]
    edges["rank"] = np.argsort(np.argsort([edge.edge_id for edge in query.edges]))
    loads: list[float] = []
    for edge, row in zip(query.edges, edges, strict=True):
        history = edge.load_history[-HISTORY:]
        row["key"], row["first_load"], row["load_count"] = id_key(edge.edge_id), len(loads), len(history)
        loads += history
    return asked, edges, np.array(loads, float)
