"""Decides whose work is done next, and whose is shed, when more comes than the server can do.

gRPC hands over new calls one by one, and its own backlog can be neither seen nor reordered. So a busy
server works in short spells, and between them takes in what has come. That moves the backlog here, where
sites take turns. Refusing a call here costs nearly as much as answering one, so a flood's surplus is
mostly left with gRPC, which refuses it for far less.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic, sleep, thread_time
from typing import NamedTuple

from edgepick_server.refusals import Abandoned, Exhausted
from edgepick_server.rpc.call import Call
from edgepick_server.rpc.fair_queue import FairQueue
from edgepick_server.rpc.parties import Party
from edgepick_server.slices import Sliced
from edgepick_server.state.server_state import State
from edgepick_server.state.strain import TICK_SECONDS

_RUSH_SECONDS = 0.015  # of this thread's CPU time with no gap, after which there may be a backlog
_SPELL_SECONDS = 0.008  # a small call waits for two or three of these
_TURN_SECONDS = 0.0005  # about one slice, so that a site gains nothing by the size of its calls
_IDLE_SECONDS = 0.002  # a gap this long between calls shows that gRPC has no backlog
_LOOP_TURNS = 12  # twice what it takes to get from a new call to its handler
_PAUSE_SECONDS = 0.0001  # enough for gRPC's threads to get this core and hand over a call
_MAX_ACCEPT_SECONDS = 0.02
_REFUSALS_PER_SPELL = 4


class _Job(NamedTuple):
    work: Sliced[bytes]
    call: Call
    result: asyncio.Future[bytes]


@contextmanager
def _runnable_clock() -> Iterator[Callable[[], float]]:
    """Seconds that this thread has run, or on Linux has waited for a core, which it may have to share."""
    try:
        times = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    except OSError:
        yield thread_time
        return
    try:
        yield lambda: thread_time() + int(os.pread(times, 128, 0).split()[1]) / 1e9
    finally:
        os.close(times)


class LoadShedder:
    def __init__(self, shed: dict[str, int]) -> None:
        """`shed` counts the calls left undone, by reason."""
        self._shed = shed
        self._queue: FairQueue[_Job] = FairQueue()
        self._worker: asyncio.Task[None] | None = None
        self._rush_ends = self._rush_lasts_until = self._worked_until = 0.0
        self._arrivals = 0
        self._backlog_seconds = 0.0
        self._shed_sites: set[str] = set()  # since the last tick

    async def run(
        self, work: Sliced[bytes], call: Call, message_bytes: int, find_party: Callable[[], Party]
    ) -> bytes:
        """Does `work` now or in its turns. Raises Exhausted at once, or Abandoned in a turn."""
        has_begun = False
        while self._is_keeping_up():
            if (response := self._do_slice(work, call)) is not None:
                return response
            has_begun = True

        self._arrivals += 1
        party, connection = find_party(), call.peer()
        if not (has_begun or self._queue.has_room(party, connection, message_bytes)):
            self._shed["overload"] += 1
            if party is not None:  # newcomers have no record yet for a lost call to spoil
                self._shed_sites.add(party)
            raise Exhausted("", "the server is overloaded")
        job = _Job(work, call, asyncio.get_running_loop().create_future())
        self._queue.add(job, party, connection, message_bytes)
        self._start_worker()
        return await job.result

    def note_arrival(self) -> None:
        """Of a call that never waits, so that a backlog of those is taken in and measured too."""
        self._arrivals += 1
        if not self._is_keeping_up():
            self._start_worker()
        self._worked_until = monotonic()

    async def report_strain(self, state: State) -> None:
        """For ever."""
        with _runnable_clock() as runnable_seconds:
            while True:
                runnable, backlog = runnable_seconds(), self._backlog_seconds
                await asyncio.sleep(TICK_SECONDS)
                busy_seconds = max(runnable_seconds() - runnable, self._backlog_seconds - backlog)
                state.strain.tick(state.now(), busy_seconds, self._shed_sites)
                self._shed_sites.clear()

    def _is_keeping_up(self) -> bool:
        if self._worker:
            return False
        now = monotonic()
        if now - self._worked_until > _IDLE_SECONDS:
            self._rush_ends = thread_time() + _RUSH_SECONDS
            self._rush_lasts_until = now + _RUSH_SECONDS
        elif now >= self._rush_lasts_until:  # CPU time is costly to read, and cannot outrun the clock
            self._rush_lasts_until = now + self._rush_ends - thread_time()
        return now < self._rush_lasts_until

    def _start_worker(self) -> None:
        if not self._worker:
            self._worker = asyncio.create_task(self._work_off_backlog())

    def _do_slice(self, work: Sliced[bytes], call: Call) -> bytes | None:
        """Gives the response, if that was the last."""
        remaining = call.time_remaining()
        if remaining is not None and remaining <= 0:
            self._shed["abandoned"] += 1
            raise Abandoned("", "the call's deadline passed while it waited")
        try:
            return next(work)
        except StopIteration as end:
            response: bytes = end.value
            return response
        finally:
            self._worked_until = monotonic()

    async def _work_off_backlog(self) -> None:
        has_more = True
        while has_more or self._queue:
            began_at = monotonic()
            has_more = await self._accept_calls()
            self._work_for_a_spell()
            self._backlog_seconds += monotonic() - began_at
        self._rush_ends, self._worker = thread_time() + _RUSH_SECONDS, None

    async def _accept_calls(self) -> bool:
        """Says whether gRPC may have more."""
        give_up_at = monotonic() + _MAX_ACCEPT_SECONDS
        most_shed = self._shed["overload"] + _REFUSALS_PER_SPELL
        while await self._calls_came():
            if monotonic() >= give_up_at or self._shed["overload"] >= most_shed:
                return True
        return False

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

    def _work_for_a_spell(self) -> None:
        now = began_at = turn_began_at = monotonic()
        while self._queue and now - began_at < _SPELL_SECONDS:
            is_done = self._advance(self._queue.first())
            now = monotonic()
            if self._queue.move_on(is_done=is_done, ends_turn=now - turn_began_at >= _TURN_SECONDS):
                turn_began_at = now

    def _advance(self, job: _Job) -> bool:
        """Says whether the job has ended."""
        if job.result.cancelled():  # gRPC cancels the handler when its caller goes
            self._shed["abandoned"] += 1
            return True
        try:
            if (response := self._do_slice(job.work, job.call)) is not None:
                job.result.set_result(response)
        except Exception as error:  # it belongs to the handler that is waiting
            job.result.set_exception(error)
        return job.result.done()
