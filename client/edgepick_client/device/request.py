"""Writes a device's queries, which hold only what it was told."""

from collections.abc import Collection

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import MAX_EDGES
from edgepick_client.device.directory import Listing
from edgepick_client.device.option import LOCAL
from edgepick_client.device.surcharges import Surcharges
from edgepick_client.values import Edge, Split, Task


def describe(task: Task, message: pb.Task) -> None:
    """What the site learns by. Field by field, which takes a third of the time that keyword arguments do."""
    message.kind = task.kind
    message.size_bits = task.size_bits
    message.cycles = task.work
    message.result_bits = task.result_bits


def add_split(task: Task, split: Split, message: pb.Task) -> None:
    message.splits.add(
        name=split.name,
        device_cycles=task.work * split.device_share,
        size_bits=split.size_bits,
        edge_cycles=task.work * split.share_on_edge,
    )


def describe_device(model: str, access_point: str, surcharges: Surcharges) -> pb.Device:
    return pb.Device(
        model=model,
        access_point=access_point,
        surcharge_per_compute_second=surcharges.of_computing(1.0),
        surcharge_per_upload_second=surcharges.of_uploading(1.0),
        seconds_per_money=surcharges.seconds_per_money,
    )


class RequestWriter:
    """For one list of edges, or with None for the site's."""

    def __init__(self, site_id: str, device_id: str, device: pb.Device, edges: list[Edge] | None) -> None:
        self.device_id = device_id
        self.edge_ids = None if edges is None else frozenset(edge.edge_id for edge in edges)
        self._common = pb.DecideRequest(
            site_id=site_id,
            device_id=device_id,
            device=device,
            learned_times=True,
            site_edges=edges is None,
            edges=[
                pb.Edge(
                    edge_id=edge.edge_id,
                    uplink_bits_per_second=edge.uplink_bits_per_second,
                    downlink_bits_per_second=edge.uplink_bits_per_second,
                    round_trip_seconds=edge.round_trip_seconds,
                    price_per_hour=edge.price_per_hour,
                )
                for edge in edges or ()
            ],
        )

    def write(
        self,
        task: Task,
        ruled_out: Collection[str],
        listings: dict[str, Listing],
    ) -> pb.DecideRequest:
        """The task and its places. The caller adds what belongs to the attempt."""
        request = pb.DecideRequest()
        request.CopyFrom(self._common)
        described = request.task
        describe(task, described)
        described.importance = task.importance
        described.may_drop = task.drop_late
        for split in task.splits:
            add_split(task, split, described)
        if task.local_penalty_seconds:
            request.device.surcharge_seconds = task.local_penalty_seconds
        if LOCAL in ruled_out:
            request.device.cannot_run = True
        elif task.local_seconds:
            request.device.cpu_hz = task.work / task.local_seconds

        failed = [place for place in ruled_out if place != LOCAL]
        if self.edge_ids is None and (failed or task.edge_seconds):
            # The site's edges need naming only to rule them out, or for a hint that is still of use.
            untimed = _untimed(task.kind, listings) if task.edge_seconds else []
            for edge_id in list(dict.fromkeys(failed + untimed))[:MAX_EDGES]:
                request.edges.add(edge_id=edge_id)
        if task.edge_seconds:
            speed = task.work / task.edge_seconds
            for edge in request.edges:
                edge.cpu_hz = speed
        if failed:
            for edge in request.edges:
                if edge.edge_id in failed:
                    edge.uplink_bits_per_second = 0
        return request


def _untimed(kind: str, listings: dict[str, Listing]) -> list[str]:
    return [
        edge_id
        for edge_id, edge in listings.items()
        if kind not in edge.unit_seconds and edge.taken.get(kind, edge.takes_all_kinds) and not edge.is_absent
    ]
