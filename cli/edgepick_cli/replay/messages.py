"""Turns the simulator's queries into requests, and responses into its answers. No number is altered."""

from math import isinf, isnan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import LOCAL, NOWHERE, Answer, Edge, Query


def request_for(query: Query, run_id: str) -> pb.DecideRequest:
    return pb.DecideRequest(
        device_id=query.device_id,
        task_id=query.task_id,
        task=pb.Task(
            size_bits=query.size_bits,
            cycles=query.cycles,
            deadline_seconds=query.deadline_seconds,
            result_bits=query.result_bits,
        ),
        device=pb.Device(
            cpu_hz=query.cpu_hz or None,
            cannot_run=not query.cpu_hz,
            compute_wait_seconds=query.compute_wait_seconds,
            uplink_wait_seconds=query.uplink_wait_seconds,
        ),
        edges=[_edge_message(edge) for edge in query.edges],
        load_period_seconds=query.load_period_seconds,
        simulation=pb.Simulation(
            run_id=run_id, now_seconds=query.now_seconds, slot_seconds=query.slot_seconds or None
        ),
    )


def _edge_message(edge: Edge) -> pb.Edge:
    downlink = edge.downlink_bits_per_second
    return pb.Edge(
        edge_id=edge.edge_id,
        cpu_hz=edge.cpu_hz,
        uplink_bits_per_second=edge.uplink_bits_per_second,
        backlog_cycles=edge.backlog_cycles,
        load_history=edge.load_history,
        workers=edge.workers,
        sharing=pb.SHARING_FIFO if edge.fifo else pb.SHARING_EQUAL,
        queued_seconds=None if isnan(edge.queued_seconds) else edge.queued_seconds,
        round_trip_seconds=edge.round_trip_seconds,
        downlink_bits_per_second=None if isinf(downlink) else downlink,
        load_age_seconds=None if isnan(edge.load_age_seconds) else edge.load_age_seconds,
    )


def answer_from(response: pb.DecideResponse, query: Query) -> Answer | None:
    """None if the response names no place that the query offered."""
    choice = None
    if response.placement == pb.PLACEMENT_LOCAL:
        choice = LOCAL
    elif response.placement == pb.PLACEMENT_NONE:
        choice = NOWHERE
    elif response.placement == pb.PLACEMENT_EDGE:
        edge_id = response.edge_id
        choice = next((place for place, edge in enumerate(query.edges) if edge.edge_id == edge_id), None)
    return None if choice is None else Answer(choice, response.expected_delay_seconds)
