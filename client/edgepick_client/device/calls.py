"""Carries a device's queries: by single calls while they are few, and on a stream while they are many.

A server has room for only so many streams. A stream is just a saving, so when one is refused or ends, its
unanswered queries go again by single calls. Their task ids keep them from being booked twice.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from threading import Lock, Thread
from time import monotonic

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.transport.interface import Answer, CallError, Channel, Stream

BUSY_GAP_SECONDS = 2.0  # between queries, for a stream to be opened or kept
_STREAM_RETRY_SECONDS = 10.0  # a server that had no room is unlikely to have some at once
_LONGEST_CALL_SECONDS = 3600.0  # a budget may be far longer than a transport's time-outs can be

# The request, the monotonic time to decide by, and the answer to come.
_Query = tuple[pb.DecideRequest, float, Future[Answer]]


class _QueryStream:
    """Pairs a stream's answers with their queries, on a thread of its own."""

    def __init__(self, stream: Stream, ask_singly: Callable[[_Query], None]) -> None:
        self.ended_at = inf
        self._stream, self._ask_singly = stream, ask_singly
        self._unanswered: deque[_Query] = deque()
        self._lock = Lock()
        Thread(target=self._read, name="edgepick-answers", daemon=True).start()

    def try_send(self, query: _Query) -> bool:
        with self._lock:
            if is_open := self.ended_at == inf:
                self._unanswered.append(query)
                self._stream.send(query[0])
        return is_open

    def end(self) -> None:
        self._stream.end()

    def _read(self) -> None:
        with suppress(CallError):
            while (answer := self._stream.receive()) is not None:
                _, _, future = self._unanswered.popleft()
                future.set_result(answer)
        self.end()
        with self._lock:
            self.ended_at = monotonic()
        for query in self._unanswered:
            self._ask_singly(query)


class Calls:
    """The queries on one channel. No method waits for the network, and the caller holds a lock."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._stream: _QueryStream | None = None
        self._asked_at = -inf

    def ask(self, request: pb.DecideRequest, decide_by: float) -> Future[Answer]:
        future: Future[Answer] = Future()
        query, now = (request, decide_by, future), monotonic()
        if self._stream and now - self._stream.ended_at > _STREAM_RETRY_SECONDS:
            self._stream = None
        if self._stream is None and now - self._asked_at < BUSY_GAP_SECONDS:
            self._stream = _QueryStream(self._channel.open_stream(), self._ask_singly)
        self._asked_at = now
        if not (self._stream and self._stream.try_send(query)):
            Thread(target=self._ask_singly, args=[query], name="edgepick-query", daemon=True).start()
        return future

    def end_stream(self, if_idle_seconds: float = 0.0) -> None:
        if self._stream and monotonic() - self._asked_at >= if_idle_seconds:
            self._stream.end()
            self._stream = None

    def _ask_singly(self, query: _Query) -> None:
        request, decide_by, future = query
        if (seconds := min(decide_by - monotonic(), _LONGEST_CALL_SECONDS)) <= 0:
            return  # its task has fallen back
        try:
            future.set_result(self._channel.decide(request, seconds))
        except CallError as error:
            future.set_result(error)
