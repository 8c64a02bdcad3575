"""Passes a request to an edge, and stops waiting for one that has hung."""

import asyncio
from functools import lru_cache
from http import HTTPStatus

from edgepick_client.http.dialing import Dialing
from edgepick_client.http.edge import READY_PATH
from edgepick_client.http.exchange import Exchange, Reply, Unreachable
from edgepick_client.http.http_client import HttpClient
from edgepick_client.http.upstream import Upstream
from edgepick_client.values import Task

# An edge that has not answered after this share of the deadline is asked whether it is there.
_PATIENCE_SHARE, _LEAST_PATIENCE_SECONDS, _MOST_PATIENCE_SECONDS = 0.25, 0.05, 1.0
_KEPT_CHECK_SECONDS = 5.0  # for a task that is still of use when late, and so is not lightly abandoned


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

    async def forward(
        self, exchange: Exchange, edge: Upstream, headers: dict[str, str], task: Task | None
    ) -> Reply:
        """Raises Unreachable. A task's own length cannot tell a hang from long work, but its edge can."""
        deadline = task.deadline_seconds if task else _KEPT_CHECK_SECONDS
        patience = min(max(_PATIENCE_SHARE * deadline, _LEAST_PATIENCE_SECONDS), _MOST_PATIENCE_SECONDS)
        call = asyncio.ensure_future(exchange.forward(edge, headers | self._dialing.headers_for(edge)))
        try:
            while not (await asyncio.wait([call], timeout=patience))[0]:
                is_urgent = bool(task and task.drop_late)
                check, seconds = self._check(edge), patience if is_urgent else _KEPT_CHECK_SECONDS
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

        async def status() -> int | None:
            try:
                return await asyncio.wait_for(self._http.status_of(edge, READY_PATH), _KEPT_CHECK_SECONDS)
            except (Unreachable, asyncio.TimeoutError):
                return None
            finally:
                del self._checks[edge]

        if edge not in self._checks:
            self._checks[edge] = asyncio.create_task(status())
        return self._checks[edge]
