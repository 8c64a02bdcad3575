"""Turns the simulator's queries into requests, and responses into its answers. No number is altered."""

from functools import cache
from typing import Any

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.placement import LOCAL, NOWHERE, on_edge
from edgepick_policy.query import Answer, Edge, Query, fields_of

_fields_of = cache(fields_of)


def request_for(query: Query, run_id: str) -> pb.DecideRequest:
    return pb.DecideRequest(
        device_id=query.device_id,
        task_id=query.task_id,
        task=pb.Task(**_numbers(query, "Task")),
        device=pb.Device(cannot_run=not query.cpu_hz, **_numbers(query, "Device")),
        edges=[
            pb.Edge(edge_id=edge.edge_id, load_history=edge.load_history, **_numbers(edge, "Edge"))
            for edge in query.edges
        ],
        simulation=pb.Simulation(run_id=run_id, **_numbers(query, "Simulation")),
        **_numbers(query, "DecideRequest"),
    )


def _numbers(values: Query | Edge, message: str) -> dict[str, Any]:
    """Those that differ from what their absence means. NaN, which differs from itself, is never sent."""
    pairs = ((field, getattr(values, field.name)) for field in _fields_of(message))
    return {field.name: value for field, value in pairs if value == value != field.absent}


def answer_from(response: pb.DecideResponse, query: Query) -> Answer | None:
    """None if the response names no place that the query offered."""
    if response.placement == pb.PLACEMENT_EDGE:
        offered = (on_edge(at) for at, edge in enumerate(query.edges) if edge.edge_id == response.edge_id)
        placement = next(offered, None)
    else:
        placement = {pb.PLACEMENT_LOCAL: LOCAL, pb.PLACEMENT_NONE: NOWHERE}.get(response.placement)
    return placement and Answer(placement, response.expected_delay_seconds)
