"""Turns the simulator's queries into requests, and responses into its answers. No number is altered."""

from typing import Any

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.placement import (
    NO_EDGE,
    PLACE_LABELS,
    WHOLE,
    Place,
    Placement,
    Reason,
)
from edgepick_policy.query import Answer, Edge, Query, fields_of


def request_for(query: Query, run_id: str) -> pb.DecideRequest:
    return pb.DecideRequest(
        device_id=query.device_id,
        task_id=query.task_id,
        task=pb.Task(
            kind=query.kind,
            splits=[pb.Split(**split._asdict()) for split in query.splits],
            **_numbers(query, "Task"),
        ),
        device=pb.Device(
            cannot_run=not query.cpu_hz, access_point=query.access_point, **_numbers(query, "Device")
        ),
        edges=[
            pb.Edge(edge_id=edge.edge_id, load_history=edge.load_history, **_numbers(edge, "Edge"))
            for edge in query.edges
        ],
        simulation=pb.Simulation(run_id=run_id, **_numbers(query, "Simulation")),
        **_numbers(query, "DecideRequest"),
    )


def _numbers(values: Query | Edge, message: str) -> dict[str, Any]:
    """Those that differ from what their absence means. NaN, which differs from itself, is never sent."""
    pairs = ((field, getattr(values, field.name)) for field in fields_of(message))
    return {field.name: value for field, value in pairs if value == value != field.absent}


def answer_from(response: pb.DecideResponse, query: Query) -> Answer | None:
    """None if the response names no place that the query offered."""
    edge_ids = [edge.edge_id for edge in query.edges]
    at_edge, is_known = response.placement == pb.PLACEMENT_EDGE, response.placement in PLACE_LABELS
    if not is_known or (at_edge and response.edge_id not in edge_ids) or response.reason > max(Reason):
        return None
    edge = edge_ids.index(response.edge_id) if at_edge else NO_EDGE
    splits = {"": WHOLE} | {split.name: position for position, split in enumerate(query.splits)}
    if response.split not in splits:
        return None
    return Answer(
        Placement(Place(response.placement), edge, Reason(response.reason), splits[response.split]),
        response.expected_delay_seconds,
    )
