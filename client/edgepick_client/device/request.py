"""Writes a task's query."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.device.option import LOCAL, Option
from edgepick_client.device.queues import Waits
from edgepick_client.values import Task


def make_request(
    site_id: str,
    device_id: str,
    task_id: str,
    task: Task,
    options: dict[str, Option],
    waits: Waits,
    asking_seconds: float,
) -> pb.DecideRequest:
    """Field by field, which takes a third of the time that keyword arguments do."""
    request = pb.DecideRequest()
    request.site_id = site_id
    request.device_id = device_id
    request.task_id = task_id

    described = request.task
    described.kind = task.kind
    described.size_bits = task.size_bits
    described.cycles = task.work
    described.deadline_seconds = task.deadline_seconds
    described.result_bits = task.result_bits
    described.importance = task.importance
    described.may_drop = task.drop_late

    device = request.device
    device.cannot_run = LOCAL not in options
    # Neither queue can take the task before the answer has come.
    device.compute_wait_seconds = max(waits.compute_seconds, asking_seconds)
    device.uplink_wait_seconds = max(waits.uplink_seconds, asking_seconds)

    add_edge = request.edges.add
    for place, option in options.items():
        speed = task.work / option.run_seconds
        if place == LOCAL:
            device.cpu_hz = speed
            continue
        edge = add_edge()
        edge.edge_id = place
        edge.cpu_hz = speed
        edge.uplink_bits_per_second = option.bits_per_second
        edge.round_trip_seconds = option.round_trip_seconds
        if task.result_bits:
            edge.downlink_bits_per_second = option.bits_per_second
        if place in waits.backlog_seconds:
            edge.backlog_cycles = waits.backlog_seconds[place] * speed
    return request
