"""What `edgepick-edge` does with a request: queues it if it is a task, and passes it to the model server."""

from http import HTTPStatus
from time import monotonic
from urllib.parse import quote

from edgepick_client.edge.active_task import ActiveTask
from edgepick_client.edge.run_time import RunTimes
from edgepick_client.edge.workers import Workers
from edgepick_client.errors import DeadlinePassed, InvalidQuery
from edgepick_client.http.exchange import EDGE, TIMING, Exchange, Refusal, Verdict, timing_header
from edgepick_client.http.kinds import Kinds
from edgepick_client.http.readiness import Readiness
from edgepick_client.http.upstream import Upstream
from edgepick_client.transport.task_context import TaskContext

READY_PATH = "/edgepick/ready"
SKIPPED, DRAINING, NOT_READY = "skipped", "draining", "not_ready"


class Edge:
    def __init__(self, edge_id: str, upstream: Upstream, readiness: Readiness) -> None:
        self.is_draining, self._name = False, quote(edge_id)
        self._upstream, self._readiness, self._kinds = upstream, readiness, Kinds({})

    def queue_with(self, workers: Workers) -> None:
        """Before the model server is first found ready. A reporter cannot be made until the port is known."""
        self._workers, self._run_times = workers, RunTimes()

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
            with self._workers.admit(context, self._run_times) as task:
                await self._workers.begin_async(task)
                await self._run(exchange, task, context.split_header() if context else {})
        except DeadlinePassed as error:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, SKIPPED, str(error)) from None

    async def _run(self, exchange: Exchange, task: ActiveTask, headers: dict[str, str]) -> None:
        """It holds its worker until a streamed answer has ended, whose header can time only its start."""
        self._check_ready()
        self._readiness.running[exchange] = task.due_at
        try:
            reply = await exchange.forward(self._upstream, headers)
            timed = self._workers.so_far(task)
            timing = timing_header(wait=timed.wait_seconds, run=timed.run_seconds)
            await reply.deliver({TIMING: timing, EDGE: self._name})
        finally:
            del self._readiness.running[exchange]
        if reply.verdict is Verdict.SUCCESS:  # an error's time says nothing of the work
            self._workers.finish(task, None)
            now = monotonic()
            self._readiness.note_run(now - task.began_at, now)

    def _check_ready(self) -> None:
        if problem := self._readiness.problem:
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE, NOT_READY, f"the model server is not ready: {problem}"
            )
