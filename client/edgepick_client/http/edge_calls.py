"""Passes a request to an edge, and stops waiting for one that has hung."""

import asyncio
from functools import lru_cache
from http import HTTPStatus
from time import monotonic

from edgepick_client.checks import MAX_EDGES
from edgepick_client.http.dialing import Dialing
from edgepick_client.http.edge import READY_PATH
from edgepick_client.http.exchange import Exchange, Reply, Unreachable
from edgepick_client.http.http_client import HttpClient
from edgepick_client.http.upstream import Upstream
from edgepick_client.values import Task

# An edge that has not answered after this share of the deadline is asked whether it is there.
_PATIENCE_SHARE, _LEAST_PATIENCE_SECONDS, _MOST_PATIENCE_SECONDS = 0.25, 0.05, 1.0
_KEPT_CHECK_SECONDS = 5.0  # for a task that is still of use when late, and so is not lightly abandoned
_CHECK_ROUND_TRIPS = 4  # as a check may have to connect first


@lru_cache(maxsize=1024)
def edge_at(address: str) -> Upstream:
    try:
        return Upstream.parse([address], is_edge=True)
    except ValueError:
        raise Unreachable(f"an edge gives {address!r} as its address, which is no URL") from None


class EdgeCalls:
    def __init__(self, http: HttpClient, dialing: Dialing) -> None:
        self._http, self._dialing = http, dialing
        self._checks: dict[Upstream, asyncio.Task[int | None]] = {}
        self._round_trips: dict[Upstream, float] = {}  # as the last check that was answered took

    async def forward(
        self,
        exchange: Exchange,
        edge: Upstream,
        headers: dict[str, str],
        task: Task | None,
        upload_seconds: float = 0.0,
    ) -> Reply:
        """Raises Unreachable. A task's own length cannot tell a hang from long work, but its edge can."""
        deadline = task.deadline_seconds if task else _KEPT_CHECK_SECONDS
        patience = min(max(_PATIENCE_SHARE * deadline, _LEAST_PATIENCE_SECONDS), _MOST_PATIENCE_SECONDS)
        call = asyncio.ensure_future(exchange.forward(edge, headers | self._dialing.headers_for(edge)))
        if edge not in self._round_trips:
            self._check(edge)
        try:
            while not (await asyncio.wait([call], timeout=patience))[0]:
                is_urgent, seconds = bool(task and task.drop_late), _KEPT_CHECK_SECONDS
                if is_urgent and edge in self._round_trips:  # the check may queue behind the upload
                    seconds = max(patience, _CHECK_ROUND_TRIPS * self._round_trips[edge] + upload_seconds)
                check = self._check(edge)
                await asyncio.wait([call, check], timeout=seconds, return_when="FIRST_COMPLETED")
                status = check.result() if check.done() else None
                is_lost = status is None or (is_urgent and status == HTTPStatus.SERVICE_UNAVAILABLE)
                if is_lost and not call.done():
                    raise Unreachable(f"the edge at {edge} has stopped answering")
            return call.result()
        finally:
            call.cancel()

    def _check(self, edge: Upstream) -> "asyncio.Task[int | None]":
        """All of an edge's tasks share one."""
        if edge not in self._checks:
            self._checks[edge] = asyncio.create_task(self._status_of(edge))
        return self._checks[edge]

    async def _status_of(self, edge: Upstream) -> int | None:
        began_at = monotonic()
        try:
            status = await asyncio.wait_for(self._http.status_of(edge, READY_PATH), _KEPT_CHECK_SECONDS)
        except (Unreachable, asyncio.TimeoutError):
            return None
        finally:
            del self._checks[edge]
        if len(self._round_trips) > MAX_EDGES:
            self._round_trips.clear()
        self._round_trips[edge] = monotonic() - began_at
        return status
