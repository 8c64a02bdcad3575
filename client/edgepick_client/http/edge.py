"""What `edgepick-edge` does with a request: queues it if it is a task, and passes it to the model server."""

from http import HTTPStatus
from math import inf
from time import monotonic
from urllib.parse import quote

from edgepick_client.edge.reporter import Reporter
from edgepick_client.errors import DeadlinePassed, InvalidQuery
from edgepick_client.http.exchange import EDGE, TIMING, Exchange, Refusal, Verdict, timing_header
from edgepick_client.http.kinds import Kinds
from edgepick_client.http.readiness import Readiness
from edgepick_client.http.upstream import Upstream
from edgepick_client.transport.task_context import TaskContext

READY_PATH = "/edgepick/ready"
SKIPPED, DRAINING, NOT_READY = "skipped", "draining", "not_ready"


class _NoMeasure(Exception):
    """The model server's answer was an error, whose time says nothing of the work."""


class Edge:
    def __init__(self, edge_id: str, upstream: Upstream, readiness: Readiness) -> None:
        self.is_draining, self._name = False, quote(edge_id)
        self._upstream, self._readiness, self._kinds = upstream, readiness, Kinds({})

    def queue_with(self, reporter: Reporter) -> None:
        """Before the model server is first found ready. A reporter cannot be made until the port is known."""
        self._run_in_turn = reporter.wrap(self._run, context=lambda exchange, context, arrived_at: context)

    async def handle(self, exchange: Exchange) -> None:
        if exchange.path == READY_PATH:
            self._check_ready()
            exchange.answer("ready")
            return
        try:
            context = TaskContext.from_headers(dict(exchange.headers()))
        except InvalidQuery as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, "invalid", str(error)) from None
        if context is None and self._kinds.of(exchange, with_name=False) is None:
            await (await exchange.forward(self._upstream, {})).deliver({})
            return
        if self.is_draining:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, DRAINING, "the edge is shutting down")
        self._check_ready()
        try:
            await self._run_in_turn(exchange, context, monotonic())
        except DeadlinePassed as error:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, SKIPPED, str(error)) from None
        except _NoMeasure:
            return

    async def _run(self, exchange: Exchange, context: TaskContext | None, arrived_at: float) -> None:
        """It holds its worker until a streamed answer has ended, whose header can time only its start."""
        self._check_ready()
        began_at = monotonic()
        self._readiness.running[exchange] = arrived_at + context.seconds_left if context else inf
        try:
            reply = await exchange.forward(self._upstream, {})
            timing = timing_header(wait=began_at - arrived_at, run=monotonic() - began_at)
            await reply.deliver({TIMING: timing, EDGE: self._name})
        finally:
            del self._readiness.running[exchange]
        if reply.verdict is not Verdict.SUCCESS:
            raise _NoMeasure
        now = monotonic()
        self._readiness.note_run(now - began_at, now)

    def _check_ready(self) -> None:
        if problem := self._readiness.problem:
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE, NOT_READY, f"the model server is not ready: {problem}"
            )
