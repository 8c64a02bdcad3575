"""What `edgepick-proxy` does with a request: asks where to run it, and passes it there."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus
from time import monotonic
from urllib.parse import quote

from edgepick_client.device.device import AsyncDevice
from edgepick_client.errors import CredentialError, DeadlinePassed, InvalidTask, NoPlacement, PartlyDelivered
from edgepick_client.http.edge import DRAINING, READY_PATH, SKIPPED
from edgepick_client.http.edge_calls import EdgeCalls, edge_at
from edgepick_client.http.exchange import (
    EDGE,
    PLACEMENT,
    REASON,
    TIMING,
    Exchange,
    Refusal,
    Reply,
    Unreachable,
    Verdict,
    read_timing,
    timing_header,
)
from edgepick_client.http.kinds import is_read_only
from edgepick_client.http.tasks import Tasks
from edgepick_client.http.upstream import Upstream
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Task, Timed

_NO_ROOM = (SKIPPED, DRAINING, "full")  # an edge's reasons for passing a task over, which are no faults
_NO_PLACE_HINT = "This proxy's log says if the service is down, and each edge's why it is not ready."
_MOST_EDGES_ASKED = 16  # about a call that is no task


class _CallerGone(InvalidTask):
    """It hung up while its answer was coming, which is no fault of the place however long that had taken."""


class Proxy:
    def __init__(self, device: AsyncDevice, local: Upstream | None, tasks: Tasks, edges: EdgeCalls) -> None:
        self.device, self.local, self.tasks, self.edges = device, local, tasks, edges

    async def handle(self, exchange: Exchange) -> None:
        if exchange.path == READY_PATH:
            exchange.answer("ready")
            return
        task = self.tasks.describe(exchange)
        await (_Carrier(self, exchange, task).run() if task else self._pass_on(exchange))

    async def _pass_on(self, exchange: Exchange) -> None:
        """A question goes on to the edges while it has no good answer. Any other call is made once."""
        best: tuple[Reply, str] | None = None
        failure = Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "no_place", "there is no model server to ask")
        async for edge_id in self._places():
            try:
                reply = await self._forward(exchange, edge_id)
            except Unreachable as error:
                failure = error
            else:
                if reply.verdict is Verdict.SUCCESS:
                    best = reply, edge_id
                    break
                best = best or (reply, edge_id)
            if not is_read_only(exchange):
                break
        if best is None:
            raise failure
        await best[0].deliver(_placement(best[1]))

    async def _places(self) -> AsyncIterator[str]:
        if self.local:
            yield ""
        for edge_id in (await self.device.edge_ids())[:_MOST_EDGES_ASKED]:
            yield edge_id

    async def _forward(self, exchange: Exchange, edge_id: str) -> Reply:
        if self.local and not edge_id:
            return await exchange.forward(self.local, {})
        reply = await self.edges.forward(exchange, edge_at(self.device.address(edge_id)), {}, None)
        _check_edge_took(reply, edge_id)
        return reply


class _Carrier:
    """One task, through all of its attempts."""

    def __init__(self, proxy: Proxy, exchange: Exchange, task: Task) -> None:
        self._proxy, self._exchange, self._task = proxy, exchange, task
        self._began_at = monotonic()
        self._last_error: tuple[Reply, dict[str, str]] | None = None  # a model server's own

    async def run(self) -> None:
        proxy, task = self._proxy, self._task
        local = self._run_locally if proxy.local and proxy.tasks.runs_locally(task) else None
        try:
            await proxy.device.run(task, local=local, remote=self._run_on_edge)
        except _CallerGone:
            raise asyncio.CancelledError from None
        except PartlyDelivered as error:
            raise Unreachable(str(error)) from None
        except CredentialError as error:
            raise Refusal(HTTPStatus.BAD_GATEWAY, "unauthenticated", str(error)) from None
        except (InvalidTask, DeadlinePassed, NoPlacement, Unreachable) as error:
            if self._last_error:  # which says more than edgepick could
                await self._last_error[0].deliver(self._last_error[1])
            elif isinstance(error, DeadlinePassed):
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, error.reason, str(error)) from None
            elif isinstance(error, NoPlacement):
                raise Refusal(
                    HTTPStatus.SERVICE_UNAVAILABLE, "no_place", f"{error}. {_NO_PLACE_HINT}"
                ) from None
            else:
                raise

    async def _run_locally(self) -> None:
        assert self._proxy.local
        began_at = monotonic()
        reply = await self._exchange.forward(self._proxy.local, {})
        timing = timing_header(place=began_at - self._began_at, run=monotonic() - began_at)
        await self._finish(reply, _placement("") | {TIMING: timing})

    async def _run_on_edge(self, edge_id: str) -> Timed[None] | None:
        began_at, edge = monotonic(), edge_at(self._proxy.device.address(edge_id))
        context, task = TaskContext.current(), self._task
        network = max(0.0, self._began_at + task.deadline_seconds - began_at - context.seconds_left)
        reply = await self._proxy.edges.forward(self._exchange, edge, context.to_headers(), task, network)
        if reply.header(REASON) in _NO_ROOM:
            raise DeadlinePassed(f"the edge {edge_id!r} had no time for it", reason=SKIPPED)
        _check_edge_took(reply, edge_id)
        answered_at, timing = monotonic(), timing_header(place=began_at - self._began_at)
        await self._finish(reply, _placement(edge_id) | {TIMING: timing})
        try:
            seconds = read_timing(reply.header(TIMING))
            return Timed(None, seconds["run"] + monotonic() - answered_at, seconds["wait"])
        except (ValueError, KeyError):  # it is some other sort of edge
            return None

    async def _finish(self, reply: Reply, headers: dict[str, str]) -> None:
        if reply.verdict is not Verdict.SUCCESS:
            self._last_error = reply, headers
            if reply.verdict is Verdict.NOT_HERE:  # a skip, which blames no edge, and is tried elsewhere
                raise DeadlinePassed("the model server does not have it")
            if reply.verdict is Verdict.CALLERS_FAULT:
                raise InvalidTask("the model server refused it")
            raise Unreachable("the model server failed")
        self._last_error = None
        try:
            await reply.deliver(headers)
        except Unreachable as error:
            raise PartlyDelivered(str(error)) from None
        except asyncio.CancelledError:
            raise _CallerGone from None
        self._proxy.tasks.note_result(self._task, reply.size_bytes)


def _check_edge_took(reply: Reply, edge_id: str) -> None:
    """An edge's own refusal is no answer for the application, unless the request was at fault."""
    reason = reply.header(REASON)
    if reason and reason not in ("invalid", "too_large"):
        raise Unreachable(f"the edge {edge_id!r} refused it: {reason:.40}")


def _placement(edge_id: str) -> dict[str, str]:
    return {PLACEMENT: "edge", EDGE: quote(edge_id)} if edge_id else {PLACEMENT: "local"}
