"""What `edgepick-proxy --shadow` does with a request: passes it to the user's own balancer, and watches."""

from contextlib import suppress
from time import monotonic
from urllib.parse import unquote

from edgepick.v1.limits import MAX_ID_LENGTH
from edgepick_client.device.device import AsyncDevice
from edgepick_client.errors import InvalidTask
from edgepick_client.http.exchange import EDGE, TIMING, Exchange, Refusal, Verdict, read_timing
from edgepick_client.http.tasks import Tasks
from edgepick_client.http.upstream import Upstream

UNNAMED_EDGE = "unnamed"


class _Failed(Exception):
    """The balancer's answer, which has been delivered, was a failure."""


class ShadowProxy:
    def __init__(self, device: AsyncDevice, balancer: Upstream, tasks: Tasks) -> None:
        self._device, self._balancer, self._tasks = device, balancer, tasks

    async def handle(self, exchange: Exchange) -> None:
        """No task header goes on, as an edge would then queue by deadline. A balancer may route by Host."""
        task, host = None, {name: value for name, value in exchange.headers() if name.lower() == "host"}
        with suppress(Refusal):  # a bad header is no reason to fail a task
            task = self._tasks.describe(exchange)
        if task is None:
            await (await exchange.forward(self._balancer, host)).deliver({})
            return
        with suppress(InvalidTask, _Failed), self._device.shadow(task) as seen:
            reply = await exchange.forward(self._balancer, host)
            answered_at, is_success = monotonic(), reply.verdict is Verdict.SUCCESS
            edge_id = unquote(reply.header(EDGE).encode(errors="replace"))[:MAX_ID_LENGTH]
            if edge_id := edge_id or UNNAMED_EDGE * is_success:
                seen.ran_on(edge_id)  # in case the rest of the answer breaks off
            await reply.deliver({})
            if not is_success:
                raise _Failed if reply.verdict is Verdict.FAILURE or reply.was_shed else InvalidTask
            with suppress(ValueError, KeyError):
                seen.ran_on(edge_id, read_timing(reply.header(TIMING))["run"] + monotonic() - answered_at)
            self._tasks.note_result(task, reply.size_bytes)
