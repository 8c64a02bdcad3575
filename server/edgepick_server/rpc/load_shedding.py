"""Decides whose work is done next, and whose is shed, when more comes than the server can do.

gRPC hands over new calls one by one, and its own backlog can be neither seen nor reordered. So a busy
server works in short slices, and between them takes in whatever has come. That moves the backlog here,
where clients take turns, and lets health checks and load reports straight through.
"""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic, sleep, thread_time
from typing import NamedTuple

from edgepick_server.limits import CALL_BYTES, FULL_QUEUE_BYTES, MAX_QUEUE_BYTES
from edgepick_server.refusals import Abandoned, Exhausted
from edgepick_server.rpc.call import Call

_SLICE_SECONDS = 0.015  # of this thread's CPU time, as gRPC's part of a call is often more than ours
_IDLE_SECONDS = 0.002  # a gap this long between calls shows that gRPC has no backlog
_LOOP_TURNS = 12  # twice what it takes to get from a new call to its handler
_PAUSE_SECONDS = 0.0001  # enough for gRPC's threads to get this core and hand over a call
_MAX_ACCEPT_SECONDS = 0.02  # longer would shed more single calls, but each costs about as much as an answer


class _Job(NamedTuple):
    work: Callable[[], bytes]
    call: Call
    size: int
    result: asyncio.Future[bytes]


@dataclass
class _Queue:
    """What one connection has waiting."""

    jobs: deque[_Job] = field(default_factory=deque)
    size: int = 0


class LoadShedder:
    def __init__(self, shed: dict[str, int]) -> None:
        """`shed` counts the calls left undone, by reason."""
        self._shed = shed
        self._queues: OrderedDict[str, _Queue] = OrderedDict()  # by connection, in round-robin order
        self._size = 0
        self._worker: asyncio.Task[None] | None = None
        self._slice_ends = self._worked_until = 0.0
        self._arrivals = 0

    async def run(self, work: Callable[[], bytes], call: Call, message_bytes: int) -> bytes:
        """Does `work` now or in its turn. Raises Exhausted at once, or Abandoned in its turn."""
        self._arrivals += 1
        if monotonic() - self._worked_until > _IDLE_SECONDS:
            self._slice_ends = thread_time() + _SLICE_SECONDS
        if not self._queues and thread_time() < self._slice_ends:
            return self._do(work, call)

        peer = call.peer()
        queue = self._queues.get(peer) or _Queue()
        has_its_share = queue.size * len(self._queues) >= FULL_QUEUE_BYTES
        if (has_its_share and self._size >= FULL_QUEUE_BYTES) or self._size >= MAX_QUEUE_BYTES:
            self._shed["overload"] += 1
            raise Exhausted("", "the server is overloaded")
        size = min(CALL_BYTES + message_bytes, FULL_QUEUE_BYTES)  # so that no one message shuts others out
        job = _Job(work, call, size, asyncio.get_running_loop().create_future())
        queue.jobs.append(job)
        queue.size += size
        self._size += size
        self._queues[peer] = queue
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work_off_backlog())
        return await job.result

    def _do(self, work: Callable[[], bytes], call: Call) -> bytes:
        remaining = call.time_remaining()
        if remaining is not None and remaining <= 0:
            self._shed["abandoned"] += 1
            raise Abandoned("", "the call's deadline passed while it waited")
        try:
            return work()
        finally:
            self._worked_until = monotonic()

    async def _work_off_backlog(self) -> None:
        while self._queues:
            await self._accept_calls()
            self._slice_ends = thread_time() + _SLICE_SECONDS
            while self._queues and thread_time() < self._slice_ends:
                self._finish(self._next_job())

    async def _accept_calls(self) -> None:
        give_up_at = monotonic() + _MAX_ACCEPT_SECONDS
        while await self._calls_came() and monotonic() < give_up_at:
            pass

    async def _calls_came(self) -> bool:
        """Blocks for a moment, as gRPC's threads may need this core, and the loop's timers are too coarse."""
        before = self._arrivals
        for turn in range(_LOOP_TURNS):
            if turn == _LOOP_TURNS // 2:
                sleep(_PAUSE_SECONDS)
            await asyncio.sleep(0)
            if self._arrivals > before:
                return True
        return False

    def _next_job(self) -> _Job:
        peer, queue = self._queues.popitem(last=False)
        job = queue.jobs.popleft()
        queue.size -= job.size
        self._size -= job.size
        if queue.jobs:
            self._queues[peer] = queue
        return job

    def _finish(self, job: _Job) -> None:
        if job.result.cancelled():  # gRPC cancels the handler when its caller goes
            self._shed["abandoned"] += 1
            return
        try:
            job.result.set_result(self._do(job.work, job.call))
        except Exception as error:  # it belongs to the handler that is waiting
            job.result.set_exception(error)
