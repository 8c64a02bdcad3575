"""What the blocking and asyncio devices share: the edges, the queues and the connection."""

import os
import platform
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from random import Random
from secrets import token_hex
from threading import Lock

from edgepick_client.checks import MAX_EDGES, check_id, check_number
from edgepick_client.device.ahead import Ahead
from edgepick_client.device.asking import Asker, Query
from edgepick_client.device.connection import Connection
from edgepick_client.device.directory import Directory
from edgepick_client.device.known import Known
from edgepick_client.device.local_workers import LocalWorkers
from edgepick_client.device.observations import Observations
from edgepick_client.device.option import LOCAL
from edgepick_client.device.queues import Queues
from edgepick_client.device.request import RequestWriter, describe_device
from edgepick_client.device.surcharges import Surcharges
from edgepick_client.errors import EdgepickError, InvalidQuery
from edgepick_client.transport import make_dialer
from edgepick_client.transport.credentials import Credentials
from edgepick_client.values import Edge, Task


class DeviceCore:
    """One device of a site. Making it starts to connect, and does not wait."""

    def __init__(
        self,
        target: str,
        device_id: str,
        edges: Iterable[str | Edge] | None = None,
        *,
        site_id: str = "",
        credentials: Credentials | None = None,
        local_workers: int = 1,
        model: str | None = None,
        access_point: str = "",
        compute_watts: float = 0.0,
        upload_watts: float = 0.0,
        seconds_per_joule: float = 0.0,
        seconds_per_money: float = 0.0,
    ) -> None:
        """With no `edges` it uses the site's. Devices of one `model` share what is learned of their speed."""
        self.site_id, self.device_id = site_id, device_id
        self.model = f"{platform.machine()}, {os.cpu_count()} cores" if model is None else model
        check_id("device_id", device_id, required=True)
        check_id("site_id", site_id)
        check_id("model", self.model)
        check_number("local_workers", local_workers, 1)
        check_id("access_point", access_point)
        self._access_point = access_point
        self._surcharges = Surcharges(compute_watts, upload_watts, seconds_per_joule, seconds_per_money)
        self._process_id = os.getpid()
        self._lock = Lock()  # over the observations, the queues and the order of queries
        self._seen = Observations()
        self._queues = Queues(local_workers)
        self._directory = Directory(site_id, device_id, self.model)
        self._workers = LocalWorkers(local_workers)
        self._known = Known(self._directory, self._seen, self._queues)
        self._random = Random()
        # The service takes a repeated task id for a retry, so a restarted device must not reuse any.
        self._task_ids = map(f"{token_hex(8)}-{{}}".format, count())
        self.set_edges(edges)
        self._connection = Connection(make_dialer(target, credentials, site_id), site_id, self._directory)
        self._asker = Asker(self._connection, self._queues, self._directory, lambda: self._writer)
        self._ahead = Ahead(self._asker, self._lock, self._task_ids)

    @property
    def lost_outcomes(self) -> int:
        """How many outcomes the service may never have got."""
        return self._connection.lost_outcomes

    def address(self, edge_id: str) -> str:
        """Where the edge last said that it is reached. Empty if the device has not been told."""
        return self._directory.address(edge_id)

    def expect(self, task: Task, in_seconds: float, *, runs_locally: bool = True) -> None:
        """Announces a `run`, so that its decision is ready when it comes. It does not wait."""
        check_number("in_seconds", in_seconds, 0)
        self._check_process()
        query = Query(task, () if runs_locally else (LOCAL,), next(self._task_ids), task.deadline_seconds)
        with self._lock:
            self._ahead.expect(query, in_seconds)

    def set_edges(self, edges: Iterable[str | Edge] | None) -> None:
        """Replaces the edges in reach. None stands for those that report to the site."""
        listed = None if edges is None else _check_edges(edges)
        with self._lock:
            self._directory.set_edges(listed)
            self._edges = listed
            self._renew_writer()

    def set_access_point(self, name: str) -> None:
        """Devices that name the same one take turns at uploading. Empty: the uplink is the device's own."""
        check_id("access_point", name)
        with self._lock:
            self._access_point = name
            self._renew_writer()

    def set_battery(self, charge: float) -> None:
        """From 0 for empty to 1 for full. It divides `seconds_per_joule`, which rises at most tenfold."""
        with self._lock:
            self._surcharges = replace(self._surcharges, charge=charge)
            self._renew_writer()

    def _check_process(self) -> None:
        if self._process_id != os.getpid():  # it has lost its threads, and would repeat the parent's ids
            raise EdgepickError("this device was made before a fork: make one in each process")

    def _close(self) -> None:
        with self._lock:
            self._ahead.close()
        self._connection.close()

    def _renew_writer(self) -> None:
        device = describe_device(self.model, self._access_point, self._surcharges)
        self._writer = RequestWriter(self.site_id, self.device_id, device, self._edges)


def _check_edges(edges: Iterable[str | Edge]) -> list[Edge]:
    if isinstance(edges, str):
        raise InvalidQuery("edges: must be a list, not one string")
    listed = [Edge(edge) if isinstance(edge, str) else edge for edge in edges]
    if not len({edge.edge_id for edge in listed}) == len(listed) <= MAX_EDGES:
        raise InvalidQuery(f"edges: takes at most {MAX_EDGES}, with no id repeated")
    return listed
